/* A GPU has a kernel for each common fill and digest, in each order, aligned or not. */
#include "runner.h"

enum { ROWS = 48, COLUMNS = 80, LAYOUTS = 4 };

static devbuf_layout nth_layout(devbuf_type type, int n) {
  const devbuf_layout layouts[LAYOUTS] = {devbuf_row_major(type, ROWS, COLUMNS, COLUMNS),
                                          devbuf_row_major(type, ROWS, COLUMNS, COLUMNS + 3),
                                          devbuf_column_major(type, ROWS, COLUMNS, ROWS + 16),
                                          devbuf_column_major(type, ROWS, COLUMNS, ROWS + 3)};
  return layouts[n];
}

static void assert_as_on_cpu_in_each_layout(devbuf_type type, devbuf_pattern pattern) {
  const devbuf_view want =
      devbuf_view_of(make_on(cpu_handle(), nth_layout(type, 0), (devbuf_options){0}));
  devbuf_digest digests[2];
  pattern.may_overflow = true;
  assert_ok(devbuf_fill(want, pattern, &(devbuf_rng){.seed = 5}));
  assert_ok(devbuf_digest_of(want, &digests[0]));
  for (int n = 0; n < LAYOUTS; n++) {
    note("%s, base %d, alternate %d, layout %d", devbuf_type_name(type), (int)pattern.base,
         pattern.alternate, n);
    const devbuf_view got = blank_view(nth_layout(type, n));
    assert_ok(devbuf_fill(got, pattern, &(devbuf_rng){.seed = 5}));
    assert_ok(devbuf_digest_of(got, &digests[1]));
    assert_memory_equal(&digests[0], &digests[1], sizeof *digests);
  }
  release_all();
}

TEST(fills_and_digests_are_those_of_the_cpu_in_each_order_and_alignment) {
  FOR_EACH(devbuf_type, type, DEVBUF_F64, DEVBUF_F32, DEVBUF_TF32, DEVBUF_F16, DEVBUF_BF16,
           DEVBUF_E4M3, DEVBUF_E5M2, DEVBUF_E4M3FNUZ, DEVBUF_E3M2, DEVBUF_E2M1, DEVBUF_S32,
           DEVBUF_S16, DEVBUF_S8, DEVBUF_S4) {
    devbuf_pattern patterns[] = {devbuf_random_bits(),  devbuf_integer(-4, 4),
                                 devbuf_uniform(-6, 6), devbuf_normal(0, 0.8),
                                 devbuf_normal(1, 4),   devbuf_integer(-4, 4)};
    patterns[COUNT(patterns) - 1].alternate = true;
    for (int i = 0; i < COUNT(patterns); i++) assert_as_on_cpu_in_each_layout(type, patterns[i]);
  }
  FOR_EACH(devbuf_type, type, DEVBUF_U2, DEVBUF_B1, DEVBUF_U32, DEVBUF_UE4M3, DEVBUF_UE8M0) {
    assert_as_on_cpu_in_each_layout(type, devbuf_uniform(0.25, 1));
    assert_as_on_cpu_in_each_layout(type, devbuf_normal(1, 1));
  }
}

TEST(digests_of_small_items_are_those_of_the_cpu) {
  FOR_EACH(devbuf_type, type, DEVBUF_F64, DEVBUF_F32, DEVBUF_F16, DEVBUF_S8, DEVBUF_S4) {
    const devbuf_layout layouts[] = {devbuf_nchw(type, 2, 7, 7, 75), devbuf_nchw(type, 3, 6, 8, 41),
                                     devbuf_ncxhwx(type, 2, 5, 5, 64, 32),
                                     devbuf_strided_batch(type, 3, 3, 5, DEVBUF_PACKED, 40)};
    for (int n = 0; n < COUNT(layouts); n++) {
      note("%s, layout %d", devbuf_type_name(type), n);
      const devbuf_view views[] = {
          blank_view(layouts[n]),
          devbuf_view_of(make_on(cpu_handle(), layouts[n], (devbuf_options){0}))};
      devbuf_digest digests[2];
      for (int k = 0; k < 2; k++) {
        assert_ok(devbuf_fill(views[k], devbuf_random_bits(), &(devbuf_rng){.seed = 5}));
        assert_ok(devbuf_digest_of(views[k], &digests[k]));
      }
      assert_memory_equal(&digests[0], &digests[1], sizeof *digests);
    }
    release_all();
  }
}

/* The quick kernels move the centre of the range by 257 times its radius, if that is exact. */
TEST(a_uniform_fill_is_that_of_the_cpu_when_its_ends_differ_much_in_size) {
  FOR_EACH(devbuf_type, type, DEVBUF_F16, DEVBUF_BF16, DEVBUF_E5M2) {
    assert_as_on_cpu_in_each_layout(type, devbuf_uniform(1e-3, 1));
    assert_as_on_cpu_in_each_layout(type, devbuf_uniform(-3e4, 3e-5));
  }
}
