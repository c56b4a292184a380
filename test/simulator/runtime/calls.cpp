// What all calls share: the lock, the last error, and failures on demand.
#include "runtime.hpp"
#include "simulator.h"

#include <fnmatch.h>
#include <map>
#include <mutex>
#include <sstream>
#include <utility>

namespace sim {
namespace {

struct Injection {
  std::string call; // a pattern
  int countdown;
  int error;
  bool lasting;
  int made;
};

// SIM_FAIL is CALL:NTH:ERROR.
Injection first_injection() {
  Injection asked = {};
  const std::string text = setting("SIM_FAIL");
  std::istringstream fields(text);
  char colon;
  if (!text.empty() &&
      !(getline(fields, asked.call, ':') >> asked.countdown >> colon >> asked.error))
    die("SIM_FAIL is \"%s\", and must be like hipMalloc:3:2", text.c_str());
  return asked;
}

std::mutex lock;
Injection injection = first_injection();
std::map<std::string, long, std::less<>> call_counts;
bool lost;
thread_local hipError_t last_error;

bool is_injected(const char *call) {
  if (!injection.countdown || fnmatch(injection.call.c_str(), call, 0) != 0) return false;
  if (--injection.countdown) return false;
  injection.countdown = injection.lasting;
  injection.made++;
  return true;
}

// ROCm 5 loads all code for all GPUs at its first call.
void start() {
  static bool started;
  if (std::exchange(started, true) || rocm_version() >= ROCM_6) return;
  for (const std::string &chip : visible_chips())
    if (!has_code_for(chip))
      die("hipErrorNoBinaryForGpu: ROCm 5 aborts, for want of code for %s", chip.c_str());
}

hipError_t outcome(const char *call, const std::function<hipError_t()> &body) {
  const std::lock_guard held(lock);
  call_counts[call]++;
  start();
  if (is_injected(call)) return hipError_t(injection.error);
  if (visible_chips().empty()) return hipErrorNoDevice;
  if (lost) return hipErrorIllegalAddress;
  const hipError_t error = body();
  close_device_memory();
  return lost ? hipErrorIllegalAddress : error;
}

} // namespace

int rocm_version() {
  static const int version = [] {
    char *end;
    const std::string text = setting("SIM_ROCM", "6.4");
    const int major = strtol(text.c_str(), &end, 10);
    return major * 10000000 + (*end ? std::stoi(end + 1) * 100000 : 0);
  }();
  return version;
}

// Before ROCm 7 each call overwrites the last error, even with success. Then only failures do.
hipError_t serve(const char *call, const std::function<hipError_t()> &body) {
  const hipError_t error = outcome(call, body);
  if (rocm_version() < ROCM_7 || (error != hipSuccess && error != hipErrorNotReady))
    last_error = error;
  return error;
}

void lose_devices() {
  lost = true;
}

} // namespace sim

using namespace sim;

hipError_t hipGetLastError() {
  return std::exchange(last_error, hipSuccess);
}

hipError_t hipPeekAtLastError() {
  const std::lock_guard held(lock);
  call_counts[__func__]++;
  return last_error;
}

const char *hipGetErrorString(hipError_t error) {
  switch (error) {
  case hipSuccess: return "no error";
  case hipErrorInvalidValue: return "invalid argument";
  case hipErrorOutOfMemory: return "out of memory";
  case hipErrorInvalidConfiguration: return "invalid configuration argument";
  case hipErrorInvalidDeviceFunction: return "invalid device function";
  case hipErrorInsufficientDriver: return "driver version is insufficient for runtime version";
  case hipErrorNoDevice: return "no ROCm-capable device is detected";
  case hipErrorInvalidDevice: return "invalid device ordinal";
  case hipErrorNoBinaryForGpu: return "no kernel image is available for execution on the device";
  case hipErrorInvalidHandle: return "invalid resource handle";
  case hipErrorNotReady: return "device not ready";
  case hipErrorIllegalAddress: return "an illegal memory access was encountered";
  case hipErrorLaunchOutOfResources: return "too many resources requested for launch";
  case hipErrorLaunchFailure: return "unspecified launch failure";
  case hipErrorNotSupported: return "operation not supported";
  case hipErrorStreamCaptureUnsupported: return "operation not permitted when stream is capturing";
  default: return "unknown error";
  }
}

const char *hipGetErrorName(hipError_t error) {
  return hipGetErrorString(error);
}

void sim_fail(const char *call, int nth, int error, bool lasting) {
  const std::lock_guard held(lock);
  injection = {call ? call : "*", nth, error, lasting, 0};
}

int sim_stop_failing() {
  const std::lock_guard held(lock);
  return std::exchange(injection, {}).made;
}

long sim_calls(const char *call) {
  const std::lock_guard held(lock);
  long sum = 0;
  for (const auto &[name, count] : call_counts) sum += !call || name == call ? count : 0;
  return sum;
}

long sim_pending() {
  const std::lock_guard held(lock);
  return pending_work();
}
