/* OpenBLAS. It has no strided batches, so they are loops. */
#include "blas.h"

#include <cblas.h>
#include <string.h>

static const blas_precision precisions[] = {
    {DEVBUF_F32, DEVBUF_F32, DEVBUF_F32},
    {DEVBUF_F64, DEVBUF_F64, DEVBUF_F64},
    {DEVBUF_CF32, DEVBUF_CF32, DEVBUF_CF32},
    {DEVBUF_CF64, DEVBUF_CF64, DEVBUF_CF64},
    {0},
};

static enum CBLAS_TRANSPOSE operation(blas_operand x) {
  return x.operation == 'N' ? CblasNoTrans : x.operation == 'T' ? CblasTrans : CblasConjTrans;
}

static void *item(const blas_call *call, blas_operand x, int index) {
  if (call->tables) return ((void **)x.data)[index];
  return (char *)x.data + index * x.stride * devbuf_type_bits(call->precision.input) / 8;
}

static const char *gemm(const blas_call *call) {
  const devbuf_type type = call->precision.input;
  const devbuf_format f = devbuf_format_of(type);
  uint64_t alpha, beta;
  memcpy(&alpha, call->alpha, sizeof alpha);
  memcpy(&beta, call->beta, sizeof beta);
#define GEMM(routine, alpha, beta)                                                                 \
  routine(CblasColMajor, operation(call->a), operation(call->b), call->m, call->n, call->k, alpha, \
          item(call, call->a, i), call->a.ld, item(call, call->b, i), call->b.ld, beta,            \
          item(call, call->c, i), call->c.ld)
  for (int i = 0; i < call->batch; i++) {
    switch (type) {
    case DEVBUF_F32: GEMM(cblas_sgemm, devbuf_decode(f, alpha), devbuf_decode(f, beta)); break;
    case DEVBUF_F64: GEMM(cblas_dgemm, devbuf_decode(f, alpha), devbuf_decode(f, beta)); break;
    case DEVBUF_CF32: GEMM(cblas_cgemm, call->alpha, call->beta); break;
    case DEVBUF_CF64: GEMM(cblas_zgemm, call->alpha, call->beta); break;
    default: return "OpenBLAS has no GEMM of this type";
    }
  }
  return NULL;
}

static const char *routine(const routine_call *call) {
  const blas_operand a = call->a, b = call->b, c = call->c;
  const enum CBLAS_UPLO part = call->upper ? CblasUpper : CblasLower;
  const enum CBLAS_DIAG diagonal = call->unit_diagonal ? CblasUnit : CblasNonUnit;
  const int m = call->m, n = call->n;
#define CALL(name, ...) (call->doubles ? cblas_d##name(__VA_ARGS__) : cblas_s##name(__VA_ARGS__))
  double scalar = 0;
  switch (call->routine) {
  case BLAS_DOT: scalar = CALL(dot, m, a.data, a.ld, b.data, b.ld); break;
  case BLAS_NRM2: scalar = CALL(nrm2, m, a.data, a.ld); break;
  case BLAS_GEMV:
    CALL(gemv, CblasColMajor, operation(a), m, n, call->alpha, a.data, a.ld, b.data, b.ld,
         call->beta, c.data, c.ld);
    return NULL;
  case BLAS_SYRK:
    CALL(syrk, CblasColMajor, part, CblasNoTrans, m, n, call->alpha, a.data, a.ld, call->beta,
         c.data, c.ld);
    return NULL;
  case BLAS_TRSM:
    CALL(trsm, CblasColMajor, CblasLeft, part, CblasNoTrans, diagonal, m, n, call->alpha, a.data,
         a.ld, c.data, c.ld);
    return NULL;
  }
  if (call->doubles)
    *(double *)c.data = scalar;
  else
    *(float *)c.data = (float)scalar;
  return NULL;
}

const blas_library blas = {"OpenBLAS", DEVBUF_CPU, precisions, .gemm = gemm, .routine = routine};
