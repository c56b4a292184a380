/* The matrix product of two factors that may have errors of their own.
 *
 * Besides each sum of products, the error model needs the sums of their magnitudes and of their
 * squares, and of the errors that they bring. Those are matrix products too.
 *
 * A screen is a quicker product for a first verdict. It takes no sample of its lines, and gives the
 * errors of the most random terms, which are the least. What passes by those would pass anyway. */
#ifndef ELEMENT_REFERENCE_PRODUCT_H
#define ELEMENT_REFERENCE_PRODUCT_H

#include "chain.h"
#include "sum.h"

#include <stdlib.h>

/* The sums of one element as a GPU makes them. All but the value have only a few digits. Except
 * in a screen, they are rounded up, and are those of lines that were scaled to one size. */
typedef struct rough_sums {
  double value;
  float magnitude, squares, variance, drift;
} rough_sums;

/* All that a screen knows of a line. It starts as zeros, and findings are added or keep the
 * greatest. */
typedef struct line_survey {
  uint32_t zeros;
  uint32_t fineness; /* how far the upper half of the grain's code lies below that of infinity */
} line_survey;

typedef struct product_job {
  line_set lines; /* a line is an item of the batch, and as long as a sum */
  source factor[2];
  int64_t rows, columns;
  /* For each item's rows of A, and then for the columns of B. A screen has no profiles, and makes
   * the surveys itself, which lie one after the other. */
  const line_profile *profiles[2];
  line_survey *surveys[2];
  planes result;
  struct accumulator accumulator;
  int splits;           /* of each sum, if there are too few elements to fill a GPU */
  rough_sums *partials; /* for each split and element, unless there is one split */
} product_job;

DEVBUF_INLINE bool is_screen(const product_job *job) {
  return job->surveys[0];
}

DEVBUF_INLINE bool has_errors(const product_job *job, int factor) {
  return job->factor[factor].plane;
}

/* The rows of A (side 0) or the columns of B (side 1) in one item. */
DEVBUF_INLINE int64_t lines_of_factor(const product_job *job, int side) {
  return side ? job->columns : job->rows;
}

ELEMENT int64_t start_of_factor(const product_job *job, int side, int64_t item, int64_t line) {
  return start_of_line(&job->lines, &job->factor[side], item) + line * job->factor[side].across;
}

/* ---- What suits a GPU ---- */

enum { SMALL_TILE = 16, LARGE_TILE = 64, PACKET_BITS = 128 };

/* A large tile covers 16 small ones, and takes as long as about 4. */
DEVBUF_INLINE bool suits_large_tiles(const product_job *job) {
  return ceil_div(job->rows, SMALL_TILE) * ceil_div(job->columns, SMALL_TILE) >
         4 * ceil_div(job->rows, LARGE_TILE) * ceil_div(job->columns, LARGE_TILE);
}

/* Whether neighbouring lines are closer in memory than neighbouring terms. */
DEVBUF_INLINE bool lies_across(const product_job *job, int side) {
  const source *s = &job->factor[side];
  return lines_of_factor(job, side) > 1 && llabs(s->across) < llabs(s->along);
}

/* Whether the lines of a factor are made of aligned runs of so many terms. */
DEVBUF_INLINE bool lies_in_runs(const product_job *job, int side, int terms) {
  const source *s = &job->factor[side];
  bool aligned = s->data && s->along == 1 && s->format.bits >= 8 &&
                 (lines_of_factor(job, side) == 1 || s->across % terms == 0) &&
                 ((uintptr_t)s->data / (s->format.bits / 8) + s->offset) % terms == 0;
  for (int axis = 0; axis < job->lines.rank; axis++) aligned &= s->stride[axis] % terms == 0;
  return aligned;
}

/* Factors that both lie in packets of one type are multiplied fastest. */
DEVBUF_INLINE bool lies_in_packets(const product_job *job, int side, devbuf_type type) {
  const source *s = &job->factor[side];
  return s->format.scalar == type && !s->plane &&
         lies_in_runs(job, side, PACKET_BITS / s->format.bits);
}

/* ---- From sums to estimates ---- */

/* The errors that the two factors bring may be related. */
ELEMENT int variance_factor(const product_job *job) {
  return has_errors(job, 0) && has_errors(job, 1) ? 2 : 1;
}

ELEMENT void finish_product(const product_job *job, int64_t element, term_sums sums,
                            const line_profile *row, const line_profile *column) {
  sums.variance *= variance_factor(job);
  store_estimate(job->result, element, finish_sum(&job->accumulator, &sums, row, column));
}

enum { UPPER_HALF_OF_INFINITY = 0x7FF00000 };

ELEMENT void survey_lanes(line_survey *found, const source *s, int64_t start, lane_places at,
                          int n) {
  lane_positions positions;
  estimates x;
  find_positions(&positions, start, s->along, at, n);
  load_lanes(s, &positions, &x, n);
  uint32_t zeros = 0;
  EACH_LANE(j, n) zeros += (x.value[j] == 0) & (j < at.count);
  found->zeros += zeros;
  const uint32_t grain = (uint32_t)(devbuf_f64_bits(grain_of_values(x.value, UNBOUNDED, n)) >> 32);
  found->fineness = GREATER(found->fineness, UPPER_HALF_OF_INFINITY - grain);
}

ELEMENT double grain_of_survey(line_survey s) {
  return devbuf_bits_f64((uint64_t)(UPPER_HALF_OF_INFINITY - s.fineness) << 32);
}

/* As finish_sum, for lines that are neither regular nor persistent. Sums that are too small for a
 * float only make it stricter, and those that are too large leave the element unjudged. */
ELEMENT estimate screened_sum(const product_job *job, rough_sums s, line_survey a, line_survey b) {
  const accumulator *k = &job->accumulator;
  const float value = fabsf((float)s.value);
  const float partial = quick_root(s.squares + value * value * (1.0F / 3));
  const uint32_t terms = (uint32_t)job->lines.length - GREATER(a.zeros, b.zeros);
  const float additions = LESSER((float)terms, (float)k->depth);
  const float rounding = (float)k->precision.unit * partial;
  float deviation = rounding * quick_root(additions * (1.0F / 3));
  if (k->noise > 0) deviation += (float)k->noise * quick_root(s.squares);
  if (s.variance != 0) deviation += quick_root(s.variance * (float)variance_factor(job));
  const float drift =
      (float)k->truncation * additions * rounding + (float)k->bias * value + s.drift;
  if (!(deviation + drift <= FLT_MAX)) return estimate_of(0, UNBOUNDED, 0);

  const double exact_below = k->exact_below * grain_of_survey(a) * grain_of_survey(b);
  if (s.magnitude >= exact_below || s.variance + s.drift > 0)
    return estimate_of(s.value, deviation, drift);
  return s.magnitude > 0 ? exact_sum(s.value, s.magnitude, exact_below)
                         : estimate_of(s.value, 0, 0);
}

#endif
