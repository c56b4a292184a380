/* Painting and scanning zones, a batch of them in each launch. */
#include "runtime/gpu.h"

enum { BATCH_ZONES = 24, BATCH_BLOCKS = 4096 };

struct zone_batch {
  int count, blocks_each;
  zone at[BATCH_ZONES];
};

static zone_batch batch_of(const zone *zones, int64_t left) {
  zone_batch batch;
  batch.count = (int)LESSER(left, BATCH_ZONES);
  batch.blocks_each = 1;
  for (int z = 0; z < batch.count; z++) {
    batch.at[z] = zones[z];
    const int blocks = (int)LESSER(ceil_div(zone_blocks(zones[z]), 4), BATCH_BLOCKS / batch.count);
    batch.blocks_each = GREATER(batch.blocks_each, blocks);
  }
  return batch;
}

static __global__ __launch_bounds__(BLOCK_THREADS) void paint_kernel(const zone_batch zones) {
  const zone_batch &batch = in_place(zones);
  for (int z = 0; z < batch.count; z++) paint_zone(batch.at[z]);
}

/* The results start as zeros, and only a block that finds damage stores its own. */
static __global__ __launch_bounds__(BLOCK_THREADS) void scan_kernel(const zone_batch zones,
                                                                    changes *results) {
  const zone_batch &batch = in_place(zones);
  const zone &z = batch.at[blockIdx.x / batch.blocks_each];
  const int64_t words = zone_words(&z), count = words * zone_runs(&z);
  changes found = {0, 0};
  for (int64_t n = blockIdx.x % batch.blocks_each * BLOCK_THREADS + threadIdx.x; n < count;
       n += batch.blocks_each * BLOCK_THREADS) {
    const int64_t run = count > words ? n / words : 0;
    scan_word(&z, run_start(&z, run), n - run * words, &found);
  }
  if (__syncthreads_or(found.bytes != 0)) merger<changes, merge_changes>::store(found, results);
}

devbuf_status gpu_paint(queue *q, const zone *zones, int64_t count) {
  for (int64_t done = 0; done < count; done += BATCH_ZONES) {
    const zone_batch batch = batch_of(zones + done, count - done);
    TRY(launch(q, paint_kernel, batch.count * batch.blocks_each, BLOCK_THREADS, batch));
  }
  return DEVBUF_OK;
}

/* Launches batches until their results fill the room for them, then waits once. */
devbuf_status gpu_scan(queue *q, const zone *zones, int64_t count, changes *found) {
  changes *const results = (changes *)gpu_of(q)->results;
  const changes *const last = results + RESULT_BYTES / sizeof(changes) - BATCH_BLOCKS;
  for (int64_t launched = 0, merged = 0; merged < count;) {
    for (changes *next = results; launched < count && next <= last; launched += BATCH_ZONES) {
      const zone_batch batch = batch_of(zones + launched, count - launched);
      const int blocks = batch.count * batch.blocks_each;
      memset(next, 0, blocks * sizeof *next);
      TRY(launch(q, scan_kernel, blocks, BLOCK_THREADS, batch, next));
      next += blocks;
    }
    TRY(gpu_synchronize(q));
    for (const changes *next = results; merged < launched; merged += BATCH_ZONES) {
      const zone_batch batch = batch_of(zones + merged, count - merged);
      for (int k = 0; k < batch.count * batch.blocks_each; k++)
        merge_changes(&found[merged + k / batch.blocks_each], next++);
    }
  }
  return DEVBUF_OK;
}
