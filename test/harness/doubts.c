/* Matches that prove nothing, each beside one that does. */
#include "harness.h"

enum { N = 4800 };

static devbuf_tolerance meant(devbuf_tolerance tolerance) {
  tolerance.trust = DEVBUF_TRUST_MEANT;
  return tolerance;
}

/* ---- Saturation ---- */

/* A reference of the user's own, whose values take turns at two. */
static devbuf_view in_turns(devbuf_type type, int64_t count, double even, double odd) {
  const int parts = devbuf_format_of(type).parts;
  double *values = scratch(count * parts, sizeof *values);
  for (int64_t i = 0; i < count * parts; i++) values[i] = i / parts % 2 ? odd : even;
  const devbuf_view want = devbuf_wrap_host(scratch(count, 16), devbuf_flat(type, count));
  assert_ok(devbuf_copy(
      want, devbuf_wrap_host(values, devbuf_flat(parts == 2 ? DEVBUF_CF64 : DEVBUF_F64, count))));
  return want;
}

static devbuf_report against_twin(devbuf_view want, devbuf_tolerance tolerance) {
  return compare(twin_of(want), want, tolerance);
}

TEST(values_at_the_limits_of_their_type_prove_nothing) {
  FOR_EACH_TYPE(type) {
    const devbuf_format f = devbuf_format_of(type);
    if (f.bits < 4 || type == DEVBUF_BOOL) continue;
    note("%s", devbuf_type_name(type));
    const double top = devbuf_decode(f, f.largest);
    const double bottom = !f.sign ? top : devbuf_is_float(f) ? -top : -(double)f.sign;
    const devbuf_tolerance tolerance = devbuf_equal_values();
    FOR_EACH(int64_t, count, 16, N) {
      FOR_EACH(double, other, top, bottom) {
        const devbuf_view want = in_turns(type, count, top, other);
        assert_doubt(against_twin(want, tolerance), DEVBUF_DOUBT_SATURATED);
        assert_verdict(against_twin(want, meant(tolerance)), DEVBUF_PASS);
      }
      assert_verdict(against_twin(in_turns(type, count, top, 2), tolerance), DEVBUF_PASS);
    }
    assert_verdict(against_twin(in_turns(type, 1, top, top), tolerance), DEVBUF_PASS);
    release_all();
  }
}

TEST(the_limits_are_those_of_the_result) {
  const devbuf_view want = in_turns(DEVBUF_F64, N, 127, -128);
  FOR_EACH(devbuf_type, type, DEVBUF_S8, DEVBUF_S16) {
    const devbuf_view got = blank_view(devbuf_flat(type, N));
    assert_ok(devbuf_copy(got, want));
    assert_verdict(compare(got, want, devbuf_equal_values()),
                   type == DEVBUF_S8 ? DEVBUF_INCONCLUSIVE : DEVBUF_PASS);
  }
}

TEST(masks_and_codes_of_few_bits_are_not_saturated) {
  FOR_EACH(devbuf_type, type, DEVBUF_B1, DEVBUF_BOOL, DEVBUF_U2, DEVBUF_S2) {
    note("%s", devbuf_type_name(type));
    const double top = (double)devbuf_format_of(type).largest;
    FOR_EACH(double, other, 0, top) {
      assert_verdict(against_twin(in_turns(type, N, top, other), devbuf_equal_values()),
                     DEVBUF_PASS);
    }
  }
}

TEST(values_that_are_none_of_them_finite_prove_nothing) {
  devbuf_tolerance tolerances[] = {devbuf_equal_bits(), devbuf_within(0.01, 0.01),
                                   devbuf_within_ulps(2), devbuf_within_relative(0.01, 0.01),
                                   devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 0.01)};
  FOR_EACH(devbuf_type, type, DEVBUF_F64, DEVBUF_F32, DEVBUF_F16, DEVBUF_BF16, DEVBUF_E5M2,
           DEVBUF_CF32) {
    for (int i = 0; i < COUNT(tolerances); i++) {
      tolerances[i].equal_nan = true;
      FOR_EACH(double, special, INFINITY, -INFINITY, NAN) {
        note("%s, tolerance %d, %g", devbuf_type_name(type), i, special);
        const devbuf_view want = in_turns(type, N, INFINITY, special);
        assert_doubt(against_twin(want, tolerances[i]), DEVBUF_DOUBT_SATURATED);
        assert_verdict(against_twin(want, meant(tolerances[i])), DEVBUF_PASS);
        assert_verdict(against_twin(in_turns(type, N, 2, special), tolerances[i]), DEVBUF_PASS);
      }
    }
    release_all();
  }
}

