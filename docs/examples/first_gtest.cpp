#include <devbuf/gtest.hpp>

/* A type of your own joins the type map in one line. */
struct half {
  uint16_t bits;
};
DEVBUF_MAP_TYPE(half, DEVBUF_F16);

/* The kernel under test narrows a batch of vectors. It is a host loop here, so its operands are in
 * pinned memory, which the host and every GPU can reach. */
static void narrow(const float *x, half *const *y, int n, int batch) {
  const devbuf_format f16 = devbuf_format_of(DEVBUF_F16);
  for (int b = 0; b < batch; b++)
    for (int i = 0; i < n; i++) y[b][i].bits = devbuf_encode(f16, x[b * n + i], false);
}

using Narrow = devbuf::Test;

TEST_F(Narrow, RoundsEveryItem) {
  const int n = 1000, batch = 3;
  devbuf_rng rng = devbuf_seed(42);
  devbuf_options options = {};
  options.memory = DEVBUF_PINNED_MEMORY;

  auto x = allocate<float>(devbuf_batch(devbuf_flat(DEVBUF_F32, n), n, batch), options);
  x.fill(devbuf_normal(0, 1), &rng);
  x.freeze();
  options.pointer_table = true;
  auto y = allocate<half>(devbuf_batch(devbuf_flat(DEVBUF_F16, n), n, batch), options);

  narrow(x, y.pointer_table(), n, batch);

  EXPECT_DEVBUF_CLOSE(y, x, devbuf_tolerance_for(DEVBUF_F16));
}

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
