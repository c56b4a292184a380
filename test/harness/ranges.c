/* Fills and stores of values that the type cannot hold are refused. */
#include "harness.h"

static void assert_fill(bool fits, devbuf_layout layout, devbuf_pattern pattern) {
  devbuf_buffer *buffer = make(NULL, layout, devbuf_constant(1)), *other = NULL;
  const devbuf_view view = devbuf_view_of(buffer), before = twin_of(view);
  devbuf_rng rng = {.seed = 1};
  if (fits) {
    assert_ok(devbuf_fill(view, pattern, &rng));
    return;
  }
  const char *scalar = devbuf_type_name(devbuf_format_of(layout.type).scalar);
  assert_refused(devbuf_fill(view, pattern, &rng), DEVBUF_INVALID, scalar);
  assert_refused(devbuf_alloc_filled(device, layout, pattern, &rng, &other), DEVBUF_INVALID,
                 scalar);
  assert_null(other);
  assert_int_equal(rng.fills, 0);
  assert_matches(view, before, devbuf_equal_bits());
  pattern.may_overflow = true;
  assert_ok(devbuf_fill(view, pattern, &rng));
}

/* As a constant, on and off a diagonal, and as one element. */
static void assert_value(bool fits, devbuf_type type, double value) {
  note("%g in %s", value, devbuf_type_name(type));
  const devbuf_layout layout = devbuf_row_major(type, 3, 3, 3);
  assert_fill(fits, layout, devbuf_constant(value));
  assert_fill(fits, layout, devbuf_diagonal(value, 1));
  assert_fill(fits, layout, devbuf_diagonal(1, value));
  const devbuf_view view = make_view(layout, devbuf_constant(1));
  const devbuf_status status = fits ? DEVBUF_OK : DEVBUF_INVALID;
  assert_int_equal(devbuf_set(view, AT(1, 1), (double[]){value, 0}), status);
  if (devbuf_format_of(type).parts == 2) {
    assert_fill(fits, layout, devbuf_complex_constant(1, value));
    assert_int_equal(devbuf_set(view, AT(1, 1), (double[]){1, value}), status);
  }
  if (!fits) assert_exactly(values_of(devbuf_select(devbuf_select(view, 0, 1), 0, 1))[0], 1);
}

TEST(a_value_beyond_the_type_is_refused) {
  FOR_EACH_TYPE(type) {
    const devbuf_format f = devbuf_format_of(type);
    if (type == DEVBUF_BOOL) continue; /* any value but zero is true */
    const bool is_float = devbuf_is_float(f);
    /* The top of a 64-bit integer is no double. */
    const double top = devbuf_decode(f, !is_float && f.bits == 64 ? f.largest - 4095 : f.largest);
    const double bottom = f.sign                 ? (is_float ? -top : -(double)f.sign)
                          : type == DEVBUF_UE8M0 ? 0x1p-127
                                                 : 0;
    assert_value(true, type, top);
    assert_value(true, type, bottom);
    assert_value(f.kind == DEVBUF_KIND_IEEE, type, INFINITY);
    if (f.scalar != DEVBUF_F64) {
      assert_value(false, type, 2 * top + 1);
      assert_value(false, type, 2 * bottom - 1);
    }
    release_all();
  }
  assert_value(false, DEVBUF_S8, 128);
  assert_value(false, DEVBUF_S8, 300);
  assert_value(false, DEVBUF_S64, 0x1p63);
  assert_value(false, DEVBUF_U64, 0x1p64);
  assert_value(true, DEVBUF_F16, 0.1);
}

TEST(a_constant_that_would_become_zero_is_refused) {
  FOR_EACH_TYPE(type) {
    const devbuf_format f = devbuf_format_of(type);
    if (f.scalar == DEVBUF_F64 || type == DEVBUF_BOOL || type == DEVBUF_UE8M0) continue;
    note("%s", devbuf_type_name(type));
    const double least = devbuf_decode(f, UINT64_C(1) << f.unused);
    assert_fill(true, devbuf_flat(type, 3), devbuf_constant(0));
    assert_fill(true, devbuf_flat(type, 3), devbuf_constant(least));
    assert_fill(false, devbuf_flat(type, 3), devbuf_constant(least / 4));
  }
}

