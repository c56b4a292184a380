/* Checks on views, and how they lie in memory. None of it reads a device. */
#ifndef SHAPE_VIEW_H
#define SHAPE_VIEW_H

#include "storage.h"

/* A view that carries a problem; see bad_layout. */
devbuf_view bad_view(const char *problem, int64_t a, int64_t b, int64_t c);

devbuf_status check_memory(devbuf_memory memory);
devbuf_status check_view(const devbuf_view *view);
devbuf_status check_writable_view(const devbuf_view *view);

/* Checks and gives the shard that is passed, or else that of a whole tensor. */
devbuf_status resolve_shard(const devbuf_layout *layout, const devbuf_shard *given,
                            devbuf_shard *shard);

bool same_shape(const devbuf_layout *a, const devbuf_layout *b);
bool has_tables(const devbuf_view *view);

/* Whether the layout is even, and no table moves its items. */
static inline bool is_even_view(const devbuf_view *view) {
  return is_even_layout(&view->layout) && !has_tables(view);
}

/* A view with tables is taken item by item, and any other in one piece. */
static inline int64_t count_pieces(const devbuf_view *view) {
  return has_tables(view) ? view->layout.extent[0] : 1;
}

static inline devbuf_view piece_of(const devbuf_view *view, int64_t n) {
  return has_tables(view) ? devbuf_item(view, n) : *view;
}

/* To which a scalar is aligned. */
static inline int scalar_bytes(devbuf_type type) {
  return (devbuf_format_of(type).bits + 7) / 8;
}

/* Whether all coordinates of an axis name the same memory, and there are several. */
bool repeats(const devbuf_view *view, int axis);

/* How many of the last axes make up one batch item. */
static inline int item_rank(const devbuf_layout *layout) {
  return LESSER(layout->rank - (layout->batched && layout->rank), 2);
}

/* Removes an axis of extent 1. Any tables must be in host memory. */
devbuf_view drop_axis(devbuf_view view, int axis);

/* devbuf_blas_pointer for a view without tables. */
devbuf_status find_blas_pointer(devbuf_view view, void **pointer);

/* ---- overlap.c ---- */

/* Whether each element of one view lies exactly where that of the other does. */
bool same_places(const devbuf_view *a, const devbuf_view *b);

/* Whether two views that are not empty, and whose tables are in host memory, have a bit in common.
 * It errs towards yes for band, packed and ragged storage. */
devbuf_status host_views_overlap(const devbuf_view *a, const devbuf_view *b, bool *overlap);

#endif
