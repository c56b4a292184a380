/* The CPU as a device, and its memory. */
#include "base/status.h"
#include "cpu.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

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

/* Memory lies between stretches of unmapped addresses, so that a kernel which runs far past its
 * guard zone faults, and cannot corrupt the heap. Each such allocation takes two of the 65,530
 * mappings that Linux allows by default, so beyond MOST_FENCED only guard pages get fences. */
enum { FENCE = 2 << 20, MOST_FENCED = 12288 };
static atomic_int fenced_count;

/* Small allocations get less, so that thousands of them do not need a page table each. */
static int64_t fence_for(const allocation *a) {
  if (!a->fenced && fenced_count >= MOST_FENCED) return 0;
  return a->bytes >= FENCE / 2 ? FENCE : FENCE / 8;
}

static bool has_fences(const allocation *a) {
  return a->reserved_bytes > a->bytes;
}

static bool map_memory(allocation *a) {
  a->reserved =
      mmap(NULL, (size_t)a->reserved_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (a->reserved == MAP_FAILED) return false;
  char *base = base_in_reservation(a);
  if (mprotect(base, (size_t)a->bytes, PROT_READ | PROT_WRITE)) {
    munmap(a->reserved, (size_t)a->reserved_bytes);
    return false;
  }
  a->base = base;
  if (a->bytes >= 2 * FENCE) madvise(a->base, (size_t)a->bytes, MADV_HUGEPAGE);
  fenced_count += has_fences(a);
  return true;
}

static int64_t read_number(const char *path) {
  char line[32] = "";
  FILE *file = fopen(path, "re");
  if (!file) return INT64_MAX;
  const bool read = fgets(line, sizeof line, file);
  fclose(file);
  return read ? strtoll(line, NULL, 10) : INT64_MAX;
}

/* Linux gives the same error for too many mappings as for too little memory. */
static devbuf_status refuse(int64_t bytes) {
  const int64_t limit = read_number("/proc/sys/vm/max_map_count");
  if (fenced_count * INT64_C(2) >= limit - limit / 4)
    return FAIL(DEVBUF_OUT_OF_MEMORY,
                "%d buffers with guard pages have reached the limit on mappings, which is %" PRId64
                "; free some, or raise vm.max_map_count",
                fenced_count, limit);
  return FAIL(DEVBUF_OUT_OF_MEMORY, "out of host memory for %" PRId64 " bytes", bytes);
}

static devbuf_status allocate(queue *q, allocation *a) {
  /* Linux would promise the memory, and kill the process when the poison is written. */
  int64_t available = INT64_MAX, total;
  if (a->bytes >= 64 << 20) TRY(measure(q, &available, &total));
  size_reservation(a, sysconf(_SC_PAGESIZE), fence_for(a));
  return a->bytes <= available && map_memory(a) ? DEVBUF_OK : refuse(a->bytes);
}

static void release(queue *q, const allocation *a) {
  (void)q;
  munmap(a->reserved, (size_t)a->reserved_bytes);
  fenced_count -= has_fences(a);
}

static devbuf_status submit(queue *q, const any_job *jobs, int64_t count) {
  (void)q;
  for (const any_job *j = jobs; j < jobs + count; j++) switch (j->kind) {
    case JOB_FILL: cpu_fill(j->fill); break;
    case JOB_COPY: cpu_copy(j->copy); break;
    case JOB_PAINT: cpu_paint(j->zone, 1); break;
    case JOB_SCAN: cpu_scan(j->zone, j->result.changes); break;
    case JOB_CHECKSUM: cpu_checksum(j->zone, j->result.hash); break;
    case JOB_PAINT_SHARED: break;
    case JOB_COMPARE: cpu_compare(j->compare, j->result.findings); break;
    case JOB_NORM: cpu_norm(j->norm, j->result.norms); break;
    case JOB_SPREAD: cpu_spread(j->spread, j->result.spread); break;
    case JOB_DIGEST: cpu_digest(j->digest, j->result.hash); break;
    case JOB_REFERENCE: cpu_reference(j->reference); break;
    case JOB_PRODUCT: TRY(cpu_product(j->product)); break;
    case JOB_GEMM: cpu_gemm(j->gemm); break;
    case JOB_GEMM_CHECKSUM: cpu_gemm_checksum(j->gemm_checksum, j->result.gemm); break;
    case JOB_SCALING: cpu_scaling(j->scaling); break;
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
