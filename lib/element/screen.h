/* The hot loop of a comparison, in f32. It keeps the maxima and sums, and gives up ("suspect") on
 * anything that is not plainly a match, which judge.h then decides exactly. */
#ifndef ELEMENT_SCREEN_H
#define ELEMENT_SCREEN_H

#include "judge.h"
#include "lanes.h"

typedef struct screen {
  float max_abs, max_rel, max_want, error_squares, want_squares;
  uint32_t max_ulp, suspect;
} screen;

#ifdef DEVICE_CODE
#define MAXIMUM(a, b) fmaxf(a, b)
#define QUOTIENT(a, b) __fdividef(a, b)
#define REDUCING_LANES(clauses)
#else
#define MAXIMUM(a, b) GREATER(a, b)
#define QUOTIENT(a, b) ((a) / (b))
#define REDUCING_LANES(clauses) _Pragma(#clauses)
#endif

/* From codes of format `f` to signed places among the values of `coarser`. */
ELEMENT void ordinal_lanes(devbuf_format coarser, devbuf_format f, uint32_t *codes,
                           const uint32_t *values, int n) {
  const uint32_t magnitude = ~(uint32_t)f.sign;
  if (f.scalar == coarser.scalar) {
    EACH_LANE(j, n) codes[j] = (codes[j] & magnitude) >> f.unused;
  } else if (coarser.scalar == DEVBUF_F16) {
    EACH_LANE(j, n)
    codes[j] = devbuf_steps_small(devbuf_format_of(DEVBUF_F16), devbuf_bits_f32(values[j]));
  } else {
    EACH_LANE(j, n) codes[j] = devbuf_steps_small(coarser, devbuf_bits_f32(values[j]));
  }
  EACH_LANE(j, n) codes[j] = (int32_t)values[j] < 0 ? 0 - codes[j] : codes[j];
}

/* The formats are the criterion's, and may be constants. `got` and `want` hold codes, which are
 * used up; `g` and `w` are room for the values. */
ELEMENT void screen_lanes(const criterion *c, devbuf_format got_format, devbuf_format want_format,
                          devbuf_format coarser, screen *s, uint32_t *got, uint32_t *want,
                          uint32_t *g, uint32_t *w, int n) {
  float max_abs = s->max_abs, max_rel = s->max_rel, max_want = s->max_want;
  float error_squares = s->error_squares, want_squares = s->want_squares;
  uint32_t max_ulp = s->max_ulp, suspect = 0;
  const float atol = c->screen_atol, want_rtol = c->screen_want, got_rtol = c->screen_got;

  if (c->rule == DEVBUF_RULE_BITS) EACH_LANE(j, n) suspect |= got[j] ^ want[j];
  EACH_LANE(j, n) g[j] = got[j], w[j] = want[j];
  decode_lanes(got_format, g, n);
  decode_lanes(want_format, w, n);

  REDUCING_LANES(omp simd reduction(max : max_abs, max_rel, max_want) reduction(+ : error_squares, want_squares) reduction(| : suspect))
  EACH_LANE(j, n) {
    const float x = devbuf_bits_f32(g[j]), y = devbuf_bits_f32(w[j]), error = fabsf(x - y);
    const float relative = y != 0 ? QUOTIENT(error, fabsf(y)) : 0;
    const float limit = fmaf(got_rtol, fabsf(x), fmaf(want_rtol, fabsf(y), atol));
    suspect |= (error > 0) & (error >= limit);
    max_abs = MAXIMUM(max_abs, error);
    max_rel = MAXIMUM(max_rel, relative);
    max_want = MAXIMUM(max_want, fabsf(y));
    error_squares = fmaf(error, error, error_squares);
    want_squares = fmaf(y, y, want_squares);
  }
  suspect |= !(error_squares <= FLT_MAX); /* a NaN or an infinity shows in the sum */

  if (devbuf_is_float(coarser)) {
    ordinal_lanes(coarser, got_format, got, g, n);
    ordinal_lanes(coarser, want_format, want, w, n);
    EACH_LANE(j, n) {
      const int32_t a = (int32_t)got[j], b = (int32_t)want[j];
      const uint32_t distance = (uint32_t)GREATER(a, b) - (uint32_t)LESSER(a, b);
      max_ulp = GREATER(max_ulp, distance);
    }
  }
  const screen next = {
      max_abs, max_rel, max_want, error_squares, want_squares, max_ulp, s->suspect | suspect};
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
  return t->max_want == c->poison &&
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
