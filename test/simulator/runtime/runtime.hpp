// The simulated HIP runtime, which takes the place of libamdhip64.
#ifndef SIMULATOR_RUNTIME_HPP
#define SIMULATOR_RUNTIME_HPP

#include "gpu/gpu.hpp"

#include <hip/hip_runtime_api.h>

#include <functional>
#include <vector>

namespace sim {

// machine.cpp

// The chip of each GPU that the runtime shows, such as "gfx90a".
const std::vector<std::string> &visible_chips();

// calls.cpp

// As hipRuntimeGetVersion gives it.
int rocm_version();
constexpr int ROCM_6 = 60000000, ROCM_7 = 70000000;

// Runs the body of a HIP call under the runtime's one lock, unless the call is to fail, and keeps
// the thread's last error. All that follows in this file is for such bodies.
hipError_t serve(const char *call, const std::function<hipError_t()> &body);

// From now on every call fails.
void lose_devices();

// devices.cpp

int current_device();
bool is_device(int device);

// streams.cpp

// The work runs on the stream's device when something waits for it. A stream may be refused.
hipError_t enqueue(hipStream_t stream, std::function<void()> work);
hipError_t finish_stream(hipStream_t stream);
void finish_device(int device);
long pending_work();

// pages.cpp

enum class Memory { DEVICE, MAPPED, PINNED, MANAGED };

struct Region {
  char *base;
  size_t bytes;
  Memory memory;
  int device;
  bool accessible;
};

void add_region(const Region &region);
void remove_region(const Region *region);
Region *region_at(const void *address);

// Runs work as a device, which alone may touch that device's memory. False if it faults, where
// that does not end the process.
bool run_as_device(int device, const std::function<void()> &work);

// Within such work: copies reach the memory of every device.
void reach_all_devices();

// Takes the memory that work has touched from the host's reach again.
void close_device_memory();

// memory.cpp

constexpr size_t PAGE_BYTES = 4096;

// Counts bytes against a device's memory. False if it has too few.
bool charge(int device, size_t bytes);
void refund(int device, size_t bytes);

// Addresses that nothing may touch yet, or null. With `at`, it empties those addresses.
char *reserve_pages(size_t bytes, void *at = nullptr);

// Gives fresh pages contents that are not zero, and the host's access that suits their kind.
void furnish(const Region &region);

// kernels.cpp

// The next so many launches succeed and do nothing.
void lose_launches(int count);

// Whether every program and library that is loaded has machine code for the chip.
bool has_code_for(const std::string &chip);

} // namespace sim

#endif
