/* The stages of a reference that run a chain: storing it, reducing its lines, and judging by it. */
#include "runtime/gpu.h"

#include "element/reference/reference.h"

/* Merges a value over each team of `size` neighbouring threads, and gives all of them the result.
 */
template <class T, class Merge>
static DEVICE void merge_over_team(T &value, int size, T *shared, Merge merge) {
  const int member = threadIdx.x & (size - 1);
  __syncthreads();
  shared[threadIdx.x] = value;
  NOT_UNROLLED for (int half = size / 2; half; half /= 2) {
    __syncthreads();
    if (member < half) merge(&shared[threadIdx.x], &shared[threadIdx.x + half]);
  }
  __syncthreads();
  value = shared[threadIdx.x - member];
}

/* A line is dealt out in stretches, and a thread's lanes lie `width` apart in one, so that
 * neighbouring threads read neighbouring elements. */
struct stretches {
  divisor width, per_line;
};

static __global__ void __launch_bounds__(BLOCK_THREADS)
    map_kernel(const reference_job argument, const stretches deal) {
  const reference_job &job = in_place(argument);
  const int64_t count = job.lines.count * deal.per_line.value * deal.width.value;
  for (int64_t n = first_thread(); n < count; n += all_threads()) {
    int64_t line = n;
    const int64_t within = divide(&line, deal.width), stretch = divide(&line, deal.per_line);
    const lane_places at = {line, stretch * deal.width.value * CHAIN_LANES + within,
                            deal.width.value, job.lines.length - 1};
    estimate x[CHAIN_LANES];
    run_chain(&job.chain, &job.lines, at, x, CHAIN_LANES);
    store_lanes(&job, at, x, CHAIN_LANES);
  }
}

/* A team takes a line: it passes over all terms, and then each member takes one run of the sample.
 * Both happen in one loop, so that the chain's long code exists once. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    fold_kernel(const reference_job argument, const int team) {
  static_assert((int)RUN_TERMS == CHAIN_LANES && (int)MOST_RUNS == BLOCK_THREADS, "a run a thread");
  __shared__ union {
    line_totals totals[BLOCK_THREADS];
    sample_counts counts[BLOCK_THREADS];
    double sample[BLOCK_THREADS * RUN_TERMS];
  } shared;
  const reference_job &job = in_place(argument);
  const bool maximum = job.fold.maximum;
  const int member = threadIdx.x & (team - 1), teams = BLOCK_THREADS / team;
  const int64_t length = job.lines.length, rounds = ceil_div(length, team * CHAIN_LANES);

  for (int64_t first = (int64_t)blockIdx.x * teams; first < job.lines.count;
       first += (int64_t)gridDim.x * teams) {
    const int64_t wanted = first + threadIdx.x / team, line = LESSER(wanted, job.lines.count - 1);
    line_totals t = empty_line(maximum);
    estimate x[CHAIN_LANES];
    int runs = 0;
    NOT_UNROLLED for (int64_t round = 0; round <= rounds; round++) {
      lane_places at = {line, round * team * CHAIN_LANES + member, team, length - 1};
      if (round == rounds) {
        merge_over_team(t, team, shared.totals, [=](line_totals *into, const line_totals *more) {
          merge_line(into, more, maximum);
        });
        runs = runs_of_line(&t);
        if (member >= runs) break;
        at.first = start_of_run(&t, runs, member);
        at.gap = 1;
      }
      run_chain(&job.chain, &job.lines, at, x, CHAIN_LANES);
      EACH_LANE(j, CHAIN_LANES)
        if (round < rounds && lane_counts(at, j))
          add_to_line(&t, x[j], place_of_lane(at, j), maximum);
    }

    sample_counts counts = {};
    if (!maximum) {
      double *sample = &shared.sample[(threadIdx.x - member) * RUN_TERMS];
      __syncthreads();
      EACH_LANE(j, RUN_TERMS) sample[member * RUN_TERMS + j] = x[j].value;
      __syncthreads();
      if (member < runs)
        count_run(&counts, sample, runs, member, x, tie_width(&t, &job.accumulator));
      merge_over_team(
          counts, team, shared.counts,
          [](sample_counts *into, const sample_counts *more) { merge_counts(into, more); });
    }
    if (member == 0 && wanted == line) finish_line(&job, line, &t, &counts);
  }
}

/* A block is a slot. */
static __global__ void __launch_bounds__(BLOCK_THREADS) judge_kernel(const reference_job argument) {
  static_assert((int)BUCKETS == BLOCK_THREADS, "a bucket a thread");
  __shared__ fit_sums shared[BLOCK_THREADS];
  __shared__ uint32_t buckets[BUCKETS];
  const reference_job &job = in_place(argument);
  fit_totals *slot = &job.judge.totals[blockIdx.x];
  if (threadIdx.x == 0) *slot = {};

  for (int64_t tile = blockIdx.x; tile < job.judge.tiles; tile += gridDim.x) {
    const judged_tile t = judged_tile_of(&job, tile);
    const unsigned width = (unsigned)ceil_div(t.columns, CHAIN_LANES);
    fit_sums sums = {};
    buckets[threadIdx.x] = 0;
    __syncthreads();
    NOT_UNROLLED for (unsigned n = threadIdx.x; n < t.rows * width; n += BLOCK_THREADS) {
      const int64_t row = t.row + n / width;
      const lane_places at = {t.item * job.judge.rows + row, t.column + n % width, width,
                              t.column + t.columns - 1};
      estimate x[CHAIN_LANES];
      run_chain(&job.chain, &job.lines, at, x, CHAIN_LANES);
      judge_lanes(&job, row, at, x, &sums, buckets, CHAIN_LANES);
    }
    __syncthreads();
    sums.alike = (double)buckets[threadIdx.x] * buckets[threadIdx.x];
    merge_over_team(sums, BLOCK_THREADS, shared,
                    [](fit_sums *into, const fit_sums *more) { merge_fit_sums(into, more); });
    if (threadIdx.x == 0) finish_tile(slot, &sums, tile, t);
  }
}

static devbuf_status start_map(queue *q, const reference_job &job) {
  const int64_t length = job.lines.length, width = LESSER(ceil_div(length, CHAIN_LANES), 64);
  const int64_t per_line = ceil_div(length, width * CHAIN_LANES);
  return launch(q, map_kernel, ceil_div(job.lines.count * per_line * width, BLOCK_THREADS),
                BLOCK_THREADS, job, {divisor_of(width), divisor_of(per_line)});
}

/* A team needs a member for each run of the sample. */
static devbuf_status start_fold(queue *q, const reference_job &job) {
  int team = 1;
  while (team < BLOCK_THREADS && team * team < job.lines.length) team *= 2;
  return launch(q, fold_kernel, ceil_div(job.lines.count, BLOCK_THREADS / team), BLOCK_THREADS, job,
                team);
}

devbuf_status gpu_reference(queue *q, const reference_job *job) {
  switch (job->stage) {
  case STAGE_MAP: return start_map(q, *job);
  case STAGE_FOLD: return start_fold(q, *job);
  default: return launch(q, judge_kernel, job->judge.slots, BLOCK_THREADS, *job);
  }
}
