/* Moments, tails and correlations. The seeds are fixed, and each margin is five standard errors. */
#include "runner.h"

enum { N = 1 << 19 };

static const devbuf_type floats[] = {DEVBUF_F64, DEVBUF_F32, DEVBUF_F16, DEVBUF_BF16};

static const double *sample(devbuf_type type, devbuf_pattern pattern, devbuf_rng rng) {
  const devbuf_options options = {.fill = pattern, .rng = &rng};
  return values_of(devbuf_view_of(make_with(devbuf_flat(type, N), options)));
}

/* `want` holds moments 0 to 8 of the standardised distribution; the higher give the margins. */
static void assert_moments(const double *x, double mean, double scale, const double *want) {
  double sums[5] = {0};
  for (int i = 0; i < N; i++) {
    double power = 1;
    for (int k = 1; k <= 4; k++) sums[k] += power *= (x[i] - mean) / scale;
  }
  for (size_t k = 1; k <= 4; k++)
    assert_near(sums[k] / N, want[k], 5 * sqrt((want[2 * k] - want[k] * want[k]) / N));
}

static void assert_share(const double *x, double low, double high, double p) {
  int count = 0;
  for (int i = 0; i < N; i++) count += x[i] >= low && x[i] < high;
  note_more(" [%g, %g)", low, high);
  assert_near(count, N * p, 5 * sqrt(N * p * (1 - p)));
}

TEST(uniform_values_have_the_right_moments_and_reach_both_ends) {
  static const double moments[] = {1, 0, 1.0 / 3, 0, 1.0 / 5, 0, 1.0 / 7, 0, 1.0 / 9};
  for (int i = 0; i < COUNT(floats); i++) {
    note("%s", devbuf_type_name(floats[i]));
    const double *x = sample(floats[i], devbuf_uniform(-3, 5), (devbuf_rng){1});
    assert_moments(x, 1, 4, moments);
    /* The limits are ties of bf16, so that rounding moves next to nothing across them. */
    assert_share(x, -3, -3 + 0x3p-7, 0x3p-7 / 8);
    assert_share(x, 5 - 0x3p-6, 6, 0x3p-6 / 8);
  }
}

TEST(narrow_floats_get_each_value_as_often_as_rounding_would) {
  static const double values[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
  static const double widths[] = {0.25, 0.5, 0.5, 0.5, 0.75, 1, 1.5, 1};
  const double *x = sample(DEVBUF_E2M1, devbuf_uniform(0, 6), (devbuf_rng){1});
  for (int i = 0; i < COUNT(values); i++)
    assert_share(x, values[i], values[i] + 0.1, widths[i] / 6);
}

static double normal_above(double z) {
  return erfc(z / sqrt(2)) / 2;
}

TEST(normal_values_have_the_right_moments_and_tails) {
  static const double moments[] = {1, 0, 1, 0, 3, 0, 15, 0, 105};
  for (int i = 0; i < COUNT(floats); i++) {
    note("%s", devbuf_type_name(floats[i]));
    const double *x = sample(floats[i], devbuf_normal(0.5, 2), (devbuf_rng){1});
    assert_moments(x, 0.5, 2, moments);
    for (int z = 0; z <= 4; z++) {
      /* Half a step of bf16 further out, where rounding moves next to nothing across. */
      const double high = (0.5 + 2 * z) + ldexp(1, ilogb(0.5 + 2 * z) - 8);
      const double low = (-1.5 - 2 * z) - ldexp(1, ilogb(1.5 + 2 * z) - 8);
      assert_share(x, high, INFINITY, normal_above((high - 0.5) / 2));
      if (z < 4) assert_share(x, -INFINITY, low, normal_above((0.5 - low) / 2));
    }
  }
}

TEST(wide_types_use_their_precision) {
  const devbuf_pattern patterns[] = {devbuf_uniform(1, 2), devbuf_normal(0, 1)};
  for (int i = 0; i < COUNT(patterns); i++) {
    note("pattern %d", i);
    const double *singles = sample(DEVBUF_F32, patterns[i], (devbuf_rng){1});
    const double *doubles = sample(DEVBUF_F64, patterns[i], (devbuf_rng){1});
    int odd = 0, beyond_f32 = 0;
    for (int j = 0; j < N; j++) {
      odd += (int)(devbuf_f32_bits((float)singles[j]) & 1);
      beyond_f32 += doubles[j] != (float)doubles[j];
    }
    assert_true(odd > N / 4);
    assert_true(beyond_f32 > N * 0.99);
  }
}

/* A range of three quarters of a power of two shows the bias of a modulo or of too few bits. */
TEST(integers_are_even_over_any_range) {
  static const struct {
    devbuf_type type;
    int64_t low, count;
  } cases[] = {{DEVBUF_S4, -3, 6},
               {DEVBUF_F16, -2, 3},
               {DEVBUF_S8, -100, 192},
               {DEVBUF_S16, -30000, 3 << 14},
               {DEVBUF_F32, 1, 3 << 20},
               {DEVBUF_U32, 7, INT64_C(3) << 30},
               {DEVBUF_S64, -5, INT64_C(3) << 50}};
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    const int64_t low = cases[i].low, count = cases[i].count;
    const double *x = sample(cases[i].type, devbuf_integer(low, low + count - 1), (devbuf_rng){1});
    int thirds[3] = {0}, residues[3] = {0};
    for (int j = 0; j < N; j++) {
      const int64_t value = (int64_t)x[j] - low;
      assert_true(x[j] == rint(x[j]) && value >= 0 && value < count);
      thirds[value / (count / 3)]++;
      residues[value % 3]++;
    }
    for (int j = 0; j < 3; j++) {
      assert_near(thirds[j], N / 3.0, 5 * sqrt(N * 2.0 / 9));
      assert_near(residues[j], N / 3.0, 5 * sqrt(N * 2.0 / 9));
    }
  }
}

