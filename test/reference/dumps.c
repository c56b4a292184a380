/* Assertions on references, and the dumps from which `devbuf diff` repeats their verdicts. */
#include "kernels.h"
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>

static const char *expect_in(const char *directory, devbuf_view got, devbuf_ref want) {
  setenv("DEVBUF_DUMP_DIR", directory, 1);
  setenv("DEVBUF_DUMP", "all", 1);
  const char *message =
      devbuf_expect_reference(got, want, (devbuf_site){"a.c", 1, NULL, "y", "f(x)"});
  unsetenv("DEVBUF_DUMP_DIR");
  unsetenv("DEVBUF_DUMP");
  return message;
}

static void assert_repeats(devbuf_view got, devbuf_ref want, devbuf_verdict verdict) {
  const devbuf_report r = judge(got, want);
  assert_verdict(r, verdict);
  const char *message = expect_in(make_scratch(), got, want);
  assert_int_equal(message == NULL, verdict == DEVBUF_PASS);
  if (message) assert_contains(message, "y against f(x): ");
  child diff;
  run_child(&diff, "\"$DEVBUF_COMMAND\" diff --device cpu \"$scratch\"");
  assert_int_equal(diff.status, verdict != DEVBUF_PASS);
  char headline[256];
  snprintf(headline, sizeof headline, "%.*s", (int)strcspn(text_of(&r), "\n"), text_of(&r));
  assert_contains(diff.output, headline);
  remove_scratch();
}

static devbuf_view scaled_values(devbuf_ref x, double factor, devbuf_layout layout) {
  const devbuf_view y = blank_view(layout);
  assert_ok(devbuf_evaluate(devbuf_mul(x, NUMBER(factor)), y, NULL, NULL));
  return y;
}

TEST(dump_of_a_reference_repeats_its_verdict) {
  const devbuf_layout layout = devbuf_column_major(DEVBUF_F16, 100, 130, 104);
  const devbuf_ref x = devbuf_value_of(make_view(layout, devbuf_normal(0, 1)));
  const devbuf_ref want = devbuf_softmax(x, -1), vague = devbuf_rounded(want, DEVBUF_BF16);
  assert_repeats(scaled_values(want, 1, layout), want, DEVBUF_PASS);
  assert_repeats(scaled_values(want, 1.004, layout), want, DEVBUF_FAIL);
  assert_repeats(scaled_values(want, 1.004, layout), vague, DEVBUF_FAIL);
  assert_repeats(scaled_values(want, 0.9998, layout),
                 devbuf_claiming(want, (devbuf_claims){.truncates = true}), DEVBUF_PASS);
  assert_repeats(scaled_values(want, 1, layout),
                 devbuf_with_error(want, NUMBER(INFINITY), NUMBER(0)), DEVBUF_INCONCLUSIVE);
}

TEST(dump_of_a_reference_keeps_what_is_not_judged) {
  const devbuf_layout layout = devbuf_row_major(DEVBUF_CF32, 9, 9, 9);
  const devbuf_ref x = devbuf_value_of(make_view(layout, devbuf_normal(0, 1)));
  const devbuf_view y = scaled_values(devbuf_triangle_of(x, DEVBUF_LOWER, NUMBER(NAN)), 1, layout);
  assert_repeats(y, devbuf_triangle_of(x, DEVBUF_LOWER, devbuf_anything()), DEVBUF_PASS);
  assert_repeats(y, devbuf_triangle_of(x, DEVBUF_UPPER, devbuf_anything()), DEVBUF_FAIL);
  assert_repeats(scaled_values(x, 1, devbuf_packed_storage(DEVBUF_CF32, 9, DEVBUF_UPPER)), x,
                 DEVBUF_PASS);
}

TEST(dump_of_one_right_run_agrees_with_that_of_another) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 50);
  const devbuf_ref want = devbuf_exp(devbuf_value_of(make_view(layout, devbuf_normal(0, 1))));
  const char *directory = make_scratch();
  for (int k = 0; k < 2; k++) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", directory, k);
    assert_null(expect_in(path, scaled_values(want, k ? 1 + 1e-7 : 1 - 1e-7, layout), want));
  }
  child diff;
  run_child(&diff, "\"$DEVBUF_COMMAND\" diff \"$scratch\"/0/* \"$scratch\"/1/*");
  assert_contains(diff.output, "both runs match the reference");
  assert_int_equal(diff.status, 0);
}
