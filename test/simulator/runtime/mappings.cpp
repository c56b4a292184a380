// The virtual-memory calls. None of them waits for the device.
#include "runtime.hpp"

#include <map>
#include <memory>
#include <sys/mman.h>

using namespace sim;

// Lives while its handle or its mapping does.
struct ihipMemGenericAllocationHandle {
  int device;
  size_t bytes;
  bool was_mapped = false;

  ~ihipMemGenericAllocationHandle() { refund(device, bytes); }
};

namespace {

using Physical = std::shared_ptr<ihipMemGenericAllocationHandle>;

// Never destroyed: what they hold at exit would be refunded to accounts that are gone.
auto &handles = *new std::map<hipMemGenericAllocationHandle_t, Physical>;
auto &mappings = *new std::map<void *, Physical>;
std::map<char *, size_t, std::greater<>> reservations;

bool is_whole_pages(size_t bytes) {
  return bytes && bytes % PAGE_BYTES == 0;
}

bool is_reserved(char *start, size_t bytes) {
  const auto below = reservations.lower_bound(start);
  return below != reservations.end() && start + bytes <= below->first + below->second;
}

bool has_mapping(char *start, size_t bytes) {
  const auto next = mappings.lower_bound(start);
  return region_at(start) || (next != mappings.end() && next->first < start + bytes);
}

// Null unless the range is exactly one mapping, which is all that some releases support.
Region *mapping_at(void *start, size_t bytes) {
  Region *region = mappings.count(start) ? region_at(start) : nullptr;
  return region && region->bytes == bytes ? region : nullptr;
}

} // namespace

hipError_t hipMemGetAllocationGranularity(size_t *granularity, const hipMemAllocationProp *,
                                          hipMemAllocationGranularity_flags) {
  return serve(__func__, [&] {
    *granularity = PAGE_BYTES;
    return hipSuccess;
  });
}

// The alignment and the address are hints, and are ignored.
hipError_t hipMemAddressReserve(void **start, size_t bytes, size_t, void *, unsigned long long) {
  return serve(__func__, [&] {
    if (!is_whole_pages(bytes)) return hipErrorInvalidValue;
    char *pages = reserve_pages(bytes);
    if (!pages) return hipErrorOutOfMemory;
    reservations[pages] = bytes;
    *start = pages;
    return hipSuccess;
  });
}

hipError_t hipMemAddressFree(void *start, size_t bytes) {
  return serve(__func__, [&] {
    const auto found = reservations.find((char *)start);
    if (found == reservations.end() || found->second != bytes || has_mapping(found->first, bytes))
      return hipErrorInvalidValue;
    reservations.erase(found);
    munmap(start, bytes);
    return hipSuccess;
  });
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t *handle, size_t bytes,
                        const hipMemAllocationProp *kind, unsigned long long) {
  return serve(__func__, [&] {
    const int device = kind->location.id;
    if (!is_whole_pages(bytes) || !is_device(device)) return hipErrorInvalidValue;
    if (!charge(device, bytes)) return hipErrorOutOfMemory;
    *handle = new ihipMemGenericAllocationHandle{device, bytes};
    handles[*handle] = Physical(*handle);
    return hipSuccess;
  });
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle) {
  return serve(__func__, [&] { return handles.erase(handle) ? hipSuccess : hipErrorInvalidValue; });
}

hipError_t hipMemMap(void *start, size_t bytes, size_t offset,
                     hipMemGenericAllocationHandle_t handle, unsigned long long) {
  return serve(__func__, [&] {
    char *base = (char *)start;
    if (!handles.count(handle) || offset || bytes != handle->bytes ||
        uintptr_t(base) % PAGE_BYTES || !is_reserved(base, bytes) || has_mapping(base, bytes))
      return hipErrorInvalidValue;
    if (handle->was_mapped) die("mapping the same memory twice is not simulated");
    handle->was_mapped = true;
    mappings[base] = handles[handle];
    const Region region = {base, bytes, Memory::MAPPED, handle->device, false};
    furnish(region);
    add_region(region);
    lose_launches(std::stoi(setting("SIM_LOST_LAUNCHES", "0")));
    return hipSuccess;
  });
}

hipError_t hipMemSetAccess(void *start, size_t bytes, const hipMemAccessDesc *access,
                           size_t count) {
  return serve(__func__, [&] {
    Region *region = mapping_at(start, bytes);
    if (!region) return hipErrorInvalidValue;
    if (count != 1 || access->location.id != region->device ||
        access->flags != hipMemAccessFlagsProtReadWrite)
      die("only a device's own full access to a mapping is simulated");
    region->accessible = true;
    return hipSuccess;
  });
}

hipError_t hipMemUnmap(void *start, size_t bytes) {
  return serve(__func__, [&] {
    const Region *region = mapping_at(start, bytes);
    if (!region) return hipErrorInvalidValue;
    remove_region(region);
    mappings.erase(start);
    reserve_pages(bytes, start);
    return hipSuccess;
  });
}
