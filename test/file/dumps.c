/* A dump must give the same result under `devbuf diff` as the comparison gave. */
#include "dumping.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static devbuf_verdict assert_repeats(devbuf_buffer *got, devbuf_buffer *want,
                                     devbuf_tolerance tolerance) {
  dump_into("repeats", "all");
  const devbuf_report r = dump(devbuf_view_of(got), devbuf_view_of(want), tolerance, "case");
  assert_int_equal(DIFF(dump_path, "--json"), r.verdict != DEVBUF_PASS);
  char words[256];
  snprintf(words, sizeof words, "\"verdict\": \"%s\"", devbuf_verdict_name(r.verdict));
  assert_contains(contents("out"), words);
  snprintf(words, sizeof words,
           "\"elements\": %" PRId64 ", \"mismatches\": %" PRId64 ", \"nans\": %" PRId64
           ", \"infinities\": %" PRId64 ", \"never_written\": %" PRId64 ",",
           r.elements, r.mismatches, r.nans, r.infinities, r.never_written);
  assert_contains(contents("out"), words);
  unlink(dump_path);
  return r.verdict;
}

TEST(every_rule_and_storage_gives_the_same_result_again) {
  const devbuf_layout layouts[] = {
      devbuf_strided_batch(DEVBUF_F16, 9, 7, 11, DEVBUF_PACKED, 3),
      devbuf_batch(devbuf_vector(DEVBUF_F16, 7, -1), DEVBUF_PACKED, 40),
      devbuf_band_storage(DEVBUF_F16, 9, 7, 2, 1, 4),
      devbuf_packed_storage(DEVBUF_F16, 7, DEVBUF_LOWER),
      /* These take several chunks. */
      devbuf_band_storage(DEVBUF_F16, 80000, 7, 70000, 1, DEVBUF_PACKED),
      devbuf_strided_batch(DEVBUF_F16, 30000, 7, DEVBUF_PACKED, DEVBUF_PACKED, 3),
      devbuf_strided_batch(DEVBUF_F16, 80000, 7, DEVBUF_PACKED, DEVBUF_PACKED, 2),
  };
  devbuf_buffer *bound = filled(devbuf_flat(DEVBUF_F32, 7), devbuf_sequence(0, 1e-4));
  const devbuf_tolerance tolerances[] = {
      devbuf_within(1e-4, 1e-4),
      devbuf_within_ulps(1),
      devbuf_within_relative(1e-4, 1.0 / 256),
      devbuf_within_bound(devbuf_view_of(bound)),
      devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 2.08e-4),
      devbuf_within_norm(DEVBUF_RULE_ONE_NORM, 1e-3),
      devbuf_within_norm(DEVBUF_RULE_INFINITY_NORM, 1e-4),
      {.triangle = DEVBUF_UPPER},
      devbuf_within(100, 0),
  };
  int verdicts[3] = {0};
  for (int i = 0; i < COUNT(layouts); i++) {
    devbuf_buffer *want = filled(devbuf_packed_like(layouts[i], DEVBUF_F64), devbuf_normal(0, 1));
    devbuf_buffer *got = filled(layouts[i], devbuf_poison());
    assert_ok(devbuf_copy(devbuf_view_of(got), devbuf_view_of(want)));
    for (int j = 0; j < COUNT(tolerances); j++)
      verdicts[assert_repeats(got, want, tolerances[j])]++;
    devbuf_free(got);
    devbuf_free(want);
  }
  devbuf_free(bound);
  assert_true(verdicts[DEVBUF_PASS] && verdicts[DEVBUF_FAIL] && verdicts[DEVBUF_INCONCLUSIVE]);
}

TEST(the_default_tolerance_scales_and_sees_a_bias_again) {
  const struct {
    devbuf_type type;
    double size, factor;
    devbuf_verdict verdict;
  } cases[] = {{DEVBUF_F32, 1e-6, 1, DEVBUF_PASS},
               {DEVBUF_F32, 1e-6, 1.1, DEVBUF_FAIL},
               {DEVBUF_E4M3, 10, 1, DEVBUF_PASS},
               {DEVBUF_E4M3, 10, 1.05, DEVBUF_FAIL}};
  for (int i = 0; i < COUNT(cases); i++) {
    const double size = cases[i].size, scaled = size * cases[i].factor;
    devbuf_buffer *want = filled(devbuf_flat(DEVBUF_F64, 4000), devbuf_sequence(size, size / 500));
    devbuf_buffer *got =
        filled(devbuf_flat(cases[i].type, 4000), devbuf_sequence(scaled, scaled / 500));
    assert_int_equal(assert_repeats(got, want, devbuf_tolerance_for(cases[i].type)),
                     cases[i].verdict);
    devbuf_free(got);
    devbuf_free(want);
  }
}

