/* Tensors in files. The extension gives the format: .npy or .safetensors; .csv for output only;
 * and for input only .npz, .json for the index of a checkpoint, or any other for a raw dump.
 * Data is streamed through at most 16 MiB of host memory. docs/formats.md states the limits. */
#ifndef DEVBUF_FILE_H
#define DEVBUF_FILE_H

#include <devbuf/buffer.h>
#include <devbuf/chunk.h>

DEVBUF_BEGIN

/* Atomic: `path` holds either the whole new file or what it held before. */
DEVBUF_API devbuf_status devbuf_save(const char *path, devbuf_view view);

/* Several tensors in one safetensors file. `metadata` is NULL, or keys and values in turn and then
 * NULL. All text is UTF-8. */
DEVBUF_API devbuf_status devbuf_save_all(const char *path, int count, const char *const *names,
                                         const devbuf_view *views, const char *const *metadata);

/* Into a view of the tensor's shape, converting as devbuf_copy does. `name` may be NULL if the file
 * holds one tensor. A file that does not give its type or shape has those of the view. A failure in
 * the middle of the data leaves the view partly written. */
DEVBUF_API devbuf_status devbuf_load(const char *path, const char *name, devbuf_view to);

/* Into a new buffer with the tensor's own layout. */
DEVBUF_API devbuf_status devbuf_alloc_loaded(devbuf_device *device, const char *path,
                                             const char *name, devbuf_buffer **buffer);

/* ---- Piece by piece, for tensors that no memory holds ---- */

typedef struct devbuf_file devbuf_file;

/* The layout is packed, in C or Fortran order. The tensor of a .npy file or a raw dump is called
 * "tensor". */
typedef struct devbuf_tensor {
  const char *name;
  devbuf_layout layout;
} devbuf_tensor;

DEVBUF_API devbuf_status devbuf_file_open(const char *path, devbuf_file **file);

/* For what a file does not say: the type and shape of a raw dump, and the type of a bf16 or FP8
 * array from numpy.save. What a file does say is never overridden. */
typedef struct devbuf_hints {
  devbuf_type type;
  bool has_shape;
  int rank;
  int64_t extent[DEVBUF_MAX_RANK];
  const devbuf_file *like; /* gives the rest, by its tensor of the same name or its only one */
  const char *name;        /* the only tensor that will be read, or NULL */
  uint64_t reserved[8];
} devbuf_hints;

/* `hints` may be NULL, and is not kept. */
DEVBUF_API devbuf_status devbuf_file_open_with(const char *path, const devbuf_hints *hints,
                                               devbuf_file **file);

/* A member of a .npz file that cannot be a tensor is described in the metadata, under this prefix
 * and its name. */
#define DEVBUF_SKIPPED "devbuf.skipped."

/* Begins a file with tensors of these names, types and shapes, in C order. Nothing appears under
 * `path` until the file is committed, which is refused unless each element was written exactly
 * once. */
DEVBUF_API devbuf_status devbuf_file_create(const char *path, int count,
                                            const devbuf_tensor *tensors,
                                            const char *const *metadata, devbuf_file **file);
DEVBUF_API devbuf_status devbuf_file_commit(devbuf_file *file);

/* Discards a new file that was not committed. NULL is ignored. */
DEVBUF_API void devbuf_file_close(devbuf_file *file);

/* What these give lasts until the file is closed. An index out of range gives NULL. */
DEVBUF_API const char *devbuf_file_path(const devbuf_file *file);
DEVBUF_API int devbuf_file_count(const devbuf_file *file);
DEVBUF_API const devbuf_tensor *devbuf_file_tensor(const devbuf_file *file, int index);
DEVBUF_API const char *const *devbuf_file_metadata(const devbuf_file *file);

/* `name` may be NULL if the file holds one tensor. */
DEVBUF_API devbuf_status devbuf_file_find(const devbuf_file *file, const char *name, int *index);

/* Move the part of tensor `index` that starts at the shard's origin and has the view's shape; with
 * no shard, the whole. Types are converted as by devbuf_copy. Threads may share a file. CSV is
 * written in C order, from views of the tensor's own type. */
DEVBUF_API devbuf_status devbuf_file_read(const devbuf_file *file, int index,
                                          const devbuf_shard *shard, devbuf_view to);
DEVBUF_API devbuf_status devbuf_file_write(devbuf_file *file, int index, const devbuf_shard *shard,
                                           devbuf_view from);

/* Chunks that lie in long runs in each of two tensors of one shape, whatever their orders. */
DEVBUF_API devbuf_chunks devbuf_file_chunks(devbuf_layout a, devbuf_layout b, int64_t max_elements);

DEVBUF_END
#endif
