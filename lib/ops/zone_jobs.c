/* One kind of job on each of many zones. */
#include "ops.h"

static devbuf_status in_lists(devbuf_device *runner, job_kind kind, const zone *zones,
                              int64_t count, void *result, bool waits) {
  enum { AT_ONCE = 256 };
  any_job jobs[AT_ONCE];
  for (int64_t done = 0; done < count; done += AT_ONCE) {
    const int64_t now = LESSER(count - done, AT_ONCE);
    for (int64_t z = 0; z < now; z++)
      jobs[z] = (any_job){kind, .zone = &zones[done + z], .result.any = result};
    TRY((waits && done + now == count ? run_jobs : submit)(runner, jobs, now));
  }
  return DEVBUF_OK;
}

devbuf_status submit_on_zones(devbuf_device *runner, job_kind kind, const zone *zones,
                              int64_t count, void *result) {
  return in_lists(runner, kind, zones, count, result, false);
}

devbuf_status run_on_zones(devbuf_device *runner, job_kind kind, const zone *zones, int64_t count,
                           void *result) {
  return in_lists(runner, kind, zones, count, result, true);
}
