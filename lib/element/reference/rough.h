/* Operations on sizes of which 20 bits are enough. A GPU needs up to four instructions to compare
 * and choose between two doubles, and one if it looks only at their upper halves. */
#ifndef ELEMENT_REFERENCE_ROUGH_H
#define ELEMENT_REFERENCE_ROUGH_H

#include "element/element.h"

/* A double's sign, its exponent and at least 20 more bits. */
#ifdef DEVICE_CODE
typedef int32_t upper_bits;
#else
typedef int64_t upper_bits;
#endif
enum { LOWER_BITS = 64 - 8 * sizeof(upper_bits) };

ELEMENT upper_bits upper_of(double x) {
  return (upper_bits)(devbuf_f64_bits(x) >> LOWER_BITS);
}

ELEMENT double from_upper(upper_bits bits) {
  return devbuf_bits_f64((uint64_t)bits << LOWER_BITS);
}

#ifdef DEVICE_CODE

/* As a float this keeps the order of sizes, but is a NaN from 2^1017 up. */
ELEMENT float upper_size(double x) {
  return fabsf(devbuf_bits_f32((uint32_t)upper_of(x)));
}

/* The greater of a size and |x|. An x from 2^1017 up may be left out. */
ELEMENT double rough_greater(double size, double x) {
  return from_upper((upper_bits)devbuf_f32_bits(fmaxf(upper_size(size), upper_size(x))));
}

/* |x| if that is below a small power of two, and else about that power. */
ELEMENT double size_up_to(double power, double x) {
  const uint64_t upper = devbuf_f32_bits(fminf(upper_size(power), upper_size(x)));
  return devbuf_bits_f64(upper << LOWER_BITS | (uint32_t)devbuf_f64_bits(x));
}

/* A NaN may be left out. */
ELEMENT float greater_float(float a, float b) {
  return fmaxf(a, b);
}

ELEMENT float lesser_float(float a, float b) {
  return fminf(a, b);
}

#else

ELEMENT float greater_float(float a, float b) {
  return GREATER(a, b);
}

ELEMENT float lesser_float(float a, float b) {
  return LESSER(a, b);
}

ELEMENT double rough_greater(double size, double x) {
  return GREATER(size, fabs(x));
}

ELEMENT double size_up_to(double power, double x) {
  return LESSER(power, fabs(x));
}

#endif

/* 1 / x for a normal number, or zero if it is not wanted. */
ELEMENT double rough_inverse_if(bool wanted, double x) {
  double y = from_upper(wanted ? upper_of(x) : upper_of((double)INFINITY));
#if defined(DEVICE_CODE) && !defined(__HIP__)
  asm("rcp.approx.ftz.f64 %0, %0;" : "+d"(y));
  return y;
#else
  return 1 / y;
#endif
}

#endif
