/* One kind of job on each of many zones. */
#include "ops.h"

typedef devbuf_status list_taker(devbuf_device *device, const any_job *jobs, int64_t count);

/* `take_last` is given the last list. */
static devbuf_status in_lists(devbuf_device *runner, job_kind kind, const zone *zones,
                              int64_t count, void *result, list_taker *take_last) {
  enum { AT_ONCE = 256 };
  any_job jobs[AT_ONCE];
  for (int64_t done = 0; done < count; done += AT_ONCE) {
    const int64_t now = LESSER(count - done, AT_ONCE);
    for (int64_t z = 0; z < now; z++)
      jobs[z] = (any_job){kind, .zone = &zones[done + z], .result.any = result};
    TRY((done + now == count ? take_last : submit)(runner, jobs, now));
  }
  return DEVBUF_OK;
}

devbuf_status paint_zones(devbuf_device *runner, const zone *zones, int64_t count) {
  return in_lists(runner, JOB_PAINT, zones, count, NULL, submit);
}

devbuf_status postpone_checksum(devbuf_device *runner, const zone *zones, int64_t count,
                                devbuf_digest *sum) {
  return in_lists(runner, JOB_CHECKSUM, zones, count, sum, postpone);
}

devbuf_status run_on_zones(devbuf_device *runner, job_kind kind, const zone *zones, int64_t count,
                           void *result) {
  return in_lists(runner, kind, zones, count, result, run_jobs);
}
