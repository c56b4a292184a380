#include <devbuf/cmocka.h>

/* The kernel under test transposes a batch of square matrices. It is a host loop here, so its
 * operands are in pinned memory, which the host and every GPU can reach. */
static void transpose(const float *x, float *y, int n, int ld, int stride, int batch) {
  for (int b = 0; b < batch; b++)
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) y[b * stride + j * ld + i] = x[b * stride + i * ld + j];
}

DEVBUF_TEST(transposes_every_item, gpu) {
  const int n = 70, ld = 80, stride = 6000, batch = 3;
  const devbuf_layout matrices = devbuf_strided_batch(DEVBUF_F32, n, n, ld, stride, batch);
  const devbuf_options pinned = {.memory = DEVBUF_PINNED_MEMORY};
  devbuf_rng rng = devbuf_seed(42);

  devbuf_buffer *x, *y; /* each starts poisoned, between guard zones */
  assert_devbuf_ok(devbuf_alloc_with(gpu, matrices, &pinned, &x));
  assert_devbuf_ok(devbuf_alloc_with(gpu, matrices, &pinned, &y));
  assert_devbuf_ok(devbuf_fill(devbuf_view_of(x), devbuf_uniform(-1, 1), &rng));
  assert_devbuf_ok(devbuf_freeze(x));

  transpose(devbuf_data(x), devbuf_data(y), n, ld, stride, batch);

  const devbuf_view want = devbuf_transpose(devbuf_view_of(x));
  assert_devbuf_close(devbuf_view_of(y), want, devbuf_tolerance_for(DEVBUF_F32));
  assert_devbuf_intact(gpu); /* guards, padding, gaps and frozen inputs, of every buffer */
  devbuf_free(x);
  devbuf_free(y);
}

int main(void) {
  const struct CMUnitTest tests[] = {devbuf_unit_test(transposes_every_item)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
