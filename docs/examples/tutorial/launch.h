/* Lets the tutorial's kernel build with hipcc, nvcc or a plain C++ compiler. devbuf does not need
 * this: launch your own kernels as you always do. */
#ifndef TUTORIAL_LAUNCH_H
#define TUTORIAL_LAUNCH_H

#ifdef __HIP__
#include <hip/hip_runtime.h>
#endif

#if defined(__HIP__) || defined(__CUDACC__)
#define LAUNCH(kernel, blocks, threads, ...) kernel<<<blocks, threads>>>(__VA_ARGS__)
#else
/* The threads run one after another, which suits a kernel whose threads share nothing. */
static struct { int x; } blockIdx, threadIdx;
#define __global__
#define LAUNCH(kernel, blocks, threads, ...)                                                       \
  for (blockIdx.x = 0; blockIdx.x < (blocks); blockIdx.x++)                                        \
    for (threadIdx.x = 0; threadIdx.x < (threads); threadIdx.x++) kernel(__VA_ARGS__)
#endif

#endif
