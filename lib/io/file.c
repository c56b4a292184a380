/* Opening a file, and the list of what it holds. */
#include "file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

devbuf_status file_blame(const char *path, devbuf_status status) {
  return status == DEVBUF_OK ? status : FAIL(status, "%s: %s", path, devbuf_error());
}

devbuf_layout file_layout(devbuf_type type, int rank, const int64_t *extent, bool fortran) {
  const devbuf_layout c_order = devbuf_strided(type, rank, extent, NULL);
  if (!fortran || devbuf_count(c_order) <= 0) return c_order;
  int64_t stride[DEVBUF_MAX_RANK] = {1};
  for (int axis = 1; axis < rank; axis++) stride[axis] = stride[axis - 1] * extent[axis - 1];
  return devbuf_strided(type, rank, extent, stride);
}

const file_format *format_named(const char *path) {
  static const file_format *const formats[] = {&npy_format,   &npz_format, &safetensors_format,
                                               &index_format, &csv_format, NULL};
  const char *extension = strrchr(path, '.');
  for (const file_format *const *format = formats; extension && *format; format++)
    if (strcasecmp(extension, (*format)->extension) == 0) return *format;
  return &raw_format;
}

devbuf_status file_new(const char *path, devbuf_file **file) {
  devbuf_file *made = *file = calloc(1, sizeof *made);
  REQUIRE_MEMORY(made);
  pthread_mutex_init(&made->writing, NULL);
  made->path = strdup(path);
  made->indices = json_object();
  made->metadata = json_object();
  REQUIRE_MEMORY(made->path && made->indices && made->metadata);
  made->format = format_named(path);
  return DEVBUF_OK;
}

devbuf_status file_add(devbuf_file *file, const char *name, devbuf_layout packed) {
  TRY(devbuf_validate(packed));
  REQUIRE(!json_object_get(file->indices, name), "two tensors are called \"%s\"", name);
  if (file->count == file->capacity) {
    file_entry *more = reallocarray(file->entries, (size_t)file->count * 2 + 1, sizeof *more);
    REQUIRE_MEMORY(more);
    file->entries = more;
    file->capacity = file->count * 2 + 1;
  }
  REQUIRE(json_object_set_new(file->indices, name, json_integer(file->count)) == 0,
          "the name of tensor %d is not UTF-8", file->count);
  const char *kept = json_object_iter_key(json_object_iter_at(file->indices, name));
  file->entries[file->count++] =
      (file_entry){.tensor = {kept, packed}, .bytes = devbuf_capacity_bytes(packed)};
  return DEVBUF_OK;
}

devbuf_status file_list_metadata(devbuf_file *file) {
  const char **pair = file->pairs = calloc(json_object_size(file->metadata) * 2 + 1, sizeof *pair);
  REQUIRE_MEMORY(pair);
  const char *key;
  json_t *value;
  json_object_foreach(file->metadata, key, value) {
    REQUIRE(json_is_string(value), "the metadata \"%s\" is not a string", key);
    *pair++ = key;
    *pair++ = json_string_value(value);
  }
  return DEVBUF_OK;
}

devbuf_status check_data_bytes(int64_t found, int64_t expected) {
  REQUIRE(found == expected,
          "the file is %s: the header describes %" PRId64 " bytes of data, and %" PRId64 " follow",
          found < expected ? "truncated" : "too long", expected, found);
  return DEVBUF_OK;
}

typedef struct signature {
  int offset, length;
  const char *bytes, *what;
  const file_format *format;
} signature;

/* Knows the things that get saved under a tensor file's name by mistake. NULL for any other. */
static const signature *signature_of(const char *start) {
  static const signature known[] = {
      {4, 5, "\0\0\0\0{", "a .safetensors file; rename it", &safetensors_format},
      {0, 6, "\x93NUMPY", "a .npy file; rename it", &npy_format},
      {0, 4, "PK\3\4",
       "a zip archive; rename it to .npz if numpy.savez wrote it, but torch.save's are not read",
       &npz_format},
      {0, 3, "\x1F\x8B\x08", "compressed with gzip"},
      {0, 6, "\x89HDF\r\n", "an HDF5 file"},
      {0, 23, "version https://git-lfs", "a Git LFS pointer; run `git lfs pull`"},
  };
  for (const signature *s = known; s < known + sizeof known / sizeof *known; s++)
    if (memcmp(start + s->offset, s->bytes, (size_t)s->length) == 0) return s;
  return NULL;
}

