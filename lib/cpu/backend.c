/* The CPU as a device, and its memory. */
#include "base/status.h"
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

static devbuf_status open_cpu(int index, queue **q) {
  (void)index;
  *q = calloc(1, sizeof **q);
  return *q ? DEVBUF_OK : FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a device");
}

/* The kernel's estimate counts the page cache that it could drop. */
static devbuf_status measure(queue *q, int64_t *available, int64_t *total) {
  (void)q;
  *available = *total = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  FILE *meminfo = fopen("/proc/meminfo", "re");
  if (!meminfo) return DEVBUF_OK;
  for (char line[128]; fgets(line, sizeof line, meminfo);)
    if (!strncmp(line, "MemAvailable:", 13)) *available = strtoll(line + 13, NULL, 10) * 1024;
  fclose(meminfo);
  return DEVBUF_OK;
}

static char *map_fenced(allocation *b) {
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

static char *allocate_plain(const allocation *b) {
  void *base;
  const bool huge = b->bytes >= 2 * HUGE_PAGE;
  if (posix_memalign(&base, huge ? HUGE_PAGE : 256, (size_t)b->bytes)) return NULL;
  if (huge) madvise(base, (size_t)b->bytes, MADV_HUGEPAGE);
  return base;
}

static devbuf_status allocate(queue *q, allocation *b) {
  /* Linux would promise the memory, and kill the process when the poison is written. */
  int64_t available = INT64_MAX, total;
  if (b->bytes >= LARGE_BLOCK) TRY(measure(q, &available, &total));
  b->base = b->bytes > available ? NULL : b->fenced ? map_fenced(b) : allocate_plain(b);
  return b->base ? DEVBUF_OK
                 : FAIL(DEVBUF_OUT_OF_MEMORY, "out of host memory for %" PRId64 " bytes", b->bytes);
}

static void release(queue *q, const allocation *b) {
  (void)q;
  if (b->fenced)
    munmap(b->base - b->page, (size_t)(b->bytes + 2 * b->page));
  else
    free(b->base);
}

static devbuf_status submit(queue *q, const any_job *jobs, int64_t count) {
  (void)q;
  for (const any_job *j = jobs; j < jobs + count; j++) switch (j->kind) {
    case JOB_FILL: cpu_fill(j->fill); break;
    case JOB_COPY: cpu_copy(j->copy); break;
    case JOB_PAINT: cpu_paint(j->zone, 1); break;
    case JOB_SCAN: cpu_scan(j->zone, j->result.changes); break;
    case JOB_CHECKSUM: cpu_checksum(j->zone, j->result.hash); break;
    case JOB_COMPARE: cpu_compare(j->compare, j->result.findings); break;
    case JOB_NORM: cpu_norm(j->norm, j->result.norms); break;
    case JOB_DIGEST: cpu_digest(j->digest, j->result.hash); break;
    case JOB_GEMM: cpu_gemm(j->gemm); break;
    }
  return DEVBUF_OK;
}

/* Jobs are done by the time that they are submitted. */
static devbuf_status wait_for_nothing(queue *q, wait_scope scope) {
  (void)q, (void)scope;
  return DEVBUF_OK;
}

const backend cpu_backend = {
    .version = DEVBUF_VERSION,
    .enumerate = enumerate,
    .open = open_cpu,
    .measure = measure,
    .allocate = allocate,
    .release = release,
    .submit = submit,
    .wait = wait_for_nothing,
};
