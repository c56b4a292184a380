/* All that differs between vendors. No other file asks which one it is compiled for. */
#ifndef DEVICE_RUNTIME_VENDOR_H
#define DEVICE_RUNTIME_VENDOR_H

#include <hip/hip_runtime.h>

#include <hip/hip_fp16.h>

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEVICE __device__ __forceinline__

#ifdef __HIP__

#include <hiprand/hiprand_kernel.h>
#include <rocprim/block/block_reduce.hpp>

#include <glob.h>
#include <unistd.h>

#define PINNED_FLAGS (hipHostMallocMapped | hipHostMallocPortable | hipHostMallocCoherent)

/* `resident` blocks should fit a multiprocessor. AMD's compiler is left to choose, so that it never
 * spills to scratch memory. */
#define BOUNDS(resident) __launch_bounds__(BLOCK_THREADS)

/* Keeps the multiples of a value, which a rare path needs, from taking registers all through a
 * loop. */
static DEVICE int64_t unhoisted(int64_t value) {
#ifdef __HIP_DEVICE_COMPILE__
  asm volatile("" : "+v"(value));
#endif
  return value;
}

/* The result is thread 0's. */
template <int THREADS, class T, class Merge> static DEVICE T block_reduce(T value, Merge merge) {
  using reducer = rocprim::block_reduce<T, THREADS>;
  __shared__ typename reducer::storage_type storage;
  reducer().reduce(value, value, storage, merge);
  return value;
}

/* Tells the compiler that an address is in global memory, which has quicker instructions. */
template <class T> static DEVICE T *global_pointer(uint64_t address) {
  return (T *)(__attribute__((address_space(1))) T *)address;
}

/* A kernel's first argument where it lies. Indexing the parameter itself would make clang copy all
 * of it to each thread's scratch memory. */
template <class T> static DEVICE const T &in_place(const T &first) {
#ifdef __HIP_DEVICE_COMPILE__
  return *(const T *)__builtin_amdgcn_kernarg_segment_ptr();
#else
  return first;
#endif
}

/* Asks for memory that will soon be needed. These chips have no instruction for it. */
static DEVICE void prefetch(uint64_t) {}

/* To one last place; infinite for a subnormal. */
static DEVICE float quick_reciprocal(float x) {
  return __builtin_amdgcn_rcpf(x);
}

/* Stops the compiler from fusing the arithmetic before a conversion into it. */
static DEVICE float settled(float value) {
#ifdef __HIP_DEVICE_COMPILE__
  asm("" : "+v"(value));
#endif
  return value;
}

static inline void architecture_of(const hipDeviceProp_t &gpu, char (&name)[32]) {
  snprintf(name, sizeof name, "%.*s", (int)strcspn(gpu.gcnArchName, ":"), gpu.gcnArchName);
}

static inline bool runs_on(const char *built, const char *architecture) {
  const size_t length = strcspn(built, ":,");
  return strlen(architecture) == length && !strncmp(built, architecture, length);
}

static inline bool driver_present(void) {
  return access("/dev/kfd", F_OK) == 0;
}

/* The runtime would only say that there is no GPU. */
static inline const char *driver_problem(void) {
  return access("/dev/kfd", R_OK | W_OK) ? "no permission to open /dev/kfd; join its group"
                                         : nullptr;
}

/* ROCm 5 aborts at its first call if a card has no code, so read the cards from the kernel first.
 * Names one that lacks code, unless the runtime can cope with it. */
static inline bool would_abort(bool (*has_code)(const char *), char (&name)[32]) {
  glob_t nodes;
  int usable = 0, unusable = 0;
  if (glob("/sys/class/kfd/kfd/topology/nodes/*/properties", 0, nullptr, &nodes)) return false;
  for (size_t i = 0; i < nodes.gl_pathc; i++) {
    FILE *file = fopen(nodes.gl_pathv[i], "re");
    for (char line[128], card[32]; file && fgets(line, sizeof line, file);) {
      const long version =
          strncmp(line, "gfx_target_version ", 19) ? 0 : strtol(line + 19, nullptr, 10);
      snprintf(card, sizeof card, "gfx%ld%lx%lx", version / 10000, version / 100 % 100,
               version % 100);
      if (version && has_code(card))
        usable++;
      else if (version)
        unusable++, memcpy(name, card, sizeof card);
    }
    if (file) fclose(file);
  }
  globfree(&nodes);
  const bool chosen = getenv("ROCR_VISIBLE_DEVICES") || getenv("HIP_VISIBLE_DEVICES");
  return HIP_VERSION_MAJOR < 6 && unusable && !(usable && chosen) &&
         !getenv("HSA_OVERRIDE_GFX_VERSION");
}

#else

#include "nvidia/names.h"

#include <cub/block/block_reduce.cuh>
#include <cuda_bf16.h>
#include <cuda_fp8.h>

#include <unistd.h>

#define PINNED_FLAGS (hipHostMallocMapped | hipHostMallocPortable)
#define BOUNDS(resident) __launch_bounds__(BLOCK_THREADS, resident)

static DEVICE int64_t unhoisted(int64_t value) {
  asm volatile("" : "+l"(value));
  return value;
}

template <int THREADS, class T, class Merge> static DEVICE T block_reduce(T value, Merge merge) {
  using reducer = cub::BlockReduce<T, THREADS>;
  __shared__ typename reducer::TempStorage storage;
  return reducer(storage).Reduce(value, merge);
}

template <class T> static DEVICE T *global_pointer(uint64_t address) {
  return (T *)__cvta_global_to_generic(address);
}

static DEVICE float settled(float value) {
  return value;
}

template <class T> static DEVICE const T &in_place(const T &first) {
  return first;
}

static DEVICE void prefetch(uint64_t address) {
  asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
}

#if __CUDA_ARCH__ >= 890
#define HAS_E4M3_VALUES
static DEVICE float2 e4m3_values(uint32_t codes) {
  return __half22float2(__nv_cvt_fp8x2_to_halfraw2((__nv_fp8x2_storage_t)codes, __NV_E4M3));
}
#endif

#define HAS_BF16_CODES
static DEVICE uint32_t bf16_codes(float low, float high) {
  const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
  uint32_t code;
  memcpy(&code, &pair, sizeof code);
  return code;
}

static DEVICE float quick_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

static inline void architecture_of(const hipDeviceProp_t &gpu, char (&name)[32]) {
  snprintf(name, sizeof name, "sm_%d%d", gpu.major, gpu.minor);
}

/* The driver compiles the embedded PTX for later chips. */
static inline bool runs_on(const char *built, const char *architecture) {
  return strtol(built + 3, nullptr, 10) <= strtol(architecture + 3, nullptr, 10);
}

static inline bool driver_present(void) {
  return access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

static inline const char *driver_problem(void) {
  return nullptr;
}

static inline bool would_abort(bool (*)(const char *), char (&)[32]) {
  return false;
}

#endif

static DEVICE float f16_value(uint32_t code) {
  return __half2float(__ushort_as_half((unsigned short)code));
}

/* The instruction for a pair is several times quicker than the one for a single value. */
static DEVICE uint32_t f16_codes(float low, float high) {
  const __half2 pair = __floats2half2_rn(settled(low), settled(high));
  uint32_t code;
  memcpy(&code, &pair, sizeof code);
  return code;
}

#endif
