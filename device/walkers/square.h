/* The square walker, for random fills of aligned column-major matrices, whose draws run across the
 * order of memory. A thread draws along some rows and stores down some columns, so the
 * transposition is free and needs no shared memory. */
#ifndef DEVICE_WALKERS_SQUARE_H
#define DEVICE_WALKERS_SQUARE_H

#include "operations/draw.h"
#include "transpose.h"

template <class Op> constexpr int SQUARE_ROWS = LESSER(Op::LANES, 4);
template <class Op> constexpr int SQUARE_COLUMNS = GREATER(Op::LANES, 4);

struct square_walk {
  piece_plan squares;
  int across;      /* the axis along which the index runs */
  int64_t columns; /* its extent */
  int strip;       /* how many of them a thread takes */
  int64_t column_step, row_index_step;
  plan_band band;
};

template <class Op, class Lane>
static DEVICE void store_square(const Op &op, uint64_t address, int64_t step, int columns,
                                Lane *codes) {
  constexpr int ROWS = SQUARE_ROWS<Op>, COLUMNS = SQUARE_COLUMNS<Op>;
  with_width<Op::MAX_BITS, false>(op.bits(0), [&](auto width) {
    using packet = packet_of<ROWS, width>;
    uint64_t byte = address >> 3;
    EACH_LANE(c, COLUMNS) {
      Lane column[ROWS];
      EACH_LANE(r, ROWS) column[r] = codes[r * COLUMNS + c];
      if (c < columns) *global_pointer<typename packet::fragment>(byte) = packet::pack(column);
      byte += step >> 3;
    }
  });
}

template <class Op>
static __global__ BOUNDS(LESSER(Op::RESIDENT,
                                3)) void square_kernel(const walker<Op, square_walk> arguments) {
  constexpr int ROWS = SQUARE_ROWS<Op>, COLUMNS = SQUARE_COLUMNS<Op>;
  const Op &op = in_place(arguments).op;
  const square_walk &walk = in_place(arguments).walk;
  op.start();
  for (int64_t n = first_thread(); n < walk.squares.count; n += all_threads()) {
    int64_t at[OPERANDS], first = 0, row = 0;
    locate<Op>(walk.squares, 0, n, at, [&](int axis, int64_t i) {
      row = axis == 0 ? i * ROWS : row;
      first = axis == walk.across ? i * walk.strip : first;
    });
    if (may_skip(&walk.band, row, ROWS, first, walk.strip)) continue;
#pragma unroll 1
    for (int left = (int)LESSER(walk.columns - first, walk.strip); left > 0; left -= COLUMNS) {
      typename Op::Lane codes[ROWS * COLUMNS];
      draw_runs<Op::DRAW_BITS, Op::LANES, COLUMNS, ROWS>(op.s.stream, at[INDEX],
                                                         walk.row_index_step, false, codes);
      op.template sample<ROWS * COLUMNS>(
          codes, run_indices<COLUMNS, int64_t>{at[INDEX], 1, walk.row_index_step});
      store_square(op, at[0], unhoisted(walk.column_step), left, codes);
      at[0] += COLUMNS * walk.column_step;
      at[INDEX] += COLUMNS;
    }
  }
}

template <class Op> static bool suits_squares(const space &walk, int across) {
  const plan &p = walk.plan;
  return walk.points.bits[0] >= 8 && !part_axes(p, INDEX) && p.of[0].stride[0] == 1 &&
         p.extent[0] % SQUARE_ROWS<Op> == 0 && starts_are_aligned<SQUARE_ROWS<Op>>(walk, 0, 1) &&
         starts_are_aligned<Op::LANES>(walk, INDEX, 1U << across);
}

template <class Op>
static devbuf_status walk_squares(queue *q, const space &walk, const Op &op, int across) {
  const plan &p = walk.plan;
  /* Small fills need the threads more than a long strip. */
  const int strip = SQUARE_COLUMNS<Op> * (walk.points.count >= 1 << 25 ? 8 : 1);
  const auto piece = [&](int axis) {
    return axis == 0 ? SQUARE_ROWS<Op> : axis == across ? strip : 1;
  };
  const square_walk squares = {pieces_of(walk, piece),
                               across,
                               p.extent[across],
                               strip,
                               p.of[0].stride[across] * walk.points.bits[0],
                               p.of[INDEX].stride[0],
                               band_across(p, 0, across)};
  return launch_walker(q, square_kernel<Op>, op, squares,
                       ceil_div(squares.squares.count, BLOCK_THREADS), 16);
}

#endif
