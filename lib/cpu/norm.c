#include "tiles.h"

typedef struct summing {
  const norm_job *job;
  line_sum *sums;
  norm_result results[MAX_THREADS];
} summing;

VECTORISED static line_sum screen_line(const norm_job *job, segment part, totals *t) {
  screen s = {0};
  const line_sum sum = sum_and_screen(job, part, job->wide, t, &s);
  const totals screened = totals_of_screen(&job->criterion, &s);
  merge_totals(t, &screened);
  return sum;
}

static void sum_range(void *argument, int64_t begin, int64_t end, int thread) {
  summing *work = argument;
  const norm_job *job = work->job;
  norm_result result = {0};
  for (int64_t share = begin; share < end; share++) {
    const int64_t group = job->first + share % job->count, item = group / job->groups;
    const int64_t lines = ceil_div(job->per_item, job->groups), first = group % job->groups * lines;
    line_sum sum = {0};
    for (int64_t k = first; k < LESSER(first + lines, job->per_item); k++) {
      const segment part =
          segment_of(job, item * job->per_item + k, (int)(share / job->count), 0, 0);
      const line_sum line =
          job->exact ? sum_exactly(job, part) : screen_line(job, part, &result.totals);
      fold_line(job, &sum, &line);
    }
    finish_share(job, share, &sum, work->sums, &result.items);
  }
  work->results[thread] = result;
}

void cpu_norm(const norm_job *job, norm_result *result) {
  summing work = {job, job->sums};
  const int64_t each = ceil_div(job->per_item * job->length, job->groups * job->cuts);
  const int threads =
      in_parallel(job->count * job->cuts, ceil_div(POINT_GRAIN, each), sum_range, &work);
  for (int thread = 0; thread < threads; thread++) merge_norm_result(result, &work.results[thread]);
}
