// Who may touch which memory. A device's pages are closed, so the host faults on them. Work that
// faults on its own device's memory has it opened until the HIP call returns; other faults are
// real.
#include "runtime.hpp"

#include <csetjmp>
#include <csignal>
#include <cstring>
#include <map>
#include <sys/mman.h>

namespace sim {
namespace {

enum { EVERY_DEVICE = -1 };

std::map<const char *, Region, std::greater<>> regions;
std::vector<const Region *> opened;
int opened_for;

thread_local bool is_working;
bool is_trapping;
struct sigaction hosts_action;
sigjmp_buf abandon_work;

void protect(const Region *region, int access) {
  char *first_page = region->base - uintptr_t(region->base) % PAGE_BYTES;
  if (mprotect(first_page, region->base + region->bytes - first_page, access))
    die("cannot protect device memory: %s", strerror(errno));
}

void close_opened() {
  for (const Region *region : opened) protect(region, PROT_NONE);
  opened.clear();
}

// Only kernels and copies are interrupted here, so it may call what it likes.
void on_fault(int, siginfo_t *fault, void *) {
  if (!is_working) {
    sigaction(SIGSEGV, &hosts_action, nullptr); // another thread's fault, which now happens again
    return;
  }
  const Region *region = region_at(fault->si_addr);
  if (region && region->accessible &&
      (opened_for == EVERY_DEVICE || opened_for == region->device)) {
    protect(region, PROT_READ | PROT_WRITE);
    opened.push_back(region);
  } else if (rocm_version() < ROCM_7) {
    die("Memory access fault by GPU on address %p", fault->si_addr);
  } else {
    siglongjmp(abandon_work, 1);
  }
}

// Test frameworks set their own handler, so ours cannot stay.
void trap_faults() {
  if (is_trapping) return;
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_NODEFER;
  sigaction(SIGSEGV, &action, &hosts_action);
  is_trapping = true;
}

} // namespace

void add_region(const Region &region) {
  regions[region.base] = region;
}

void remove_region(const Region *region) {
  close_opened();
  regions.erase(regions.find(region->base));
}

// The rest of a region's last page counts too: hardware cannot fault there.
Region *region_at(const void *address) {
  const auto below = regions.lower_bound((const char *)address);
  if (below == regions.end()) return nullptr;
  Region &region = below->second;
  const uintptr_t last = uintptr_t(region.base + region.bytes - 1) | (PAGE_BYTES - 1);
  return uintptr_t(address) <= last ? &region : nullptr;
}

bool run_as_device(int device, const std::function<void()> &work) {
  static bool has_faulted;
  if (has_faulted) return false;
  trap_faults();
  if (opened_for != device) close_opened();
  opened_for = device;
  is_working = true;
  if (sigsetjmp(abandon_work, 0)) // NOLINT(cert-err52-cpp): out of a signal's handler
    has_faulted = true;
  else
    work();
  is_working = false;
  return !has_faulted;
}

void reach_all_devices() {
  opened_for = EVERY_DEVICE;
}

void close_device_memory() {
  close_opened();
  if (is_trapping) sigaction(SIGSEGV, &hosts_action, nullptr);
  is_trapping = false;
}

} // namespace sim
