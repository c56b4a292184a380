/* The stages of a reference that run a chain: storing it, reducing its lines, and judging by it. */
#include "reference_chains.h"
#include "reference_small.h"
#include "runtime/queue.h"

/* Where there is work for many blocks, small ones spend less of their time merging. */
enum { SMALL_BLOCK = 64, RESIDENT = 2 };

static DEVICE void *shared_room(void) {
  extern __shared__ double2 room[];
  return room;
}

/* Merges a value over each team of `size` neighbouring threads, and gives all of them the result.
 * The block's shared room must hold a value for each thread. */
template <class T, class Merge>
static DEVICE void merge_over_team(T &value, int size, Merge merge) {
  T *shared = (T *)shared_room();
  const int member = threadIdx.x & (size - 1);
  __syncthreads();
  shared[threadIdx.x] = value;
  NOT_UNROLLED for (int half = size / 2; half; half /= 2) {
    __syncthreads();
    if (member >= half) continue;
    merge(&value, &shared[threadIdx.x + half]);
    shared[threadIdx.x] = value;
  }
  __syncthreads();
  value = shared[threadIdx.x - member];
}

/* The lanes of member `member` among `width` threads, which share the places from `first` on. */
template <class Chain>
static DEVICE lane_places places_of(int64_t line, int64_t first, int member, int width,
                                    int64_t end) {
  return Chain::SIDE_BY_SIDE ? places_before(line, first + member * CHAIN_LANES, 1, end)
                             : places_before(line, first + member, width, end);
}

/* ---- Storing values or limits ---- */

/* A line is dealt out in stretches, each to `width` threads. */
struct stretches {
  divisor width, per_line;
};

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
        places_before(line, stretch * width * CHAIN_LANES + within, width, job.lines.length);
    if (!at.count) continue;
    estimates x;
    run_chain(&job.chain, &job.lines, at, &x, CHAIN_LANES);
    if (parts)
      limit_lanes(&job, at, &x, &counts, CHAIN_LANES);
    else
      map_lanes(&job, at, &x, CHAIN_LANES);
  }
  if (parts) merger<odd_counts, merge_odd_counts>::store(counts, parts);
}

static devbuf_status start_map(queue *q, const reference_job &job) {
  const int64_t length = job.lines.length, width = LESSER(ceil_div(length, CHAIN_LANES), 32);
  const stretches deal = {divisor_of(width), divisor_of(ceil_div(length, width * CHAIN_LANES))};
  const int64_t blocks = ceil_div(job.lines.count * deal.per_line.value * width, BLOCK_THREADS);
  if (job.stage == STAGE_MAP)
    return launch(q, map_kernel, blocks, BLOCK_THREADS, job, deal, nullptr);
  const int64_t count = LESSER(blocks, MAX_PARTS);
  odd_counts *parts, *found = &job.judge.found->odd;
  TRY(find_room(q, count, &parts));
  TRY(launch(q, map_kernel, count, BLOCK_THREADS, job, deal, parts));
  merge_at_wait(q, parts, count, [=](const odd_counts &part) { merge_odd_counts(found, &part); });
  return DEVBUF_OK;
}

/* ---- Folding ---- */

struct teams {
  int size, in_block;
  bool on_cuts; /* a team takes a cut of a line, and only stores its totals */
};

/* Each member has shared memory for its part of the table of ties, which also serves to merge. */
enum { RUNS_EACH = 4, MEMBER_BYTES = RUNS_EACH * WORDS_FOR_RUN * sizeof(uint32_t) };

/* The members of the team take the runs of the line's sample by turns. */
template <class Chain>
static DEVICE sample_counts sample_line(const Chain &chain, int slot, int64_t line,
                                        const line_totals &t, teams team) {
  const int member = threadIdx.x & (team.size - 1), runs = runs_of_line(&t);
  uint32_t *table = (uint32_t *)((char *)shared_room() + slot * team.size * MEMBER_BYTES);
  __syncthreads();
  for (int k = member; k < runs * WORDS_FOR_RUN; k += team.size) table[k] = 0;
  __syncthreads();
  sample_counts counts = {};
  const double width = tie_width(&t, &chain.job.accumulator);
  NOT_UNROLLED for (int run = member; run < runs; run += team.size) {
    estimates x;
    chain.run(slot, {line, start_of_run(&t, runs, run), 1, RUN_TERMS}, &x, RUN_TERMS);
    chain.settle(&x, RUN_TERMS);
    count_run(&counts, table, runs * WORDS_FOR_RUN, x.value, x.deviation, width);
  }
  merge_over_team(counts, team.size,
                  [](sample_counts *into, const sample_counts *more) { merge_counts(into, more); });
  return counts;
}

