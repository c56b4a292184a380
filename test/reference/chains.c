/* Errors grow from one product to the next. A chain must stay tight, or else prove nothing. */
#include "kernels.h"
#include "runner.h"

#include <devbuf/formulas.h>

enum { WIDTH = 64 };

static devbuf_ref normal(devbuf_type type, int64_t rows, double mean, double deviation) {
  return devbuf_value_of(
      make_view(devbuf_row_major(type, rows, WIDTH, WIDTH), devbuf_normal(mean, deviation)));
}

static devbuf_ref linear(devbuf_type type, devbuf_ref x) {
  return devbuf_matmul(x, normal(type, WIDTH, 0, 0.125));
}

/* Judges the reference's own values times a factor. */
static devbuf_report judge_times(devbuf_type type, double factor, devbuf_ref want) {
  devbuf_layout shape;
  assert_ok(devbuf_shape_of(want, &shape));
  const devbuf_view got = blank_view(devbuf_packed_like(shape, type));
  assert_ok(devbuf_evaluate(devbuf_mul(want, NUMBER(factor)), got, NULL, NULL));
  return judge(got, want);
}

TEST(large_attention_between_projections_fails_if_it_is_a_little_too_large) {
  const devbuf_type type = DEVBUF_F16;
  const devbuf_ref x = normal(type, 200, 0, 1), q = devbuf_rounded(linear(type, x), type),
                   k = devbuf_rounded(linear(type, x), type);
  const devbuf_ref want = linear(type, devbuf_attention(q, k, x, NULL));
  assert_verdict(judge_times(type, 1, want), DEVBUF_PASS);
  assert_verdict(judge_times(type, 1.01, want), DEVBUF_FAIL);
}

/* The rows are divided by sums that are rounded to 8 bits. */
TEST(the_error_of_a_divisor_scales_a_row_of_the_product_and_does_no_more) {
  const devbuf_ref x = normal(DEVBUF_F32, 5, 0, 1), w = normal(DEVBUF_F32, WIDTH, 0, 1);
  const devbuf_ref size = devbuf_norm1(x, -1), rough = devbuf_cast(size, DEVBUF_BF16);
  const devbuf_ref want = devbuf_matmul(devbuf_div(x, devbuf_rounded(size, DEVBUF_BF16)), w);
  const devbuf_ref right = devbuf_matmul(devbuf_div(x, rough), w);
  assert_passes(evaluated(right), want);
  assert_fails(evaluated(devbuf_add(right, NUMBER(0.001))), want);
}

TEST(a_divisor_that_is_infinite_leaves_a_row_of_zeros) {
  const devbuf_ref x = normal(DEVBUF_F32, 5, 0, 1), size = devbuf_norm1(x, -1);
  const devbuf_ref first = devbuf_less(devbuf_coordinate(size, 0), NUMBER(1));
  const devbuf_ref want =
      linear(DEVBUF_F32, devbuf_div(x, devbuf_where(first, NUMBER(INFINITY), size)));
  assert_true(values_of(evaluated(want))[0] == 0);
  assert_verdict(judge_times(DEVBUF_F32, 1, want), DEVBUF_PASS);
}

TEST(a_chain_too_long_to_tell_f32_from_bf16_is_inconclusive) {
  devbuf_ref x = normal(DEVBUF_F32, 5, 0, 1);
  for (int layers = 1; layers <= 6; layers++) {
    x = devbuf_gelu(linear(DEVBUF_F32, x));
    if (layers > 3) continue;
    assert_verdict(judge_times(DEVBUF_F32, 1, x), DEVBUF_PASS);
    assert_verdict(judge_times(DEVBUF_F32, 1.002, x), DEVBUF_FAIL);
  }
  const devbuf_report r = judge_times(DEVBUF_F32, 1, x);
  assert_doubt(r, DEVBUF_DOUBT_LOOSE);
  assert_contains(text_of(&r), "fewer stages");
  const devbuf_ref meant = devbuf_claiming(x, (devbuf_claims){.meant = true});
  assert_verdict(judge_times(DEVBUF_F32, 1, meant), DEVBUF_PASS);
}

TEST(a_variance_that_cancellation_hides_is_inconclusive) {
  FOR_EACH(double, offset, 0, 3e4) {
    const devbuf_ref x = normal(DEVBUF_F32, 50, offset, 1);
    const devbuf_ref centred = devbuf_sub(x, devbuf_mean(x, -1));
    const devbuf_ref variance = devbuf_mean(devbuf_mul(centred, centred), -1);
    assert_verdict(judge_times(DEVBUF_F32, 1, variance),
                   offset ? DEVBUF_INCONCLUSIVE : DEVBUF_PASS);
    assert_int_not_equal(judge_times(DEVBUF_F32, 1.03, variance).verdict, DEVBUF_PASS);
  }
}
