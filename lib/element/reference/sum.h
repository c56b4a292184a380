/* The error of a sum in any order. Its roundings are independent only if its terms look random, so
 * each line of terms is first profiled, from a sample. docs/references.md gives the formulas. */
#ifndef ELEMENT_REFERENCE_SUM_H
#define ELEMENT_REFERENCE_SUM_H

#include "source.h"

#include <stdlib.h>

/* How the kernel adds. */
typedef struct accumulator {
  struct precision precision;
  double depth;        /* the most additions that one term passes through */
  double exact_below;  /* it holds every multiple of a grain up to this many */
  double truncation;   /* the share of the worst case that a matrix unit's truncation takes */
  double noise, bias;  /* further errors, relative to the root of the squares and to the sum */
  double splits, unit; /* of partial sums that are added in a narrower type */
} accumulator;

typedef struct term_sums {
  double value, magnitude, squares;
  double variance, drift; /* that the terms bring with them */
} term_sums;

/* What one pass over a line finds. For a maximum, `magnitude` is the highest that a term reaches.
 */
typedef struct line_totals {
  term_sums sums;
  double terms; /* that are not zero */
  double grain; /* the largest power of two that divides them all */
  int64_t first, last;
} line_totals;

/* The sample is made of short runs of neighbours, at scattered places. Zeros are left out. */
enum { RUN_TERMS = 4, MOST_RUNS = 256 };

typedef struct sample_counts {
  int terms, logarithms, ties;
  int triples, monotone;
  int signs[2]; /* products of the signs of a triple's first term and its second, and its third */
} sample_counts;

typedef struct line_profile {
  double terms, grain;
  double size;       /* the sum of the magnitudes and of their errors */
  double typical;    /* the geometric mean of the magnitudes */
  float regularity;  /* from 0 to 1: how far the roundings of a sum agree */
  float shared;      /* the chance that two terms bring the same error with them */
  float persistence; /* from 0 to 1: how well one sign foretells the next */
} line_profile;

ELEMENT void add_term(term_sums *s, double value) {
  s->value += value;
  s->magnitude += fabs(value);
  s->squares = fma(value, value, s->squares);
}

/* The errors that one factor of a term brings with it. */
ELEMENT void add_errors_of_factor(term_sums *s, estimate factor, double other) {
  const double deviation = factor.deviation * other;
  s->variance = fma(deviation, deviation, s->variance);
  s->drift = fma(factor.drift, fabs(other), s->drift);
}

ELEMENT line_totals empty_line(bool maximum) {
  const double start = maximum ? -UNBOUNDED : 0;
  const line_totals t = {{start, start, 0, 0, 0}, 0, UNBOUNDED, INT64_MAX, -1};
  return t;
}

ELEMENT double greater_or_nan(double a, double b) {
  return a > b || a != a ? a : b;
}

ELEMENT void merge_line(line_totals *t, const line_totals *more, bool maximum) {
  term_sums *s = &t->sums;
  if (maximum) {
    s->value = greater_or_nan(s->value, more->sums.value);
    s->magnitude = GREATER(s->magnitude, more->sums.magnitude);
    s->drift = GREATER(s->drift, more->sums.drift);
    return;
  }
  s->value += more->sums.value;
  s->magnitude += more->sums.magnitude;
  s->squares += more->sums.squares;
  s->variance += more->sums.variance;
  s->drift += more->sums.drift;
  t->terms += more->terms;
  t->grain = LESSER(t->grain, more->grain);
  t->first = LESSER(t->first, more->first);
  t->last = GREATER(t->last, more->last);
}

ELEMENT double greatest_of_lanes(const double *x, double most, int n) {
  lane_flag nan = most != most;
  REDUCING_LANES(omp simd reduction(max : most) reduction(| : nan))
  EACH_LANE(j, n) {
    most = GREATER(most, x[j]);
    nan |= x[j] != x[j];
  }
  return nan ? (double)NAN : most;
}

ELEMENT void add_to_maximum(term_sums *s, const estimates *x, bool exact, int n) {
  double highest = s->magnitude, reach = s->drift;
  s->value = greatest_of_lanes(x->value, s->value, n);
  if (exact) return;
  REDUCING_LANES(omp simd reduction(max : highest, reach))
  EACH_LANE(j, n) {
    highest = GREATER(highest, x->value[j] + reach_of(lane_of(x, j)));
    reach = GREATER(reach, reach_of(lane_of(x, j)));
  }
  s->magnitude = highest, s->drift = reach;
}

