/* NumPy's archives: a zip file of .npy files, each of them a part. */
#include "archive.h"

#include <stdlib.h>
#include <string.h>

static devbuf_status blame(const archive_member *m, devbuf_status status) {
  return status == DEVBUF_OK ? status : FAIL(status, "\"%.200s\": %s", m->name, devbuf_error());
}

/* Text and objects often lie beside the arrays that matter, and must not keep those from being
 * read. The latest error says why this one is left out; its checksum lets two archives be compared.
 */
static devbuf_status skip(devbuf_file *file, const archive_member *m, const char *name) {
  json_t *key = json_sprintf(DEVBUF_SKIPPED "%s", name);
  char why[256];
  snprintf(why, sizeof why, "%.200s; %" PRId64 " bytes, CRC-32 %08" PRIx32, devbuf_error(),
           m->bytes, m->checksum);
  for (char *c = why; *c; c++) /* it may quote the header, and must be UTF-8 */
    if (*c & 0x80) *c = '?';
  const int failed = json_object_set_new(file->metadata, json_string_value(key), json_string(why));
  json_decref(key);
  REQUIRE(!failed, "its name is not UTF-8");
  return DEVBUF_OK;
}

static devbuf_status add_member(devbuf_file *file, int index, const char *name,
                                const devbuf_hints *hints) {
  const archive_member *m = archive_member_at(file->parts, index);
  bool lacks_type = false;
  const devbuf_status status = format_named(m->name) == &npy_format
                                   ? npy_add(file, index, m->bytes, name, hints, &lacks_type)
                                   : FAIL(DEVBUF_UNSUPPORTED, "this is not a .npy file");
  const bool is_needed = hints->name ? strcmp(hints->name, name) == 0 : lacks_type;
  return status == DEVBUF_UNSUPPORTED && !is_needed ? skip(file, m, name) : status;
}

static devbuf_status read_header(devbuf_file *file, int64_t file_bytes, const devbuf_hints *hints) {
  archive *a;
  devbuf_status status = archive_open(&file->stream, file_bytes, &a);
  file->parts = a;
  for (int i = 0; status == DEVBUF_OK && i < archive_count(a); i++) {
    const archive_member *m = archive_member_at(a, i);
    const size_t length = strlen(m->name);
    if (length && m->name[length - 1] == '/') continue; /* a directory */
    char *name = strndup(m->name, length - (format_named(m->name) == &npy_format ? 4 : 0));
    REQUIRE_MEMORY(name);
    status = blame(m, add_member(file, i, name, hints));
    free(name);
  }
  TRY(status);
  void *skipped = json_object_iter(file->metadata);
  if (file->count || !skipped) return DEVBUF_OK;
  return FAIL(DEVBUF_UNSUPPORTED, "the archive has no array that devbuf reads; \"%.200s\": %s",
              json_object_iter_key(skipped) + strlen(DEVBUF_SKIPPED),
              json_string_value(json_object_iter_value(skipped)));
}

static devbuf_status read_part(const devbuf_file *file, int part, int64_t offset, void *data,
                               int64_t bytes) {
  return archive_read(file->parts, part, offset, data, bytes);
}

static void close_parts(void *parts) {
  archive_close(parts);
}

const file_format npz_format = {".npz", read_header, .read_part = read_part,
                                .close_parts = close_parts};
