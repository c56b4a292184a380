/* The least time for a quantiser that must read its input twice, as for one scale.
 *
 *   two-passes-VENDOR ROWS COLUMNS
 *
 * One kernel reads that many 16-bit elements, from the last. Another reads them again, from those
 * that are still in cache, and writes 8 or 4 bits for each. Neither does any arithmetic. */
#include "../peers/gpu.h"
#include "../timing.h"

#include <stdint.h>
#include <stdio.h>

constexpr int THREADS = 256, EACH = 4, BLOCK_PACKETS = THREADS * EACH, REPEATS = 7;

/* The store keeps the loads alive, and hardly ever happens. */
static __global__ __launch_bounds__(THREADS) void read_back(const uint4 *from, uint32_t *to) {
  from += int64_t{gridDim.x - 1 - blockIdx.x} * BLOCK_PACKETS + threadIdx.x;
  uint32_t folded = 0;
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const uint4 packet = from[i * THREADS];
    folded += packet.x ^ packet.y ^ packet.z ^ packet.w;
  }
  if (folded == 1) *to = folded;
}

template <class Narrow>
static __global__ __launch_bounds__(THREADS) void narrow(const uint4 *from, Narrow *to) {
  const int64_t first = int64_t{blockIdx.x} * BLOCK_PACKETS + threadIdx.x;
  uint4 held[EACH];
#pragma unroll
  for (int i = 0; i < EACH; i++) held[i] = from[first + i * THREADS];
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const uint64_t both = uint64_t{held[i].x ^ held[i].y} << 32 | (held[i].z ^ held[i].w);
    to[first + i * THREADS] = static_cast<Narrow>(both ^ both >> 32);
  }
}

/* The median wall time, after a run that warms up. */
template <class Narrow> static double microseconds(unsigned blocks, const uint4 *from, void *to) {
  double times[1 + REPEATS];
  for (double &time : times) {
    const double start = now();
    read_back<<<blocks, THREADS>>>(from, static_cast<uint32_t *>(to));
    narrow<<<blocks, THREADS>>>(from, static_cast<Narrow *>(to));
    must(hipDeviceSynchronize());
    time = 1e6 * (now() - start);
  }
  return median_of(times + 1, REPEATS);
}

int main(int argc, char **argv) try {
  const double packets = argc == 3 ? strtod(argv[1], nullptr) * strtod(argv[2], nullptr) / 8 : 0;
  if (!(packets >= BLOCK_PACKETS && packets < 0x1p40)) {
    fputs("usage: two-passes ROWS COLUMNS, with at least 8192 elements\n", stderr);
    return 2;
  }
  const auto blocks = static_cast<unsigned>(packets / BLOCK_PACKETS);
  const size_t bytes = size_t{blocks} * BLOCK_PACKETS * sizeof(uint4);
  uint4 *from;
  void *to;
  must(hipMalloc(reinterpret_cast<void **>(&from), bytes));
  must(hipMalloc(&to, bytes / 2));
  must(hipMemsetAsync(from, 0x3C, bytes, nullptr));
  printf("to 8 bits: %.0f us\n", microseconds<uint64_t>(blocks, from, to));
  printf("to 4 bits: %.0f us\n", microseconds<uint32_t>(blocks, from, to));
  return 0;
} catch (const std::exception &failure) {
  fprintf(stderr, "two-passes: %s\n", failure.what());
  return 1;
}
