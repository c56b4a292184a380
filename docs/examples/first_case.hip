/* A softmax kernel and its test. It builds with hipcc, and with nvcc through HIP's names. */
#include <hip/hip_runtime.h>

#include <devbuf/cmocka.h>
#include <devbuf/formulas.h>

enum { THREADS = 256 };

/* Combines one value from each thread of the block, and gives the result to all. */
template <class Combine> static __device__ float over_block(float value, Combine combine) {
  __shared__ float values[THREADS];
  __syncthreads();
  values[threadIdx.x] = value;
  for (unsigned half = THREADS / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half)
      values[threadIdx.x] = combine(values[threadIdx.x], values[threadIdx.x + half]);
  }
  __syncthreads();
  return values[0];
}

/* A block for each row. */
static __global__ void softmax(const void *input, void *output, int columns, int ld) {
  const float *x = static_cast<const float *>(input) + blockIdx.x * ld;
  float *y = static_cast<float *>(output) + blockIdx.x * ld;
  float largest = -INFINITY, sum = 0;
  for (int j = threadIdx.x; j < columns; j += THREADS) largest = fmaxf(largest, x[j]);
  largest = over_block(largest, [](float a, float b) { return fmaxf(a, b); });
  for (int j = threadIdx.x; j < columns; j += THREADS) sum += expf(x[j] - largest);
  sum = over_block(sum, [](float a, float b) { return a + b; });
  for (int j = threadIdx.x; j < columns; j += THREADS) y[j] = expf(x[j] - largest) / sum;
}

DEVBUF_TEST(softmax_of_padded_rows, gpu) {
  devbuf_case *c = devbuf_case_open(gpu, 42);
  const devbuf_layout rows = devbuf_row_major(DEVBUF_F32, 37, 1000, 1024);
  devbuf_buffer *x = devbuf_input(c, rows, devbuf_normal(0, 1));
  devbuf_buffer *y = devbuf_output(c, rows);
  devbuf_want(y, devbuf_softmax(devbuf_value(x), -1));

  while (devbuf_next_trial(c)) softmax<<<37, THREADS>>>(devbuf_data(x), devbuf_data(y), 1000, 1024);

  assert_devbuf_ok(devbuf_case_close(c));
}

int main() {
  devbuf_device *gpu;
  if (devbuf_open(nullptr, &gpu) != DEVBUF_OK)
    return 77; /* there is none, so the test is skipped */
  devbuf_close(gpu);
  const CMUnitTest tests[] = {devbuf_unit_test(softmax_of_padded_rows)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
