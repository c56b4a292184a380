/* Starts jobs, and waits for their results. */
#include "queue.h"

#include <new>

static devbuf_status start(queue *q, const any_job *jobs, int64_t left, int *taken) {
  const any_job &j = jobs[0];
  switch (j.kind) {
  case JOB_PAINT:
  case JOB_SCAN:
  case JOB_CHECKSUM: return gpu_zones(q, jobs, left, taken);
  case JOB_FILL:
  case JOB_PAINT_SHARED: return gpu_fills(q, jobs, left, taken);
  case JOB_COPY: return gpu_copy(q, j.copy);
  case JOB_COMPARE: return gpu_compare(q, j.compare, j.result.findings);
  case JOB_NORM: return gpu_norm(q, j.norm, j.result.norms);
  case JOB_SPREAD: return gpu_spread(q, j.spread, j.result.spread);
  case JOB_DIGEST: return gpu_digest(q, j.digest, j.result.hash);
  case JOB_REFERENCE: return gpu_reference(q, j.reference);
  case JOB_PRODUCT: return gpu_product(q, j.product);
  case JOB_GEMM: return gpu_gemm(q, j.gemm);
  case JOB_GEMM_CHECKSUM: return gpu_gemm_checksum(q, j.gemm_checksum, j.result.gemm);
  case JOB_SCALING: return gpu_scaling(q, j.scaling);
  default: return FAIL(DEVBUF_UNSUPPORTED, "the module has no job of kind %d", (int)j.kind);
  }
}

devbuf_status gpu_submit(queue *q, const any_job *jobs, int64_t count) try {
  for (int64_t done = 0; done < count;) {
    int taken = 1;
    TRY(start(q, jobs + done, count - done, &taken));
    done += taken;
  }
  return DEVBUF_OK;
} catch (const std::bad_alloc &) {
  return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to note a job's result");
}

devbuf_status gpu_wait(queue *q, wait_scope scope) {
  gpu_queue *gpu = gpu_of(q);
  TRY(scope == THE_STREAM ? status_of(hipStreamSynchronize(stream_of(q)), "a wait for the stream")
                          : status_of(hipDeviceSynchronize(), "a wait for the device"));
  for (const auto &deliver : gpu->deliveries) deliver();
  gpu->deliveries.clear();
  gpu->arena_used = 0; /* only now, since after a failed wait kernels may still write there */
  return DEVBUF_OK;
}
