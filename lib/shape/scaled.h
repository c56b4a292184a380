/* How the parts of a scaled tensor go together. */
#ifndef SHAPE_SCALED_H
#define SHAPE_SCALED_H

#include "view.h"

#include <devbuf/scaled.h>

/* Refuses parts that do not fit, and brings the rest to one form: scales and any global scale have
 * the values' rank, the blocks lie within the matrix, and ue8m0 scales have a rule. */
devbuf_status resolve_scaled(devbuf_scaled *x);

/* The extent of a matrix's rows (side 0) or columns (1). A vector is one row. */
static inline int64_t side_of(const devbuf_layout *layout, int side) {
  return layout->rank + side >= 2 ? layout->extent[layout->rank + side - 2] : 1;
}

/* The side of a block, cut to that of the matrix. */
static inline int64_t block_within(int64_t block, int64_t extent) {
  return GREATER(block == DEVBUF_WHOLE ? extent : LESSER(block, extent), 1);
}

/* The view in a shape that differs from its own only in axes of extent 1, or else a bad view. */
devbuf_view with_unit_axes(devbuf_view view, int rank, const int64_t *extent);

#endif
