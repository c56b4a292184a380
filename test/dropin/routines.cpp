#include "routines.hpp"

#include "../harness/launch.hpp"

#include <cstdlib>
#include <cstring>

void raw_copy(void *to, const void *from, size_t bytes) {
  if (!use_device(0)) abort();
#if defined(__HIP__) || defined(__CUDACC__)
  if (hipMemcpy(to, from, bytes, hipMemcpyDefault) != hipSuccess) abort();
#else
  memcpy(to, from, bytes);
#endif
}

DEVICE_FUNCTION int position(int i, int n, int inc) {
  return inc < 0 ? (i + 1 - n) * inc : i * inc;
}

KERNEL void add_kernel(int n, const float *x, int incx, float *y, int incy) {
  const int i = thread_index();
  if (i < n) y[position(i, n, incy)] += x[position(i, n, incx)];
}

KERNEL void strided_kernel(int m, int n, const float *a, int lda, int64_t stride_a, float *b,
                           int ldb, int64_t stride_b, int count) {
  const int i = thread_index(), row = i % m, column = i / m % n, item = i / m / n;
  if (item < count)
    b[item * stride_b + column * ldb + row] = 2 * a[item * stride_a + column * lda + row];
}

KERNEL void batched_kernel(int m, int n, const float *const *a, float *const *b, int ld,
                           int count) {
  const int i = thread_index(), at = i / m % n * ld + i % m, item = i / m / n;
  if (item < count) b[item][at] = 2 * a[item][at];
}

void add_vector(int n, const float *x, int incx, float *y, int incy) {
  launch(add_kernel, n, n, x, incx, y, incy);
}

void double_strided(int m, int n, const float *a, int lda, int64_t stride_a, float *b, int ldb,
                    int64_t stride_b, int count) {
  launch(strided_kernel, m * n * count, m, n, a, lda, stride_a, b, ldb, stride_b, count);
}

void double_batched(int m, int n, const float *const *a, float *const *b, int ld, int count) {
  launch(batched_kernel, m * n * count, m, n, a, b, ld, count);
}
