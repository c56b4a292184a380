/* Cases in GoogleTest. The kernels here run on the CPU, so that the example runs anywhere. */
#include <devbuf/formulas.h>
#include <devbuf/gtest.hpp>

/* The lower triangle of c = a * transpose(a) + c, in column-major order. */
template <class Sum> static void syrk(int n, int k, const float *a, float *c, int ld) {
  for (int column = 0; column < n; column++)
    for (int row = column; row < n; row++) {
      Sum sum = c[column * ld + row];
      for (int i = 0; i < k; i++) sum += static_cast<Sum>(a[i * ld + row]) * a[i * ld + column];
      c[column * ld + row] = static_cast<float>(sum);
    }
}

using Syrk = devbuf::Test;
constexpr int n = 50, k = 9, ld = 56;

TEST_F(Syrk, MatchesAReference) {
  const devbuf::Case test = open_case(42);
  auto a = test.input<float>(devbuf_column_major(DEVBUF_F32, n, k, ld), devbuf_normal(0, 1));
  auto c = test.in_out<float>(devbuf_column_major(DEVBUF_F32, n, n, ld), devbuf_normal(0, 1));
  const devbuf_ref whole = devbuf_add(devbuf_matmul(a, devbuf_transposed(a)), c);
  c.want(devbuf_triangle_of(whole, DEVBUF_LOWER, devbuf_anything()));

  while (test.next_trial()) syrk<float>(n, k, a, c, ld);
}

TEST_F(Syrk, MatchesTheHost) {
  const devbuf::Case test = open_case(42);
  auto a = test.input<float>(devbuf_column_major(DEVBUF_F32, n, k, ld), devbuf_integer(-9, 9));
  auto c = test.in_out<float>(devbuf_column_major(DEVBUF_F32, n, n, ld), devbuf_integer(-9, 9));

  const float *host_a = a.on_host();
  float *host_c = c.want_from_host(devbuf_equal_values());
  if (host_a && host_c) syrk<double>(n, k, host_a, host_c, ld);

  while (test.next_trial()) syrk<float>(n, k, a, c, ld);
}

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
