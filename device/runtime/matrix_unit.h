/* More instructions of the chips for which vendor.h defines HAS_MATRIX_UNIT. */
#ifndef DEVICE_RUNTIME_MATRIX_UNIT_H
#define DEVICE_RUNTIME_MATRIX_UNIT_H

#include "vendor.h"

#ifdef HAS_MATRIX_UNIT

/* As multiply_quads, for one term from each thread. */
static DEVICE void multiply_terms(double *upper_sums, double *lower_sums, double upper,
                                  double lower, double column) {
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
      "{%0, %1, %2, %3};"
      : "+d"(upper_sums[0]), "+d"(upper_sums[1]), "+d"(lower_sums[0]), "+d"(lower_sums[1])
      : "d"(upper), "d"(lower), "d"(column));
}

/* Of a pair of f16, times a small power of two. Subnormal results are never rounded up. */
static DEVICE uint32_t squares_of_halves(uint32_t pair, float power) {
  __half2 x;
  memcpy(&x, &pair, sizeof x);
  x = __hfma2_relu(__hmul2(x, __float2half2_rn(power)), x, __float2half2_rn(-0x1p-24F));
  memcpy(&pair, &x, sizeof x);
  return pair;
}

#endif

#endif
