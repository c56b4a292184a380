/* Random comparisons, over mixed types and layouts, held against a plain loop on the host. */
#include "harness.h"

#include <stdio.h>

enum { ITEMS = 4, SIDE = 90, MOST = ITEMS * SIDE * SIDE };

static devbuf_buffer *random_buffer(uint64_t *random, const int64_t *shape, bool may_be_host) {
  static const devbuf_type types[] = {DEVBUF_F32,  DEVBUF_F32,  DEVBUF_F16,  DEVBUF_F16,
                                      DEVBUF_BF16, DEVBUF_F64,  DEVBUF_TF32, DEVBUF_E4M3,
                                      DEVBUF_E5M2, DEVBUF_E3M2, DEVBUF_S4,   DEVBUF_S32};
  const devbuf_type type = types[draw(random, COUNT(types))];
  const int64_t m = shape[1], n = shape[2], pad = draw(random, 2) * draw(random, 9);
  const devbuf_layout items[] = {devbuf_row_major(type, m, n, n + pad),
                                 devbuf_row_major(type, m, n, n),
                                 devbuf_column_major(type, m, n, m + pad),
                                 devbuf_column_interleaved(type, m, n, 4, 4 * m + pad)};
  const devbuf_layout item = items[draw(random, COUNT(items))];
  const int64_t stride = (devbuf_capacity(item) + pad) * (draw(random, 4) ? 1 : -1);
  devbuf_options options = {.pointer_table = draw(random, 5) == 0};
  if (may_be_host && draw(random, 5) == 0) options.memory = DEVBUF_HOST_MEMORY;
  return make_with(devbuf_batch(item, stride, shape[0]), options);
}

/* Stores the values, and replaces them with what the type made of them. */
static void store(devbuf_view view, double *values) {
  const devbuf_view host =
      devbuf_wrap_host(values, devbuf_strided(DEVBUF_F64, 3, view.layout.extent, NULL));
  assert_ok(devbuf_copy_with(view, host, DEVBUF_NAN_TO_ZERO));
  assert_ok(devbuf_copy(host, view));
}

static bool matches(double got, double want, const devbuf_tolerance *t) {
  if (isnan(got) || isnan(want)) return t->equal_nan && isnan(got) && isnan(want);
  if (got == want || isinf(got) || isinf(want)) return got == want;
  const double error = fabs(got - want), sum = fabs(got) + fabs(want);
  if (t->rule == DEVBUF_RULE_CLOSE) return error <= t->atol + t->rtol * fabs(want);
  return error < t->rtol * (got == 0 || want == 0 || sum < t->atol ? t->atol : sum);
}

static devbuf_report plain_report(const double *got, const double *want, const int64_t *shape,
                                  const devbuf_tolerance *tolerance) {
  devbuf_report r = {0};
  double errors = 0, wants = 0;
  for (int64_t i = 0; i < shape[0] * shape[1] * shape[2]; i++) {
    const int64_t at[] = {i / shape[2] / shape[1], i / shape[2] % shape[1], i % shape[2]};
    if (tolerance->triangle == (at[1] > at[2] ? DEVBUF_UPPER : DEVBUF_LOWER) && at[1] != at[2])
      continue;
    const bool finite = isfinite(got[i]) && isfinite(want[i]);
    const double error = finite ? fabs(got[i] - want[i]) : INFINITY;
    r.elements++;
    r.nans += isnan(got[i]) != 0;
    r.infinities += isinf(got[i]) != 0;
    if (finite) {
      r.max_abs_error = fmax(r.max_abs_error, error);
      if (want[i] != 0) r.max_rel_error = fmax(r.max_rel_error, error / fabs(want[i]));
      errors += error * error;
      wants += want[i] * want[i];
    }
    if (matches(got[i], want[i], tolerance)) continue;
    if (r.listed < DEVBUF_LISTED_MISMATCHES) r.first[r.listed++].index = i;
    if (error > r.worst.error) r.worst = (devbuf_mismatch){i, .error = error};
    for (int axis = 0; axis < 3; axis++) {
      if (!r.mismatches || at[axis] < r.low[axis]) r.low[axis] = at[axis];
      if (at[axis] > r.high[axis]) r.high[axis] = at[axis];
    }
    r.mismatches++;
  }
  r.norm_error = errors ? sqrt(errors / wants) : 0;
  return r;
}