TEST(a_constant_that_devbuf_filled_is_meant) {
  const devbuf_view filled[] = {
      make_view(devbuf_flat(DEVBUF_U8, N), devbuf_constant(255)),
      make_view(devbuf_flat(DEVBUF_F16, N), devbuf_constant(-INFINITY)),
      make_view(devbuf_flat(DEVBUF_S32, N), devbuf_constant_bits(INT32_MAX))};
  for (int i = 0; i < COUNT(filled); i++)
    assert_matches(written_by_kernel(filled[i]), filled[i], devbuf_equal_values());
}

TEST(a_constant_is_no_longer_meant_once_a_result_is_copied_over_it) {
  const devbuf_view want = make_view(devbuf_flat(DEVBUF_U8, N), devbuf_constant(0));
  assert_ok(devbuf_copy(want, in_turns(DEVBUF_F64, N, 300, 400)));
  assert_doubt(against_twin(want, devbuf_equal_values()), DEVBUF_DOUBT_SATURATED);
}

/* As a reference that accumulates does. */
TEST(a_constant_is_no_longer_meant_once_a_kernel_has_written_over_it) {
  const devbuf_view result = twin_of(in_turns(DEVBUF_F32, N, INFINITY, INFINITY));
  devbuf_buffer *want = make("want", result.layout, devbuf_constant(0));
  launch_copy(NO_BUG, N, result.data, devbuf_data(want));
  assert_doubt(compare(result, devbuf_view_of(want), devbuf_equal_values()),
               DEVBUF_DOUBT_SATURATED);
}

/* ---- References that hardly vary ---- */

/* Each allows an error of 2% to 5% of values near 1. */
static int loose_tolerances(devbuf_tolerance *all) {
  const devbuf_tolerance loose[] = {
      devbuf_within(0.03, 0),
      devbuf_within(0, 0.03),
      devbuf_within_relative(0.02, 0.01),
      devbuf_within_bound(make_view(devbuf_flat(DEVBUF_F32, 1), devbuf_constant(0.03))),
      devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 0.03),
      devbuf_within_norm(DEVBUF_RULE_ONE_NORM, 0.03),
      devbuf_within_norm(DEVBUF_RULE_INFINITY_NORM, 0.03)};
  memcpy(all, loose, sizeof loose);
  return COUNT(loose);
}

TEST(a_reference_that_one_constant_would_match_proves_nothing) {
  const devbuf_layout layouts[] = {devbuf_row_major(DEVBUF_F32, 4, 4, 4),
                                   devbuf_row_major(DEVBUF_F16, 60, 80, 80),
                                   devbuf_column_major(DEVBUF_BF16, 60, 80, 61),
                                   devbuf_strided_batch(DEVBUF_F64, 9, 9, 9, 90, 5),
                                   devbuf_row_major(DEVBUF_CF32, 30, 30, 32),
                                   devbuf_packed_storage(DEVBUF_F32, 40, DEVBUF_LOWER)};
  devbuf_tolerance loose[8];
  const int count = loose_tolerances(loose);
  for (int i = 0; i < COUNT(layouts); i++)
    FOR_EACH(double, sign, 1, -1) {
      const devbuf_view flat = make_view(layouts[i], devbuf_uniform(sign - 0.01, sign + 0.01));
      const devbuf_view varied = make_view(layouts[i], devbuf_uniform(sign - 0.5, sign + 0.5));
      const devbuf_view lazy = make_view(layouts[i], devbuf_format_of(layouts[i].type).parts == 2
                                                         ? devbuf_complex_constant(sign, sign)
                                                         : devbuf_constant(sign));
      for (int j = 0; j < count; j++) {
        note("layout %d, tolerance %d, sign %g", i, j, sign);
        assert_doubt(compare(lazy, flat, loose[j]), DEVBUF_DOUBT_CONSTANT);
        assert_doubt(against_twin(flat, loose[j]), DEVBUF_DOUBT_CONSTANT);
        assert_verdict(against_twin(flat, meant(loose[j])), DEVBUF_PASS);
        assert_verdict(against_twin(varied, loose[j]), DEVBUF_PASS);
        assert_verdict(compare(lazy, varied, meant(loose[j])), DEVBUF_FAIL);
      }
      assert_verdict(against_twin(flat, devbuf_equal_values()), DEVBUF_PASS);
    }
}

