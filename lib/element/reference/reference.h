/* The stages of a reference that run a chain, and what a backend's loops share. */
#ifndef ELEMENT_REFERENCE_REFERENCE_H
#define ELEMENT_REFERENCE_REFERENCE_H

#include "chain.h"
#include "judge.h"
#include "sum.h"

typedef enum reference_stage {
  STAGE_MAP,   /* stores the chain's elements */
  STAGE_FOLD,  /* reduces each line of the chain */
  STAGE_JUDGE, /* holds a kernel's output against the chain */
  STAGE_LIMIT  /* writes what that output may be */
} reference_stage;

/* See light.h. */
typedef enum chain_kind { ANY_CHAIN, WIDE_LIGHT_CHAIN, NARROW_LIGHT_CHAIN } chain_kind;

typedef struct fold_part {
  bool maximum;
  bool exact, rounds;     /* no term has an error; every term has one, unless it is zero */
  line_profile *profiles; /* if set, each line's profile is kept in place of its sum */
  planes terms;           /* if it has data, they are stored there */
  /* A few long lines would keep few threads busy, so they are first reduced in cuts. */
  int64_t cuts, cut_length;
  line_totals *of_cuts;
} fold_part;

/* The output of a light chain. */
typedef struct light_output {
  float epsilon, least_power; /* a step is the first times a power of two, of at least the second */
  float tiny;                 /* smaller results may be flushed to zero */
} light_output;

/* Lines are rows, and make up items. */
typedef struct judge_part {
  source got, index; /* the latter counts in the whole output */
  struct lattice lattice;
  light_output light;
  bool truncates, partial;
  devbuf_band band; /* what `got` stores */
  int64_t rows, tile_rows, tile_columns, down, across, tiles;
  int part, parts; /* of a complex output, whose two parts get the greater bound */
  double *want, *bound;
  judge_totals *found; /* on the host; the backend adds to it by the next wait */
} judge_part;

typedef struct reference_job {
  reference_stage stage;
  line_set lines;
  struct chain chain;
  planes result;
  devbuf_type holder; /* if set, a map stores only values, in this type */
  chain_kind kind;
  bool screens; /* a sum takes no sample, and gives the errors of the most random terms */
  struct accumulator accumulator;
  union {
    fold_part fold;
    judge_part judge;
  };
} reference_job;

ELEMENT void store_doubles(double *to, lane_places at, const double *x, int n) {
  EACH_LANE(j, n)
    if (j < LANES_FOR(n, at.count)) to[j * at.gap] = x[j];
}

/* For a type that is a constant and holds the values. */
ELEMENT void store_as(devbuf_type type, const reference_job *job, lane_places at, const double *x,
                      int n) {
  const int64_t first = at.line * job->lines.length + at.first;
  uint32_t codes[CHAIN_LANES];
  EACH_LANE(j, n) codes[j] = devbuf_f32_bits((float)x[j]);
  encode_lanes(devbuf_format_of(type), codes, n, false);
  EACH_LANE(j, n)
    if (j < LANES_FOR(n, at.count))
      store_code(job->result.data, first + j * at.gap, devbuf_format_of(type).bits, codes[j]);
}

ELEMENT void store_lanes(const reference_job *job, planes to, lane_places at, const estimates *x,
                         int n) {
  const int64_t place = at.line * job->lines.length + at.first;
  if (to.in_floats) {
    EACH_LANE(j, n)
      if (j < LANES_FOR(n, at.count)) ((float *)to.data)[place + j * at.gap] = (float)x->value[j];
    return;
  }
  double *first = to.data + place;
  store_doubles(first, at, x->value, n);
  if (!to.plane) return;
  store_doubles(first + to.plane, at, x->deviation, n);
  store_doubles(first + 2 * to.plane, at, x->drift, n);
}

ELEMENT void map_lanes(const reference_job *job, lane_places at, const estimates *x, int n) {
  if (job->holder == DEVBUF_BF16)
    store_as(DEVBUF_BF16, job, at, x->value, n);
  else if (job->holder == DEVBUF_F16)
    store_as(DEVBUF_F16, job, at, x->value, n);
  else if (job->holder == DEVBUF_F32)
    store_as(DEVBUF_F32, job, at, x->value, n);
  else
    store_lanes(job, job->result, at, x, n);
}

/* ---- Folding ---- */

ELEMENT void fold_lanes(const reference_job *job, line_totals *t, lane_places at, estimates *x,
                        int n) {
  const fold_part *f = &job->fold;
  if (f->terms.data) store_lanes(job, f->terms, at, x, n);
  if (f->maximum)
    add_to_maximum(&t->sums, x, f->exact, n);
  else
    add_to_line(t, x, at, f->rounds, n);
}

DEVBUF_INLINE bool takes_sample(const reference_job *job) {
  return !job->fold.maximum && !job->fold.exact && !job->screens;
}

/* `counts` may be NULL if the job takes no sample. */
ELEMENT void finish_line(const reference_job *job, int64_t line, const line_totals *t,
                         const sample_counts *counts) {
  if (job->fold.maximum) {
    store_estimate(job->result, line, finish_maximum(&t->sums));
    return;
  }
  const line_profile ones = profile_of_ones();
  const line_profile profile =
      counts && takes_sample(job) ? profile_of(t, counts) : profile_of_random(t);
  if (job->fold.profiles)
    job->fold.profiles[line] = profile;
  else
    store_estimate(job->result, line, finish_sum(&job->accumulator, &t->sums, &profile, &ones));
}

