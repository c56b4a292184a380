#include "pool.h"

#include "buffer/buffer.h"

#include <string.h>

static devbuf_device *allocator_of(devbuf_device *device, const block *b) {
  return b->memory == DEVBUF_HOST_MEMORY ? host_device() : device;
}

static block remove_block(devbuf_device *device, int i) {
  const block removed = device->pool[i];
  memmove(&device->pool[i], &device->pool[i + 1], (size_t)(--device->pooled - i) * sizeof removed);
  device->pooled_bytes -= removed.bytes;
  return removed;
}

static void release_block(devbuf_device *device, block b) {
  devbuf_device *allocator = allocator_of(device, &b);
  allocator->backend->release(allocator->context, &b);
}

void empty_pool(devbuf_device *device, int64_t keep) {
  while (device->pooled && device->pooled_bytes > keep)
    release_block(device, remove_block(device, 0));
}

/* The newest block that fits with less than half of it to spare. */
static bool reuse(devbuf_device *device, block *wanted) {
  for (int i = device->pooled; i--;) {
    const block *b = &device->pool[i];
    if (b->memory == wanted->memory && b->fenced == wanted->fenced && b->bytes >= wanted->bytes &&
        b->bytes - wanted->bytes <= GREATER(LESSER(wanted->bytes / 2, 64 << 20), b->page)) {
      *wanted = remove_block(device, i);
      return true;
    }
  }
  return false;
}

/* Freed buffers wait for the user's next check, which then costs no extra wait, unless they pile
 * up. */
static devbuf_status find_block(devbuf_device *device, block *wanted) {
  if (reuse(device, wanted)) return DEVBUF_OK;
  if (device->freed_count >= 32 || device->freed_bytes > device->pool_limit / 8) {
    TRY(recycle_freed(device));
    if (reuse(device, wanted)) return DEVBUF_OK;
  }
  devbuf_device *allocator = allocator_of(device, wanted);
  const devbuf_status status = allocator->backend->allocate(allocator->context, wanted);
  if (status != DEVBUF_OUT_OF_MEMORY) return status;
  TRY(devbuf_trim(device));
  return allocator->backend->allocate(allocator->context, wanted);
}

devbuf_status take_block(devbuf_device *device, block *b) {
  block wanted = *b;
  wanted.bytes = ceil_div(GREATER(b->bytes, 1), 256) * 256;
  lock_device(device);
  const devbuf_status status = find_block(device, &wanted);
  if (!status) {
    *b = wanted;
    device->taken_bytes += b->bytes;
  }
  return unlock_device(device, status);
}

void give_block(devbuf_device *device, const block *b) {
  if (!b->base) return;
  lock_device(device);
  device->taken_bytes -= b->bytes;
  if (b->bytes > device->pool_limit) {
    release_block(device, *b);
  } else {
    if (device->pooled == POOL_BLOCKS) release_block(device, remove_block(device, 0));
    empty_pool(device, device->pool_limit - b->bytes);
    device->pool[device->pooled++] = *b;
    device->pooled_bytes += b->bytes;
  }
  unlock_device(device, DEVBUF_OK);
}
