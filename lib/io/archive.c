/* A compressed member can only be read forwards. A cursor serves the reads that come in order, and
 * skips or starts again for the others. Once the skipping has cost more than the whole member, it
 * is unpacked into a temporary file, so no order of reads costs more than a few passes. */
#include "archive.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

enum {
  DIRECTORY_LIMIT = 8 << 20, /* bytes */
  MEMBER_LIMIT = 100000,
  BEST_DEFLATE_RATIO = 1032,
  CURSORS = 8,
  FREE_SKIPPING = 4 << 20, /* bytes that are not worth a temporary file */
  SHORT_GAP = 4096,
  BLOCK = 1 << 17,
};

typedef struct member {
  archive_member about;
  bool compressed, verified;
  int64_t skipped;     /* bytes */
  int64_t unpacked_at; /* in the temporary file, or -1 */
} member;

typedef struct cursor {
  zip_file_t *stream; /* NULL if the cursor is free */
  int index;
  int64_t position;
  bool jumped; /* over bytes that the checksum has therefore not seen */
} cursor;

struct archive {
  zip_t *zip;
  int count;
  member *members;
  pthread_mutex_t reading; /* guards all below, and the members */
  cursor cursors[CURSORS];
  int next_cursor;
  FILE *unpacked;
  int64_t unpacked_bytes;
  char block[BLOCK];
};

static devbuf_status failure(zip_error_t *error) {
  const int code = zip_error_code_zip(error);
  REQUIRE_MEMORY(code != ZIP_ER_MEMORY);
  if (code == ZIP_ER_READ) return FAIL(DEVBUF_IO, "cannot read: %s", zip_error_strerror(error));
  return MALFORMED("the archive is damaged: %s", code == ZIP_ER_NOZIP
                                                     ? "it is truncated, or no zip archive at all"
                                                 : code == ZIP_ER_CRC ? "a checksum does not match"
                                                                      : zip_error_strerror(error));
}

/* ---- Opening ---- */

static uint64_t little_endian(const char *bytes, size_t width) {
  uint64_t value = 0;
  memcpy(&value, bytes, width);
  return value;
}

static devbuf_status check_claims(uint64_t members, uint64_t directory_bytes) {
  REQUIRE(members <= MEMBER_LIMIT && directory_bytes <= DIRECTORY_LIMIT,
          "the archive claims %" PRIu64 " members in a directory of %" PRIu64
          " bytes; the limits are %d and %d",
          members, directory_bytes, MEMBER_LIMIT, DIRECTORY_LIMIT);
  return DEVBUF_OK;
}

/* libzip loads the whole directory, whatever size the end record claims for it. That record may be
 * anywhere in the last 64 KiB, and a zip64 locator before it may lead to a wider one. */
static devbuf_status check_directory(FILE *stream, int64_t file_bytes, char *tail) {
  enum { END = 22, LOCATOR = 20, WIDE_END = 56, TAIL = 65536 + END + LOCATOR };
  const int64_t length = LESSER(file_bytes, TAIL);
  TRY(read_at(stream, file_bytes - length, tail, length));
  for (int64_t at = 0; at + END <= length; at++) {
    const char *end = tail + at;
    if (memcmp(end, "PK\5\6", 4) != 0) continue;
    if (at >= LOCATOR && memcmp(end - LOCATOR, "PK\6\7", 4) == 0) {
      const uint64_t offset = little_endian(end - LOCATOR + 8, 8);
      char wide[WIDE_END];
      REQUIRE(offset < (uint64_t)file_bytes, "the archive is damaged: its directory is missing");
      TRY(read_at(stream, (int64_t)offset, wide, sizeof wide));
      TRY(check_claims(little_endian(wide + 32, 8), little_endian(wide + 40, 8)));
    } else if (little_endian(end + 4, 4) == 0) { /* the disk's number; else this is data */
      TRY(check_claims(little_endian(end + 10, 2), little_endian(end + 12, 4)));
    }
  }
  return DEVBUF_OK;
}

/* `room` is what the earlier members left of the file. Members that share their data, as those of a
 * zip bomb do, run out of it. */