/* Narrow types take these pairs from the same random bits. */
TEST(draws_of_a_stretched_stream_are_even_in_pairs) {
  enum { SIDE = 8 };
  const struct {
    devbuf_type type;
    int64_t range, lag;
  } cases[] = {{DEVBUF_U8, 256, 8},
               {DEVBUF_U4, 8, 8},
               {DEVBUF_U8, 256, 7},
               {DEVBUF_U8, 256, 9},
               {DEVBUF_U16, 8000, 4}};
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    const int64_t range = cases[i].range, lag = cases[i].lag;
    const double *x = sample(cases[i].type, devbuf_integer(0, range - 1), (devbuf_rng){1});
    int cells[SIDE * SIDE] = {0};
    for (int j = 0; j + lag < N; j++)
      cells[(int64_t)x[j] * SIDE / range * SIDE + (int64_t)x[j + lag] * SIDE / range]++;
    const double each = (double)N / COUNT(cells);
    for (int k = 0; k < COUNT(cells); k++) assert_near(cells[k], each, 5 * sqrt(each));
  }
}

TEST(the_least_values_of_the_scale_formats_can_be_drawn) {
  assert_share(sample(DEVBUF_UE8M0, devbuf_uniform(0x1p-127, 0x1p-126), (devbuf_rng){1}), 0,
               0x1p-126, 0.5);
  assert_share(sample(DEVBUF_UE4M3, devbuf_uniform(0, 0x1p-9), (devbuf_rng){1}), 0, 0x1p-9, 0.5);
}

/* Of the values, and of their sizes, which a shared draw with separate signs would give away. */
static void assert_uncorrelated(const double *a, const double *b, int count) {
  for (int sizes = 0; sizes < 2; sizes++) {
    double sx = 0, sy = 0, xx = 0, yy = 0, xy = 0;
    for (int i = 0; i < count; i++) {
      const double x = sizes ? fabs(a[i]) : a[i], y = sizes ? fabs(b[i]) : b[i];
      sx += x;
      sy += y;
      xx += x * x;
      yy += y * y;
      xy += x * y;
    }
    const double correlation =
        (xy - sx * sy / count) / sqrt((xx - sx * sx / count) * (yy - sy * sy / count));
    assert_near(correlation, 0, 5 / sqrt(count));
  }
}

TEST(neighbours_operands_seeds_and_salts_are_uncorrelated) {
  const struct {
    devbuf_type type;
    devbuf_pattern pattern;
  } cases[] = {{DEVBUF_F32, devbuf_uniform(-1, 1)}, {DEVBUF_F16, devbuf_uniform(-1, 1)},
               {DEVBUF_F64, devbuf_normal(0, 1)},   {DEVBUF_BF16, devbuf_normal(0, 1)},
               {DEVBUF_S8, devbuf_integer(-9, 9)},  {DEVBUF_CF32, devbuf_normal(0, 1)}};
  static const int lags[] = {1, 2, 3, 4, 7, 8, 16, 64, 256, 4096, 65536};
  static const devbuf_rng others[] = {{1, 0, 1}, {2, 0, 0}, {1, 1, 0}, {0, 1, 0}, {0, 0, 1}};
  for (int i = 0; i < COUNT(cases); i++) {
    const double *x = sample(cases[i].type, cases[i].pattern, (devbuf_rng){1});
    for (int j = 0; j < COUNT(lags); j++) {
      note("case %d, lag %d", i, lags[j]);
      assert_uncorrelated(x, x + lags[j], N - lags[j]);
    }
    for (int j = 0; j < COUNT(others); j++) {
      note("case %d, generator %d", i, j);
      assert_uncorrelated(x, sample(cases[i].type, cases[i].pattern, others[j]), N);
    }
    release_all();
  }
}
