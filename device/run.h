/* The run walker: every view is contiguous, or nearly, along the same axis. A thread takes a chunk
 * of a row, aligned to view 0's memory, and moves it with 16-byte accesses where it can. */
#ifndef DEVICE_RUN_H
#define DEVICE_RUN_H

#include "grid.h"

struct run_walk {
  grid chunks;
  int64_t length, step[OPERANDS]; /* of a row, and from lane to lane */
  bool skewed;                    /* rows may start inside a chunk */
};

/* The index of lane j is first + j * step. */
struct run_indices {
  int64_t first, step;
  DEVICE int64_t operator[](int j) const { return first + j * step; }
};

/* How many codes lie between the start of an aligned chunk and this address. */
template <int N> static DEVICE int skew_of(uint64_t address, int bits) {
  const uint32_t low = (uint32_t)address;
  return (bits == 6 ? low / 2 * 11 : low >> (__ffs(bits) - 1)) &
         (N - 1); /* 11 * 3 = 1, modulo 16 */
}

template <class Op>
static __global__ __launch_bounds__(BLOCK_THREADS) void run_kernel(const Op op,
                                                                   const run_walk walk) {
  constexpr int N = Op::LANES;
  const grid &g = walk.chunks;
  auto state = op.start();
  for (int64_t n = first_thread(); n < g.count && !op.gives_up(state); n += all_threads()) {
    int64_t row = n, chunk = n, at[OPERANDS];
    EACH_LANE(o, OPERANDS) at[o] = g.of[o].offset;
    if (g.rank > 1) {
      chunk = divide(&row, g.extent[0]);
      locate<Op>(g, 1, row, at, [](int, int64_t) {});
    }
    const int64_t first = chunk * N - (walk.skewed ? skew_of<N>(at[0], op.bits(0)) : 0);
    const uint32_t valid = lanes_within<N>(first, walk.length);
    EACH_LANE(o, OPERANDS) at[o] += first * walk.step[o];

    typename Op::Lane codes[Op::VIEWS][N];
    EACH_LANE(v, Op::VIEWS)
    if (v >= Op::WRITES)
      move_chunk<false, Op::MAX_BITS, N>(at[v], walk.step[v], op.bits(v), op.bits(v) ? valid : 0,
                                         codes[v]);
    op.apply(state, codes, run_indices{at[INDEX], walk.step[INDEX]}, valid);
    if constexpr (Op::WRITES)
      move_chunk<true, Op::MAX_BITS, N>(at[0], walk.step[0], op.bits(0), valid, codes[0]);
  }
  op.finish(state);
}

/* Whether rows are long enough, and run along each view's smallest stride. */
static inline bool suits_runs(const space &walk) {
  const plan &p = walk.plan;
  for (int v = 1; v < walk.sites.views; v++)
    for (int axis = 1; axis < p.rank - p.tabled; axis++)
      if (p.of[v].stride[axis] && llabs(p.of[v].stride[axis]) < llabs(p.of[v].stride[0]))
        return false;
  return p.rank == 1 || p.extent[0] >= 16 || (p.tabled && p.rank == 2);
}

/* Whether every row of view 0 starts on a chunk of N. */
template <int N> static bool rows_are_aligned(const space &walk) {
  const operand &o = walk.plan.of[0];
  const int bits = walk.sites.bits[0];
  uint64_t any = (uintptr_t)o.data * 8 + o.offset * bits;
  for (int axis = 1; axis < walk.plan.rank; axis++) any |= o.stride[axis] * bits;
  return !o.table && is_aligned<N>(any, bits);
}

template <class Op>
static devbuf_status walk_runs(backend_context *context, const space &walk, const Op &op,
                               int *blocks) {
  const plan &p = walk.plan;
  int piece[PLAN_RANK];
  for (int axis = 0; axis < p.rank; axis++) piece[axis] = axis ? 1 : Op::LANES;
  run_walk runs;
  runs.skewed = p.of[0].stride[0] == 1 && !rows_are_aligned<Op::LANES>(walk);
  runs.chunks = grid_of(walk, piece, runs.skewed ? Op::LANES - 1 : 0);
  runs.length = p.extent[0];
  for (int o = 0; o < OPERANDS; o++) runs.step[o] = runs.chunks.of[o].stride[0] / Op::LANES;
  return launch_walker(context, run_kernel<Op>, op, runs,
                       ceil_div(runs.chunks.count, BLOCK_THREADS), 16, blocks);
}

#endif
