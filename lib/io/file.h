/* What the file formats share. */
#ifndef IO_FILE_H
#define IO_FILE_H

#include "runtime/staging.h"
#include "shape/view.h"

#include <devbuf/file.h>

#include <jansson.h>
#include <pthread.h>
#include <stdio.h>

typedef struct file_entry {
  devbuf_tensor tensor;
  int part;              /* that holds it, if the file has parts */
  int64_t offset, bytes; /* counted from the end of header_bytes */
  bool big_endian;
  int64_t written;   /* elements */
  uint64_t coverage; /* of the boxes that were written */
} file_entry;

typedef struct file_format {
  const char *extension;
  /* Each sets header_bytes and the entries' offsets. A text format has neither. */
  devbuf_status (*read_header)(devbuf_file *file, int64_t file_bytes, const devbuf_hints *hints);
  devbuf_status (*write_header)(devbuf_file *file);
  bool holds_many; /* tensors, and metadata, when it is written */
  /* For a format whose tensors lie in parts: the members of an archive, or other files. */
  devbuf_status (*read_part)(const devbuf_file *file, int part, int64_t offset, void *data,
                             int64_t bytes);
  void (*close_parts)(void *parts);
} file_format;

extern const file_format npy_format, npz_format, safetensors_format, index_format, csv_format,
    raw_format;

/* By the extension. */
const file_format *format_named(const char *path);

struct devbuf_file {
  const file_format *format;
  char *path;
  FILE *stream;
  int64_t header_bytes;
  void *parts;

  int count, capacity;
  file_entry *entries;
  json_t *indices; /* by name; owns the names */
  json_t *metadata;
  const char **pairs; /* the metadata, as the interface gives it */

  char *temporary, *destination; /* of a new file, until it is committed */
  pthread_mutex_t writing;       /* boxes may share a byte */
};

#define ONLY_TENSOR "tensor"
/* The command puts its options in the place of these words. */
#define ASK_TYPE "give its type to devbuf_file_open_with"
#define ASK_SHAPE "give its shape to devbuf_file_open_with"
#define MALFORMED(...) FAIL(DEVBUF_INVALID, __VA_ARGS__)
#define REQUIRE_MEMORY(condition)                                                                  \
  do {                                                                                             \
    if (!(condition)) return FAIL(DEVBUF_OUT_OF_MEMORY, "the host is out of memory");              \
  } while (0)

/* Puts the path before the message of a failure. */
devbuf_status file_blame(const char *path, devbuf_status status);

/* An empty handle, which the caller closes even after a failure. */
devbuf_status file_new(const char *path, devbuf_file **file);
devbuf_status file_add(devbuf_file *file, const char *name, devbuf_layout packed);
devbuf_status file_list_metadata(devbuf_file *file);
devbuf_status check_data_bytes(int64_t found, int64_t expected);

devbuf_status read_at(FILE *stream, int64_t offset, void *data, int64_t bytes);
devbuf_status write_at(FILE *stream, int64_t offset, const void *data, int64_t bytes);
devbuf_status reserve_bytes(FILE *stream, int64_t offset, int64_t bytes);
/* From the file itself if it has no parts. */
devbuf_status file_read_part(const devbuf_file *file, int part, int64_t offset, void *data,
                             int64_t bytes);

/* With its last slash. */
int directory_length(const char *path);

enum { JSON_BYTE_LIMIT = 16 << 20 };
devbuf_status check_json_size(const char *text, size_t length);
devbuf_status parse_json(const char *text, size_t length, json_t **json);
devbuf_status file_read_json(const devbuf_file *file, int64_t offset, int64_t bytes, json_t **json);

/* Adds the array of a part in NumPy's format. `name` is NULL outside an archive.
 * *lacks_type tells a refusal that a hint would cure. */
devbuf_status npy_add(devbuf_file *file, int part, int64_t part_bytes, const char *name,
                      const devbuf_hints *hints, bool *lacks_type);

/* The layout that hints->like offers for a tensor of this name, which may be NULL; or NULL. */
const devbuf_layout *hinted_layout(const devbuf_hints *hints, const char *name);

/* Packed in C or Fortran order. */
devbuf_layout file_layout(devbuf_type type, int rank, const int64_t *extent, bool fortran);

static inline bool is_fortran(const devbuf_layout *packed) {
  return packed->rank > 1 && packed->stride[0] < packed->stride[packed->rank - 1];
}

/* The axes of a packed layout, from the fastest to the slowest. */
static inline int nth_axis(const devbuf_layout *packed, int n) {
  return is_fortran(packed) ? n : packed->rank - 1 - n;
}

/* Part of a stored tensor, packed in the same order. */
static inline devbuf_layout box_of(const devbuf_layout *stored, const int64_t *extent) {
  return file_layout(stored->type, stored->rank, extent, is_fortran(stored));
}

/* Whether the offset and the strides alone say where each element lies. */
static inline bool is_evenly_strided(const devbuf_view *view) {
  const devbuf_layout *layout = &view->layout;
  bool even = is_even_view(view);
  for (int axis = 0; axis < layout->rank; axis++) even = even && !layout->start[axis];
  return even;
}

/* Starts *s on the chunks of a box, in the order of its layout, with one stage on the host. */
const stage *begin_host_staging(staging *s, devbuf_layout box, int64_t max_elements);

/* Writes the elements that follow the first *written of a C-order tensor, and counts them. */
devbuf_status csv_append(FILE *stream, devbuf_view view, const devbuf_layout *whole,
                         int64_t *written);

/* devbuf_save_all up to the commit. The caller closes the file even after a failure. */
devbuf_status file_write_views(const char *path, int count, const char *const *names,
                               const devbuf_view *views, const char *const *metadata,
                               devbuf_file **file);

/* The two halves of a commit: the first checks that the file is complete, and syncs it. */
devbuf_status file_finish(const devbuf_file *file);
devbuf_status file_rename(devbuf_file *file, const char *destination);

#endif