TEST(a_slice_of_band_storage_keeps_its_diagonals) {
  devbuf_buffer *band = filled(devbuf_band_storage(DEVBUF_F32, 9, 9, 1, 2, 4), devbuf_constant(1));
  devbuf_buffer *dense = filled(devbuf_row_major(DEVBUF_F32, 4, 9, 9), devbuf_constant(1));
  dump_into("slices", "all");
  dump(devbuf_slice(devbuf_view_of(band), 0, 3, 4, 1), devbuf_view_of(dense), devbuf_equal_values(),
       "slice");
  assert_int_equal(DIFF(dump_path), 0);
  assert_contains(contents("out"), "all 16 values match");
  devbuf_free(band);
  devbuf_free(dense);
}

/* The values differ everywhere, so the mismatches count what was compared. */
TEST(a_shard_keeps_its_part_of_the_triangle) {
  const devbuf_layout layout = devbuf_row_major(DEVBUF_F32, 4, 5, 5);
  devbuf_buffer *got = filled(layout, devbuf_constant(1)),
                *want = filled(layout, devbuf_constant(2));
  dump_into("shards", "all");
  for (int k = 0; k < 18; k++) {
    const devbuf_shard shard = {.whole = {12, 12}, .origin = {k % 3 * 3, k / 3 % 3 * 3}};
    const devbuf_tolerance part = {.triangle = k < 9 ? DEVBUF_UPPER : DEVBUF_LOWER};
    devbuf_report r;
    assert_ok(devbuf_compare_shard(devbuf_view_of(got), devbuf_view_of(want), &shard, part, &r));
    assert_ok(devbuf_dump(devbuf_view_of(got), devbuf_view_of(want), &r, "shard", dump_path,
                          sizeof dump_path));
    assert_int_equal(DIFF(dump_path, "--json"), r.verdict != DEVBUF_PASS);
    char words[64];
    snprintf(words, sizeof words, "\"mismatches\": %" PRId64 ",", r.mismatches);
    assert_contains(contents("out"), words);
    unlink(dump_path);
  }
  devbuf_free(got);
  devbuf_free(want);
}

TEST(a_norm_sees_whole_items_that_are_larger_than_a_chunk) {
  enum { N = 2100 };
  devbuf_buffer *got = filled(devbuf_row_major(DEVBUF_F16, N, N, N), devbuf_constant(1));
  devbuf_buffer *want = filled(devbuf_row_major(DEVBUF_F64, N, N, N), devbuf_constant(1));
  assert_ok(devbuf_set(devbuf_view_of(got), (int64_t[]){N - 1, 5}, &(double){2}));
  dump_into("norms", "all");
  static const devbuf_rule norms[] = {DEVBUF_RULE_FROBENIUS, DEVBUF_RULE_ONE_NORM};
  for (int i = 0; i < COUNT(norms); i++)
    for (int fails = 0; fails < 2; fails++) { /* both norms of the error are 1 / N */
      dump(devbuf_view_of(got), devbuf_view_of(want),
           devbuf_within_norm(norms[i], (fails ? 0.99 : 1.01) / N), "norm");
      assert_int_equal(DIFF(dump_path), fails);
      unlink(dump_path);
    }
  devbuf_free(got);
  devbuf_free(want);
}