TEST(steps_and_integers_can_be_too_loose_too) {
  const devbuf_view halves = make_view(devbuf_flat(DEVBUF_F16, N), devbuf_integer(1030, 1038));
  assert_doubt(against_twin(halves, devbuf_within_ulps(4)), DEVBUF_DOUBT_CONSTANT);
  assert_verdict(against_twin(halves, devbuf_within_ulps(3)), DEVBUF_PASS);
  const devbuf_view bytes = make_view(devbuf_flat(DEVBUF_S8, N), devbuf_integer(40, 42));
  assert_doubt(against_twin(bytes, devbuf_within(1, 0)), DEVBUF_DOUBT_CONSTANT);
  assert_verdict(against_twin(bytes, devbuf_within(0.5, 0)), DEVBUF_PASS);
}

TEST(zeros_must_match_the_lowest_integer_too) {
  const devbuf_view want = in_turns(DEVBUF_S8, 4, -128, 127);
  assert_verdict(against_twin(want, devbuf_within(127, 0)), DEVBUF_PASS);
  assert_doubt(against_twin(want, devbuf_within(128, 0)), DEVBUF_DOUBT_ZEROS);
}

TEST(one_value_that_stands_out_anywhere_is_conclusive) {
  FOR_EACH(int64_t, index, 0, 77777, 99999) {
    const devbuf_view want = make_view(devbuf_flat(DEVBUF_F32, 100000), devbuf_uniform(0.99, 1.01));
    set(want, AT(index), 1.2);
    assert_verdict(against_twin(want, devbuf_within(0.03, 0)), DEVBUF_PASS);
  }
}

TEST(only_the_compared_triangle_counts_as_variation) {
  const devbuf_view want =
      make_view(devbuf_row_major(DEVBUF_F32, 40, 40, 40), devbuf_uniform(0.99, 1.01));
  set(want, AT(0, 1), 50);
  assert_doubt(against_twin(want, (devbuf_tolerance){.atol = 0.03, .triangle = DEVBUF_LOWER}),
               DEVBUF_DOUBT_CONSTANT);
  assert_verdict(against_twin(want, (devbuf_tolerance){.atol = 0.03, .triangle = DEVBUF_UPPER}),
                 DEVBUF_PASS);
}

/* Such as the row sums of a softmax. */
TEST(a_reference_that_is_constant_but_for_rounding_passes) {
  FOR_EACH(devbuf_type, type, DEVBUF_F32, DEVBUF_F64) {
    FOR_EACH(double, steps, 0, 2) {
      const double noise = ldexp(steps, -devbuf_format_of(type).mantissa);
      assert_verdict(against_twin(in_turns(type, N, 1, 1 + noise), devbuf_tolerance_for(type)),
                     DEVBUF_PASS);
    }
  }
}

TEST(a_few_values_may_lie_close_by_chance) {
  assert_verdict(against_twin(in_turns(DEVBUF_F32, 15, 1, 1.01), devbuf_within(0.03, 0)),
                 DEVBUF_PASS);
  assert_doubt(against_twin(in_turns(DEVBUF_F32, 16, 1, 1.01), devbuf_within(0.03, 0)),
               DEVBUF_DOUBT_CONSTANT);
}

