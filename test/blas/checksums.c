/* On whole numbers, the check must report just what a comparison with the whole reference does. */
#include "matrix.h"

#include <devbuf/reference.h>

static devbuf_report check(const devbuf_gemm *gemm) {
  devbuf_report report;
  assert_ok(devbuf_gemm_check(gemm, &report));
  return report;
}

static void assert_reports_as_reference(const devbuf_gemm *gemm, int64_t mismatches) {
  const devbuf_layout d = gemm->d.layout;
  const devbuf_view want = blank_view(devbuf_packed_like(d, d.type));
  const devbuf_view bound = blank_view(devbuf_packed_like(d, DEVBUF_F64));
  assert_ok(devbuf_gemm_reference(gemm, want, &bound));
  const devbuf_report plain = compare(gemm->d, want, devbuf_within_bound(bound)), got = check(gemm);
  assert_int_equal(plain.mismatches, mismatches);
  assert_verdict(got, mismatches ? DEVBUF_FAIL : DEVBUF_PASS);
  char words[DEVBUF_REPORT_TEXT];
  devbuf_report_text(&plain, words, sizeof words);
  assert_string_equal(text_of(&got), words);
  assert_memory_equal(&got.map, &plain.map, sizeof got.map);
  assert_exactly(got.max_want, plain.max_want);
  const double squares = plain.want_squares.medium;
  assert_between(got.want_squares.medium, 0.9999 * squares, 1.0001 * squares);
}

/* Adds to the real part, or else the imaginary one, of the element with this index in C order. */
static void spoil(devbuf_view d, int64_t index, double error, bool imaginary) {
  int64_t at[DEVBUF_MAX_RANK];
  for (int axis = d.layout.rank; axis--; index /= d.layout.extent[axis])
    at[axis] = index % d.layout.extent[axis];
  double value[2];
  assert_ok(devbuf_get(d, at, value));
  value[imaginary] += error;
  assert_ok(devbuf_set(d, at, value));
}

static void make_right(const devbuf_gemm *gemm) {
  assert_ok(devbuf_gemm_reference(gemm, gemm->d, NULL));
}

static void try_faults(const devbuf_gemm *gemm) {
  const int64_t count = devbuf_count(gemm->d.layout);
  const bool is_complex = devbuf_format_of(gemm->d.layout.type).parts == 2;
  make_right(gemm);
  assert_reports_as_reference(gemm, 0);
  spoil(gemm->d, count - 1, 1, is_complex);
  assert_reports_as_reference(gemm, 1);
  make_right(gemm);
  spoil(gemm->d, count / 2, 1, false); /* a plain sum would not see these two */
  spoil(gemm->d, count / 2 + 1, -1, false);
  assert_reports_as_reference(gemm, 2);
  spoil(gemm->d, 0, -2, false);
  assert_reports_as_reference(gemm, 3);
  release_all();
}

static void try_exact(devbuf_gemm gemm, devbuf_layout a, devbuf_layout b, devbuf_layout d) {
  gemm.a = blank_view(a), gemm.b = blank_view(b), gemm.c = blank_view(d), gemm.d = blank_view(d);
  assert_ok(devbuf_gemm_fill_exact(&gemm, scene_rng()));
  try_faults(&gemm);
}

static devbuf_layout either_order(devbuf_type type, int64_t m, int64_t n, bool by_columns) {
  return by_columns ? devbuf_column_major(type, m, n, m + 1) : matrix(type, m, n);
}

TEST(faults_are_found_in_every_order_of_the_operands) {
  for (int order = 0; order < 8; order++)
    try_exact((devbuf_gemm){2, -0.5}, either_order(DEVBUF_F16, 70, 290, order & 1),
              either_order(DEVBUF_F16, 290, 35, order & 2),
              either_order(DEVBUF_F32, 70, 35, order & 4));
}

/* A GPU reads these types in packets, which the slices make ragged and put out of line. */
TEST(faults_are_found_in_packets_of_any_alignment) {
  FOR_EACH(devbuf_type, type, DEVBUF_F16, DEVBUF_BF16, DEVBUF_F32)
    for (int way = 0; way < 4; way++) {
      note("%s, way %d", devbuf_type_name(type), way);
      const int64_t rows[] = {136, 24, 136}, columns[] = {24, 272, 272}, cut = way / 2 * 3;
      devbuf_view of[3];
      for (int v = 0; v < 3; v++) {
        const devbuf_view all = blank_view((way % 2 ? devbuf_column_major : devbuf_row_major)(
            type, rows[v], columns[v], DEVBUF_PACKED));
        assert_ok(devbuf_fill(all, devbuf_constant(0.25), NULL));
        of[v] = devbuf_slice(devbuf_slice(all, 0, cut, rows[v] - 2 * cut, 1), 1, cut,
                             columns[v] - 2 * cut, 1);
      }
      const devbuf_gemm gemm = {0.5, 0, of[0], of[1], .d = of[2]};
      assert_ok(devbuf_gemm_fill_exact(&gemm, scene_rng()));
      try_faults(&gemm);
    }
}

/* A GPU's sums have no room for many multiples of such results. */
TEST(faults_are_found_in_long_rows_of_the_largest_whole_floats) {
  const devbuf_gemm gemm = {1, 0, make_view(matrix(DEVBUF_F32, 2, 1), devbuf_integer(4000, 4095)),
                            make_view(matrix(DEVBUF_F32, 1, 40000), devbuf_integer(4000, 4095)),
                            .d = blank_view(matrix(DEVBUF_F32, 2, 40000))};
  try_faults(&gemm);
}

