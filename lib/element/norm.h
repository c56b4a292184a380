/* Sums along lines of sites, from which the norms of batch items are built. */
#ifndef ELEMENT_NORM_H
#define ELEMENT_NORM_H

#include "screen_wide.h"

#include <stdlib.h>

enum { MAX_LINE_SUMS = 32768 };

typedef struct line_sum {
  devbuf_squares error, want;
} line_sum;

DEVBUF_INLINE void merge_line_sum(line_sum *sum, const line_sum *more) {
  merge_ranged(&sum->error, &more->error);
  merge_ranged(&sum->want, &more->want);
}

/* A line is `length` consecutive elements in walking order, and an item has `per_item` of them. To
 * keep many threads busy, an item's lines are dealt into groups, or else each line is cut up. A
 * "share" is one cut of one group; the cut counts slowest and the group fastest. */
typedef struct norm_job {
  struct sites sites;
  struct criterion criterion;
  devbuf_band band;
  bool squared; /* Frobenius: a norm adds its lines. The others take the largest. */
  bool down;    /* a line is a column */
  int64_t length, per_item, groups;
  int cuts;
  int64_t first, count; /* the groups to sum, over all items */
  /* Unless `exact`, lines are evenly strided, and the pass is the comparison's screen too. */
  bool exact, wide;
  int64_t step[2]; /* in scalars of each view */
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
  if (more->worst_error > n->worst_error ||
      (more->worst_error == n->worst_error && more->worst < n->worst))
    n->worst_error = more->worst_error, n->worst = more->worst;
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

/* Whether neighbouring lines lie closer in memory than a line's own elements. */
static inline bool runs_across(const norm_job *job) {
  const sites *s = &job->sites;
  return job->per_item > 1 && job->length > 1 &&
         llabs(s->view[0].layout.stride[s->axis[1]]) < llabs(s->view[0].layout.stride[s->axis[0]]);
}

/* Whether a share is a whole item, which the backend judges in place of storing its sum. */
DEVBUF_INLINE bool judges_shares(const norm_job *job) {
  return !job->exact && job->groups * job->cuts == 1;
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

/* Of a line: every 2^shift-th element from `first` to before `end`. */
typedef struct segment {
  int64_t line, first, end;
  int shift;
} segment;

ELEMENT segment segment_of(const norm_job *job, int64_t line, int cut, int phase, int shift) {
  segment part = {line, phase, job->length, shift};
  if (job->cuts == 1) return part;
  const int64_t most = ceil_div(job->length, job->cuts);
  part.first += cut * most;
  part.end = LESSER((cut + 1) * most, job->length);
  return part;
}

ELEMENT double modulus(double a, double b) {
  const double large = GREATER(a, b), small = LESSER(a, b);
  return small == 0 ? large : large * sqrt(1 + (small / large) * (small / large));
}

/* Pairs that are not finite are left to the pass over the elements. */
ELEMENT line_sum sum_exactly(const norm_job *job, segment part) {
  const sites *s = &job->sites;
  const criterion *c = &job->criterion;
  line_sum sum = {{0, 0, 0}, {0, 0, 0}};
  for (int64_t k = part.first; k < part.end; k += 1 << part.shift) {
    double error = 0, size = 0, factor = 1;
    for (int i = 0; i < s->parts; i++) {
      const site at = site_of(s, (part.line * job->length + k) * s->parts + i);
      if (!devbuf_in_band(job->band, at.row, at.column)) break;
      const number got = number_of(c->got, load_site(s, &at, 0));
      const number want = number_of(c->want, load_site(s, &at, 1));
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

/* A GPU always takes all of its lanes, since they are registers. */
#ifdef DEVICE_CODE
enum { LINE_LANES = 16 };
#define LANES_FOR(count, room) (room)
#define in_memory(pointer) global_pointer<const char>((uint64_t)(pointer))
#else
enum { LINE_LANES = WIDE_LANES };
#define LANES_FOR(count, room) (count)
#define in_memory(pointer) (pointer)
#endif

/* The lanes of both views, in one of the two widths. */
typedef struct line_lanes {
  uint64_t wide[2][WIDE_LANES];
  uint32_t narrow[2][LINE_LANES];
} line_lanes;

/* Loads the next `count` scalars of a view's line, whose elements lie `step` scalars apart, and
 * makes the other lanes zero. */
ELEMENT void load_line(line_lanes *l, bool wide, int v, devbuf_place at, int64_t step, int parts,
                       int bits, int count, int n) {
  const int unit = bits < 8 ? 1 : bits / 8; /* whole bytes save a multiplication for each */
  const int64_t to_odd = (parts > 1 ? 1 : step) * unit,
                to_even = (parts > 1 ? step - 1 : step) * unit;
  const char *base = (const char *)at.base;
  int64_t offset = at.position * unit;
  EACH_LANE(j, n) {
    const uint64_t code = j >= count ? 0
                          : bits < 8 ? load_code(base, offset, bits)
                                     : load_code(in_memory(base + offset), 0, bits);
    if (wide)
      l->wide[v][j] = code;
    else
      l->narrow[v][j] = (uint32_t)code;
    offset += j & 1 ? to_even : to_odd;
  }
}

/* With the widths as constants. Views of one width have all their loads in flight at once. */
ELEMENT void load_lines(line_lanes *l, bool wide, const sites *s, const site *at,
                        const int64_t *step, int count, int n) {
#define LOAD(v, bits) load_line(l, wide, v, at->place[v], step[v], s->parts, bits, count, n)
  const int widest = wide ? 64 : 32;
  if (s->bits[0] == widest && s->bits[1] == widest) {
    EACH_LANE(v, 2) LOAD(v, widest);
    return;
  }
  EACH_LANE(v, 2) {
    if (wide && s->bits[v] == 64)
      LOAD(v, 64);
    else if (s->bits[v] == 32)
      LOAD(v, 32);
    else if (s->bits[v] == 16)
      LOAD(v, 16);
    else
      LOAD(v, s->bits[v] & 15);
  }
#undef LOAD
}

ELEMENT void add_sizes(const norm_job *job, line_sum *sum, const double *got, const double *want,
                       int n) {
  double error = 0, size = 0;
  if (job->squared) {
    EACH_LANE(j, n) {
      error = fma(got[j] - want[j], got[j] - want[j], error);
      size = fma(want[j], want[j], size);
    }
  } else if (job->sites.parts == 1) {
    EACH_LANE(j, n) error += fabs(got[j] - want[j]), size += fabs(want[j]);
  } else {
    EACH_LANE(k, n / 2) {
      const int re = 2 * k, im = re + 1;
      const double x = got[re] - want[re], y = got[im] - want[im];
      error += sqrt(x * x + y * y);
      size += sqrt(want[re] * want[re] + want[im] * want[im]);
    }
  }
  sum->error.medium += error;
  sum->want.medium += size;
}

/* Leaves out what lies outside the band. */
ELEMENT segment within_band(const norm_job *job, segment part) {
  const site start = site_of(&job->sites, part.line * job->length * job->sites.parts);
  const int64_t diagonal = job->down ? start.row - start.column : start.column - start.row;
  const int64_t before = job->down ? job->band.above : job->band.below,
                after = job->down ? job->band.below : job->band.above;
  if (before < -diagonal - part.first)
    part.first += (((-diagonal - part.first - before - 1) >> part.shift) + 1) << part.shift;
  if (after < diagonal + part.end - 1) part.end = after - diagonal + 1;
  return part;
}

/* Sums in plain doubles, which is right unless the screen ends up suspect. That is `t` for a wide
 * job, and else `s`. */
ELEMENT line_sum sum_and_screen(const norm_job *job, segment part, bool wide, totals *t,
                                screen *s) {
  const criterion *c = &job->criterion;
  const int parts = job->sites.parts, room = wide ? (int)WIDE_LANES : (int)LINE_LANES;
  line_sum sum = {{0, 0, 0}, {0, 0, 0}};
  if (job->band.limited) part = within_band(job, part);
  if (part.first >= part.end) return sum;
  site at = site_of(&job->sites, (part.line * job->length + part.first) * parts);
  const int64_t step[2] = {job->step[0] * (1 << part.shift), job->step[1] * (1 << part.shift)};
  for (int64_t left = (((part.end - part.first - 1) >> part.shift) + 1) * parts; left > 0;
       left -= room) {
    const int count = (int)LESSER(left, room), n = LANES_FOR(count, room);
    line_lanes l;
    load_lines(&l, wide, &job->sites, &at, step, count, n);
    EACH_LANE(v, 2) at.place[v].position += step[v] * (room >> (parts - 1));
    if (wide) {
      value_pairs p;
      t->suspect |=
          !decode_pairs(c, &p, l.wide[0], l.wide[1], l.wide[1], n) || !total_pairs(c, t, &p, n);
      add_sizes(job, &sum, p.got, p.want, n);
      continue;
    }
    decode_lanes(c->got, l.narrow[0], n);
    decode_lanes(c->want, l.narrow[1], n);
    EACH_LANE(k, LINE_LANES / WIDE_LANES) {
      value_pairs p;
      EACH_LANE(j, LANES_FOR(count, WIDE_LANES)) {
        p.got[j] = (double)devbuf_bits_f32(l.narrow[0][k * WIDE_LANES + j]);
        p.want[j] = (double)devbuf_bits_f32(l.narrow[1][k * WIDE_LANES + j]);
      }
      add_sizes(job, &sum, p.got, p.want, LANES_FOR(count, WIDE_LANES));
    }
    screen_values(c, s, l.narrow[0], l.narrow[1], NULL, n);
  }
  return sum;
}

#endif
