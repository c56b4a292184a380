/* An iterator over the items of a strided or pointer-table batch, for host code and kernels. It
 * points to the view, which must outlive it. Read items only where the view's tables can be read.
 */
#ifndef DEVBUF_BATCH_H
#define DEVBUF_BATCH_H

#include <devbuf/view.h>

typedef struct devbuf_iterator {
  const devbuf_view *batch;
  int64_t index;
} devbuf_iterator;

DEVBUF_INLINE devbuf_iterator devbuf_iterator_at(const devbuf_view *batch, int64_t index) {
  const devbuf_iterator iterator = {batch, index};
  return iterator;
}

/* False once it has stepped off either end. */
DEVBUF_INLINE bool devbuf_iterator_valid(devbuf_iterator iterator) {
  return iterator.index >= 0 && iterator.index < iterator.batch->layout.extent[0];
}

/* A negative count steps back. */
DEVBUF_INLINE devbuf_iterator devbuf_iterator_step(devbuf_iterator iterator, int64_t items) {
  return devbuf_iterator_at(iterator.batch, iterator.index + items);
}

DEVBUF_INLINE int64_t devbuf_iterator_difference(devbuf_iterator a, devbuf_iterator b) {
  return a.index - b.index;
}

DEVBUF_INLINE devbuf_view devbuf_iterator_item(devbuf_iterator iterator) {
  return devbuf_item(iterator.batch, iterator.index);
}

/* Elements from item 0 to this item. Items that have pointers of their own are at offset 0. */
DEVBUF_INLINE int64_t devbuf_iterator_offset(devbuf_iterator iterator) {
  const devbuf_layout *layout = &iterator.batch->layout;
  return devbuf_axis_position(layout, 0, layout->stride[0], iterator.index) -
         devbuf_axis_position(layout, 0, layout->stride[0], 0);
}

/* The address of the item's element zero, or NULL if that lies inside a byte. */
DEVBUF_INLINE void *devbuf_iterator_pointer(devbuf_iterator iterator) {
  const int64_t at[DEVBUF_MAX_RANK] = {iterator.index};
  const devbuf_place place = devbuf_locate(iterator.batch, at);
  const int64_t bit = place.position * devbuf_type_bits(iterator.batch->layout.type);
  return bit % 8 ? NULL : (char *)place.base + bit / 8;
}

#endif
