/* The vendor's host API for random numbers, with Philox. */
#include "gpu.h"

#ifdef __CUDACC__
#include <curand.h>
#define VENDOR "cuRAND"
#define RAND(name) curand##name
#define PHILOX CURAND_RNG_PSEUDO_PHILOX4_32_10
#else
#include <hiprand/hiprand.h>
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

peer bench_peers[] = {
    {"fill uniform f32", VENDOR, synchronised<uniform>},
    {"fill normal f32", VENDOR, synchronised<normal>},
    {},
};