TEST(poison_and_nans_are_judged_the_same_again) {
  const struct {
    devbuf_type type;
    devbuf_pattern pattern;
    devbuf_tolerance tolerance;
    devbuf_verdict verdict;
  } cases[] = {
      {DEVBUF_F32, devbuf_poison(), {.equal_nan = true}, DEVBUF_FAIL},
      {DEVBUF_CBF16, devbuf_poison(), devbuf_equal_bits(), DEVBUF_FAIL},
      {DEVBUF_S4, devbuf_poison(), devbuf_equal_bits(), DEVBUF_INCONCLUSIVE},
      {DEVBUF_F32, devbuf_constant(NAN), {.equal_nan = true}, DEVBUF_PASS},
      {DEVBUF_F32, devbuf_constant(NAN), devbuf_equal_values(), DEVBUF_FAIL},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    devbuf_buffer *got = filled(devbuf_flat(cases[i].type, 5), cases[i].pattern);
    devbuf_buffer *want = filled(devbuf_flat(cases[i].type, 5), cases[i].pattern);
    assert_int_equal(assert_repeats(got, want, cases[i].tolerance), cases[i].verdict);
    devbuf_free(got);
    devbuf_free(want);
  }
}

TEST(what_was_known_of_the_reference_is_known_again) {
  const struct {
    devbuf_type type;
    devbuf_pattern pattern;
    devbuf_trust trust;
    devbuf_verdict verdict;
  } cases[] = {
      {DEVBUF_B1, devbuf_constant(1), DEVBUF_TRUST_AUTO, DEVBUF_PASS},
      {DEVBUF_B1, devbuf_constant(1), DEVBUF_TRUST_NOTHING, DEVBUF_INCONCLUSIVE},
      {DEVBUF_U8, devbuf_constant(255), DEVBUF_TRUST_AUTO, DEVBUF_PASS},
      {DEVBUF_U8, devbuf_constant(255), DEVBUF_TRUST_WRITTEN, DEVBUF_INCONCLUSIVE},
      {DEVBUF_F32, devbuf_uniform(1, 1.001), DEVBUF_TRUST_MEANT, DEVBUF_PASS},
      {DEVBUF_F32, devbuf_uniform(1, 1.001), DEVBUF_TRUST_AUTO, DEVBUF_INCONCLUSIVE},
  };
  for (int i = 0; i < COUNT(cases); i++)
    for (int64_t count = 100; count <= 5000000; count *= 50000) { /* one chunk, and then several */
      devbuf_buffer *got = filled(devbuf_flat(cases[i].type, count), cases[i].pattern);
      devbuf_buffer *want = filled(devbuf_flat(cases[i].type, count), cases[i].pattern);
      const devbuf_tolerance tolerance = {.atol = 0.01, .trust = cases[i].trust};
      assert_int_equal(assert_repeats(got, want, tolerance), cases[i].verdict);
      devbuf_free(got);
      devbuf_free(want);
    }
}

TEST(a_seed_is_printed_only_if_it_is_known) {
  devbuf_buffer *got = filled(devbuf_flat(DEVBUF_F32, 9), devbuf_poison()), *want = NULL;
  assert_ok(devbuf_alloc_filled(device, devbuf_view_of(got).layout, devbuf_normal(0, 1),
                                &(devbuf_rng){0}, &want));
  dump_into("seeds", "");
  dump(devbuf_view_of(got), devbuf_view_of(want), devbuf_equal_values(), "drawn");
  assert_int_equal(DIFF(dump_path), 1);
  assert_contains(contents("out"), "seed 0");
  dump_numbers(1, 2, "typed");
  assert_int_equal(DIFF(dump_path), 1);
  assert_null(strstr(contents("out"), "seed "));
  devbuf_free(got);
  devbuf_free(want);
}

TEST(the_environment_decides_what_is_dumped) {
  dump_into("", "");
  dump_numbers(1, 2, "unasked");
  assert_string_equal(dump_path, "");
  dump_into("made/on/demand", "");
  dump_numbers(1, 1, "passing");
  assert_string_equal(dump_path, "");
  dump_numbers(1, 2, "failing");
  assert_string_equal(dump_path, "made/on/demand/failing.safetensors");
  assert_int_equal(count_files("made/on/demand/*"), 1);

  const devbuf_view none = {0};
  dump_into("made", "yes");
  assert_refused(devbuf_dump(none, none, &(devbuf_report){0}, "x", NULL, 0), DEVBUF_INVALID, "yes");
  dump_into("", "all");
  assert_refused(devbuf_dump(none, none, &(devbuf_report){0}, "x", NULL, 0), DEVBUF_INVALID,
                 "needs DEVBUF_DUMP_DIR");
}

TEST(a_pass_that_is_not_saved_reads_no_view) {
  const devbuf_view none = {0};
  dump_into("unsaved", "");
  assert_ok(devbuf_dump(none, none, &(devbuf_report){.verdict = DEVBUF_PASS}, "x", NULL, 0));
  assert_int_equal(count_files("unsaved"), 0);
}

