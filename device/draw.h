/* Draws for a thread's lanes, from as few Philox blocks as their indices allow. */
#ifndef DEVICE_DRAW_H
#define DEVICE_DRAW_H

#include "walk.h"

/* RUNS runs of N consecutive draws of BITS bits, `apart` indices from each other. If they start
 * inside a block, one more is made for each and all its draws shift. */
template <int BITS, int N, int RUNS, class Lane, class Distance>
static DEVICE void draw_runs(random_stream stream, int64_t first, Distance apart, bool reversed,
                             Lane *draws) {
  constexpr int PER_BLOCK = 128 / BITS, SHIFT = 3 - BITS / 32, WORDS = N * BITS / 32;
  static_assert(N % PER_BLOCK == 0, "whole blocks");
  uint32_t words[RUNS][WORDS + 4];
  const auto make = [&](int r, int b, uint64_t block) {
    const random_block made = philox_block(stream, block);
    EACH_LANE(k, 4) words[r][4 * b + k] = made.word[k];
  };
  /* Multiplications are the limit, and block numbers of 31 bits save some. */
  const int64_t last = first + (RUNS - 1) * apart;
  if (!((first | last) >> (31 + SHIFT)) &&
      !((int)(first | (RUNS > 1 ? apart : 0)) & (PER_BLOCK - 1))) {
    const uint32_t start = (uint32_t)(first >> SHIFT), step = (uint32_t)(apart >> SHIFT);
    EACH_LANE(r, RUNS) EACH_LANE(b, WORDS / 4) make(r, b, (uint32_t)(start + r * step + b));
  } else {
    EACH_LANE(r, RUNS) {
      const int skip = (int)(first + r * apart) & (PER_BLOCK - 1), skip_words = skip * BITS / 32;
      uint32_t *word = words[r];
      EACH_LANE(b, WORDS / 4 + 1) make(r, b, (uint64_t)(((first + r * apart) >> SHIFT) + b));
      UNROLL
      for (int by = 2; by >= GREATER(BITS / 32, 1); by--) EACH_LANE(k, WORDS + by) {
          const uint32_t here = word[k], further = word[k + by];
          word[k] = skip_words & by ? further : here;
        }
      if (BITS < 32)
        EACH_LANE(k, WORDS) word[k] = __funnelshift_r(word[k], word[k + 1], (skip & 1) * 16);
    }
  }
  if (reversed) {
    asm volatile(""); /* stays a branch, in place of a select on every word */
    EACH_LANE(r, RUNS) EACH_LANE(k, WORDS / 2) {
      uint32_t &front = words[r][k], &back = words[r][(WORDS - 1 - k) ^ (BITS == 64)];
      const uint32_t moved = __byte_perm(front, 0, BITS == 16 ? 0x1032 : 0x3210);
      front = __byte_perm(back, 0, BITS == 16 ? 0x1032 : 0x3210);
      back = moved;
    }
  }
  EACH_LANE(r, RUNS) EACH_LANE(j, N) {
    const uint32_t *word = words[r] + j * BITS / 32;
    if constexpr (BITS == 64)
      draws[r * N + j] = word[0] | (uint64_t)word[1] << 32;
    else
      draws[r * N + j] = BITS == 32 ? *word : *word >> 16 * (j & 1) & 0xFFFF;
  }
}

/* The step is 1 or -1. */
template <int BITS, int LANES, int N, class Lane>
static DEVICE void draw_lanes(const sampler &s, run_indices<N> indices, uint32_t, Lane *draws) {
  const bool backwards = indices.step < 0;
  draw_runs<BITS, N, LANES / N>(s.stream, indices.first - (backwards ? N - 1 : 0),
                                backwards ? -indices.gap : indices.gap, backwards, draws);
}

/* If the tile's indices are close together, the block makes their draws once, in shared memory. */
template <int BITS, int N, class Lane>
static DEVICE void draw_lanes(const sampler &s, tile_indices indices, uint32_t valid, Lane *draws) {
  const tile_walk &walk = indices.walk;
  if (walk.index_span > N * BLOCK_THREADS) {
    EACH_LANE(j, N) draws[j] = (Lane)draw_at(s.stream, BITS, indices[j]);
    return;
  }
  constexpr int shift = 3 - BITS / 32;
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

  EACH_LANE(j, N)
  draws[j] = valid >> j & 1 ? (Lane)load_code(indices.shared,
                                              mine + (int)walk.side[INDEX].slot_offset[j], BITS)
                            : 0;
}

#endif
