/* The reference against a plain loop on the host. Equal bits there are equal bits everywhere. */
#include "matrix.h"

static devbuf_view random_view(devbuf_layout layout) {
  const devbuf_format f = devbuf_format_of(layout.type);
  if (!devbuf_is_float(f) && f.bits <= 16) return make_view(layout, devbuf_random_bits());
  if (!devbuf_is_float(f)) return make_view(layout, devbuf_integer(f.sign ? -9999 : 0, 9999));
  return make_view(layout, devbuf_uniform(f.sign ? -4 : 0.25, 4));
}

typedef struct number {
  double real, imaginary;
} number;

/* The elements of a batch of matrices on the host, with D's leading extents. */
static devbuf_view download(devbuf_view view, devbuf_layout d) {
  for (int axis = 1; axis <= 2; axis++)
    d.extent[d.rank - axis] = view.layout.extent[view.layout.rank - axis];
  const devbuf_layout layout = devbuf_strided(DEVBUF_CF64, d.rank, d.extent, NULL);
  const devbuf_view host =
      devbuf_wrap_host(test_calloc(devbuf_count(layout), sizeof(number)), layout);
  const bool real = devbuf_format_of(view.layout.type).parts == 1;
  assert_ok(devbuf_copy(real ? devbuf_real(host) : host, view));
  return host;
}

static number plain_element(const devbuf_gemm *g, const number *a, const number *b, int64_t k,
                            int64_t n, number c) {
  number sum = {0, 0};
  for (int64_t i = 0; i < k; i++) {
    number x = a[i], y = b[i * n];
    if (g->conjugate_a) x.imaginary = -x.imaginary;
    if (g->conjugate_b) y.imaginary = -y.imaginary;
    sum.real = fma(x.imaginary, -y.imaginary, fma(x.real, y.real, sum.real));
    sum.imaginary = fma(x.imaginary, y.real, fma(x.real, y.imaginary, sum.imaginary));
  }
  return (number){fma(g->alpha, sum.real, g->beta * c.real) +
                      fma(g->alpha_imaginary, -sum.imaginary, g->beta_imaginary * -c.imaginary),
                  fma(g->alpha, sum.imaginary, g->beta * c.imaginary) +
                      fma(g->alpha_imaginary, sum.real, g->beta_imaginary * c.real)};
}

static void assert_plain_loop_agrees(devbuf_gemm g, devbuf_view want) {
  const devbuf_layout d = want.layout;
  const devbuf_view a = download(g.a, d), b = download(g.b, d), c = download(g.c, d);
  const int64_t m = d.extent[d.rank - 2], n = d.extent[d.rank - 1], k = a.layout.extent[d.rank - 1];
  number *result = c.data;
  for (int64_t i = 0; i < devbuf_count(d); i++)
    result[i] = plain_element(&g, (number *)a.data + i / n * k,
                              (number *)b.data + i / (m * n) * k * n + i % n, k, n, result[i]);
  const devbuf_view plain = blank_view(devbuf_packed_like(d, d.type));
  assert_ok(devbuf_copy(plain, devbuf_format_of(d.type).parts == 1 ? devbuf_real(c) : c));
  test_free(a.data);
  test_free(b.data);
  test_free(c.data);
  assert_ok(devbuf_gemm_reference(&g, want, NULL));
  assert_matches(want, plain, devbuf_equal_values());
}

static void try_layouts(devbuf_layout a, devbuf_layout b, devbuf_layout c, devbuf_layout d) {
  assert_plain_loop_agrees((devbuf_gemm){0.3, -1.7, random_view(a), random_view(b), random_view(c)},
                           blank_view(d));
  release_all();
}

TEST(every_input_type_is_read) {
  FOR_EACH_TYPE(type) {
    const devbuf_type other = DEVBUF_TYPE_END - type;
    const bool real = devbuf_format_of(type).parts == 1 && devbuf_format_of(other).parts == 1;
    try_layouts(matrix(type, 61, 37), devbuf_column_major(other, 37, 59, 41), matrix(type, 61, 59),
                matrix(real ? DEVBUF_F64 : DEVBUF_CF64, 61, 59));
  }
}

