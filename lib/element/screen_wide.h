/* The screen for 64-bit formats, 32-bit integers and bounds. It works in f64, where the rules are
 * exact unless values are extreme, and leaves those to judge.h. */
#ifndef ELEMENT_SCREEN_WIDE_H
#define ELEMENT_SCREEN_WIDE_H

#include "screen.h"

ELEMENT void decode_wide_lanes(devbuf_format f, const uint64_t *codes, double *values, int n) {
  if (f.scalar == DEVBUF_F64)
    EACH_LANE(j, n) values[j] = devbuf_bits_f64(codes[j]);
  else if (f.scalar == DEVBUF_F32)
    EACH_LANE(j, n) values[j] = (double)devbuf_bits_f32((uint32_t)codes[j]);
  else if (f.scalar == DEVBUF_F16)
    EACH_LANE(j, n) values[j] = (double)f16_value((uint32_t)codes[j]);
  else if (f.scalar == DEVBUF_S32)
    EACH_LANE(j, n) values[j] = (double)(int32_t)codes[j];
  else
    EACH_LANE(j, n)
  values[j] = devbuf_is_marked(f, codes[j]) ? (double)NAN : devbuf_decode(f, codes[j]);
}

ELEMENT bool is_moderate(double x) {
  return x == 0 || (x > 0x1p-400 && x < 0x1p400);
}

/* `g`, `w` and `limit` are room for values. */
ELEMENT void screen_wide_lanes(const criterion *c, totals *t, const uint64_t *got,
                               const uint64_t *want, const uint64_t *bound, double *g, double *w,
                               double *limit, int n) {
  decode_wide_lanes(c->got, got, g, n);
  decode_wide_lanes(c->want, want, w, n);
  if (c->rule == DEVBUF_RULE_BOUND) {
    decode_wide_lanes(c->bound, bound, limit, n);
    EACH_LANE(j, n) t->zeros_fail |= fabs(w[j]) > limit[j];
  } else {
    const double atol = c->rule == DEVBUF_RULE_CLOSE ? c->atol : DBL_MAX, rtol = c->rtol;
    EACH_LANE(j, n) limit[j] = atol + rtol * fabs(w[j]);
  }

  double max_abs = 0, max_want = 0, error_squares = 0, want_squares = 0;
  const double max_rel = t->max_rel;
  uint64_t suspect = 0, more_relative = 0, differing = 0;
  REDUCING_LANES(omp simd reduction(max : max_abs, max_want) reduction(+ : error_squares, want_squares) reduction(| : suspect, more_relative, differing))
  EACH_LANE(j, n) {
    const double y = fabs(w[j]), error = fabs(g[j] - w[j]);
    suspect |= (!(error <= limit[j])) | ((error > 0) & (error < 0x1p-900));
    more_relative |= error > max_rel * y;
    differing |= got[j] ^ want[j];
    max_abs = GREATER(max_abs, error);
    max_want = GREATER(max_want, y);
    error_squares = fma(error, error, error_squares);
    want_squares = fma(y, y, want_squares);
  }
  const bool same_bits = !differing && c->got.scalar == c->want.scalar;
  const bool rounded = !devbuf_is_float(c->coarser) && max_want + max_abs >= 0x1p53;
  t->suspect |= suspect || !is_moderate(max_abs) || !is_moderate(max_want) ||
                (!same_bits && (rounded || c->rule == DEVBUF_RULE_BITS));
  t->max_abs = GREATER(t->max_abs, max_abs);
  t->max_want = GREATER(t->max_want, max_want);
  t->error.medium += error_squares;
  t->want.medium += want_squares;
  if (max_abs == 0 || t->suspect) return;

  if (more_relative) EACH_LANE(j, n) {
      const double relative = w[j] != 0 ? fabs(g[j] - w[j]) / fabs(w[j]) : 0;
      t->max_rel = GREATER(t->max_rel, relative);
    }
  criterion hot = *c;
  hot.got = hot.want = hot.coarser = devbuf_format_of(DEVBUF_F64);
  EACH_LANE(j, n) {
    const number a = {got[j], g[j], 0}, b = {want[j], w[j], 0};
    const difference d = {fabs(g[j] - w[j]), 1, 1};
    const uint64_t ulps = c->coarser.scalar == DEVBUF_F64 ? ulp_distance(&hot, a, b, d.scaled)
                                                          : ulp_distance(c, a, b, d.scaled);
    t->max_ulp = GREATER(t->max_ulp, d.scaled > 0 ? ulps : 0);
    if (c->rule == DEVBUF_RULE_ULP || c->rule == DEVBUF_RULE_RELATIVE)
      t->suspect |= !within_rule(c, a, b, d, ulps, 0);
  }
}

#endif
