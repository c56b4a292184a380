#include "blas.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

static const blas_precision precisions[] = {
    {DEVBUF_F32, DEVBUF_F32, DEVBUF_F32},
    {DEVBUF_F64, DEVBUF_F64, DEVBUF_F64},
    {DEVBUF_CF32, DEVBUF_CF32, DEVBUF_CF32},
    {DEVBUF_CF64, DEVBUF_CF64, DEVBUF_CF64},
    {DEVBUF_F32, DEVBUF_F32, DEVBUF_F32, .multiplier = DEVBUF_TF32},
    {DEVBUF_F16, DEVBUF_F16, DEVBUF_F32},
    {DEVBUF_F16, DEVBUF_F32, DEVBUF_F32},
    {DEVBUF_F16, DEVBUF_F16, DEVBUF_F16},
    {DEVBUF_BF16, DEVBUF_BF16, DEVBUF_F32},
    {DEVBUF_BF16, DEVBUF_F32, DEVBUF_F32},
    {DEVBUF_S8, DEVBUF_S32, DEVBUF_S32, .word = 4},
    {0},
};

static const cudaDataType types[DEVBUF_TYPE_END] = {
    [DEVBUF_F64] = CUDA_R_64F,   [DEVBUF_F32] = CUDA_R_32F,  [DEVBUF_F16] = CUDA_R_16F,
    [DEVBUF_BF16] = CUDA_R_16BF, [DEVBUF_S8] = CUDA_R_8I,    [DEVBUF_S32] = CUDA_R_32I,
    [DEVBUF_CF32] = CUDA_C_32F,  [DEVBUF_CF64] = CUDA_C_64F,
};

static cublasHandle_t handle;

static const char *error_of(cublasStatus_t status) {
  return status ? cublasGetStatusName(status) : NULL;
}

static const char *open_cublas(int device_index) {
  const cudaError_t error = cudaSetDevice(device_index);
  if (error) return cudaGetErrorName(error);
  const cublasStatus_t status = cublasCreate(&handle);
  if (status) return error_of(status);
  /* By default cuBLAS may add the parts of a split K in the output type, not in the accumulator. */
  return error_of(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

static void close_cublas(void) {
  cublasDestroy(handle);
}

static cublasOperation_t operation(blas_operand x) {
  return x.operation == 'N' ? CUBLAS_OP_N : x.operation == 'T' ? CUBLAS_OP_T : CUBLAS_OP_C;
}

static cublasComputeType_t compute_type(blas_precision precision) {
  switch (devbuf_format_of(precision.accumulator).scalar) {
  case DEVBUF_F64: return CUBLAS_COMPUTE_64F;
  case DEVBUF_F16: return CUBLAS_COMPUTE_16F;
  case DEVBUF_S32: return CUBLAS_COMPUTE_32I;
  default: return precision.multiplier ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }
}

static const char *gemm(const blas_call *call) {
  const blas_operand a = call->a, b = call->b, c = call->c;
  const cudaDataType input = types[call->precision.input], output = types[call->precision.output];
  if (call->tables)
    return error_of(cublasGemmBatchedEx(handle, operation(a), operation(b), call->m, call->n,
                                        call->k, call->alpha, a.data, input, a.ld, b.data, input,
                                        b.ld, call->beta, c.data, output, c.ld, call->batch,
                                        compute_type(call->precision), CUBLAS_GEMM_DEFAULT));
  return error_of(cublasGemmStridedBatchedEx(
      handle, operation(a), operation(b), call->m, call->n, call->k, call->alpha, a.data, input,
      a.ld, a.stride, b.data, input, b.ld, b.stride, call->beta, c.data, output, c.ld, c.stride,
      call->batch, compute_type(call->precision), CUBLAS_GEMM_DEFAULT));
}

#define IN_F32(name) cublasS##name
#define IN_F64(name) cublasD##name
#define UPPER CUBLAS_FILL_MODE_UPPER
#define LOWER CUBLAS_FILL_MODE_LOWER
#define UNIT CUBLAS_DIAG_UNIT
#define NOT_UNIT CUBLAS_DIAG_NON_UNIT
#define LEFT CUBLAS_SIDE_LEFT
#define POINT_TO_DEVICE() cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE)
#define POINT_TO_HOST() cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST)
#include "handle_routines.h"

const blas_library blas = {"cuBLAS", DEVBUF_NVIDIA, precisions, open_cublas,
                           gemm,     close_cublas,  routine};
