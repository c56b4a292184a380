#include "inject.h"

#include "cpu/cpu.h"
#include "runtime/device.h"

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

static void *counted(void *memory) {
  outstanding += memory != NULL;
  return memory;
}

#define FORWARD(slot, parameters, ...)                                                             \
  static devbuf_status failing_##slot parameters {                                                 \
    return fails(DEVBUF_DEVICE_LOST) ? FAIL(DEVBUF_DEVICE_LOST, "injected into " #slot)            \
                                     : cpu_backend.slot(__VA_ARGS__);                              \
  }
// clang-format off
FORWARD(open, (int index, queue **c), index, c)
FORWARD(measure, (queue *c, int64_t *spare, int64_t *total), c, spare, total)
FORWARD(allocate, (queue *c, block *b), c, b)
FORWARD(submit, (queue *c, const any_job *jobs, int64_t count), c, jobs, count)
FORWARD(wait, (queue *c, wait_scope scope), c, scope)
// clang-format on

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *old, size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory);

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

int __wrap_posix_memalign(void **memory, size_t alignment, size_t size) {
  const int error =
      fails(DEVBUF_OUT_OF_MEMORY) ? ENOMEM : __real_posix_memalign(memory, alignment, size);
  outstanding += !error;
  return error;
}

void __wrap_free(void *memory) {
  outstanding -= memory != NULL;
  __real_free(memory);
}

/* Every GPU is the CPU's backend in disguise, so the core takes its paths for GPUs. */
const backend *__wrap_find_backend(devbuf_vendor vendor, const char **problem) {
  static backend gpu;
  gpu = cpu_backend;
  gpu.open = failing_open;
  gpu.measure = failing_measure;
  gpu.allocate = failing_allocate;
  gpu.submit = failing_submit;
  gpu.wait = failing_wait;
  *problem = "";
  return vendor == DEVBUF_CPU ? &cpu_backend : &gpu;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
