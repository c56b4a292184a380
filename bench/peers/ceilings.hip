/* How fast the GPU writes, copies and transfers: the runtime's own calls, and plain kernels. */
#include "gpu.h"

constexpr int THREADS = 256;

/* Each thread moves `each` words of 16 bytes. Without `from` it writes the constant. */
template <int each, bool copies>
static __global__ __launch_bounds__(THREADS) void move(uint4 *to, const uint4 *from, int64_t n) {
  constexpr unsigned word = PEER_BYTE * 0x01010101U;
  const int64_t first = int64_t{blockIdx.x} * THREADS * each + threadIdx.x;
  uint4 held[each];
#pragma unroll
  for (int i = 0; i < each; i++)
    held[i] = copies && first + i * THREADS < n ? from[first + i * THREADS]
                                                : make_uint4(word, word, word, word);
#pragma unroll
  for (int i = 0; i < each; i++)
    if (first + i * THREADS < n) to[first + i * THREADS] = held[i];
}

template <int each, bool copies> static void kernel(peer_job &job) {
  const int64_t n = job.bytes / 16, blocks = (n + THREADS * each - 1) / (THREADS * each);
  move<each, copies><<<static_cast<unsigned>(blocks), THREADS>>>(
      static_cast<uint4 *>(job.a), static_cast<const uint4 *>(job.b), n);
}

static void set(peer_job &job) {
  must(hipMemsetAsync(job.a, PEER_BYTE, job.bytes, nullptr));
}

static void copy(peer_job &job) {
  must(hipMemcpyAsync(job.a, job.b, job.bytes, hipMemcpyDeviceToDevice, nullptr));
}

static void transfer(peer_job &job) {
  must(hipMemcpy(job.a, job.b, job.bytes, hipMemcpyDefault));
}

peer bench_peers[] = {
    {"fill constant f32", "hipMemset", synchronised<set>},
    {"fill constant f32", "kernel, 16 B", synchronised<kernel<1, false>>},
    {"fill constant f32", "kernel, 64 B", synchronised<kernel<4, false>>},
    {"copy f32", "hipMemcpy", synchronised<copy>},
    {"copy f32", "kernel, 16 B", synchronised<kernel<1, true>>},
    {"copy f32", "kernel, 64 B", synchronised<kernel<4, true>>},
    {"upload pinned", "hipMemcpy", synchronised<transfer>},
    {"download pinned", "hipMemcpy", synchronised<transfer>},
    {"upload pageable", "hipMemcpy", synchronised<transfer>},
    {"download pageable", "hipMemcpy", synchronised<transfer>},
    {},
};
