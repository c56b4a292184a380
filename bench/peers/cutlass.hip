/* CUTLASS's own allocation, fill and comparison code. NVIDIA only. */
#include "gpu.h"

#include <cutlass/util/device_memory.h>
#include <cutlass/util/reference/device/tensor_compare.h>
#include <cutlass/util/reference/device/tensor_fill.h>

namespace reference = cutlass::reference::device;
using cutlass::half_t;

template <class T> static void fill(void *to, int64_t count, uint64_t seed) {
  reference::BlockFillRandomUniform(static_cast<T *>(to), count, seed, T(1), T(-1));
}

/* A floor of 1 makes the relative rule absolute near zero, as the row's tolerance is. */
template <class T> static bool near(const void *got, const peer_job &job) {
  return reference::BlockCompareRelativelyEqual(static_cast<const T *>(got),
                                                static_cast<const T *>(job.b), job.count,
                                                T(job.atol + job.rtol), T(1));
}

template <class T> static void uniform(peer_job &job) {
  fill<T>(job.a, job.count, job.seed);
}

template <class T> static void normal(peer_job &job) {
  reference::BlockFillRandomGaussian(static_cast<T *>(job.a), job.count, job.seed, T(0), T(1));
}

template <class T> static void compare(peer_job &job) {
  job.equal = near<T>(job.a, job);
}

static void compare_exactly(peer_job &job) {
  job.equal = reference::BlockCompareEqual(static_cast<const half_t *>(job.a),
                                           static_cast<const half_t *>(job.b), job.count);
}

static void test_case(peer_job &job) {
  if (job.first) fill<half_t>(job.b, job.count, job.seed);
  const cutlass::DeviceAllocation<half_t> a(job.count), b(job.count), c(job.count), d(job.count);
  fill<half_t>(a.get(), job.count, job.seed + 1);
  fill<half_t>(b.get(), job.count, job.seed + 2);
  fill<half_t>(c.get(), job.count, job.seed);
  job.equal = near<half_t>(c.get(), job);
}

peer bench_peers[] = {
    {"fill uniform f32", "CUTLASS", synchronised<uniform<float>>},
    {"fill uniform f16", "CUTLASS", synchronised<uniform<half_t>>},
    {"fill uniform e4m3", "CUTLASS", synchronised<uniform<cutlass::float_e4m3_t>>},
    {"fill normal f32", "CUTLASS", synchronised<normal<float>>},
    {"fill normal f16", "CUTLASS", synchronised<normal<half_t>>},
    {"compare f32", "CUTLASS", synchronised<compare<float>>},
    {"compare f16", "CUTLASS", synchronised<compare<half_t>>},
    {"compare exact f16", "CUTLASS", synchronised<compare_exactly>},
    {"test case f16", "CUTLASS", synchronised<test_case>},
    {},
};
