/* The examples of docs/scales.md. */
#include <devbuf/cmocka.h>

#include "kernels.h"

enum { M = 40, N = 24, K = 136 };

static devbuf_view matrix_at(const void *data, devbuf_type type, int64_t m, int64_t n) {
  return devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, (void *)data, packed_rows(type, m, n));
}

static devbuf_scaled mxfp8_at(void *values, void *scales, int64_t rows) {
  const devbuf_view view = matrix_at(values, DEVBUF_E4M3, rows, K);
  const devbuf_layout swizzled = devbuf_cublaslt_swizzled(DEVBUF_UE8M0, rows, (K + 31) / 32);
  return (devbuf_scaled){view, devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, scales, swizzled),
                         .scaling = MX(CUBLASLT)};
}

static void my_gemm(void *a, void *a_scales, void *b, void *b_scales, void *d) {
  run_gemm(RIGHT, mxfp8_at(a, a_scales, M), mxfp8_at(b, b_scales, N),
           matrix_at(d, DEVBUF_BF16, M, N));
}

static void my_quantizer(const void *x, void *values, void *scales) {
  run_quantizer(TIES_AWAY, mxfp8_at(values, scales, M), values_of(matrix_at(x, DEVBUF_BF16, M, K)));
}

TEST(the_manuals_gemm_passes) {
  devbuf_case *c = devbuf_case_open(device, 42);
  const devbuf_scaling mx = devbuf_mx(DEVBUF_CUBLASLT_SCALES);
  const devbuf_scaled a = devbuf_scaled_input(c, devbuf_row_major(DEVBUF_E4M3, M, K, K), mx);
  const devbuf_scaled b = devbuf_scaled_input(c, devbuf_row_major(DEVBUF_E4M3, N, K, K), mx);
  devbuf_buffer *d = devbuf_output(c, devbuf_row_major(DEVBUF_BF16, M, N, N));
  devbuf_want(d, devbuf_matmul(devbuf_dequantized(a), devbuf_transposed(devbuf_dequantized(b))));

  while (devbuf_next_trial(c))
    my_gemm(devbuf_data_of(a.values), devbuf_data_of(a.scales), devbuf_data_of(b.values),
            devbuf_data_of(b.scales), devbuf_data(d));

  assert_devbuf_ok(devbuf_case_close(c));
}

TEST(the_manuals_quantiser_passes) {
  devbuf_case *c = devbuf_case_open(device, 42);
  const devbuf_scaling mx = devbuf_mx(DEVBUF_CUBLASLT_SCALES);
  devbuf_buffer *x = devbuf_input(c, devbuf_row_major(DEVBUF_BF16, M, K, K), devbuf_normal(0, 1));
  const devbuf_scaled y = devbuf_scaled_output(c, devbuf_row_major(DEVBUF_E4M3, M, K, K), mx);
  devbuf_want_quantized(y, devbuf_value(x));

  while (devbuf_next_trial(c))
    my_quantizer(devbuf_data(x), devbuf_data_of(y.values), devbuf_data_of(y.scales));

  assert_devbuf_ok(devbuf_case_close(c));
}
