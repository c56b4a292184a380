/* Guard pages: one mapping in the middle of a larger reservation of addresses. */
#include "gpu.h"

/* NVIDIA's driver has error codes of its own. It shares 0 and the code for exhausted memory. */
static devbuf_status mapping_status(int error, const char *call) {
  if (!error) return DEVBUF_OK;
  (void)hipGetLastError();
  if (error == (int)hipErrorOutOfMemory)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "out of memory in %s", call);
  return FAIL(DEVBUF_UNSUPPORTED,
              "guard pages are unsupported by this GPU or runtime: %s gave error %d", call, error);
}
#define MAPPING(call, ...) mapping_status((int)call(__VA_ARGS__), #call)

/* Some releases of ROCm accept every call and then do not map the memory. */
static devbuf_status probe(const gpu_queue *gpu, char *base) {
  const uint64_t written = UINT64_C(0x0123456789ABCDEF);
  uint64_t read = 0;
  TRY(MAPPING(hipMemcpyAsync, base, &written, sizeof written, hipMemcpyHostToDevice,
              stream_of(gpu)));
  TRY(MAPPING(hipMemcpyAsync, &read, base, sizeof read, hipMemcpyDeviceToHost, stream_of(gpu)));
  HIP_TRY(hipStreamSynchronize(stream_of(gpu)));
  return read == written ? DEVBUF_OK
                         : FAIL(DEVBUF_UNSUPPORTED, "guard pages are unsupported by this runtime: "
                                                    "mapped memory does not hold its data");
}

static devbuf_status map_memory(const gpu_queue *gpu, const hipMemAllocationProp &kind, char *base,
                                size_t bytes) {
  hipMemGenericAllocationHandle_t memory;
  TRY(MAPPING(hipMemCreate, &memory, bytes, &kind, 0));
  devbuf_status status = MAPPING(hipMemMap, (hipDeviceptr_t)base, bytes, 0, memory, 0);
  const bool mapped = !status;
  const hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtReadWrite};
  if (!status) status = MAPPING(hipMemSetAccess, (hipDeviceptr_t)base, bytes, &access, 1);
  (void)hipMemRelease(memory); /* the mapping keeps it alive */
  if (!status) status = probe(gpu, base);
  if (status && mapped) (void)hipMemUnmap((hipDeviceptr_t)base, bytes);
  return status;
}

devbuf_status map_fenced(const gpu_queue *gpu, allocation *b) {
  hipMemAllocationProp kind = {};
  kind.type = hipMemAllocationTypePinned;
  kind.location.type = hipMemLocationTypeDevice;
  kind.location.id = gpu->index;
  HIP_TRY(hipSetDevice(gpu->index)); /* gives a new thread its context */
  size_t page;
  TRY(MAPPING(hipMemGetAllocationGranularity, &page, &kind, hipMemAllocationGranularityMinimum));
  b->page = (int64_t)page;
  b->bytes = ceil_div(b->bytes, b->page) * b->page;
  hipDeviceptr_t reserved;
  TRY(MAPPING(hipMemAddressReserve, &reserved, (size_t)b->bytes + 2 * page, 0, 0, 0));
  b->base = (char *)reserved + page;
  const devbuf_status status = map_memory(gpu, kind, b->base, (size_t)b->bytes);
  if (status) (void)hipMemAddressFree(reserved, (size_t)b->bytes + 2 * page);
  return status;
}

void unmap_fenced(const allocation *b) {
  (void)hipMemUnmap((hipDeviceptr_t)b->base, (size_t)b->bytes);
  (void)hipMemAddressFree((hipDeviceptr_t)(b->base - b->page), (size_t)(b->bytes + 2 * b->page));
}
