/* A CUDA test. `hipify-perl` alone ports it to AMD, because devbuf's calls name no vendor. */
#include <cuda_runtime.h>
#include <devbuf/devbuf.h>

#include <stdio.h>
#include <stdlib.h>

static __global__ void reverse(const float *x, float *y, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[n - 1 - i];
}

static void check(devbuf_status status) {
  if (status == DEVBUF_OK) return;
  fprintf(stderr, "%s\n", devbuf_error());
  exit(1);
}

int main(int argc, char **argv) {
  const int n = 100003;
  devbuf_device *gpu;
  const devbuf_status opened = devbuf_open(argc > 1 ? argv[1] : "gpu", &gpu);
  if (opened == DEVBUF_UNAVAILABLE) return puts(devbuf_error()), 77; /* skipped */
  check(opened);
  cudaStream_t stream;
  if (cudaStreamCreate(&stream) != cudaSuccess) return 1;
  check(devbuf_set_stream(gpu, stream));

  devbuf_rng rng = devbuf_seed(42);
  devbuf_buffer *x, *y;
  check(devbuf_alloc_filled(gpu, devbuf_flat(DEVBUF_F32, n), devbuf_uniform(-1, 1), &rng, &x));
  check(devbuf_alloc(gpu, devbuf_flat(DEVBUF_F32, n), &y));

  reverse<<<(n + 255) / 256, 256, 0, stream>>>((float *)devbuf_data(x), (float *)devbuf_data(y), n);
  if (cudaGetLastError() != cudaSuccess) return 1;

  const devbuf_view want = devbuf_slice(devbuf_view_of(x), 0, n - 1, n, -1);
  devbuf_report report;
  check(devbuf_compare(devbuf_view_of(y), want, devbuf_equal_bits(), &report));
  check(devbuf_check(gpu, NULL));
  printf("%s on %s\n", devbuf_verdict_name(report.verdict), report.device);

  devbuf_free(x);
  devbuf_free(y);
  check(devbuf_close(gpu));
  return cudaStreamDestroy(stream) != cudaSuccess || report.verdict != DEVBUF_PASS;
}
