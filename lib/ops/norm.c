/* The norm of each batch item, from sums along its rows or columns. */
#include "compare.h"
#include "job/plan.h"

#include <stdlib.h>

static long double total_of(const devbuf_squares *sum, bool squared) {
  const long double scale = squared ? 0x1p1200L : 0x1p600L;
  // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): the job has stored the sums
  return (sum->small > 0 ? sum->small / scale : 0) + sum->medium + sum->large * scale;
}

static double quotient(long double error, long double want, bool squared) {
  return error == 0 ? 0 : (double)(squared ? sqrtl(error / want) : error / want);
}

double norm_ratio(const devbuf_squares *error, const devbuf_squares *want, bool squared) {
  return quotient(total_of(error, squared), total_of(want, squared), squared);
}

/* Whether an axis has one stride for all its elements, in all items. */
static bool is_steady(const devbuf_view *view, int axis) {
  return is_even_axis(&view->layout, axis) && !view->tables.strides[axis];
}

/* Orders the points so that lines are consecutive. A vector is one column. Returns whether they are
 * evenly strided. */
static bool choose_lines(norm_job *job) {
  reduction *r = &job->lines;
  points *s = &job->points;
  const devbuf_layout *layout = &s->view[0].layout;
  const devbuf_rule rule = job->criterion.rule;
  const int rank = s->rank, inner = item_rank(layout);
  int order[DEVBUF_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  job->down = inner == 2 &&
              (job->squared ? llabs(layout->stride[rank - 2]) <= llabs(layout->stride[rank - 1]) &&
                                  layout->extent[rank - 2] > 1
                            : rule == DEVBUF_RULE_ONE_NORM);
  if (job->down) order[rank - 2] = rank - 1, order[rank - 1] = rank - 2;
  order_points(s, order);
  r->length = inner ? s->extent[0].value : 1;
  r->per_item = inner == 2 ? s->extent[1].value : 1;
  if (inner == 1 && rule == DEVBUF_RULE_INFINITY_NORM) r->per_item = r->length, r->length = 1;

  bool steady = inner > 0, joined = job->squared && inner == 2 && !job->band.limited;
  for (int v = 0; v < 2 && steady; v++) {
    const int64_t *stride = s->view[v].layout.stride;
    job->step[v] = stride[s->axis[0]] * s->parts;
    steady = is_steady(&s->view[v], s->axis[0]);
    joined = joined && steady && is_steady(&s->view[v], s->axis[1]) &&
             stride[s->axis[1]] == stride[s->axis[0]] * r->length;
  }
  if (joined) r->length *= r->per_item, r->per_item = 1;
  r->across = r->per_item > 1 && r->length > 1 &&
              llabs(layout->stride[s->axis[1]]) < llabs(layout->stride[s->axis[0]]);
  return steady && !(inner < 2 && job->band.limited);
}

/* Makes enough shares to fill a GPU, and few enough for the host to add up quickly. */
static void choose_shares(norm_job *job, int64_t items) {
  reduction *r = &job->lines;
  enum { SHARES = 2048, CUT_SHARES = 8192, LEAST_SHARE = 8192 };
  const int64_t wanted = GREATER(LESSER(SHARES / items, r->per_item * r->length / LEAST_SHARE), 1);
  /* Lines that run across memory are read side by side. */
  const int64_t most =
      r->across ? ceil_div(r->per_item, items * r->per_item >= 16384 ? 32 : 16) : r->per_item;
  r->groups = job->exact ? r->per_item : LESSER(wanted, most);
  r->cuts = 1;
  if (!job->exact && 8 * most > wanted) return;
  r->groups = r->per_item;
  r->cuts = (int)GREATER(
      LESSER((r->across || job->exact ? CUT_SHARES : wanted * items) / (items * r->groups),
             r->length / 256),
      1);
}

typedef struct item_sum {
  long double error, want;
} item_sum;

/* Adds up the cuts of each group, and judges each item at its last one. */
static void judge_groups(const norm_job *job, line_sum *sums, item_sum *item, item_norms *norms) {
  const reduction *r = &job->lines;
  for (int64_t k = 0; k < r->count; k++) {
    for (int cut = 1; cut < r->cuts; cut++) merge_line_sum(&sums[k], &sums[cut * r->count + k]);
    const long double error = total_of(&sums[k].error, job->squared),
                      want = total_of(&sums[k].want, job->squared);
    item->error = job->squared ? item->error + error : GREATER(item->error, error);
    item->want = job->squared ? item->want + want : GREATER(item->want, want);
    if ((r->first + k + 1) % r->groups) continue;
    judge_item(norms, job->criterion.rtol, (r->first + k) / r->groups,
               quotient(item->error, item->want, job->squared), item->error > 0);
    *item = (item_sum){0};
  }
}

devbuf_status measure_items(devbuf_device *runner, const devbuf_view *views,
                            const devbuf_shard *shard, const compare_job *comparison, bool exact,
                            norm_result *result) {
  const criterion *c = &comparison->criterion;
  norm_job job = {.criterion = *c,
                  .band = comparison->geometry.band,
                  .squared = c->rule == DEVBUF_RULE_FROBENIUS,
                  .exact = exact,
                  .wide = comparison->wide};
  make_points(&job.points, views, 2, shard);
  /* Spare lanes hold code 0, which ue8m0 does not read as zero. */
  const bool can_screen =
      choose_lines(&job) && c->got.scalar != DEVBUF_UE8M0 && c->want.scalar != DEVBUF_UE8M0;
  *result = (norm_result){.totals.suspect = !exact && !can_screen};
  if (result->totals.suspect) return DEVBUF_OK;
  reduction *r = &job.lines;
  const int64_t items = job.points.count / job.points.parts / r->length / r->per_item;
  choose_shares(&job, items);
  const int64_t total = items * r->groups;
  r->count = total;
  const any_job summing = {JOB_NORM, .norm = &job, .result.norms = result};
  if (judges_shares(&job)) return run_jobs(runner, &summing, 1);

  line_sum *sums = job.sums = malloc((size_t)LESSER(total * r->cuts, MAX_LINE_SUMS) * sizeof *sums);
  if (!sums) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for the sums of a norm");
  devbuf_status status = DEVBUF_OK;
  for (item_sum item = {0}; r->first < total && !status; r->first += r->count) {
    r->count = LESSER(total - r->first, MAX_LINE_SUMS);
    status = run_jobs(runner, &summing, 1);
    if (!status) judge_groups(&job, sums, &item, &result->items);
  }
  free(sums);
  return status;
}
