/* The line walker, for norms. A team of threads takes a share: some lines side by side, each in
 * some phases. Threads that are neighbours read neighbouring memory. */
#include "runtime/queue.h"

struct line_walk {
  norm_job job;
  int phase_shift, side_shift; /* 2^these phases and lines */
  bool across;
  divisor count, groups;
  line_sum *sums;
  norm_result *results;
};

/* Merges the values of each 2^shift places, which lie `apart` from each other, into the first. */
template <class Merge>
static DEVICE void merge_places(line_sum &mine, int place, int shift, int apart, Merge merge) {
  __shared__ line_sum shared[BLOCK_THREADS];
  for (int half = (apart << shift) / 2; half >= apart && shift; half /= 2) {
    __syncthreads();
    shared[place] = mine;
    __syncthreads();
    if (!(place & half)) merge(&mine, &shared[place + half]);
  }
}

template <bool EXACT, bool WIDE>
static __global__ BOUNDS(2) void line_kernel(const line_walk arguments) {
  const line_walk &walk = in_place(arguments);
  const norm_job &job = walk.job;
  const int phases = 1 << walk.phase_shift, side = 1 << walk.side_shift,
            readers = BLOCK_THREADS >> walk.phase_shift;
  const int phase =
      walk.across ? threadIdx.x >> (8 - walk.phase_shift) : threadIdx.x & (phases - 1);
  const int reader = walk.across ? threadIdx.x & (readers - 1) : threadIdx.x >> walk.phase_shift;
  const int place = reader * phases + phase, teams = readers >> walk.side_shift;
  const auto add = [](line_sum *sum, const line_sum *more) { merge_line_sum(sum, more); };
  const auto fold = [&](line_sum *sum, const line_sum *more) { fold_line(&job, sum, more); };

  norm_result result = {};
  screen screened = {};
  const int64_t shares = job.count * job.cuts;
  for (int64_t first = (int64_t)blockIdx.x * teams; first < shares;
       first += (int64_t)gridDim.x * teams) {
    const int64_t share = first + (reader >> walk.side_shift);
    int64_t cut = share, item = job.first + divide(&cut, walk.count);
    const int64_t mine = divide(&item, walk.groups) * side + (reader & (side - 1));
    line_sum sum = {};
    for (int64_t done = 0; done < job.per_item; done += job.groups * side) {
      line_sum line = {};
      if (share < shares && done + mine < job.per_item) {
        const segment part =
            segment_of(&job, item * job.per_item + done + mine, (int)cut, phase, walk.phase_shift);
        line = EXACT ? sum_exactly(&job, part)
                     : sum_and_screen(&job, part, WIDE, &result.totals, &screened);
      }
      if (!job.squared) merge_places(line, place, walk.phase_shift, 1, add);
      fold(&sum, &line);
    }
    if (job.squared) merge_places(sum, place, walk.phase_shift, 1, add);
    merge_places(sum, place, walk.side_shift, phases, fold);
    if (share < shares && !(place & (side * phases - 1)))
      finish_share(&job, share, &sum, walk.sums, &result.items);
  }
  if (!EXACT && !WIDE) result.totals = totals_of_screen(&job.criterion, &screened);
  merger<norm_result, merge_norm_result>::store(result, walk.results);
}

/* The greatest shift up to `most` that keeps 1 << shift within `limit`. */
static int shift_within(int64_t limit, int most) {
  return limit < 2 ? 0 : LESSER(63 - __builtin_clzll((uint64_t)limit), most);
}

devbuf_status gpu_norm(queue *q, const norm_job *job, norm_result *result) {
  line_sum *sums = job->sums;
  const int64_t stored = sums ? job->count * job->cuts : 0;
  char *room;
  TRY(find_room(q, stored * sizeof(line_sum) + MAX_PARTS * sizeof(norm_result), &room));
  line_walk walk = {*job,
                    0,
                    0,
                    runs_across(job),
                    divisor_of(job->count),
                    divisor_of(job->groups),
                    (line_sum *)room,
                    (norm_result *)(room + stored * sizeof(line_sum))};
  const int64_t lines = ceil_div(job->per_item, job->groups), length = job->length / job->cuts;
  const int64_t shares = job->count * job->cuts;
  /* A team is no larger than it takes to fill the GPU a few times, or to read whole cache lines. */
  const int most = GREATER(shift_within((1 << 19) / shares, 8), 5);
  const int team_shift = shift_within(lines * length / LINE_LANES, most);
  if (walk.across) {
    walk.side_shift =
        shift_within(2 * lines - 1, LESSER(team_shift, length >= 16 * LINE_LANES ? 5 : 8));
    walk.phase_shift = shift_within(length / LINE_LANES, LESSER(team_shift - walk.side_shift, 4));
  } else {
    walk.phase_shift = shift_within(length / LINE_LANES, lines >= 8 ? 5 : most);
    walk.side_shift = shift_within(2 * lines - 1, GREATER(team_shift - walk.phase_shift, 0));
  }
  const auto kernel = job->exact  ? line_kernel<true, true>
                      : job->wide ? line_kernel<false, true>
                                  : line_kernel<false, false>;
  const int blocks =
      (int)LESSER(ceil_div(shares << (walk.phase_shift + walk.side_shift), BLOCK_THREADS),
                  LESSER(2 * gpu_of(q)->multiprocessors, (int)MAX_PARTS));
  TRY(launch(q, kernel, blocks, BLOCK_THREADS, walk));
  deliver_at_wait(q, walk.results + blocks, [=, from = walk.sums, parts = walk.results] {
    if (sums) memcpy(sums, from, stored * sizeof *sums);
    for (int b = 0; b < blocks; b++) merge_norm_result(result, &parts[b]);
  });
  return DEVBUF_OK;
}
