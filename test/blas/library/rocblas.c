#include "blas.h"

#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>

static const blas_precision precisions[] = {
    {DEVBUF_F32, DEVBUF_F32, DEVBUF_F32},
    {DEVBUF_F64, DEVBUF_F64, DEVBUF_F64},
    {DEVBUF_CF32, DEVBUF_CF32, DEVBUF_CF32},
    {DEVBUF_CF64, DEVBUF_CF64, DEVBUF_CF64},
    {DEVBUF_F16, DEVBUF_F16, DEVBUF_F32},
    {DEVBUF_F16, DEVBUF_F32, DEVBUF_F32},
    {DEVBUF_F16, DEVBUF_F16, DEVBUF_F16},
    {DEVBUF_BF16, DEVBUF_BF16, DEVBUF_F32},
    {DEVBUF_BF16, DEVBUF_F32, DEVBUF_F32},
    {DEVBUF_S8, DEVBUF_S32, DEVBUF_S32},
    {0},
};

static const rocblas_datatype types[DEVBUF_TYPE_END] = {
    [DEVBUF_F64] = rocblas_datatype_f64_r,  [DEVBUF_F32] = rocblas_datatype_f32_r,
    [DEVBUF_F16] = rocblas_datatype_f16_r,  [DEVBUF_BF16] = rocblas_datatype_bf16_r,
    [DEVBUF_S8] = rocblas_datatype_i8_r,    [DEVBUF_S32] = rocblas_datatype_i32_r,
    [DEVBUF_CF32] = rocblas_datatype_f32_c, [DEVBUF_CF64] = rocblas_datatype_f64_c,
};

static rocblas_handle handle;

static const char *error_of(rocblas_status status) {
  return status ? rocblas_status_to_string(status) : NULL;
}

static const char *open_rocblas(int device_index) {
  const hipError_t error = hipSetDevice(device_index);
  return error ? hipGetErrorName(error) : error_of(rocblas_create_handle(&handle));
}

static void close_rocblas(void) {
  rocblas_destroy_handle(handle);
}

static rocblas_operation operation(blas_operand x) {
  return x.operation == 'N'   ? rocblas_operation_none
         : x.operation == 'T' ? rocblas_operation_transpose
                              : rocblas_operation_conjugate_transpose;
}

static const char *gemm(const blas_call *call) {
  const blas_operand a = call->a, b = call->b, c = call->c;
  const rocblas_datatype input = types[call->precision.input];
  const rocblas_datatype output = types[call->precision.output];
  const rocblas_datatype compute = types[call->precision.accumulator];
  if (call->tables)
    return error_of(rocblas_gemm_batched_ex(
        handle, operation(a), operation(b), call->m, call->n, call->k, call->alpha, a.data, input,
        a.ld, b.data, input, b.ld, call->beta, c.data, output, c.ld, c.data, output, c.ld,
        call->batch, compute, rocblas_gemm_algo_standard, 0, 0));
  return error_of(rocblas_gemm_strided_batched_ex(
      handle, operation(a), operation(b), call->m, call->n, call->k, call->alpha, a.data, input,
      a.ld, a.stride, b.data, input, b.ld, b.stride, call->beta, c.data, output, c.ld, c.stride,
      c.data, output, c.ld, c.stride, call->batch, compute, rocblas_gemm_algo_standard, 0, 0));
}

static const char *routine(const routine_call *call) {
  const blas_operand a = call->a, b = call->b, c = call->c;
  const rocblas_fill part = call->upper ? rocblas_fill_upper : rocblas_fill_lower;
  const rocblas_diagonal diagonal =
      call->unit_diagonal ? rocblas_diagonal_unit : rocblas_diagonal_non_unit;
  const int m = call->m, n = call->n;
  const float singles[] = {(float)call->alpha, (float)call->beta};
  const void *alpha = call->doubles ? (const void *)&call->alpha : &singles[0];
  const void *beta = call->doubles ? (const void *)&call->beta : &singles[1];
#define CALL(name, ...)                                                                            \
  (call->doubles ? rocblas_d##name(handle, __VA_ARGS__) : rocblas_s##name(handle, __VA_ARGS__))
  switch (call->routine) {
  case BLAS_GEMV:
    return error_of(
        CALL(gemv, operation(a), m, n, alpha, a.data, a.ld, b.data, b.ld, beta, c.data, c.ld));
  case BLAS_SYRK:
    return error_of(CALL(syrk, part, operation(a), m, n, alpha, a.data, a.ld, beta, c.data, c.ld));
  case BLAS_TRSM:
    return error_of(CALL(trsm, rocblas_side_left, part, operation(a), diagonal, m, n, alpha, a.data,
                         a.ld, c.data, c.ld));
  default: break;
  }
  rocblas_set_pointer_mode(handle, rocblas_pointer_mode_device);
  const char *error =
      error_of(call->routine == BLAS_DOT ? CALL(dot, m, a.data, a.ld, b.data, b.ld, c.data)
                                         : CALL(nrm2, m, a.data, a.ld, c.data));
  rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host);
  return error;
}

const blas_library blas = {"rocBLAS", DEVBUF_AMD,    precisions, open_rocblas,
                           gemm,      close_rocblas, routine};
