/* The exact verdict on one pair of scalars, and the tally of many. */
#ifndef ELEMENT_COMPARE_JUDGE_H
#define ELEMENT_COMPARE_JUDGE_H

#include "element/element.h"

#include <devbuf/compare.h>

#include <float.h>

typedef struct criterion {
  devbuf_rule rule; /* under a norm rule, any two finite values match */
  bool equal_nan;
  double atol, rtol;
  uint64_t ulps;
  devbuf_format got, want, bound, coarser;
  double poison; /* the magnitude of want's */
  /* The screen's limits, which err on the strict side. The first two are times SCREEN_SCALE. */
  float screen_atol, screen_rtol, screen_floor;
} criterion;

/* Over the finite pairs. */
typedef struct totals {
  double max_abs, max_rel, max_want;
  uint64_t max_ulp;
  devbuf_squares error, want;
  bool zeros_fail; /* an output of zeros would fail, for a reason that max_want does not show */
  bool suspect;    /* some pair is not plainly a match, so the exact pass must run */
} totals;

/* Adds x * factor or its square. The outer ranges are kept times 2^600 and 2^-600. */
DEVBUF_INLINE void add_ranged(devbuf_squares *sum, double x, double factor, bool squared) {
  const double plain = x * factor;
  if (plain > 0x1p400) {
    x *= factor * 0x1p-600;
    sum->large += squared ? x * x : x;
  } else if (plain < 0x1p-400) {
    x = plain * 0x1p600;
    sum->small += squared ? x * x : x;
  } else {
    sum->medium += squared ? plain * plain : plain;
  }
}

DEVBUF_INLINE void merge_ranged(devbuf_squares *sum, const devbuf_squares *more) {
  sum->small += more->small;
  sum->medium += more->medium;
  sum->large += more->large;
}

DEVBUF_INLINE void merge_totals(totals *t, const totals *more) {
  t->max_abs = GREATER(t->max_abs, more->max_abs);
  t->max_rel = GREATER(t->max_rel, more->max_rel);
  t->max_want = GREATER(t->max_want, more->max_want);
  t->max_ulp = GREATER(t->max_ulp, more->max_ulp);
  merge_ranged(&t->error, &more->error);
  merge_ranged(&t->want, &more->want);
  t->zeros_fail |= more->zeros_fail;
  t->suspect |= more->suspect;
}

/* A scalar whose exact value is value + rest: a double cannot hold every 64-bit integer. */
typedef struct number {
  uint64_t code;
  double value, rest;
} number;

ELEMENT number number_of(devbuf_format f, uint64_t code) {
  number x = {code, devbuf_decode(f, code), 0};
  if (f.bits == 64 && !devbuf_is_float(f) && fabs(x.value) >= 0x1p53) {
    x.value = devbuf_decode(f, code & ~UINT64_C(0x7FF));
    x.rest = (double)(int)(code & 0x7FF);
  }
  return x;
}

ELEMENT bool is_finite(double x) {
  return fabs(x) <= DBL_MAX;
}

/* |got - want| * scale. The scale keeps every term of a rule from overflow and underflow. */
typedef struct difference {
  double scaled, scale, unscale;
} difference;

ELEMENT difference difference_of(number got, number want) {
  const double largest = GREATER(fabs(got.value), fabs(want.value));
  difference d = {0, 1, 1};
  if (largest > 0x1p1000) d.scale = 0.25, d.unscale = 4;
  if (largest < 0x1p-900) d.scale = 0x1p200, d.unscale = 0x1p-200;
  d.scaled = fabs((got.value * d.scale - want.value * d.scale) + (got.rest - want.rest));
  return d;
}

/* The place of a finite number of format `f` among the values of the float format `coarser`. */
ELEMENT int64_t ordinal(devbuf_format coarser, devbuf_format f, number x) {
  const double magnitude = fabs(x.value);
  const uint64_t steps = f.scalar == coarser.scalar ? (x.code & ~f.sign) >> f.unused
                         : coarser.mantissa == 23   ? devbuf_f32_bits((float)magnitude)
                         : coarser.mantissa
                             ? devbuf_steps_small(coarser, devbuf_round_to_odd(magnitude))
                             : devbuf_encode(coarser, magnitude, true);
  return x.value < 0 ? -(int64_t)steps : (int64_t)steps;
}

