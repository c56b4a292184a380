/* The sums along lines from which norms are built. */
#include "walkers/line.h"

template <bool EXACT, bool WIDE> struct Norm {
  using Value = line_sum;
  static constexpr int LANES = LINE_LANES, RESIDENT = 2;
  norm_job job;
  line_sum *sums;
  norm_result *parts;

  struct state {
    norm_result result;
    screen screened;
  };
  DEVICE state start() const { return {}; }
  DEVICE void finish(state &s) const {
    if (!EXACT && !WIDE) s.result.totals = totals_of_screen(&job.criterion, &s.screened);
    merger<norm_result, merge_norm_result>::store(s.result, parts);
  }

  DEVICE line_sum empty() const { return {}; }
  DEVICE line_sum reduce(state &s, segment part) const {
    return EXACT ? sum_exactly(&job, part)
                 : sum_and_screen(&job, part, WIDE, &s.result.totals, &s.screened);
  }
  DEVICE void join(line_sum &sum, const line_sum &more) const { merge_line_sum(&sum, &more); }
  DEVICE void fold(line_sum &sum, const line_sum &more) const { fold_line(&job, &sum, &more); }
  DEVICE bool folds_by_joining() const { return job.squared; }
  DEVICE void store(state &s, int64_t share, const line_sum &sum) const {
    finish_share(&job, share, &sum, sums, &s.result.items);
  }
};

devbuf_status gpu_norm(queue *q, const norm_job *job, norm_result *result) {
  line_sum *const wanted = job->sums;
  const int64_t sum_bytes = wanted ? count_shares(&job->lines) * sizeof(line_sum) : 0;
  char *room;
  TRY(find_room(q, sum_bytes + MAX_PARTS * sizeof(norm_result), &room));
  line_sum *const sums = (line_sum *)room;
  norm_result *const parts = (norm_result *)(room + sum_bytes);
  int blocks = 0;
  TRY(job->exact  ? walk_lines(q, job->lines, Norm<true, true>{*job, sums, parts}, &blocks)
      : job->wide ? walk_lines(q, job->lines, Norm<false, true>{*job, sums, parts}, &blocks)
                  : walk_lines(q, job->lines, Norm<false, false>{*job, sums, parts}, &blocks));
  deliver_at_wait(q, parts + blocks, [=] {
    if (wanted) memcpy(wanted, sums, sum_bytes);
    for (int b = 0; b < blocks; b++) merge_norm_result(result, &parts[b]);
  });
  return DEVBUF_OK;
}
