/* The functions that most kernels use. The libraries' cannot be vectorised, or branch for each
 * lane, so these have none and are good to 1 and 2 ULP. */
#ifndef ELEMENT_REFERENCE_FUNCTIONS_H
#define ELEMENT_REFERENCE_FUNCTIONS_H

#include "element/element.h"

/* Adding this rounds to a whole number, and leaves that in the low bits. */
#define ROUNDER 0x1.8p52

ELEMENT double power_of_two(double whole) {
  return devbuf_bits_f64(devbuf_f64_bits(whole + (ROUNDER + 1023)) << 52);
}

/* e^x is (1 + the result) * 2^*whole. This is Taylor's series of what ln 2 leaves of x, as its even
 * and its odd terms, which do not wait for each other. */
ELEMENT double reduced_exponential(double x, double *whole) {
  *whole = fma(x, M_LOG2E, ROUNDER) - ROUNDER;
  const double r = fma(*whole, -0x1.abc9e3b39803fp-56, fma(*whole, -M_LN2, x)), square = r * r;
  double even = 1.0 / 479001600, odd = 1.0 / 6227020800;
  even = fma(even, square, 1.0 / 3628800), odd = fma(odd, square, 1.0 / 39916800);
  even = fma(even, square, 1.0 / 40320), odd = fma(odd, square, 1.0 / 362880);
  even = fma(even, square, 1.0 / 720), odd = fma(odd, square, 1.0 / 5040);
  even = fma(even, square, 1.0 / 24), odd = fma(odd, square, 1.0 / 120);
  even = fma(even, square, 1.0 / 2), odd = fma(odd, square, 1.0 / 6);
  return fma(fma(odd, r, even), square, r);
}

/* Below this size, an operand's exponential is a normal number. */
#define MODEST_EXPONENT 700.0

ELEMENT double modest_exponential(double x) {
  double whole;
  const double rest = reduced_exponential(x, &whole), power = power_of_two(whole);
  return fma(rest, power, power);
}

/* The same to 33 bits, from a polynomial that is fitted to the range of what ln 2 leaves. */
ELEMENT double short_exponential(double x) {
  const double shifted = fma(x, M_LOG2E, ROUNDER + 1023);
  const double r = fma(shifted - (ROUNDER + 1023), -M_LN2, x);
  double sum = fma(0.000197676544331, r, 0.0013945909293);
  sum = fma(fma(sum, r, 0.00833356899855), r, 0.0416662723917);
  sum = fma(fma(sum, r, 0.166666651629), r, 0.500000007719);
  sum = fma(fma(sum, r, 1.00000000021), r, 1);
  return sum * devbuf_bits_f64(devbuf_f64_bits(shifted) << 52);
}

/* The power is applied in halves, so that the result can be subnormal or infinite. */
ELEMENT double exponential(double x) {
  double whole;
  const double rest = reduced_exponential(x < -750 ? 0 : LESSER(x, 710.0), &whole);
  const double half = fma(whole, 0.5, ROUNDER) - ROUNDER;
  const double power = power_of_two(half);
  return x < -750 ? 0 : fma(rest, power, power) * power_of_two(whole - half);
}

ELEMENT double hyperbolic_tangent(double x) {
  double whole;
  const double rest = reduced_exponential(2 * LESSER(fabs(x), 20.0), &whole);
  const double power = power_of_two(whole), less_one = fma(power, rest, power - 1);
  return copysign(less_one / (less_one + 2), x);
}

#endif