static bool is_near(double a, double b) {
  return a == b || fabs(a - b) <= 1e-5 * fabs(b);
}

/* The name of a member in which the reports differ, or NULL. */
static const char *difference(const devbuf_report *a, const devbuf_report *b) {
  if (a->elements != b->elements) return "elements";
  if (a->mismatches != b->mismatches) return "mismatches";
  if ((a->verdict == DEVBUF_FAIL) != (b->mismatches > 0)) return "verdict";
  if (a->nans != b->nans || a->infinities != b->infinities) return "nans or infinities";
  if (!is_near(a->max_abs_error, b->max_abs_error)) return "max_abs_error";
  if (!is_near(a->max_rel_error, b->max_rel_error)) return "max_rel_error";
  if (!is_near(a->norm_error, b->norm_error)) return "norm_error";
  if (a->listed != b->listed) return "listed";
  if (!a->listed) return NULL;
  for (int i = 0; i < a->listed; i++)
    if (a->first[i].index != b->first[i].index) return "first";
  if (a->worst.index != b->worst.index) return "worst";
  if (memcmp(a->low, b->low, sizeof a->low) != 0) return "low";
  return memcmp(a->high, b->high, sizeof a->high) != 0 ? "high" : NULL;
}

static void reports_agree_with_a_plain_loop(void **state) {
  (void)state;
  static double got[MOST], want[MOST];
  static const double faults[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 0.3, 5, -7};
  uint64_t random = 4;
  for (int round = 0; round < 400; round++) {
    const int64_t side = round % 3 ? SIDE : 5;
    const int64_t shape[] = {1 + draw(&random, ITEMS), 1 + draw(&random, side),
                             1 + draw(&random, side)};
    const int64_t count = shape[0] * shape[1] * shape[2];
    devbuf_buffer *a = random_buffer(&random, shape, false);
    devbuf_buffer *b = random_buffer(&random, shape, true);

    /* Every type holds the whole numbers, so half of the rounds have few mismatches. */
    for (int i = 0; i < count; i++)
      got[i] = want[i] = round % 2 ? draw(&random, 13) - 6 : draw(&random, 1200000) * 1e-5 - 6;
    for (int64_t left = draw(&random, 8); left > 0; left--) {
      const int64_t i = draw(&random, count), sides = 1 + draw(&random, 3);
      const double fault = faults[draw(&random, COUNT(faults))];
      if (sides & 1) got[i] = fault;
      if (sides & 2) want[i] = fault;
    }
    store(devbuf_view_of(a), got);
    store(devbuf_view_of(b), want);

    const devbuf_tolerance tolerance = {
        .rule = draw(&random, 3) ? DEVBUF_RULE_CLOSE : DEVBUF_RULE_RELATIVE,
        .atol = ldexp(draw(&random, 2), -draw(&random, 12)),
        .rtol = ldexp(draw(&random, 2), -draw(&random, 12)),
        .equal_nan = draw(&random, 2),
        .triangle = draw(&random, 3) ? DEVBUF_FULL : 1 + round / 2 % 2};
    const devbuf_report report = compare(devbuf_view_of(a), devbuf_view_of(b), tolerance);
    const devbuf_report plain = plain_report(got, want, shape, &tolerance);
    if (difference(&report, &plain)) {
      char text[DEVBUF_REPORT_TEXT];
      devbuf_report_text(&report, text, sizeof text);
      fprintf(stderr, "%s\n", text);
      fail_msg("round %d differs in %s", round, difference(&report, &plain));
    }
    devbuf_free(a);
    devbuf_free(b);
  }
}

int oracle_tests(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(reports_agree_with_a_plain_loop)};
  return RUN_GROUP(tests);
}