TEST(faults_are_found_with_every_type_of_operand) {
  FOR_EACH_TYPE(type) {
    note("%s", devbuf_type_name(type));
    const devbuf_type output = devbuf_format_of(type).parts == 1 ? DEVBUF_F64 : DEVBUF_CF64;
    const bool has_small_sums = devbuf_format_of(type).bits < 32;
    try_exact((devbuf_gemm){1, .accumulator = has_small_sums ? DEVBUF_F32 : DEVBUF_F64},
              matrix(type, 9, 21), matrix(type, 21, 6), matrix(output, 9, 6));
  }
}

TEST(faults_are_found_in_complex_gemms) {
  for (int way = 0; way < 4; way++)
    try_exact((devbuf_gemm){1, -2, .alpha_imaginary = -0.5, .beta_imaginary = 1,
                            .conjugate_a = way & 1, .conjugate_b = way & 2},
              matrix(DEVBUF_CF32, 9, 21), matrix(DEVBUF_CF32, 21, 6), matrix(DEVBUF_CF32, 9, 6));
}

static devbuf_layout packed(devbuf_type type, int rank, const int64_t *extent) {
  return devbuf_strided(type, rank, extent, NULL);
}

TEST(faults_are_found_in_batches_vectors_and_interleaved_matrices) {
  const devbuf_type t = DEVBUF_F32;
  const devbuf_layout layouts[][3] = {
      {packed(t, 3, AT(50, 3, 5)), packed(t, 3, AT(50, 5, 2)), packed(t, 3, AT(50, 3, 2))},
      {packed(t, 4, AT(5, 3, 6, 7)), packed(t, 2, AT(7, 4)), packed(t, 4, AT(5, 3, 6, 4))},
      {packed(t, 2, AT(6, 7)), packed(t, 4, AT(5, 1, 7, 4)), packed(t, 4, AT(5, 3, 6, 4))},
      {matrix(t, 40, 9), devbuf_flat(t, 9), devbuf_flat(t, 40)},
      {devbuf_flat(t, 9), matrix(t, 9, 40), devbuf_flat(t, 40)},
      {matrix(t, 3, 9000), matrix(t, 9000, 3), matrix(t, 3, 3)},
      {devbuf_row_interleaved(t, 20, 18, 4, DEVBUF_PACKED),
       devbuf_column_interleaved(t, 18, 22, 4, DEVBUF_PACKED),
       devbuf_column_interleaved(t, 20, 22, 16, DEVBUF_PACKED)}};
  for (int i = 0; i < COUNT(layouts); i++) {
    note("layouts %d", i);
    try_exact((devbuf_gemm){-1, 2}, layouts[i][0], layouts[i][1], layouts[i][2]);
  }
}

/* Results are even up to 100, which bf16 holds. In `large` rows they are over 256, and odd. */
static devbuf_gemm with_large_rows(int64_t large) {
  const devbuf_gemm gemm = {1, 0, make_view(matrix(DEVBUF_BF16, 1100, 4), devbuf_integer(1, 5)),
                            make_view(matrix(DEVBUF_BF16, 4, 4), devbuf_integer(1, 5)),
                            .d = blank_view(matrix(DEVBUF_BF16, 1100, 4))};
  assert_ok(devbuf_fill(devbuf_slice(gemm.a, 0, 0, large, 1), devbuf_constant(0), NULL));
  assert_ok(devbuf_fill(devbuf_slice(gemm.b, 0, 0, 2, 1), devbuf_constant(1), NULL));
  for (int64_t row = 0; row < large; row++) {
    assert_ok(devbuf_set(gemm.a, AT(row, 0), (double[]){256}));
    assert_ok(devbuf_set(gemm.a, AT(row, 1), (double[]){1}));
  }
  make_right(&gemm);
  return gemm;
}

/* 257 is a tie, and goes to 256. */
TEST(results_that_were_rounded_must_be_rounded_rightly_whether_few_or_many) {
  FOR_EACH(int64_t, large, 1, 30) {
    const devbuf_gemm gemm = with_large_rows(large);
    assert_reports_as_reference(&gemm, 0);
    FOR_EACH(double, error, 2, -1, 256, INFINITY) {
      make_right(&gemm);
      spoil(gemm.d, 2, error, false);
      assert_reports_as_reference(&gemm, 1);
    }
  }
}

TEST(an_error_is_found_however_small_or_large) {
  devbuf_gemm gemm = {4, 0, make_view(matrix(DEVBUF_F64, 40, 5), devbuf_integer(-9, 9)),
                      make_view(matrix(DEVBUF_F64, 5, 30), devbuf_integer(-9, 9)),
                      .d = blank_view(matrix(DEVBUF_F64, 40, 30))};
  assert_ok(devbuf_fill(devbuf_slice(gemm.a, 0, 0, 1, 1), devbuf_constant(0), NULL));
  FOR_EACH(double, error, 0x1p-1074, 0.25, 0x1p34, 0x1p52, 0x1p66, 0x1p130, NAN) {
    note("%g", error);
    make_right(&gemm);
    spoil(gemm.d, 7, error, false);
    assert_reports_as_reference(&gemm, 1);
  }
}

TEST(one_operand_that_is_not_whole_is_not_taken_for_a_whole_one) {
  for (int v = 0; v < 3; v++) {
    const devbuf_layout square = matrix(DEVBUF_F32, 40, 40);
    const devbuf_pattern small = devbuf_integer(1, 9);
    const devbuf_gemm gemm = {1,
                              1,
                              make_view(square, small),
                              make_view(square, small),
                              make_view(square, small),
                              blank_view(square)};
    make_right(&gemm);
    spoil(v == 0 ? gemm.a : v == 1 ? gemm.b : gemm.c, 40 * 40 - 1, 0.25, false);
    assert_verdict(check(&gemm), DEVBUF_FAIL);
    make_right(&gemm);
    assert_verdict(check(&gemm), DEVBUF_PASS);
  }
}
