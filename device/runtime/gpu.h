/* The HIP backend: its context, and how it calls the runtime. */
#ifndef DEVICE_RUNTIME_GPU_H
#define DEVICE_RUNTIME_GPU_H

#include "vendor.h"

#define __STDC_FORMAT_MACROS
extern "C" {
#include "base/status.h"
#include "job/backend.h"
}

enum { BLOCK_THREADS = 256, MAX_BLOCKS = 1 << 20, RESULT_BYTES = 2 << 20 };

struct gpu_queue : queue {
  int index, multiprocessors;
  char *results;   /* pinned; each block of a kernel stores its own, and the host merges them */
  uint32_t *map;   /* MAP_WORDS in device memory */
  hipError_t left; /* a user's unread error that a release may have wiped */
};

static inline gpu_queue *gpu_of(queue *q) {
  return static_cast<gpu_queue *>(q);
}
static inline hipStream_t stream_of(const queue *q) {
  return (hipStream_t)q->stream;
}

/* Turns the result of devbuf's own call into a status, and takes the error off the runtime's
 * record. */
devbuf_status status_of(hipError_t error, const char *call);
#define HIP_TRY(call) TRY(status_of(call, #call))

/* The kernel must loop over the grid, which may be smaller than `blocks`. */
template <class... Parameters>
static devbuf_status launch(queue *q, void (*kernel)(Parameters...), int64_t blocks, int threads,
                            const std::common_type_t<Parameters> &...arguments) {
  static_assert((sizeof(Parameters) + ...) <= 4000, "the arguments must fit in 4 KiB");
  void *pointers[] = {(void *)&arguments...};
  const dim3 grid((unsigned)LESSER(GREATER(blocks, 1), MAX_BLOCKS));
  return status_of(
      hipLaunchKernel((const void *)kernel, grid, dim3(threads), pointers, 0, stream_of(q)),
      "a launch");
}

devbuf_status gpu_synchronize(queue *q);
devbuf_status gpu_submit(queue *q, const any_job *jobs, int64_t count);
devbuf_status gpu_wait(queue *q, wait_scope scope);

static DEVICE int64_t first_thread(void) {
  return (int64_t)blockIdx.x * BLOCK_THREADS + threadIdx.x;
}
static DEVICE int64_t all_threads(void) {
  return (int64_t)gridDim.x * BLOCK_THREADS;
}

/* Merges a value over the block with merge(T *into, const T *more), and stores it for the host. */
template <class T, void (*MERGE)(T *, const T *)> struct merger {
  DEVICE T operator()(T a, const T &b) const {
    MERGE(&a, &b);
    return a;
  }
  static DEVICE void store(const T &value, T *results) {
    const T merged = block_reduce<BLOCK_THREADS>(value, merger());
    if (threadIdx.x == 0) results[blockIdx.x] = merged;
  }
};

static DEVICE void paint_zone(const zone &z) {
  const int64_t words = zone_words(&z), count = words * zone_runs(&z);
  for (int64_t n = first_thread(); n < count; n += all_threads()) {
    const int64_t run = count > words ? n / words : 0;
    paint_word(&z, run_start(&z, run), n - run * words);
  }
}

static inline int64_t zone_blocks(const zone &z) {
  return ceil_div(zone_words(&z) * zone_runs(&z), BLOCK_THREADS);
}

devbuf_status map_fenced(const gpu_queue *gpu, allocation *b);
void unmap_fenced(const allocation *b);

devbuf_status gpu_fill(queue *q, const fill_job *job);
devbuf_status gpu_copy(queue *q, const copy_job *job);
devbuf_status gpu_gemm(queue *q, const struct gemm_job *job);
devbuf_status gpu_paint(queue *q, const zone *zones, int64_t count);
devbuf_status gpu_scan(queue *q, const zone *zones, int64_t count, changes *found);
devbuf_status gpu_compare(queue *q, const compare_job *job, tally *result, uint32_t *map);
devbuf_status gpu_tally(gpu_queue *gpu, const compare_job &job, tally *sum, uint32_t *map);
devbuf_status gpu_sum_lines(queue *q, const norm_job *job, line_sum *sums, norm_result *result);
devbuf_status gpu_digest(queue *q, const space *walk, devbuf_digest *digest);

#endif
