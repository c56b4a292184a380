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

#define IN_F32(name) rocblas_s##name
#define IN_F64(name) rocblas_d##name
#define UPPER rocblas_fill_upper
#define LOWER rocblas_fill_lower
#define UNIT rocblas_diagonal_unit
#define NOT_UNIT rocblas_diagonal_non_unit
#define LEFT rocblas_side_left
#define POINT_TO_DEVICE() rocblas_set_pointer_mode(handle, rocblas_pointer_mode_device)
#define POINT_TO_HOST() rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host)
#include "handle_routines.h"

const blas_library blas = {"rocBLAS", DEVBUF_AMD,    precisions, open_rocblas,
                           gemm,      close_rocblas, routine};