static devbuf_status describe(const zip_stat_t *s, uint64_t *room, member *m) {
  if (s->encryption_method != ZIP_EM_NONE)
    return FAIL(DEVBUF_UNSUPPORTED, "\"%.200s\" is encrypted", s->name);
  const bool compressed = s->comp_method != ZIP_CM_STORE;
  if (compressed && s->comp_method != ZIP_CM_DEFLATE)
    return FAIL(DEVBUF_UNSUPPORTED,
                "\"%.200s\" is compressed by method %d; only deflate, which NumPy uses, is read",
                s->name, s->comp_method);
  REQUIRE(s->comp_size <= *room, "the archive is damaged: its members claim more than it holds");
  *room -= s->comp_size;
  REQUIRE(compressed ? s->size / BEST_DEFLATE_RATIO <= s->comp_size : s->size == s->comp_size,
          "the archive is damaged: \"%.200s\" claims %" PRIu64 " bytes, which %" PRIu64
          " cannot hold",
          s->name, s->size, s->comp_size);
  *m = (member){{s->name, (int64_t)s->size, s->crc}, compressed, .unpacked_at = -1};
  return DEVBUF_OK;
}

static devbuf_status open_zip(archive *a, FILE **stream) {
  zip_error_t error;
  zip_error_init(&error);
  rewind(*stream);
  zip_source_t *source = zip_source_filep_create(*stream, 0, -1, &error);
  if (source) {
    *stream = NULL;
    a->zip = zip_open_from_source(source, ZIP_RDONLY, &error);
    if (!a->zip) zip_source_free(source);
  }
  const devbuf_status status = a->zip ? DEVBUF_OK : failure(&error);
  zip_error_fini(&error);
  return status;
}

devbuf_status archive_open(FILE **stream, int64_t file_bytes, archive **opened) {
  archive *a = *opened = calloc(1, sizeof *a);
  REQUIRE_MEMORY(a);
  pthread_mutex_init(&a->reading, NULL);
  TRY(check_directory(*stream, file_bytes, a->block));
  TRY(open_zip(a, stream));
  a->count = (int)zip_get_num_entries(a->zip, 0);
  a->members = calloc((size_t)a->count + 1, sizeof *a->members);
  REQUIRE_MEMORY(a->members);
  uint64_t room = (uint64_t)file_bytes;
  for (int i = 0; i < a->count; i++) {
    zip_stat_t about;
    if (zip_stat_index(a->zip, (zip_uint64_t)i, 0, &about) != 0)
      return failure(zip_get_error(a->zip));
    TRY(describe(&about, &room, &a->members[i]));
  }
  return DEVBUF_OK;
}

static void release(cursor *c) {
  if (c->stream) zip_fclose(c->stream);
  c->stream = NULL;
}

void archive_close(archive *a) {
  for (int i = 0; i < CURSORS; i++) release(&a->cursors[i]);
  if (a->zip) zip_discard(a->zip);
  if (a->unpacked) fclose(a->unpacked);
  pthread_mutex_destroy(&a->reading);
  free(a->members);
  free(a);
}

int archive_count(const archive *a) {
  return a->count;
}

const archive_member *archive_member_at(const archive *a, int index) {
  return &a->members[index].about;
}

/* ---- Reading ---- */

/* The member's own, or the oldest, which is then free. */
static cursor *cursor_for(archive *a, int index) {
  for (cursor *c = a->cursors; c < a->cursors + CURSORS; c++)
    if (c->stream && c->index == index) return c;
  cursor *c = &a->cursors[a->next_cursor];
  a->next_cursor = (a->next_cursor + 1) % CURSORS;
  release(c);
  c->index = index;
  return c;
}

static devbuf_status restart(archive *a, cursor *c) {
  release(c);
  *c = (cursor){zip_fopen_index(a->zip, (zip_uint64_t)c->index, 0), c->index};
  return c->stream ? DEVBUF_OK : failure(zip_get_error(a->zip));
}

/* libzip tests the checksum when it is asked for more than there is. */
static devbuf_status take(archive *a, cursor *c, void *data, int64_t bytes) {
  member *m = &a->members[c->index];
  const zip_int64_t got = zip_fread(c->stream, data, (zip_uint64_t)bytes);
  if (got < 0) return failure(zip_file_get_error(c->stream));
  c->position += got;
  const bool ended = c->position == m->about.bytes;
  const zip_int64_t more = ended || got < bytes ? zip_fread(c->stream, &(char){0}, 1) : 0;
  if (more < 0) return failure(zip_file_get_error(c->stream));
  REQUIRE(got == bytes && more == 0, "the archive is damaged: a member is %s than it claims",
          got < bytes ? "shorter" : "longer");
  m->verified = m->verified || (ended && !c->jumped);
  return DEVBUF_OK;
}

