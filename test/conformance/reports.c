/* The report of a comparison, and digests. The rules themselves are tested in test/harness. */
#include "runner.h"

TEST(a_report_says_what_is_wrong_and_where) {
  const devbuf_view got =
      fixed_view(devbuf_strided_batch(DEVBUF_F16, 5, 7, 6, 50, 3), devbuf_constant(2));
  const devbuf_view want =
      fixed_view(devbuf_packed_like(got.layout, DEVBUF_F32), devbuf_constant(2));
  assert_int_equal(compare(got, want, devbuf_equal_values()).verdict, DEVBUF_PASS);
  assert_ok(devbuf_set(got, AT(1, 4, 2), &(double){2.5}));
  assert_ok(devbuf_set(got, AT(2, 1, 6), &(double){3.25}));

  const devbuf_report report = compare(got, want, devbuf_tolerance_for(DEVBUF_F16));
  assert_int_equal(report.verdict, DEVBUF_FAIL);
  assert_string_equal(report.device, devbuf_info(device)->name);
  assert_int_equal(report.elements, 105);
  assert_int_equal(report.mismatches, 2);
  assert_memory_equal(report.first[0].at, AT(1, 4, 2), sizeof report.worst.at);
  assert_memory_equal(report.worst.at, AT(2, 1, 6), sizeof report.worst.at);
  assert_exactly(report.worst.got, 3.25);
  assert_exactly(report.max_abs_error, 1.25);
  assert_exactly(report.max_rel_error, 0.625);
  assert_int_equal(report.max_ulp, 640);
  assert_near(report.norm_error, sqrt((0.25 + 1.5625) / 420), 1e-7);

  char text[DEVBUF_REPORT_TEXT], start[10];
  const size_t length = devbuf_report_text(&report, text, sizeof text);
  assert_int_equal(length, strlen(text));
  const char *const words[] = {report.device, "105", "(1, 4, 2)", "(2, 1, 6)", "2.5", "3.25"};
  for (int i = 0; i < COUNT(words); i++) assert_contains(text, words[i]);
  assert_int_equal(devbuf_report_text(&report, start, sizeof start), length);
  assert_memory_equal(start, text, sizeof start - 1);
  assert_int_equal(start[sizeof start - 1], '\0');
}

TEST(views_of_different_shapes_are_not_compared) {
  const devbuf_view got = fixed_view(devbuf_row_major(DEVBUF_F32, 5, 7, 7), devbuf_constant(1));
  devbuf_report report = {.elements = 99};
  assert_refused(devbuf_compare(got, devbuf_transpose(got), devbuf_equal_values(), &report),
                 DEVBUF_INVALID, "7");
  assert_int_equal(report.elements, 99);
}

TEST(a_digest_depends_on_type_shape_and_order) {
  const devbuf_view words = fixed_view(devbuf_flat(DEVBUF_U32, 16), devbuf_sequence(0, 1));
  const devbuf_view square = devbuf_reshape(words, 2, AT(4, 4));
  const devbuf_view zeros = fixed_view(words.layout, devbuf_constant(0));
  const devbuf_view views[] = {words,
                               devbuf_reinterpret(words, DEVBUF_S32),
                               devbuf_slice(words, 0, 15, 16, -1),
                               square,
                               devbuf_transpose(square),
                               devbuf_reshape(words, 2, AT(2, 8)),
                               devbuf_reshape(words, 2, AT(1, 16)),
                               zeros,
                               devbuf_slice(zeros, 0, 0, 15, 1)};
  devbuf_digest digests[COUNT(views)];
  for (int i = 0; i < COUNT(views); i++) {
    assert_ok(devbuf_digest_of(views[i], &digests[i]));
    for (int j = 0; j < i; j++) {
      note("views %d and %d", j, i);
      assert_memory_not_equal(&digests[i], &digests[j], sizeof *digests);
    }
  }
}

TEST(a_shard_outside_its_whole_is_refused) {
  const devbuf_view view = fixed_view(devbuf_flat(DEVBUF_F32, 2), devbuf_constant(1));
  const devbuf_shard shards[] = {{{10}, {9}}, {{10}, {-1}}, {{10}, {INT64_MAX}}};
  for (int i = 0; i < COUNT(shards); i++) {
    note("shard %d", i);
    devbuf_report report;
    assert_int_equal(devbuf_fill_shard(view, &shards[i], devbuf_constant(2), NULL), DEVBUF_INVALID);
    assert_int_equal(devbuf_digest_shard(view, &shards[i], &(devbuf_digest){{0}}), DEVBUF_INVALID);
    assert_int_equal(
        devbuf_compare_shard(view, twin_of(view), &shards[i], devbuf_equal_values(), &report),
        DEVBUF_INVALID);
  }
  assert_values(view, 1, 1);
}

/* A GPU walks short rows that lie back to back as one. */
TEST(a_digest_of_images_or_complex_columns_is_that_of_the_cpu) {
  const devbuf_layout layouts[] = {
      devbuf_nchw(DEVBUF_F16, 3, 7, 7, 300),
      devbuf_nchw(DEVBUF_F32, 2, 15, 17, 70),
      devbuf_nchw(DEVBUF_BF16, 5, 1, 3, 99),
      devbuf_ncxhwx(DEVBUF_S8, 2, 7, 9, 96, 32),
      devbuf_nchw(DEVBUF_E2M1, 2, 4, 8, 70),
      devbuf_strided_batch(DEVBUF_CF16, 5001, 3, 5003, DEVBUF_PACKED, 2),
      devbuf_column_major(DEVBUF_CF64, 301, 9, 301),
  };
  for (int i = 0; i < COUNT(layouts); i++) {
    note("layout %d", i);
    const devbuf_view view = make_view(layouts[i], devbuf_random_bits());
    const devbuf_view copy = devbuf_view_of(make_on(cpu_handle(), layouts[i], (devbuf_options){0}));
    assert_ok(devbuf_copy(copy, view));
    assert_same_bits(view, copy);
  }
}
