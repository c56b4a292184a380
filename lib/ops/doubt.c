/* A match proves nothing if a kernel that does no real work would have matched too. */
#include "compare.h"

#include <math.h>

static double root_mean_square(const devbuf_squares *squares, int64_t count) {
  return norm_ratio(squares, &(devbuf_squares){.medium = (double)count}, true);
}

/* ---- Unwritten on both sides ---- */

/* Where poison is also a value, right data holds some. This share of it is beyond belief. */
static double suspicious_share(devbuf_format f) {
  return f.bits >= 32 ? 0x1p-24 : f.bits == 16 ? 0.125 : f.bits >= 4 ? 0.875 : 1;
}

bool may_be_unwritten(const criterion *c, const totals *t, int64_t count) {
  if (!count || !may_hold_poison(c, t)) return false;
  const double share = suspicious_share(c->want), poison = c->poison * c->poison,
               rms = root_mean_square(&t->want, count);
  const double least = share * poison, most = least + (1 - share) * t->max_want * t->max_want;
  return rms * rms >= least * 0.99 && rms * rms <= most * 1.01;
}

static bool is_unwritten_match(const devbuf_report *r, const criterion *c) {
  if (r->tolerance.trust != DEVBUF_TRUST_NOTHING || !r->both_poison) return false;
  const bool telling = r->elements >= LEAST_TELLING || c->want.bits >= 32;
  return r->both_poison == r->elements ||
         (telling && (double)r->both_poison > suspicious_share(c->want) * (double)r->elements);
}

/* ---- Matched by zeros or by another constant ---- */

static bool would_match(const criterion *c, double got, double want) {
  totals unused = {0};
  return judge_pair(c, &unused, devbuf_encode(c->got, got, true),
                    devbuf_encode(c->want, want, true), 0)
      .match;
}

/* Each rule is monotonic in |want|, so the largest decides. Integers reach further below zero. */
static bool zeros_would_pass(const devbuf_report *r, const criterion *c) {
  if (r->max_want == 0 || r->zeros_fail || c->rule == DEVBUF_RULE_BITS) return false;
  if (c->rule == DEVBUF_RULE_BOUND) return true;
  return is_norm(c->rule) ? c->rtol >= 1
                          : would_match(c, 0, c->want.sign ? -r->max_want : r->max_want);
}

/* The widest range of values, none larger than `size`, that one constant can match. It is a guess
 * under a bound, and under a norm it allows for outliers of eight deviations. */
static double widest_match(const criterion *c, double size) {
  const devbuf_format f = c->coarser;
  switch (c->rule) {
  case DEVBUF_RULE_BITS: return 0;
  case DEVBUF_RULE_CLOSE: return 2 * (c->atol + c->rtol * size);
  case DEVBUF_RULE_RELATIVE: return 2 * c->rtol * fmax(c->atol, 2 * size);
  case DEVBUF_RULE_BOUND: return 0.4 * size;
  case DEVBUF_RULE_ULP:
    return 2 * (double)c->ulps *
           (devbuf_is_float(f) ? ldexp(fmax(size, ldexp(1, 1 - f.bias)), -f.mantissa) : 1);
  default: return 16 * c->rtol * size;
  }
}

bool may_be_flat(const criterion *c, const totals *t, int64_t count) {
  const double range = widest_match(c, t->max_want);
  if (range == 0) return false;
  /* Two values of opposite signs lie at least twice the root of their product apart. */
  const bool is_plain = c->want.parts == 1 && c->rule != DEVBUF_RULE_BOUND;
  if (is_plain && (double)t->opposition > range * range) return false;
  /* One part of a complex constant may be zero. The last factor is for sums that were in f32. */
  return root_mean_square(&t->want, count / c->want.parts) >= (t->max_want - range) * 0.999;
}

bool is_too_wide(const criterion *c, const devbuf_spread *s, double size) {
  return c->rule == DEVBUF_RULE_BOUND ? s->floor > s->ceiling
                                      : s->most - s->least > 2 * widest_match(c, size);
}

/* Values this close together are one constant that was rounded in different ways. */
static double rounding_noise(const criterion *c, double size) {
  if (!devbuf_is_float(c->want)) return 0;
  return size * (c->got.bits == 64 && c->want.bits == 64 ? 0x1p-48 : 0x1p-19);
}

static bool constant_matches(const criterion *c, const devbuf_spread *s) {
  if (c->rule == DEVBUF_RULE_BOUND) {
    const double middle = s->floor / 2 + s->ceiling / 2,
                 stored = devbuf_decode(c->got, devbuf_encode(c->got, middle, true));
    return s->floor <= stored && stored <= s->ceiling;
  }
  const double middle = s->least / 2 + s->most / 2;
  return would_match(c, middle, s->least) && would_match(c, middle, s->most);
}

/* Under a norm the best constant is the mean, and its error is the deviation. */
static bool mean_matches(const devbuf_report *r, const criterion *c) {
  const double count = (double)r->elements / c->want.parts;
  double variation = 0, squares = 0;
  for (const devbuf_spread *s = r->spread; s < r->spread + c->want.parts; s++) {
    if (is_too_wide(c, s, r->max_want)) return false;
    variation += s->squares - s->sum * s->sum / count;
    squares += s->squares;
  }
  return variation <= c->rtol * c->rtol * squares;
}

static bool constant_would_pass(const devbuf_report *r, const criterion *c) {
  if (r->varies || r->elements < LEAST_TELLING) return false;
  bool meant = true, matches = true;
  for (const devbuf_spread *s = r->spread; s < r->spread + c->want.parts; s++) {
    meant &= s->most - s->least <= rounding_noise(c, r->max_want);
    matches &= constant_matches(c, s);
  }
  return !meant && (is_norm(c->rule) ? mean_matches(r, c) : matches);
}

/* ---- Saturated ---- */

/* A bound comes with a computed reference, for which even one overflow in one is no accident. The
 * narrowest types have little besides their limits. */
static bool is_saturated(const devbuf_report *r, const criterion *c) {
  if (r->elements < (c->rule == DEVBUF_RULE_BOUND ? 1 : LEAST_TELLING)) return false;
  const int64_t finite = r->elements - r->nans - r->infinities;
  if (!finite) return true;
  const double limit = highest_value(c->got);
  return c->got.bits >= 4 && c->got.kind != DEVBUF_KIND_BOOL && r->max_want >= limit &&
         root_mean_square(&r->want_squares, finite) >= 0.99 * limit;
}

devbuf_doubt find_doubt(const devbuf_report *r, const criterion *c) {
  if (is_unwritten_match(r, c)) return DEVBUF_DOUBT_UNWRITTEN;
  if (zeros_would_pass(r, c)) return DEVBUF_DOUBT_ZEROS;
  if (r->tolerance.trust == DEVBUF_TRUST_MEANT) return DEVBUF_DOUBT_NONE;
  if (is_saturated(r, c)) return DEVBUF_DOUBT_SATURATED;
  return constant_would_pass(r, c) ? DEVBUF_DOUBT_CONSTANT : DEVBUF_DOUBT_NONE;
}
