/* The space that a job walks: up to three views of one shape, and each scalar's index in the whole
 * tensor. Evenly strided views and bands are lowered to a plan; the rest are walked point by point.
 */
#ifndef ELEMENT_SPACE_H
#define ELEMENT_SPACE_H

#include "access.h"

#include <devbuf/view.h>

enum {
  MAX_VIEWS = 3,
  INDEX = MAX_VIEWS, /* in a plan, the index is one more operand */
  OPERANDS,
  PLAN_RANK = DEVBUF_MAX_RANK + MAX_VIEWS + 1 /* a split axis for each view, and the complex part */
};

/* Offsets and strides count scalars. */
typedef struct operand {
  void *data;
  void *const *table; /* if set, replaces `data` along the plan's last axis */
  int64_t table_step;
  int64_t offset, stride[PLAN_RANK];
  int64_t curve; /* packed storage: line y of a band lies curve * y * (y - 1) / 2 further on */
} operand;

/* Keeps a plan to some diagonals. The axis after `axis` counts lines, and along `axis` line y holds
 * only what lies from low + y * slope to before high + y * slope. */
typedef struct plan_band {
  bool limited;
  bool loose; /* in place of `limited`: only those diagonals are needed, but all may be written */
  int axis, slope;
  int64_t low, high;
} plan_band;

typedef struct line_span {
  int64_t first, length;
} line_span;

ELEMENT line_span span_of_line(const plan_band *band, int64_t extent, int64_t y) {
  const int64_t first = GREATER(band->low + y * band->slope, 0);
  const line_span s = {first, GREATER(LESSER(band->high + y * band->slope, extent) - first, 0)};
  return s;
}

/* Whether a box of lines is not needed. The slope must be 1. */
ELEMENT bool may_skip(const plan_band *band, int64_t x, int length, int64_t y, int lines) {
  return band->loose && (x + length - 1 - y < band->low || x - (y + lines - 1) >= band->high);
}

ELEMENT int64_t curve_at(int64_t y) {
  return (int64_t)((uint64_t)y * (uint64_t)(y - 1) >> 1);
}

/* Axes merged, and sorted from view 0's smallest stride up. Its strides are not negative. A band's
 * two axes come first, after any complex part. */
typedef struct plan {
  int rank;
  bool tabled; /* the last axis goes through a table */
  plan_band band;
  int64_t extent[PLAN_RANK];
  operand of[OPERANDS];
} plan;

/* Axes in walking order, fastest first. The complex part is faster still. */
typedef struct points {
  int views, rank, parts;
  int64_t count; /* of scalars */
  devbuf_view view[MAX_VIEWS];
  int bits[MAX_VIEWS];
  bool is_complex[MAX_VIEWS]; /* a real view serves both parts of a complex one */
  int axis[DEVBUF_MAX_RANK];
  divisor extent[DEVBUF_MAX_RANK];
  uint32_t plain_axes; /* for each view and axis: the position is just coordinate times stride */
  bool tabled;
  divisor per_item; /* elements for each coordinate of axis 0, where that goes through tables */
  int64_t first_index, index_stride[DEVBUF_MAX_RANK];
  int64_t first_row, first_column;
} points;

typedef struct space {
  bool planned;
  struct plan plan;
  struct points points;
} space;

typedef struct point {
  devbuf_place place[MAX_VIEWS]; /* base is NULL where the view stores nothing */
  int64_t index, row, column;    /* in the whole tensor */
} point;

/* The n-th scalar in walking order. */
ELEMENT point point_of(const points *s, int64_t n) {
  const int part = (int)n & (s->parts - 1);
  n >>= s->parts - 1;
  int64_t item = n, row = 0, column = 0;
  if (s->tabled) divide(&item, s->per_item);

  point at = {{{NULL, 0}}, s->first_index + part, 0, 0};
  for (int k = 0; k < s->rank; k++) {
    const int axis = s->axis[k];
    const int64_t i = k + 1 < s->rank ? divide(&n, s->extent[k]) : n;
    at.index += i * s->index_stride[axis];
    row = axis == s->rank - 2 ? i : row;
    column = axis == s->rank - 1 ? i : column;
    EACH_LANE(v, MAX_VIEWS) {
      const devbuf_view *view = &s->view[v];
      if (v >= s->views) continue;
      at.place[v].position +=
          s->plain_axes >> (v * DEVBUF_MAX_RANK + axis) & 1
              ? i * view->layout.stride[axis]
              : devbuf_axis_position(&view->layout, axis, devbuf_item_stride(view, item, axis), i);
    }
  }
  EACH_LANE(v, MAX_VIEWS) {
    const devbuf_view *view = &s->view[v];
    const devbuf_layout *layout = &view->layout;
    if (v >= s->views) continue;
    if (layout->stored.limited && !devbuf_in_band(layout->stored, row + layout->start[s->rank - 2],
                                                  column + layout->start[s->rank - 1]))
      continue;
    at.place[v].base =
        view->tables.pointers ? view->tables.pointers[item * view->tables.step] : view->data;
    at.place[v].position += layout->offset;
    if (s->is_complex[v]) at.place[v].position = 2 * at.place[v].position + part;
  }
  at.row = s->first_row + row;
  at.column = s->first_column + column;
  return at;
}

/* What is not stored reads as zero and is not written. */
ELEMENT uint64_t load_point(const points *s, const point *at, int v) {
  return at->place[v].base ? load_code(at->place[v].base, at->place[v].position, s->bits[v]) : 0;
}

ELEMENT void store_point(const points *s, const point *at, uint64_t code) {
  if (at->place[0].base) store_code(at->place[0].base, at->place[0].position, s->bits[0], code);
}

#endif
