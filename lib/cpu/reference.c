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

/* A block of the product is SIDE x SIDE, and takes SIDE terms at a time. */
enum { SIDE = 32 };

/* Loads term k of `count` lines of a factor. */
static void load_factor(const source *s, int64_t start, int64_t k, int count, estimate *x) {
  int64_t position[SIDE];
  for (int j = 0; j < count; j++) position[j] = start + k * s->along + j * s->across;
  load_estimates(s, position, x, count);
}

VECTORISED static void multiply_block(const reference_job *job, int64_t item, int64_t top,
                                      int64_t left) {
  const source *a = &job->chain.source[0], *b = &job->chain.source[1];
  const int rows = (int)LESSER(job->product.rows - top, SIDE);
  const int columns = (int)LESSER(job->product.columns - left, SIDE);
  const int64_t first_a = start_of_line(&job->lines, a, item) + top * a->across;
  const int64_t first_b = start_of_line(&job->lines, b, item) + left * b->across;
  term_sums sums[SIDE][SIDE];
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) sums[i][j] = (term_sums){0};
  for (int64_t done = 0; done < job->lines.length; done += SIDE) {
    const int terms = (int)LESSER(job->lines.length - done, SIDE);
    estimate x[SIDE][SIDE], y[SIDE][SIDE];
    for (int k = 0; k < terms; k++) {
      load_factor(a, first_a, done + k, rows, x[k]);
      load_factor(b, first_b, done + k, columns, y[k]);
    }
    for (int i = 0; i < rows; i++)
      for (int j = 0; j < columns; j++) {
        term_sums s = sums[i][j];
        for (int k = 0; k < terms; k++) add_term(&s, x[k][i].value * y[k][j].value);
        for (int k = 0; k < terms && has_errors(job, 0); k++)
          add_errors_of_factor(&s, x[k][i], y[k][j].value);
        for (int k = 0; k < terms && has_errors(job, 1); k++)
          add_errors_of_factor(&s, y[k][j], x[k][i].value);
        sums[i][j] = s;
      }
  }
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) finish_product(job, item, top + i, left + j, sums[i][j]);
}

static void product_range(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const reference_job *job = argument;
  const int64_t down = ceil_div(job->product.rows, SIDE);
  const int64_t across = ceil_div(job->product.columns, SIDE);
  for (int64_t n = begin; n < end; n++)
    multiply_block(job, n / across / down, n / across % down * SIDE, n % across * SIDE);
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
static void share_out(const reference_job *job, range_work *work, int64_t count, int64_t weight) {
  const int64_t each = job->lines.count * job->lines.length / count * weight;
  in_parallel(count, ceil_div(GRAIN, GREATER(each, 1)), work, (void *)job);
}

void cpu_reference(const reference_job *job) {
  const line_set *lines = &job->lines;
  const product_part *p = &job->product;
  switch (job->stage) {
  case STAGE_MAP:
    share_out(job, map_range, lines->count * ceil_div(lines->length, CHAIN_LANES), 1);
    break;
  case STAGE_FOLD: share_out(job, fold_range, lines->count, 1); break;
  case STAGE_PRODUCT:
    share_out(job, product_range,
              lines->count * ceil_div(p->rows, SIDE) * ceil_div(p->columns, SIDE),
              ceil_div(p->rows * p->columns, 16));
    break;
  case STAGE_JUDGE: share_out(job, judge_range, job->judge.slots, 1); break;
  }
}
