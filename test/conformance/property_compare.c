/* Comparisons of random views, against a report that one plain loop makes. */
#include "model/report.h"

enum { PALETTE = 61 };

/* A multiple of 1/8 that both types hold, so that all the arithmetic on it is exact. */
static long double shared_value(devbuf_type a, devbuf_type b) {
  long double value = (long double)random_between(-128, 128) / 8;
  value = exact_decode(a, exact_encode(a, value, true));
  value = exact_decode(b, exact_encode(b, value, true));
  const bool shared = exact_decode(a, exact_encode(a, value, true)) == value;
  return shared && rintl(8 * value) == 8 * value ? value : 1;
}

static uint64_t wrong_code(devbuf_type type) {
  const devbuf_format f = devbuf_format_of(type);
  if (f.kind == DEVBUF_KIND_IEEE && one_in(8))
    return one_in(3) ? f.poison : exact_encode(type, one_in(2) ? NAN : -INFINITY, false);
  return exact_encode(type, one_in(8) && f.mantissa ? 0 : shared_value(type, type), false);
}

static void write_data(const comparison *c) {
  uint64_t got[PALETTE], want[PALETTE];
  for (int i = 0; i < PALETTE; i++) {
    const long double value = shared_value(c->got.type, c->want.type);
    got[i] = exact_encode(c->got.type, value, false);
    want[i] = exact_encode(c->want.type, value, false);
  }
  const int64_t scalars = c->got.count * c->got.parts;
  for (int64_t i = 0; i < scalars; i++) {
    const int64_t colour = random_between(0, PALETTE - 1);
    set_code(&c->got, i, got[colour]);
    set_code(&c->want, i, want[colour]);
  }
  const int64_t faults = scalars ? ONE_OF(0, 1, 1, 3, 10, scalars / 5) : 0;
  note_more("\n  %" PRId64 " faults", faults);
  for (int64_t i = 0; i < faults; i++)
    set_code(&c->got, i == 0 && one_in(4) ? scalars - 1 : random_between(0, scalars - 1),
             wrong_code(c->got.type));
  model_to_memory(&c->got);
  model_to_memory(&c->want);
}

/* The later half comes first, since a merge must not depend on the order. */
static devbuf_report report_of_halves(const comparison *c) {
  const int axis = (int)random_between(0, c->shape.rank - 1);
  const int64_t extent = c->shape.extent[axis], cuts[] = {0, random_between(0, extent), extent};
  note_more("\n  halves: axis %d at %" PRId64, axis, cuts[1]);
  devbuf_shard shard = {{0}};
  memcpy(shard.whole, c->shape.extent, sizeof shard.whole);
  devbuf_report total = {0}, half;
  for (int i = 1; i >= 0; i--) {
    const int64_t start = shard.origin[axis] = cuts[i], count = cuts[i + 1] - start;
    devbuf_tolerance tolerance = c->tolerance;
    if (tolerance.rule == DEVBUF_RULE_BOUND)
      tolerance.bound = devbuf_slice(tolerance.bound, axis, start, count, 1);
    assert_ok(devbuf_compare_shard(devbuf_slice(c->got.view, axis, start, count, 1),
                                   devbuf_slice(c->want.view, axis, start, count, 1), &shard,
                                   tolerance, &half));
    assert_ok(devbuf_report_merge(&total, &half));
  }
  return total;
}

static comparison random_comparison(void) {
  const devbuf_type got_type = random_type();
  devbuf_type want_type = one_in(2) ? got_type : random_type();
  if (exact_format_of(want_type)->parts != exact_format_of(got_type)->parts) want_type = got_type;
  comparison c = {random_shape()};
  c.got = random_operand("got", got_type, &c.shape, false);
  c.want = random_operand("want", want_type, &c.shape, false);
  write_data(&c);
  return c;
}

