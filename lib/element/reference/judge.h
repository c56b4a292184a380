/* Holds a kernel's output against estimates. A first pass only asks whether each element plainly
 * passes. If any does not, a second one writes each element's limit for an ordinary comparison. */
#ifndef ELEMENT_REFERENCE_JUDGE_H
#define ELEMENT_REFERENCE_JUDGE_H

#include "fit.h"
#include "source.h"

/* What the first pass keeps for the report. The maxima may be cut off after 20 bits. */
typedef struct plain_totals {
  double max_abs, max_rel, max_want, max_ulp;
  double error, want;    /* sums of squares */
  double floor, ceiling; /* of some elements: the constants between these would match them */
  double at_limits;      /* how many reach the ends of an integer type */
  int signs;
} plain_totals;

/* Signs that an element does not plainly pass, and that a pass proves something. */
enum { SUSPECT = 1, ZEROS_FAIL = 2, ROWS_VARY = 4 };

/* Elements that the three tests leave out. Only the first pass counts those that are skipped, and
 * only the second the rest. */
typedef struct odd_counts {
  int64_t skipped, unjudged;
  int64_t untruncated;  /* rounding toward zero would not have given them */
  int64_t masked, lost; /* the output must be minus infinity; it must be otherwise not finite */
} odd_counts;

typedef struct judge_totals {
  fit_sums sums;
  devbuf_fit worst; /* of the tiles */
  int64_t tile;     /* the index of its first element, in the whole output */
  plain_totals plain;
  odd_counts odd;
} judge_totals;

DEVBUF_INLINE judge_totals empty_judge_totals(void) {
  const judge_totals t = {{0}, {0}, 0, {0, 0, 0, 0, 0, 0, -DBL_MAX, DBL_MAX, 0, 0}, {0}};
  return t;
}

DEVBUF_INLINE void merge_plain_totals(plain_totals *t, const plain_totals *more) {
  t->max_abs = GREATER(t->max_abs, more->max_abs);
  t->max_rel = GREATER(t->max_rel, more->max_rel);
  t->max_want = GREATER(t->max_want, more->max_want);
  t->max_ulp = GREATER(t->max_ulp, more->max_ulp);
  t->error += more->error;
  t->want += more->want;
  t->floor = GREATER(t->floor, more->floor);
  t->ceiling = LESSER(t->ceiling, more->ceiling);
  t->at_limits += more->at_limits;
  t->signs |= more->signs;
}

DEVBUF_INLINE void merge_odd_counts(odd_counts *c, const odd_counts *more) {
  c->skipped += more->skipped;
  c->unjudged += more->unjudged;
  c->untruncated += more->untruncated;
  c->masked += more->masked;
  c->lost += more->lost;
}

/* Ties go to the lowest index, so that every backend names the same tile. */
DEVBUF_INLINE void rank_tile(judge_totals *t, const devbuf_fit *fit, int64_t tile) {
  const double strain = strain_of(fit), worst = strain_of(&t->worst);
  if (strain < worst || (strain == worst && tile >= t->tile)) return;
  t->worst = *fit;
  t->tile = tile;
}

DEVBUF_INLINE void merge_judge_totals(judge_totals *t, const judge_totals *more) {
  merge_fit_sums(&t->sums, &more->sums);
  rank_tile(t, &more->worst, more->tile);
  merge_plain_totals(&t->plain, &more->plain);
  merge_odd_counts(&t->odd, &more->odd);
}

/* ---- The limit of an element ---- */

ELEMENT estimate maybe_truncated(const lattice *l, estimate x) {
  const bool exact = lies_on(l, x), finite = is_bounded(x.value);
  const double more = (exact | !finite) ? 0 : step_at(l, x.value) / 2;
  return estimate_of(x.value, x.deviation, x.drift + more);
}

/* What the comparison of elements is given. */
typedef struct element_limit {
  double want, bound;
} element_limit;

