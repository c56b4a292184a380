/* The exact pass of a comparison: what fails, and where. */
#ifndef ELEMENT_COMPARE_TALLY_H
#define ELEMENT_COMPARE_TALLY_H

#include "screen_wide.h"

typedef struct tally {
  struct totals totals;
  int64_t mismatches, nans, infinities, never_written, both_poison;
  int64_t first[DEVBUF_LISTED_MISMATCHES]; /* indices, in order; then INT64_MAX */
  int64_t worst;
  double worst_error;
  int64_t low[3], high[3];
} tally;

/* The map's bits: its rows of cells, then one line for the items. */
enum { MAP_LINE = DEVBUF_MAP_SIZE / 32, MAP_WORDS = (DEVBUF_MAP_SIZE + 1) * MAP_LINE };

/* The codes of a pair of scalars. */
typedef struct code_pair {
  uint64_t got, want;
} code_pair;

/* All that a comparison finds. Only the exact pass makes more than the totals. */
typedef struct findings {
  struct tally tally;
  code_pair first[DEVBUF_LISTED_MISMATCHES], worst; /* of the mismatches that the tally names */
  uint32_t map[MAP_WORDS];
} findings;

/* Turns an index into (item, row, column), and those into cells. */
typedef struct geometry {
  int parts;
  divisor rows, columns;
  int shift[3];
  devbuf_band band; /* what is compared */
} geometry;

DEVBUF_INLINE tally empty_tally(void) {
  tally t = {{0}};
  t.worst_error = -1;
  for (int k = 0; k < DEVBUF_LISTED_MISMATCHES; k++) t.first[k] = INT64_MAX;
  for (int k = 0; k < 3; k++) t.low[k] = INT64_MAX;
  return t;
}

DEVBUF_INLINE void list_mismatch(tally *t, int64_t index) {
  if (index >= t->first[DEVBUF_LISTED_MISMATCHES - 1]) return;
  for (int k = 0; k < DEVBUF_LISTED_MISMATCHES; k++) {
    const int64_t listed = t->first[k];
    t->first[k] = LESSER(listed, index);
    index = GREATER(listed, index);
  }
}

DEVBUF_INLINE void rank_mismatch(tally *t, int64_t index, double error) {
  keep_worst(&t->worst, &t->worst_error, index, error);
}

DEVBUF_INLINE void widen_box(tally *t, const int64_t *low, const int64_t *high) {
  for (int k = 0; k < 3; k++) {
    t->low[k] = LESSER(t->low[k], low[k]);
    t->high[k] = GREATER(t->high[k], high[k]);
  }
}

DEVBUF_INLINE void merge_tally(tally *t, const tally *more) {
  merge_totals(&t->totals, &more->totals);
  t->mismatches += more->mismatches;
  t->nans += more->nans;
  t->infinities += more->infinities;
  t->never_written += more->never_written;
  t->both_poison += more->both_poison;
  for (int k = 0; k < DEVBUF_LISTED_MISMATCHES; k++) list_mismatch(t, more->first[k]);
  rank_mismatch(t, more->worst, more->worst_error);
  widen_box(t, more->low, more->high);
}

/* Many threads share a map, and most find their cell marked already. */
ELEMENT void mark_cell(uint32_t *map, int line, int cell) {
  uint32_t *word = &map[line * MAP_LINE + cell / 32];
  const uint32_t bit = 1U << (cell & 31);
#ifdef DEVICE_CODE
  if (!(*word & bit)) atomicOr(word, bit);
#else
  if (!(__atomic_load_n(word, __ATOMIC_RELAXED) & bit))
    __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
#endif
}

/* Gives a scalar's (item, row, column). */
ELEMENT void coordinates_of_index(const geometry *g, int64_t index, int64_t *at) {
  at[0] = index >> (g->parts - 1);
  at[2] = divide(&at[0], g->columns);
  at[1] = divide(&at[0], g->rows);
}

ELEMENT void mark_cells(const geometry *g, uint32_t *map, const int64_t *at) {
  mark_cell(map, (int)(at[1] >> g->shift[1]), (int)(at[2] >> g->shift[2]));
  mark_cell(map, DEVBUF_MAP_SIZE, (int)(at[0] >> g->shift[0]));
}

