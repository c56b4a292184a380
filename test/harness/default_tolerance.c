/* What devbuf_tolerance_for sees besides single values: the reference's magnitude, and a bias. */
#include "harness.h"

enum { N = 4000 };

#define NARROW_TYPES DEVBUF_F16, DEVBUF_BF16, DEVBUF_E4M3, DEVBUF_E5M2

typedef double kernel(double x, devbuf_format output);

static double exact(double x, devbuf_format output) {
  (void)output;
  return x;
}

static double five_percent_high(double x, devbuf_format output) {
  (void)output;
  return x * 1.05;
}

static double truncating(double x, devbuf_format output) {
  if (x == 0) return 0;
  const double step = ldexp(1, (int)fmax(ilogb(x), 1 - output.bias) - output.mantissa);
  return trunc(x / step) * step;
}

/* The kernel's results for the values of `want`, rounded to the type. */
static devbuf_view results_of(kernel *run, devbuf_view want, devbuf_type type) {
  double *values = values_of(want);
  for (int64_t i = 0; i < devbuf_count(want.layout); i++)
    values[i] = run(values[i], devbuf_format_of(type));
  const devbuf_view got = blank_view(devbuf_packed_like(want.layout, type));
  const devbuf_layout dense = devbuf_strided(DEVBUF_F64, got.layout.rank, got.layout.extent, NULL);
  assert_ok(devbuf_copy(got, devbuf_wrap_host(values, dense)));
  return got;
}

static devbuf_report by_default(devbuf_view got, devbuf_view want) {
  return compare(got, want, devbuf_tolerance_for(got.layout.type));
}

static devbuf_view reference(devbuf_pattern pattern) {
  return fixed_view(devbuf_flat(DEVBUF_F64, N), pattern);
}

/* As in a softmax over 131,072 logits. */
TEST(tiny_values_are_held_to_their_own_size) {
  FOR_EACH(devbuf_type, type, DEVBUF_F64, DEVBUF_F32, DEVBUF_BF16, DEVBUF_F16) {
    const devbuf_view want = reference(devbuf_uniform(2.4e-6, 1.8e-5));
    assert_verdict(by_default(results_of(exact, want, type), want), DEVBUF_PASS);
    assert_verdict(by_default(results_of(five_percent_high, want, type), want), DEVBUF_FAIL);
    const devbuf_view got = results_of(exact, want, type);
    assert_ok(devbuf_set(devbuf_slice(want, 0, 7, 1, 1), AT(0), &(double){1e-6}));
    assert_ok(devbuf_set(got, AT(7), &(double){0}));
    assert_int_equal(by_default(got, want).mismatches, 1);
  }
}

TEST(cancellation_is_allowed_in_proportion_to_the_largest_value) {
  FOR_EACH(double, size, 1, 1e-3, 1e-20) {
    const devbuf_view want = reference(devbuf_uniform(-size, size));
    const devbuf_view got = results_of(exact, want, DEVBUF_F32);
    assert_ok(devbuf_set(want, AT(7), &(double){0}));
    assert_ok(devbuf_set(got, AT(7), &(double){size * 1e-6}));
    assert_verdict(by_default(got, want), DEVBUF_PASS);
    assert_ok(devbuf_set(got, AT(7), &(double){size * 1e-4}));
    assert_verdict(by_default(got, want), DEVBUF_FAIL);
  }
}

TEST(one_small_value_may_come_from_cancellation) {
  const devbuf_view want = make_view(devbuf_flat(DEVBUF_F64, 1), devbuf_constant(1e-4));
  FOR_EACH(double, error, 1e-7, 1e-5) {
    const devbuf_view got = make_view(devbuf_flat(DEVBUF_F32, 1), devbuf_constant(1e-4 + error));
    assert_verdict(by_default(got, want), error < 1e-6 ? DEVBUF_PASS : DEVBUF_FAIL);
  }
}

TEST(a_huge_value_excuses_no_error_in_the_others) {
  const devbuf_view want = reference(devbuf_uniform(-1, 1));
  assert_ok(devbuf_set(want, AT(0), &(double){-1e30}));
  const devbuf_view got = results_of(exact, want, DEVBUF_F32);
  assert_verdict(by_default(got, want), DEVBUF_PASS);
  assert_ok(devbuf_set(got, AT(7), &(double){2}));
  assert_verdict(by_default(got, want), DEVBUF_FAIL);
}

