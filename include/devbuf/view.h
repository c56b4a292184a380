/* Views: a layout at an address. A view owns nothing and can be passed to a kernel by value.
 * Like layouts, views that were made from bad arguments carry the problem to their first use. */
#ifndef DEVBUF_VIEW_H
#define DEVBUF_VIEW_H

#include <devbuf/device.h>
#include <devbuf/layout.h>

DEVBUF_BEGIN

/* Tables that the first axis goes through. They lie in the same memory as the elements. */
typedef struct devbuf_tables {
  void *const *pointers; /* NULL, or each item's element zero */
  /* For each axis after the first: NULL, or a factor on its stride for each item. */
  const void *strides[DEVBUF_MAX_RANK];
  int stride_bytes; /* 4 or 8 */
  int64_t step;     /* entries from one item to the next */
} devbuf_tables;

typedef struct devbuf_view {
  devbuf_layout layout;
  void *data;            /* position 0: element zero, unless layout.offset moves it */
  devbuf_device *device; /* NULL for plain host memory */
  devbuf_memory memory;
  devbuf_tables tables;
  /* Names the memory of the buffer that the view was made from, else 0. Once that is freed or has
   * moved, every call refuses the view. */
  uint64_t lease;
  uint64_t reserved[1];
} devbuf_view;

/* Where a view lies in a larger tensor, so that it can be filled, compared or hashed alone. */
typedef struct devbuf_shard {
  int64_t whole[DEVBUF_MAX_RANK], origin[DEVBUF_MAX_RANK];
} devbuf_shard;

/* ---- Memory that devbuf did not allocate ---- */

DEVBUF_API devbuf_view devbuf_wrap(devbuf_device *device, devbuf_memory memory, void *data,
                                   devbuf_layout layout);
DEVBUF_API devbuf_view devbuf_wrap_host(const void *data, devbuf_layout layout);

/* `count` items of one layout, each at its own pointer. */
DEVBUF_API devbuf_view devbuf_wrap_table(devbuf_device *device, devbuf_memory memory,
                                         void *const *pointers, int64_t count, devbuf_layout item);

/* Takes the stride of `axis` from a table with an int32_t or int64_t for each item. */
DEVBUF_API devbuf_view devbuf_with_item_strides(devbuf_view batch, int axis, const void *strides,
                                                int stride_bytes);

/* ---- Views of views ---- */

/* `count` coordinates from `start`, `step` apart. The step may be negative. */
DEVBUF_API devbuf_view devbuf_slice(devbuf_view view, int axis, int64_t start, int64_t count,
                                    int64_t step);
/* Fixes one coordinate and drops its axis. Axis 0 gives a batch item; tables are read for it. */
DEVBUF_API devbuf_view devbuf_select(devbuf_view view, int axis, int64_t index);
/* Swaps the last two axes. */
DEVBUF_API devbuf_view devbuf_transpose(devbuf_view view);
/* Axis i of the result is axis order[i] of the view. */
DEVBUF_API devbuf_view devbuf_permute(devbuf_view view, const int *order);
/* By NumPy's rules: new leading axes, and axes of extent 1, repeat at stride 0. */
DEVBUF_API devbuf_view devbuf_broadcast(devbuf_view view, int rank, const int64_t *extent);
/* The same elements in the same C order. Refused where that needs a copy. */
DEVBUF_API devbuf_view devbuf_reshape(devbuf_view view, int rank, const int64_t *extent);
DEVBUF_API devbuf_view devbuf_real(devbuf_view view);
DEVBUF_API devbuf_view devbuf_imaginary(devbuf_view view);
/* The same bits as another type. If the widths differ, the last axis must be contiguous. */
DEVBUF_API devbuf_view devbuf_reinterpret(devbuf_view view, devbuf_type type);

/* What a BLAS routine takes: item 0's element zero, or its lowest address if the increment is
 * negative. Fails for a view that starts inside a byte. */
DEVBUF_API devbuf_status devbuf_blas_pointer(devbuf_view view, void **pointer);

/* devbuf_data for a view: its BLAS pointer, where its buffer now lies. NULL if it has none. */
DEVBUF_API void *devbuf_data_of(devbuf_view view);

