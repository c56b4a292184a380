/* What the peers on a GPU share. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include "peer.h"

#include <hip/hip_runtime.h>

#include <stdexcept>
#include <string>

static inline void must(hipError_t error) {
  if (error != hipSuccess) throw std::runtime_error(hipGetErrorString(error));
}

/* Makes a peer of a function that launches work and throws on failure. */
template <void (*work)(peer_job &)> static const char *synchronised(peer_job *job) {
  static std::string cause;
  try {
    if (job->first) must(hipSetDevice(job->gpu));
    work(*job);
    must(hipGetLastError());
    must(hipStreamSynchronize(nullptr));
    return nullptr;
  } catch (const std::exception &failure) {
    cause = failure.what();
    return cause.c_str();
  }
}

#endif
