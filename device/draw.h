/* Draws for a thread's lanes, from as few Philox blocks as their indices allow. */
#ifndef DEVICE_DRAW_H
#define DEVICE_DRAW_H

#include "walk.h"

/* N consecutive draws of BITS bits. If they start inside a block, one more is made and all shift.
 */
template <int BITS, int N, class Lane>
static DEVICE void draw_run(random_stream stream, int64_t first, Lane *draws) {
  constexpr int PER_BLOCK = 128 / BITS, WORDS = N * BITS / 32;
  static_assert(N % PER_BLOCK == 0, "whole blocks");
  const int skip = (int)first & (PER_BLOCK - 1), skip_words = skip * BITS / 32;
  const int64_t start = (first - skip) / PER_BLOCK;
  uint32_t word[WORDS + 4];
  const auto make = [&](int b) {
    const random_block made = philox_block(stream, (uint64_t)(start + b));
    EACH_LANE(k, 4) word[4 * b + k] = made.word[k];
  };
  EACH_LANE(b, WORDS / 4) make(b);
  if (skip) {
    make(WORDS / 4);
    EACH_LANE(k, WORDS + 2) word[k] = skip_words & 2 ? word[k + 2] : word[k];
    if (BITS < 64) EACH_LANE(k, WORDS + 1) word[k] = skip_words & 1 ? word[k + 1] : word[k];
    if (BITS < 32)
      EACH_LANE(k, WORDS) word[k] = __funnelshift_r(word[k], word[k + 1], (skip & 1) * 16);
  }
  EACH_LANE(j, N) {
    if constexpr (BITS == 64)
      draws[j] = word[2 * j] | (uint64_t)word[2 * j + 1] << 32;
    else
      draws[j] = BITS == 32 ? word[j * BITS / 32] : word[j / 2] >> 16 * (j & 1) & 0xFFFF;
  }
}

/* Calls act(draw bits) with a constant. A draw is at least as wide as the widest code. */
template <int WIDTH, class Act> static DEVICE void with_draw_bits(const sampler &s, Act act) {
  if constexpr (WIDTH <= 16)
    if (s.draw_bits == 16) return act(std::integral_constant<int, 16>());
  act(std::integral_constant<int, GREATER(WIDTH, 32)>());
}

/* The step is 1 or -1. */
template <int WIDTH, int N, class Lane>
static DEVICE void draw_lanes(const sampler &s, run_indices indices, uint32_t, Lane *draws) {
  const bool backwards = indices.step < 0;
  with_draw_bits<WIDTH>(s, [&](auto bits) {
    draw_run<bits, N>(s.stream, indices.first - (backwards ? N - 1 : 0), draws);
  });
  if (!backwards) return;
  EACH_LANE(j, N / 2) {
    const Lane front = draws[j];
    draws[j] = draws[N - 1 - j];
    draws[N - 1 - j] = front;
  }
}

/* If the tile's indices are close together, the block makes their draws once, in shared memory. */
template <int WIDTH, int N, class Lane>
static DEVICE void draw_lanes(const sampler &s, tile_indices indices, uint32_t valid, Lane *draws) {
  const tile_walk &walk = indices.walk;
  if (walk.index_span > N * BLOCK_THREADS) {
    EACH_LANE(j, N) draws[j] = (Lane)draw_at(s.stream, s.draw_bits, indices[j]);
    return;
  }
  const int shift = 3 - s.draw_bits / 32;
  const int64_t low = indices.origin + walk.index_low, start = low >> shift;
  const int blocks = (int)(((low + walk.index_span - 1) >> shift) - start) + 1;
  const int mine = (int)(indices.origin + indices.offset - start * (1 << shift));
  __syncthreads();
  for (int b = threadIdx.x; b < blocks; b += BLOCK_THREADS) {
    const random_block made = philox_block(s.stream, (uint64_t)(start + b));
    ((uint4 *)indices.shared)[b] =
        make_uint4(made.word[0], made.word[1], made.word[2], made.word[3]);
  }
  __syncthreads();
  with_draw_bits<WIDTH == 64 ? 64 : 16>(s, [&](auto bits) {
    EACH_LANE(j, N)
    draws[j] =
        valid >> j & 1
            ? (Lane)load_code(indices.shared, mine + (int)walk.side[INDEX].slot_offset[j], bits)
            : 0;
  });
}

#endif