TEST(a_failure_stays_one_when_its_dump_is_converted) {
  dump_into("converted", "");
  dump_numbers(4097, 4096, "rounded");
  assert_int_equal(DEVBUF("convert", dump_path, "--dtype=f16", "-o", dump_path), 0);
  assert_int_equal(DIFF(dump_path), 1);
  assert_contains(contents("out"), "fail: the dump records this verdict");
  assert_int_equal(DIFF(dump_path, "--atol=2"), 0);
}

TEST(a_tolerance_is_recorded_exactly_in_any_rounding_mode) {
  const float one = 1, two = 2;
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 1);
  const devbuf_tolerance tolerance = devbuf_within(0.1, 0.3);
  static const int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD};
  dump_into("rounding", "");
  for (int i = 0; i < COUNT(modes) * COUNT(modes); i++) {
    devbuf_file *file = NULL;
    devbuf_record record = {0};
    fesetround(modes[i / COUNT(modes)]);
    dump(devbuf_wrap_host(&one, layout), devbuf_wrap_host(&two, layout), tolerance, "mode");
    fesetround(modes[i % COUNT(modes)]);
    assert_ok(devbuf_file_open(dump_path, &file));
    assert_ok(devbuf_read_record(file, &record));
    fesetround(FE_TONEAREST);
    assert_true(record.tolerance.atol == tolerance.atol && record.tolerance.rtol == tolerance.rtol);
    devbuf_file_close(file);
  }
}

/* With only the keys that every dump has. */
static void save_plain_dump(devbuf_view both, const char *verdict, const char *seed) {
  const char *const metadata[][2] = {{"devbuf.dump", "1"},
                                     {"verdict", verdict},
                                     {"device", "amd:0"},
                                     {"seed", seed},
                                     {"salt", "0"},
                                     {"rule", "close"},
                                     {"atol", "0.01"},
                                     {"rtol", "0"},
                                     {"ulps", "0"},
                                     {"equal_nan", "false"},
                                     {"triangle", "full"},
                                     {"batched", "false"},
                                     {NULL}};
  assert_ok(devbuf_save_all("plain.safetensors", 2, (const char *[]){"got", "want"},
                            (devbuf_view[]){both, both}, (const char *const *)metadata));
}

TEST(a_dump_without_the_optional_keys_keeps_its_verdict) {
  const struct {
    devbuf_type type;
    devbuf_pattern pattern;
    const char *verdict;
  } cases[] = {
      {DEVBUF_F32, devbuf_normal(0, 1), "pass"},
      {DEVBUF_U8, devbuf_constant(255), "pass"},
      {DEVBUF_F16, devbuf_constant(INFINITY), "pass"},
      {DEVBUF_F32, devbuf_uniform(1, 1.001), "pass"},
      {DEVBUF_F32, devbuf_uniform(0, 0.001), "inconclusive"},
      {DEVBUF_B1, devbuf_constant(1), "inconclusive"},
      {DEVBUF_F32, devbuf_poison(), "fail"},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    devbuf_buffer *both = filled(devbuf_flat(cases[i].type, 1000), cases[i].pattern);
    save_plain_dump(devbuf_view_of(both), cases[i].verdict, i % 2 ? "7" : "0");
    devbuf_free(both);
    assert_int_equal(DIFF("plain.safetensors", "--json"), strcmp(cases[i].verdict, "pass") != 0);
    assert_contains(contents("out"), cases[i].verdict);
    assert_contains(contents("out"), "\"elements\": 1000");
    assert_int_equal(strstr(contents("out"), "\"seed\": ") != NULL, i % 2);
  }
}

TEST(a_dump_of_another_version_or_with_a_bad_field_is_trouble) {
  static const char *const cases[][4] = {{"devbuf.dump", "3", NULL, "version 3"},
                                         {"devbuf.dump", "1", NULL, "missing or malformed"}};
  for (int i = 0; i < COUNT(cases); i++) {
    assert_ok(devbuf_save_all("odd.safetensors", 0, NULL, NULL, cases[i]));
    assert_int_equal(DIFF("odd.safetensors"), 2);
    assert_contains(contents("out"), cases[i][3]);
  }
}
