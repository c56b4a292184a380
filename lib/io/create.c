/* New files. One is written under a temporary name, and renamed when it is complete. */
#include "file.h"
#include "shape/coverage.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static devbuf_status describe(devbuf_file *file, int count, const devbuf_tensor *tensors,
                              const char *const *metadata) {
  if (!file->format->write_header && file->format != &csv_format)
    return FAIL(DEVBUF_UNSUPPORTED,
                "the name of a new file must end in .npy, .safetensors or .csv");
  if (!file->format->holds_many && (count != 1 || (metadata && *metadata)))
    return FAIL(DEVBUF_UNSUPPORTED, "a %s file holds one tensor and no metadata; use .safetensors",
                file->format->extension);
  REQUIRE(count >= 0, "the count of tensors is %d", count);
  for (int i = 0; i < count; i++) {
    const devbuf_layout *layout = &tensors[i].layout;
    REQUIRE(tensors[i].name, "tensor %d has no name", i);
    TRY(devbuf_validate(*layout));
    TRY(file_add(file, tensors[i].name,
                 file_layout(layout->type, layout->rank, layout->extent, false)));
  }
  for (const char *const *pair = metadata; pair && *pair; pair += 2) {
    REQUIRE(!json_object_get(file->metadata, *pair), "the metadata has \"%s\" twice", *pair);
    REQUIRE(json_object_set_new(file->metadata, pair[0], json_string(pair[1])) == 0,
            "the metadata \"%s\" needs a key and a value in UTF-8", pair[0]);
  }
  return file_list_metadata(file);
}

int directory_length(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? (int)(slash + 1 - path) : 0;
}

/* Where links lead, for a path that names nothing: realpath gives up on those. */
static char *missing_target(const char *path) {
  char target[PATH_MAX] = "", *next;
  if (readlink(path, target, sizeof target - 1) < 0) return strdup(path);
  if (asprintf(&next, "%.*s%s", *target == '/' ? 0 : directory_length(path), path, target) < 0)
    return NULL;
  char *end = missing_target(next);
  free(next);
  return end;
}

/* A file that is replaced keeps its permissions, and a link to it stays a link. */
static devbuf_status open_temporary(devbuf_file *file) {
  struct stat old;
  const bool exists = stat(file->path, &old) == 0;
  REQUIRE(!exists || S_ISREG(old.st_mode), "this is not a regular file");
  if (exists ? access(file->path, W_OK) != 0 : errno != ENOENT)
    return FAIL(DEVBUF_IO, "cannot write: %m");
  file->destination = exists ? realpath(file->path, NULL) : missing_target(file->path);
  uint64_t unique;
  if (!file->destination || getentropy(&unique, sizeof unique) != 0)
    return FAIL(DEVBUF_IO, "cannot create: %m");

  char *name;
  REQUIRE_MEMORY(asprintf(&name, "%.*s.devbuf-%016" PRIx64 ".tmp",
                          directory_length(file->destination), file->destination, unique) >= 0);
  file->temporary = name;
  file->stream = fopen(name, "w+bxe");
  if (!file->stream || (exists && fchmod(fileno(file->stream), old.st_mode & 0777) != 0))
    return FAIL(DEVBUF_IO, "cannot create: %m");
  return DEVBUF_OK;
}

static devbuf_status begin(devbuf_file *file) {
  int64_t bytes = 0;
  for (int i = 0; i < file->count; i++) {
    REQUIRE(file->entries[i].bytes <= INT64_MAX / 2 - bytes,
            "the tensors are larger than any file");
    bytes += file->entries[i].bytes;
  }
  TRY(open_temporary(file));
  if (!file->format->write_header) return DEVBUF_OK;
  TRY(file->format->write_header(file));
  return reserve_bytes(file->stream, 0, file->header_bytes + bytes);
}

devbuf_status devbuf_file_create(const char *path, int count, const devbuf_tensor *tensors,
                                 const char *const *metadata, devbuf_file **file) {
  REQUIRE_POINTER(path);
  REQUIRE_POINTER(file);
  if (count > 0) REQUIRE_POINTER(tensors);
  devbuf_file *made = NULL;
  devbuf_status status = file_new(path, &made);
  if (status == DEVBUF_OK) status = describe(made, count, tensors, metadata);
  if (status == DEVBUF_OK) status = begin(made);
  if (status == DEVBUF_OK)
    *file = made;
  else
    devbuf_file_close(made);
  return file_blame(path, status);
}

static devbuf_status check_complete(const file_entry *entry) {
  const devbuf_layout *whole = &entry->tensor.layout;
  REQUIRE(entry->written == devbuf_count(*whole),
          "%" PRId64 " elements of \"%s\" were written, and it has %" PRId64, entry->written,
          entry->tensor.name, devbuf_count(*whole));
  REQUIRE(entry->coverage == coverage_of(whole->rank, NULL, whole->extent),
          "some elements of \"%s\" were written twice, and others never", entry->tensor.name);
  return DEVBUF_OK;
}

devbuf_status file_finish(const devbuf_file *file) {
  REQUIRE(file->temporary, "the file is not being written");
  for (int i = 0; i < file->count; i++) TRY(check_complete(&file->entries[i]));
  if (ferror(file->stream)) return FAIL(DEVBUF_IO, "an earlier write failed");
  if (fflush(file->stream) != 0 || fsync(fileno(file->stream)) != 0)
    return FAIL(DEVBUF_IO, "cannot write: %m");
  return DEVBUF_OK;
}

devbuf_status file_rename(devbuf_file *file, const char *destination) {
  if (rename(file->temporary, destination) != 0) return FAIL(DEVBUF_IO, "cannot write: %m");
  free(file->temporary);
  file->temporary = NULL;
  return DEVBUF_OK;
}

devbuf_status devbuf_file_commit(devbuf_file *file) {
  REQUIRE_POINTER(file);
  TRY(file_blame(file->path, file_finish(file)));
  return file_blame(file->path, file_rename(file, file->destination));
}
