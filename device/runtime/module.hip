/* The module's entry point, its devices and their memory. */
#include "gpu.h"

#include <stdarg.h>

static error_sink *send_error;

void set_error(const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  send_error(message);
}

devbuf_status status_of(hipError_t error, const char *call) {
  if (error == hipSuccess) return DEVBUF_OK;
  (void)hipGetLastError();
  if (error == hipErrorOutOfMemory)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "the GPU's runtime ran out of memory in %s", call);
  const devbuf_status status =
      error == hipErrorNotSupported ? DEVBUF_UNSUPPORTED
      : error == hipErrorNoBinaryForGpu || error == hipErrorInvalidDeviceFunction
          ? DEVBUF_UNAVAILABLE
          : DEVBUF_DEVICE_LOST;
  return FAIL(status, "%s%s (seen by %s)",
              status == DEVBUF_DEVICE_LOST
                  ? "the device is lost, perhaps to a fault in an earlier kernel: "
                  : "",
              hipGetErrorString(error), call);
}

/* Makes the context's GPU the current one for as long as it lives. */
struct current_gpu {
  int previous = -1;
  hipError_t error;

  explicit current_gpu(gpu_queue *gpu) {
    /* Before ROCm 7, any call would wipe an error that the user's code left behind. */
    const hipError_t left = hipPeekAtLastError();
    if (left != hipSuccess && left != hipErrorNotReady) gpu->left = left;
    int current;
    error = hipGetDevice(&current);
    if (error == hipSuccess && current != gpu->index &&
        (error = hipSetDevice(gpu->index)) == hipSuccess)
      previous = current;
  }
  ~current_gpu() {
    if (previous >= 0) (void)hipSetDevice(previous);
  }
};

/* Runs a slot of the vtable on the context's GPU, unless the user's own code has failed. */
template <auto SLOT, class... Arguments>
static devbuf_status on_gpu(queue *q, Arguments... arguments) {
  gpu_queue *gpu = gpu_of(q);
  const current_gpu current(gpu);
  const hipError_t left = gpu->left;
  gpu->left = hipSuccess;
  if (left != hipSuccess)
    return FAIL(
        DEVBUF_DEVICE_LOST,
        "an earlier call or kernel outside devbuf failed, and hipGetLastError has not read it: %s",
        hipGetErrorString(left));
  TRY(status_of(current.error, "hipSetDevice"));
  return SLOT(q, arguments...);
}

static bool has_code(const char *architecture) {
  for (const char *built = DEVBUF_ARCHITECTURES; *built;
       built += strcspn(built, " "), built += *built == ' ') {
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(built, " "), built);
    if (runs_on(name, architecture)) return true;
  }
  return false;
}

#define NO_CODE                                                                                    \
  "the module has no code for %s, only for " DEVBUF_ARCHITECTURES                                  \
  "; set the Meson option " DEVBUF_VENDOR "_architectures"

static devbuf_status enumerate(devbuf_device_info *devices, int capacity, int *count) {
  char architecture[32];
  *count = 0;
  if (!driver_present()) return DEVBUF_OK;
  if (driver_problem()) return FAIL(DEVBUF_UNAVAILABLE, "%s", driver_problem());
  if (would_abort(has_code, architecture)) return FAIL(DEVBUF_UNAVAILABLE, NO_CODE, architecture);
  int version = 0;
  const hipError_t error = hipGetDeviceCount(count);
  if (error != hipSuccess) {
    (void)hipGetLastError();
    *count = 0;
    return error == hipErrorNoDevice
               ? DEVBUF_OK
               : FAIL(DEVBUF_UNAVAILABLE, "the runtime cannot start: %s", hipGetErrorString(error));
  }
  HIP_TRY(hipRuntimeGetVersion(&version));
  for (int i = 0; i < LESSER(*count, capacity); i++) {
    hipDeviceProp_t gpu;
    HIP_TRY(hipGetDeviceProperties(&gpu, i));
    architecture_of(gpu, architecture);
    snprintf(devices[i].model, sizeof devices[i].model, "%.160s, %s, runtime %d", gpu.name,
             architecture, version);
    if (!has_code(architecture))
      snprintf(devices[i].problem, sizeof devices[i].problem, NO_CODE, architecture);
  }
  return DEVBUF_OK;
}

