/* The maxima and sums that every pass of a comparison keeps, and how two sets of them merge. */
#ifndef ELEMENT_COMPARE_TOTALS_H
#define ELEMENT_COMPARE_TOTALS_H

#include "element/element.h"

#include <devbuf/compare.h>

/* Over the finite pairs. */
typedef struct totals {
  double max_abs, max_rel, max_want;
  uint64_t max_ulp;
  devbuf_squares error, want;
  bool zeros_fail;    /* an output of zeros would fail, for a reason that max_want does not show */
  bool suspect;       /* some pair is not plainly a match, so the exact pass must run */
  float opposition;   /* -x * y for some x and y of `want`, or 0; it shows that they lie apart */
  double needed_atol; /* the pairs would pass the close rule with this much; only screens keep it */
  double bias;        /* the sum of (got - want) * want, with `want` rounded as `got` is */
} totals;

/* The same in f32, as the screen keeps them. */
typedef struct screen {
  float max_abs, max_rel, max_want, error, want;
  uint32_t max_ulp, zeros_fail, suspect;
  float needed_atol; /* times the screen's gain */
  float opposition, bias;
} screen;

/* Adds x * factor or its square. The outer ranges are kept times 2^600 and 2^-600. */
DEVBUF_INLINE void add_ranged(devbuf_squares *sum, double x, double factor, bool squared) {
  const double plain = x * factor;
  const bool large = plain > 0x1p400, small = plain < 0x1p-400;
  const double scaled = large ? x * (factor * 0x1p-600) : small ? plain * 0x1p600 : plain;
  const double term = squared ? scaled * scaled : scaled;
  /* With branches, Clang would choose a member by its address and keep them in scratch memory. */
  sum->large += large ? term : 0;
  sum->small += small ? term : 0;
  sum->medium += large || small ? 0 : term;
}

DEVBUF_INLINE void merge_ranged(devbuf_squares *sum, const devbuf_squares *more) {
  sum->small += more->small;
  sum->medium += more->medium;
  sum->large += more->large;
}

DEVBUF_INLINE void merge_float(float *sum, const float *more) {
  *sum += *more;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is a type
#define DEFINE_MERGE(type, merge_squares)                                                          \
  DEVBUF_INLINE void merge_##type(type *t, const type *more) {                                     \
    t->max_abs = GREATER(t->max_abs, more->max_abs);                                               \
    t->max_rel = GREATER(t->max_rel, more->max_rel);                                               \
    t->max_want = GREATER(t->max_want, more->max_want);                                            \
    t->max_ulp = GREATER(t->max_ulp, more->max_ulp);                                               \
    merge_squares(&t->error, &more->error);                                                        \
    merge_squares(&t->want, &more->want);                                                          \
    t->zeros_fail |= more->zeros_fail;                                                             \
    t->suspect |= more->suspect;                                                                   \
    t->needed_atol = GREATER(t->needed_atol, more->needed_atol);                                   \
    t->opposition = GREATER(t->opposition, more->opposition);                                      \
    t->bias += more->bias;                                                                         \
  }
// NOLINTEND(bugprone-macro-parentheses)
DEFINE_MERGE(totals, merge_ranged)
DEFINE_MERGE(screen, merge_float)

/* Keeps the worse of two errors, and where it lies. Ties go to the lowest index, so that every
 * backend names the same one. */
DEVBUF_INLINE void keep_worst(int64_t *worst, double *worst_error, int64_t index, double error) {
  if (error < *worst_error || (error == *worst_error && index > *worst)) return;
  *worst = index;
  *worst_error = error;
}

#endif
