/* The run walker: every view is contiguous, or nearly, along the same axis. Rows are cut into
 * chunks that are aligned to view 0's memory and move as 16-byte accesses. A thread takes several,
 * to spread the cost of finding them. The ragged ends of rows come last, so that they hold up no
 * whole ones. */
#ifndef DEVICE_RUN_H
#define DEVICE_RUN_H

#include "grid.h"

struct run_walk {
  grid pieces;                    /* a piece is one thread's chunks */
  int64_t length, step[OPERANDS]; /* of a row, and from lane to lane */
  int64_t ends;                   /* two for each row, or none if all chunks are whole */
  int team;                       /* this many threads take adjacent chunks; a power of two */
  int rounds;                     /* how many times they do so */
  int64_t advance[OPERANDS];      /* from round to round */
  bool skewed;                    /* rows may start inside a chunk */
};

/* The indices of chunks of N lanes, each `gap` lanes after the last. */
template <int N> struct run_indices {
  int64_t first, step;
  int gap;
  DEVICE int64_t operator[](int j) const { return first + (j / N * gap + j % N) * unhoisted(step); }
};

/* How many codes lie between the start of an aligned chunk and this address. */
template <int N> static DEVICE int skew_of(uint64_t address, int bits) {
  const uint32_t low = (uint32_t)address;
  return (bits == 6 ? low / 2 * 11 : low >> (__ffs(bits) - 1)) &
         (N - 1); /* 11 * 3 = 1, modulo 16 */
}

/* Loads, applies and stores one thread's chunks. */
template <class Op, class State>
static DEVICE void run_chunks(const Op &op, const run_walk &walk, State &state,
                              const int64_t (&at)[OPERANDS], bool whole, uint32_t valid) {
  constexpr int N = Op::LANES, CHUNKS = Op::CHUNKS, SECOND = Op::VIEWS > 1;
  const int gap = walk.team * N;
  typename Op::Lane codes[Op::VIEWS][N * CHUNKS];
  const auto is_full_width = [&](int v) {
    return walk.step[v] == Op::MAX_BITS && op.bits(v) == Op::MAX_BITS &&
           is_aligned<N>(at[v], Op::MAX_BITS);
  };
  /* Two views in step, as in most comparisons, have all their loads in flight at once. */
  const bool paired = SECOND && !Op::WRITES && whole && is_full_width(0) && is_full_width(SECOND);
  if (paired) {
    const chunks<N, Op::MAX_BITS, CHUNKS> a(at[0], gap, valid), b(at[SECOND], gap, valid);
    a.unpack(codes[0]);
    b.unpack(codes[SECOND]);
  }
  EACH_LANE(v, Op::VIEWS) {
    if (paired && v < 2) continue;
    if (v >= Op::WRITES && op.bits(v))
      move_chunks<false, Op::MAX_BITS, N, CHUNKS>(at[v], walk.step[v], gap, op.bits(v), whole,
                                                  valid, codes[v]);
    else
      EACH_LANE(j, N * CHUNKS) codes[v][j] = 0;
  }
  op.apply(state, codes, run_indices<N>{at[INDEX], walk.step[INDEX], gap}, valid);
  if constexpr (Op::WRITES)
    move_chunks<true, Op::MAX_BITS, N, CHUNKS>(at[0], walk.step[0], gap, op.bits(0), whole, valid,
                                               codes[0]);
}

