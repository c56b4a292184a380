/* Whether boxes cover a tensor exactly once, from one number that is summed as they come.
 *
 * Give each coordinate of each axis a pseudo-random weight, and each element the product of its
 * coordinates' weights. A box's coverage is the sum over its elements, modulo the prime 2^61 - 1.
 * Boxes that miss an element or take one twice sum to the whole's with a chance below 2^-57. */
#ifndef SHAPE_COVERAGE_H
#define SHAPE_COVERAGE_H

#include <stdint.h>

/* With a NULL origin, the box starts at the first element. An empty box gives 0. */
uint64_t coverage_of(int rank, const int64_t *origin, const int64_t *extent);
uint64_t add_coverage(uint64_t a, uint64_t b);

#endif
