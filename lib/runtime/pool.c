#include "pool.h"

#include "base/lock.h"

#include <string.h>

static _Atomic(reclaimer *) the_reclaimer;

void set_reclaimer(reclaimer *reclaim) {
  the_reclaimer = reclaim;
}

static devbuf_device *allocator_of(devbuf_device *device, const allocation *memory) {
  return memory->memory == DEVBUF_HOST_MEMORY ? host_device() : device;
}

static allocation remove_entry(runtime *r, int i) {
  const allocation removed = r->pool[i];
  memmove(&r->pool[i], &r->pool[i + 1], (size_t)(--r->pooled - i) * sizeof removed);
  r->pooled_bytes -= removed.bytes;
  return removed;
}

void shrink_pool(devbuf_device *device, int64_t keep) {
  runtime *r = device->runtime;
  for (;;) {
    lock_process();
    const allocation oldest = r->pooled_bytes > keep ? remove_entry(r, 0) : (allocation){0};
    unlock_process();
    if (!oldest.base) return;
    release_memory(allocator_of(device, &oldest), &oldest);
  }
}

int64_t pooled_bytes(const devbuf_device *device) {
  lock_process();
  const int64_t bytes = device->runtime->pooled_bytes;
  unlock_process();
  return bytes;
}

void reclaim_memory(devbuf_device *device) {
  lock_process();
  devbuf_device *handle = device->runtime->handles;
  unlock_process();
  for (; handle && the_reclaimer; handle = handle->next) the_reclaimer(handle);
  shrink_pool(device, 0);
}

/* Less than a third of it may be to spare. */
static bool suits(const allocation *pooled, const allocation *wanted) {
  const int64_t spare = pooled->bytes - wanted->bytes;
  return pooled->memory == wanted->memory && pooled->fenced == wanted->fenced &&
         pooled->across_line == wanted->across_line && spare >= 0 &&
         spare <= GREATER(LESSER(wanted->bytes / 2, 64 << 20), pooled->page);
}

/* Takes the newest, which is the likeliest to be in a cache. */
static bool reuse(runtime *r, allocation *wanted) {
  lock_process();
  int i = r->pooled - 1;
  while (i >= 0 && !suits(&r->pool[i], wanted)) i--;
  if (i >= 0) *wanted = remove_entry(r, i);
  unlock_process();
  return i >= 0;
}

static devbuf_status find_memory(devbuf_device *device, allocation *wanted) {
  if (device->pool_limit && reuse(device->runtime, wanted)) return DEVBUF_OK;
  devbuf_device *allocator = allocator_of(device, wanted);
  const devbuf_status status = allocate_memory(allocator, wanted);
  if (status != DEVBUF_OUT_OF_MEMORY) return status;
  reclaim_memory(device);
  if (is_gpu(device) && wanted->memory != DEVBUF_DEVICE_MEMORY) reclaim_memory(host_device());
  return allocate_memory(allocator, wanted);
}

devbuf_status take_memory(devbuf_device *device, allocation *memory) {
  allocation wanted = *memory;
  wanted.bytes = round_up(GREATER(wanted.bytes, 1), 256);
  TRY(find_memory(device, &wanted));
  *memory = wanted;
  device->taken_bytes += wanted.bytes;
  return DEVBUF_OK;
}

void give_memory(devbuf_device *device, allocation *memory) {
  if (!memory->base) return;
  runtime *r = device->runtime;
  allocation surplus = *memory;
  device->taken_bytes -= memory->bytes;
  if (memory->bytes <= device->pool_limit) {
    shrink_pool(device, device->pool_limit - memory->bytes);
    lock_process();
    surplus = r->pooled == POOL_SLOTS ? remove_entry(r, 0) : (allocation){0};
    r->pool[r->pooled++] = *memory;
    r->pooled_bytes += memory->bytes;
    unlock_process();
  }
  if (surplus.base) release_memory(allocator_of(device, &surplus), &surplus);
  *memory = (allocation){0};
}
