/* Matrix structure, in dense, band and packed storage. */
#include "runner.h"

#include <complex.h>

enum { N = 70, ITEMS = 2 };

typedef double complex matrix[N][N];

static devbuf_layout batch_of(devbuf_layout item) {
  return devbuf_batch(item, DEVBUF_PACKED, ITEMS);
}

static devbuf_layout dense(devbuf_type type) {
  return batch_of(devbuf_column_major(type, N, N, N + 1));
}

/* The last item, with NaN where it is poisoned. */
static matrix *last_item(devbuf_view batch) {
  matrix *m = scratch(1, sizeof *m);
  assert_ok(devbuf_copy(devbuf_wrap_host(m, devbuf_row_major(DEVBUF_CF64, N, N, N)),
                        devbuf_select(batch, 0, ITEMS - 1)));
  return m;
}

static bool is_poison(double complex z) {
  return devbuf_is_marked(devbuf_format_of(DEVBUF_F64), devbuf_f64_bits(creal(z)));
}

static bool in_triangle(devbuf_triangle triangle, int i, int j) {
  return triangle == DEVBUF_FULL || (triangle == DEVBUF_UPPER ? i <= j : i >= j);
}

/* Each combination of symmetry, triangle, band, unit diagonal and dominance. */
enum { STRUCTURES = 3 * 3 * 2 * 2 * 2 };

static devbuf_pattern structure(int number) {
  devbuf_pattern p = devbuf_uniform(0.5, 1);
  p.symmetry = (devbuf_symmetry[]){EVERY_SYMMETRY}[number % 3];
  p.triangle = (devbuf_triangle[]){EVERY_TRIANGLE}[number / 3 % 3];
  p.band = (devbuf_band){number / 9 % 2, 3, p.symmetry ? 3 : 5};
  p.unit_diagonal = number / 18 % 2;
  p.dominant = number / 36 % 2;
  note("symmetry %d, triangle %d, band %d, unit %d, dominant %d", p.symmetry, p.triangle,
       p.band.limited, p.unit_diagonal, p.dominant);
  return p;
}

static matrix *logical_matrix(devbuf_type type, devbuf_pattern p) {
  p.write_implied = true;
  return last_item(fixed_view(dense(type), p));
}

static void assert_entry(const devbuf_pattern *p, matrix m, int i, int j) {
  const bool present =
      devbuf_in_band(p->band, i, j) && (p->symmetry || in_triangle(p->triangle, i, j));
  const double complex z = m[i][j];
  bool right = present ? creal(z) > 0 : z == 0;
  if (p->symmetry) right &= m[j][i] == (p->symmetry == DEVBUF_HERMITIAN ? conj(z) : z);
  if (i == j && p->unit_diagonal)
    right &= z == 1;
  else if (present && !p->dominant)
    right &= creal(z) >= 0.5 && creal(z) <= 1 &&
             (fabs(cimag(z)) >= 0.5 || (i == j && p->symmetry == DEVBUF_HERMITIAN));
  if (!right) fail_msg("entry (%d, %d) is %g%+gi", i, j, creal(z), cimag(z));
}

TEST(each_structure_has_its_defining_entries) {
  for (int number = 0; number < STRUCTURES; number++) {
    const devbuf_pattern p = structure(number);
    matrix *m = logical_matrix(DEVBUF_CF32, p);
    for (int i = 0; i < N * N; i++) assert_entry(&p, *m, i / N, i % N);
    assert_true((*m)[1][2] != (*m)[2][3] || (*m)[2][1] != (*m)[3][2]);
    release_all();
  }
}

TEST(entries_that_blas_must_not_read_are_poisoned) {
  for (int number = 0; number < STRUCTURES; number++) {
    const devbuf_pattern p = structure(number);
    matrix *logical = logical_matrix(DEVBUF_F32, p),
           *m = last_item(fixed_view(dense(DEVBUF_F32), p));
    for (int k = 0; k < N * N; k++) {
      const int i = k / N, j = k % N;
      const bool read = in_triangle(p.triangle, i, j) && devbuf_in_band(p.band, i, j) &&
                        !(i == j && p.unit_diagonal);
      if (read ? (*m)[i][j] != (*logical)[i][j] : !is_poison((*m)[i][j]))
        fail_msg("entry (%d, %d) is %g", i, j, creal((*m)[i][j]));
    }
    release_all();
  }
}

/* `p` is the structure in dense storage. The compact layout implies its band and its triangle. */
static void assert_same_matrix(devbuf_pattern p, devbuf_layout compact) {
  matrix *want = last_item(fixed_view(dense(compact.type), p));
  p.band = (devbuf_band){0};
  p.triangle = DEVBUF_FULL;
  matrix *got = last_item(fixed_view(batch_of(compact), p));
  for (int k = 0; k < N * N; k++) {
    const int i = k / N, j = k % N;
    const double complex a = (*got)[i][j], b = (*want)[i][j];
    if (devbuf_in_band(compact.stored, i, j) && a != b && !(is_poison(a) && is_poison(b)))
      fail_msg("entry (%d, %d) is %g%+gi, not %g%+gi", i, j, creal(a), cimag(a), creal(b),
               cimag(b));
  }
}

