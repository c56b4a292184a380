#include "handle.h"

#include "base/lock.h"
#include "pool.h"

#include <stdlib.h>
#include <string.h>

/* The shares of a device's memory that the pool may keep during a test, and between tests. */
enum { BUSY_SHARE = 8, IDLE_SHARE = 32 };

devbuf_device *host_device(void) {
  static devbuf_device host = {.runtime = &cpu_runtime, .is_open = true};
  return &host;
}

static devbuf_device *reopen_handle(runtime *r) {
  lock_process();
  devbuf_device *device = r->handles;
  while (device && device->is_open) device = device->next;
  if (device) device->is_open = true;
  unlock_process();
  return device;
}

static devbuf_status add_handle(runtime *r, devbuf_device **device) {
  devbuf_device *made = malloc(sizeof *made);
  if (!made) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a device");
  *made = (devbuf_device){.runtime = r, .is_open = true, .lock = PTHREAD_MUTEX_INITIALIZER};
  const devbuf_status status = r->backend->open(r->info.index, &made->queue);
  if (status) {
    free(made);
    return status;
  }
  lock_process();
  made->next = r->handles;
  r->handles = *device = made;
  unlock_process();
  return DEVBUF_OK;
}

static devbuf_status set_pool_limit(devbuf_device *device) {
  runtime *r = device->runtime;
  if (!r->total_bytes) {
    int64_t available, total;
    TRY(measure_memory(device, &available, &total));
    r->total_bytes = total;
  }
  const char *pool = getenv("DEVBUF_POOL");
  device->pool_limit = pool && !strcmp(pool, "0") ? 0 : r->total_bytes / BUSY_SHARE;
  return DEVBUF_OK;
}

devbuf_status open_handle(const char *name, devbuf_device **device) {
  runtime *r;
  TRY(find_runtime(name, &r));
  devbuf_device *opened = reopen_handle(r);
  if (!opened) TRY(add_handle(r, &opened));
  const devbuf_status status = set_pool_limit(opened);
  if (status)
    opened->is_open = false;
  else
    *device = opened;
  return status;
}

void close_handle(devbuf_device *device) {
  shrink_pool(device, device->runtime->total_bytes / IDLE_SHARE);
  pthread_mutex_lock(&device->lock);
  device->stream = device->queue->stream = NULL;
  pthread_mutex_unlock(&device->lock);
  device->is_open = false;
}

const devbuf_device_info *devbuf_info(const devbuf_device *device) {
  return device ? &device->runtime->info : &cpu_runtime.info;
}
