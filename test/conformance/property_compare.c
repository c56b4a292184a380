/* Comparisons of random views, against a report that one plain loop makes. */
#include "model.h"

enum { PALETTE = 61 };

typedef struct comparison {
  shape shape;
  operand got, want, bound;
  devbuf_tolerance tolerance;
} comparison;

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

static bool is_judged(const comparison *c, int64_t scalar, const int64_t *at) {
  if (!is_stored(&c->got, scalar) || !is_stored(&c->want, scalar)) return false;
  if (c->tolerance.triangle == DEVBUF_FULL) return true;
  const int64_t row = at[c->shape.rank - 2], column = at[c->shape.rank - 1];
  return c->tolerance.triangle == DEVBUF_UPPER ? row <= column : row >= column;
}

static void widen_box(devbuf_report *r, const comparison *c, const int64_t *at) {
  const int rank = c->shape.rank;
  shape items = c->shape;
  items.rank = rank > 2 ? rank - 2 : c->got.view.layout.batched || c->want.view.layout.batched;
  const int64_t place[] = {index_of(&items, at), rank > items.rank + 1 ? at[rank - 2] : 0,
                           rank > items.rank ? at[rank - 1] : 0};
  for (int i = 0; i < 3; i++) {
    if (!r->mismatches || place[i] < r->low[i]) r->low[i] = place[i];
    if (!r->mismatches || place[i] > r->high[i]) r->high[i] = place[i];
  }
}

/* A code's place among the values of its type. */
static int64_t ordinal(devbuf_type type, uint64_t code) {
  const devbuf_format f = devbuf_format_of(type);
  if (!devbuf_is_float(f)) return (int64_t)exact_decode(type, code);
  const int64_t steps = (int64_t)((code & ~f.sign) >> f.unused);
  return code & f.sign ? -steps : steps;
}

static double allowed_error(const comparison *c, int64_t scalar, double want) {
  if (c->tolerance.rule != DEVBUF_RULE_BOUND)
    return c->tolerance.atol + c->tolerance.rtol * fabs(want);
  return (double)exact_decode(c->bound.type, code_at(&c->bound, scalar / c->got.parts));
}

static devbuf_report naive_report(const comparison *c) {
  const uint64_t got_poison = devbuf_format_of(c->got.type).poison;
  const uint64_t want_poison = devbuf_format_of(c->want.type).poison;
  devbuf_report r = {0};
  double error_squares = 0, want_squares = 0;
  for (int64_t i = 0; i < c->got.count * c->got.parts; i++) {
    devbuf_mismatch m = {.index = i, .imaginary = i % c->got.parts == 1};
    coordinates_of(&c->shape, i / c->got.parts, m.at);
    if (!is_judged(c, i, m.at)) continue;
    m.got_code = code_at(&c->got, i);
    m.want_code = code_at(&c->want, i);
    m.got = (double)exact_decode(c->got.type, m.got_code);
    m.want = (double)exact_decode(c->want.type, m.want_code);
    m.error = isfinite(m.got) ? fabs(m.got - m.want) : INFINITY;
    r.elements++;
    r.nans += isnan(m.got) != 0;
    r.infinities += isinf(m.got) != 0;
    if (isfinite(m.got)) {
      r.max_abs_error = fmax(r.max_abs_error, m.error);
      if (m.want) r.max_rel_error = fmax(r.max_rel_error, m.error / fabs(m.want));
      const int64_t a = ordinal(c->got.type, m.got_code), b = ordinal(c->want.type, m.want_code);
      const uint64_t ulps = a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
      if (ulps > r.max_ulp) r.max_ulp = ulps; /* means something only within one type */
      error_squares += m.error * m.error;
      want_squares += m.want * m.want;
    }
    r.max_want = fmax(r.max_want, fabs(m.want));
    r.both_poison += m.got_code == got_poison && m.want_code == want_poison;
    r.zeros_fail |= fabs(m.want) > allowed_error(c, i, m.want);
    if (m.error <= allowed_error(c, i, m.want)) continue;
    widen_box(&r, c, m.at);
    if (!r.mismatches++ || m.error > r.worst.error) r.worst = m;
    if (r.listed < DEVBUF_LISTED_MISMATCHES) r.first[r.listed++] = m;
    r.never_written += m.got_code == got_poison;
  }
  r.norm_error = error_squares ? sqrt(error_squares / want_squares) : 0;
  const bool vacuous = (r.max_want && !r.zeros_fail) || (r.elements && r.both_poison == r.elements);
  r.verdict = r.mismatches ? DEVBUF_FAIL : vacuous ? DEVBUF_INCONCLUSIVE : DEVBUF_PASS;
  return r;
}

