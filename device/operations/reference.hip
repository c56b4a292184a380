/* The stages of a reference that run a chain: storing it, reducing its lines, and judging by it. */
#include "reference_small.h"
#include "reference_teams.h"

/* ---- Storing values or limits ---- */

/* A line is dealt out in stretches, each to `width` threads. */
struct stretches {
  divisor width, per_line;
};

template <int N>
static __global__ BOUNDS(RESIDENT) void map_kernel(const reference_job argument,
                                                   const stretches deal, odd_counts *parts) {
  const reference_job &job = in_place(argument);
  const int64_t count = job.lines.count * deal.per_line.value * deal.width.value;
  const int width = (int)deal.width.value;
  odd_counts counts = {};
  for (int64_t n = first_thread(); n < count; n += all_threads()) {
    int64_t line = n;
    const int64_t within = divide(&line, deal.width), stretch = divide(&line, deal.per_line);
    const lane_places at =
        places_of_lanes(line, stretch * width * N + within, width, job.lines.length, N);
    if (!at.count) continue;
    estimates x;
    run_chain(&job.chain, &job.lines, at, &x, N);
    if (N > 1 && parts)
      limit_lanes(&job, at, &x, &counts, N);
    else
      map_lanes(&job, at, &x, N);
  }
  if (N > 1 && parts) merger<odd_counts, merge_odd_counts>::store(counts, parts);
}

template <int N> static devbuf_status start_map(queue *q, const reference_job &job) {
  const int64_t length = job.lines.length, width = LESSER(ceil_div(length, N), 32);
  const stretches deal = {divisor_of(width), divisor_of(ceil_div(length, width * N))};
  const int64_t blocks = ceil_div(job.lines.count * deal.per_line.value * width, BLOCK_THREADS);
  if (job.stage == STAGE_MAP)
    return launch(q, map_kernel<N>, blocks, BLOCK_THREADS, job, deal, nullptr);
  const int64_t count = LESSER(blocks, MAX_PARTS);
  odd_counts *parts, *found = &job.judge.found->odd;
  TRY(find_room(q, count, &parts));
  TRY(launch(q, map_kernel<N>, count, BLOCK_THREADS, job, deal, parts));
  merge_at_wait(q, parts, count, [=](const odd_counts &part) { merge_odd_counts(found, &part); });
  return DEVBUF_OK;
}

/* ---- Folding ---- */

/* Each member has shared memory for its part of the table of ties, which also serves to merge. */
enum { RUNS_EACH = 4, MEMBER_BYTES = RUNS_EACH * WORDS_FOR_RUN * sizeof(uint32_t) };

/* The members of the team take the runs of the line's sample by turns. */
static DEVICE sample_counts sample_line(const reference_job &job, int slot, int64_t line,
                                        const line_totals &t, teams team) {
  const int member = threadIdx.x & (team.size - 1), runs = runs_of_line(&t);
  uint32_t *table = (uint32_t *)((char *)shared_room() + slot * team.size * MEMBER_BYTES);
  __syncthreads();
  for (int k = member; k < runs * WORDS_FOR_RUN; k += team.size) table[k] = 0;
  __syncthreads();
  sample_counts counts = {};
  const double width = tie_width(&t, &job.accumulator);
  NOT_UNROLLED for (int run = member; run < runs; run += team.size) {
    estimates x;
    run_chain(&job.chain, &job.lines, {line, start_of_run(&t, runs, run), 1, RUN_TERMS}, &x,
              RUN_TERMS);
    count_run(&counts, table, runs * WORDS_FOR_RUN, x.value, x.deviation, width);
  }
  merge_over_team(counts, team.size,
                  [](sample_counts *into, const sample_counts *more) { merge_counts(into, more); });
  return counts;
}

/* A team takes a line: it passes over all terms, and then over a sample. */
static __global__ BOUNDS(RESIDENT) void fold_kernel(const reference_job argument,
                                                    const teams team) {
  const reference_job &job = in_place(argument);
  const fold_part &f = job.fold;
  const bool maximum = f.maximum, merges_cuts = f.of_cuts && !team.on_cuts;
  const int member = threadIdx.x & (team.size - 1), stretch = team.size * CHAIN_LANES;
  const int slot = threadIdx.x / team.size;
  const int64_t count = count_shares(job, team.on_cuts);

  for (int64_t first = (int64_t)blockIdx.x * team.in_block; first < count;
       first += (int64_t)gridDim.x * team.in_block) {
    const int64_t wanted = first + slot, share = LESSER(wanted, count - 1);
    const int64_t line = team.on_cuts ? share / f.cuts : share;
    const int64_t begin = team.on_cuts ? (share - line * f.cuts) * f.cut_length : 0;
    const int64_t end = merges_cuts ? 0 : LESSER(begin + f.cut_length, job.lines.length);

    line_totals t = empty_line(maximum);
    NOT_UNROLLED for (int cut = member; merges_cuts && cut < f.cuts; cut += team.size)
        merge_line(&t, &f.of_cuts[line * f.cuts + cut], maximum);
    NOT_UNROLLED for (int64_t place = begin; place < end; place += stretch) {
      const lane_places at = places_before(line, place + member, team.size, end);
      if (!at.count) break;
      estimates x;
      run_chain(&job.chain, &job.lines, at, &x, CHAIN_LANES);
      fold_lanes(&job, &t, at, &x, CHAIN_LANES);
    }
    merge_over_team(t, team.size, [=](line_totals *into, const line_totals *more) {
      merge_line(into, more, maximum);
    });

    sample_counts counts = {};
    if (takes_sample(&job) && !team.on_cuts) counts = sample_line(job, slot, line, t, team);
    if (member || wanted != share) continue;
    if (team.on_cuts)
      f.of_cuts[share] = t;
    else
      finish_line(&job, line, &t, &counts);
  }
}

