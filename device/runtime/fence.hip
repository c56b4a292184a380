/* Guard pages: one mapping in the middle of a larger reservation of addresses. */
#include "module.h"

#include <atomic>

/* NVIDIA's driver has error codes of its own. It shares those of faults and exhausted memory. */
static devbuf_status mapping_status(int error, const char *call) {
  if (!error) return DEVBUF_OK;
  if (is_fault(error)) return status_of((hipError_t)error, call);
  ignore(error);
  if (error == (int)hipErrorOutOfMemory)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "out of memory in %s", call);
  return FAIL(DEVBUF_UNSUPPORTED,
              "guard pages are unsupported by this GPU or runtime: %s gave error %d", call, error);
}
#define MAPPING(call, ...) mapping_status((int)call(__VA_ARGS__), #call)

enum { MAX_STAMPS = 4096, PROOF_TRIES = 50, MICROSECONDS_BETWEEN_TRIES = 1000 };

/* Words that are spread evenly over a mapping, each followed by one that holds a count. */
struct stamps {
  uint32_t *words;
  int64_t count, stride;
  uint32_t value;
};

/* A second launch counts the stamps of the first, from `value` up, in the mapping's second word. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    stamp_kernel(const stamps s, bool counting) {
  for (int64_t i = first_thread(); i < s.count; i += all_threads()) {
    uint32_t *word = s.words + i * s.stride;
    if (!counting)
      word[0] = word[1] = s.value;
    else if (word[0] == s.value)
      atomicAdd(s.words + 1, 1U);
  }
}

static devbuf_status holds_stamps(gpu_queue *gpu, const allocation *b, bool *holds) {
  /* Never the same twice, since the memory may hold those of an earlier mapping. */
  static std::atomic<uint32_t> next_value{0x600D0000};
  const int64_t pages = b->bytes / b->page, step = ceil_div(pages, MAX_STAMPS);
  const stamps s = {(uint32_t *)b->base, ceil_div(pages, step), step * b->page / 4,
                    next_value += MAX_STAMPS + 1};
  const int64_t blocks = ceil_div(s.count, BLOCK_THREADS);
  TRY(launch(gpu, stamp_kernel, blocks, BLOCK_THREADS, s, false));
  TRY(launch(gpu, stamp_kernel, blocks, BLOCK_THREADS, s, true));
  uint32_t counted = 0;
  TRY(MAPPING(hipMemcpyAsync, &counted, s.words + 1, sizeof counted, hipMemcpyDeviceToHost,
              stream_of(gpu)));
  HIP_TRY(hipStreamSynchronize(stream_of(gpu)));
  *holds = counted - s.value == s.count;
  return DEVBUF_OK;
}

/* Some releases of ROCm accept every call and then map the memory late or never. Kernels then lose
 * their stores with no error, even when copies work. */
static devbuf_status prove(gpu_queue *gpu, const allocation *b) {
  if (machine.mapping_microseconds) usleep(machine.mapping_microseconds);
  for (int tries = 0; tries < PROOF_TRIES; tries++) {
    bool holds;
    TRY(holds_stamps(gpu, b, &holds));
    if (holds) return DEVBUF_OK;
    usleep(MICROSECONDS_BETWEEN_TRIES);
  }
  return FAIL(DEVBUF_UNSUPPORTED,
              "guard pages are unsupported by this runtime: mapped memory does not hold its data");
}

static devbuf_status map_memory(gpu_queue *gpu, const hipMemAllocationProp &kind,
                                const allocation *b) {
  char *const base = b->base;
  const size_t bytes = (size_t)b->bytes;
  hipMemGenericAllocationHandle_t memory;
  TRY(MAPPING(hipMemCreate, &memory, bytes, &kind, 0));
  devbuf_status status = MAPPING(hipMemMap, (hipDeviceptr_t)base, bytes, 0, memory, 0);
  const bool mapped = !status;
  const hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtReadWrite};
  if (!status) status = MAPPING(hipMemSetAccess, (hipDeviceptr_t)base, bytes, &access, 1);
  ignore(hipMemRelease(memory)); /* the mapping keeps it alive */
  if (!status) status = prove(gpu, b);
  if (status && mapped) ignore(hipMemUnmap((hipDeviceptr_t)base, bytes));
  return status;
}

devbuf_status map_fenced(gpu_queue *gpu, allocation *b) {
  if (const char *problem = mapping_problem(machine.runtime_version))
    return FAIL(DEVBUF_UNSUPPORTED, "guard pages are unsupported by this runtime: %s", problem);
  TRY(refuse_capture(stream_of(gpu)));
  hipMemAllocationProp kind = {};
  kind.type = hipMemAllocationTypePinned;
  kind.location.type = hipMemLocationTypeDevice;
  kind.location.id = gpu->index;
  HIP_TRY(hipSetDevice(gpu->index)); /* gives a new thread its context */
  size_t page;
  TRY(MAPPING(hipMemGetAllocationGranularity, &page, &kind, hipMemAllocationGranularityMinimum));
  size_reservation(b, (int64_t)page, (int64_t)page);
  hipDeviceptr_t reserved;
  TRY(MAPPING(hipMemAddressReserve, &reserved, (size_t)b->reserved_bytes, 0, 0, 0));
  b->reserved = (char *)reserved;
  b->base = base_in_reservation(b);
  const devbuf_status status = map_memory(gpu, kind, b);
  if (status) ignore(hipMemAddressFree(reserved, (size_t)b->reserved_bytes));
  return status;
}

void unmap_fenced(const allocation *b) {
  /* Unmapping, unlike hipFree, does not wait for the kernels that use the memory. */
  ignore(hipDeviceSynchronize());
  ignore(hipMemUnmap((hipDeviceptr_t)b->base, (size_t)b->bytes));
  ignore(hipMemAddressFree((hipDeviceptr_t)b->reserved, (size_t)b->reserved_bytes));
}