ELEMENT double grain_of_value(double x) {
  return x == 0 ? UNBOUNDED : lowest_bit(fabs(x));
}

ELEMENT double grain_of_values(const double *x, double grain, int n) {
  REDUCING_LANES(omp simd reduction(min : grain))
  EACH_LANE(j, n) {
    const double bit = grain_of_value(x[j]);
    grain = LESSER(grain, bit);
  }
  return grain;
}

/* Notes how many terms are not zero, and where the first and the last of them lie. */
ELEMENT void note_terms(line_totals *t, const estimates *x, lane_places at, int n) {
  int terms = n, first = 0, last = n - 1;
  lane_flag has_zero = 0;
  EACH_LANE(j, n) has_zero |= x->value[j] == 0;
  if (has_zero) {
    terms = 0, first = n, last = 0;
    EACH_LANE(j, n) {
      terms += x->value[j] != 0;
      first = LESSER(first, x->value[j] != 0 ? j : n);
      last = GREATER(last, x->value[j] != 0 ? j : 0);
    }
    if (!terms) return;
  }
  t->terms += terms;
  t->first = LESSER(t->first, at.first + first * at.gap);
  t->last = at.first + last * at.gap;
}

/* Lanes must come in the order of their places. Terms that always round have no use for a grain. */
ELEMENT void add_to_line(line_totals *t, estimates *x, lane_places at, bool rounds, int n) {
  if (at.count < n)
    EACH_LANE(j, n) set_lane(x, j, either(j < at.count, lane_of(x, j), estimate_of(0, 0, 0)));
  double value = t->sums.value, magnitude = t->sums.magnitude, squares = t->sums.squares;
  double variance = t->sums.variance, drift = t->sums.drift;
  REDUCING_LANES(omp simd reduction(+ : value, magnitude, squares, variance, drift))
  EACH_LANE(j, n) {
    value += x->value[j];
    magnitude += fabs(x->value[j]);
    squares = fma(x->value[j], x->value[j], squares);
    variance = fma(x->deviation[j], x->deviation[j], variance);
    drift += x->drift[j];
  }
  const term_sums sums = {value, magnitude, squares, variance, drift};
  t->sums = sums;
  t->grain = rounds ? 0 : grain_of_values(x->value, t->grain, n);
  note_terms(t, x, at, n);
}

/* The winner can fall by its own reach, and no term can rise above `magnitude`. */
ELEMENT estimate finish_maximum(const term_sums *s) {
  if (s->drift == 0) return estimate_of(s->value, 0, 0);
  const double above = s->magnitude - s->value + fabs(s->value) * DBL_EPSILON;
  return settle_errors(estimate_of(s->value, 0, LESSER(above, s->drift)));
}

/* ---- The sample. With the root of n runs, it has about 8 n pairs to compare. ---- */

DEVBUF_INLINE int runs_in(int64_t span) {
  const int terms = (int)LESSER(span, (int64_t)MOST_RUNS * MOST_RUNS);
  return LESSER((int)sqrtf((float)terms), terms / RUN_TERMS);
}

ELEMENT int runs_of_line(const line_totals *t) {
  return t->last < 0 ? 0 : runs_in(t->last - t->first + 1);
}

ELEMENT uint64_t scattered(uint64_t x) {
  x = (x ^ x >> 32) * UINT64_C(0x9E3779B97F4A7C15);
  x = (x ^ x >> 29) * UINT64_C(0xBF58476D1CE4E5B9);
  return x ^ x >> 32;
}

/* Each run lies in its own stretch of the line, so no term is taken twice. */
ELEMENT int64_t start_of_run(const line_totals *t, int runs, int run) {
  const int64_t stretch = (t->last - t->first + 1) / runs;
  const uint64_t scatter = scattered((uint64_t)run + 1);
  return t->first + run * stretch +
         (int64_t)multiply_high(scatter, (uint64_t)(stretch - RUN_TERMS + 1));
}

/* Terms that are much closer than a step of the sum round alike. */
ELEMENT double tie_width(const line_totals *t, const accumulator *a) {
  const double size =
      GREATER(fabs(t->sums.value), LESSER(sqrt(t->sums.squares), t->sums.magnitude));
  return a->precision.unit * size / 16;
}

/* The power of two at or below a positive number, kept so that its inverse is normal too. */
ELEMENT double power_below(double x) {
  const uint32_t exponent = (uint32_t)(devbuf_f64_bits(x) >> 52) & 0x7FF;
  return devbuf_bits_f64((uint64_t)LESSER(GREATER(exponent, 1U), 0x7FDU) << 52);
}

