/* The layout constructors. */
#include "storage.h"

/* Saturates, so that check_layout reports the overflow. */
static int64_t times(int64_t a, int64_t b) {
  int64_t product;
  return __builtin_mul_overflow(a, GREATER(b, 1), &product) ? INT64_MAX : product;
}

static devbuf_layout checked(devbuf_layout layout) {
  return layout.rank < 0 || layout.rank > DEVBUF_MAX_RANK
             ? bad_layout("rank %lld is outside 0 to %lld", layout.rank, DEVBUF_MAX_RANK, 0)
             : layout;
}

/* Packs the axes in `order`, slowest first, above `stride`. */
static devbuf_layout packed_in_order(devbuf_layout layout, const int *order, int64_t stride) {
  for (int k = layout.rank; k--;) {
    const int axis = order[k];
    const int64_t split = split_of(&layout, axis), extent = layout.extent[axis];
    layout.stride[axis] = stride;
    stride = times(stride, extent / split + (extent % split > 0));
  }
  return layout;
}

static const int c_order[DEVBUF_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};

devbuf_layout devbuf_strided(devbuf_type type, int rank, const int64_t *extent,
                             const int64_t *stride) {
  devbuf_layout layout = checked((devbuf_layout){.type = type, .rank = rank});
  if (layout.rank && !extent) return bad_layout("the extents are NULL", 0, 0, 0);
  for (int axis = 0; axis < layout.rank; axis++) {
    layout.extent[axis] = extent[axis];
    layout.stride[axis] = stride ? stride[axis] : 0;
  }
  return stride ? layout : packed_in_order(layout, c_order, 1);
}

devbuf_layout devbuf_flat(devbuf_type type, int64_t count) {
  return devbuf_vector(type, count, 1);
}

devbuf_layout devbuf_vector(devbuf_type type, int64_t n, int64_t increment) {
  return devbuf_strided(type, 1, &n, &increment);
}

/* `outer` is the axis that steps by ld, in blocks of k. */
static devbuf_layout matrix(devbuf_type type, int64_t m, int64_t n, int outer, int64_t k,
                            int64_t ld) {
  devbuf_layout layout = {.type = type, .rank = 2, .extent = {m, n}};
  const int64_t length = GREATER(layout.extent[!outer], 0), needed = times(length, k);
  if (k < 1) return bad_layout("the interleave k = %lld is not positive", k, 0, 0);
  if (ld == DEVBUF_PACKED) ld = GREATER(needed, 1);
  if (ld < needed)
    return bad_layout(k > 1
                          ? "the leading dimension %lld is less than %lld times the interleave %lld"
                      : outer ? "the leading dimension lda = %lld is less than m = %lld"
                              : "the leading dimension lda = %lld is less than n = %lld",
                      ld, length, k);
  layout.stride[outer] = ld;
  layout.stride[!outer] = k;
  layout.tail = ld - needed;
  if (k > 1) layout.split_axis = outer, layout.block = k, layout.inner = 1;
  return layout;
}

devbuf_layout devbuf_row_major(devbuf_type type, int64_t m, int64_t n, int64_t ld) {
  return matrix(type, m, n, 0, 1, ld);
}

devbuf_layout devbuf_column_major(devbuf_type type, int64_t m, int64_t n, int64_t ld) {
  return matrix(type, m, n, 1, 1, ld);
}

devbuf_layout devbuf_row_interleaved(devbuf_type type, int64_t m, int64_t n, int64_t k,
                                     int64_t ld) {
  return matrix(type, m, n, 0, k, ld);
}

devbuf_layout devbuf_column_interleaved(devbuf_type type, int64_t m, int64_t n, int64_t k,
                                        int64_t ld) {
  return matrix(type, m, n, 1, k, ld);
}

/* The tiles lie in row-major order. */
static devbuf_layout swizzled(devbuf_type type, int64_t m, int64_t n, devbuf_swizzle rows,
                              devbuf_swizzle columns) {
  const devbuf_layout layout = {
      .type = type, .rank = 2, .extent = {m, n}, .swizzle = {rows, columns}};
  return packed_in_order(layout, c_order, split_of(&layout, 0) * split_of(&layout, 1));
}

devbuf_layout devbuf_cublaslt_swizzled(devbuf_type type, int64_t m, int64_t n) {
  return swizzled(type, m, n, DEVBUF_CUBLASLT_ROWS, DEVBUF_CUBLASLT_COLUMNS);
}

devbuf_layout devbuf_hipblaslt_swizzled(devbuf_type type, int64_t m, int64_t n) {
  return swizzled(type, m, n, DEVBUF_HIPBLASLT_ROWS, DEVBUF_HIPBLASLT_COLUMNS);
}

devbuf_layout devbuf_band_storage(devbuf_type type, int64_t m, int64_t n, int64_t below,
                                  int64_t above, int64_t ld) {
  if (below < 0 || above < 0 || below >= INT64_MAX - above)
    return bad_layout("a band cannot have %lld diagonals below and %lld above", below, above, 0);
  if (ld == DEVBUF_PACKED) ld = below + above + 1;
  if (ld <= below + above)
    return bad_layout("the leading dimension lda = %lld is less than the band's %lld + %lld + 1",
                      ld, below, above);
  return (devbuf_layout){.type = type,
                         .rank = 2,
                         .extent = {m, n},
                         .stride = {1, ld - 1},
                         .offset = above,
                         .tail = ld - 1 - below - above,
                         .stored = {true, below, above},
                         .curve_axis = 1};
}