TEST(sizes_around_the_tiles_are_right) {
  static const int sizes[] = {1, 7, 8, 9, 31, 33, 63, 64, 65, 130, 257};
  for (int i = 0; i < COUNT(sizes) * COUNT(sizes); i++) {
    const int m = sizes[i % COUNT(sizes)], n = sizes[i / COUNT(sizes)], k = sizes[i * 7 % 120 % 11];
    const devbuf_type type = i % 5 ? DEVBUF_F64 : DEVBUF_CF64;
    try_layouts(i & 1 ? matrix(type, m, k) : devbuf_column_major(type, m, k, m + 1),
                i & 2 ? matrix(type, k, n) : devbuf_column_major(type, k, n, k), matrix(type, m, n),
                i & 4 ? matrix(type, m, n) : devbuf_column_major(type, m, n, m + 3));
  }
}

TEST(rows_of_16_bit_values_are_read_at_every_alignment) {
  try_layouts(matrix(DEVBUF_F16, 60, 49), devbuf_column_major(DEVBUF_BF16, 49, 61, 56),
              matrix(DEVBUF_F32, 60, 61), matrix(DEVBUF_F64, 60, 61));
}

TEST(long_sums_are_right) {
  for (int n = 5; n < 64; n += 50)
    try_layouts(matrix(DEVBUF_CF32, n, 2077), matrix(DEVBUF_F16, 2077, n), matrix(DEVBUF_F32, n, n),
                matrix(DEVBUF_CF64, n, n));
}

TEST(every_kind_of_storage_is_read_and_written) {
  enum { N = 60 };
  const devbuf_layout layouts[] = {
      devbuf_row_interleaved(DEVBUF_F32, N, N, 4, DEVBUF_PACKED),
      devbuf_column_interleaved(DEVBUF_F16, N, N, 16, DEVBUF_PACKED),
      devbuf_band_storage(DEVBUF_F64, N, N, 40, 3, 50),
      devbuf_packed_storage(DEVBUF_F32, N, DEVBUF_UPPER),
      devbuf_packed_storage(DEVBUF_F32, N, DEVBUF_LOWER),
      devbuf_strided(DEVBUF_BF16, 2, (int64_t[]){N, N}, (int64_t[]){-2 * N, -2}),
  };
  for (int i = 0; i < COUNT(layouts); i++) {
    try_layouts(layouts[i], layouts[i], layouts[i], matrix(DEVBUF_F64, N, N));
    try_layouts(matrix(DEVBUF_F32, N, N), layouts[i], matrix(DEVBUF_F32, N, N), layouts[i]);
  }
}

TEST(results_are_rounded_once_to_narrow_types) {
  static const devbuf_type types[] = {DEVBUF_F32, DEVBUF_F16, DEVBUF_E4M3, DEVBUF_S8, DEVBUF_S4};
  for (int i = 0; i < COUNT(types); i++)
    try_layouts(matrix(DEVBUF_F32, 67, 9), matrix(DEVBUF_F32, 9, 65), matrix(DEVBUF_F32, 67, 65),
                matrix(types[i], 67, 65));
}

TEST(batches_broadcast_over_any_leading_axes) {
  try_layouts(devbuf_strided_batch(DEVBUF_F16, 5, 3, 6, -20, 777), matrix(DEVBUF_F16, 3, 4),
              devbuf_strided_batch(DEVBUF_F32, 5, 4, 5, 0, 777),
              devbuf_strided_batch(DEVBUF_F64, 5, 4, 7, 31, 777));
  try_layouts(devbuf_strided(DEVBUF_F32, 4, (int64_t[]){2, 1, 60, 9}, NULL),
              devbuf_strided(DEVBUF_F32, 3, (int64_t[]){3, 9, 62}, NULL),
              matrix(DEVBUF_F32, 60, 62), devbuf_nchw(DEVBUF_F64, 2, 3, 60, 62));
}

TEST(tables_give_each_item_its_pointer_and_stride) {
  static const int64_t strides[] = {9, 12, 10};
  const devbuf_options options = {
      .fill = devbuf_uniform(-1, 1), .pointer_table = true, .item_strides[2] = strides};
  const devbuf_layout layout = devbuf_strided_batch(DEVBUF_F32, 9, 9, 9, DEVBUF_PACKED, 3);
  const devbuf_view x = devbuf_view_of(make_with(layout, options));
  assert_plain_loop_agrees((devbuf_gemm){2, 3, x, devbuf_transpose(x), x},
                           devbuf_view_of(make_with(layout, options)));
}

