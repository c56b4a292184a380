/* The norm of each batch item, from sums along its rows or columns. */
#include "compare.h"
#include "plan.h"

#include <stdlib.h>

static long double total_of(const devbuf_squares *sum, bool squared) {
  const long double scale = squared ? 0x1p1200L : 0x1p600L;
  return (sum->small > 0 ? sum->small / scale : 0) + sum->medium + sum->large * scale;
}

static double quotient(long double error, long double want, bool squared) {
  return error == 0 ? 0 : (double)(squared ? sqrtl(error / want) : error / want);
}

double norm_ratio(const devbuf_squares *error, const devbuf_squares *want, bool squared) {
  return quotient(total_of(error, squared), total_of(want, squared), squared);
}

/* Orders the sites so that lines are consecutive. A vector is one column. Returns the lines in an
 * item. */
static int64_t choose_lines(sites *s, devbuf_rule rule, lines *l) {
  const devbuf_layout *layout = &s->view[0].layout;
  const int rank = s->rank, inner = item_rank(layout);
  const int64_t last = inner ? layout->extent[rank - 1] : 1;
  const int64_t rows = inner == 2 ? layout->extent[rank - 2] : last,
                columns = inner == 2 ? last : 1;
  int order[DEVBUF_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  if (inner == 2 && (rule == DEVBUF_RULE_ONE_NORM ||
                     (rule == DEVBUF_RULE_FROBENIUS &&
                      llabs(layout->stride[rank - 2]) < llabs(layout->stride[rank - 1])))) {
    order[rank - 2] = rank - 1;
    order[rank - 1] = rank - 2;
  }
  order_sites(s, order);
  l->length = rule == DEVBUF_RULE_FROBENIUS  ? rows * columns
              : rule == DEVBUF_RULE_ONE_NORM ? rows
                                             : columns;
  return rows * columns / l->length;
}

devbuf_status measure_items(devbuf_device *runner, const devbuf_view *views,
                            const devbuf_shard *shard, const compare_job *job, item_norms *norms) {
  const criterion *c = &job->criterion;
  sites s;
  make_sites(&s, views, 2, shard);
  lines l = {.got = c->got,
             .want = c->want,
             .band = job->geometry.band,
             .squared = c->rule == DEVBUF_RULE_FROBENIUS,
             .phases = 1};
  const int64_t per_item = choose_lines(&s, c->rule, &l), total = s.count / s.parts / l.length;
  while (2 * l.phases * total <= MAX_LINE_SUMS && 2 * l.phases * 64 <= l.length) l.phases *= 2;
  line_sum *sums = malloc((size_t)LESSER(total * l.phases, MAX_LINE_SUMS) * sizeof *sums);
  if (!sums) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for the sums of a norm");

  devbuf_status status = DEVBUF_OK;
  long double error = 0, want = 0;
  *norms = (item_norms){0};
  for (; l.first < total && !status; l.first += l.count) {
    l.count = (int)LESSER(total - l.first, MAX_LINE_SUMS);
    status = DEVICE_CALL(runner, sum_lines, &s, &l, sums);
    for (int line = 0; line < l.count && !status; line++) {
      line_sum *sum = &sums[line * l.phases];
      for (int p = 1; p < l.phases; p++) merge_line_sum(sum, &sum[p]);
      error = GREATER(error, total_of(&sum->error, l.squared));
      want = GREATER(want, total_of(&sum->want, l.squared));
      if ((l.first + line + 1) % per_item) continue;
      const double ratio = quotient(error, want, l.squared);
      norms->failed += ratio > c->rtol || (error > 0 && c->rtol == 0);
      if (ratio > norms->worst_error)
        norms->worst_error = ratio, norms->worst = (l.first + line) / per_item;
      error = want = 0;
    }
  }
  free(sums);
  return status;
}
