/* Device, pinned and managed memory. */
#include "module.h"

devbuf_status measure_memory(queue *, int64_t *available, int64_t *total) {
  size_t free_bytes, total_bytes;
  HIP_TRY(hipMemGetInfo(&free_bytes, &total_bytes));
  *available = (int64_t)free_bytes;
  *total = (int64_t)total_bytes;
  return DEVBUF_OK;
}

devbuf_status allocate_memory(queue *q, allocation *b) {
  int64_t available = 0, total = INT64_MAX;
  /* Managed memory would be promised, and pinned memory would be tried page by page. */
  if (b->bytes > INT64_C(1) << 32) TRY(measure_memory(q, &available, &total));
  void *base = nullptr;
  const size_t bytes = (size_t)b->bytes;
  const devbuf_status status =
      b->bytes > total ? DEVBUF_OUT_OF_MEMORY
      : b->fenced
          ? map_fenced(gpu_of(q), b)
          : status_of(b->memory == DEVBUF_PINNED_MEMORY ? hipHostMalloc(&base, bytes, PINNED_FLAGS)
                      : b->memory == DEVBUF_MANAGED_MEMORY ? hipMallocManaged(&base, bytes)
                                                           : hipMalloc(&base, bytes),
                      "an allocation");
  if (!b->fenced) b->base = (char *)base;
  if (status != DEVBUF_OUT_OF_MEMORY) return status;
  TRY(measure_memory(q, &available, &total));
  return FAIL(DEVBUF_OUT_OF_MEMORY,
              "out of memory for %" PRId64 " bytes; the GPU has %" PRId64 " free of %" PRId64,
              b->bytes, available, total);
}

void release_memory(const allocation *b) {
  if (b->fenced)
    unmap_fenced(b);
  else
    ignore(b->memory == DEVBUF_PINNED_MEMORY ? hipHostFree(b->base) : hipFree(b->base));
}
