/* The square walker, for random fills of aligned column-major matrices, whose draws run across the
 * order of memory. A thread draws along some rows and stores down some columns, so the
 * transposition is free and needs no shared memory. */
#ifndef DEVICE_WALKERS_SQUARE_H
#define DEVICE_WALKERS_SQUARE_H

#include "operations/draw.h"
#include "transpose.h"

template <class Op> constexpr int SQUARE_COLUMNS = GREATER(Op::LANES, 4);

/* A column of a square is a packet of up to four codes, or for narrow codes some whole words. */
static inline int square_rows(int bits) {
  return bits == 64 ? 2 : bits >= 8 ? 4 : 32 / (bits & -bits);
}

struct square_walk {
  piece_plan squares;
  int64_t threads;
  int rows;        /* of a square */
  uint32_t radix;  /* 2^bits for narrow codes; a product and a sum are one instruction */
  int across;      /* the axis along which the index runs */
  int64_t columns; /* its extent */
  int strip;       /* how many of them a thread takes */
  int64_t column_step, row_index_step; /* the first in bytes */
  plan_band band;
};

/* codes[c * ROWS + r] is that of row r and column c. They are sampled in that order, since
 * neighbours share their conversion. */
template <int ROWS, class Op, class Lane>
static DEVICE void draw_square(const Op &op, const square_walk &walk, int64_t index, Lane *codes) {
  constexpr int COLUMNS = SQUARE_COLUMNS<Op>, N = ROWS * COLUMNS;
  Lane rows[N];
  draw_runs<Op, COLUMNS, ROWS, true>(op.s.stream, index, walk.row_index_step, false, rows);
  EACH_LANE(j, N) codes[j] = rows[j % ROWS * COLUMNS + j / ROWS];
  op.template sample<N>(codes);
  EACH_LANE(j, N) rows[j % ROWS * COLUMNS + j / ROWS] = codes[j];
  op.template lay_over<N>(rows, run_indices<COLUMNS, int64_t>{index, 1, walk.row_index_step});
  EACH_LANE(j, N) codes[j] = rows[j % ROWS * COLUMNS + j / ROWS];
}

/* There are at least as many `columns` as a packet has lanes. */
template <class Op>
static DEVICE void fill_square(const Op &op, const square_walk &walk, uint64_t byte, int64_t index,
                               int columns) {
  constexpr int ROWS = LESSER(Op::LANES, 4), COLUMNS = SQUARE_COLUMNS<Op>;
  using packet = packet_of<ROWS, Op::MAX_BITS>;
  typename Op::Lane codes[ROWS * COLUMNS];
  draw_square<ROWS>(op, walk, index, codes);
  const int64_t step = unhoisted(walk.column_step);
  EACH_LANE(c, COLUMNS) {
    if (c < Op::LANES || c < columns)
      *global_pointer<typename packet::fragment>(byte) = packet::pack(codes + c * ROWS);
    byte += step;
  }
}

/* Codes of 8 bits or fewer are drawn two rows at a time, and shifted into a word for each column.
 * The first `skip` bits belong to the word before. */
template <class Op>
static DEVICE void fill_narrow_square(const Op &op, const square_walk &walk, uint64_t byte,
                                      int64_t index, int skip) {
  constexpr int COLUMNS = SQUARE_COLUMNS<Op>;
  const int pair_bits = 2 * op.bits(0);
  uint32_t words[COLUMNS] = {};
#pragma unroll 1
  for (int room = 32 + skip; room > 0; room -= pair_bits, index += 2 * walk.row_index_step) {
    uint32_t codes[2 * COLUMNS];
    draw_square<2>(op, walk, index, codes);
    EACH_LANE(c, COLUMNS)
      words[c] = __funnelshift_r(words[c], codes[2 * c] + codes[2 * c + 1] * walk.radix,
                                 LESSER(room, pair_bits));
  }
  const int64_t step = unhoisted(walk.column_step);
  EACH_LANE(c, COLUMNS) {
    *global_pointer<uint32_t>(byte) = words[c];
    byte += step;
  }
}

template <class Op>
static __global__ BOUNDS(LESSER(Op::RESIDENT,
                                3)) void square_kernel(const walker<Op, square_walk> arguments) {
  constexpr int COLUMNS = SQUARE_COLUMNS<Op>;
  const Op &op = in_place(arguments).op;
  const square_walk &walk = in_place(arguments).walk;
  op.start();
  for (int64_t thread = first_thread(); thread < walk.threads; thread += all_threads()) {
    /* Sixteen 6-bit codes are three words, and a thread makes the six that lie in its own. */
    const bool in_thirds = Op::MAX_BITS == 8 && op.bits(0) == 6;
    const int64_t n = in_thirds ? (uint64_t)thread / 3 : thread;
    const int third = in_thirds ? (int)(thread - 3 * n) : 0;
    int64_t at[OPERANDS], first = 0, row = 0;
    locate<Op>(walk.squares, 0, n, at, [&](int axis, int64_t i) {
      row = axis == 0 ? i * walk.rows : row;
      first = axis == walk.across ? i * walk.strip : first;
    });
    if (may_skip(&walk.band, row, walk.rows, first, walk.strip)) continue;
    uint64_t byte = ((uint64_t)at[0] >> 3) + 4 * third;
    at[INDEX] += 5 * third * walk.row_index_step;
#pragma unroll 1
    for (int left = (int)LESSER(walk.columns - first, walk.strip); left > 0; left -= COLUMNS) {
      if constexpr (Op::MAX_BITS == 8)
        fill_narrow_square(op, walk, byte, at[INDEX], 2 * third);
      else
        fill_square(op, walk, byte, at[INDEX], left);
      byte += COLUMNS * walk.column_step;
      at[INDEX] += COLUMNS;
    }
  }
}

template <class Op> static bool suits_squares(const space &walk, int across) {
  const plan &p = walk.plan;
  const int bits = walk.points.bits[0];
  if (Op::MAX_BITS > 8 && bits != Op::MAX_BITS) return false;
  return !part_axes(p, INDEX) && p.of[0].stride[0] == 1 &&
         starts_are_aligned(walk, 0, 1, square_rows(bits)) &&
         p.extent[0] % square_rows(bits) == 0 && p.extent[across] % Op::LANES == 0 &&
         has_aligned_indices<Op>(walk, 1U << across);
}

template <class Op>
static devbuf_status walk_squares(queue *q, const space &walk, const Op &op, int across) {
  const plan &p = walk.plan;
  const int bits = walk.points.bits[0], rows = square_rows(bits);
  /* Small fills need the threads more than a long strip. */
  const int64_t count = walk.points.count / GREATER(rows / 4, 1);
  const int strip = SQUARE_COLUMNS<Op> * (count >= 1 << 28 && bits <= 16 ? 16
                                          : count >= 1 << 25             ? 8
                                                                         : 1);
  const auto piece = [&](int axis) { return axis == 0 ? rows : axis == across ? strip : 1; };
  const piece_plan pieces = pieces_of(walk, piece);
  const square_walk squares = {pieces,
                               pieces.count * (bits == 6 ? 3 : 1),
                               rows,
                               1U << bits % 32,
                               across,
                               p.extent[across],
                               strip,
                               p.of[0].stride[across] * bits / 8,
                               p.of[INDEX].stride[0],
                               band_across(p, 0, across)};
  return launch_walker(q, square_kernel<Op>, op, squares, ceil_div(squares.threads, BLOCK_THREADS),
                       16);
}

#endif
