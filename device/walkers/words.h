/* The word walker, for zones. A zone's words are numbered run after run, and a block takes a tile
 * of them at a time. */
#ifndef DEVICE_WALKERS_WORDS_H
#define DEVICE_WALKERS_WORDS_H

#include "batch.h"

enum { THREAD_WORDS = 8, ZONE_TILE = THREAD_WORDS * BLOCK_THREADS };

/* The bits after which the runs repeat. */
DEVBUF_INLINE int64_t outer_stride(const zone *z) {
  return z->count[1] > 1 ? z->stride[1] : z->stride[0];
}

DEVBUF_INLINE int64_t last_word(const zone *z) {
  return (z->start + (z->count[0] - 1) * z->stride[0] + (z->count[1] - 1) * z->stride[1] +
          z->length - 1) >>
         6;
}

/* Whether a zone is many short runs that lie in order and close together. */
DEVBUF_INLINE bool is_dense(const zone *z) {
  enum { SHORT_WORDS = 256, MOST_WORDS_FOR_EACH = 8, LEAST_RUNS = 1024 };
  const int64_t words = zone_words(z), runs = z->count[1] > 1 ? z->count[0] : 1; /* that repeat */
  const int64_t reach =
      z->length + (z->is_margin ? 0 : 8); /* so that no byte counts for two runs */
  return zone_runs(z) >= LEAST_RUNS && words <= SHORT_WORDS && z->stride[0] >= reach &&
         outer_stride(z) >= (runs - 1) * z->stride[0] + reach &&
         outer_stride(z) <= 64 * MOST_WORDS_FOR_EACH * words * runs;
}

/* At least one. */
DEVBUF_INLINE int64_t zone_tiles(const zone *z) {
  return (is_dense(z) ? last_word(z) - (z->start >> 6) : zone_words(z) * zone_runs(z) - 1) /
             ZONE_TILE +
         1;
}

/* Word `k` of the run that begins at bit `start` and is number `inner` along the zone's first axis.
 * A distance between words has the same form, so that stepping needs no division. */
struct word_place {
  int64_t k, inner, start;
};

static DEVICE word_place distance_of(const zone &z, int64_t words) {
  if (zone_runs(&z) == 1) return {words, 0, 0};
  const int64_t run = words / zone_words(&z), outer = z.count[1] > 1 ? run / z.count[0] : 0,
                inner = run - outer * z.count[0];
  return {words - run * zone_words(&z), inner, run_start(&z, inner, outer) - z.start};
}

static DEVICE void advance(const zone &z, word_place &at, const word_place &by) {
  at = {at.k + by.k, at.inner + by.inner, at.start + by.start};
  if (at.k >= zone_words(&z)) at = {at.k - zone_words(&z), at.inner + 1, at.start + z.stride[0]};
  if (at.inner >= z.count[0])
    at = {at.k, at.inner - z.count[0], at.start + z.stride[1] - z.count[0] * z.stride[0]};
}

/* The bits that count in a word, of all the runs that touch it. They must lie in order. */
template <class Mask>
static DEVICE uint64_t mask_of_runs(const zone &z, int64_t word, Mask mask_of) {
  const int64_t low = word * 64, high = low + 64;
  uint64_t mask = 0;
  for (int64_t outer = z.count[1] > 1 ? GREATER(low - z.start, 0) / z.stride[1] : 0;
       outer < z.count[1] && run_start(&z, 0, outer) < high; outer++)
    for (int64_t inner = GREATER(low - run_start(&z, 0, outer), 0) / z.stride[0];
         inner < z.count[0] && run_start(&z, inner, outer) < high; inner++)
      mask |= mask_of(run_start(&z, inner, outer), word);
  return mask;
}

/* Walks all the words that the zone spans. A thread's lie whole periods apart, so it needs only one
 * mask. The first and the last word have masks of their own. Those come last, or their two threads
 * would make all their loads after the rest of the wave had finished. */
template <class Mask, class Visit>
static DEVICE void walk_periods(const zone &z, batch_place mine, int period, Mask mask_of,
                                Visit visit) {
  constexpr int N = THREAD_WORDS;
  const int thread = mine.first * BLOCK_THREADS + threadIdx.x,
            hop = mine.step * BLOCK_THREADS / period * period;
  const int64_t first = z.start >> 6, last = last_word(&z);
#pragma unroll 1
  for (int is_edge = 0; is_edge <= (thread < 2) && thread < hop; is_edge++) {
    int64_t word = !is_edge ? first + 1 + thread : thread ? last : first;
    const int64_t end = is_edge ? word + 1 : last;
    const uint64_t mask = mask_of_runs(z, word, mask_of);
    if (!mask) continue;
#pragma unroll 1
    for (; word + (N - 1) * hop < end; word += N * hop) {
      int64_t words[N];
      uint64_t masks[N];
      EACH_LANE(j, N) words[j] = word + j * (int)unhoisted(hop), masks[j] = mask;
      visit(words, masks);
    }
#pragma unroll 1
    for (; word < end; word += hop) {
      const int64_t words[] = {word};
      const uint64_t masks[] = {mask};
      visit(words, masks);
    }
  }
}

/* Calls visit(words, masks) with some of a thread's words at a time, so that their loads are in
 * flight together. mask_of(start, word) gives the bits that count in a word of the run that begins
 * at bit `start`. A word whose mask is 0 may lie outside the memory. A word that several runs touch
 * comes once for each, unless MAY_JOIN. */
template <bool MAY_JOIN, class Mask, class Visit>
static DEVICE void walk_words(const zone &z, batch_place mine, Mask mask_of, Visit visit) {
  if (MAY_JOIN && is_dense(&z)) {
    /* After so many words the masks repeat. */
    const int64_t period = outer_stride(&z) >> (__ffs((int)(outer_stride(&z) & 63) | 64) - 1);
    if (period <= mine.step * BLOCK_THREADS / 2)
      return walk_periods(z, mine, (int)period, mask_of, visit);
  }

  /* Only a run's first word and its last two may be partly outside it. */
  const int64_t whole_until = zone_words(&z) - 2, count = zone_words(&z) * zone_runs(&z);
  const word_place hop = distance_of(z, BLOCK_THREADS);
  for (int64_t n = (int64_t)mine.first * ZONE_TILE + threadIdx.x; n < count;
       n += (int64_t)mine.step * ZONE_TILE) {
    word_place at = distance_of(z, n);
    at.start += z.start;
    if (at.k > threadIdx.x && at.k - threadIdx.x + ZONE_TILE <= whole_until) { /* the whole tile */
      int64_t words[THREAD_WORDS];
      uint64_t masks[THREAD_WORDS];
      EACH_LANE(j, THREAD_WORDS) {
        words[j] = (at.start >> 6) + at.k + j * BLOCK_THREADS;
        masks[j] = UINT64_MAX;
      }
      visit(words, masks);
      continue;
    }

    constexpr int N = THREAD_WORDS / 2; /* the masks need the registers */
#pragma unroll 1
    for (int left = (int)LESSER(count - n, ZONE_TILE); left > 0; left -= N * BLOCK_THREADS) {
      int64_t words[N];
      uint64_t masks[N];
      EACH_LANE(j, N) {
        words[j] = (at.start >> 6) + at.k;
        masks[j] = j * BLOCK_THREADS < left ? UINT64_MAX : 0;
        if (__builtin_expect(at.k == 0 || at.k >= whole_until, 0))
          masks[j] &= mask_of(at.start, words[j]);
        advance(z, at, hop);
      }
      visit(words, masks);
    }
  }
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
