/* HIP's half-precision type and functions have CUDA's names. */
#include <cuda_fp16.h>
