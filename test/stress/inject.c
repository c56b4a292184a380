#include "inject.h"

#include "../../lib/cpu/cpu.h"
#include "../../lib/device.h"

#include <errno.h>

static atomic_int countdown, outstanding;
static atomic_uint injected;
static bool is_lasting;

void inject(int nth, bool lasting) {
  countdown = nth;
  is_lasting = lasting;
}

unsigned stop_injecting(void) {
  countdown = 0;
  return atomic_exchange(&injected, 0);
}

int64_t outstanding_allocations(void) {
  return outstanding;
}

static bool fails(devbuf_status status) {
  if (!countdown || --countdown) return false;
  countdown = is_lasting;
  injected |= 1U << status;
  return true;
}

static void *counted(void *allocation) {
  outstanding += allocation != NULL;
  return allocation;
}

#define FORWARD(slot, parameters, ...)                                                             \
  static devbuf_status failing_##slot parameters {                                                 \
    return fails(DEVBUF_DEVICE_LOST) ? FAIL(DEVBUF_DEVICE_LOST, "injected into " #slot)            \
                                     : cpu_backend.slot(__VA_ARGS__);                              \
  }
// clang-format off
FORWARD(open, (int index, backend_context **c), index, c)
FORWARD(measure, (backend_context *c, int64_t *spare, int64_t *total), c, spare, total)
FORWARD(allocate, (backend_context *c, block *b), c, b)
FORWARD(synchronize, (backend_context *c), c)
FORWARD(fill, (backend_context *c, const fill_job *job), c, job)
FORWARD(copy, (backend_context *c, const copy_job *job), c, job)
FORWARD(product, (backend_context *c, const struct product_job *job), c, job)
FORWARD(paint, (backend_context *c, const zone *z, int64_t n), c, z, n)
FORWARD(scan, (backend_context *c, const zone *z, int64_t n, changes *found), c, z, n, found)
FORWARD(compare, (backend_context *c, const compare_job *job, tally *t, uint32_t *map), c, job, t, map)
FORWARD(sum_lines, (backend_context *c, const norm_job *j, line_sum *sums, norm_result *r), c, j, sums, r)
FORWARD(digest, (backend_context *c, const space *s, devbuf_digest *digest), c, s, digest)
// clang-format on

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
int __real_posix_memalign(void **allocation, size_t alignment, size_t size);
void __real_free(void *allocation);

void *__wrap_malloc(size_t size) {
  return fails(DEVBUF_OUT_OF_MEMORY) ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
  return fails(DEVBUF_OUT_OF_MEMORY) ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_realloc(void *old, size_t size) {
  if (!old) return __wrap_malloc(size);
  return fails(DEVBUF_OUT_OF_MEMORY) ? NULL : __real_realloc(old, size);
}

int __wrap_posix_memalign(void **allocation, size_t alignment, size_t size) {
  const int error =
      fails(DEVBUF_OUT_OF_MEMORY) ? ENOMEM : __real_posix_memalign(allocation, alignment, size);
  outstanding += !error;
  return error;
}

void __wrap_free(void *allocation) {
  outstanding -= allocation != NULL;
  __real_free(allocation);
}

/* Every GPU is the CPU's backend in disguise, so the core takes its paths for GPUs. */
const backend *__wrap_find_backend(devbuf_vendor vendor, const char **problem) {
  static backend gpu;
  gpu = cpu_backend;
  gpu.open = failing_open;
  gpu.measure = failing_measure;
  gpu.allocate = failing_allocate;
  gpu.synchronize = failing_synchronize;
  gpu.fill = failing_fill;
  gpu.copy = failing_copy;
  gpu.product = failing_product;
  gpu.paint = failing_paint;
  gpu.scan = failing_scan;
  gpu.compare = failing_compare;
  gpu.sum_lines = failing_sum_lines;
  gpu.digest = failing_digest;
  *problem = "";
  return vendor == DEVBUF_CPU ? &cpu_backend : &gpu;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