/* A raw dump may have any name, and start with any bytes but the signature of its extension. So
 * hints that match the size exactly make it one. */
static devbuf_status read_any_header(devbuf_file *file, int64_t file_bytes,
                                     const devbuf_hints *hints) {
  char start[32] = {0};
  TRY(read_at(file->stream, 0, start, LESSER(file_bytes, 32)));
  const signature *found = signature_of(start);
  const bool as_named =
      found ? found->format == file->format : file->format == &index_format && *start == '{';
  if (!as_named && raw_format.read_header(file, file_bytes, hints) == DEVBUF_OK) {
    file->format = &raw_format;
    return DEVBUF_OK;
  }
  REQUIRE(as_named || !found, "this is %s", found ? found->what : "");
  REQUIRE(file_bytes > 0 || file->format == &raw_format, "the file is empty");
  return file->format->read_header(file, file_bytes, hints);
}

static devbuf_status open_file(const char *path, const devbuf_hints *hints, devbuf_file **opened) {
  REQUIRE((unsigned)hints->type < DEVBUF_TYPE_END, "the hints' type %d is unknown", hints->type);
  REQUIRE(!hints->has_shape || (hints->rank >= 0 && hints->rank <= DEVBUF_MAX_RANK),
          "the hints' rank is %d", hints->rank);
  TRY(file_new(path, opened));
  devbuf_file *file = *opened;
  if (!file->format->read_header) return FAIL(DEVBUF_UNSUPPORTED, "CSV is for output only");
  /* Without O_NONBLOCK, a FIFO would hang here before it could be refused. */
  const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return FAIL(DEVBUF_IO, "cannot open: %m");
  file->stream = fdopen(descriptor, "rb");
  if (!file->stream) close(descriptor);
  REQUIRE_MEMORY(file->stream);
  struct stat about;
  if (fstat(descriptor, &about) != 0) return FAIL(DEVBUF_IO, "cannot read: %m");
  REQUIRE(S_ISREG(about.st_mode), "this is not a regular file");
  TRY(read_any_header(file, about.st_size, hints));
  return file_list_metadata(file);
}

devbuf_status devbuf_file_open(const char *path, devbuf_file **file) {
  return devbuf_file_open_with(path, NULL, file);
}

devbuf_status devbuf_file_open_with(const char *path, const devbuf_hints *hints,
                                    devbuf_file **file) {
  REQUIRE_POINTER(path);
  REQUIRE_POINTER(file);
  devbuf_file *opened = NULL;
  const devbuf_status status =
      file_blame(path, open_file(path, hints ? hints : &(devbuf_hints){0}, &opened));
  if (status == DEVBUF_OK)
    *file = opened;
  else
    devbuf_file_close(opened);
  return status;
}

void devbuf_file_close(devbuf_file *file) {
  if (!file) return;
  if (file->parts) file->format->close_parts(file->parts);
  if (file->stream) fclose(file->stream);
  if (file->temporary) unlink(file->temporary);
  pthread_mutex_destroy(&file->writing);
  json_decref(file->indices);
  json_decref(file->metadata);
  free(file->pairs);
  free(file->entries);
  free(file->path);
  free(file->temporary);
  free(file->destination);
  free(file);
}

const char *devbuf_file_path(const devbuf_file *file) {
  return file ? file->path : NULL;
}

int devbuf_file_count(const devbuf_file *file) {
  return file ? file->count : 0;
}

const devbuf_tensor *devbuf_file_tensor(const devbuf_file *file, int index) {
  return index >= 0 && index < devbuf_file_count(file) ? &file->entries[index].tensor : NULL;
}

const char *const *devbuf_file_metadata(const devbuf_file *file) {
  return file ? file->pairs : NULL;
}

devbuf_status devbuf_file_find(const devbuf_file *file, const char *name, int *index) {
  REQUIRE_POINTER(file);
  REQUIRE_POINTER(index);
  REQUIRE(name || file->count == 1, "%s holds %d tensors; name one", file->path, file->count);
  const json_t *found = json_object_get(file->indices, name ? name : file->entries->tensor.name);
  REQUIRE(found, "%s has no tensor called \"%s\"", file->path, name ? name : "");
  *index = (int)json_integer_value(found);
  return DEVBUF_OK;
}
