/* The line walker, for reductions along an axis (element/reduction.h). A team of threads takes a
 * share: some of its lines side by side, and along each of those several threads by turns. Threads
 * that are neighbours read neighbouring memory.
 *
 * Its operation is a struct with:
 *   Value                          what a segment, a line or a share comes to
 *   LANES                          the elements that a thread should have in a segment
 *   RESIDENT                       blocks that a multiprocessor should hold
 *   start(), finish(state)         a thread's state, before and after its work
 *   empty()                        the value of no elements
 *   reduce(state, segment)         the value of a segment
 *   join(value, more)              merges two values of one line
 *   fold(value, more)              merges the values of two lines
 *   folds_by_joining()             whether those two are the same
 *   store(state, share, value)     called by one thread for each share
 */
#ifndef DEVICE_WALKERS_LINE_H
#define DEVICE_WALKERS_LINE_H

#include "pieces.h"

#include "element/reduction.h"

struct line_walk {
  reduction r;
  int turn_shift, side_shift; /* 2^these threads along a line, and lines side by side */
  divisor count, groups;
};

/* Merges the values of each 2^shift places, which lie `apart` from each other, into the first. */
template <class Value, class Merge>
static DEVICE void merge_places(Value *shared, Value &mine, int place, int shift, int apart,
                                Merge merge) {
  for (int half = (apart << shift) / 2; half >= apart && shift; half /= 2) {
    __syncthreads();
    shared[place] = mine;
    __syncthreads();
    if (!(place & half)) merge(mine, shared[place + half]);
  }
}

template <class Op>
static __global__ BOUNDS(Op::RESIDENT) void line_kernel(const walker<Op, line_walk> arguments) {
  using Value = typename Op::Value;
  const Op &op = in_place(arguments).op;
  const line_walk &walk = in_place(arguments).walk;
  const reduction &r = walk.r;
  const int turns = 1 << walk.turn_shift, side = 1 << walk.side_shift,
            lines = BLOCK_THREADS >> walk.turn_shift; /* that the block reads at once */
  const int turn = r.across ? threadIdx.x >> (8 - walk.turn_shift) : threadIdx.x & (turns - 1);
  const int line = r.across ? threadIdx.x & (lines - 1) : threadIdx.x >> walk.turn_shift;
  const int place = line * turns + turn, teams = lines >> walk.side_shift;
  const auto join = [&](Value &value, const Value &more) { op.join(value, more); };
  const auto fold = [&](Value &value, const Value &more) { op.fold(value, more); };
  __shared__ Value shared[BLOCK_THREADS];

  auto state = op.start();
  const int64_t shares = count_shares(&r);
  for (int64_t first = (int64_t)blockIdx.x * teams; first < shares;
       first += (int64_t)gridDim.x * teams) {
    const int64_t share = first + (line >> walk.side_shift);
    int64_t cut = share, item = r.first + divide(&cut, walk.count);
    const int64_t mine = divide(&item, walk.groups) * side + (line & (side - 1));
    Value of_share = op.empty();
    for (int64_t done = 0; done < r.per_item; done += r.groups * side) {
      Value of_line = op.empty();
      if (share < shares && done + mine < r.per_item)
        of_line = op.reduce(state, segment_of(&r, item * r.per_item + done + mine, (int)cut, turn,
                                              walk.turn_shift));
      if (!op.folds_by_joining()) merge_places(shared, of_line, place, walk.turn_shift, 1, join);
      fold(of_share, of_line);
    }
    if (op.folds_by_joining()) merge_places(shared, of_share, place, walk.turn_shift, 1, join);
    merge_places(shared, of_share, place, walk.side_shift, turns, fold);
    if (share < shares && !(place & (side * turns - 1))) op.store(state, share, of_share);
  }
  op.finish(state);
}

/* The greatest shift up to `most` that keeps 1 << shift within `limit`. */
static inline int shift_within(int64_t limit, int most) {
  return limit < 2 ? 0 : LESSER(63 - __builtin_clzll((uint64_t)limit), most);
}

/* Launches at most MAX_PARTS blocks, and gives their number in *blocks unless that is NULL. */
template <class Op>
static devbuf_status walk_lines(queue *q, const reduction &r, const Op &op, int *blocks = nullptr) {
  line_walk walk = {r, 0, 0, divisor_of(r.count), divisor_of(r.groups)};
  const int64_t lines = ceil_div(r.per_item, r.groups), length = r.length / r.cuts;
  const int64_t shares = count_shares(&r);
  /* A team is no larger than it takes to fill the GPU a few times, or to read whole cache lines. */
  const int most = GREATER(shift_within((1 << 19) / shares, 8), 5);
  const int team_shift = shift_within(lines * length / Op::LANES, most);
  if (r.across) {
    walk.side_shift =
        shift_within(2 * lines - 1, LESSER(team_shift, length >= 16 * Op::LANES ? 5 : 8));
    walk.turn_shift = shift_within(length / Op::LANES, LESSER(team_shift - walk.side_shift, 4));
  } else {
    walk.turn_shift = shift_within(length / Op::LANES, lines >= 8 ? 5 : most);
    walk.side_shift = shift_within(2 * lines - 1, GREATER(team_shift - walk.turn_shift, 0));
  }
  const int64_t wanted = ceil_div(shares << (walk.turn_shift + walk.side_shift), BLOCK_THREADS);
  const int count =
      (int)LESSER(wanted, LESSER(Op::RESIDENT * gpu_of(q)->multiprocessors, MAX_PARTS));
  if (blocks) *blocks = count;
  return launch(q, line_kernel<Op>, count, BLOCK_THREADS, {op, walk});
}

#endif
