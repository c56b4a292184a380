/* The first draft of a softmax. It has three bugs, which docs/tutorial.md finds. */
#include "launch.h"

#include <math.h>

constexpr int THREADS = 16;

/* y = softmax(scale * x), with a thread for each row. Rows start ld elements apart. */
__global__ void softmax_rows(const float *x, float *y, float scale, int rows, int columns, int ld) {
  const int row = blockIdx.x * THREADS + threadIdx.x;
  if (row >= rows) return;
  x += row * ld;
  y += row * ld;

  float largest = x[0];
  for (int j = 1; j < ld; j++)
    if (x[j] > largest) largest = x[j];
  float sum = 0;
  for (int j = 1; j < columns; j++) sum += expf(scale * (x[j] - largest));
  for (int j = 0; j < columns; j++) y[j] = expf(scale * (x[j] - largest)) / sum;
}

void softmax(const float *x, float *y, float scale, int rows, int columns, int ld) {
  const int blocks = rows / THREADS;
  LAUNCH(softmax_rows, blocks, THREADS, x, y, scale, rows, columns, ld);
}
