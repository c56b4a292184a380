/* Sums along lines of points, from which the norms of batch items are built. */
#ifndef ELEMENT_COMPARE_NORM_H
#define ELEMENT_COMPARE_NORM_H

#include "element/reduction.h"
#include "element/space.h"
#include "judge.h"

enum { MAX_LINE_SUMS = 32768 };

typedef struct line_sum {
  devbuf_squares error, want;
} line_sum;

DEVBUF_INLINE void merge_line_sum(line_sum *sum, const line_sum *more) {
  merge_ranged(&sum->error, &more->error);
  merge_ranged(&sum->want, &more->want);
}

/* A line's elements are consecutive in the walking order of the points. */
typedef struct norm_job {
  reduction lines;
  struct points points;
  struct criterion criterion;
  devbuf_band band;
  bool squared; /* Frobenius: a norm adds its lines. The others take the largest. */
  bool down;    /* a line is a column */
  /* Unless `exact`, lines are evenly strided, and the pass is the comparison's screen too. */
  bool exact, wide;
  int64_t step[2]; /* in scalars of each view */
  line_sum *sums;  /* host memory that gets each share's sum, unless shares are judged */
} norm_job;

typedef struct item_norms {
  double worst_error;
  int64_t worst, failed; /* the worst item in C order within the views, and how many fail */
} item_norms;

typedef struct norm_result {
  struct totals totals;
  item_norms items;
} norm_result;

DEVBUF_INLINE void merge_item_norms(item_norms *n, const item_norms *more) {
  n->failed += more->failed;
  keep_worst(&n->worst, &n->worst_error, more->worst, more->worst_error);
}

DEVBUF_INLINE void merge_norm_result(norm_result *r, const norm_result *more) {
  merge_totals(&r->totals, &more->totals);
  merge_item_norms(&r->items, &more->items);
}

/* `differs` tells an error that underflows from none. */
DEVBUF_INLINE void judge_item(item_norms *n, double rtol, int64_t item, double error,
                              bool differs) {
  const item_norms one = {error, item, error > rtol || (differs && rtol == 0)};
  merge_item_norms(n, &one);
}

/* Whether a share is a whole item, which the backend judges in place of storing its sum. */
DEVBUF_INLINE bool judges_shares(const norm_job *job) {
  return !job->exact && job->lines.groups * job->lines.cuts == 1;
}

/* Adds a line to the sum of its group. Exact groups have one line. */
ELEMENT void fold_line(const norm_job *job, line_sum *sum, const line_sum *line) {
  if (job->squared || job->exact) {
    merge_line_sum(sum, line);
    return;
  }
  sum->error.medium = GREATER(sum->error.medium, line->error.medium);
  sum->want.medium = GREATER(sum->want.medium, line->want.medium);
}

ELEMENT void finish_share(const norm_job *job, int64_t share, const line_sum *sum, line_sum *sums,
                          item_norms *items) {
  if (!judges_shares(job)) {
    sums[share] = *sum;
    return;
  }
  const double ratio = sum->error.medium > 0 ? sum->error.medium / sum->want.medium : 0;
  judge_item(items, job->criterion.rtol, share, job->squared ? sqrt(ratio) : ratio,
             sum->error.medium > 0);
}

ELEMENT double modulus(double a, double b) {
  const double large = GREATER(a, b), small = LESSER(a, b);
  return small == 0 ? large : large * sqrt(1 + (small / large) * (small / large));
}

/* Pairs that are not finite are left to the pass over the elements. */
ELEMENT line_sum sum_exactly(const norm_job *job, segment part) {
  const points *s = &job->points;
  const criterion *c = &job->criterion;
  line_sum sum = {{0, 0, 0}, {0, 0, 0}};
  for (int64_t k = part.first; k < part.end; k += 1 << part.shift) {
    double error = 0, size = 0, factor = 1;
    for (int i = 0; i < s->parts; i++) {
      const point at = point_of(s, (part.line * job->lines.length + k) * s->parts + i);
      if (!devbuf_in_band(job->band, at.row, at.column)) break;
      const number got = number_of(c->got, load_point(s, &at, 0));
      const number want = number_of(c->want, load_point(s, &at, 1));
      if (!is_finite(got.value) || !is_finite(want.value)) continue;
      const difference d = difference_of(got, want);
      if (d.unscale > factor) error /= 4, size /= 4, factor = 4;
      const double shrink = factor > 1 ? 0.25 : 1;
      error = modulus(error, d.scaled * (d.unscale * shrink));
      size = modulus(size, fabs(want.value) * shrink);
    }
    add_ranged(&sum.error, error, factor, job->squared);
    add_ranged(&sum.want, size, factor, job->squared);
  }
  return sum;
}

#endif
