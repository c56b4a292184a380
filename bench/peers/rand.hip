/* The vendor's random numbers, with Philox: its host API, and a bare kernel. */
#include "gpu.h"

#ifdef __CUDACC__
#include <curand.h>
#include <curand_kernel.h>
#define VENDOR "cuRAND"
#define RAND(name) curand##name
#define PHILOX CURAND_RNG_PSEUDO_PHILOX4_32_10
#else
#include <hiprand/hiprand.h>
#include <hiprand/hiprand_kernel.h>
#define VENDOR "hipRAND"
#define RAND(name) hiprand##name
#define PHILOX HIPRAND_RNG_PSEUDO_PHILOX4_32_10
#endif

static void must(RAND(Status_t) status) {
  if (status) throw std::runtime_error(VENDOR " status " + std::to_string(status));
}

static RAND(Generator_t) generator() {
  static RAND(Generator_t) made;
  if (!made) must(RAND(CreateGenerator)(&made, PHILOX));
  return made;
}

static void uniform(peer_job &job) {
  must(RAND(GenerateUniform)(generator(), static_cast<float *>(job.a), job.count));
}

static void normal(peer_job &job) {
  must(RAND(GenerateNormal)(generator(), static_cast<float *>(job.a), job.count, 0, 1));
}

constexpr int THREADS = 256, EACH = 64;

/* One block for each scalar, and next to nothing else. The count must be a multiple of EACH. */
static __global__ __launch_bounds__(THREADS) void blocks(float *to, int64_t n, uint64_t seed) {
  const int64_t threads = n / EACH, first = int64_t{blockIdx.x} * THREADS + threadIdx.x;
  if (first >= threads) return;
#pragma unroll 4
  for (int i = 0; i < EACH; i++) {
    const uint32_t counter = static_cast<uint32_t>(first * EACH) + i;
    RAND(StatePhilox4_32_10_t) state;
    RAND(_init)(seed, 1, 4 * uint64_t{counter}, &state);
    const uint4 words = RAND(4)(&state);
    to[first + i * threads] = (words.x ^ words.y ^ words.z ^ words.w) >> 31 ? 0 : 1;
  }
}

static void sparse(peer_job &job) {
  const int64_t count = (job.count + THREADS * EACH - 1) / (THREADS * EACH);
  blocks<<<static_cast<unsigned>(count), THREADS>>>(static_cast<float *>(job.a), job.count,
                                                    job.seed);
}

peer bench_peers[] = {
    {"fill uniform f32", VENDOR, synchronised<uniform>},
    {"fill normal f32", VENDOR, synchronised<normal>},
    {"fill sparse f32", "Philox alone", synchronised<sparse>},
    {},
};