ELEMENT void place_mismatch(const geometry *g, tally *t, uint32_t *map, int64_t index,
                            double error) {
  int64_t at[3];
  list_mismatch(t, index);
  rank_mismatch(t, index, error);
  coordinates_of_index(g, index, at);
  widen_box(t, at, at);
  mark_cells(g, map, at);
}

ELEMENT void tally_pair(const criterion *c, const geometry *g, tally *t, uint32_t *map,
                        int64_t index, uint64_t got, uint64_t want, uint64_t bound) {
  const pair_verdict f = judge_pair(c, &t->totals, got, want, bound);
  t->nans += f.nan;
  t->infinities += f.infinite;
  t->both_poison += got == c->got.poison && want == c->want.poison;
  if (f.match) return;
  t->mismatches++;
  t->never_written += got == c->got.poison;
  place_mismatch(g, t, map, index, f.error);
}

/* Counts the valid ones of up to 32 pairs as tally_pair would, and leaves the mismatches to be
 * placed: a bit of *misses and an error for each. Fails, and counts nothing, on extreme values. */
ELEMENT bool count_lanes(const criterion *c, tally *t, const uint64_t *got, const uint64_t *want,
                         const uint64_t *bound, uint32_t valid, uint32_t *misses, double *errors,
                         int n) {
  value_pairs p;
  if (!decode_pairs(c, &p, got, want, bound, n)) return false;
  uint32_t finite = valid, missed = 0, special = 0, poison = 0, nans = 0, infinities = 0;
  bool special_want = false;
  EACH_LANE(j, n) {
    errors[j] = fabs(p.got[j] - p.want[j]);
    missed |= (uint32_t) !(errors[j] <= p.limit[j]) << j;
    special |= (uint32_t)!is_finite(errors[j]) << j;
    poison |= (uint32_t)(got[j] == c->got.poison) << j;
  }
  if (special || valid != (uint32_t)low_bits(n))
    EACH_LANE(j, n) {
      const number x = {got[j], p.got[j], 0}, y = {want[j], p.want[j], 0};
      if (valid >> j & 1 && is_finite(x.value) && is_finite(y.value)) continue;
      missed = (missed & ~(1U << j)) | (uint32_t)!specials_match(c, x, y) << j;
      nans += x.value != x.value && devbuf_is_float(c->got);
      infinities += fabs(x.value) > DBL_MAX;
      special_want |= !is_finite(y.value);
      finite &= ~(1U << j);
      errors[j] = (double)INFINITY;
      p.got[j] = p.want[j] = p.limit[j] = 0;
    }
  if (finite && !total_pairs(c, &t->totals, &p, n)) return false;

  *misses = missed & valid;
  t->mismatches += count_bits(*misses);
  if (!special && !poison) return true;
  t->totals.zeros_fail |= special_want;
  t->nans += nans;
  t->infinities += infinities;
  t->never_written += count_bits(*misses & poison);
  uint32_t both = 0;
  EACH_LANE(j, n) both += (valid & poison) >> j & (want[j] == c->want.poison);
  t->both_poison += both;
  return true;
}

ELEMENT void tally_point(const criterion *c, const geometry *g, tally *t, uint32_t *map,
                         const points *s, int64_t n) {
  const point at = point_of(s, n);
  if (devbuf_in_band(g->band, at.row, at.column))
    tally_pair(c, g, t, map, at.index, load_point(s, &at, 0), load_point(s, &at, 1),
               load_point(s, &at, 2));
}

/* Reads the pair that has this index in the whole tensor. */
ELEMENT code_pair pair_at(const points *s, int64_t index) {
  index -= s->first_index;
  int64_t n = 0;
  for (int k = s->rank; k--;) {
    const int axis = s->axis[k];
    const int64_t within = axis ? index % s->index_stride[axis - 1] : index;
    n = n * s->extent[k].value + within / s->index_stride[axis];
  }
  const point at = point_of(s, n * s->parts + index % s->parts);
  const code_pair pair = {load_point(s, &at, 0), load_point(s, &at, 1)};
  return pair;
}

#endif
