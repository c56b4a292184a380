/* What the kernels that run a chain share: how they deal out lines, and merge what they find. */
#ifndef DEVICE_OPERATIONS_REFERENCE_TEAMS_H
#define DEVICE_OPERATIONS_REFERENCE_TEAMS_H

#include "runtime/queue.h"

#include "element/reference/reference.h"

/* Where there is work for many blocks, small ones spend less of their time merging. */
enum { SMALL_BLOCK = 64, RESIDENT = 2 };

static inline int64_t full_of_threads(queue *q) {
  return (int64_t)gpu_of(q)->multiprocessors * RESIDENT * BLOCK_THREADS;
}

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

/* ---- Folding ---- */

struct teams {
  int size, in_block;
  bool on_cuts; /* a team takes a cut of a line, and only stores its totals */

  __host__ __device__ int threads() const { return size * in_block; }
};

static __host__ DEVICE int64_t count_shares(const reference_job &job, bool on_cuts) {
  return job.lines.count * (on_cuts ? job.fold.cuts : 1);
}

/* Small teams spend the least on merging and finishing, so they are larger than `least` only if the
 * GPU would be idle. */
static inline teams plan_teams(queue *q, int64_t count, int64_t length, int64_t least, int lanes,
                               bool on_cuts) {
  const int64_t busy = full_of_threads(q);
  int size = 1;
  while (size < BLOCK_THREADS && (size < least || (size * count < busy && size * lanes < length)))
    size *= 2;
  return {size, GREATER(size, (int)SMALL_BLOCK) / size, on_cuts};
}

/* ---- Judging ---- */

static inline int threads_to_judge(queue *q, const reference_job &job) {
  return job.judge.tiles >= 8 * gpu_of(q)->multiprocessors ? SMALL_BLOCK : (int)BLOCK_THREADS;
}

/* Each block takes neighbouring tiles one by one, and leaves a part. */
template <class Shape>
static devbuf_status launch_judge(queue *q, void (*kernel)(reference_job, Shape, judge_totals *),
                                  const reference_job &job, Shape shape, int bytes) {
  const int threads = threads_to_judge(q, job);
  int resident = 0;
  HIP_TRY(hipOccupancyMaxActiveBlocksPerMultiprocessor(&resident, kernel, threads, bytes));
  const int64_t blocks =
      LESSER(LESSER(job.judge.tiles, GREATER(resident, 1) * gpu_of(q)->multiprocessors), MAX_PARTS);
  judge_totals *parts, *found = job.judge.found;
  TRY(find_room(q, blocks, &parts));
  TRY(launch_with_shared(q, kernel, blocks, threads, bytes, job, shape, parts));
  merge_at_wait(q, parts, blocks,
                [=](const judge_totals &part) { merge_judge_totals(found, &part); });
  return DEVBUF_OK;
}

/* In reference_light.hip. It leaves the totals of cuts to be merged. */
devbuf_status gpu_light_reference(queue *q, const reference_job &job);

#endif
