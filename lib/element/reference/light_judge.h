/* The first pass of judge.h for a light chain, in floats. It passes nothing that the other would
 * not. The figures of its report leave out what is too small for a float. */
#ifndef ELEMENT_REFERENCE_LIGHT_JUDGE_H
#define ELEMENT_REFERENCE_LIGHT_JUDGE_H

#include "light.h"

/* As plain_totals. */
typedef struct light_totals {
  float max_abs, max_rel, max_want, max_ulp;
  float error, want;
  float floor, ceiling;
  int signs;
} light_totals;

/* As fit_sums. */
typedef struct light_fit {
  float count, excess, error, size, drift, deviation, steps;
  float squares; /* twelve times over */
  float strayed; /* got less the nearest value */
} light_fit;

ELEMENT light_totals empty_light_totals(void) {
  const light_totals t = {0, 0, 0, 0, 0, 0, -FLT_MAX, FLT_MAX, 0};
  return t;
}

ELEMENT void merge_light_totals(light_totals *t, const light_totals *more) {
  t->max_abs = greater_float(t->max_abs, more->max_abs);
  t->max_rel = greater_float(t->max_rel, more->max_rel);
  t->max_want = greater_float(t->max_want, more->max_want);
  t->max_ulp = greater_float(t->max_ulp, more->max_ulp);
  t->error += more->error;
  t->want += more->want;
  t->floor = greater_float(t->floor, more->floor);
  t->ceiling = lesser_float(t->ceiling, more->ceiling);
  t->signs |= more->signs;
}

ELEMENT void merge_light_fit(light_fit *s, const light_fit *more) {
  s->count += more->count;
  s->excess += more->excess;
  s->error += more->error;
  s->strayed += more->strayed;
  s->size += more->size;
  s->drift += more->drift;
  s->deviation += more->deviation;
  s->steps += more->steps;
  s->squares += more->squares;
}

/* Values are taken to fill their buckets evenly, which gives the narrowest limits. Whatever was not
 * finite has left its mark on the sums. */
ELEMENT fit_sums sums_of_light_fit(const light_fit *s, plain_totals *plain) {
  const double count = s->count;
  const fit_sums sums = {count,
                         count * count / BUCKETS,
                         s->excess,
                         s->error,
                         s->error - s->strayed,
                         s->size,
                         s->drift,
                         s->deviation,
                         s->steps,
                         s->squares / 12};
  if (!is_bounded(s->excess + s->error + s->drift + s->deviation)) plain->signs |= SUSPECT;
  return sums;
}

ELEMENT void finish_light_tile(const reference_job *job, judge_totals *found, const light_fit *s,
                               judged_tile t) {
  fit_sums sums = sums_of_light_fit(s, &found->plain);
  finish_tile(job, found, &sums, t);
}

DEVBUF_INLINE plain_totals plain_of_light(const light_totals *t) {
  const plain_totals p = {t->max_abs, t->max_rel, t->max_want, t->max_ulp, t->error,
                          t->want,    t->floor,   t->ceiling,  0,          t->signs};
  return p;
}

/* A float that is no short number, such as half a step, unless the double is that number. */
ELEMENT float marked_float(double x) {
  const uint32_t lost = (uint32_t)devbuf_f64_bits(x) << (32 - (DBL_MANT_DIG - FLT_MANT_DIG));
  return devbuf_bits_f32(devbuf_f32_bits((float)x) | LESSER(lost, 1U));
}

ELEMENT float power_in(float x) {
  return devbuf_bits_f32(devbuf_f32_bits(x) & 0x7F800000);
}

ELEMENT float light_reach(const light_lanes *x, int j, bool wide) {
  return wide ? fmaf((float)DEVIATIONS, x->deviation[j], x->drift[j]) : x->drift[j];
}

/* As seek_signs, with bounds that are a little wider. */
ELEMENT void seek_light_signs(const light_output *o, light_totals *t, const light_lanes *x,
                              bool wide, int n) {
  float low = -FLT_MAX, high = FLT_MAX;
  REDUCING_LANES(omp simd reduction(max : low) reduction(min : high))
  EACH_LANE(j, n) {
    const float value = (float)x->value[j], reach = light_reach(x, j, wide);
    const float bound = fmaf(fabsf(value) + reach + o->least_power, 2 * o->epsilon, reach);
    low = greater_float(low, value - bound);
    high = lesser_float(high, value + bound);
  }
  t->floor = greater_float(t->floor, low);
  t->ceiling = lesser_float(t->ceiling, high);
  t->signs |= (low > 0 || high < 0 ? ZEROS_FAIL : 0) | (low > high ? ROWS_VARY : 0);
}

/* An output beside its reference, which a float now holds well enough. */
typedef struct light_errors {
  const float *got, *error, *deviation, *drift;
} light_errors;

typedef struct light_element {
  float error, size, step;
  float deviation, drift;
  float weight; /* in the fit, with the value's sign */
  bool has_size, counts;
} light_element;

ELEMENT light_element light_element_of(light_output o, light_errors x, int j, bool wide) {
  light_element e;
  const float value = x.got[j] - x.error[j];
  e.error = x.error[j], e.size = fabsf(value);
  e.step = greater_float(power_in(value), o.least_power) * o.epsilon;
  e.deviation = wide ? x.deviation[j] : NO_ERROR, e.drift = x.drift[j];
  e.has_size = e.size > 0x1p-100F;
  e.counts = e.has_size & (e.deviation + e.drift > 0x1p-120F);
  const float expected = fmaf(e.step, (float)ROOT_OF_TWELFTH, e.deviation + e.drift);
  e.weight = copysignf(quick_reciprocal(e.counts ? expected : INFINITY), value);
  return e;
}

