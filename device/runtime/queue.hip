/* Starts jobs, and waits for their results. */
#include "gpu.h"

devbuf_status gpu_synchronize(queue *q) {
  return status_of(hipStreamSynchronize(stream_of(q)), "a wait for the stream");
}

static devbuf_status start(queue *q, const any_job &j) {
  switch (j.kind) {
  case JOB_FILL: return gpu_fill(q, j.fill);
  case JOB_COPY: return gpu_copy(q, j.copy);
  case JOB_PAINT: return gpu_paint(q, j.zone, 1);
  case JOB_SCAN: return gpu_scan(q, j.zone, 1, j.result.changes);
  case JOB_COMPARE:
    return gpu_compare(q, j.compare, &j.result.findings->tally, j.result.findings->map);
  case JOB_NORM: return gpu_sum_lines(q, j.norm, j.norm->sums, j.result.norms);
  case JOB_DIGEST: return gpu_digest(q, j.digest, j.result.hash);
  case JOB_GEMM: return gpu_gemm(q, j.gemm);
  default: return FAIL(DEVBUF_UNSUPPORTED, "the module has no job of kind %d", (int)j.kind);
  }
}

devbuf_status gpu_submit(queue *q, const any_job *jobs, int64_t count) {
  for (int64_t i = 0; i < count; i++) TRY(start(q, jobs[i]));
  return DEVBUF_OK;
}

devbuf_status gpu_wait(queue *q, wait_scope scope) {
  return scope == THE_STREAM ? gpu_synchronize(q)
                             : status_of(hipDeviceSynchronize(), "a wait for the device");
}