template <class Op>
static __global__ BOUNDS(Op::RESIDENT) void run_kernel(const walker<Op, run_walk> arguments) {
  constexpr int N = Op::LANES, CHUNKS = Op::CHUNKS;
  const Op &op = in_place(arguments).op;
  const run_walk &walk = in_place(arguments).walk;
  const grid &g = walk.pieces;
  const int gap = walk.team * N;
  auto state = op.start();
  for (int64_t n = first_thread(); n < g.count + walk.ends && !op.gives_up(state);
       n += all_threads()) {
    const bool whole = n < g.count;
    int64_t row = n, piece = n, at[OPERANDS];
    EACH_LANE(o, OPERANDS) at[o] = g.of[o].offset;
    if (g.rank > 1) {
      piece = divide(&row, g.extent[0]);
      locate<Op>(g, 1, whole ? row : (n - g.count) >> 1, at, [](int, int64_t) {});
    }
    const int head = walk.skewed ? -skew_of<N>(at[0], op.bits(0)) & (N - 1) : 0;
    const int member = (int)piece & (walk.team - 1);
    const int64_t tail = head + (GREATER(walk.length - head, 0) & -N);
    const int64_t first = whole ? head + ((piece - member) * (CHUNKS * walk.rounds) + member) * N
                          : (n - g.count) & 1 ? tail
                                              : head - N;
    const uint32_t end = whole ? 0 : lanes_within<N>(first, walk.length);
    EACH_LANE(o, OPERANDS) at[o] += first * walk.step[o];

#pragma unroll 1
    for (int room = whole ? (int)GREATER(LESSER(tail - first, walk.rounds * CHUNKS * gap), 0)
                          : end != 0;
         room > 0; room -= CHUNKS * gap) {
      uint32_t valid = ALL_LANES<N * CHUNKS>;
      EACH_LANE(c, CHUNKS - 1)
      valid = room <= (CHUNKS - 1 - c) * gap ? ALL_LANES<N * CHUNKS> >> (c + 1) * N : valid;
      run_chunks(op, walk, state, at, whole, whole ? valid : end);
      EACH_LANE(o, OPERANDS) at[o] += walk.advance[o];
    }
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
  return p.rank == 1 || p.extent[0] >= 32 || (p.tabled && p.rank == 2);
}

/* Whether every row of view 0 starts on a chunk of N. */
template <int N> static bool rows_are_aligned(const space &walk) {
  const operand &o = walk.plan.of[0];
  const int bits = walk.sites.bits[0];
  uint64_t any = (uintptr_t)o.data * 8 + o.offset * bits;
  for (int axis = 1; axis < walk.plan.rank; axis++) any |= o.stride[axis] * bits;
  return !o.table && is_aligned<N>(any, bits);
}

/* More rounds save on addressing, which costs about half of one, but deal the blocks out less
 * evenly. Small jobs need the threads more. */
static inline int best_rounds(int64_t rows, int64_t pieces, int team, int most,
                              int multiprocessors) {
  int best = 1;
  int64_t least = INT64_MAX;
  for (int rounds = 1; rounds <= LESSER(rows * pieces >> 19, most); rounds++) {
    const int64_t threads = rows * ceil_div(pieces, team * rounds) * team;
    const int64_t cost = ceil_div(threads, BLOCK_THREADS * multiprocessors) * (2 * rounds + 1);
    if (cost < least) least = cost, best = rounds;
  }
  return best;
}

template <class Op>
static devbuf_status walk_runs(backend_context *context, const space &walk, const Op &op,
                               int *blocks) {
  const plan &p = walk.plan;
  int ones[PLAN_RANK];
  for (int axis = 0; axis < p.rank; axis++) ones[axis] = 1;
  run_walk runs;
  grid &g = runs.pieces = grid_of(walk, ones);
  runs.length = p.extent[0];
  for (int o = 0; o < OPERANDS; o++) runs.step[o] = g.of[o].stride[0];
  const int64_t rows = g.count / runs.length,
                pieces = ceil_div(runs.length / Op::LANES, Op::CHUNKS);
  const int widest_team = pieces >= 16 * BLOCK_THREADS ? BLOCK_THREADS : 32;
  for (runs.team = 1; runs.team < widest_team && runs.team < pieces;) runs.team *= 2;
  runs.rounds = best_rounds(rows, pieces, runs.team, Op::ROUNDS, gpu_of(context)->multiprocessors);
  for (int o = 0; o < OPERANDS; o++)
    runs.advance[o] = runs.step[o] * runs.team * Op::LANES * Op::CHUNKS;
  g.extent[0] = divisor_of(ceil_div(GREATER(pieces, 1), runs.team * runs.rounds) * runs.team);
  g.count = rows * g.extent[0].value;
  runs.skewed = p.of[0].stride[0] == 1 && !rows_are_aligned<Op::LANES>(walk);
  runs.ends = runs.skewed || runs.length % Op::LANES ? 2 * rows : 0;
  return launch_walker(context, run_kernel<Op>, op, runs,
                       ceil_div(g.count + runs.ends, BLOCK_THREADS), 16, blocks);
}

#endif
