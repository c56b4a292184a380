/* The routines of cuBLAS and rocBLAS, which differ only in their names. An adapter includes this
 * after it has defined `handle`, `error_of`, `operation` and these:
 *   IN_F32(name), IN_F64(name)   the function of a routine
 *   UPPER, LOWER, UNIT, NOT_UNIT, LEFT
 *   POINT_TO_DEVICE(), POINT_TO_HOST()   say where scalars lie */
#ifndef TEST_BLAS_HANDLE_ROUTINES_H
#define TEST_BLAS_HANDLE_ROUTINES_H

#include "blas.h"

static const char *routine(const routine_call *call) {
  const blas_operand a = call->a, b = call->b, c = call->c;
  const int m = call->m, n = call->n;
  const int part = call->upper ? UPPER : LOWER, diagonal = call->unit_diagonal ? UNIT : NOT_UNIT;
  const float singles[] = {(float)call->alpha, (float)call->beta};
  const void *alpha = call->doubles ? (const void *)&call->alpha : &singles[0];
  const void *beta = call->doubles ? (const void *)&call->beta : &singles[1];
#define CALL(name, ...)                                                                            \
  error_of(call->doubles ? IN_F64(name)(handle, __VA_ARGS__) : IN_F32(name)(handle, __VA_ARGS__))
  switch (call->routine) {
  case BLAS_GEMV:
    return CALL(gemv, operation(a), m, n, alpha, a.data, a.ld, b.data, b.ld, beta, c.data, c.ld);
  case BLAS_SYRK:
    return CALL(syrk, part, operation(a), m, n, alpha, a.data, a.ld, beta, c.data, c.ld);
  case BLAS_TRSM:
    return CALL(trsm, LEFT, part, operation(a), diagonal, m, n, alpha, a.data, a.ld, c.data, c.ld);
  default: break;
  }
  POINT_TO_DEVICE();
  const char *error = call->routine == BLAS_DOT ? CALL(dot, m, a.data, a.ld, b.data, b.ld, c.data)
                                                : CALL(nrm2, m, a.data, a.ld, c.data);
  POINT_TO_HOST();
  return error;
}

#endif
