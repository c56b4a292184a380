/* The memory that a layout spans, seen as evenly strided axes. */
#ifndef SHAPE_STORAGE_H
#define SHAPE_STORAGE_H

#include "base/arithmetic.h"
#include "base/status.h"

#include <devbuf/view.h>

#include <math.h>
#include <stdlib.h>

typedef struct storage_axis {
  int64_t extent, stride; /* the stride is positive */
  int axis;               /* of the layout */
  int64_t weight;         /* coordinates for each step; negative if the layout runs backwards */
} storage_axis;

/* An interleaved axis lies in memory as two, and each of two swizzled ones as three. */
enum { STORAGE_RANK = DEVBUF_MAX_RANK + 4 };

/* Split axes are rounded up to whole blocks or tiles, and bands to rectangles. Axes of stride 0 are
 * left out, and tables are not looked at. */
typedef struct storage {
  int rank;
  storage_axis axis[STORAGE_RANK]; /* from the smallest stride up */
  int64_t lowest;                  /* the position where it starts */
  int64_t span;
} storage;

/* Band or packed storage as it lies in memory, however the view is transposed. */
typedef struct stored_matrix {
  int outer, inner; /* the axes that count the stored columns, and run down one */
  int64_t below, above;
} stored_matrix;

stored_matrix stored_matrix_of(const devbuf_layout *layout);

/* Of a valid layout. */
storage storage_of(const devbuf_layout *layout);
int64_t layout_count(const devbuf_layout *layout);

devbuf_status check_layout(const devbuf_layout *layout);
/* Also that no two elements share a position, except along axes of stride 0. */
devbuf_status check_writable_layout(const devbuf_layout *layout);

static inline devbuf_band intersect_bands(devbuf_band a, devbuf_band b) {
  return !a.limited   ? b
         : !b.limited ? a
                      : (devbuf_band){true, LESSER(a.below, b.below), LESSER(a.above, b.above)};
}

/* A layout that carries a problem, whose format takes up to three long longs. */
devbuf_layout bad_layout(const char *problem, int64_t a, int64_t b, int64_t c);

/* Whether positions along an axis are a plain multiple of the coordinate. */
bool is_even_axis(const devbuf_layout *layout, int axis);

/* Whether that holds for all its axes. */
bool is_even_layout(const devbuf_layout *layout);

/* How many coordinates of an interleaved or swizzled axis go with each stride; 1 for any other. */
int64_t split_of(const devbuf_layout *layout, int axis);

/* The layout's axes, from the largest stride down. */
void axes_by_stride(const devbuf_layout *layout, int *order);

typedef struct shape_text {
  char text[DEVBUF_MAX_RANK * 22 + 4];
} shape_text;
shape_text tuple_text(int count, const int64_t *values);
#define TUPLE(count, values) (tuple_text(count, values).text)

#endif
