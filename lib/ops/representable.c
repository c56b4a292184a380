/* Values that a type cannot hold are refused, so that no test runs on other data than it asked for.
 */
#include "ops.h"

/* A normal distribution has no ends. With this many deviations inside the type on each side, at
 * most one value in twenty is clamped. */
#define HELD_DEVIATIONS 2

double highest_value(devbuf_format f) {
  return devbuf_decode(f, f.largest);
}

double lowest_value(devbuf_format f) {
  return !f.sign ? 0 : devbuf_is_float(f) ? -highest_value(f) : -(double)f.sign;
}

static double least_positive(devbuf_format f) {
  return devbuf_decode(f, f.scalar == DEVBUF_UE8M0 ? 0 : UINT64_C(1) << f.unused);
}

/* Rounding into the type's range is not an overflow. */
static bool overflows(devbuf_format f, double value) {
  if (isinf(value)) return f.kind != DEVBUF_KIND_IEEE || f.sign == 0;
  /* The highest 64-bit integers round up to the first value that is too large. */
  if (!devbuf_is_float(f))
    return rint(value) < lowest_value(f) || rint(value) >= highest_value(f) + 1;
  const double half_step = ldexp(0.5, ilogb(highest_value(f)) - f.mantissa);
  return (value < 0 && !f.sign) || fabs(value) - highest_value(f) >= half_step;
}

static bool becomes_zero(devbuf_format f, double value) {
  return value != 0 && devbuf_decode(f, devbuf_encode(f, value, false)) == 0;
}

static devbuf_status check_within(devbuf_format f, double value, const char *what) {
  REQUIRE(!overflows(f, value), "%s cannot hold %s %.9g; it spans %.9g to %.9g",
          devbuf_type_name(f.scalar), what, value, lowest_value(f), highest_value(f));
  return DEVBUF_OK;
}

devbuf_status check_representable(devbuf_format f, double value) {
  if (isnan(value)) return DEVBUF_OK; /* whether the type has one is checked elsewhere */
  TRY(check_within(f, value, "the value"));
  const double stored = devbuf_decode(f, devbuf_encode(f, value, false));
  REQUIRE(!becomes_zero(f, value), "%s cannot hold the value %.9g, which would become 0",
          devbuf_type_name(f.scalar), value);
  REQUIRE(!isnan(stored), "%s cannot hold the value %.9g, which would become NaN",
          devbuf_type_name(f.scalar), value);
  return DEVBUF_OK;
}

static devbuf_status check_base_fits(devbuf_format f, const devbuf_pattern *p, double count) {
  switch (p->base) {
  case DEVBUF_BASE_CONSTANT:
    TRY(check_representable(f, p->a));
    return f.parts == 2 ? check_representable(f, p->b) : DEVBUF_OK;
  case DEVBUF_BASE_DIAGONAL: TRY(check_representable(f, p->a)); return check_representable(f, p->b);
  case DEVBUF_BASE_SEQUENCE:
    TRY(check_within(f, p->a, "a sequence that starts at"));
    const double last = fma(fmax(count - 1, 0), p->b, p->a);
    REQUIRE(isfinite(last), "%s cannot hold a sequence that reaches %g", devbuf_type_name(f.scalar),
            last);
    REQUIRE(!becomes_zero(f, fmax(fabs(p->a), fabs(last))),
            "%s cannot hold the sequence %g to %g, all of which would become 0",
            devbuf_type_name(f.scalar), p->a, last);
    return check_within(f, last, "a sequence that reaches");
  case DEVBUF_BASE_UNIFORM:
    REQUIRE(p->a == p->b || fmax(fabs(p->a), fabs(p->b)) >= least_positive(f),
            "%s cannot hold the range %g to %g, in which it has only 0", devbuf_type_name(f.scalar),
            p->a, p->b);
    return DEVBUF_OK;
  case DEVBUF_BASE_SINE:
  case DEVBUF_BASE_COSINE: return check_within(f, -1, "a wave that falls to");
  case DEVBUF_BASE_NORMAL:
    REQUIRE(p->b == 0 || fabs(p->a) + HELD_DEVIATIONS * p->b > least_positive(f) / 2,
            "%s cannot hold normal values of deviation %g, which would nearly all become 0",
            devbuf_type_name(f.scalar), p->b);
    TRY(check_within(f, p->a - HELD_DEVIATIONS * p->b, "normal values that often fall below"));
    return check_within(f, p->a + HELD_DEVIATIONS * p->b, "normal values that often exceed");
  default: return DEVBUF_OK; /* the others have ranges or codes, which are checked exactly */
  }
}

devbuf_status check_pattern_fits(devbuf_format f, const devbuf_pattern *pattern, double count) {
  devbuf_pattern negated = *pattern;
  negated.a = -pattern->a;
  if (pattern->base != DEVBUF_BASE_NORMAL) negated.b = -pattern->b;
  const bool fits = pattern->may_overflow ||
                    (!check_base_fits(f, pattern, count) &&
                     !(pattern->alternate && f.sign && check_base_fits(f, &negated, count)));
  REQUIRE(fits, "%s. If that is meant, set the pattern's may_overflow", devbuf_error());
  return DEVBUF_OK;
}