ELEMENT double inverse_of_power(double power) {
  return devbuf_bits_f64((UINT64_C(0x7FE) << 52) - devbuf_f64_bits(power));
}

/* Ties are counted in a hash table, which starts as zeros and needs WORDS_FOR_RUN or more. A word
 * holds a tag above a count. A GPU's team shares its table; a CPU thread has its own. */
enum { WORDS_FOR_RUN = 2 * RUN_TERMS, COUNT_MASK = 2 * MOST_RUNS * RUN_TERMS - 1 };

ELEMENT uint32_t claim_word(uint32_t *word, uint32_t tag) {
#ifdef DEVICE_CODE
  return atomicCAS(word, 0U, tag);
#else
  return *word ? *word : (*word = tag, 0);
#endif
}

ELEMENT uint32_t count_one(uint32_t *counter) {
#ifdef DEVICE_CODE
  return atomicAdd(counter, 1U);
#else
  return (*counter)++;
#endif
}

/* Enters a term, and gives the number of earlier ones in its cell. Cells are about twice `within`
 * wide, and have round numbers in their middle. */
ELEMENT int count_ties(uint32_t *table, int words, double value, double within) {
  const double cell = power_below(3 * within);
  const uint64_t hash = scattered(devbuf_f64_bits(rint(value * inverse_of_power(cell)) + 0.0) +
                                  (devbuf_f64_bits(cell) >> 52));
  const uint32_t tag = (uint32_t)(hash >> 32) | (2 * COUNT_MASK + 1); /* never zero */
  int place = (int)((uint64_t)(uint32_t)hash * (uint32_t)words >> 32);
  uint32_t found;
  do {
    place = place + 1 < words ? place + 1 : 0;
    found = claim_word(&table[place], tag - COUNT_MASK);
  } while (found && (found | COUNT_MASK) != tag);
  return (int)(count_one(&table[place]) & COUNT_MASK);
}

/* Counts one run of the sample. */
ELEMENT void count_run(sample_counts *c, uint32_t *table, int words, const double *values,
                       const double *deviations, double width) {
  bool is_term[RUN_TERMS];
  EACH_LANE(j, RUN_TERMS) {
    is_term[j] = fabs(values[j]) > 0;
    if (!is_term[j]) continue;
    c->terms++;
    c->logarithms += (int)(devbuf_f64_bits(fabs(values[j])) >> 44);
    c->ties += count_ties(table, words, values[j], fma(4, deviations[j], width));
  }
  EACH_LANE(j, RUN_TERMS - 2) {
    const double x = values[j], y = values[j + 1], z = values[j + 2];
    const int whole = is_term[j] & is_term[j + 1] & is_term[j + 2];
    c->triples += whole;
    c->monotone += whole & (((x <= y) & (y <= z)) | ((x >= y) & (y >= z)));
    c->signs[0] += whole * (1 - 2 * ((x < 0) ^ (y < 0)));
    c->signs[1] += whole * (1 - 2 * ((x < 0) ^ (z < 0)));
  }
}

ELEMENT void merge_counts(sample_counts *c, const sample_counts *more) {
  c->terms += more->terms;
  c->logarithms += more->logarithms;
  c->ties += more->ties;
  c->triples += more->triples;
  c->monotone += more->monotone;
  c->signs[0] += more->signs[0];
  c->signs[1] += more->signs[1];
}

/* From 0 at `low` to 1 at `high`. */
ELEMENT double ramp(double x, double low, double high) {
  return x <= low ? 0 : x >= high ? 1 : (x - low) / (high - low);
}

/* What the sample is too small to rule out is taken to be so. */
ELEMENT line_profile profile_of(const line_totals *t, const sample_counts *c) {
  const int pairs = c->terms * (c->terms - 1) / 2;
  const double ties = GREATER(c->ties - 1, 0) + (pairs < t->terms);
  const double repeats = LESSER(ties / GREATER(pairs, 1), 1);
  /* A third of random triples are monotone, and their signs are unrelated. */
  const double triples = GREATER(c->triples, 1), chance = 1 / sqrt(triples);
  const double order =
      c->triples < 3 ? 1 : ramp(c->monotone / triples, LESSER(1.0 / 3 + 2 * chance, 0.75), 0.9);
  const double signs = GREATER(abs(c->signs[0]), abs(c->signs[1])) / triples;
  const line_profile p = {t->terms,
                          t->grain,
                          t->sums.magnitude + sqrt(t->sums.variance) + t->sums.drift,
                          c->terms > 0 ? devbuf_bits_f64((uint64_t)(c->logarithms / c->terms) << 44)
                                       : 0,
                          (float)LESSER(4 * sqrt(repeats) + order, 1),
                          t->sums.variance > 0 ? (float)repeats : 0,
                          c->triples > 0 ? (float)ramp(signs, LESSER(4 * chance, 0.75), 1) : 1};
  return p;
}

