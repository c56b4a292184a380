/* The exact verdict on one pair of scalars. */
#ifndef ELEMENT_COMPARE_JUDGE_H
#define ELEMENT_COMPARE_JUDGE_H

#include "rule.h"
#include "totals.h"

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

ELEMENT bool within_rule(const criterion *c, number got, number want, difference d, uint64_t ulps,
                         double bound) {
  value_pairs p;
  p.got[0] = got.value * d.scale;
  p.want[0] = want.value * d.scale;
  p.limit[0] = bound * d.scale;
  /* Even an infinite rtol allows nothing times zero. */
  const double rtol = c->rule == DEVBUF_RULE_CLOSE && p.want[0] == 0 ? 0 : c->rtol;
  set_limits(c->rule, c->atol * d.scale, rtol, &p, &got.code, &want.code, 1);
  return d.scaled <= p.limit[0] && !too_many_ulps(c, ulps);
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

typedef struct pair_verdict {
  bool match, nan, infinite; /* the last two describe `got` */
  double error;
} pair_verdict;

ELEMENT pair_verdict judge_pair(const criterion *c, totals *t, uint64_t got_code,
                                uint64_t want_code, uint64_t bound_code) {
  const number got = number_of(c->got, got_code), want = number_of(c->want, want_code);
  pair_verdict f = {false, got.value != got.value, fabs(got.value) > DBL_MAX, (double)INFINITY};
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
    if (c->sums_bias) t->bias += bias_of_pair(c, got.value, want.value);
  }
  t->max_want = GREATER(t->max_want, magnitude);
  add_ranged(&t->want, magnitude, 1, true);
  t->zeros_fail |= c->rule == DEVBUF_RULE_BOUND && magnitude > bound;
  f.match = within_rule(c, got, want, d, ulps, bound);
  t->suspect |= !f.match;
  return f;
}

#endif