TEST(a_sequence_must_end_within_the_type) {
  static const struct {
    devbuf_type type;
    double start, step;
    int64_t longest, too_long;
  } cases[] = {{DEVBUF_F16, 0, 1, 65505, 512 * 512}, {DEVBUF_S8, 0, 1, 128, 129},
               {DEVBUF_S8, 0, -1, 129, 130},         {DEVBUF_U4, 15, -1, 16, 17},
               {DEVBUF_E4M3, 0, 2, 225, 300},        {DEVBUF_CF16, 1, 100, 600, 700},
               {DEVBUF_F32, 0, 1e37, 30, 40},        {DEVBUF_F64, 0, 1e307, 17, 20},
               {DEVBUF_S32, 0, 0x1p21, 1024, 1025}};
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    const devbuf_pattern pattern = devbuf_sequence(cases[i].start, cases[i].step);
    assert_fill(true, devbuf_flat(cases[i].type, cases[i].longest), pattern);
    assert_fill(false, devbuf_flat(cases[i].type, cases[i].too_long), pattern);
  }
  assert_fill(false, devbuf_flat(DEVBUF_S8, 100), devbuf_sequence(200, -2));
}

TEST(a_sequence_that_is_all_lost_is_refused) {
  assert_fill(false, devbuf_flat(DEVBUF_F16, 100), devbuf_sequence(0, 1e-12));
  assert_fill(false, devbuf_flat(DEVBUF_S8, 100), devbuf_sequence(0, -0.001));
  assert_fill(true, devbuf_flat(DEVBUF_S8, 100), devbuf_sequence(0, -0.01));
  assert_fill(true, devbuf_flat(DEVBUF_F16, 1), devbuf_sequence(0, 1));
}

TEST(every_shard_of_a_sequence_that_overflows_is_refused) {
  const devbuf_view shard = blank_view(devbuf_flat(DEVBUF_S8, 10));
  FOR_EACH(int64_t, origin, 0, 118) {
    assert_ok(
        devbuf_fill_shard(shard, &(devbuf_shard){{128}, {origin}}, devbuf_sequence(0, 1), NULL));
    assert_int_equal(
        devbuf_fill_shard(shard, &(devbuf_shard){{200}, {origin}}, devbuf_sequence(0, 1), NULL),
        DEVBUF_INVALID);
  }
}

TEST(a_sine_needs_signs) {
  FOR_EACH_TYPE(type) {
    if (type == DEVBUF_BOOL) continue;
    note("%s", devbuf_type_name(type));
    assert_fill(devbuf_format_of(type).sign, devbuf_flat(type, 100), devbuf_sine());
    assert_fill(devbuf_format_of(type).sign, devbuf_flat(type, 100), devbuf_cosine());
  }
}

TEST(most_of_a_normal_must_lie_within_the_type) {
  static const struct {
    devbuf_type type;
    double mean, sigma, too_wide;
  } cases[] = {{DEVBUF_S8, 0, 60, 100},  {DEVBUF_U8, 20, 10, 11},    {DEVBUF_S8, 120, 3, 4},
               {DEVBUF_E2M1, 0, 3, 4},   {DEVBUF_E4M3, 0, 200, 300}, {DEVBUF_F16, 0, 3e4, 1e5},
               {DEVBUF_UE4M3, 1, 0.5, 1}};
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    assert_fill(true, devbuf_flat(cases[i].type, 100),
                devbuf_normal(cases[i].mean, cases[i].sigma));
    assert_fill(false, devbuf_flat(cases[i].type, 100),
                devbuf_normal(cases[i].mean, cases[i].too_wide));
  }
}

TEST(a_distribution_that_would_be_all_zeros_is_refused) {
  FOR_EACH(devbuf_type, type, DEVBUF_E4M3, DEVBUF_E2M1, DEVBUF_F16, DEVBUF_S8) {
    note("%s", devbuf_type_name(type));
    const double least = devbuf_decode(devbuf_format_of(type), 1);
    FOR_EACH(double, width, least, least / 100) {
      assert_fill(width == least, devbuf_flat(type, 100), devbuf_normal(0, width));
      assert_fill(width == least, devbuf_flat(type, 100), devbuf_uniform(-width, width));
    }
  }
}

TEST(alternating_signs_must_fit_too) {
  devbuf_pattern pattern = devbuf_constant(-127);
  pattern.alternate = true;
  const devbuf_view x = make_view(devbuf_flat(DEVBUF_S8, 2), pattern);
  assert_values(x, -127, 127);
  pattern.a = -128;
  assert_int_equal(devbuf_fill(x, pattern, NULL), DEVBUF_INVALID);
}