/* The profile that gives the least error. */
ELEMENT line_profile profile_of_random(const line_totals *t) {
  const line_profile p = {t->terms, t->grain, t->sums.magnitude, UNBOUNDED, 0, 0, 0};
  return p;
}

/* ---- The error ---- */

/* The other factor of a plain sum. */
ELEMENT line_profile profile_of_ones(void) {
  const line_profile p = {UNBOUNDED, 1, UNBOUNDED, 1, 1, 0, 1};
  return p;
}

#ifndef DEVICE_CODE
#define quick_root sqrtf
#define quick_reciprocal(x) (1 / (x))
#endif

/* Adds the errors of the additions to those that the terms brought. A few digits of them are
 * enough, so they are worked out in floats, in units of a power of two near the magnitude. */
ELEMENT estimate after_summing(const accumulator *k, estimate x, const term_sums *s,
                               const line_profile *a, const line_profile *b) {
  const double scale = power_below(s->magnitude), shrink = inverse_of_power(scale);
  const float magnitude = (float)(s->magnitude * shrink), unit = (float)k->precision.unit;
  /* Where the squares leave the range of a double, the magnitude bounds their root. */
  const bool in_range = s->squares > 0x1p-900 && s->squares < 0x1p1000;
  const float root = in_range ? quick_root((float)(s->squares * shrink * shrink)) : magnitude;
  /* How far partial sums go in one direction, even if they come back, and their usual size. */
  const float value = (float)(fabs(s->value) * shrink);
  const float persistent = quick_root(a->persistence * b->persistence) * magnitude;
  const float sweep = GREATER(value, persistent);
  const float partial = quick_root(root * root + sweep * sweep * (1.0F / 3));

  /* Terms of one sign that are small beside a step of the sum are lost more often than gained. */
  const float typical = (float)(a->typical * b->typical * shrink);
  const float coarseness = 2 * unit * partial * quick_reciprocal(typical + FLT_MIN);
  const float lost = 0.03F * quick_root(coarseness) + 0.15F * coarseness;
  const float regularity = LESSER(a->regularity, b->regularity);
  const float alike = regularity + LESSER(lost, 1) * sweep * quick_reciprocal(magnitude);
  const double terms = LESSER(a->terms, b->terms);
  const float additions = (float)LESSER(terms, k->depth);

  float deviation = unit * partial * quick_root(additions * (1.0F / 3)) + (float)k->noise * root;
  float drift = (1.25F * LESSER(alike, 1) + (float)k->truncation) * additions * unit * partial +
                (float)k->bias * sweep;
  if (k->splits > 0) {
    const float splits = (float)k->splits, split = (float)k->unit * partial;
    deviation += split * quick_root((splits + 2) * (1.0F / 3));
    drift += regularity * splits * split;
  }
  if (x.deviation > 0) {
    const float shared = sweep * quick_reciprocal(root) * quick_root(GREATER(a->shared, b->shared));
    x.drift += 2 * x.deviation * (double)shared;
    x.deviation += x.deviation * (double)shared;
  }
  x.deviation += (double)deviation * scale;
  x.drift += (double)drift * scale + terms * k->precision.tiny;
  return settle_errors(x);
}

/* The sum of the products of two lines. */
ELEMENT estimate finish_sum(const accumulator *k, const term_sums *s, const line_profile *a,
                            const line_profile *b) {
  const double grain = a->grain * b->grain, unit = k->precision.unit;
  const estimate x = {s->value, s->variance == 0 ? 0 : sqrt(s->variance), s->drift};
  const bool cannot_round = s->magnitude < k->exact_below * grain && grain >= k->precision.tiny;
  if (s->magnitude == 0 || (cannot_round && unit == 0)) return settle_errors(x);
  if (cannot_round && reach_of(x) == 0)
    return exact_sum(x.value, s->magnitude, k->exact_below * grain);
  return unit == 0 ? estimate_of(x.value, UNBOUNDED, 0) : after_summing(k, x, s, a, b);
}

#endif
