/* Chooses the box of a plan that a backend moves at once, so that every operand is read or written
 * in long runs even when their orders in memory differ. Host code. */
#ifndef JOB_TILE_SHAPE_H
#define JOB_TILE_SHAPE_H

#include "element/space.h"
#include "shape/axes.h"

typedef struct tile_shape {
  int extent[PLAN_RANK];
  int order[OPERANDS][PLAN_RANK]; /* each operand's axes, from its smallest stride up */
} tile_shape;

/* The most that any line holds along an axis, and at least 1. */
static inline int64_t longest_span(const plan *p, int axis) {
  if (!p->band.limited || axis != p->band.axis) return p->extent[axis];
  return GREATER(LESSER(p->band.high - p->band.low, p->extent[axis]), 1);
}

static inline int64_t last_index(const plan *p) {
  int64_t index = p->of[INDEX].offset;
  for (int axis = 0; axis < p->rank; axis++)
    index += GREATER((p->extent[axis] - 1) * p->of[INDEX].stride[axis], 0);
  return index;
}

typedef bool tile_fits(const plan *p, const tile_shape *shape, int limit);

/* Grows the tile along the operand's first axis that it does not cover yet: to twice the extent, or
 * else as far as fits. It holds only one line of a band. */
static inline bool grow_tile(const plan *p, tile_shape *shape, int o, tile_fits *fits, int limit) {
  for (int k = 0; k < p->rank - p->tabled; k++) {
    const int axis = shape->order[o][k], before = shape->extent[axis];
    if (before == p->extent[axis] || (p->band.limited && axis == p->band.axis + 1)) continue;
    for (int more = (int)LESSER(before, p->extent[axis] - before); more > before / 8; more /= 2) {
      shape->extent[axis] = before + more;
      if (fits(p, shape, limit)) return true;
    }
    shape->extent[axis] = before;
    break;
  }
  return false;
}

/* How many scalars of the tile lie in the operand's covered axes and its next one. */
static inline int tile_run(const plan *p, const tile_shape *shape, int o) {
  int run = 1;
  for (int k = 0; k < p->rank; k++) {
    const int axis = shape->order[o][k];
    run *= shape->extent[axis];
    if (shape->extent[axis] < p->extent[axis]) break;
  }
  return run;
}

/* `operands` has a bit for each one whose order matters. The others take view 0's order. */
static inline tile_shape shape_tile(const plan *p, unsigned operands, tile_fits *fits, int limit) {
  tile_shape shape = {{0}, {{0}}};
  for (int o = 0; o < OPERANDS; o++) {
    for (int axis = 0; axis < p->rank; axis++) {
      shape.extent[axis] = 1;
      shape.order[o][axis] = axis;
    }
    if (operands >> o & 1) sort_axes(shape.order[o], p->rank - p->tabled, p->of[o].stride);
  }
  while (operands) {
    int shortest = __builtin_ctz(operands);
    for (int o = shortest + 1; o < OPERANDS; o++)
      if (operands >> o & 1 && tile_run(p, &shape, o) < tile_run(p, &shape, shortest)) shortest = o;
    if (!grow_tile(p, &shape, shortest, fits, limit)) operands &= ~(1U << shortest);
  }
  return shape;
}

#endif
