/* The rules on norms, each of which every test here goes through. */
#include "harness.h"

static devbuf_view matrices(devbuf_type type, int count, double value) {
  return make_view(devbuf_strided_batch(type, 20, 50, 23, DEVBUF_PACKED, count),
                   devbuf_constant(value));
}

TEST(each_norm_has_its_own_value) {
  const devbuf_view got = matrices(DEVBUF_F16, 1, 1), want = matrices(DEVBUF_F64, 1, 1);
  set(got, AT(0, 2, 5), 4);
  set(got, AT(0, 9, 5), -3);
  const double errors[] = {[DEVBUF_RULE_FROBENIUS] = 5 / sqrt(1000),
                           [DEVBUF_RULE_ONE_NORM] = 7.0 / 20,
                           [DEVBUF_RULE_INFINITY_NORM] = 4.0 / 50};
  FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
    const double error = errors[norm];
    const devbuf_report report = compare(got, want, devbuf_within_norm(norm, error * 1.001));
    assert_int_equal(report.verdict, DEVBUF_PASS);
    assert_float_equal(report.norm_error, error, 1e-6);
    assert_int_equal(compare(got, want, devbuf_within_norm(norm, error / 1.001)).verdict,
                     DEVBUF_FAIL);
  }
}

TEST(zeros_match_zeros_with_no_error) {
  const devbuf_view got = matrices(DEVBUF_F32, 2, 0), want = matrices(DEVBUF_F32, 2, 0);
  FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
    const devbuf_report report = compare(got, want, devbuf_within_norm(norm, 0.01));
    assert_int_equal(report.verdict, DEVBUF_PASS);
    assert_true(report.norm_error == 0);
  }
  set(got, AT(1, 0, 0), 1e-30);
  FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
    assert_int_equal(compare(got, want, devbuf_within_norm(norm, 0.01)).verdict, DEVBUF_FAIL);
  }
}

TEST(norms_neither_overflow_nor_underflow) {
  const struct {
    devbuf_type type;
    double value;
  } cases[] = {{DEVBUF_F64, 1e160},     {DEVBUF_F64, 1e-170},  {DEVBUF_F64, 8e307},
               {DEVBUF_F64, 0x1p-1074}, {DEVBUF_F32, 0x1p126}, {DEVBUF_F32, 0x1p-149},
               {DEVBUF_BF16, 0x1p-100}, {DEVBUF_F16, 30000}};
  for (int i = 0; i < COUNT(cases); i++) {
    const devbuf_view got = matrices(cases[i].type, 1, 2 * cases[i].value);
    const devbuf_view want = matrices(cases[i].type, 1, cases[i].value);
    FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
      const devbuf_tolerance tolerance = devbuf_within_norm(norm, 0.01);
      const devbuf_report report = compare(got, want, tolerance);
      if (report.verdict != DEVBUF_FAIL || !(fabs(report.norm_error - 1) < 1e-5))
        fail_msg("rule %d finds an error of %g at %g", norm, report.norm_error, cases[i].value);
      assert_int_equal(compare(twin_of(want), want, tolerance).verdict, DEVBUF_PASS);
    }
  }
}

TEST(large_items_do_not_hide_a_small_one) {
  const devbuf_view got = matrices(DEVBUF_F32, 5, 1e6), want = matrices(DEVBUF_F32, 5, 1e6);
  for (int item = 1; item <= 3; item += 2) {
    assert_ok(devbuf_fill(devbuf_select(got, 0, item), devbuf_constant(1 + item), NULL));
    assert_ok(devbuf_fill(devbuf_select(want, 0, item), devbuf_constant(1), NULL));
  }
  FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
    const devbuf_report report = compare(got, want, devbuf_within_norm(norm, 0.01));
    assert_int_equal(report.verdict, DEVBUF_FAIL);
    assert_int_equal(report.failed_items, 2);
    assert_float_equal(report.norm_error, 3, 1e-5);
    assert_int_equal(report.worst.at[0], 3);
  }
}

TEST(a_value_that_is_not_finite_fails_a_norm) {
  const devbuf_view got = matrices(DEVBUF_F32, 3, 1), want = matrices(DEVBUF_F32, 3, 1);
  const devbuf_pattern faults[] = {devbuf_constant(NAN), devbuf_constant(INFINITY),
                                   devbuf_poison()};
  for (int i = 0; i < COUNT(faults); i++) {
    assert_ok(devbuf_fill(block_of(devbuf_select(got, 0, 2), 19, 1, 49, 1), faults[i], NULL));
    FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
      const devbuf_report report = compare(got, want, devbuf_within_norm(norm, 0.5));
      assert_int_equal(report.verdict, DEVBUF_FAIL);
      assert_at(report.worst.at, 2, 19, 49);
    }
  }
}

TEST(a_matching_infinity_excuses_no_other_error) {
  const devbuf_view got = matrices(DEVBUF_F32, 1, 2), want = matrices(DEVBUF_F32, 1, 1);
  set(got, AT(0, 3, 3), INFINITY);
  set(want, AT(0, 3, 3), INFINITY);
  FOR_EACH(devbuf_rule, norm, EVERY_NORM) {
    assert_int_equal(compare(got, want, devbuf_within_norm(norm, 0.1)).verdict, DEVBUF_FAIL);
    assert_int_equal(compare(twin_of(want), want, devbuf_within_norm(norm, 0.1)).verdict,
                     DEVBUF_PASS);
  }
}
