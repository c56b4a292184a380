#include "fill.h"

devbuf_status fill_runs(queue *q, const fill_job &job) {
  return with_fill(job, [&](const auto &op) { return walk_runs(q, job.space, op); });
}
