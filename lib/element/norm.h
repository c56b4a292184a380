/* Sums along lines of sites, from which the norms of batch items are built. */
#ifndef ELEMENT_NORM_H
#define ELEMENT_NORM_H

#include "judge.h"
#include "space.h"

enum { MAX_LINE_SUMS = 32768 };

typedef struct line_sum {
  devbuf_squares error, want;
} line_sum;

DEVBUF_INLINE void merge_line_sum(line_sum *sum, const line_sum *more) {
  merge_ranged(&sum->error, &more->error);
  merge_ranged(&sum->want, &more->want);
}

/* A line is `length` consecutive elements in walking order. Sum line * phases + p takes every
 * phases-th element from p, so that a long line keeps many threads busy. */
typedef struct lines {
  devbuf_format got, want;
  devbuf_band band;
  bool squared;
  int64_t length, first;
  int count, phases;
} lines;

ELEMENT double modulus(double a, double b) {
  const double large = GREATER(a, b), small = LESSER(a, b);
  return small == 0 ? large : large * sqrt(1 + (small / large) * (small / large));
}

/* Pairs that are not finite are left to the pass over the elements. */
ELEMENT line_sum sum_line(const lines *l, const sites *s, int line, int phase) {
  line_sum sum = {{0, 0, 0}, {0, 0, 0}};
  for (int64_t k = phase; k < l->length; k += l->phases) {
    double error = 0, size = 0, factor = 1;
    for (int part = 0; part < s->parts; part++) {
      const site at = site_of(s, ((l->first + line) * l->length + k) * s->parts + part);
      if (!devbuf_in_band(l->band, at.row, at.column)) break;
      const number got = number_of(l->got, load_site(s, &at, 0));
      const number want = number_of(l->want, load_site(s, &at, 1));
      if (!is_finite(got.value) || !is_finite(want.value)) continue;
      const difference d = difference_of(got, want);
      if (d.unscale > factor) error /= 4, size /= 4, factor = 4;
      const double shrink = factor > 1 ? 0.25 : 1;
      error = modulus(error, d.scaled * (d.unscale * shrink));
      size = modulus(size, fabs(want.value) * shrink);
    }
    add_ranged(&sum.error, error, factor, l->squared);
    add_ranged(&sum.want, size, factor, l->squared);
  }
  return sum;
}

#endif