ELEMENT element_limit limit_finite(const lattice *l, estimate x, double got, odd_counts *c) {
  const allowed a = allowed_for(l, x);
  element_limit e = {x.value, bound_of(a, x.value)};
  if (a.high > l->largest || a.low < l->lowest) {
    const double beyond = confine(l, a.high > l->largest ? a.high : a.low);
    const bool must = a.low > l->largest || a.high < l->lowest;
    if (must || got == beyond || (got != got && beyond != beyond)) e.want = beyond, e.bound = 0;
    c->lost += must && !is_bounded(beyond);
    c->untruncated += is_bounded(got) != is_bounded(e.want);
    return e;
  }
  const double size = step_at(l, GREATER(fabs(a.low), fabs(a.high))), reach = reach_of(x);
  const double shortfall = fabs(x.value) - fabs(got);
  c->untruncated += !(shortfall >= -reach && shortfall < size + reach && got * x.value >= 0);
  return e;
}

/* Not for an element that is skipped. */
ELEMENT element_limit limit_element(const lattice *l, estimate x, double got, odd_counts *c) {
  if (!is_bounded(x.deviation)) {
    c->unjudged++;
    /* A long integer was rounded. */
    const element_limit e = {got, is_bounded(got) ? fabs(got) * 0x1p-52 : 0};
    return e;
  }
  if (is_bounded(x.value)) return limit_finite(l, x, got, c);
  const element_limit e = {confine(l, x.value), 0};
  c->masked += x.value == -UNBOUNDED;
  c->lost += x.value != -UNBOUNDED;
  c->untruncated += is_bounded(got) != is_bounded(e.want);
  return e;
}

ELEMENT bool is_skipped(estimate x) {
  const bool can_be_judged = is_bounded(x.deviation), must_be = is_bounded(x.drift);
  return can_be_judged & !must_be;
}

/* ---- The first pass ---- */

/* A blank lane matches exactly, and counts for nothing. */
ELEMENT void blank_lane(estimates *x, double *got, int j, bool blank) {
  set_lane(x, j, either(blank, estimate_of(0, -0.0, 0), lane_of(x, j)));
  got[j] = blank ? 0 : got[j];
}

/* Blanks the lanes that are not judged, and gives the number of those skipped. */
ELEMENT int blank_lanes(estimates *x, double *got, bool partial, int count, int n) {
  int skipped = 0;
  EACH_LANE(j, n) {
    const bool blank = (j >= count) | (partial & is_skipped(lane_of(x, j)));
    skipped += blank & (j < count);
    blank_lane(x, got, j, blank);
  }
  return skipped;
}

/* Looks among some elements of a row for signs that neither zeros nor a constant would pass. */
ELEMENT void seek_signs(const lattice *l, plain_totals *t, const estimates *x, int n) {
  double low = -DBL_MAX, high = DBL_MAX;
  REDUCING_LANES(omp simd reduction(max : low) reduction(min : high))
  EACH_LANE(j, n) {
    const double value = x->value[j], bound = bound_of(allowed_for(l, lane_of(x, j)), value);
    low = GREATER(low, value - bound);
    high = LESSER(high, value + bound);
  }
  t->floor = GREATER(t->floor, low);
  t->ceiling = LESSER(t->ceiling, high);
  t->signs |= (low > 0 || high < 0 ? ZEROS_FAIL : 0) | (low > high ? ROWS_VARY : 0);
}

ELEMENT int count_at_limits(const lattice *l, const estimates *x, int count, int n) {
  int found = 0;
  EACH_LANE(j, n)
    found += (j < count) & (is_bounded(x->drift[j])) &
             ((x->value[j] < l->lowest + 0.5) | (x->value[j] > l->largest - 0.5));
  return found;
}

/* Lanes in which anything is not finite are left to the second pass, and blanked for this one. */
ELEMENT void set_aside_unbounded(plain_totals *t, estimates *x, double *got, int n) {
  double total = 0;
  REDUCING_LANES(omp simd reduction(+ : total))
  EACH_LANE(j, n) total += got[j] - x->value[j] + reach_of(lane_of(x, j));
  if (is_bounded(total)) return;
  t->signs |= SUSPECT;
  EACH_LANE(j, n)
    blank_lane(x, got, j, !is_bounded(got[j] - x->value[j] + reach_of(lane_of(x, j))));
}

