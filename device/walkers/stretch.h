/* The stretch walker, for fills of one aligned stretch of whole packets, as most packed tensors
 * are. It has no rows to find and no ragged ends. Those take a quarter of the run walker's
 * instructions, which a GPU with the quickest memory cannot spare beside Philox. */
#ifndef DEVICE_WALKERS_STRETCH_H
#define DEVICE_WALKERS_STRETCH_H

#include "run.h"

struct stretch_walk {
  uint64_t address;
  int64_t first_index;
  uint32_t packets, each; /* of all blocks, and of one */
};

template <class Op>
static __global__
BOUNDS(Op::RESIDENT) void stretch_kernel(const walker<Op, stretch_walk> arguments) {
  constexpr int N = Op::LANES, PACKETS = Op::PACKETS;
  const Op &op = in_place(arguments).op;
  const stretch_walk &walk = in_place(arguments).walk;
  op.start();
  const uint32_t begin = blockIdx.x * walk.each, count = LESSER(walk.packets - begin, walk.each);
#pragma unroll 1
  for (uint32_t done = 0; done < count; done += PACKETS * BLOCK_THREADS) {
    const uint32_t mine = done + threadIdx.x;
    const int64_t n = begin + mine;
    typename Op::Lane codes[1][N * PACKETS];
    op.apply(0, codes, aligned_indices<N>{{walk.first_index + n * N, 1, N * BLOCK_THREADS}},
             ALL_LANES<N * PACKETS>);
    with_width<Op::MAX_BITS, true>(op.bits(0), [&](auto width) {
      using packet = packet_of<N, width>;
      auto *to = global_pointer<typename packet::fragment>(walk.address + n * packet::BYTES);
      EACH_LANE(c, PACKETS)
        if (mine + c * BLOCK_THREADS < count)
          to[c * BLOCK_THREADS] = packet::pack(codes[0] + c * N);
    });
  }
}

template <class Op> static bool suits_stretch(const space &walk) {
  const plan &p = walk.plan;
  return p.rank == 1 && p.of[0].stride[0] == 1 && p.of[INDEX].stride[0] == 1 &&
         p.extent[0] % Op::LANES == 0 && starts_are_aligned<Op::LANES>(walk, 0, 1) &&
         has_aligned_indices<Op>(walk, 1);
}

template <class Op> static devbuf_status walk_stretch(queue *q, const space &walk, const Op &op) {
  enum { ROUND = Op::PACKETS * BLOCK_THREADS, MOST_ROUNDS = 8, LEAST_BLOCKS = 8192 };
  const piece_plan g = pieces_of(walk, [](int) { return Op::LANES; });
  const int64_t rounds = ceil_div(g.count, ROUND);
  const int64_t each = ROUND * GREATER(LESSER(ceil_div(rounds, LEAST_BLOCKS), MOST_ROUNDS),
                                       ceil_div(rounds, MAX_BLOCKS));
  const stretch_walk stretch = {(uint64_t)g.of[0].offset / 8, g.of[INDEX].offset, (uint32_t)g.count,
                                (uint32_t)each};
  return launch(q, stretch_kernel<Op>, ceil_div(g.count, each), BLOCK_THREADS, {op, stretch});
}

#endif
