/* A stand-in for a BLAS and its runtime, on the device that routines.cpp is compiled for. */
#ifndef TEST_DROPIN_ROUTINES_HPP
#define TEST_DROPIN_ROUTINES_HPP

#include <cstddef>
#include <cstdint>

/* Has the numbers of hipError_t. */
enum runtime_error_t : int { runtimeSuccess = 0, runtimeInvalidValue = 1, runtimeOutOfMemory = 2 };

void raw_copy(void *to, const void *from, size_t bytes); /* as hipMemcpy */

/* y += x, with BLAS's increments. */
void add_vector(int n, const float *x, int incx, float *y, int incy);
/* B = 2 * A for each item of a batch. */
void double_strided(int m, int n, const float *a, int lda, int64_t stride_a, float *b, int ldb,
                    int64_t stride_b, int count);
void double_batched(int m, int n, const float *const *a, float *const *b, int ld, int count);

#endif
