#ifndef TEST_BLAS_MATRIX_H
#define TEST_BLAS_MATRIX_H

#include "runner.h"

#include <devbuf/gemm.h>

static inline devbuf_layout matrix(devbuf_type type, int64_t m, int64_t n) {
  return devbuf_row_major(type, m, n, DEVBUF_PACKED);
}

#endif
