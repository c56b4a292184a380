/* The hot loop of a comparison, in f32. It keeps the maxima and sums, and gives up ("suspect") on
 * anything that is not plainly a match, which judge.h then decides exactly. */
#ifndef ELEMENT_SCREEN_H
#define ELEMENT_SCREEN_H

#include "judge.h"
#include "lanes.h"

/* Lifts subnormal errors to where rounding cannot hide them. */
#define SCREEN_SCALE 0x1p24F

typedef struct screen {
  float max_abs, max_rel, max_want, error_squares, want_squares;
  uint32_t max_ulp, suspect;
} screen;

#ifdef DEVICE_CODE
#define MAXIMUM(a, b) fmax(a, b)
#define REDUCING_LANES(clauses)
#else
#define MAXIMUM(a, b) GREATER(a, b)
#define REDUCING_LANES(clauses) _Pragma(#clauses)
ELEMENT float quick_reciprocal(float x) {
  return 1 / x;
}
#endif

ELEMENT uint32_t gap_between(uint32_t a, uint32_t b) {
  const uint32_t forward = a - b;
  return (int32_t)forward < 0 ? 0 - forward : forward;
}

/* The largest distance between two floats' codes, in steps of `coarser`. The codes are used up. */
ELEMENT uint32_t largest_distance(devbuf_format coarser, const devbuf_format *f,
                                  uint32_t *const *codes, uint32_t *const *values, int n) {
  uint32_t *a = codes[0], *b = codes[1], distance = 0, differing = 0;
  EACH_LANE(v, 2) {
    uint32_t *code = codes[v];
    const uint32_t *value = values[v];
    if (f[v].scalar == coarser.scalar) {
      if (coarser.unused) EACH_LANE(j, n) code[j] >>= coarser.unused;
    } else {
      const uint32_t sign = (uint32_t)coarser.sign >> coarser.unused;
      EACH_LANE(j, n)
      code[j] = devbuf_steps_small(coarser, devbuf_bits_f32(value[j])) + (value[j] >> 31) * sign;
    }
  }
  EACH_LANE(j, n) {
    differing |= values[0][j] ^ values[1][j];
    distance = GREATER(distance, gap_between(a[j], b[j]));
  }
  if (!(differing >> 31)) return distance;
  /* Across zero, the distance is the sum of the magnitudes. */
  const uint32_t sign = (uint32_t)coarser.sign >> coarser.unused;
  distance = 0;
  EACH_LANE(j, n) {
    const bool across = (values[0][j] ^ values[1][j]) >> 31;
    distance = GREATER(distance, across ? a[j] + b[j] - sign : gap_between(a[j], b[j]));
  }
  return distance;
}

/* CUTLASS's rule, with the lesser limit where rounding could pick either. */
ELEMENT uint32_t doubts_relative(const criterion *c, const uint32_t *g, const uint32_t *w, int n) {
  uint32_t suspect = 0;
  EACH_LANE(j, n) {
    const float x = devbuf_bits_f32(g[j]), y = devbuf_bits_f32(w[j]), sum = fabsf(x) + fabsf(y);
    const float size = x == 0 || y == 0 ? c->screen_floor : MAXIMUM(sum, c->screen_floor);
    suspect |= (x != y) & !(fabsf(x - y) < c->screen_epsilon * size);
  }
  return suspect;
}

/* The formats are the criterion's, and may be constants. `got` and `want` hold codes, which are
 * used up; `g` and `w` are room for the values. */
ELEMENT void screen_lanes(const criterion *c, devbuf_format got_format, devbuf_format want_format,
                          devbuf_format coarser, screen *s, uint32_t *got, uint32_t *want,
                          uint32_t *g, uint32_t *w, int n) {
  float max_abs = s->max_abs, max_rel = s->max_rel, max_want = s->max_want, excess = 0;
  float error_squares = s->error_squares, want_squares = s->want_squares;
  uint32_t suspect = s->suspect;
  const float rtol = c->screen_rtol;

  if (c->rule == DEVBUF_RULE_BITS) EACH_LANE(j, n) suspect |= got[j] ^ want[j];
  EACH_LANE(j, n) g[j] = got[j], w[j] = want[j];
  decode_lanes(got_format, g, n);
  decode_lanes(want_format, w, n);
  const devbuf_format formats[2] = {got_format, want_format};
  uint32_t *const codes[2] = {got, want}, *const values[2] = {g, w};
  const uint32_t ulps =
      devbuf_is_float(coarser) ? largest_distance(coarser, formats, codes, values, n) : 0;

  REDUCING_LANES(omp simd reduction(max : max_abs, max_rel, max_want, excess) reduction(+ : error_squares, want_squares))
  EACH_LANE(j, n) {
    const float y = fabsf(devbuf_bits_f32(w[j])),
                error = fabsf(devbuf_bits_f32(g[j]) - devbuf_bits_f32(w[j]));
    const float relative = error * quick_reciprocal(y != 0 ? y : INFINITY),
                over = fmaf(-rtol, y, error * SCREEN_SCALE);
    excess = MAXIMUM(excess, over);
    max_abs = MAXIMUM(max_abs, error);
    max_rel = MAXIMUM(max_rel, relative);
    max_want = MAXIMUM(max_want, y);
    error_squares = fmaf(error, error, error_squares);
    want_squares = fmaf(y, y, want_squares);
  }
  if (c->rule == DEVBUF_RULE_RELATIVE) suspect |= doubts_relative(c, g, w, n);
  suspect |= excess > c->screen_atol ||
             !(error_squares <= FLT_MAX); /* NaNs and infinities show in the sum */

  const screen next = {
      max_abs, max_rel, max_want, error_squares, want_squares, GREATER(s->max_ulp, ulps), suspect};
  *s = next;
}

DEVBUF_INLINE void merge_screen(screen *s, const screen *more) {
  s->max_abs = GREATER(s->max_abs, more->max_abs);
  s->max_rel = GREATER(s->max_rel, more->max_rel);
  s->max_want = GREATER(s->max_want, more->max_want);
  s->error_squares += more->error_squares;
  s->want_squares += more->want_squares;
  s->max_ulp = GREATER(s->max_ulp, more->max_ulp);
  s->suspect |= more->suspect;
}

/* Poison that is also a valid value passes the screen, so the exact pass must count it wherever the
 * reference may be nothing else. */
ELEMENT bool may_be_poison(const criterion *c, const totals *t, int64_t count) {
  return fabs(t->max_want - c->poison) <= c->poison * 0x1p-40 &&
         (t->want.medium >= 0.9 * c->poison * c->poison * (double)count);
}

/* Whether a sum of squares whose largest term comes from x is safe in f32. */
DEVBUF_INLINE bool squares_well(float x) {
  return x == 0 || (x > 0x1p-50F && x < 0x1p40F);
}

DEVBUF_INLINE totals totals_of_screen(const criterion *c, const screen *s) {
  totals t = {(double)s->max_abs,
              (double)s->max_rel,
              (double)s->max_want,
              s->max_ulp,
              {0, (double)s->error_squares, 0},
              {0, (double)s->want_squares, 0},
              false,
              false};
  t.suspect = s->suspect || !squares_well(s->max_abs) || !squares_well(s->max_want) ||
              !(s->max_rel <= FLT_MAX);
  if (!t.suspect && !devbuf_is_float(c->coarser)) t.max_ulp = (uint64_t)rintf(s->max_abs);
  t.suspect |= c->rule == DEVBUF_RULE_ULP && t.max_ulp > c->ulps;
  return t;
}

#endif