/* A team takes a line: it passes over all terms, and then over a sample. */
template <class Chain>
static __global__ BOUNDS(RESIDENT) void fold_kernel(const reference_job argument,
                                                    const teams team) {
  const reference_job &job = in_place(argument);
  const Chain chain(job, (char *)shared_room() + team.size * team.in_block * MEMBER_BYTES);
  const fold_part &f = job.fold;
  const bool maximum = f.maximum, merges_cuts = f.of_cuts && !team.on_cuts;
  const int member = threadIdx.x & (team.size - 1), stretch = team.size * CHAIN_LANES;
  const int slot = threadIdx.x / team.size;
  const int64_t count = job.lines.count * (team.on_cuts ? f.cuts : 1);

  for (int64_t first = (int64_t)blockIdx.x * team.in_block; first < count;
       first += (int64_t)gridDim.x * team.in_block) {
    const int64_t wanted = first + slot, share = LESSER(wanted, count - 1);
    const int64_t line = team.on_cuts ? share / f.cuts : share;
    const int64_t begin = team.on_cuts ? (share - line * f.cuts) * f.cut_length : 0;
    const int64_t end = merges_cuts ? 0 : LESSER(begin + f.cut_length, job.lines.length);
    if (!member) chain.prepare(slot, line);
    __syncthreads();

    line_totals t = empty_line(maximum);
    NOT_UNROLLED for (int cut = member; merges_cuts && cut < f.cuts; cut += team.size)
        merge_line(&t, &f.of_cuts[line * f.cuts + cut], maximum);
    NOT_UNROLLED for (int64_t place = begin; place < end; place += stretch) {
      const lane_places at = places_of<Chain>(line, place, member, team.size, end);
      if (!at.count) break;
      if (at.first + 2 * stretch < end) chain.foresee(slot, at.first + 2 * stretch);
      estimates x;
      chain.run(slot, at, &x, CHAIN_LANES);
      chain.settle(&x, CHAIN_LANES);
      fold_lanes(&job, &t, at, &x, CHAIN_LANES);
    }
    merge_over_team(t, team.size, [=](line_totals *into, const line_totals *more) {
      merge_line(into, more, maximum);
    });

    sample_counts counts = {};
    if (!maximum && !team.on_cuts) counts = sample_line(chain, slot, line, t, team);
    if (member || wanted != share) continue;
    if (team.on_cuts)
      f.of_cuts[share] = t;
    else
      finish_line(&job, line, &t, &counts);
  }
}

/* Small teams spend the least on merging and finishing. They are as large as shared memory needs
 * them to be, and larger if the GPU would be idle. */
template <class Chain>
static devbuf_status start_teams(queue *q, const reference_job &job, bool on_cuts) {
  static_assert(MEMBER_BYTES >= GREATER(sizeof(line_totals), sizeof(sample_counts)), "room");
  const int64_t count = job.lines.count * (on_cuts ? job.fold.cuts : 1);
  const int64_t length = on_cuts ? job.fold.cut_length : job.lines.length;
  const int64_t busy = (int64_t)gpu_of(q)->multiprocessors * RESIDENT * BLOCK_THREADS;
  int size = 1;
  while (size < BLOCK_THREADS && (size * RUNS_EACH < runs_in(length) ||
                                  (size * count < busy && size * CHAIN_LANES < length)))
    size *= 2;
  const int threads = GREATER(size, SMALL_BLOCK), in_block = threads / size;
  return launch_with_shared(q, fold_kernel<Chain>, ceil_div(count, in_block), threads,
                            threads * MEMBER_BYTES + in_block * Chain::bytes_for(job), job,
                            {size, in_block, on_cuts});
}

