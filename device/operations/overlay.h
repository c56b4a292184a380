/* Lays signs and bands over a thread's drawn codes. A row and a column are found once for a packet,
 * and its lanes are then marked as the bits of a word. */
#ifndef DEVICE_OPERATIONS_OVERLAY_H
#define DEVICE_OPERATIONS_OVERLAY_H

#include "walkers/walk.h"

struct lane_marks {
  uint32_t negated, outside;
};

/* The lanes from this one on, of up to 16. */
static DEVICE uint32_t lanes_from(int lane) {
  return ~0U << LESSER(GREATER(lane, 0), 16);
}

/* For `n` consecutive indices, which may start before 0 and go on into the next rows. */
static DEVICE lane_marks marks_of(const overlay &o, int64_t first, int n) {
  lane_marks marks = {0, 0};
#pragma unroll 1
  for (int lane = first < 0 ? (int)LESSER(-first, n) : 0; lane < n;) {
    int64_t item = first + lane;
    const int64_t column = divide(&item, o.line); /* in scalars */
    const int row = (int)(item < o.rows.value ? item : divide(&item, o.rows));
    const int from_diagonal = (int)((uint32_t)column - (uint32_t)row * o.parts);
    const uint32_t before = ~(~0U << lane);
    marks.negated = (marks.negated & before) | o.signs >> (from_diagonal & 3) << lane;
    if (o.banded) {
      const uint32_t beyond =
          ~lanes_from(o.low - from_diagonal) | lanes_from(o.high - from_diagonal);
      marks.outside = (marks.outside & before) | beyond << lane;
    }
    if (o.line.value - column >= n - lane) break;
    lane += (int)(o.line.value - column);
  }
  return marks;
}

/* The step is 1 or -1. */
template <int LANES, int N, class Gap>
static DEVICE lane_marks mark_lanes(const overlay &o, run_indices<N, Gap> indices) {
  const bool backwards = indices.step < 0;
  int64_t first = indices.first - (backwards ? N - 1 : 0);
  lane_marks all = {0, 0};
  EACH_LANE(c, LANES / N) {
    lane_marks marks = marks_of(o, first, N);
    if (backwards) marks = {__brev(marks.negated) >> (32 - N), __brev(marks.outside) >> (32 - N)};
    all.negated |= (marks.negated & ALL_LANES<N>) << c * N;
    all.outside |= (marks.outside & ALL_LANES<N>) << c * N;
    first += backwards ? -indices.gap : indices.gap;
  }
  return all;
}

template <int LANES> static DEVICE lane_marks mark_lanes(const overlay &o, tile_indices indices) {
  lane_marks all = {0, 0};
#pragma unroll 1
  for (int j = 0; j < LANES; j++) {
    const lane_marks marks = marks_of(o, indices[j], 1);
    all.negated |= (marks.negated & 1) << j;
    all.outside |= (marks.outside & 1) << j;
  }
  return all;
}

/* The code is as wide as its lane. */
static DEVICE uint32_t shrunk(uint32_t code, double factor) {
  return devbuf_f32_bits(devbuf_bits_f32(code) * (float)factor);
}
static DEVICE uint64_t shrunk(uint64_t code, double factor) {
  return devbuf_f64_bits(devbuf_bits_f64(code) * factor);
}

template <int N, class Lane>
static DEVICE void overlay_lanes(const overlay &o, devbuf_format f, lane_marks marks, Lane *codes) {
  if (o.shrink != 0)
    EACH_LANE(j, N) codes[j] = shrunk(codes[j], o.shrink);
  if (o.signs && devbuf_is_float(f) && f.kind != DEVBUF_KIND_FNUZ)
    EACH_LANE(j, N) codes[j] = marks.negated >> j & 1 ? codes[j] ^ (Lane)f.sign : codes[j];
  else if (o.signs)
    EACH_LANE(j, N) codes[j] = marks.negated >> j & 1 ? (Lane)negated(f, codes[j]) : codes[j];
  const Lane outside = (Lane)o.outside; /* or Clang would choose between addresses */
  if (marks.outside)
    EACH_LANE(j, N) codes[j] = marks.outside >> j & 1 ? outside : codes[j];
}

#endif
