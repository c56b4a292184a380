/* How far apart the values of a reference lie. They are real and finite. */
#ifndef ELEMENT_COMPARE_SPREAD_H
#define ELEMENT_COMPARE_SPREAD_H

#include "screen_wide.h"

typedef struct spread_formats {
  devbuf_format want, bound;
  bool is_bounded;
  devbuf_band band; /* what is compared */
} spread_formats;

/* Views: the reference, and any bound. */
typedef struct spread_job {
  struct space space;
  spread_formats formats;
} spread_job;

DEVBUF_INLINE devbuf_spread empty_spread(void) {
  const devbuf_spread s = {DBL_MAX, -DBL_MAX, 0, 0, -DBL_MAX, DBL_MAX};
  return s;
}

DEVBUF_INLINE void merge_spread(devbuf_spread *s, const devbuf_spread *more) {
  s->least = LESSER(s->least, more->least);
  s->most = GREATER(s->most, more->most);
  s->sum += more->sum;
  s->squares += more->squares;
  s->floor = GREATER(s->floor, more->floor);
  s->ceiling = LESSER(s->ceiling, more->ceiling);
}

/* Takes at most WIDE_LANES. */
ELEMENT void spread_lanes(const spread_formats *f, devbuf_spread *s, const uint64_t *want,
                          const uint64_t *bound, int n) {
  double x[WIDE_LANES], room[WIDE_LANES];
  decode_wide_lanes(f->want, want, x, n);
  EACH_LANE(j, n) room[j] = 0;
  if (f->is_bounded) decode_wide_lanes(f->bound, bound, room, n);
  double least = s->least, most = s->most, sum = s->sum, squares = s->squares;
  double low = s->floor, high = s->ceiling;
  REDUCING_LANES(omp simd reduction(min : least, high) reduction(max : most, low) reduction(+ : sum, squares))
  EACH_LANE(j, n) {
    least = LESSER(least, x[j]);
    most = GREATER(most, x[j]);
    sum += x[j];
    squares += x[j] * x[j];
    low = GREATER(low, x[j] - room[j]);
    high = LESSER(high, x[j] + room[j]);
  }
  const devbuf_spread now = {least, most, sum, squares, low, high};
  *s = now;
}

ELEMENT void spread_point(const spread_formats *f, devbuf_spread *s, const points *p, int64_t n) {
  const point at = point_of(p, n);
  const uint64_t want = load_point(p, &at, 0), bound = load_point(p, &at, 1);
  if (devbuf_in_band(f->band, at.row, at.column)) spread_lanes(f, s, &want, &bound, 1);
}

#endif
