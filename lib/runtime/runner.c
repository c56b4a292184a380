#include "runner.h"

static bool same_gpu(const devbuf_device *a, const devbuf_device *b) {
  return is_gpu(b) && a->info.vendor == b->info.vendor && a->info.index == b->info.index;
}

bool can_read(const devbuf_device *runner, const devbuf_view *view) {
  return is_gpu(runner) ? same_gpu(runner, view->device) && view->memory != DEVBUF_HOST_MEMORY
                        : host_can_see(view);
}

bool can_write(const devbuf_device *runner, const devbuf_view *view) {
  const bool needs_atomics = devbuf_type_bits(view->layout.type) < 8;
  return can_read(runner, view) && !(is_gpu(runner) && needs_atomics && host_can_see(view));
}

devbuf_device *runner_for(const devbuf_view *views, int count) {
  for (int v = 0; v < count; v++)
    if (!host_can_see(&views[v])) return views[v].device;
  devbuf_device *gpu = views[0].device;
  bool managed = is_gpu(gpu) && views[0].memory == DEVBUF_MANAGED_MEMORY;
  for (int v = 0; v < count && managed; v++) managed = can_write(gpu, &views[v]);
  return managed ? gpu : host_device();
}

devbuf_status begin_operation(devbuf_device *runner, const devbuf_view *views, int count) {
  for (int v = 0; v < count; v++)
    if (is_gpu(views[v].device) && views[v].device != runner)
      TRY(devbuf_synchronize(views[v].device));
  return DEVBUF_OK;
}

devbuf_status end_operation(devbuf_device *runner, const devbuf_view *views, int count) {
  for (int v = 0; v < count; v++)
    if (views[v].device != runner || host_can_see(&views[v])) return devbuf_synchronize(runner);
  return DEVBUF_OK;
}
