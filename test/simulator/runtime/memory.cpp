// Allocations and copies. Each allocation has pages of its own, between two that are unmapped.
#include "runtime.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

// Present only where ASan's runtime is loaded.
#pragma weak __asan_poison_memory_region
#pragma weak __asan_unpoison_memory_region

namespace sim {
namespace {

constexpr size_t DEVICE_BYTES = size_t{6} << 30, HOST_BYTES = size_t{64} << 30;
constexpr size_t STALE_BYTES = 256 << 10;
constexpr int HOST = -1;

std::map<int, size_t> used;

size_t whole_pages(size_t bytes) {
  return (bytes + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

// Pinned memory is counted too, as if the host were one more device.
int payer(Memory memory, int device) {
  return memory == Memory::PINNED ? HOST : device;
}

hipError_t allocate(void **pointer, size_t bytes, Memory memory) {
  if (!pointer || (!bytes && memory == Memory::MANAGED)) return hipErrorInvalidValue;
  *pointer = nullptr;
  if (!bytes) return hipSuccess;
  if (!charge(payer(memory, current_device()), bytes)) return hipErrorOutOfMemory;
  char *pages = reserve_pages(whole_pages(bytes) + 2 * PAGE_BYTES);
  if (!pages) die("the host cannot map %zu bytes", bytes);
  const Region region = {pages + PAGE_BYTES, bytes, memory, current_device(), true};
  furnish(region);
  if (__asan_poison_memory_region)
    __asan_poison_memory_region(region.base + bytes, whole_pages(bytes) - bytes);
  add_region(region);
  *pointer = region.base;
  return hipSuccess;
}

// Like HIP, it first waits for the device.
hipError_t release(void *pointer, bool pinned) {
  if (!pointer) return hipSuccess;
  const Region *found = region_at(pointer);
  if (!found || found->base != pointer || found->memory == Memory::MAPPED ||
      (found->memory == Memory::PINNED) != pinned)
    die("%p is freed, and is no allocation of that kind", pointer);
  const Region region = *found;
  finish_device(region.device);
  remove_region(found);
  const size_t padded = whole_pages(region.bytes);
  if (__asan_unpoison_memory_region)
    __asan_unpoison_memory_region(region.base + padded - PAGE_BYTES, PAGE_BYTES);
  munmap(region.base - PAGE_BYTES, padded + 2 * PAGE_BYTES);
  refund(payer(region.memory, region.device), region.bytes);
  return hipSuccess;
}

bool overruns(const void *start, size_t bytes) {
  const Region *region = region_at(start);
  return region && (const char *)start + bytes > region->base + region->bytes;
}

bool is_on_device(const void *address) {
  const Region *region = region_at(address);
  return region && (region->memory == Memory::DEVICE || region->memory == Memory::MAPPED);
}

// A source in pageable memory is read at once, so the caller may reuse it.
hipError_t queue_copy(void *to, const void *from, size_t bytes, hipStream_t stream) {
  if (!bytes) return hipSuccess;
  if (!to || !from || overruns(to, bytes) || overruns(from, bytes)) return hipErrorInvalidValue;
  std::string staged;
  if (!region_at(from)) staged.assign((const char *)from, bytes);
  return enqueue(stream, [=, staged = std::move(staged)] {
    reach_all_devices();
    memcpy(to, staged.empty() ? from : staged.data(), bytes);
  });
}

hipError_t queue_set(void *to, int byte, size_t bytes, hipStream_t stream) {
  if (!bytes) return hipSuccess;
  if (!region_at(to) || overruns(to, bytes)) return hipErrorInvalidValue;
  return enqueue(stream, [=] { memset(to, byte, bytes); });
}

} // namespace

bool charge(int device, size_t bytes) {
  if (bytes > (device == HOST ? HOST_BYTES : DEVICE_BYTES) - used[device]) return false;
  used[device] += bytes;
  return true;
}

void refund(int device, size_t bytes) {
  used[device] -= bytes;
}

char *reserve_pages(size_t bytes, void *at) {
  void *pages = mmap(at, bytes, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0), -1, 0);
  return pages == MAP_FAILED ? nullptr : (char *)pages;
}

void furnish(const Region &region) {
  if (mprotect(region.base, region.bytes, PROT_READ | PROT_WRITE))
    die("the host cannot map more memory");
  memset(region.base, STALE_BYTE, std::min(region.bytes, STALE_BYTES));
  if (region.memory == Memory::DEVICE || region.memory == Memory::MAPPED)
    mprotect(region.base, region.bytes, PROT_NONE);
}

} // namespace sim

using namespace sim;

hipError_t hipMemGetInfo(size_t *available, size_t *total) {
  return serve(__func__, [&] {
    *available = DEVICE_BYTES - used[current_device()];
    *total = DEVICE_BYTES;
    return hipSuccess;
  });
}

hipError_t hipMalloc(void **pointer, size_t bytes) {
  return serve(__func__, [&] { return allocate(pointer, bytes, Memory::DEVICE); });
}

hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned) {
  return serve(__func__, [&] { return allocate(pointer, bytes, Memory::PINNED); });
}

hipError_t hipMallocManaged(void **pointer, size_t bytes, unsigned) {
  return serve(__func__, [&] { return allocate(pointer, bytes, Memory::MANAGED); });
}

hipError_t hipFree(void *pointer) {
  return serve(__func__, [&] { return release(pointer, false); });
}

hipError_t hipHostFree(void *pointer) {
  return serve(__func__, [&] { return release(pointer, true); });
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind,
                          hipStream_t stream) {
  return serve(__func__, [&] { return queue_copy(to, from, bytes, stream); });
}

hipError_t hipMemsetAsync(void *to, int byte, size_t bytes, hipStream_t stream) {
  return serve(__func__, [&] { return queue_set(to, byte, bytes, stream); });
}

// These two do not wait unless the host's memory takes part.
hipError_t hipMemcpy(void *to, const void *from, size_t bytes, hipMemcpyKind) {
  return serve(__func__, [&] {
    const hipError_t error = queue_copy(to, from, bytes, nullptr);
    return error || (is_on_device(to) && is_on_device(from)) ? error : finish_stream(nullptr);
  });
}

hipError_t hipMemset(void *to, int byte, size_t bytes) {
  return serve(__func__, [&] {
    const hipError_t error = queue_set(to, byte, bytes, nullptr);
    return error || is_on_device(to) ? error : finish_stream(nullptr);
  });
}