TEST(conjugation_is_a_flag) {
  for (int flags = 0; flags < 4; flags++) {
    const devbuf_view x = random_view(matrix(DEVBUF_CF32, 58, 58));
    devbuf_gemm gemm = {0.3, 1.1, x, devbuf_transpose(x), x, .alpha_imaginary = -0.7};
    gemm.conjugate_a = flags & 1;
    gemm.conjugate_b = flags & 2;
    assert_plain_loop_agrees(gemm, blank_view(matrix(DEVBUF_CF64, 58, 58)));
  }
}

TEST(the_result_may_replace_c) {
  const devbuf_view x = random_view(matrix(DEVBUF_CF32, 70, 70)), c = random_view(x.layout);
  assert_plain_loop_agrees((devbuf_gemm){1, 1, x, x, c, .beta_imaginary = 2}, c);
}

static void assert_product(devbuf_gemm gemm, devbuf_layout layout, const void *expected) {
  const devbuf_view want = blank_view(layout);
  assert_ok(devbuf_gemm_reference(&gemm, want, NULL));
  assert_matches(want, devbuf_wrap_host(expected, layout), devbuf_equal_bits());
}

static devbuf_view upload(const void *values, devbuf_layout layout) {
  const devbuf_view view = blank_view(layout);
  assert_ok(devbuf_copy(view, devbuf_wrap_host(values, layout)));
  return view;
}

TEST(vectors_are_rows_or_columns) {
  const devbuf_layout two = devbuf_flat(DEVBUF_F32, 2), three = devbuf_flat(DEVBUF_F32, 3);
  const devbuf_view a = make_view(matrix(DEVBUF_F32, 2, 3), devbuf_sequence(1, 1));
  const devbuf_view x = make_view(devbuf_vector(DEVBUF_F32, 3, -2), devbuf_sequence(1, 1));
  const devbuf_view y = make_view(two, devbuf_sequence(1, 1));
  const devbuf_view xs = make_view(devbuf_batch(three, 4, 2), devbuf_sequence(1, 1));
  assert_product((devbuf_gemm){1, 10, a, x, y}, two, (float[]){24, 52});
  assert_product((devbuf_gemm){1, 0, y, a}, three, (float[]){9, 12, 15});
  assert_product((devbuf_gemm){1, 0, x, x}, devbuf_flat(DEVBUF_F32, 1), (float[]){14});
  assert_product((devbuf_gemm){1, 0, a, xs}, devbuf_batch(two, 2, 2), (float[]){14, 32, 32, 77});
  assert_product((devbuf_gemm){1, 100, a, devbuf_transpose(a), y}, matrix(DEVBUF_F32, 2, 2),
                 (float[]){114, 232, 132, 277});
}

TEST(a_zero_scalar_leaves_its_operands_unread) {
  const devbuf_layout one = matrix(DEVBUF_F32, 1, 1);
  const devbuf_view nan = blank_view(one), three = make_view(one, devbuf_constant(3));
  assert_product((devbuf_gemm){2, 0, three, three, nan}, one, (float[]){18});
  assert_product((devbuf_gemm){0, 2, nan, nan, three, .zero_alpha = true}, one, (float[]){6});
  assert_product((devbuf_gemm){0, 0, nan, nan, .zero_alpha = true}, one, (float[]){0});
  assert_product((devbuf_gemm){5, 2, blank_view(matrix(DEVBUF_F32, 1, 0)),
                               blank_view(matrix(DEVBUF_F32, 0, 1)), three},
                 one, (float[]){6});
}

TEST(integers_are_summed_exactly) {
  static const struct {
    int64_t a[3], b[3], c, want;
  } cases[] = {
      {{INT32_MAX, 1, 0}, {INT32_MAX, 2, 0}, 4, INT64_C(4611686014132420615)},
      {{INT64_MAX, INT64_MAX, 7}, {1 << 30, -(1 << 30), -3}, 0, -21},
      {{1, 0, 0}, {1, 0, 0}, INT64_MIN, INT64_MIN + 1},
      {{INT64_MAX, 0, 0}, {4, 0, 0}, 0, INT64_MAX},
      {{INT64_MAX, 0, 0}, {-4, 0, 0}, 0, INT64_MIN},
  };
  const devbuf_layout three = devbuf_flat(DEVBUF_S64, 3), one = devbuf_flat(DEVBUF_S64, 1);
  for (int i = 0; i < COUNT(cases); i++)
    assert_product((devbuf_gemm){1, 1, upload(cases[i].a, three), upload(cases[i].b, three),
                                 upload(&cases[i].c, one)},
                   one, &cases[i].want);
}

