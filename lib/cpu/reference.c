/* The stages of a reference on the CPU. */
#include "element/reference/reference.h"
#include "cpu.h"

/* The elements that make a thread worth starting. */
enum { GRAIN = 1 << 13 };

/* One copy of the long code, for every stage. */
VECTORISED static void evaluate(const reference_job *job, lane_places at, estimate *x, int n) {
  run_chain(&job->chain, &job->lines, at, x, n);
}

static int lanes_in(lane_places at) {
  return (int)LESSER(at.last - at.first + 1, CHAIN_LANES);
}

static void map_range(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const reference_job *job = argument;
  const int64_t length = job->lines.length, groups = ceil_div(length, CHAIN_LANES);
  for (int64_t group = begin; group < end; group++) {
    const lane_places at = {group / groups, group % groups * CHAIN_LANES, 1, length - 1};
    estimate x[CHAIN_LANES];
    evaluate(job, at, x, lanes_in(at));
    store_lanes(job, at, x, lanes_in(at));
  }
}

VECTORISED static sample_counts sample_line(const reference_job *job, int64_t line,
                                            const line_totals *t) {
  const int runs = runs_of_line(t);
  estimate terms[MOST_RUNS][RUN_TERMS];
  double sample[MOST_RUNS * RUN_TERMS];
  for (int run = 0; run < runs; run++) {
    evaluate(job, (lane_places){line, start_of_run(t, runs, run), 1, t->last}, terms[run],
             RUN_TERMS);
    for (int j = 0; j < RUN_TERMS; j++) sample[run * RUN_TERMS + j] = terms[run][j].value;
  }
  sample_counts counts = {0};
  const double width = tie_width(t, &job->accumulator);
  for (int run = 0; run < runs; run++) count_run(&counts, sample, runs, run, terms[run], width);
  return counts;
}

VECTORISED static void fold_range(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const reference_job *job = argument;
  const bool maximum = job->fold.maximum;
  for (int64_t line = begin; line < end; line++) {
    line_totals t = empty_line(maximum);
    for (lane_places at = {line, 0, 1, job->lines.length - 1}; at.first <= at.last;
         at.first += CHAIN_LANES) {
      estimate x[CHAIN_LANES];
      const int n = lanes_in(at);
      evaluate(job, at, x, n);
      for (int j = 0; j < n; j++) add_to_line(&t, x[j], at.first + j, maximum);
    }
    const sample_counts counts = sample_line(job, line, &t);
    finish_line(job, line, &t, &counts);
  }
}

VECTORISED static void judge_tile(const reference_job *job, int64_t tile, fit_totals *slot) {
  const judged_tile t = judged_tile_of(job, tile);
  uint32_t buckets[BUCKETS] = {0};
  fit_sums sums = {0};
  for (int64_t row = t.row; row < t.row + t.rows; row++)
    for (lane_places at = {t.item * job->judge.rows + row, t.column, 1, t.column + t.columns - 1};
         at.first <= at.last; at.first += CHAIN_LANES) {
      estimate x[CHAIN_LANES];
      evaluate(job, at, x, lanes_in(at));
      judge_lanes(job, row, at, x, &sums, buckets, lanes_in(at));
    }
  for (int k = 0; k < BUCKETS; k++) sums.alike += (double)buckets[k] * buckets[k];
  finish_tile(slot, &sums, tile, t);
}

static void judge_range(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const reference_job *job = argument;
  const judge_part *p = &job->judge;
  for (int64_t slot = begin; slot < end; slot++) {
    p->totals[slot] = (fit_totals){0};
    for (int64_t tile = slot; tile < p->tiles; tile += p->slots)
      judge_tile(job, tile, &p->totals[slot]);
  }
}

/* Shares out `count` equal pieces of the job's elements. */
static void share_out(const reference_job *job, range_work *work, int64_t count) {
  const int64_t each = job->lines.count * job->lines.length / count;
  in_parallel(count, ceil_div(GRAIN, GREATER(each, 1)), work, (void *)job);
}

void cpu_reference(const reference_job *job) {
  const line_set *lines = &job->lines;
  switch (job->stage) {
  case STAGE_MAP:
    share_out(job, map_range, lines->count * ceil_div(lines->length, CHAIN_LANES));
    break;
  case STAGE_FOLD: share_out(job, fold_range, lines->count); break;
  case STAGE_JUDGE: share_out(job, judge_range, job->judge.slots); break;
  }
}
