#include "coverage.h"

#define PRIME ((UINT64_C(1) << 61) - 1)

/* The sum of an axis's weights before a coordinate. The mixing is SplitMix64's. */
static uint64_t weights_before(int axis, int64_t coordinate) {
  uint64_t x = ((uint64_t)coordinate * 8 + (uint64_t)axis + 1) * UINT64_C(0x9E3779B97F4A7C15);
  x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
  return (x ^ x >> 31) % PRIME;
}

uint64_t coverage_of(int rank, const int64_t *origin, const int64_t *extent) {
  uint64_t product = 1;
  for (int axis = 0; axis < rank; axis++) {
    const int64_t first = origin ? origin[axis] : 0;
    const uint64_t weights = add_coverage(weights_before(axis, first + extent[axis]),
                                          PRIME - weights_before(axis, first));
    product = (uint64_t)((unsigned __int128)product * weights % PRIME);
  }
  return product;
}

uint64_t add_coverage(uint64_t a, uint64_t b) {
  return (a + b) % PRIME;
}