/* ---- Addressing, for host code and kernels. Call it where the view's tables can be read. ---- */

/* `position` elements after `base`. Elements narrower than a byte have no pointer of their own. */
typedef struct devbuf_place {
  void *base;
  int64_t position;
} devbuf_place;

DEVBUF_INLINE int64_t devbuf_item_stride(const devbuf_view *view, int64_t item, int axis) {
  const void *table = view->tables.strides[axis];
  if (!table) return view->layout.stride[axis];
  const int64_t entry = item * view->tables.step;
  return view->layout.stride[axis] * (view->tables.stride_bytes == 4
                                          ? ((const int32_t *)table)[entry]
                                          : ((const int64_t *)table)[entry]);
}

/* What one coordinate adds to a position, given the axis's stride. */
DEVBUF_INLINE int64_t devbuf_axis_position(const devbuf_layout *layout, int axis, int64_t stride,
                                           int64_t coordinate) {
  const int64_t i = coordinate + layout->start[axis];
  if (layout->block && axis == layout->split_axis)
    return i / layout->block * stride + i % layout->block * layout->inner;
  if (layout->swizzle[axis])
    return devbuf_tiled_position(devbuf_tile_axis_of(layout->swizzle[axis]), stride, i);
  if (layout->curve && axis == layout->curve_axis)
    return i * stride + layout->curve * (i * (i - 1) / 2);
  return i * stride;
}

/* `at` has one coordinate for each axis. */
DEVBUF_INLINE devbuf_place devbuf_locate(const devbuf_view *view, const int64_t *at) {
  devbuf_place place = {view->data, view->layout.offset};
  if (view->tables.pointers) place.base = view->tables.pointers[at[0] * view->tables.step];
  for (int axis = 0; axis < DEVBUF_MAX_RANK; axis++)
    if (axis < view->layout.rank)
      place.position += devbuf_axis_position(&view->layout, axis,
                                             devbuf_item_stride(view, at[0], axis), at[axis]);
  return place;
}

/* The address of an element of 8 bits or more. */
DEVBUF_INLINE void *devbuf_address(const devbuf_view *view, const int64_t *at) {
  const devbuf_place place = devbuf_locate(view, at);
  return (char *)place.base + place.position * (devbuf_type_bits(view->layout.type) / 8);
}

/* Moves whole bytes of the offset into the pointer. */
DEVBUF_INLINE void devbuf_normalize(devbuf_view *view) {
  const int64_t bits = devbuf_type_bits(view->layout.type), offset = view->layout.offset;
  const int64_t whole = offset * bits % 8 ? offset & ~INT64_C(7) : offset;
  if (!view->data || view->layout.stored.limited) return;
  view->data = (char *)view->data + whole * bits / 8;
  view->layout.offset -= whole;
}

/* Item `index` of a batch, with its own pointer and strides. Unchecked; see devbuf_select. */
DEVBUF_INLINE devbuf_view devbuf_item(const devbuf_view *batch, int64_t index) {
  const devbuf_layout *from = &batch->layout;
  devbuf_view item = *batch;
  devbuf_layout *to = &item.layout;
  if (batch->tables.pointers) item.data = batch->tables.pointers[index * batch->tables.step];
  to->offset += devbuf_axis_position(from, 0, from->stride[0], index);
  for (int axis = 1; axis <= DEVBUF_MAX_RANK; axis++) {
    const bool used = axis < DEVBUF_MAX_RANK && axis < from->rank;
    to->extent[axis - 1] = used ? from->extent[axis] : 0;
    to->stride[axis - 1] = used ? devbuf_item_stride(batch, index, axis) : 0;
    to->start[axis - 1] = used ? from->start[axis] : 0;
    to->swizzle[axis - 1] = used ? from->swizzle[axis] : 0;
    item.tables.strides[axis - 1] = NULL;
  }
  item.tables.pointers = NULL;
  to->rank--;
  to->batched = false;
  if (to->block && to->split_axis-- == 0) to->block = to->split_axis = 0;
  if (to->stored.limited) to->curve_axis--;
  devbuf_normalize(&item);
  return item;
}

DEVBUF_END
#endif
