/* Buffers own memory. By default one is 256-byte aligned, holds poison, and has a guard zone on
 * each side; the guards, the padding and the gaps between items are watched by devbuf_check. */
#ifndef DEVBUF_BUFFER_H
#define DEVBUF_BUFFER_H

#include <devbuf/fill.h>

DEVBUF_BEGIN

typedef struct devbuf_buffer devbuf_buffer;

typedef enum devbuf_guard_page {
  DEVBUF_PAGE_DEFAULT = 0, /* as DEVBUF_GUARD_PAGES says ("after" or "before"), else none */
  DEVBUF_PAGE_NONE = 1,
  DEVBUF_PAGE_AFTER = 2,
  DEVBUF_PAGE_BEFORE = 3
} devbuf_guard_page;

/* Zero means the default for every member. */
typedef struct devbuf_options {
  const char *name; /* copied; shown in reports */
  devbuf_memory memory;
  devbuf_pattern fill;
  devbuf_rng *rng;
  int64_t alignment;    /* a power of two, in bytes; 256, or the element's with a page after */
  int64_t misalignment; /* bytes past that alignment, a multiple of the scalar's size */
  int64_t guard_bytes;  /* on each side; 4096 elements by default */
  bool finite_poison;   /* guards and padding hold finite values in place of NaNs */
  devbuf_guard_page guard_page; /* unmapped memory beside the buffer, so that stray reads fault */

  /* Places the items of the first axis apart, each aligned and between guard zones, and makes the
   * table that devbuf_pointer_table gives. The layout's own batch stride is ignored. */
  bool pointer_table;
  /* With pointer_table: for any axis after the first, a host array of each item's stride. */
  const int64_t *item_strides[DEVBUF_MAX_RANK];
  uint64_t reserved[8];
} devbuf_options;

DEVBUF_API devbuf_status devbuf_alloc(devbuf_device *device, devbuf_layout layout,
                                      devbuf_buffer **buffer);
DEVBUF_API devbuf_status devbuf_alloc_filled(devbuf_device *device, devbuf_layout layout,
                                             devbuf_pattern pattern, devbuf_rng *rng,
                                             devbuf_buffer **buffer);
/* `options` may be NULL. */
DEVBUF_API devbuf_status devbuf_alloc_with(devbuf_device *device, devbuf_layout layout,
                                           const devbuf_options *options, devbuf_buffer **buffer);

/* A new buffer with the view's elements and strides. The options' fill is not used. Items of a
 * table must start on a byte, and their own strides must be positive. */
DEVBUF_API devbuf_status devbuf_clone(devbuf_device *device, devbuf_view view,
                                      const devbuf_options *options, devbuf_buffer **buffer);

/* Never fails, and waits only if the pool is full or off. The memory is still checked, and damage
 * stays on record until the next check, as does a second free. NULL is ignored, and so is a buffer
 * whose device has been closed. */
DEVBUF_API void devbuf_free(devbuf_buffer *buffer);

/* Both give the buffer a new layout, thaw it and poison it, so that old results cannot pass a new
 * test. Resize stays within the first allocation or is refused; realloc moves when it must.
 * Ask for the address again after either. */
DEVBUF_API devbuf_status devbuf_resize(devbuf_buffer *buffer, devbuf_layout layout);
DEVBUF_API devbuf_status devbuf_realloc(devbuf_buffer *buffer, devbuf_layout layout);

DEVBUF_API devbuf_view devbuf_view_of(const devbuf_buffer *buffer);
/* The buffer that a view was made from, such as a part of a scaled tensor; or else NULL. */
DEVBUF_API devbuf_buffer *devbuf_buffer_of(devbuf_view view);
/* Element zero's address; for band storage, the array's. See also devbuf_blas_pointer. With no
 * stream set, these wait until the buffer is ready for a kernel on any stream. */
DEVBUF_API void *devbuf_data(const devbuf_buffer *buffer);
/* Each item's BLAS pointer, in the buffer's memory. NULL without the pointer_table option. */
DEVBUF_API void *const *devbuf_pointer_table(const devbuf_buffer *buffer);
DEVBUF_API int64_t devbuf_bytes(const devbuf_buffer *buffer);
DEVBUF_API const char *devbuf_name(const devbuf_buffer *buffer);
DEVBUF_API devbuf_status devbuf_set_name(devbuf_buffer *buffer, const char *name);

/* Raw bytes, at offsets from the buffer's lowest address. Padding keeps its poison: bytes written
 * there are dropped, so a write over padding must be all the storage, one item or one row. */
DEVBUF_API devbuf_status devbuf_upload(devbuf_buffer *to, int64_t offset, const void *from,
                                       int64_t bytes);
DEVBUF_API devbuf_status devbuf_download(void *to, const devbuf_buffer *from, int64_t offset,
                                         int64_t bytes);
DEVBUF_API devbuf_status devbuf_copy_bytes(devbuf_buffer *to, int64_t to_offset,
                                           const devbuf_buffer *from, int64_t from_offset,
                                           int64_t bytes);

DEVBUF_END
#endif
