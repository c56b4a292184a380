/* The stages of a reference that run a chain, and what a backend's loops share. */
#ifndef ELEMENT_REFERENCE_REFERENCE_H
#define ELEMENT_REFERENCE_REFERENCE_H

#include "chain.h"
#include "fit.h"
#include "sum.h"

typedef enum reference_stage {
  STAGE_MAP,  /* stores the chain's elements */
  STAGE_FOLD, /* reduces each line of the chain */
  STAGE_JUDGE /* holds a kernel's output against the chain */
} reference_stage;

typedef struct fold_part {
  bool maximum;
  line_profile *profiles; /* if set, the result is each line's profile in place of its sum */
} fold_part;

/* Lines are rows, and make up items. Slot s takes tiles s, s + slots and so on. */
typedef struct judge_part {
  source got;
  struct lattice lattice;
  bool truncates;
  devbuf_band band; /* what `got` stores */
  int64_t rows, tile_rows, tile_columns, down, across, tiles, slots;
  int part, parts; /* of a complex output, whose two parts get the greater bound */
  double *want, *bound;
  fit_totals *totals; /* one for each slot */
} judge_part;

typedef struct reference_job {
  reference_stage stage;
  line_set lines;
  struct chain chain;
  planes result;
  struct accumulator accumulator;
  union {
    fold_part fold;
    judge_part judge;
  };
} reference_job;

ELEMENT void store_lanes(const reference_job *job, lane_places at, const estimate *x, int n) {
  EACH_LANE(j, n)
    if (lane_counts(at, j))
      store_estimate(job->result, at.line * job->lines.length + place_of_lane(at, j), x[j]);
}

ELEMENT void finish_line(const reference_job *job, int64_t line, const line_totals *t,
                         const sample_counts *counts) {
  if (job->fold.maximum) {
    store_estimate(job->result, line, finish_maximum(&t->sums));
    return;
  }
  const line_profile profile = profile_of(t, counts), ones = profile_of_ones();
  if (job->fold.profiles)
    job->fold.profiles[line] = profile;
  else
    store_estimate(job->result, line, finish_sum(&job->accumulator, &t->sums, &profile, &ones));
}

typedef struct judged_tile {
  int64_t item, row, column, rows, columns;
} judged_tile;

DEVBUF_INLINE judged_tile judged_tile_of(const reference_job *job, int64_t tile) {
  const judge_part *p = &job->judge;
  const int64_t band = tile / p->across, item = band / p->down;
  const int64_t row = (band - item * p->down) * p->tile_rows;
  const int64_t column = (tile - band * p->across) * p->tile_columns;
  const judged_tile t = {item, row, column, LESSER(p->tile_rows, p->rows - row),
                         LESSER(p->tile_columns, job->lines.length - column)};
  return t;
}

/* A GPU block shares its buckets; a CPU thread has its own. */
ELEMENT void count_in_bucket(uint32_t *bucket) {
#ifdef DEVICE_CODE
  atomicAdd(bucket, 1U);
#else
  ++*bucket;
#endif
}

/* An element that is skipped is made to match: `got` is then a copy, and gets a zero too. */
ELEMENT void judge_lanes(const reference_job *job, int64_t row, lane_places at, estimate *x,
                         fit_sums *sums, uint32_t *buckets, int n) {
  const judge_part *p = &job->judge;
  estimate got[CHAIN_LANES];
  int64_t position[CHAIN_LANES];
  locate_lanes(&job->lines, &p->got, at, position, n);
  load_estimates(&p->got, position, got, n);
  EACH_LANE(j, n) {
    if (!lane_counts(at, j)) continue;
    const int64_t column = place_of_lane(at, j), index = at.line * job->lines.length + column;
    if (!devbuf_in_band(p->band, row, column)) x[j] = estimate_of(0, 0, UNBOUNDED);
    element_limit e = limit_element(&p->lattice, p->truncates, x[j], got[j].value, sums);
    if (e.bucket >= 0) count_in_bucket(&buckets[e.bucket]);
    if (e.skipped) {
      store_code((void *)p->got.data, position[j], p->got.format.bits, 0);
      e.want = devbuf_decode(p->got.format, 0);
    }
    p->want[index * p->parts + p->part] = e.want;
    p->bound[index] = p->part ? GREATER(p->bound[index], e.bound) : e.bound;
  }
}

/* `sums->alike` comes as the sum of the squares of the tile's buckets. */
ELEMENT void finish_tile(fit_totals *slot, fit_sums *sums, int64_t tile, judged_tile t) {
  sums->alike /= GREATER(sums->count, 1);
  const devbuf_fit fit = fit_of(sums, (double)t.rows, (double)t.columns);
  merge_fit_sums(&slot->sums, sums);
  if (strain_of(&fit) <= strain_of(&slot->worst)) return;
  slot->worst = fit;
  slot->tile = tile;
}

#endif
