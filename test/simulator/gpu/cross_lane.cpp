// The intrinsics by which the lanes of a wave see each other. An i1 arrives with its upper bits
// undefined.
#include "gpu.hpp"

namespace sim {
namespace {

enum { ROW = 16, NO_LANE = -1 };

uint32_t value_of(const Exchange &wave, int lane, uint32_t if_inactive) {
  return lane != NO_LANE && wave.active >> lane & 1 ? wave.values[lane] : if_inactive;
}

uint32_t count_lower_lanes(uint64_t mask) {
  return __builtin_popcountll(mask & ((uint64_t{1} << lane_in_wave()) - 1));
}

// The lane from which a data-parallel primitive reads.
int dpp_source(int control) {
  enum { ROW_SHL = 0x100, ROW_SHR = 0x110, ROW_SHARE = 0x150, ROW_XMASK = 0x160 };
  enum { WAVE_SHL1 = 0x130, ROW_MIRROR = 0x140 };
  const int lane = lane_in_wave(), column = lane % ROW, row = lane - column, n = control % ROW;
  if (control == WAVE_SHL1) return lane + 1 < wave_size() ? lane + 1 : NO_LANE;
  if (control == ROW_MIRROR) return row + ROW - 1 - column;
  switch (control - n) {
  case ROW_SHL: return column + n < ROW ? lane + n : NO_LANE;
  case ROW_SHR: return column >= n ? lane - n : NO_LANE;
  case ROW_SHARE: return row + n;
  case ROW_XMASK: return lane ^ n;
  default: die("the DPP control %#x is not simulated", control);
  }
}

} // namespace

extern "C" {

uint32_t amdgcn_mbcnt_lo(uint32_t mask, uint32_t addend) {
  return addend + count_lower_lanes(mask);
}

uint32_t amdgcn_mbcnt_hi(uint32_t mask, uint32_t addend) {
  return addend + count_lower_lanes(uint64_t{mask} << 32);
}

uint64_t amdgcn_exec(int site) {
  return exchange(site, 0).active;
}

uint32_t amdgcn_exec_lo(int site) {
  return amdgcn_exec(site);
}

uint32_t amdgcn_exec_hi(int site) {
  return amdgcn_exec(site) >> 32;
}

uint32_t amdgcn_ds_bpermute(int site, uint32_t address, uint32_t value) {
  return value_of(exchange(site, value), address / 4 & (wave_size() - 1), 0);
}

// An inactive lane's register holds anything.
uint32_t amdgcn_readlane(int site, uint32_t value, uint32_t lane) {
  return value_of(exchange(site, value), lane & (wave_size() - 1), 0xDEADBEEF);
}

uint32_t amdgcn_readfirstlane(int site, uint32_t value) {
  const Exchange &wave = exchange(site, value);
  return wave.values[__builtin_ctzll(wave.active)];
}

// A ballot, as HIP's headers write it: the mask of the lanes where two values differ.
uint64_t amdgcn_icmp_i64_i32(int site, uint32_t a, uint32_t b, int predicate) {
  enum { NOT_EQUAL = 33 };
  if (predicate != NOT_EQUAL) die("a ballot with predicate %d is not simulated", predicate);
  const Exchange &wave = exchange(site, a != b);
  uint64_t mask = 0;
  for (int lane = 0; lane < wave_size(); lane++) mask |= uint64_t{value_of(wave, lane, 0)} << lane;
  return mask;
}

// Each lane reads from the other row of its pair, at the column that its four bits of the selector
// give.
uint32_t amdgcn_permlanex16(int site, uint32_t old, uint32_t value, uint32_t low, uint32_t high,
                            uint8_t reads_inactive, uint8_t zeroes) {
  if (reads_inactive & 1) die("permlanex16 that reads inactive lanes is not simulated");
  const int lane = lane_in_wave(), column = lane % ROW;
  const uint64_t selector = uint64_t{high} << 32 | low;
  const int source = ((lane - column) ^ ROW) + (selector >> 4 * column) % ROW;
  return value_of(exchange(site, value), source, zeroes & 1 ? 0 : old);
}

uint32_t amdgcn_update_dpp_i32(int site, uint32_t old, uint32_t value, int control, int rows,
                               int banks, uint8_t zeroes) {
  if (rows != 15 || banks != 15) die("DPP with masked rows or banks is not simulated");
  return value_of(exchange(site, value), dpp_source(control), zeroes & 1 ? 0 : old);
}
}

} // namespace sim
