/* Tagged draws for a thread's lanes, from as few Philox blocks as their indices allow. */
#ifndef DEVICE_DRAW_H
#define DEVICE_DRAW_H

#include "walk.h"

/* RUNS runs of N consecutive draws of BITS bits, `apart` indices from each other. A Philox block
 * holds PER_BLOCK of them. If they start inside one, one more is made for each and all draws shift.
 */
template <int BITS, int PER_BLOCK, int N, int RUNS, class Lane>
static DEVICE void draw_runs(random_stream stream, int64_t first, int64_t apart, bool reversed,
                             Lane *draws) {
  constexpr int BLOCK_WORDS = PER_BLOCK * BITS / 32, BLOCKS = N / PER_BLOCK, WORDS = N * BITS / 32;
  static_assert(N % PER_BLOCK == 0, "whole blocks");
  uint32_t words[RUNS][WORDS + BLOCK_WORDS];
  const auto make = [&](int r, int b, uint64_t block) {
    const random_block made = philox_block(stream, block), more = block_times(made, STRETCH_FACTOR);
    EACH_LANE(k, 4) words[r][BLOCK_WORDS * b + k] = made.word[k];
    if constexpr (BLOCK_WORDS == 8) EACH_LANE(k, 4) words[r][8 * b + 4 + k] = more.word[k];
  };
  /* Block numbers of 31 bits save some multiplications. */
  const uint64_t start = (uint64_t)first, last = start + (RUNS - 1) * apart;
  if ((start | last) / PER_BLOCK >> 31 == 0 && (start | (RUNS > 1 ? apart : 0)) % PER_BLOCK == 0) {
    const uint32_t block = (uint32_t)(start / PER_BLOCK),
                   step = (uint32_t)((uint64_t)apart / PER_BLOCK);
    EACH_LANE(r, RUNS) EACH_LANE(b, BLOCKS) make(r, b, (uint32_t)(block + r * step + b));
  } else {
    EACH_LANE(r, RUNS) {
      const int64_t from = first + r * apart;
      const int skip = (int)from & (PER_BLOCK - 1), skip_words = skip * BITS / 32;
      uint32_t *word = words[r];
      EACH_LANE(b, BLOCKS + 1) make(r, b, (uint64_t)((from >> __builtin_ctz(PER_BLOCK)) + b));
      EACH_LANE(stage, 3) {
        const int by = 4 >> stage;
        const uint32_t mask = skip_words & by ? ~0U : 0; /* a select would become an index */
        EACH_LANE(k, WORDS + BLOCK_WORDS / 2)
        if (by < BLOCK_WORDS && by >= BITS / 32 && k < WORDS + by)
          word[k] = (word[k + by] & mask) | (word[k] & ~mask);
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
      draws[r * N + j] = BITS == 32 ? *word : __byte_perm(*word, DRAW_TAG, j & 1 ? 0x7632 : 0x7610);
  }
}

/* The step is 1 or -1, and a chunk takes one Philox block. */
template <int BITS, int LANES, int N, class Gap, class Lane>
static DEVICE void draw_lanes(const sampler &s, run_indices<N, Gap> indices, uint32_t,
                              Lane *draws) {
  const bool backwards = indices.step < 0;
  draw_runs<BITS, N, N, LANES / N>(s.stream, indices.first - (backwards ? N - 1 : 0),
                                   backwards ? -indices.gap : indices.gap, backwards, draws);
}

/* If the tile's indices are close together, the block makes their draws once, in shared memory. */
template <int BITS, int N, class Lane>
static DEVICE void draw_lanes(const sampler &s, tile_indices indices, uint32_t valid, Lane *draws) {
  constexpr Lane TAG = BITS == 16 ? DRAW_TAG : 0;
  const tile_walk &walk = indices.walk;
  if (walk.index_span > N * BLOCK_THREADS) {
    EACH_LANE(j, N) draws[j] = (Lane)draw_at(&s, BITS, indices[j]) | TAG;
    return;
  }
  constexpr int shift = 3 - BITS / 32;
  const int64_t low = indices.origin + walk.index_low, start = low >> shift;
  const int blocks = (int)(((low + walk.index_span - 1) >> shift) - start) + 1;
  const int mine = (int)(indices.origin + indices.offset - start * (1 << shift));
  __syncthreads();
  for (int b = threadIdx.x; b < blocks; b += BLOCK_THREADS) {
    const random_block made = block_of_draws(&s, (uint64_t)(start + b));
    ((uint4 *)indices.shared)[b] =
        make_uint4(made.word[0], made.word[1], made.word[2], made.word[3]);
  }
  __syncthreads();

  EACH_LANE(j, N)
  draws[j] =
      valid >> j & 1
          ? (Lane)load_code(indices.shared, mine + (int)walk.side[INDEX].slot_offset[j], BITS) | TAG
          : 0;
}

#endif