ELEMENT uint64_t whole_steps(double error) {
  return error < 0x1p64 ? (uint64_t)rint(error) : UINT64_MAX;
}

ELEMENT uint64_t ulp_distance(const criterion *c, number got, number want, double error) {
  if (!devbuf_is_float(c->coarser)) return whole_steps(error);
  if (c->coarser.bits < 64 && GREATER(fabs(got.value), fabs(want.value)) > (double)FLT_MAX)
    return UINT64_MAX;
  const int64_t a = ordinal(c->coarser, c->got, got), b = ordinal(c->coarser, c->want, want);
  return a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
}

/* What CUTLASS's rule holds the error against, for two magnitudes. */
ELEMENT double relative_size(double got, double want, double floor) {
  return got == 0 || want == 0 || got + want < floor ? floor : got + want;
}

ELEMENT bool within_rule(const criterion *c, number got, number want, difference d, uint64_t ulps,
                         double bound) {
  const double g = fabs(got.value) * d.scale, w = fabs(want.value) * d.scale,
               atol = c->atol * d.scale;
  if (c->rule == DEVBUF_RULE_CLOSE) return d.scaled <= atol + (w > 0 ? c->rtol * w : 0);
  if (c->rule == DEVBUF_RULE_BITS) return got.code == want.code;
  if (c->rule == DEVBUF_RULE_ULP) return ulps <= c->ulps;
  if (c->rule == DEVBUF_RULE_BOUND) return d.scaled <= bound * d.scale;
  if (c->rule != DEVBUF_RULE_RELATIVE || d.scaled == 0) return true;
  return d.scaled < c->rtol * relative_size(g, w, atol);
}

ELEMENT bool is_unwritten(const criterion *c, number got, number want) {
  return devbuf_is_marked(c->got, got.code) || devbuf_is_marked(c->want, want.code);
}

/* The verdict where either scalar is unwritten or not finite. */
ELEMENT bool specials_match(const criterion *c, number got, number want) {
  const bool nans = (got.value != got.value) & (want.value != want.value);
  const bool alike = c->rule == DEVBUF_RULE_BITS
                         ? got.code == want.code
                         : (got.value == want.value) | (nans & c->equal_nan);
  return alike & !is_unwritten(c, got, want);
}

typedef struct finding {
  bool match, nan, infinite; /* the last two describe `got` */
  double error;
} finding;

ELEMENT finding judge_pair(const criterion *c, totals *t, uint64_t got_code, uint64_t want_code,
                           uint64_t bound_code) {
  const number got = number_of(c->got, got_code), want = number_of(c->want, want_code);
  finding f = {false, got.value != got.value, fabs(got.value) > DBL_MAX, (double)INFINITY};
  if (is_unwritten(c, got, want) || !is_finite(got.value) || !is_finite(want.value)) {
    f.match = specials_match(c, got, want);
    t->zeros_fail |= !is_finite(want.value);
    t->suspect = true;
    return f;
  }
  const double magnitude = fabs(want.value);
  const double bound = c->rule != DEVBUF_RULE_BOUND ? 0
                       : devbuf_is_marked(c->bound, bound_code)
                           ? (double)NAN
                           : devbuf_decode(c->bound, bound_code);
  const difference d = difference_of(got, want);
  uint64_t ulps = 0;
  f.error = d.scaled * d.unscale;
  if (d.scaled > 0) {
    ulps = ulp_distance(c, got, want, f.error);
    t->max_ulp = GREATER(t->max_ulp, ulps);
    t->max_abs = GREATER(t->max_abs, f.error);
    /* Dividing is slow, and seldom needed. */
    if (magnitude > 0 && !(d.scaled <= t->max_rel * (magnitude * d.scale)))
      t->max_rel = GREATER(t->max_rel, d.scaled / (magnitude * d.scale));
    add_ranged(&t->error, d.scaled, d.unscale, true);
  }
  t->max_want = GREATER(t->max_want, magnitude);
  add_ranged(&t->want, magnitude, 1, true);
  t->zeros_fail |= c->rule == DEVBUF_RULE_BOUND && magnitude > bound;
  f.match = within_rule(c, got, want, d, ulps, bound);
  t->suspect |= !f.match;
  return f;
}

#endif