static void give_bound(comparison *c) {
  c->bound = random_operand("bound", (devbuf_type)ONE_OF(DEVBUF_F32, DEVBUF_F64, DEVBUF_F16),
                            &c->shape, false);
  for (int64_t i = 0; i < c->bound.count; i++)
    set_code(&c->bound, i, exact_encode(c->bound.type, ONE_OF(0, 1, 8), false));
  model_to_memory(&c->bound);
  c->tolerance = devbuf_within_bound(c->bound.view);
}

static void compare_property(void) {
  comparison c = random_comparison();
  /* The widest lets every finite error pass, so that the fast pass makes the whole report. */
  if (one_in(2)) c.tolerance.atol = 0.25 * (double)ONE_OF(0, 1, 4, 256, 256);
  if (one_in(2)) c.tolerance.rtol = 0.125 * (double)ONE_OF(0, 1, 4);
  if (one_in(8)) give_bound(&c);
  if (c.shape.rank >= 2 && one_in(6))
    c.tolerance.triangle = (devbuf_triangle)ONE_OF(DEVBUF_UPPER, DEVBUF_LOWER);
  note_more(", atol %g, rtol %g, triangle %d", c.tolerance.atol, c.tolerance.rtol,
            c.tolerance.triangle);

  const devbuf_report want = naive_report(&c), got = compare(c.got.view, c.want.view, c.tolerance);
  assert_same_report(&got, &want, 0);
  if (c.got.type == c.want.type) assert_int_equal(got.max_ulp, want.max_ulp);
  if (c.shape.rank) {
    const devbuf_report merged = report_of_halves(&c);
    assert_same_report(&merged, &want, 0);
    assert_int_equal(merged.max_ulp, got.max_ulp);
    assert_memory_equal(merged.map.cells, got.map.cells, sizeof got.map.cells);
  }
  assert_memory_matches_model(&c.got);
  assert_memory_matches_model(&c.want);
}

TEST(property_a_comparison_reports_what_a_plain_loop_finds) {
  run_trials(compare_property);
}

/* The format whose steps count: that with the fewer mantissa bits, then the fewer exponent bits. */
static devbuf_type coarser_type(devbuf_type a, devbuf_type b) {
  const exact_format *x = exact_format_of(a), *y = exact_format_of(b);
  return 64 * x->mantissa + x->exponent <= 64 * y->mantissa + y->exponent ? a : b;
}

static devbuf_type random_signed_float(void) {
  return (devbuf_type)ONE_OF(DEVBUF_F64, DEVBUF_F32, DEVBUF_TF32, DEVBUF_BF16, DEVBUF_F16,
                             DEVBUF_E5M2, DEVBUF_E4M3, DEVBUF_E4M3FNUZ, DEVBUF_E3M2, DEVBUF_E2M1);
}

/* Either sign and many sizes, with few enough bits to fall on ties. */
static uint64_t random_code(devbuf_type type, int exponent) {
  const int bits = (int)ONE_OF(3, 5, 12, 25);
  const int64_t most = INT64_C(1) << bits;
  return exact_encode(type, ldexpl((long double)random_between(-most, most), exponent - bits),
                      true);
}

