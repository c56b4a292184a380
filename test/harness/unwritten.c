/* In a type with no NaN, poison is also a value. Where both sides hold it, the verdict depends on
 * how often, and on whether devbuf saw the reference written. */
#include "harness.h"

#include <devbuf/gemm.h>

enum { N = 1000 };

/* Two kernels that both wrote only the first `written` elements. */
static devbuf_report partly_written(devbuf_type type, int64_t written, devbuf_trust trust) {
  const devbuf_view values = blank_view(devbuf_flat(type, N));
  assert_ok(devbuf_fill(devbuf_slice(values, 0, 0, written, 1), devbuf_integer(0, 1), scene_rng()));
  return compare(written_by_kernel(values), written_by_kernel(values),
                 (devbuf_tolerance){.trust = trust});
}

TEST(elements_that_neither_side_wrote_are_no_pass) {
  static const struct {
    devbuf_type type;
    int64_t too_few, enough; /* written */
  } cases[] = {{DEVBUF_S32, 1, N},     {DEVBUF_S32, N - 1, N}, {DEVBUF_U32, N - 1, N},
               {DEVBUF_S64, N - 1, N}, {DEVBUF_U64, N - 1, N}, {DEVBUF_S16, 870, 880},
               {DEVBUF_U16, 1, 990},   {DEVBUF_S8, 120, 130},  {DEVBUF_U8, 1, 500},
               {DEVBUF_S4, 120, 130},  {DEVBUF_U4, 1, 500},    {DEVBUF_E2M1, 1, 500},
               {DEVBUF_E3M2, 1, 500},  {DEVBUF_U2, 0, 500},    {DEVBUF_B1, 0, 500}};
  for (int i = 0; i < COUNT(cases); i++) {
    note("%s, %" PRId64 " written", devbuf_type_name(cases[i].type), cases[i].too_few);
    assert_doubt(partly_written(cases[i].type, cases[i].too_few, DEVBUF_TRUST_AUTO),
                 DEVBUF_DOUBT_UNWRITTEN);
    assert_verdict(partly_written(cases[i].type, cases[i].too_few, DEVBUF_TRUST_WRITTEN),
                   DEVBUF_PASS);
    assert_verdict(partly_written(cases[i].type, cases[i].enough, DEVBUF_TRUST_AUTO), DEVBUF_PASS);
  }
}

TEST(writing_part_of_a_reference_does_not_vouch_for_the_rest) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_S32, N);
  for (int way = 0; way < 5; way++) {
    note("way %d", way);
    devbuf_buffer *buffer = make_blank(layout);
    const devbuf_view want = devbuf_view_of(buffer), first = devbuf_slice(want, 0, 0, 1, 1);
    if (way == 0) set(want, AT(0), 7);
    if (way == 1) assert_ok(devbuf_fill(first, devbuf_constant(7), NULL));
    if (way == 2) assert_ok(devbuf_upload(buffer, 0, &(int32_t){7}, 4));
    if (way == 3) assert_ok(devbuf_copy(first, make_view(first.layout, devbuf_constant(7))));
    if (way == 4)
      assert_ok(devbuf_fill(devbuf_broadcast(first, 1, AT(N)), devbuf_constant(7), NULL));
    assert_doubt(compare(written_by_kernel(want), want, devbuf_equal_values()),
                 DEVBUF_DOUBT_UNWRITTEN);
  }
}

TEST(poison_that_devbuf_wrote_or_copied_is_still_unwritten) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_S32, N);
  for (int way = 0; way < 5; way++) {
    note("way %d", way);
    devbuf_buffer *buffer = make(NULL, layout, devbuf_constant(7));
    if (way == 0) assert_ok(devbuf_fill(devbuf_view_of(buffer), devbuf_poison(), NULL));
    if (way == 1) assert_ok(devbuf_resize(buffer, layout));
    if (way == 2) assert_ok(devbuf_copy(devbuf_view_of(buffer), blank_view(layout)));
    if (way == 3) assert_ok(devbuf_copy_bytes(buffer, 0, make_blank(layout), 0, 4 * N));
    const devbuf_view want = way == 4 ? twin_of(blank_view(layout)) : devbuf_view_of(buffer);
    assert_doubt(compare(blank_view(layout), want, devbuf_equal_values()), DEVBUF_DOUBT_UNWRITTEN);
  }
}

/* Such as a mask of all ones, or a scalar of 90. */
TEST(right_values_that_are_all_the_poison_pass) {
  FOR_EACH_TYPE(type) {
    const devbuf_format f = devbuf_format_of(type);
    if (f.nan || type == DEVBUF_BOOL) continue;
    FOR_EACH(int64_t, count, 1, N) {
      note("%s, %" PRId64, devbuf_type_name(type), count);
      const devbuf_view filled =
          make_view(devbuf_flat(type, count), devbuf_constant_bits(f.poison));
      const devbuf_view got = written_by_kernel(filled), copied = blank_view(filled.layout);
      const devbuf_view own = devbuf_wrap_host(scratch(count, 8), filled.layout);
      devbuf_buffer *uploaded = make_blank(filled.layout);
      assert_ok(devbuf_copy(own, filled));
      assert_ok(devbuf_copy(copied, own));
      assert_ok(devbuf_upload(uploaded, 0, own.data, devbuf_bytes(uploaded)));
      const devbuf_view wants[] = {filled, own, copied, devbuf_view_of(uploaded), twin_of(filled)};
      for (int i = 0; i < COUNT(wants); i++) assert_matches(got, wants[i], devbuf_equal_values());
      assert_doubt(compare(got, own, (devbuf_tolerance){.trust = DEVBUF_TRUST_NOTHING}),
                   DEVBUF_DOUBT_UNWRITTEN);
    }
  }
}

TEST(a_scalar_of_90_passes_when_devbuf_set_or_computed_it) {
  const devbuf_layout one = devbuf_flat(DEVBUF_S8, 1);
  const devbuf_view stored = blank_view(one), product = blank_view(one);
  const devbuf_gemm gemm = {1, 0, make_view(one, devbuf_constant(9)),
                            make_view(one, devbuf_constant(10)),
                            .d = written_by_kernel(make_view(one, devbuf_constant(90)))};
  set(stored, AT(0), 90);
  assert_matches(gemm.d, stored, devbuf_equal_values());
  assert_ok(devbuf_gemm_reference(&gemm, product, NULL));
  assert_matches(gemm.d, product, devbuf_equal_values());
  devbuf_report report;
  assert_ok(devbuf_gemm_check(&gemm, &report));
  assert_verdict(report, DEVBUF_PASS);
}

TEST(trust_makes_no_mismatch_pass) {
  FOR_EACH(devbuf_trust, trust, DEVBUF_TRUST_WRITTEN, DEVBUF_TRUST_MEANT) {
    const devbuf_tolerance tolerance = {.equal_nan = true, .trust = trust};
    const devbuf_layout floats = devbuf_flat(DEVBUF_F32, N), words = devbuf_flat(DEVBUF_S32, N);
    assert_verdict(compare(blank_view(floats), blank_view(floats), tolerance), DEVBUF_FAIL);
    assert_verdict(compare(blank_view(words), make_view(words, devbuf_constant(1)), tolerance),
                   DEVBUF_FAIL);
  }
}