TEST(an_atol_of_the_users_own_is_kept) {
  const devbuf_view want = reference(devbuf_uniform(1e-4, 1e-3));
  devbuf_tolerance own = devbuf_tolerance_for(DEVBUF_F32);
  own.atol = 6e-5;
  assert_matches(results_of(five_percent_high, want, DEVBUF_F32), want, own);
}

TEST(truncation_fails_and_rounding_passes) {
  FOR_EACH(devbuf_type, type, NARROW_TYPES) {
    FOR_EACH(devbuf_pattern, pattern, devbuf_uniform(1, 9), devbuf_normal(0, 20)) {
      const devbuf_view want = reference(pattern), rounded = results_of(exact, want, type);
      const devbuf_view truncated = results_of(truncating, want, type);
      assert_verdict(by_default(rounded, want), DEVBUF_PASS);
      assert_verdict(by_default(truncated, want), DEVBUF_FAIL);
      assert_verdict(by_default(truncated, rounded), DEVBUF_FAIL);
    }
  }
}

/* An f32 reference takes the screen, an f64 one the wide screen, and infinities the exact pass. */
TEST(every_pass_finds_the_same_bias) {
  FOR_EACH(devbuf_type, type, DEVBUF_F16, DEVBUF_BF16, DEVBUF_E5M2) {
    const devbuf_view want = fixed_view(devbuf_flat(DEVBUF_F32, N), devbuf_normal(0, 20));
    const devbuf_view got = results_of(truncating, want, type);
    const devbuf_view wide = results_of(exact, want, DEVBUF_F64);
    const double bias = by_default(got, want).bias;
    assert_true(bias < -devbuf_tolerance_for(type).rtol / 4);
    assert_near(by_default(got, wide).bias, bias, -bias * 1e-4);

    const devbuf_pattern mask = devbuf_constant(-INFINITY);
    assert_ok(devbuf_fill(devbuf_slice(want, 0, 0, N / 4, 4), mask, NULL));
    assert_ok(devbuf_fill(devbuf_slice(got, 0, 0, N / 4, 4), mask, NULL));
    assert_verdict(by_default(got, want), DEVBUF_FAIL);
    assert_near(by_default(got, want).bias, bias, -bias / 4);
  }
}

static double saturating(double x, devbuf_format output) {
  return fmin(x, devbuf_decode(output, output.largest));
}

/* e4m3 ends at 448. */
TEST(saturation_within_the_tolerance_is_no_bias) {
  FOR_EACH(devbuf_type, type, DEVBUF_F32, DEVBUF_F64) {
    const devbuf_view want = fixed_view(devbuf_flat(type, N), devbuf_uniform(470, 500));
    assert_ok(devbuf_fill(devbuf_slice(want, 0, 0, N / 4, 4), devbuf_sequence(1, 0.1), NULL));
    assert_verdict(by_default(results_of(saturating, want, DEVBUF_E4M3), want), DEVBUF_PASS);
  }
}

TEST(a_quantiser_with_the_wrong_scale_is_named) {
  const devbuf_view want = reference(devbuf_uniform(1, 100));
  const devbuf_report report = by_default(results_of(five_percent_high, want, DEVBUF_E4M3), want);
  assert_verdict(report, DEVBUF_FAIL);
  assert_int_equal(report.mismatches, 0);
  assert_near(report.bias, 0.05, 0.005);
  assert_contains(text_of(&report), "% too large on average");
}

/* Each of these values rounds down by almost half a step. */
TEST(few_distinct_values_that_round_one_way_are_no_bias) {
  FOR_EACH(devbuf_type, type, NARROW_TYPES) {
    const double value = 1 + ldexp(0.49, -devbuf_format_of(type).mantissa);
    const devbuf_view want = reference(devbuf_constant(value));
    assert_ok(devbuf_fill(devbuf_slice(want, 0, 0, N / 2, 2), devbuf_constant(4 * value), NULL));
    assert_verdict(by_default(results_of(exact, want, type), want), DEVBUF_PASS);
  }
}

static double one_step_high(double x, devbuf_format output) {
  return x + ldexp(1, ilogb(x) - output.mantissa);
}

