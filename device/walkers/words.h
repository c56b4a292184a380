/* The word walker, for zones. A zone's words are numbered run after run, and a block takes a tile
 * of them at a time. */
#ifndef DEVICE_WALKERS_WORDS_H
#define DEVICE_WALKERS_WORDS_H

#include "batch.h"

enum { THREAD_WORDS = 8, ZONE_TILE = THREAD_WORDS * BLOCK_THREADS };

/* At least one. */
DEVBUF_INLINE int64_t zone_tiles(const zone *z) {
  return (zone_words(z) * zone_runs(z) - 1) / ZONE_TILE + 1;
}

/* Leaves *n % modulus and returns the quotient, for *n < modulus + ZONE_TILE. That needs no
 * 64-bit division, which is slow. */
static DEVICE int carry(int64_t *n, int64_t modulus) {
  const int quotient = modulus > ZONE_TILE ? *n >= modulus : (uint32_t)*n / (uint32_t)modulus;
  *n -= quotient * modulus;
  return quotient;
}

/* Calls visit(words, masks) with some of a thread's words at a time, so that their loads are in
 * flight together. mask_of(start, word) gives the bits that count in a word of the run that begins
 * at bit `start`. A word whose mask is 0 may lie outside the memory. */
template <class Mask, class Visit>
static DEVICE void walk_zone_tile(const zone &z, int64_t tile, Mask mask_of, Visit visit) {
  const int64_t per_run = zone_words(&z), runs = zone_runs(&z);
  const int64_t run = runs > 1 ? tile * ZONE_TILE / per_run : 0,
                first = tile * ZONE_TILE - run * per_run;
  const int64_t outer = z.count[1] > 1 ? run / z.count[0] : 0, inner = run - outer * z.count[0];

  /* Only a run's first word and its last two may be partly outside it. */
  if (first > 0 && first + ZONE_TILE <= per_run - 2) {
    int64_t words[THREAD_WORDS];
    uint64_t masks[THREAD_WORDS];
    const int64_t mine = (run_start(&z, inner, outer) >> 6) + first + threadIdx.x;
    EACH_LANE(j, THREAD_WORDS) words[j] = mine + j * BLOCK_THREADS, masks[j] = UINT64_MAX;
    visit(words, masks);
    return;
  }

  constexpr int N = THREAD_WORDS / 2; /* the masks need the registers */
  const int count = (int)LESSER(per_run * runs - tile * ZONE_TILE, ZONE_TILE);
#pragma unroll 1
  for (int mine = threadIdx.x; mine < count; mine += N * BLOCK_THREADS) {
    int64_t words[N];
    uint64_t masks[N];
    EACH_LANE(j, N) {
      int64_t word = first + mine + j * BLOCK_THREADS, start = z.start;
      if (runs > 1) {
        int64_t i = inner + carry(&word, per_run);
        const int64_t k = outer + carry(&i, z.count[0]);
        start = run_start(&z, i, k);
      }
      words[j] = (start >> 6) + word;
      masks[j] = mine + j * BLOCK_THREADS < count ? mask_of(start, words[j]) : 0;
    }
    visit(words, masks);
  }
}

template <class Mask, class Visit>
static DEVICE void walk_words(const zone &z, batch_place mine, Mask mask_of, Visit visit) {
  const int64_t tiles = zone_tiles(&z);
  for (int64_t tile = mine.first; tile < tiles; tile += mine.step)
    walk_zone_tile(z, tile, mask_of, visit);
}

/* With the whole grid and little code, for kernels that paint on the side. */
static DEVICE void paint_zone(const zone &z) {
  const int64_t per_run = zone_words(&z), count = per_run * zone_runs(&z);
  for (int64_t n = first_thread(); n < count; n += all_threads()) {
    const int64_t run = count > per_run ? n / per_run : 0, start = nth_run_start(&z, run),
                  word = (start >> 6) + (n - run * per_run);
    const uint64_t mask = run_mask(&z, start, word);
    if (mask) paint_word(&z, word, mask, expected_word(&z, word));
  }
}

#endif
