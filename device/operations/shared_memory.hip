/* Leaves a pattern in all shared memory, for a later kernel that reads what it has not written. */
#include "runtime/gpu.h"

static __global__ BOUNDS(1) void shared_kernel(uint64_t pattern, int words) {
  extern __shared__ uint64_t shared[];
  for (int word = threadIdx.x; word < words; word += BLOCK_THREADS)
    ((volatile uint64_t *)shared)[word] = pattern; /* which nothing here reads */
}

/* Each block takes as much as a block may, so the blocks spread over the multiprocessors. One of
 * those may have room for two. */
devbuf_status gpu_paint_shared(queue *q, uint64_t pattern) {
  gpu_queue *gpu = gpu_of(q);
  if (!gpu->shared_bytes) {
    int bytes = 0;
    HIP_TRY(hipDeviceGetAttribute(&bytes, MOST_SHARED_BYTES, gpu->index));
    HIP_TRY(hipFuncSetAttribute((const void *)shared_kernel,
                                hipFuncAttributeMaxDynamicSharedMemorySize, bytes));
    gpu->shared_bytes = bytes;
  }
  return launch_with_shared(q, shared_kernel, 2 * gpu->multiprocessors, BLOCK_THREADS,
                            gpu->shared_bytes, pattern, gpu->shared_bytes / 8);
}
