#include "fill.h"

devbuf_status fill_runs(backend_context *context, const fill_job &job) {
  int blocks;
  return with_fill(job, [&](const auto &op) { return walk_runs(context, job.space, op, &blocks); });
}