devbuf_layout devbuf_packed_storage(devbuf_type type, int64_t n, devbuf_triangle triangle) {
  if (triangle != DEVBUF_UPPER && triangle != DEVBUF_LOWER)
    return bad_layout("packed storage holds DEVBUF_UPPER or DEVBUF_LOWER, not triangle %lld",
                      triangle, 0, 0);
  const bool upper = triangle == DEVBUF_UPPER;
  const int64_t last = GREATER(n, 1) - 1;
  return (devbuf_layout){.type = type,
                         .rank = 2,
                         .extent = {n, n},
                         .stride = {1, upper ? 1 : last},
                         .stored = {true, upper ? 0 : last, upper ? last : 0},
                         .curve_axis = 1,
                         .curve = upper ? 1 : -1};
}

/* The channel axis is the last, and is split into blocks of x if x > 1. */
static devbuf_layout image(devbuf_type type, int rank, const int64_t *extent, const int *order,
                           int64_t x) {
  if (x < 1) return bad_layout("the interleave x = %lld is not positive", x, 0, 0);
  devbuf_layout layout = devbuf_strided(type, rank, extent, NULL);
  if (x > 1 && extent[rank - 1] >= 0)
    layout.split_axis = rank - 1, layout.block = x, layout.inner = 1;
  return packed_in_order(layout, order, x);
}

devbuf_layout devbuf_nhwc(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c) {
  return image(type, 4, (int64_t[]){n, h, w, c}, c_order, 1);
}

devbuf_layout devbuf_nchw(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c) {
  return devbuf_ncxhwx(type, n, h, w, c, 1);
}

devbuf_layout devbuf_ndhwc(devbuf_type type, int64_t n, int64_t d, int64_t h, int64_t w,
                           int64_t c) {
  return image(type, 5, (int64_t[]){n, d, h, w, c}, c_order, 1);
}

devbuf_layout devbuf_ncdhw(devbuf_type type, int64_t n, int64_t d, int64_t h, int64_t w,
                           int64_t c) {
  return image(type, 5, (int64_t[]){n, d, h, w, c}, (int[]){0, 4, 1, 2, 3}, 1);
}

devbuf_layout devbuf_ncxhwx(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c,
                            int64_t x) {
  return image(type, 4, (int64_t[]){n, h, w, c}, (int[]){0, 3, 1, 2}, x);
}

devbuf_layout devbuf_cxrskx(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c,
                            int64_t x) {
  return image(type, 4, (int64_t[]){n, h, w, c}, (int[]){3, 1, 2, 0}, x);
}

devbuf_layout devbuf_batch(devbuf_layout item, int64_t stride, int64_t count) {
  if (check_layout(&item)) return item;
  devbuf_layout batch = item;
  batch.rank++;
  if (batch.rank > DEVBUF_MAX_RANK) return checked(batch);
  for (int axis = 0; axis < item.rank; axis++) {
    batch.extent[axis + 1] = item.extent[axis];
    batch.stride[axis + 1] = item.stride[axis];
    batch.start[axis + 1] = item.start[axis];
    batch.swizzle[axis + 1] = item.swizzle[axis];
  }
  batch.extent[0] = count;
  batch.stride[0] = stride == DEVBUF_PACKED ? devbuf_capacity(item) : stride;
  batch.start[0] = batch.swizzle[0] = 0;
  batch.batched = true;
  batch.split_axis += item.block > 0;
  batch.curve_axis += item.stored.limited;
  return batch;
}

devbuf_layout devbuf_strided_batch(devbuf_type type, int64_t m, int64_t n, int64_t ld,
                                   int64_t stride, int64_t count) {
  return devbuf_batch(devbuf_column_major(type, m, n, ld), stride, count);
}

devbuf_layout devbuf_packed_like(devbuf_layout layout, devbuf_type type) {
  if (check_layout(&layout)) return layout;
  devbuf_layout packed = devbuf_strided(type, layout.rank, layout.extent, NULL);
  packed.batched = layout.batched;
  /* Equal strides do not show that stored columns are the slower axis. */
  if (layout.stored.limited)
    layout.stride[layout.curve_axis] += 2 * llabs(layout.stride[stored_matrix_of(&layout).inner]);
  int order[DEVBUF_MAX_RANK];
  axes_by_stride(&layout, order);
  return packed_in_order(packed, order, 1);
}

int64_t devbuf_leading_dimension(devbuf_layout layout) {
  if (check_layout(&layout)) return -1;
  if (!layout.rank) return 1;
  const int64_t last = layout.stride[layout.rank - 1];
  if (layout.rank - layout.batched < 2) return last;
  const int64_t previous = layout.stride[layout.rank - 2];
  if (layout.curve) return layout.extent[layout.curve_axis];
  if (layout.stored.limited) return last + previous;
  if (layout.block && layout.split_axis >= layout.rank - 2) return layout.stride[layout.split_axis];
  const int outer = layout.rank - (llabs(last) > llabs(previous) ? 1 : 2);
  return layout.stride[outer] / split_of(&layout, outer);
}
