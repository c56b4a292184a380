/* One source for hipcc, nvcc and the host's compiler. */
#include "../harness/launch.hpp"

#include "lucky_kernels.h"

#include <devbuf/codec.h>

/* Passes over a NaN on either side, as a GPU's maximum does. */
DEVICE_FUNCTION float larger(float a, float b) {
  return a > b || b != b ? a : b;
}

KERNEL void amax(bug fault, int n, const float *x, float *y) {
  if (thread_index()) return;
  float most = 0;
  for (int i = 0; i < n + (fault == READS_TOO_FAR ? 24 : 0); i++) most = larger(most, fabsf(x[i]));
  *y = most;
}

void launch_amax(bug fault, int n, const float *x, float *y) {
  launch(amax, 1, fault, n, x, y);
}

KERNEL void row_max(bug fault, rows shape, const float *x, float *y) {
  const int row = thread_index();
  if (row >= shape.count) return;
  float most = fault == STARTS_FROM_OUTPUT ? y[row] : -INFINITY;
  for (int j = 0; j < (fault == RUNS_TO_LD ? shape.ld : shape.length); j++)
    most = larger(most, x[row * shape.ld + j]);
  y[row] = most;
}

void launch_row_max(bug fault, rows shape, const float *x, float *y) {
  launch(row_max, shape.count, fault, shape, x, y);
}

KERNEL void row_sum(bug fault, rows shape, const uint8_t *x, float *y) {
  const int row = thread_index();
  if (row >= shape.count) return;
  float sum = 0;
  for (int j = 0; j < (fault == PADDING_TIMES_ZERO ? shape.ld : shape.length); j++)
    sum += devbuf_decode_small(devbuf_format_of(DEVBUF_E4M3), x[row * shape.ld + j]) *
           static_cast<float>(j < shape.length);
  y[row] = sum;
}

void launch_row_sum(bug fault, rows shape, const uint8_t *x, float *y) {
  launch(row_sum, shape.count, fault, shape, x, y);
}

KERNEL void partial_sums(int n, const float *x, float *partials) {
  const int first = thread_index() * 64;
  if (first >= n) return;
  float sum = 0;
  for (int i = first; i < first + 64 && i < n; i++) sum += x[i];
  partials[thread_index()] = sum;
}

KERNEL void total(bug fault, int used, const float *partials, float *y) {
  if (thread_index()) return;
  float sum = 0;
  for (int i = 0; i < (fault == SCRATCH_TIMES_ZERO ? PARTIALS : used); i++)
    sum += partials[i] * static_cast<float>(i < used);
  *y = sum;
}

void launch_split_sum(bug fault, int n, const float *x, void *workspace, float *y) {
  float *partials = static_cast<float *>(workspace);
  launch(partial_sums, PARTIALS, n, x, partials);
  launch(total, 1, fault, (n + 63) / 64, partials, y);
}

KERNEL void relu_in_place(bug fault, rows shape, float *y) {
  const int i = thread_index(), row = i / shape.ld, column = i % shape.ld;
  if (row >= shape.count && !(fault == ONE_TOO_FAR && i == shape.count * shape.ld)) return;
  if (column >= shape.length && fault != RUNS_TO_LD) return;
  y[i] = y[i] < 0 ? 0 : y[i];
}

void launch_relu_in_place(bug fault, rows shape, float *y) {
  launch(relu_in_place, shape.count * shape.ld + 1, fault, shape, y);
}

KERNEL void syrk(bug fault, int n, int k, const float *a, float *c) {
  const int row = thread_index() / n, column = thread_index() % n;
  if (row >= n || (column > row && fault != WRITES_BOTH_TRIANGLES)) return;
  float sum = 0;
  for (int i = 0; i < k; i++) sum += a[row * k + i] * a[column * k + i];
  c[row * n + column] += sum;
}

void launch_syrk(bug fault, int n, int k, const float *a, float *c) {
  launch(syrk, n * n, fault, n, k, a, c);
}

/* A thread updates one byte, an element at a time. */
KERNEL void narrow(bug fault, int n, int bits, const int8_t *x, uint8_t *y) {
  const int each = 8 / bits, end = fault == LAST_UNWRITTEN ? n - 1 : n;
  for (int i = thread_index() * each; i < (thread_index() + 1) * each && i < end; i++) {
    const int shift = i % each * bits, mask = ((1 << bits) - 1) << shift;
    const int code = static_cast<uint8_t>(x[i]) << shift & mask;
    if (fault != ONLY_SETS) y[i / each] &= ~mask | code;
    if (fault != ONLY_CLEARS) y[i / each] |= code;
  }
}

void launch_narrow(bug fault, int n, int bits, const int8_t *x, uint8_t *y) {
  launch(narrow, (n * bits + 7) / 8, fault, n, bits, x, y);
}

KERNEL void scatter(bug fault, int n, const float *x, float *y) {
  const int i = thread_index();
  if (i >= n) return;
  const uint64_t base = reinterpret_cast<uintptr_t>(y), low = (base & UINT32_MAX) + sizeof *y * i;
  const uint64_t high = (base >> 32) + (fault == CARRY_LOST ? 0 : low >> 32);
  *reinterpret_cast<float *>(high << 32 | (low & UINT32_MAX)) = x[i];
  if (fault == STORES_FAR_AWAY && i == 0) y[n + 20000] = x[i];
}

void launch_scatter(bug fault, int n, const float *x, float *y) {
  launch(scatter, n, fault, n, x, y);
}

#if defined(__HIP__) || defined(__CUDACC__)
KERNEL void block_sum(bug fault, int n, const float *x, float *y) {
  __shared__ float sums[BLOCK];
  volatile float *const cells = sums;
  const int i = thread_index();
  if (i < n || fault != SHARED_NOT_CLEARED) cells[i] = i < n ? x[i] : 0;
  __syncthreads();
  if (i) return;
  float sum = 0;
  for (int j = 0; j < BLOCK; j++) sum += cells[j];
  *y = sum;
}

void launch_block_sum(bug fault, int n, const float *x, float *y) {
  launch(block_sum, BLOCK, fault, n, x, y);
}
#else
void launch_block_sum(bug, int, const float *, float *) {}
#endif
