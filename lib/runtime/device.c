/* Finding, opening and closing devices. */
#include "buffer/buffer.h"
#include "cpu/cpu.h"
#include "pool.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_DEVICES = 64 };

devbuf_device *host_device(void) {
  static devbuf_device host = {.backend = &cpu_backend,
                               .info = {.name = "cpu", .model = "host"},
                               .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
  return &host;
}

/* A vendor's devices. If its driver is loaded and its module cannot serve, that is one device with
 * a problem. With no devices, `why` says what was tried. */
static int list_vendor(devbuf_vendor vendor, devbuf_device_info *devices, int capacity, char *why,
                       size_t size) {
  const char *problem;
  const backend *b = find_backend(vendor, &problem);
  int count = 0;
  const bool served = b && b->enumerate(devices, capacity, &count) == DEVBUF_OK;
  snprintf(why, size, "%s", served ? "the runtime shows none" : b ? devbuf_error() : problem);
  if (!served) {
    count = access(vendor == DEVBUF_AMD ? "/dev/kfd" : "/dev/nvidiactl", F_OK) == 0;
    devices[0] = (devbuf_device_info){.model = "unknown"};
    if (count) snprintf(devices[0].problem, sizeof devices[0].problem, "%s", why);
  }
  count = LESSER(count, capacity);
  for (int i = 0; i < count; i++) {
    devices[i].vendor = vendor;
    devices[i].index = i;
    snprintf(devices[i].name, sizeof devices[i].name, vendor == DEVBUF_CPU ? "%s" : "%s:%d",
             vendor_name(vendor), i);
  }
  return count;
}

typedef struct census {
  int count;
  devbuf_device_info devices[MAX_DEVICES];
  char why[DEVBUF_NVIDIA + 1][500];
} census;

/* `vendors` has a bit for each one to ask. */
static void take_census(census *c, unsigned vendors) {
  static const devbuf_vendor order[] = {DEVBUF_AMD, DEVBUF_NVIDIA, DEVBUF_CPU};
  memset(c, 0, sizeof *c);
  for (int k = 0; k < 3; k++)
    if (vendors >> order[k] & 1)
      c->count += list_vendor(order[k], c->devices + c->count, MAX_DEVICES - 2 + k - c->count,
                              c->why[order[k]], sizeof *c->why);
}

int devbuf_enumerate(devbuf_device_info *devices, int capacity) {
  census c;
  take_census(&c, ~0U);
  for (int i = 0; devices && i < LESSER(c.count, capacity); i++) devices[i] = c.devices[i];
  return c.count;
}

static devbuf_status parse_name(const char *name, unsigned *vendors, long *index) {
  static const struct {
    const char *name;
    unsigned vendors;
  } kinds[] = {{"cpu", 1U << DEVBUF_CPU},
               {"amd", 1U << DEVBUF_AMD},
               {"nvidia", 1U << DEVBUF_NVIDIA},
               {"gpu", 1U << DEVBUF_AMD | 1U << DEVBUF_NVIDIA}};
  const size_t length = strcspn(name, ":");
  char *end = (char *)name + length;
  if (*end && isdigit((unsigned char)end[1])) *index = strtol(end + 1, &end, 10);
  for (size_t k = 0; k < sizeof kinds / sizeof *kinds && !*end; k++)
    if (strlen(kinds[k].name) == length && !strncmp(name, kinds[k].name, length)) {
      *vendors = kinds[k].vendors;
      return DEVBUF_OK;
    }
  return FAIL(DEVBUF_INVALID,
              "\"%.64s\" is not a device name; use cpu, gpu, amd or nvidia, with :N for another "
              "GPU than the first",
              name);
}

static devbuf_status choose(const char *name, devbuf_device_info *info) {
  unsigned vendors = ~0U;
  long index = 0;
  if (!name) name = getenv("DEVBUF_DEVICE");
  if (name && *name) TRY(parse_name(name, &vendors, &index));
  census c;
  take_census(&c, vendors);
  if (index >= c.count) {
    const char *amd = c.count ? "" : c.why[DEVBUF_AMD],
               *nvidia = c.count ? "" : c.why[DEVBUF_NVIDIA];
    return FAIL(DEVBUF_UNAVAILABLE, "there is no device \"%.64s\": %d of that kind found%s%s%s%s",
                name, c.count, *amd ? "; amd: " : "", amd, *nvidia ? "; nvidia: " : "", nvidia);
  }
  *info = c.devices[index];
  if (*info->problem)
    return FAIL(DEVBUF_UNAVAILABLE, "%s is present but cannot be used: %s", info->name,
                info->problem);
  return DEVBUF_OK;
}

static devbuf_status read_guard_page(devbuf_guard_page *page) {
  const char *text = getenv("DEVBUF_GUARD_PAGES");
  *page = DEVBUF_PAGE_NONE;
  if (!text || !*text || !strcmp(text, "0")) return DEVBUF_OK;
  *page = !strcmp(text, "before") ? DEVBUF_PAGE_BEFORE : DEVBUF_PAGE_AFTER;
  REQUIRE(*page == DEVBUF_PAGE_BEFORE || !strcmp(text, "after") || !strcmp(text, "1"),
          "DEVBUF_GUARD_PAGES is \"%.64s\", and must be after, before or 0", text);
  return DEVBUF_OK;
}

static devbuf_status start(devbuf_device *d) {
  const char *problem, *pool = getenv("DEVBUF_POOL");
  d->backend = find_backend(d->info.vendor, &problem);
  TRY(d->backend->open(d->info.index, &d->context));
  int64_t available, total;
  const devbuf_status status = d->backend->measure(d->context, &available, &total);
  TRY(status);
  d->pool_limit = pool && !strcmp(pool, "0") ? 0 : total / 8;
  d->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  TAILQ_INIT(&d->live);
  TAILQ_INIT(&d->freed);
  return DEVBUF_OK;
}

devbuf_status devbuf_open(const char *name, devbuf_device **device) {
  REQUIRE_POINTER(device);
  uint64_t salt;
  TRY(read_salt(&salt));
  devbuf_device *d = calloc(1, sizeof *d);
  if (!d) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a device");
  devbuf_status status = read_guard_page(&d->guard_page);
  if (!status) status = choose(name, &d->info);
  if (!status) status = start(d);
  if (status)
    free(d);
  else
    *device = d;
  return status;
}

devbuf_status devbuf_close(devbuf_device *device) {
  if (!device) return DEVBUF_OK;
  devbuf_status status = devbuf_check(device, NULL);
  status = discard_buffers(device, status);
  empty_pool(device, 0);
  if (!is_gpu(device)) free(device->context);
  pthread_mutex_destroy(&device->lock);
  free(device);
  return status;
}

const devbuf_device_info *devbuf_info(const devbuf_device *device) {
  return device ? &device->info : &host_device()->info;
}

devbuf_status devbuf_synchronize(devbuf_device *device) {
  REQUIRE_POINTER(device);
  return is_gpu(device) ? LOCKED(device, device->backend->wait(device->context, THE_STREAM))
                        : DEVBUF_OK;
}

devbuf_status run_job(devbuf_device *device, any_job j) {
  if (is_gpu(device)) lock_device(device);
  devbuf_status status = device->backend->submit(device->context, &j, 1);
  if (!status && j.result.any) status = device->backend->wait(device->context, THE_STREAM);
  return is_gpu(device) ? unlock_device(device, status) : status;
}

devbuf_status devbuf_set_stream(devbuf_device *device, void *stream) {
  REQUIRE_POINTER(device);
  REQUIRE(!stream || is_gpu(device), "the CPU has no streams");
  lock_device(device);
  const devbuf_status status = devbuf_synchronize(device);
  if (!status) device->context->stream = stream;
  return unlock_device(device, status);
}

void *devbuf_stream(devbuf_device *device) {
  if (!device) return NULL;
  lock_device(device);
  void *stream = device->context->stream;
  unlock_device(device, DEVBUF_OK);
  return stream;
}

devbuf_status devbuf_memory_usage(devbuf_device *device, devbuf_usage *usage) {
  REQUIRE_POINTER(device);
  REQUIRE_POINTER(usage);
  devbuf_usage now = {0};
  TRY(LOCKED(device, device->backend->measure(device->context, &now.free, &now.total)));
  lock_device(device);
  now.live = device->taken_bytes - device->freed_bytes;
  now.pooled = device->pooled_bytes + device->freed_bytes;
  for (const devbuf_buffer *b = TAILQ_FIRST(&device->live); b; b = TAILQ_NEXT(b, link))
    now.buffers++;
  *usage = now;
  return unlock_device(device, DEVBUF_OK);
}

devbuf_status devbuf_trim(devbuf_device *device) {
  REQUIRE_POINTER(device);
  lock_device(device);
  const devbuf_status status = recycle_freed(device);
  empty_pool(device, 0);
  return unlock_device(device, status);
}