/* ---- Judging ---- */

typedef struct judged_tile {
  int64_t line, row, column; /* of its first element */
  int rows, columns;
} judged_tile;

/* `columns` are those of the job's whole part. */
ELEMENT judged_tile tile_at(const judge_part *p, int64_t columns, int64_t line, int64_t row,
                            int64_t column) {
  const judged_tile t = {line, row, column, (int)LESSER(p->tile_rows, p->rows - row),
                         (int)LESSER(p->tile_columns, columns - column)};
  return t;
}

ELEMENT judged_tile tile_of_part(const judge_part *p, int64_t columns, int64_t tile) {
  const int64_t band = tile / p->across, item = band / p->down;
  const int64_t row = (band - item * p->down) * p->tile_rows;
  return tile_at(p, columns, item * p->rows + row, row,
                 (tile - band * p->across) * p->tile_columns);
}

ELEMENT judged_tile judged_tile_of(const reference_job *job, int64_t tile) {
  return tile_of_part(&job->judge, job->lines.length, tile);
}

ELEMENT judged_tile tile_after(const reference_job *job, judged_tile t) {
  const judge_part *p = &job->judge;
  const int64_t columns = job->lines.length, below = t.row + t.rows;
  if (t.column + t.columns < columns)
    return tile_at(p, columns, t.line, t.row, t.column + t.columns);
  return tile_at(p, columns, t.line + t.rows, below < p->rows ? below : 0, 0);
}

/* Applies to the chain's result what is said of the output, and loads that. */
ELEMENT void meet_output(const reference_job *job, int64_t row, lane_places at, estimates *x,
                         double *got, int n) {
  const judge_part *p = &job->judge;
  const lattice l = p->lattice;
  if (p->truncates)
    EACH_LANE(j, n) set_lane(x, j, maybe_truncated(&l, lane_of(x, j)));
  if (p->band.limited)
    EACH_LANE(j, n)
      if (!devbuf_in_band(p->band, row, at.first + (j < at.count ? j * at.gap : 0)))
        set_lane(x, j, estimate_of(0, 0, UNBOUNDED));
  lane_positions positions;
  find_positions(&positions, start_of_line(&job->lines, &p->got, at.line), p->got.along, at, n);
  load_values(&p->got, &positions, got, n);
}

/* Names each lane's bucket, and gives the number that are skipped. */
ELEMENT int judge_and_sort(const judge_part *p, lane_places at, estimates *x, double *got,
                           plain_totals *t, fit_sums *sums, int64_t *bucket, int n) {
  if (~t->signs & (ZEROS_FAIL | ROWS_VARY)) seek_signs(&p->lattice, t, x, n);
  if (p->lattice.epsilon == 0) t->at_limits += count_at_limits(&p->lattice, x, at.count, n);
  const int skipped = p->partial || at.count < n ? blank_lanes(x, got, p->partial, at.count, n) : 0;
  set_aside_unbounded(t, x, got, n);
  screen_estimates(&p->lattice, t, sums, x, got, bucket, n);
  return skipped;
}

/* Counts them too. `buckets` has one more for the elements that are in none. */
ELEMENT int judge_lanes(const judge_part *p, lane_places at, estimates *x, double *got,
                        plain_totals *t, fit_sums *sums, uint32_t *buckets, int n) {
  int64_t bucket[CHAIN_LANES];
  const int skipped = judge_and_sort(p, at, x, got, t, sums, bucket, n);
  EACH_LANE(j, n) count_one(&buckets[bucket[j]]);
  return skipped;
}

ELEMENT void add_bucket(fit_sums *sums, uint32_t count) {
  sums->count += count;
  sums->alike += (double)count * count;
}

/* `sums->alike` comes as the sum of the squares of the tile's buckets. */
ELEMENT void add_tile(judge_totals *found, fit_sums *sums, int rows, int columns, int64_t index) {
  sums->alike /= GREATER(sums->count, 1);
  const devbuf_fit fit = fit_of(sums, rows, columns);
  merge_fit_sums(&found->sums, sums);
  rank_tile(found, &fit, index);
}

ELEMENT void finish_tile(const reference_job *job, judge_totals *found, fit_sums *sums,
                         judged_tile t) {
  const source *index = &job->judge.index;
  add_tile(found, sums, t.rows, t.columns,
           start_of_line(&job->lines, index, t.line) + t.column * index->along);
}

/* An element that is skipped is made to match: `got` is then a copy, and gets a zero too. */
ELEMENT void limit_lanes(const reference_job *job, lane_places at, estimates *x, odd_counts *counts,
                         int n) {
  const judge_part *p = &job->judge;
  double got[CHAIN_LANES];
  meet_output(job, p->band.limited ? at.line % p->rows : 0, at, x, got, n);
  EACH_LANE(j, n) {
    if (j >= at.count) continue;
    const int64_t column = at.first + j * at.gap, index = at.line * job->lines.length + column;
    element_limit e = {0, 0};
    if (is_skipped(lane_of(x, j))) {
      store_code((void *)p->got.data,
                 start_of_line(&job->lines, &p->got, at.line) + column * p->got.along,
                 p->got.format.bits, 0);
      e.want = devbuf_decode(p->got.format, 0);
    } else {
      e = limit_element(&p->lattice, lane_of(x, j), got[j], counts);
    }
    p->want[index * p->parts + p->part] = e.want;
    p->bound[index] = p->part ? GREATER(p->bound[index], e.bound) : e.bound;
  }
}

#endif