/* Releasing cannot fail. If the device is lost, the next call says so. */
static void ignore(hipError_t error) {
  if (error != hipSuccess) (void)hipGetLastError();
}

static void close_gpu(queue *q) {
  gpu_queue *gpu = gpu_of(q);
  const current_gpu current(gpu);
  ignore(hipHostFree(gpu->results));
  ignore(hipFree(gpu->map));
  free(gpu);
}

static devbuf_status furnish(queue *q) {
  gpu_queue *gpu = gpu_of(q);
  HIP_TRY(hipDeviceGetAttribute(&gpu->multiprocessors, hipDeviceAttributeMultiprocessorCount,
                                gpu->index));
  HIP_TRY(hipHostMalloc((void **)&gpu->results, RESULT_BYTES, PINNED_FLAGS));
  HIP_TRY(hipMalloc((void **)&gpu->map, MAP_WORDS * sizeof *gpu->map));
  return DEVBUF_OK;
}

static devbuf_status open_gpu(int index, queue **q) {
  gpu_queue *gpu = (gpu_queue *)calloc(1, sizeof *gpu);
  if (!gpu) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a device");
  gpu->index = index;
  const devbuf_status status = on_gpu<furnish>(gpu);
  if (status)
    close_gpu(gpu);
  else
    *q = gpu;
  return status;
}

static devbuf_status measure(queue *, int64_t *available, int64_t *total) {
  size_t free_bytes, total_bytes;
  HIP_TRY(hipMemGetInfo(&free_bytes, &total_bytes));
  *available = (int64_t)free_bytes;
  *total = (int64_t)total_bytes;
  return DEVBUF_OK;
}

static devbuf_status allocate(queue *q, allocation *b) {
  int64_t available = 0, total = INT64_MAX;
  /* Managed memory would be promised, and pinned memory would be tried page by page. */
  if (b->bytes > INT64_C(1) << 32) TRY(measure(q, &available, &total));
  void *base = nullptr;
  const size_t bytes = (size_t)b->bytes;
  const devbuf_status status =
      b->bytes > total ? DEVBUF_OUT_OF_MEMORY
      : b->fenced
          ? map_fenced(gpu_of(q), b)
          : status_of(b->memory == DEVBUF_PINNED_MEMORY ? hipHostMalloc(&base, bytes, PINNED_FLAGS)
                      : b->memory == DEVBUF_MANAGED_MEMORY ? hipMallocManaged(&base, bytes)
                                                           : hipMalloc(&base, bytes),
                      "an allocation");
  if (!b->fenced) b->base = (char *)base;
  if (status != DEVBUF_OUT_OF_MEMORY) return status;
  TRY(measure(q, &available, &total));
  return FAIL(DEVBUF_OUT_OF_MEMORY,
              "out of memory for %" PRId64 " bytes; the GPU has %" PRId64 " free of %" PRId64,
              b->bytes, available, total);
}

static void release(queue *q, const allocation *b) {
  const current_gpu current(gpu_of(q));
  /* Unmapping, unlike hipFree, does not wait for the work that uses the memory. */
  if (b->fenced) {
    ignore(hipStreamSynchronize(stream_of(q)));
    unmap_fenced(b);
  } else {
    ignore(b->memory == DEVBUF_PINNED_MEMORY ? hipHostFree(b->base) : hipFree(b->base));
  }
}

extern "C" DEVBUF_API const backend *MODULE_ENTRY(error_sink *sink) {
  static const backend slots = {DEVBUF_VERSION,   enumerate, open_gpu,           on_gpu<measure>,
                                on_gpu<allocate>, release,   on_gpu<gpu_submit>, on_gpu<gpu_wait>};
  send_error = sink;
  return &slots;
}
