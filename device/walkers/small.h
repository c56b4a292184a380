/* The small walker, for jobs that share a launch. A launch costs more than such a job, so one plain
 * loop for every type and order beats several quick kernels. A thread takes WIDE_LANES scalars of a
 * row, in two operands. */
#ifndef DEVICE_WALKERS_SMALL_H
#define DEVICE_WALKERS_SMALL_H

#include "batch.h"

enum { SMALL_RANK = 3, SMALL_SCALARS = 1 << 18 };

struct small_operand {
  void *data;
  int64_t offset, stride[SMALL_RANK];
};

struct small_walk {
  int length;                  /* of a row */
  uint32_t threads;            /* for all rows */
  uint32_t extent[SMALL_RANK]; /* in threads */
  small_operand of[2];
};

static inline bool is_small(const space &walk) {
  return walk.planned && walk.points.count <= SMALL_SCALARS && walk.plan.rank <= SMALL_RANK &&
         !walk.plan.tabled && !walk.plan.band.limited;
}

/* Walks view 0 of the plan and its operand `other`. */
static inline small_walk small_walk_of(const plan &p, int other) {
  small_walk walk = {(int)p.extent[0],
                     1,
                     {1, 1, 1},
                     {{p.of[0].data, p.of[0].offset}, {p.of[other].data, p.of[other].offset}}};
  for (int axis = 0; axis < p.rank; axis++) {
    walk.extent[axis] = (uint32_t)ceil_div(p.extent[axis], axis ? 1 : WIDE_LANES);
    walk.threads *= walk.extent[axis];
    walk.of[0].stride[axis] = p.of[0].stride[axis];
    walk.of[1].stride[axis] = p.of[other].stride[axis];
  }
  return walk;
}

static inline int64_t small_tiles(const small_walk &walk) {
  return ceil_div(walk.threads, BLOCK_THREADS);
}

/* Calls visit(positions, lanes) for this thread's share of the block's tiles. Past the first
 * `lanes`, the positions repeat the last. */
template <class Visit>
static DEVICE void walk_small(const small_walk &walk, batch_place mine, Visit visit) {
  for (uint32_t thread = mine.first * BLOCK_THREADS + threadIdx.x; thread < walk.threads;
       thread += mine.step * BLOCK_THREADS) {
    const uint32_t row = thread / walk.extent[0], item = row / walk.extent[1];
    const uint32_t at[SMALL_RANK] = {(thread - row * walk.extent[0]) * WIDE_LANES,
                                     row - item * walk.extent[1], item};
    const int lanes = LESSER(walk.length - (int)at[0], WIDE_LANES);
    int64_t positions[2][WIDE_LANES];
    EACH_LANE(o, 2) {
      int64_t first = walk.of[o].offset;
      EACH_LANE(axis, SMALL_RANK) first += at[axis] * walk.of[o].stride[axis];
      EACH_LANE(j, WIDE_LANES)
        positions[o][j] = first + LESSER(j, lanes - 1) * walk.of[o].stride[0];
    }
    visit(positions, lanes);
  }
}

#endif
