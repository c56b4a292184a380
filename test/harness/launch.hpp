/* Launches a kernel on a GPU, or runs its threads one after another where the compiler is the
 * host's. That suits kernels whose threads share nothing. */
#ifndef TEST_LAUNCH_HPP
#define TEST_LAUNCH_HPP

enum { BLOCK = 256 };

#if defined(__HIP__) || defined(__CUDACC__)
#include <hip/hip_runtime.h>

#define KERNEL static __global__ __launch_bounds__(BLOCK)
#define DEVICE_FUNCTION static __device__

DEVICE_FUNCTION int thread_index() {
  return static_cast<int>(blockIdx.x * BLOCK + threadIdx.x);
}

static inline bool use_device(int index) {
  return hipSetDevice(index) == hipSuccess;
}

static inline void *create_side_stream() {
  hipStream_t stream = nullptr;
  return hipStreamCreateWithFlags(&stream, hipStreamNonBlocking) == hipSuccess ? stream : nullptr;
}

template <class... Parameters, class... Arguments>
static void launch_in(void *stream, void (*kernel)(Parameters...), int threads,
                      Arguments... arguments) {
  kernel<<<(threads + BLOCK - 1) / BLOCK, BLOCK, 0, static_cast<hipStream_t>(stream)>>>(
      arguments...);
}

#else
#define KERNEL static
#define DEVICE_FUNCTION static

static int current_thread;

DEVICE_FUNCTION int thread_index() {
  return current_thread;
}

static inline bool use_device(int index) {
  return index == 0;
}

static inline void *create_side_stream() {
  return nullptr;
}

template <class... Parameters, class... Arguments>
static void launch_in(void *, void (*kernel)(Parameters...), int threads, Arguments... arguments) {
  const int launched = (threads + BLOCK - 1) / BLOCK * BLOCK;
  for (current_thread = 0; current_thread < launched; current_thread++) kernel(arguments...);
}
#endif

template <class... Parameters, class... Arguments>
static void launch(void (*kernel)(Parameters...), int threads, Arguments... arguments) {
  launch_in(nullptr, kernel, threads, arguments...);
}

#endif
