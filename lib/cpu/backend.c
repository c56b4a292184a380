/* The CPU as a device, and its memory. */
#include "../status.h"
#include "cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, LARGE_BLOCK = 64 << 20 };

static devbuf_status enumerate(devbuf_device_info *devices, int capacity, int *count) {
  struct utsname system;
  uname(&system);
  if (capacity)
    snprintf(devices->model, sizeof devices->model, "%s, %d threads", system.machine,
             cpu_threads());
  *count = 1;
  return DEVBUF_OK;
}

static devbuf_status open_cpu(int index, backend_context **context) {
  (void)index;
  *context = calloc(1, sizeof **context);
  return *context ? DEVBUF_OK : FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a device");
}

static void close_cpu(backend_context *context) {
  free(context);
}

/* The kernel's estimate counts the page cache that it could drop. */
static devbuf_status measure(backend_context *context, int64_t *available, int64_t *total) {
  (void)context;
  *available = *total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  FILE *meminfo = fopen("/proc/meminfo", "re");
  if (!meminfo) return DEVBUF_OK;
  for (char line[128]; fgets(line, sizeof line, meminfo);)
    if (!strncmp(line, "MemAvailable:", 13)) *available = strtoll(line + 13, NULL, 10) * 1024;
  fclose(meminfo);
  return DEVBUF_OK;
}

static char *map_fenced(block *b) {
  b->page = sysconf(_SC_PAGESIZE);
  b->bytes = ceil_div(b->bytes, b->page) * b->page;
  const size_t length = (size_t)(b->bytes + 2 * b->page);
  char *mapping = mmap(NULL, length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return NULL;
  if (!mprotect(mapping + b->page, (size_t)b->bytes, PROT_READ | PROT_WRITE))
    return mapping + b->page;
  munmap(mapping, length);
  return NULL;
}

static char *allocate_plain(const block *b) {
  void *base;
  const bool huge = b->bytes >= 2 * HUGE_PAGE;
  if (posix_memalign(&base, huge ? HUGE_PAGE : 256, (size_t)b->bytes)) return NULL;
  if (huge) madvise(base, (size_t)b->bytes, MADV_HUGEPAGE);
  return base;
}

static devbuf_status allocate(backend_context *context, block *b) {
  /* Linux would promise the memory, and kill the process when the poison is written. */
  int64_t available = INT64_MAX, total;
  if (b->bytes >= LARGE_BLOCK) TRY(measure(context, &available, &total));
  b->base = b->bytes > available ? NULL : b->fenced ? map_fenced(b) : allocate_plain(b);
  return b->base ? DEVBUF_OK
                 : FAIL(DEVBUF_OUT_OF_MEMORY, "out of host memory for %" PRId64 " bytes", b->bytes);
}

static void release(backend_context *context, const block *b) {
  (void)context;
  if (b->fenced)
    munmap(b->base - b->page, (size_t)(b->bytes + 2 * b->page));
  else
    free(b->base);
}

static devbuf_status synchronize(backend_context *context) {
  (void)context;
  return DEVBUF_OK;
}

const backend cpu_backend = {
    .version = DEVBUF_VERSION,
    .enumerate = enumerate,
    .open = open_cpu,
    .close = close_cpu,
    .measure = measure,
    .allocate = allocate,
    .release = release,
    .synchronize = synchronize,
    .fill = cpu_fill,
    .copy = cpu_copy,
    .product = cpu_product,
    .paint = cpu_paint,
    .scan = cpu_scan,
    .compare = cpu_compare,
    .sum_lines = cpu_sum_lines,
    .digest = cpu_digest,
};
