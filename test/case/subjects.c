#include "subjects.h"

enum { N = 1001, ROWS = 13 };

static devbuf_layout floats(int64_t count) {
  return devbuf_flat(DEVBUF_F32, count);
}

static devbuf_ref times(double factor, const devbuf_buffer *x) {
  return devbuf_mul(devbuf_number(factor), devbuf_value(x));
}

void test_gemm(devbuf_case *c, bug fault) {
  const int n = 50, ld = 56, stride = 3700, batch = 2;
  const devbuf_layout matrices = devbuf_strided_batch(DEVBUF_F16, n, n, ld, stride, batch);
  devbuf_buffer *a = devbuf_input(c, matrices, devbuf_uniform(-1, 1));
  devbuf_buffer *b = devbuf_input(c, matrices, devbuf_uniform(-1, 1));
  devbuf_buffer *d = devbuf_output(c, matrices);
  devbuf_want(d, devbuf_matmul(devbuf_value(a), devbuf_value(b)));
  while (devbuf_next_trial(c))
    launch_gemm(fault, (gemm_arguments){devbuf_data(a), devbuf_data(b), devbuf_data(d), n, ld,
                                        stride, batch});
}

static void axpy_with_increment(devbuf_case *c, bug fault, int increment) {
  devbuf_buffer *x =
      devbuf_input(c, devbuf_vector(DEVBUF_F32, N, increment), devbuf_uniform(-1, 1));
  devbuf_buffer *y = devbuf_in_out(c, floats(N), devbuf_uniform(-1, 1));
  devbuf_want(y, devbuf_add(times(3, x), devbuf_value(y)));
  while (devbuf_next_trial(c)) {
    void *pointer;
    assert_ok(devbuf_blas_pointer(devbuf_view_of(x), &pointer));
    launch_axpy(fault, N, 3, pointer, increment, devbuf_data(y));
  }
}

void test_axpy(devbuf_case *c, bug fault) {
  axpy_with_increment(c, fault, 1);
}

void test_backward_axpy(devbuf_case *c, bug fault) {
  axpy_with_increment(c, fault, -2);
}

void test_scale(devbuf_case *c, bug fault) {
  devbuf_buffer *y = devbuf_in_out(c, floats(N), devbuf_uniform(-1, 1));
  devbuf_want(y, times(3, y));
  while (devbuf_next_trial(c)) launch_scale(fault, N, 3, devbuf_data(y), devbuf_data(y));
}

static void copy_with(devbuf_case *c, bug fault, void (*launch)(bug, int, const float *, float *),
                      int n) {
  devbuf_buffer *x = devbuf_input(c, floats(n), devbuf_uniform(-1, 1));
  devbuf_buffer *y = devbuf_output(c, floats(n));
  devbuf_want(y, devbuf_value(x));
  while (devbuf_next_trial(c)) launch(fault, n, devbuf_data(x), devbuf_data(y));
}

void test_copy(devbuf_case *c, bug fault) {
  copy_with(c, fault, launch_copy, N);
}

/* A whole multiple of the alignment, so that its last element touches unmapped memory. */
void test_aligned_copy(devbuf_case *c, bug fault) {
  copy_with(c, fault, launch_copy, 1024);
}

void test_scatter(devbuf_case *c, bug fault) {
  copy_with(c, fault, launch_scatter, N);
}

void test_difference(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, floats(N), devbuf_uniform(-1, 1));
  devbuf_buffer *y = devbuf_output(c, floats(N));
  const devbuf_ref before = devbuf_sliced(devbuf_padded(devbuf_value(x), 0, 1, 0), 0, 0, N, 1);
  devbuf_want(y, devbuf_sub(devbuf_value(x), before));
  while (devbuf_next_trial(c)) launch_difference(fault, N, devbuf_data(x), devbuf_data(y));
}

void test_softmax(devbuf_case *c, bug fault) {
  const devbuf_layout layout = devbuf_row_major(DEVBUF_F32, ROWS, N / ROWS, DEVBUF_PACKED);
  devbuf_buffer *x = devbuf_input(c, layout, devbuf_normal(0, 40));
  devbuf_buffer *y = devbuf_output(c, layout);
  devbuf_want(y, devbuf_softmax(devbuf_value(x), -1));
  while (devbuf_next_trial(c))
    launch_softmax(fault, ROWS, N / ROWS, devbuf_data(x), devbuf_data(y));
}

void test_quantize(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, floats(N), devbuf_normal(0, 200));
  devbuf_buffer *y = devbuf_output(c, devbuf_flat(DEVBUF_E4M3, N));
  devbuf_want(
      y, devbuf_maximum(devbuf_number(-448), devbuf_minimum(devbuf_value(x), devbuf_number(448))));
  while (devbuf_next_trial(c)) launch_quantize(fault, N, devbuf_data(x), devbuf_data(y));
}

void test_pack(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, devbuf_flat(DEVBUF_S8, N), devbuf_integer(-8, 7));
  devbuf_buffer *y = devbuf_output(c, devbuf_flat(DEVBUF_S4, N));
  devbuf_want(y, devbuf_value(x));
  while (devbuf_next_trial(c)) launch_pack(fault, N, devbuf_data(x), devbuf_data(y));
}

