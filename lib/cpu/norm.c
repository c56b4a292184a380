#include "walkers.h"

typedef struct norm_thread {
  PER_THREAD line_sum sum; /* of the share in hand */
  norm_result result;
} norm_thread;

typedef struct summing {
  const norm_job *job;
  norm_thread of[MAX_THREADS];
} summing;

VECTORISED static line_sum screen_line(const norm_job *job, segment part, totals *t) {
  screen s = {0};
  const line_sum sum = sum_and_screen(job, part, job->wide, t, &s);
  const totals screened = totals_of_screen(&job->criterion, &s);
  merge_totals(t, &screened);
  return sum;
}

static void sum_segment(void *argument, segment part, int thread) {
  summing *work = argument;
  const norm_job *job = work->job;
  norm_thread *mine = &work->of[thread];
  const line_sum line =
      job->exact ? sum_exactly(job, part) : screen_line(job, part, &mine->result.totals);
  fold_line(job, &mine->sum, &line);
}

static void store_share(void *argument, int64_t share, int thread) {
  summing *work = argument;
  norm_thread *mine = &work->of[thread];
  finish_share(work->job, share, &mine->sum, work->job->sums, &mine->result.items);
  mine->sum = (line_sum){0};
}

void cpu_norm(const norm_job *job, norm_result *result) {
  summing work = {job};
  const int threads = walk_lines(&job->lines, &(line_operation){sum_segment, store_share}, &work);
  for (int thread = 0; thread < threads; thread++)
    merge_norm_result(result, &work.of[thread].result);
}