static devbuf_status start_teams(queue *q, const reference_job &job, bool on_cuts) {
  static_assert(MEMBER_BYTES >= GREATER(sizeof(line_totals), sizeof(sample_counts)), "room");
  const int64_t count = count_shares(job, on_cuts);
  const int64_t length = on_cuts ? job.fold.cut_length : job.lines.length;
  const teams team =
      plan_teams(q, count, length, ceil_div(runs_in(length), RUNS_EACH), CHAIN_LANES, on_cuts);
  return launch_with_shared(q, fold_kernel, ceil_div(count, team.in_block), team.threads(),
                            team.threads() * MEMBER_BYTES, job, team);
}

/* ---- Judging ---- */

static __global__ BOUNDS(RESIDENT) void judge_kernel(const reference_job argument,
                                                     const int threads, judge_totals *parts) {
  __shared__ judge_totals found; /* for thread 0 */
  __shared__ uint32_t buckets[BUCKETS + 1];
  const reference_job &job = in_place(argument);
  plain_totals plain = empty_judge_totals().plain;
  int64_t skipped = 0;
  if (threadIdx.x == 0) found = empty_judge_totals();

  const int64_t begin = job.judge.tiles * blockIdx.x / gridDim.x;
  const int64_t end = job.judge.tiles * (blockIdx.x + 1) / gridDim.x;
  for (int64_t tile = begin; tile < end; tile++) {
    const judged_tile t = judged_tile_of(&job, tile);
    const unsigned width = (t.columns + CHAIN_LANES - 1) / CHAIN_LANES;
    const unsigned rows_on = threads / width, members_on = threads % width;
    fit_sums sums = {};
    for (int k = threadIdx.x; k <= BUCKETS; k += threads) buckets[k] = 0;
    __syncthreads();
    unsigned member = threadIdx.x % width;
    NOT_UNROLLED for (int row = threadIdx.x / width; row < t.rows; row += rows_on) {
      const lane_places at =
          places_before(t.line + row, t.column + member, width, t.column + t.columns);
      estimates x;
      double got[CHAIN_LANES];
      run_chain(&job.chain, &job.lines, at, &x, CHAIN_LANES);
      meet_output(&job, t.row + row, at, &x, got, CHAIN_LANES);
      skipped += judge_lanes(&job.judge, at, &x, got, &plain, &sums, buckets, CHAIN_LANES);
      member += members_on;
      if (member >= width) member -= width, row++;
    }
    __syncthreads();
    for (int k = threadIdx.x; k < BUCKETS; k += threads) add_bucket(&sums, buckets[k]);
    merge_over_team(sums, threads,
                    [](fit_sums *into, const fit_sums *more) { merge_fit_sums(into, more); });
    if (threadIdx.x == 0) finish_tile(&job, &found, &sums, t);
  }

  merge_over_team(plain, threads, [](plain_totals *into, const plain_totals *more) {
    merge_plain_totals(into, more);
  });
  if (job.judge.partial)
    merge_over_team(skipped, threads, [](int64_t *into, const int64_t *more) { *into += *more; });
  if (threadIdx.x) return;
  found.plain = plain;
  found.odd.skipped = skipped;
  parts[blockIdx.x] = found;
}

static devbuf_status start_judge(queue *q, const reference_job &job) {
  static_assert(sizeof(fit_sums) >= sizeof(plain_totals), "room");
#ifdef MAY_SPILL
  if (has_small_tiles(&job)) return start_small_judge(q, &job);
#endif
  if (job.kind != ANY_CHAIN) return gpu_light_reference(q, job);
  const int threads = threads_to_judge(q, job);
  return launch_judge(q, judge_kernel, job, threads, threads * sizeof(fit_sums));
}

static devbuf_status start_fold(queue *q, const reference_job &job) {
  const bool has_cuts = job.fold.of_cuts;
  TRY(job.kind == ANY_CHAIN ? start_teams(q, job, has_cuts) : gpu_light_reference(q, job));
  return has_cuts ? start_teams(q, job, false) : DEVBUF_OK;
}

devbuf_status gpu_reference(queue *q, const reference_job *job) {
  if (job->stage == STAGE_JUDGE) return start_judge(q, *job);
  if (job->stage == STAGE_FOLD) return start_fold(q, *job);
  if (job->kind != ANY_CHAIN) return gpu_light_reference(q, *job);
  /* A thread's lanes divide and take roots in turn, which shows where the GPU is not full. */
  const bool few = job->lines.count * job->lines.length <= full_of_threads(q);
  return few && job->stage == STAGE_MAP ? start_map<1>(q, *job) : start_map<CHAIN_LANES>(q, *job);
}