TEST(dense_band_and_packed_storage_hold_the_same_matrix) {
  for (int number = 0; number < STRUCTURES; number++) {
    const devbuf_pattern p = structure(number);
    const int64_t below = p.triangle == DEVBUF_UPPER ? 0 : p.band.below;
    const int64_t above = p.triangle == DEVBUF_LOWER ? 0 : p.band.above;
    if (p.band.limited)
      assert_same_matrix(p, devbuf_band_storage(DEVBUF_CF32, N, N, below, above, 11));
    else if (p.triangle != DEVBUF_FULL)
      assert_same_matrix(p, devbuf_packed_storage(DEVBUF_CF32, N, p.triangle));
    release_all();
  }
}

TEST(a_triangle_that_the_storage_lacks_is_refused) {
  devbuf_pattern p = devbuf_uniform(0, 1);
  p.symmetry = DEVBUF_SYMMETRIC;
  p.triangle = DEVBUF_LOWER;
  const devbuf_view upper =
      devbuf_view_of(make_blank(devbuf_packed_storage(DEVBUF_F32, N, DEVBUF_UPPER)));
  assert_refused(devbuf_fill(upper, p, &(devbuf_rng){1}), DEVBUF_INVALID, "triangle");
}

TEST(the_corners_of_band_storage_stay_poisoned) {
  const devbuf_view band =
      fixed_view(devbuf_band_storage(DEVBUF_F32, 3, 3, 1, 1, 3), devbuf_sequence(1, 1));
  void *array;
  assert_ok(devbuf_blas_pointer(band, &array));
  assert_values(devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, array, devbuf_flat(DEVBUF_F32, 9)), NAN,
                1, 4, 2, 5, 8, 6, 9, NAN);
  assert_values(band, 1, 2, 0, 4, 5, 6, 0, 8, 9);
}

TEST(a_dominant_diagonal_outweighs_its_row_and_its_column) {
  const struct {
    devbuf_type type;
    devbuf_pattern base;
  } cases[] = {{DEVBUF_CF64, devbuf_uniform(0.99, 1)},
               {DEVBUF_F32, devbuf_normal(-1, 3)},
               {DEVBUF_BF16, devbuf_constant(-3)},
               {DEVBUF_F16, devbuf_integer(1, 10)}};
  for (int k = 0; k < COUNT(cases) * STRUCTURES / 2; k++) {
    devbuf_pattern p = structure(STRUCTURES / 2 + k / COUNT(cases));
    const devbuf_pattern *base = &cases[k % COUNT(cases)].base;
    note_more(", case %d", k % COUNT(cases));
    memcpy(&p, base, offsetof(devbuf_pattern, symmetry));
    matrix *m = logical_matrix(cases[k % COUNT(cases)].type, p);
    for (int i = 0; i < N; i++) {
      double row = 0, column = 0;
      for (int j = 0; j < N; j++) {
        row += j == i ? 0 : cabs((*m)[i][j]);
        column += j == i ? 0 : cabs((*m)[j][i]);
      }
      if (!(cabs((*m)[i][i]) > fmax(row, column)))
        fail_msg("diagonal entry %d is %g, against %g and %g", i, cabs((*m)[i][i]), row, column);
    }
    release_all();
  }
}

/* In the one-norm, for a lower triangular matrix with a unit diagonal. */
static double condition_number(matrix m) {
  double norm = 0, inverse_norm = 0;
  for (int j = 0; j < N; j++) {
    double x[N], sum = 0, inverse_sum = 0;
    for (int i = 0; i < N; i++) {
      x[i] = i == j;
      for (int k = 0; k < i; k++) x[i] -= creal(m[i][k]) * x[k];
      sum += cabs(m[i][j]);
      inverse_sum += fabs(x[i]);
    }
    norm = fmax(norm, sum);
    inverse_norm = fmax(inverse_norm, inverse_sum);
  }
  return norm * inverse_norm;
}

/* Negative entries are the worst case: every term of the inverse adds up. */
TEST(a_dominant_matrix_with_a_unit_diagonal_is_well_conditioned) {
  devbuf_pattern p = devbuf_uniform(-10, -9);
  p.triangle = DEVBUF_LOWER;
  p.unit_diagonal = true;
  assert_true(condition_number(*logical_matrix(DEVBUF_F32, p)) > 1e30);
  p.dominant = true;
  matrix *m = logical_matrix(DEVBUF_F32, p);
  assert_true(condition_number(*m) < 10);
  assert_true(creal((*m)[N - 1][0]) < -0.01 / N);
}

TEST(items_of_a_structured_batch_differ) {
  devbuf_pattern p = devbuf_normal(0, 1);
  p.symmetry = DEVBUF_SYMMETRIC;
  const devbuf_view batch = fixed_view(dense(DEVBUF_F64), p);
  assert_int_equal(
      compare(devbuf_select(batch, 0, 0), devbuf_select(batch, 0, 1), devbuf_equal_values())
          .mismatches,
      N * N);
}