/* Adds what only an element has that is not the nearest of its type. One that is too small for the
 * fit gets nothing for its deviation. */
ELEMENT void add_light_strays(light_output o, light_totals *t, light_fit *s, light_errors x,
                              bool wide, int n) {
  float max_ulp = t->max_ulp, outside = 0, excess = s->excess, strayed = s->strayed;
  REDUCING_LANES(omp simd reduction(max : max_ulp, outside) reduction(+ : excess, strayed))
  EACH_LANE(j, n) {
    const light_element e = light_element_of(o, x, j, wide);
    /* The step that counts is the one from `got` toward the value. */
    const float toward = power_in(lesser_float(e.size, fabsf(x.got[j])));
    const float beyond = fmaf(greater_float(toward, o.least_power), -o.epsilon / 2, fabsf(e.error));
    const float reach = fmaf(e.counts ? (float)DEVIATIONS : 0, e.deviation, e.drift);
    outside = greater_float(outside, beyond - reach - (e.size < o.tiny ? e.size : 0));
    const float expected = (e.counts & (beyond > 0)) ? e.deviation + e.drift : INFINITY;
    const float over = beyond * quick_reciprocal(expected);
    excess = fmaf(over, over, excess);
    const float inverse = e.has_size ? devbuf_bits_f32(0x7F000000 - devbuf_f32_bits(e.step)) : 0;
    const float steps = fmaf(e.error, inverse, 0x1.8p23F) - 0x1.8p23F;
    max_ulp = greater_float(max_ulp, fabsf(steps));
    strayed = fmaf(steps * e.step, e.weight, strayed);
  }
  t->max_ulp = max_ulp, s->excess = excess, s->strayed = strayed;
  t->signs |= outside > 0 ? SUSPECT : 0;
}

/* As screen_estimates. */
ELEMENT void screen_light_errors(light_output o, light_totals *t, light_fit *s, light_errors x,
                                 bool wide, int n) {
  float max_abs = t->max_abs, max_rel = t->max_rel, max_want = t->max_want, beyond = 0;
  float error_squares = t->error, want_squares = t->want, count = s->count, errors = s->error;
  float sizes = s->size, drift = s->drift, deviation = s->deviation, steps = s->steps;
  float squares = s->squares;
  REDUCING_LANES(omp simd reduction(max : max_abs, max_rel, max_want, beyond) reduction(+ : error_squares, want_squares, count, errors, sizes, drift, deviation, steps, squares))
  EACH_LANE(j, n) {
    const light_element e = light_element_of(o, x, j, wide);
    const float weight = fabsf(e.weight), relative = fabsf(e.error) * quick_reciprocal(e.size);
    beyond = greater_float(beyond, fmaf(e.step, -0.5F, fabsf(e.error)));
    max_abs = greater_float(max_abs, fabsf(e.error));
    max_rel = greater_float(max_rel, e.has_size ? relative : 0);
    max_want = greater_float(max_want, e.size);
    error_squares = fmaf(e.error, e.error, error_squares);
    want_squares = fmaf(e.size, e.size, want_squares);
    count += e.counts ? 1 : NO_ERROR;
    errors = fmaf(e.error, e.weight, errors);
    sizes = fmaf(e.size, weight, sizes);
    drift = fmaf(e.drift, weight, drift);
    if (wide) deviation = fmaf(e.deviation, weight, deviation);
    const float step = e.step * weight;
    const float noise =
        wide ? fmaf(e.deviation * weight, (float)(1 / ROOT_OF_TWELFTH), step) : step;
    steps += step;
    squares = fmaf(noise, noise, squares);
  }
  t->max_abs = max_abs, t->max_rel = max_rel, t->max_want = max_want;
  t->error = error_squares, t->want = want_squares;
  s->count = count, s->error = errors, s->size = sizes, s->drift = drift;
  s->deviation = deviation, s->steps = steps, s->squares = squares;
  if (SELDOM(beyond > 0)) add_light_strays(o, t, s, x, wide, n);
}

/* For the first `count` lanes. The rest are blanked. */
ELEMENT void find_light_errors(const light_output *o, int count, light_lanes *x, light_totals *t,
                               float *got, float *error, bool wide, int n) {
  if (SELDOM(~t->signs & (ZEROS_FAIL | ROWS_VARY))) seek_light_signs(o, t, x, wide, n);
  blank_further_lanes(x, count, n);
  if (SELDOM(count < n))
    EACH_LANE(j, n) got[j] = j < count ? got[j] : 0;
  /* Unless the chain is wide, a value is short or has an error that dwarfs this rounding. */
  if (wide)
    EACH_LANE(j, n) error[j] = marked_float((double)got[j] - x->value[j]);
  else
    EACH_LANE(j, n) error[j] = (float)((double)got[j] - x->value[j]);
}

/* Loads the output beside the chain's result, and finds its errors. */
ELEMENT void meet_light_output(const reference_job *job, const line_operand *own, lane_places at,
                               light_lanes *x, light_totals *t, float *got, float *error, bool wide,
                               int n) {
  load_floats(&job->judge.got, own[job->chain.sources].address, at, got, n);
  find_light_errors(&job->judge.light, at.count, x, t, got, error, wide, n);
}

#endif