/* What one query gives, with its logits and all values in [low, 1]. */
static devbuf_view attention(double low) {
  enum { KEYS = 2048, CHANNELS = 64 };
  const devbuf_layout layout = devbuf_row_major(DEVBUF_F64, KEYS, CHANNELS, CHANNELS);
  const double *v = values_of(fixed_view(layout, devbuf_uniform(low, 1)));
  double *out = scratch(CHANNELS, sizeof *out), total = 0;
  for (int key = 0; key < KEYS; key++) total += exp(v[key]);
  for (int i = 0; i < KEYS * CHANNELS; i++)
    out[i % CHANNELS] += exp(v[i / CHANNELS]) / total * v[i];
  return devbuf_wrap_host(out, devbuf_flat(DEVBUF_F64, CHANNELS));
}

TEST(attention_on_inputs_of_one_sign_proves_nothing) {
  FOR_EACH(double, low, 0.5, -1) {
    const devbuf_view want = attention(low), got = blank_view(devbuf_flat(DEVBUF_BF16, 64));
    assert_ok(devbuf_copy(got, want));
    assert_verdict(compare(got, want, devbuf_within(0.01, 0.01)),
                   low > 0 ? DEVBUF_INCONCLUSIVE : DEVBUF_PASS);
  }
}

/* ---- A view against itself ---- */

TEST(a_view_is_not_compared_with_itself) {
  FOR_EACH(devbuf_memory, memory, EVERY_MEMORY) {
    const devbuf_options options = {.memory = memory, .fill = devbuf_uniform(1, 9)};
    const devbuf_view x = devbuf_view_of(make_with(devbuf_row_major(DEVBUF_F32, 8, 8, 8), options));
    const devbuf_view aliases[] = {x, devbuf_transpose(devbuf_transpose(x)),
                                   devbuf_wrap(device, memory, x.data, x.layout),
                                   devbuf_wrap(second_handle(), memory, x.data, x.layout),
                                   devbuf_select(devbuf_reshape(x, 3, AT(1, 8, 8)), 0, 0)};
    devbuf_report report;
    for (int i = 0; i < COUNT(aliases); i++) {
      note("memory %d, alias %d", memory, i);
      assert_refused(devbuf_compare(x, aliases[i], devbuf_equal_bits(), &report), DEVBUF_INVALID,
                     "same");
      assert_int_equal(devbuf_compare_shard(x, aliases[i], &(devbuf_shard){{16, 8}},
                                            devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 0.1),
                                            &report),
                       DEVBUF_INVALID);
    }
    const devbuf_view row = block_of(x, 0, 1, 0, 8);
    const devbuf_view same_row =
        devbuf_wrap(device, memory, x.data, devbuf_row_major(DEVBUF_F32, 1, 8, 99));
    assert_int_equal(devbuf_compare(row, same_row, devbuf_equal_bits(), &report), DEVBUF_INVALID);
  }
}

TEST(host_memory_and_tables_are_not_compared_with_themselves) {
  const devbuf_options table = {.fill = devbuf_uniform(1, 9), .pointer_table = true};
  const devbuf_view views[] = {
      in_turns(DEVBUF_F32, 9, 1, 2),
      devbuf_view_of(make_with(devbuf_batch(devbuf_flat(DEVBUF_F32, 9), 9, 3), table))};
  devbuf_report report;
  for (int i = 0; i < COUNT(views); i++)
    assert_int_equal(devbuf_compare(views[i], views[i], devbuf_equal_values(), &report),
                     DEVBUF_INVALID);
}

TEST(other_elements_of_the_same_buffer_are_compared) {
  devbuf_pattern symmetric = devbuf_uniform(1, 9);
  symmetric.symmetry = DEVBUF_SYMMETRIC;
  const devbuf_view x = make_view(devbuf_row_major(DEVBUF_F32, 8, 8, 8), symmetric);
  assert_matches(x, devbuf_transpose(x), devbuf_equal_bits());
  assert_matches(devbuf_select(x, 0, 0), devbuf_select(x, 1, 0), devbuf_equal_bits());
  assert_verdict(compare(devbuf_select(x, 0, 0), devbuf_select(x, 0, 1), devbuf_equal_bits()),
                 DEVBUF_FAIL);
  set(x, AT(2, 5), 0);
  assert_int_equal(compare(x, devbuf_transpose(x), devbuf_equal_bits()).mismatches, 2);
}
