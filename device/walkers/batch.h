/* A batch: small jobs that follow each other in a list, and share one launch. Each job counts its
 * work in tiles and gets blocks in proportion. Job j has those from first_block[j] to before
 * first_block[j + 1]. */
#ifndef DEVICE_WALKERS_BATCH_H
#define DEVICE_WALKERS_BATCH_H

#include "runtime/queue.h"

enum { BATCH_RESIDENT = 3 };

static inline int resident_blocks(queue *q) {
  return BATCH_RESIDENT * gpu_of(q)->multiprocessors;
}

/* Job j has tiles_of(j). A few large jobs get no more blocks than the GPU holds `at_once`, and
 * many jobs at most one more each. */
template <class Tiles>
static void deal_blocks(int at_once, int jobs, Tiles tiles_of, int *first_block) {
  const int for_rounding = LESSER(jobs, at_once / 8);
  int64_t tiles = 0;
  for (int j = 0; j < jobs; j++) tiles += tiles_of(j);
  const int64_t each = ceil_div(tiles, at_once - for_rounding);
  first_block[0] = 0;
  for (int j = 0; j < jobs; j++)
    first_block[j + 1] = first_block[j] + (int)ceil_div(tiles_of(j), each);
}

/* This block takes every `step`-th tile of its job, from `first` on. */
struct batch_place {
  int job, first, step;
};

/* Every job has a block, so where most have just one there is little left to search. */
static DEVICE batch_place place_in_batch(const int *first_block, int jobs) {
  const int block = blockIdx.x, extra = gridDim.x - jobs;
  int low = GREATER(block - extra, 0), high = LESSER(block, jobs - 1);
  while (low < high) {
    const int middle = (low + high + 1) / 2;
    if (first_block[middle] <= block)
      low = middle;
    else
      high = middle - 1;
  }
  return {low, block - first_block[low], first_block[low + 1] - first_block[low]};
}

#endif