template <class Chain> static devbuf_status start_fold(queue *q, const reference_job &job) {
  if (job.fold.of_cuts) TRY(start_teams<Chain>(q, job, true));
  return start_teams<Chain>(q, job, false);
}

/* ---- Judging ---- */

/* A block takes neighbouring tiles one by one, and of each a band of rows at a time. */
template <class Chain>
static __global__ BOUNDS(RESIDENT) void judge_kernel(const reference_job argument,
                                                     const int threads, judge_totals *parts) {
  __shared__ judge_totals found; /* for thread 0 */
  __shared__ uint32_t buckets[BUCKETS + 1];
  const reference_job &job = in_place(argument);
  const Chain chain(job, (fit_sums *)shared_room() + threads);
  plain_totals plain = empty_judge_totals().plain;
  const int band = Chain::BAND ? LESSER(Chain::BAND, threads) : INT16_MAX;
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
    NOT_UNROLLED for (int top = 0; top < t.rows; top += band) {
      const unsigned rows = LESSER(t.rows - top, band);
      if (top) __syncthreads();
      if (threadIdx.x < rows) {
        const bool has_rows = tile > begin && t.column && t.rows <= band;
        if (!has_rows) chain.prepare(threadIdx.x, t.line + top + threadIdx.x);
        /* The middle and the end of the next tile, and of this one unless the last asked for it. */
        NOT_UNROLLED for (int half = has_rows ? 3 : 1; half <= 4; half++) {
          const int64_t place = t.column + half * t.columns / 2 - 1;
          if (place < job.lines.length) chain.foresee(threadIdx.x, place);
        }
      }
      __syncthreads();
      unsigned member = threadIdx.x % width;
      NOT_UNROLLED for (unsigned slot = threadIdx.x / width; slot < rows; slot += rows_on) {
        const lane_places at =
            places_of<Chain>(t.line + top + slot, t.column, member, width, t.column + t.columns);
        estimates x;
        double got[CHAIN_LANES];
        chain.meet(slot, t.row + top + slot, at, &x, got);
        skipped += judge_lanes(&job.judge, at, &x, got, &plain, &sums, buckets, CHAIN_LANES);
        member += members_on;
        if (member >= width) member -= width, slot++;
      }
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

template <class Chain> static devbuf_status start_judge(queue *q, const reference_job &job) {
  static_assert(sizeof(fit_sums) >= sizeof(plain_totals), "room");
  const int64_t tiles = job.judge.tiles, multiprocessors = gpu_of(q)->multiprocessors;
  const int threads = tiles >= 8 * multiprocessors ? SMALL_BLOCK : (int)BLOCK_THREADS;
  const int bytes =
      threads * sizeof(fit_sums) + LESSER(Chain::BAND, threads) * Chain::bytes_for(job);
  int resident = 0;
  HIP_TRY(
      hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, judge_kernel<Chain>, threads, bytes));
  const int64_t blocks = LESSER(LESSER(tiles, GREATER(resident, 1) * multiprocessors), MAX_PARTS);
  judge_totals *parts, *found = job.judge.found;
  TRY(find_room(q, blocks, &parts));
  TRY(launch_with_shared(q, judge_kernel<Chain>, blocks, threads, bytes, job, threads, parts));
  merge_at_wait(q, parts, blocks,
                [=](const judge_totals &part) { merge_judge_totals(found, &part); });
  return DEVBUF_OK;
}

template <class Chain> static devbuf_status start_with(queue *q, const reference_job &job) {
  return job.stage == STAGE_FOLD ? start_fold<Chain>(q, job) : start_judge<Chain>(q, job);
}

devbuf_status gpu_reference(queue *q, const reference_job *job) {
  if (job->stage == STAGE_MAP || job->stage == STAGE_LIMIT) return start_map(q, *job);
#ifdef MAY_SPILL
  if (job->stage == STAGE_JUDGE && has_small_tiles(job)) return start_small_judge(q, job);
#endif
#ifndef __HIP__ /* its packets are made for eight lanes */
  if (light_chain<false>::suits(*job)) return start_with<light_chain<false>>(q, *job);
#endif
  if (light_chain<true>::suits(*job)) return start_with<light_chain<true>>(q, *job);
  return start_with<any_chain>(q, *job);
}
