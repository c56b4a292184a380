/* Division of a non-negative int, for a quarter of the instructions that a GPU needs for `divide`.
 */
#ifndef ELEMENT_SMALL_DIVISOR_H
#define ELEMENT_SMALL_DIVISOR_H

#include "element.h"

typedef struct small_divisor {
  int value, shift;
  uint32_t magic;
} small_divisor;

static inline __attribute__((unused)) small_divisor small_divisor_of(int64_t value) {
  const divisor wide = divisor_of(value);
  const small_divisor d = {(int)value, wide.shift, (uint32_t)(wide.magic >> 32) + 1};
  return d;
}

ELEMENT int quotient_of(int n, small_divisor d) {
#ifdef DEVICE_CODE
  return (int)(__umulhi(2U * n, d.magic) >> d.shift);
#else
  return (int)(2 * (uint64_t)n * d.magic >> 32 >> d.shift);
#endif
}

#endif