/* As step_at, but with another least step. On a GPU, those below 2^-1042 come out as zero. */
ELEMENT double rough_step_at(const lattice *l, double x, double least) {
  const upper_bits power = upper_of(x) & upper_of(UNBOUNDED);
  return from_upper(GREATER(power + (upper_of(l->epsilon) - upper_of(1)), upper_of(least)));
}

/* Adds finite lanes to the totals and to the fit. A lane's bucket is BUCKETS if it has no part in
 * the fit. */
ELEMENT void screen_estimates(const lattice *type, plain_totals *t, fit_sums *s, const estimates *x,
                              const double *got, int64_t *bucket, int n) {
  const lattice l = *type;
  const double least_step = GREATER(l.least_step, 0x1p-1000);
  const double middle = l.lowest / 2 + l.largest / 2, radius = l.largest - middle;
  double max_abs = t->max_abs, max_rel = t->max_rel, max_want = t->max_want, max_ulp = t->max_ulp;
  double error_squares = t->error, want_squares = t->want;
  double excess = s->excess, errors = s->error, rounding = s->rounding, sizes = s->size;
  double drift = s->drift, deviation = s->deviation, steps = s->steps, squares = s->squares;
  lane_flag suspect = 0;
  REDUCING_LANES(omp simd reduction(max : max_abs, max_rel, max_want, max_ulp) reduction(| : suspect) reduction(+ : error_squares, want_squares, excess, errors, rounding, sizes, drift, deviation, steps, squares))
  EACH_LANE(j, n) {
    const estimate e = lane_of(x, j);
    const double size = fabs(e.value), reach = reach_of(e), error = got[j] - e.value;
    /* The step that counts is the one from `got` toward the value. */
    const double toward = rough_step_at(&l, fma(error, -0x1p-20, got[j]), l.least_step);
    const double beyond = fma(toward, -0.5, fabs(error));
    suspect |= beyond > reach;

    const double step = rough_step_at(&l, e.value, least_step), inverse = inverse_of_step(step);
    const double nearest = rint(e.value * inverse);
    const bool has_size = size > 0x1p-1000;
    max_abs = rough_greater(max_abs, error);
    max_rel = rough_greater(max_rel, error * rough_inverse_if(has_size, e.value));
    max_want = rough_greater(max_want, e.value);
    max_ulp = rough_greater(max_ulp, fma(got[j], inverse, -nearest));
    error_squares = fma(error, error, error_squares);
    want_squares = fma(size, size, want_squares);

    const bool counts =
        has_size & (reach >= 0x1p-1000) & (fabs(e.value - middle) + reach <= radius);
    bucket[j] = counts ? (int64_t)(devbuf_f64_bits(e.value) >> 44) & (BUCKETS - 1) : BUCKETS;
    const double noise = fma(step, ROOT_OF_TWELFTH, e.deviation);
    const double weight = rough_inverse_if(counts, noise + e.drift);
    const double over = beyond * rough_inverse_if(counts & (beyond > 0), e.deviation + e.drift);
    excess = fma(over, over, excess);
    errors = fma(error, copysign(weight, e.value), errors);
    rounding = fma(fma(fabs(nearest), step, -size), weight, rounding);
    sizes = fma(size, weight, sizes);
    drift = fma(e.drift, weight, drift);
    deviation = fma(e.deviation, weight, deviation);
    steps = fma(step, weight, steps);
    squares = fma(noise * weight, noise * weight, squares);
  }
  t->max_abs = max_abs, t->max_rel = max_rel, t->max_want = max_want, t->max_ulp = max_ulp;
  t->error = error_squares, t->want = want_squares;
  t->signs |= suspect ? SUSPECT : 0;
  s->excess = excess, s->error = errors, s->rounding = rounding, s->size = sizes;
  s->drift = drift, s->deviation = deviation, s->steps = steps, s->squares = squares;
}

#endif
