/* What every operation on views does around its job: choose who runs it, wait for other users of
 * the memory, and keep frozen buffers informed. */
#ifndef RUNTIME_RUNNER_H
#define RUNTIME_RUNNER_H

#include "device.h"
#include "shape/view.h"

static inline bool host_can_see(const devbuf_view *view) {
  return !is_gpu(view->device) || view->memory != DEVBUF_DEVICE_MEMORY;
}

/* The GPU of the first view in device memory, or of managed memory if it can reach all the views;
 * else the CPU. Never NULL. */
devbuf_device *runner_for(const devbuf_view *views, int count);

/* A GPU may not write parts of bytes in memory that the host can see, since that takes atomics. */
bool can_read(const devbuf_device *runner, const devbuf_view *view);
bool can_write(const devbuf_device *runner, const devbuf_view *view);

/* Waits for the views' devices, other than the runner. */
devbuf_status begin_operation(devbuf_device *runner, const devbuf_view *views, int count);

/* Waits for the runner if anyone else can see one of the views. */
devbuf_status end_operation(devbuf_device *runner, const devbuf_view *views, int count);

/* Call these around a write by devbuf, so that it neither counts as damage to a frozen buffer nor
 * hides earlier damage. If the first succeeds, the second must follow, with the write's status. */
devbuf_status before_write(const devbuf_view *view, bool *watched);
devbuf_status after_write(const devbuf_view *view, bool watched, devbuf_status status);

/* devbuf_copy for views that are valid, apart, and of one shape, and are all real or all complex.
 */
devbuf_status transfer(const devbuf_view *to, const devbuf_view *from, bool saturate);

/* Fills a valid view, and paints zones of the same memory on the way. */
devbuf_status run_fill(const devbuf_view *view, fill_job *job, const devbuf_shard *shard,
                       const zone *zones, int64_t count);

/* Checks a pattern, and works out the job's recipe. It leaves the generator alone. */
devbuf_status prepare_fill(fill_job *job, const devbuf_layout *layout, const devbuf_shard *shard,
                           const devbuf_pattern *pattern, const devbuf_rng *rng);

/* The diagonals that all the views store, within a triangle, in the whole tensor's coordinates. */
devbuf_status effective_band(const devbuf_view *views, int count, const devbuf_shard *shard,
                             devbuf_triangle triangle, devbuf_band *band);

bool is_random(const devbuf_pattern *pattern);

/* Counts a fill that succeeded. */
void advance_rng(const devbuf_pattern *pattern, devbuf_rng *rng);

/* The generator of this thread's latest random fill. */
devbuf_rng latest_rng(void);

#endif