void test_unpack(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, devbuf_flat(DEVBUF_S4, N), devbuf_integer(-8, 7));
  devbuf_buffer *y = devbuf_output(c, devbuf_flat(DEVBUF_S8, N));
  devbuf_want(y, devbuf_value(x));
  while (devbuf_next_trial(c)) launch_unpack(fault, N, devbuf_data(x), devbuf_data(y));
}

void test_wide_row(devbuf_case *c, bug fault) {
  const int64_t ld = INT64_C(1) << 31;
  devbuf_buffer *y = devbuf_output(c, devbuf_strided(DEVBUF_F16, 2, AT(1, 2), AT(1, ld)));
  devbuf_want(y, devbuf_number(1));
  while (devbuf_next_trial(c)) launch_set_row(fault, 2, ld, devbuf_data(y));
}

void test_amax(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, floats(N), devbuf_normal(0, 1));
  devbuf_buffer *y = devbuf_output(c, floats(1));
  devbuf_want(y, devbuf_max(devbuf_abs(devbuf_value(x)), 0));
  while (devbuf_next_trial(c)) launch_amax(fault, N, devbuf_data(x), devbuf_data(y));
}

static const rows padded = {ROWS, 70, 80};

static devbuf_layout layout_of(devbuf_type type, rows shape) {
  return devbuf_row_major(type, shape.count, shape.length, shape.ld);
}

void test_row_max(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, layout_of(DEVBUF_F32, padded), devbuf_normal(0, 1));
  devbuf_buffer *y = devbuf_output(c, floats(ROWS));
  devbuf_want(y, devbuf_max(devbuf_value(x), -1));
  while (devbuf_next_trial(c)) launch_row_max(fault, padded, devbuf_data(x), devbuf_data(y));
}

void test_fp8_row_sum(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, layout_of(DEVBUF_E4M3, padded), devbuf_normal(0, 1));
  devbuf_buffer *y = devbuf_output(c, floats(ROWS));
  devbuf_want(y, devbuf_sum(devbuf_value(x), -1));
  while (devbuf_next_trial(c)) launch_row_sum(fault, padded, devbuf_data(x), devbuf_data(y));
}

void test_split_sum(devbuf_case *c, bug fault) {
  devbuf_buffer *x = devbuf_input(c, floats(N), devbuf_uniform(0, 1));
  devbuf_buffer *workspace = devbuf_workspace(c, 4 * PARTIALS), *y = devbuf_output(c, floats(1));
  devbuf_want(y, devbuf_sum(devbuf_value(x), 0));
  while (devbuf_next_trial(c))
    launch_split_sum(fault, N, devbuf_data(x), devbuf_data(workspace), devbuf_data(y));
}

void test_block_sum(devbuf_case *c, bug fault) {
  if (!on_gpu()) skip();
  devbuf_buffer *x = devbuf_input(c, floats(200), devbuf_uniform(0, 1));
  devbuf_buffer *y = devbuf_output(c, floats(1));
  devbuf_want(y, devbuf_sum(devbuf_value(x), 0));
  while (devbuf_next_trial(c)) launch_block_sum(fault, 200, devbuf_data(x), devbuf_data(y));
}

void test_relu(devbuf_case *c, bug fault) {
  devbuf_buffer *y = devbuf_in_out(c, layout_of(DEVBUF_F32, padded), devbuf_normal(0, 1));
  devbuf_want(y, devbuf_relu(devbuf_value(y)));
  while (devbuf_next_trial(c)) launch_relu_in_place(fault, padded, devbuf_data(y));
}

void test_syrk(devbuf_case *c, bug fault) {
  const int n = 20, k = 30;
  devbuf_buffer *a = devbuf_input(c, devbuf_row_major(DEVBUF_F32, n, k, k), devbuf_uniform(-1, 1));
  devbuf_buffer *y = devbuf_in_out(c, devbuf_row_major(DEVBUF_F32, n, n, n), devbuf_uniform(-1, 1));
  const devbuf_ref product = devbuf_matmul(devbuf_value(a), devbuf_transposed(devbuf_value(a)));
  devbuf_want(
      y, devbuf_triangle_of(devbuf_add(product, devbuf_value(y)), DEVBUF_LOWER, devbuf_anything()));
  while (devbuf_next_trial(c)) launch_syrk(fault, n, k, devbuf_data(a), devbuf_data(y));
}

static void narrow_to(devbuf_case *c, bug fault, devbuf_type type, devbuf_pattern pattern) {
  devbuf_buffer *x = devbuf_input(c, devbuf_flat(DEVBUF_S8, 101), pattern);
  devbuf_buffer *y = devbuf_output(c, devbuf_flat(type, 101));
  devbuf_want(y, devbuf_value(x));
  while (devbuf_next_trial(c))
    launch_narrow(fault, 101, devbuf_type_bits(type), devbuf_data(x), devbuf_data(y));
}

void test_mask(devbuf_case *c, bug fault) {
  narrow_to(c, fault, DEVBUF_B1, devbuf_integer(0, 1));
}

void test_full_mask(devbuf_case *c, bug fault) {
  narrow_to(c, fault, DEVBUF_B1, devbuf_constant(1));
}

void test_nibbles(devbuf_case *c, bug fault) {
  narrow_to(c, fault, DEVBUF_S4, devbuf_integer(-8, 7));
}
