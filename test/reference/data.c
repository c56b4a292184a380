/* Operands, random and structured. */
#include "kernels.h"

#include <stdlib.h>

double rounded_to(devbuf_type type, double value) {
  const devbuf_format f = devbuf_format_of(type);
  return devbuf_decode(f, devbuf_encode(f, value, false));
}

static double uniform(run *r) {
  return ldexp((double)(draw_word(&r->random) >> 11) + 0.5, -53);
}

static double normal(run *r) {
  const double radius = sqrt(-2 * log(uniform(r)));
  return radius * cos(2 * M_PI * uniform(r));
}

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

enum { TABLE = 24 };

static double draw_value(run *r, const double *table, int period, int64_t i) {
  switch (r->data) {
  case SIGNED_UNIFORM: return 2 * uniform(r) - 1;
  case POSITIVE_UNIFORM: return uniform(r);
  case OFFSET_NORMAL: return normal(r) + 3 * table[0];
  case WIDE_RANGE: return copysign(exp(2 * normal(r) - 4), period % 2 ? 1 : normal(r));
  case SPARSE: return draw(&r->random, period) ? 0 : normal(r);
  case SMALL_INTEGERS: return (double)(draw(&r->random, 7) - 3);
  case CONSTANT: return table[0];
  case FEW_VALUES: return table[draw(&r->random, period)];
  case PERIODIC: return table[i % period];
  case NARROW_RANGE: return table[0] * (1 + ldexp(uniform(r), -period));
  case SEQUENCE: return table[0] + ldexp(table[1], -period / 2) * (double)i / (double)r->terms;
  case SINE: return sin(table[0] + (double)i * ldexp(1, 2 - period / 2));
  case ALTERNATING: return uniform(r) * (i % 2 ? -1 : 1);
  case ONE_OUTLIER: return i % r->terms ? ldexp(uniform(r), -period) : 8 * table[0];
  default: return normal(r);
  }
}

double *draw_values(run *r, int64_t count) {
  double table[TABLE], *values = scratch(count, sizeof *values);
  for (int k = 0; k < TABLE; k++) table[k] = normal(r);
  const int period = 2 + (int)draw(&r->random, TABLE - 1);
  for (int64_t i = 0; i < count; i++) values[i] = draw_value(r, table, period, i);
  for (int64_t i = 0; r->data == SORTED && i + r->terms <= count; i += r->terms)
    qsort(values + i, (size_t)r->terms, sizeof *values, ascending);
  return values;
}

input upload(devbuf_type type, double *values, int rank, const int64_t *extent) {
  const devbuf_view view = blank_view(devbuf_strided(type, rank, extent, NULL));
  const devbuf_format f = devbuf_format_of(type);
  for (int64_t i = devbuf_count(view.layout) * f.parts; i--;)
    values[i] = devbuf_decode(f, devbuf_encode(f, values[i], false));
  const devbuf_type doubles = f.parts == 2 ? DEVBUF_CF64 : DEVBUF_F64;
  assert_ok(
      devbuf_copy(view, devbuf_wrap_host(values, devbuf_strided(doubles, rank, extent, NULL))));
  return (input){values, view, devbuf_value_of(view)};
}

input draw_input(run *r, int rank, const int64_t *extent) {
  const int64_t count = devbuf_count(devbuf_strided(r->type, rank, extent, NULL));
  return upload(r->type, draw_values(r, count * devbuf_format_of(r->type).parts), rank, extent);
}

devbuf_report judge(devbuf_view got, devbuf_ref want) {
  devbuf_report report;
  assert_ok(devbuf_judge(got, want, &report));
  return report;
}

devbuf_view evaluated(devbuf_ref x) {
  devbuf_layout shape;
  assert_ok(devbuf_shape_of(x, &shape));
  const devbuf_view values = blank_view(shape);
  assert_ok(devbuf_evaluate(x, values, NULL, NULL));
  return values;
}