/* A second rounding can do this to a few values, but not to many. */
TEST(a_step_in_one_direction_is_a_bias_only_on_varied_data) {
  FOR_EACH(devbuf_type, type, DEVBUF_F16, DEVBUF_BF16) {
    const devbuf_view want = reference(devbuf_constant(7));
    assert_ok(devbuf_fill(devbuf_slice(want, 0, 0, N / 2, 2), devbuf_constant(15), NULL));
    const devbuf_report report = by_default(results_of(one_step_high, want, type), want);
    assert_verdict(report, DEVBUF_PASS);
    const devbuf_view varied = reference(devbuf_integer(1, 250));
    assert_verdict(by_default(results_of(one_step_high, varied, type), varied), DEVBUF_FAIL);
  }
}

TEST(a_few_values_one_step_off_are_no_bias) {
  FOR_EACH(int64_t, count, 2, 8, N) {
    const devbuf_view want = fixed_view(devbuf_flat(DEVBUF_E4M3, count), devbuf_constant(1));
    assert_ok(devbuf_set(want, AT(0), &(double){2}));
    const devbuf_view got = twin_of(want);
    assert_ok(devbuf_set(got, AT(0), &(double){2.25}));
    assert_verdict(by_default(got, want), DEVBUF_PASS);
  }
}

TEST(a_bias_is_sought_only_in_the_compared_triangle) {
  const devbuf_view want =
      fixed_view(devbuf_column_major(DEVBUF_F64, 90, 90, 91), devbuf_uniform(1, 9));
  const devbuf_view got = results_of(truncating, want, DEVBUF_F16);
  for (int row = 0; row < 90; row++)
    assert_ok(devbuf_copy(devbuf_slice(devbuf_select(got, 0, row), 0, row, 90 - row, 1),
                          devbuf_slice(devbuf_select(want, 0, row), 0, row, 90 - row, 1)));
  devbuf_tolerance tolerance = devbuf_tolerance_for(DEVBUF_F16);
  tolerance.triangle = DEVBUF_UPPER;
  assert_matches(got, want, tolerance);
  tolerance.triangle = DEVBUF_LOWER;
  assert_verdict(compare(got, want, tolerance), DEVBUF_FAIL);

  FOR_EACH(devbuf_triangle, stored, DEVBUF_UPPER, DEVBUF_LOWER) {
    const devbuf_view packed = blank_view(devbuf_packed_storage(DEVBUF_F64, 90, stored));
    assert_ok(devbuf_copy(packed, want));
    assert_verdict(by_default(got, packed), stored == DEVBUF_UPPER ? DEVBUF_PASS : DEVBUF_FAIL);
  }
}

/* These shards differ in magnitude, and each is too short to show a bias. */
TEST(shards_add_up_to_the_verdict_on_the_whole) {
  enum { SHORT = 40 };
  const devbuf_view want = reference(devbuf_sequence(1e-3, 1.234567e-5));
  kernel *const kernels[] = {exact, truncating};
  for (int k = 0; k < 2; k++) {
    const devbuf_view got = results_of(kernels[k], want, DEVBUF_BF16);
    devbuf_report total = {0}, part;
    for (int64_t at = 0; at < N; at += SHORT) {
      assert_ok(devbuf_compare_shard(
          devbuf_slice(got, 0, at, SHORT, 1), devbuf_slice(want, 0, at, SHORT, 1),
          &(devbuf_shard){{N}, {at}}, devbuf_tolerance_for(DEVBUF_BF16), &part));
      assert_ok(devbuf_report_merge(&total, &part));
    }
    assert_verdict(total, kernels[k] == exact ? DEVBUF_PASS : DEVBUF_FAIL);
    assert_exactly(total.tolerance.atol, by_default(got, want).tolerance.atol);
  }
}

TEST(a_bias_is_found_in_any_memory_and_over_many_chunks) {
  const devbuf_view want = reference(devbuf_normal(0, 1));
  const int64_t rows = on_gpu() ? 2 : 600; /* a simulated GPU is too slow for more */
  const devbuf_view on_host = devbuf_wrap_host(values_of(want), want.layout);
  const devbuf_view repeated = devbuf_broadcast(on_host, 2, AT(rows, N));
  const devbuf_view got = results_of(truncating, want, DEVBUF_BF16);
  const devbuf_report report = by_default(devbuf_broadcast(got, 2, AT(rows, N)), repeated);
  assert_verdict(report, DEVBUF_FAIL);
  assert_near(report.bias, by_default(got, want).bias, 1e-9);
}