/* A few pairs at a time, so that no large distance hides a wrong small one. */
static void distance_property(void) {
  const shape s = {1, {random_between(1, 3)}, .tidy = true};
  const devbuf_type type = random_signed_float();
  const operand got = random_operand("got", type, &s, false);
  const operand want = random_operand("want", one_in(3) ? type : random_signed_float(), &s, false);
  const devbuf_type coarser = coarser_type(got.type, want.type);
  const double epsilon = 0.25 * (double)ONE_OF(0, 1, 2, 4, 8),
               floor = 0.25 * (double)ONE_OF(0, 1, 16);
  uint64_t most = 0;
  int64_t far = 0;
  for (int64_t i = 0; i < got.count; i++) {
    const int exponent = (int)random_between(-18, 2);
    set_code(&got, i, random_code(got.type, exponent));
    set_code(&want, i, random_code(want.type, exponent));
    const long double x = exact_decode(got.type, code_at(&got, i)),
                      y = exact_decode(want.type, code_at(&want, i));
    const int64_t a = ordinal(coarser, exact_encode(coarser, x, true)),
                  b = ordinal(coarser, exact_encode(coarser, y, true));
    const uint64_t steps = a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
    if (steps > most) most = steps;
    far += !is_relatively_close(x, y, epsilon, floor);
  }
  model_to_memory(&got);
  model_to_memory(&want);
  assert_int_equal(compare(got.view, want.view, devbuf_within(100, 0)).max_ulp, most);
  assert_int_equal(compare(got.view, want.view, devbuf_within_ulps(most)).mismatches, 0);
  if (most) assert_true(compare(got.view, want.view, devbuf_within_ulps(most - 1)).mismatches);
  assert_int_equal(compare(got.view, want.view, devbuf_within_relative(epsilon, floor)).mismatches,
                   far);
}

TEST(property_ulps_and_the_relative_rule_follow_their_definitions_in_any_two_floats) {
  run_trials(distance_property);
}

/* The relative norm of one matrix, or NaN if it has an element that is not finite. */
static double naive_norm_error(const comparison *c, int64_t item) {
  const int64_t *extent = c->shape.extent + c->shape.rank - 2, count = extent[0] * extent[1];
  const devbuf_rule rule = c->tolerance.rule;
  double(*sums)[2] = scratch(extent[0] + extent[1], sizeof *sums), norm[2] = {0};
  for (int64_t i = 0; i < count; i++) {
    const int64_t scalar = (item * count + i) * c->got.parts;
    if (!is_stored(&c->got, scalar) || !is_stored(&c->want, scalar)) continue;
    double size[2] = {0};
    for (int part = 0; part < c->got.parts; part++) {
      const double want = (double)exact_decode(c->want.type, code_at(&c->want, scalar + part));
      const double got = (double)exact_decode(c->got.type, code_at(&c->got, scalar + part));
      if (!isfinite(got)) return NAN;
      size[0] = hypot(size[0], got - want);
      size[1] = hypot(size[1], want);
    }
    double *line = sums[rule == DEVBUF_RULE_ONE_NORM ? i % extent[1] : i / extent[1]];
    for (int k = 0; k < 2; k++)
      norm[k] = rule == DEVBUF_RULE_FROBENIUS ? hypot(norm[k], size[k])
                                              : fmax(norm[k], line[k] += size[k]);
  }
  return norm[0] ? norm[0] / norm[1] : 0;
}

static void norm_property(void) {
  comparison c = random_comparison();
  const int rank = c.shape.rank;
  if (rank < 2 + (c.got.view.layout.batched || c.want.view.layout.batched) || !c.got.count) return;
  const double limit = 0.0123;
  c.tolerance = devbuf_within_norm((devbuf_rule)ONE_OF(EVERY_NORM), limit);
  note_more(", rule %d", c.tolerance.rule);
  const devbuf_report report = compare(c.got.view, c.want.view, c.tolerance);

  double worst = 0;
  int64_t failed = 0;
  const int64_t items = c.got.count / c.shape.extent[rank - 2] / c.shape.extent[rank - 1];
  for (int64_t item = 0; item < items; item++) {
    const double error = naive_norm_error(&c, item);
    if (isnan(error)) {
      assert_int_equal(report.verdict, DEVBUF_FAIL);
      return;
    }
    worst = fmax(worst, error);
    failed += error > limit;
  }
  assert_near(report.norm_error, worst, isfinite(worst) ? 1e-5 * worst : 0);
  assert_int_equal(report.failed_items, failed);
  assert_int_equal(report.verdict == DEVBUF_FAIL, failed > 0);
}

TEST(property_norms_are_taken_over_each_item_of_any_view) {
  run_trials(norm_property);
}
