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
  int64_t offset, bytes; /* counted from the end of the header */
  bool big_endian;
  int64_t written;   /* elements */
  uint64_t coverage; /* of the boxes that were written */
} file_entry;

typedef struct file_format {
  const char *extension;
  /* Each sets header_bytes and the entries' offsets. A text format has neither. */
  devbuf_status (*read_header)(devbuf_file *file, int64_t file_bytes);
  devbuf_status (*write_header)(devbuf_file *file);
  bool holds_many; /* tensors, and metadata */
} file_format;

extern const file_format npy_format, safetensors_format, csv_format;

struct devbuf_file {
  const file_format *format;
  char *path;
  FILE *stream;
  int64_t header_bytes;

  int count, capacity;
  file_entry *entries;
  json_t *indices; /* by name; owns the names */
  json_t *metadata;
  const char **pairs; /* the metadata, as the interface gives it */

  char *temporary, *destination; /* of a new file, until it is committed */
  pthread_mutex_t writing;       /* boxes may share a byte */
};

#define ONLY_TENSOR "tensor"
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
devbuf_status file_check_data_bytes(const devbuf_file *file, int64_t file_bytes, int64_t expected);

devbuf_status file_read_at(const devbuf_file *file, int64_t offset, void *data, int64_t bytes);
devbuf_status file_write_at(const devbuf_file *file, int64_t offset, const void *data,
                            int64_t bytes);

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
  bool even = !layout->block && !layout->stored.limited && !has_tables(view);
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