static devbuf_status skip_to(archive *a, cursor *c, int64_t offset) {
  while (c->position < offset) TRY(take(a, c, a->block, LESSER(offset - c->position, BLOCK)));
  return DEVBUF_OK;
}

/* Not in /tmp, which is often memory. */
static devbuf_status open_unpacked(archive *a) {
  const char *directory = getenv("TMPDIR");
  if (!directory || !*directory) directory = "/var/tmp";
  char *path;
  REQUIRE_MEMORY(asprintf(&path, "%s/devbuf-XXXXXX", directory) >= 0);
  const int descriptor = mkostemp(path, O_CLOEXEC);
  const devbuf_status status =
      descriptor >= 0 ? DEVBUF_OK : FAIL(DEVBUF_IO, "cannot create a file in %s: %m", directory);
  if (descriptor >= 0) unlink(path);
  free(path);
  TRY(status);
  a->unpacked = fdopen(descriptor, "w+b");
  if (!a->unpacked) close(descriptor);
  REQUIRE_MEMORY(a->unpacked);
  return DEVBUF_OK;
}

static devbuf_status unpack(archive *a, cursor *c) {
  member *m = &a->members[c->index];
  devbuf_status status = a->unpacked ? DEVBUF_OK : open_unpacked(a);
  if (status == DEVBUF_OK) status = reserve_bytes(a->unpacked, a->unpacked_bytes, m->about.bytes);
  if (status != DEVBUF_OK)
    return FAIL(status, "reading it out of order needs room in TMPDIR: %s", devbuf_error());
  TRY(restart(a, c));
  while (c->position < m->about.bytes) {
    const int64_t at = c->position, bytes = LESSER(m->about.bytes - at, BLOCK);
    TRY(take(a, c, a->block, bytes));
    TRY(write_at(a->unpacked, a->unpacked_bytes + at, a->block, bytes));
  }
  m->unpacked_at = a->unpacked_bytes;
  a->unpacked_bytes += m->about.bytes;
  return DEVBUF_OK;
}

static devbuf_status read_compressed(archive *a, cursor *c, int64_t offset, void *data,
                                     int64_t bytes) {
  member *m = &a->members[c->index];
  if (m->unpacked_at < 0) {
    if (!c->stream || offset < c->position) TRY(restart(a, c));
    m->skipped += offset - c->position;
    if (m->skipped <= m->about.bytes + FREE_SKIPPING) {
      TRY(skip_to(a, c, offset));
      return take(a, c, data, bytes);
    }
    TRY(unpack(a, c));
  }
  return read_at(a->unpacked, m->unpacked_at + offset, data, bytes);
}

/* Short gaps are read, so that a pass that leaves out only a header needs no second one. */
static devbuf_status read_stored(archive *a, cursor *c, int64_t offset, void *data, int64_t bytes) {
  const member *m = &a->members[c->index];
  if (!c->stream || (offset < c->position && offset <= SHORT_GAP)) TRY(restart(a, c));
  if (offset < c->position || offset > c->position + SHORT_GAP) {
    if (zip_fseek(c->stream, offset, SEEK_SET) != 0) return failure(zip_file_get_error(c->stream));
    c->position = offset;
    c->jumped = true;
  }
  TRY(skip_to(a, c, offset));
  TRY(take(a, c, data, bytes));
  if (m->verified || c->position < m->about.bytes) return DEVBUF_OK;
  TRY(restart(a, c));
  return skip_to(a, c, m->about.bytes);
}

devbuf_status archive_read(archive *a, int index, int64_t offset, void *data, int64_t bytes) {
  const member *m = &a->members[index];
  REQUIRE(offset + bytes <= m->about.bytes, "it is truncated: it ends before byte %" PRId64,
          offset + bytes);
  pthread_mutex_lock(&a->reading);
  cursor *c = cursor_for(a, index);
  const devbuf_status status =
      (m->compressed ? read_compressed : read_stored)(a, c, offset, data, bytes);
  if (status != DEVBUF_OK) release(c);
  pthread_mutex_unlock(&a->reading);
  return status;
}