static void assert_cpu_agrees(devbuf_type type, int n, int k) {
  const devbuf_layout result = matrix(type, n, n), bounds = matrix(DEVBUF_F64, n, n);
  const devbuf_view x = random_view(matrix(type, n, k)), want = blank_view(result),
                    bound = blank_view(bounds);
  const devbuf_options host = {.memory = DEVBUF_HOST_MEMORY};
  const devbuf_view y = devbuf_view_of(make_with(x.layout, host)),
                    cpu_bound = devbuf_view_of(make_with(bounds, host));
  const devbuf_view cpu_want = devbuf_view_of(make_with(result, host));
  assert_ok(devbuf_copy(y, x));
  assert_ok(devbuf_gemm_reference(&(devbuf_gemm){0.003, 0, x, devbuf_transpose(x)}, want, &bound));
  assert_ok(devbuf_gemm_reference(&(devbuf_gemm){0.003, 0, y, devbuf_transpose(y)}, cpu_want,
                                  &cpu_bound));
  assert_matches(want, cpu_want, devbuf_equal_bits());
  assert_matches(bound, cpu_bound, devbuf_equal_bits());
  release_all();
}

TEST(the_bound_has_the_same_bits_as_on_the_cpu) {
  static const devbuf_type types[] = {DEVBUF_F16, DEVBUF_F64, DEVBUF_CF64, DEVBUF_E4M3, DEVBUF_S8};
  for (int i = 0; i < COUNT(types); i++) {
    assert_cpu_agrees(types[i], 60, 75);
    assert_cpu_agrees(types[i], 60, 2075);
    assert_cpu_agrees(types[i], 9, 2075);
  }
}

TEST(bad_calls_are_refused_and_change_nothing) {
  const devbuf_view x = random_view(matrix(DEVBUF_F32, 4, 4)), d = random_view(x.layout);
  const devbuf_view wide = random_view(matrix(DEVBUF_F32, 4, 5)), before = blank_view(x.layout);
  const devbuf_view z = random_view(matrix(DEVBUF_CF32, 4, 4));
  const devbuf_view batch = random_view(devbuf_batch(x.layout, 16, 2));
  assert_ok(devbuf_copy(before, d));
  const struct {
    devbuf_gemm gemm;
    const char *words;
  } cases[] = {
      {{1, 0, wide, x}, "A is 4 x 5, B is 4 x 4"},
      {{1, 0, x, wide}, "the result is 4 x 4"},
      {{1, 1, x, x, wide}, "C does not suit"},
      {{1, 0, batch, x}, "A does not suit"},
      {{1, 1, x, x}, "C was not given"},
      {{1, 0, x, z}, "B is cf32"},
      {{1, 0, x, x, .alpha_imaginary = 1}, "alpha or beta is complex"},
      {{NAN, 0, x, x}, "must be finite"},
      {{1, 0, x, x, .scale = -1}, "scale"},
      {{1, 0, x, x, .accumulator = DEVBUF_S32}, "s32 cannot accumulate"},
      {{1, 0, x, x, .multiplier = DEVBUF_F16}, "less range"},
      {{1, 0, d, x}, "overlaps A"},
      {{1, 1, x, x, devbuf_transpose(d)}, "overlaps C"},
  };
  for (int i = 0; i < COUNT(cases); i++)
    assert_refused(devbuf_gemm_reference(&cases[i].gemm, d, NULL), DEVBUF_INVALID, cases[i].words);
  const devbuf_gemm good = {1, 0, x, x};
  assert_refused(devbuf_gemm_reference(&good, d, &wide), DEVBUF_INVALID, "shape");
  assert_refused(devbuf_gemm_reference(&good, d, &z), DEVBUF_INVALID, "f32 or f64");
  assert_refused(devbuf_gemm_reference(&good, d, &d), DEVBUF_INVALID, "overlaps");
  assert_refused(devbuf_gemm_reference(NULL, d, NULL), DEVBUF_INVALID, "NULL");
  assert_matches(d, before, devbuf_equal_bits());
}
