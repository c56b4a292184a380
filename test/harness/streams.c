/* Kernels on a stream that keeps no order with devbuf's, whether or not devbuf was told of it. */
#include "harness.h"

#include <devbuf/gemm.h>

enum { N = 20 };

typedef struct vectors {
  devbuf_buffer *x, *y;
} vectors;

static vectors make_vectors(void) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, N);
  return (vectors){make("x", layout, devbuf_integer(1, 9)), make("y", layout, devbuf_poison())};
}

/* Returns while the copy is still to come. */
static vectors late_copy(bug fault) {
  const vectors v = make_vectors();
  assert_ok(devbuf_synchronize(device));
  launch_copy_on(side_stream(), true, fault, N, devbuf_data(v.x), devbuf_data(v.y));
  return v;
}

static void compared(vectors v) {
  assert_matches(devbuf_view_of(v.y), devbuf_view_of(v.x), devbuf_equal_bits());
}

static void compared_by_norm(vectors v) {
  assert_matches(devbuf_view_of(v.y), devbuf_view_of(v.x),
                 devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 1e-6));
}

static void multiplied(vectors v) {
  const devbuf_view one = devbuf_slice(devbuf_view_of(v.x), 0, 0, 1, 1);
  const devbuf_gemm gemm = {0,
                            1,
                            devbuf_reshape(one, 2, AT(1, 1)),
                            devbuf_reshape(devbuf_view_of(v.x), 2, AT(1, N)),
                            devbuf_view_of(v.x),
                            devbuf_reshape(devbuf_view_of(v.y), 2, AT(1, N)),
                            .zero_alpha = true};
  devbuf_report report;
  assert_ok(devbuf_gemm_check(&gemm, &report));
  assert_verdict(report, DEVBUF_PASS);
}

static void hashed(vectors v) {
  assert_same_bits(devbuf_view_of(v.y), devbuf_view_of(v.x));
}

static void downloaded(vectors v) {
  const uint8_t *got = bytes_of(v.y);
  assert_memory_equal(got, bytes_of(v.x), 4 * N);
}

static void copied_to_the_host(vectors v) {
  assert_values_are(devbuf_view_of(v.x), values_of(devbuf_view_of(v.y)), N);
}

static const struct {
  const char *name;
  void (*judge)(vectors);
} readers[] = {{"a_late_result_is_compared", compared},
               {"a_late_result_is_compared_by_norm", compared_by_norm},
               {"a_late_product_is_checked", multiplied},
               {"a_late_result_is_hashed", hashed},
               {"a_late_result_is_downloaded", downloaded},
               {"a_late_result_is_copied_to_the_host", copied_to_the_host}};

TEST_EACH(reader, readers) {
  reader->judge(late_copy(NO_BUG));
  assert_ok(devbuf_set_stream(device, side_stream()));
  reader->judge(late_copy(NO_BUG));
}

TEST(a_late_overrun_is_damage) {
  for (int told = 0; told < 2; told++) {
    if (told) assert_ok(devbuf_set_stream(device, side_stream()));
    late_copy(NO_BUG);
    assert_intact();
    late_copy(ONE_TOO_FAR);
    assert_at(only_damage("y", DEVBUF_REAR_GUARD).at, N);
  }
}

TEST(a_late_overrun_of_a_freed_buffer_is_damage) {
  const vectors v = late_copy(ONE_TOO_FAR);
  devbuf_free(v.y);
  make("successor", devbuf_flat(DEVBUF_F32, N), devbuf_constant(0));
  assert_true(only_damage("y", DEVBUF_REAR_GUARD).freed);
}

TEST(closing_sees_a_late_overrun) {
  const vectors v = late_copy(ONE_TOO_FAR);
  devbuf_free(v.x);
  devbuf_free(v.y);
  devbuf_device *closing = device;
  device = NULL;
  assert_refused(devbuf_close(closing), DEVBUF_DAMAGED, "rear guard");
}

TEST(a_late_change_of_a_frozen_buffer_is_damage) {
  const vectors v = make_vectors();
  assert_ok(devbuf_fill(devbuf_view_of(v.y), devbuf_constant(0), NULL));
  assert_ok(devbuf_freeze(v.y));
  launch_copy_on(side_stream(), true, NO_BUG, N, devbuf_data(v.x), devbuf_data(v.y));
  assert_at(only_damage("y", DEVBUF_FROZEN).at, 0);
}

/* devbuf's fills are queued behind a slow kernel, and the user's next kernel is not. */
TEST(a_kernel_on_any_stream_finds_its_data_ready) {
  for (int blas = 0; blas < 2; blas++) {
    const vectors slow = make_vectors();
    launch_copy_on(NULL, true, NO_BUG, N, devbuf_data(slow.x), devbuf_data(slow.y));
    const vectors v = make_vectors();
    void *x = NULL, *y = NULL;
    if (blas) {
      assert_ok(devbuf_blas_pointer(devbuf_view_of(v.x), &x));
      assert_ok(devbuf_blas_pointer(devbuf_view_of(v.y), &y));
    } else {
      x = devbuf_data(v.x);
      y = devbuf_data(v.y);
    }
    launch_copy_on(side_stream(), false, NO_BUG, N, x, y);
    compared(v);
  }
}
