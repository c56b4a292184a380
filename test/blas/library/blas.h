/* One interface to the machine's BLAS. A program links blas.c and one adapter. */
#ifndef TEST_BLAS_H
#define TEST_BLAS_H

#include <devbuf/devbuf.h>
#include <devbuf/gemm.h>

/* One kind of GEMM that a library has, and what the library claims for it. */
typedef struct blas_precision {
  devbuf_type input, output, accumulator, multiplier;
  /* If not 0, the library reads A and B in words of this many values along K. It then has only the
   * transposes TN, and K, the leading dimensions and the strides must be whole words. */
  int word;
} blas_precision;

/* A column-major batch, as BLAS takes it. */
typedef struct blas_operand {
  void *data; /* item 0, or the table of pointers */
  int ld;
  int64_t stride;
  char operation; /* 'N', 'T' or 'C' */
} blas_operand;

typedef struct blas_call {
  blas_precision precision;
  int m, n, k, batch;
  bool tables;
  blas_operand a, b, c;
  _Alignas(16) char alpha[16], beta[16]; /* of the accumulator's type */
} blas_call;

typedef enum blas_routine { BLAS_DOT, BLAS_NRM2, BLAS_GEMV, BLAS_SYRK, BLAS_TRSM } blas_routine;

/* A call in f32 or f64, with A of m x n. The result goes to `c`, in device memory:
 *   dot and nrm2   of vectors a and b of m elements, whose `ld` is their increment
 *   gemv           alpha * A * b + beta * c, or with A transposed
 *   syrk           alpha * A * A' + beta * C, in one triangle
 *   trsm           the solution X of A * X = alpha * C, with A of m x m and C of m x n */
typedef struct routine_call {
  blas_routine routine;
  bool doubles, upper, unit_diagonal;
  int m, n;
  double alpha, beta;
  blas_operand a, b, c;
} routine_call;

typedef struct blas_library {
  const char *name;
  devbuf_vendor vendor;
  const blas_precision *precisions; /* ends with a zeroed entry */
  /* An error is the library's name for it, else NULL. A library may need no open and close. */
  const char *(*open)(int device_index);
  const char *(*gemm)(const blas_call *call);
  void (*close)(void);
  const char *(*routine)(const routine_call *call);
} blas_library;

extern const blas_library blas;

/* Has the library compute D in place, so C must be D. The views have three axes; D is
 * column-major. Gives NULL, or what went wrong. */
const char *blas_gemm(const devbuf_gemm *gemm);

#endif
