#include "report.h"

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

int64_t ordinal(devbuf_type type, uint64_t code) {
  const devbuf_format f = devbuf_format_of(type);
  if (!devbuf_is_float(f)) return (int64_t)exact_decode(type, code);
  const int64_t steps = (int64_t)((code & ~f.sign) >> f.unused);
  return code & f.sign ? -steps : steps;
}

bool is_relatively_close(long double x, long double y, long double epsilon, long double floor) {
  const long double sum = fabsl(x) + fabsl(y);
  return x == y || fabsl(x - y) < epsilon * (x == 0 || y == 0 || sum < floor ? floor : sum);
}

static double allowed_error(const comparison *c, int64_t scalar, double want) {
  if (c->tolerance.rule != DEVBUF_RULE_BOUND)
    return c->tolerance.atol + c->tolerance.rtol * fabs(want);
  return (double)exact_decode(c->bound.type, code_at(&c->bound, scalar / c->got.parts));
}

static bool matches(const comparison *c, int64_t scalar, double got, double want) {
  const devbuf_tolerance *t = &c->tolerance;
  if (isnan(got) || isnan(want)) return t->equal_nan && isnan(got) && isnan(want);
  if (isinf(got) || isinf(want)) return got == want;
  if (t->rule == DEVBUF_RULE_RELATIVE) return is_relatively_close(got, want, t->rtol, t->atol);
  return fabs(got - want) <= allowed_error(c, scalar, want);
}

/* The range of one part of the reference, and the numbers that are close to all of it. */
typedef struct spread {
  double least, most, floor, ceiling;
} spread;

static void widen_spread(spread *s, double want, double allowed) {
  s->least = fmin(s->least, want);
  s->most = fmax(s->most, want);
  s->floor = fmax(s->floor, want - allowed);
  s->ceiling = fmin(s->ceiling, want + allowed);
}

static bool constant_would_pass(const comparison *c, const spread *parts) {
  bool varies = false;
  for (const spread *s = parts; s < parts + c->got.parts; s++) {
    const long double middle = s->floor / 2 + s->ceiling / 2;
    const long double nearest = exact_decode(c->got.type, exact_encode(c->got.type, middle, true));
    if (!(s->floor <= nearest && nearest <= s->ceiling)) return false;
    varies |= s->least < s->most;
  }
  return varies;
}

/* Of a match whose reference was written. */
static devbuf_doubt naive_doubt(const comparison *c, const devbuf_report *r, const spread *parts,
                                double want_squares) {
  const exact_format *f = exact_format_of(c->got.type);
  const bool many = r->elements >= 16, bounded = c->tolerance.rule == DEVBUF_RULE_BOUND;
  if (r->max_want && !r->zeros_fail) return DEVBUF_DOUBT_ZEROS;
  if ((many || bounded) && f->bits >= 4 && c->got.type != DEVBUF_BOOL &&
      r->max_want >= f->largest && sqrt(want_squares / r->elements) >= 0.99 * f->largest)
    return DEVBUF_DOUBT_SATURATED;
  /* No trial under the relative rule has a reference of one sign, as a constant would need. */
  const bool flat = many && c->tolerance.rule != DEVBUF_RULE_RELATIVE && !r->nans &&
                    !r->infinities && constant_would_pass(c, parts);
  return flat ? DEVBUF_DOUBT_CONSTANT : DEVBUF_DOUBT_NONE;
}

devbuf_report naive_report(const comparison *c) {
  const uint64_t got_poison = devbuf_format_of(c->got.type).poison;
  const spread empty = {INFINITY, -INFINITY, -INFINITY, INFINITY};
  spread parts[2] = {empty, empty};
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
    const bool finite = isfinite(m.got) && isfinite(m.want);
    m.error = finite ? fabs(m.got - m.want) : INFINITY;
    r.elements++;
    r.nans += isnan(m.got) != 0;
    r.infinities += isinf(m.got) != 0;
    if (finite) {
      r.max_abs_error = fmax(r.max_abs_error, m.error);
      if (m.want) r.max_rel_error = fmax(r.max_rel_error, m.error / fabs(m.want));
      const int64_t a = ordinal(c->got.type, m.got_code), b = ordinal(c->want.type, m.want_code);
      const uint64_t ulps = a > b ? (uint64_t)a - (uint64_t)b : (uint64_t)b - (uint64_t)a;
      if (ulps > r.max_ulp) r.max_ulp = ulps; /* means something only within one type */
      error_squares += m.error * m.error;
      want_squares += m.want * m.want;
    }
    r.max_want = fmax(r.max_want, fabs(m.want));
    widen_spread(&parts[m.imaginary], m.want, allowed_error(c, i, m.want));
    r.zeros_fail |= !matches(c, i, 0, m.want);
    if (matches(c, i, m.got, m.want)) continue;
    widen_box(&r, c, m.at);
    if (!r.mismatches++ || m.error > r.worst.error) r.worst = m;
    if (r.listed < DEVBUF_LISTED_MISMATCHES) r.first[r.listed++] = m;
    r.never_written += m.got_code == got_poison;
  }
  r.norm_error = error_squares ? sqrt(error_squares / want_squares) : 0;
  if (!r.mismatches) r.doubt = naive_doubt(c, &r, parts, want_squares);
  r.verdict = r.mismatches ? DEVBUF_FAIL : r.doubt ? DEVBUF_INCONCLUSIVE : DEVBUF_PASS;
  return r;
}

static void assert_same_mismatch(const devbuf_mismatch *got, const devbuf_mismatch *want) {
  assert_int_equal(got->index, want->index);
  assert_memory_equal(got->at, want->at, sizeof got->at);
  assert_int_equal(got->imaginary, want->imaginary);
  assert_int_equal(got->got_code, want->got_code);
  assert_int_equal(got->want_code, want->want_code);
  if (!isnan(want->want)) assert_exactly(got->want, want->want);
  assert_exactly(got->error, want->error);
}

void assert_same_report(const devbuf_report *got, const devbuf_report *want, double slack) {
  assert_int_equal(got->elements, want->elements);
  assert_int_equal(got->mismatches, want->mismatches);
  assert_int_equal(got->nans, want->nans);
  assert_int_equal(got->infinities, want->infinities);
  assert_int_equal(got->never_written, want->never_written);
  assert_int_equal(got->doubt, want->doubt);
  assert_int_equal(got->verdict, want->verdict);
  assert_near(got->max_abs_error, want->max_abs_error, slack * want->max_abs_error);
  assert_near(got->max_rel_error, want->max_rel_error, (1e-6 + slack) * want->max_rel_error);
  assert_near(got->norm_error, want->norm_error, 1e-5 * want->norm_error);
  assert_int_equal(got->listed, want->listed);
  if (!want->mismatches) return;
  for (int i = 0; i < want->listed; i++) assert_same_mismatch(&got->first[i], &want->first[i]);
  assert_same_mismatch(&got->worst, &want->worst);
  assert_memory_equal(got->low, want->low, sizeof got->low);
  assert_memory_equal(got->high, want->high, sizeof got->high);
}
