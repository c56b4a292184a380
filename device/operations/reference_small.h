/* Judges a large batch of small matrices. Each is one tile, too small to share out, so a thread
 * takes all of it. */
#ifndef DEVICE_OPERATIONS_REFERENCE_SMALL_H
#define DEVICE_OPERATIONS_REFERENCE_SMALL_H

#include "runtime/queue.h"

#include "element/reference/reference.h"

#ifdef MAY_SPILL

enum { TILE_THREADS = 128, MOST_SMALL_ELEMENTS = 256, LEAST_SMALL_TILES = 8192 };

/* A count wraps only with the last element, and is not read again. The padding spreads the threads
 * over the banks. */
union own_buckets {
  uint8_t count[BUCKETS];
  uint4 packets[BUCKETS / sizeof(uint4) + 1];
};

static __global__ void __launch_bounds__(TILE_THREADS)
    small_judge_kernel(const reference_job argument, judge_totals *parts) {
  __shared__ own_buckets all_buckets[TILE_THREADS];
  own_buckets &buckets = all_buckets[threadIdx.x];
  const reference_job &job = in_place(argument);
  judge_totals found = empty_judge_totals();

  for (int64_t tile = (int64_t)blockIdx.x * TILE_THREADS + threadIdx.x; tile < job.judge.tiles;
       tile += (int64_t)gridDim.x * TILE_THREADS) {
    const judged_tile t = judged_tile_of(&job, tile);
    fit_sums sums = {};
    int count = 0, squares = 0;
    EACH_LANE(k, (int)(BUCKETS / sizeof(uint4))) buckets.packets[k] = make_uint4(0, 0, 0, 0);
    NOT_UNROLLED for (int row = 0; row < t.rows; row++)
        NOT_UNROLLED for (int column = 0; column < t.columns; column += CHAIN_LANES) {
      const lane_places at =
          places_before(t.line + row, t.column + column, 1, t.column + t.columns);
      estimates x;
      double got[CHAIN_LANES];
      int64_t bucket[CHAIN_LANES];
      run_chain(&job.chain, &job.lines, at, &x, CHAIN_LANES);
      meet_output(&job, t.row + row, at, &x, got, CHAIN_LANES);
      found.odd.skipped +=
          judge_and_sort(&job.judge, at, &x, got, &found.plain, &sums, bucket, CHAIN_LANES);
      EACH_LANE(j, CHAIN_LANES)
        if (bucket[j] < BUCKETS) count++, squares += 2 * buckets.count[bucket[j]]++ + 1;
    }
    sums.count = count, sums.alike = squares;
    finish_tile(&job, &found, &sums, t);
  }
  found = block_reduce<TILE_THREADS>(found, merger<judge_totals, merge_judge_totals>());
  if (threadIdx.x == 0) parts[blockIdx.x] = found;
}

static bool has_small_tiles(const reference_job *job) {
  const judge_part &p = job->judge;
  return p.tile_rows * p.tile_columns <= MOST_SMALL_ELEMENTS && p.tiles >= LEAST_SMALL_TILES;
}

static devbuf_status start_small_judge(queue *q, const reference_job *job) {
  const int64_t blocks =
      LESSER(ceil_div(job->judge.tiles, TILE_THREADS), 4 * gpu_of(q)->multiprocessors);
  judge_totals *parts, *found = job->judge.found;
  TRY(find_room(q, blocks, &parts));
  TRY(launch(q, small_judge_kernel, blocks, TILE_THREADS, *job, parts));
  merge_at_wait(q, parts, blocks,
                [=](const judge_totals &part) { merge_judge_totals(found, &part); });
  return DEVBUF_OK;
}

#endif

#endif