static void assert_same_mismatch(const devbuf_mismatch *got, const devbuf_mismatch *want) {
  assert_int_equal(got->index, want->index);
  assert_memory_equal(got->at, want->at, sizeof got->at);
  assert_int_equal(got->imaginary, want->imaginary);
  assert_int_equal(got->got_code, want->got_code);
  assert_int_equal(got->want_code, want->want_code);
  assert_exactly(got->want, want->want);
  assert_exactly(got->error, want->error);
}

static void assert_same_report(const devbuf_report *got, const devbuf_report *want) {
  assert_int_equal(got->elements, want->elements);
  assert_int_equal(got->mismatches, want->mismatches);
  assert_int_equal(got->nans, want->nans);
  assert_int_equal(got->infinities, want->infinities);
  assert_int_equal(got->never_written, want->never_written);
  assert_int_equal(got->verdict, want->verdict);
  assert_exactly(got->max_abs_error, want->max_abs_error);
  assert_near(got->max_rel_error, want->max_rel_error, 1e-6 * want->max_rel_error);
  if (!want->nans && !want->infinities)
    assert_near(got->norm_error, want->norm_error, 1e-5 * want->norm_error);
  if (!want->mismatches) return;
  assert_int_equal(got->listed, want->listed);
  for (int i = 0; i < want->listed; i++) assert_same_mismatch(&got->first[i], &want->first[i]);
  assert_same_mismatch(&got->worst, &want->worst);
  assert_memory_equal(got->low, want->low, sizeof got->low);
  assert_memory_equal(got->high, want->high, sizeof got->high);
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
  if (c.shape.rank >= 2 && one_in(6)) c.tolerance.triangle = (devbuf_triangle)ONE_OF(1, 2);
  note_more(", atol %g, rtol %g, triangle %d", c.tolerance.atol, c.tolerance.rtol,
            c.tolerance.triangle);

  const devbuf_report want = naive_report(&c), got = compared(c.got.view, c.want.view, c.tolerance);
  assert_same_report(&got, &want);
  if (c.got.type == c.want.type) assert_int_equal(got.max_ulp, want.max_ulp);
  if (c.shape.rank) {
    const devbuf_report merged = report_of_halves(&c);
    assert_same_report(&merged, &want);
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

static bool is_relatively_close(long double x, long double y, long double epsilon,
                                long double floor) {
  const long double sum = fabsl(x) + fabsl(y);
  return x == y || fabsl(x - y) < epsilon * (x == 0 || y == 0 || sum < floor ? floor : sum);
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
  assert_int_equal(compared(got.view, want.view, devbuf_within(100, 0)).max_ulp, most);
  assert_int_equal(compared(got.view, want.view, devbuf_within_ulps(most)).mismatches, 0);
  if (most) assert_true(compared(got.view, want.view, devbuf_within_ulps(most - 1)).mismatches);
  assert_int_equal(compared(got.view, want.view, devbuf_within_relative(epsilon, floor)).mismatches,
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
  c.tolerance = devbuf_within_norm(
      (devbuf_rule)random_between(DEVBUF_RULE_FROBENIUS, DEVBUF_RULE_INFINITY_NORM), limit);
  note_more(", rule %d", c.tolerance.rule);
  const devbuf_report report = compared(c.got.view, c.want.view, c.tolerance);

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
