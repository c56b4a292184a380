/* Comparisons of allocated buffers, against the model: values that no type holds exactly, with
 * NaNs, infinities and signed zeros on either side. */
#include "model/report.h"

static devbuf_view random_buffer(const shape *s, bool may_be_host) {
  const devbuf_type type = (devbuf_type)ONE_OF(DEVBUF_F32, DEVBUF_F32, DEVBUF_F16, DEVBUF_F16,
                                               DEVBUF_BF16, DEVBUF_F64, DEVBUF_TF32, DEVBUF_E4M3,
                                               DEVBUF_E5M2, DEVBUF_E3M2, DEVBUF_S4, DEVBUF_S32);
  const int64_t m = s->extent[1], n = s->extent[2], pad = one_in(2) ? random_between(0, 8) : 0;
  const devbuf_layout items[] = {devbuf_row_major(type, m, n, n + pad),
                                 devbuf_row_major(type, m, n, n),
                                 devbuf_column_major(type, m, n, m + pad),
                                 devbuf_column_interleaved(type, m, n, 4, 4 * m + pad)};
  const devbuf_layout item = items[random_between(0, COUNT(items) - 1)];
  const int64_t stride = (devbuf_capacity(item) + pad) * (one_in(4) ? -1 : 1);
  devbuf_options options = {.pointer_table = one_in(5)};
  if (may_be_host && one_in(5)) options.memory = DEVBUF_HOST_MEMORY;
  note_more(" %s", devbuf_type_name(type));
  return devbuf_view_of(make_with(devbuf_batch(item, stride, s->extent[0]), options));
}

/* Stores the values, and gives what the type made of them. */
static operand store(devbuf_view view, const double *values) {
  const devbuf_layout dense = devbuf_strided(DEVBUF_F64, 3, view.layout.extent, NULL);
  assert_ok(devbuf_copy_with(view, devbuf_wrap_host(values, dense), DEVBUF_NAN_TO_ZERO));
  return snapshot_of(view);
}

static double random_limit(void) {
  return one_in(2) ? 0 : ldexp(1, -(int)random_between(0, 11));
}

static void special_values_property(void) {
  static const double planted[] = {NAN, INFINITY, -INFINITY, 0, -0.0, 0.3, 5, -7};
  const int64_t side = one_in(3) ? 5 : 90;
  comparison c = {{3, {random_between(1, 4)}}};
  for (int axis = 1; axis < 3; axis++) c.shape.extent[axis] = random_between(1, side);
  const int64_t count = count_of(&c.shape);
  double *got = scratch(count, sizeof *got), *want = scratch(count, sizeof *want);

  /* Every type holds the whole numbers, so half of the trials have few mismatches. */
  const bool whole = one_in(2);
  for (int64_t i = 0; i < count; i++)
    got[i] = want[i] = whole ? random_between(-6, 6) : random_between(-600000, 600000) * 1e-5;
  for (int64_t left = random_between(0, 7); left > 0; left--) {
    const int64_t i = random_between(0, count - 1), sides = random_between(1, 3);
    const double special = planted[random_between(0, COUNT(planted) - 1)];
    if (sides & 1) got[i] = special;
    if (sides & 2) want[i] = special;
  }
  const devbuf_view a = random_buffer(&c.shape, false), b = random_buffer(&c.shape, true);
  c.got = store(a, got);
  c.want = store(b, want);

  c.tolerance.rule = one_in(3) ? DEVBUF_RULE_RELATIVE : DEVBUF_RULE_CLOSE;
  c.tolerance.atol = random_limit();
  c.tolerance.rtol = random_limit();
  c.tolerance.equal_nan = one_in(2);
  if (one_in(3)) c.tolerance.triangle = (devbuf_triangle)ONE_OF(DEVBUF_UPPER, DEVBUF_LOWER);
  const devbuf_report report = compare(a, b, c.tolerance), naive = naive_report(&c);
  note_more("\n%s", text_of(&report));
  assert_same_report(&report, &naive, 1e-5);
}

TEST(property_special_values_in_allocated_buffers_are_reported_as_a_plain_loop_finds) {
  run_trials(special_values_property);
}
