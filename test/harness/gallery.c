/* Broken kernels, each tested as a user would with default settings: inputs are frozen, the output
 * is held to its type's default tolerance, and the device is checked. */
#include "harness.h"

#include <stdio.h>

enum symptom {
  WRONG = 1, /* a mismatch that something wrote */
  UNWRITTEN = 2,
  NAN_MADE = 4,
  FRONT = 8,
  REAR = 16,
  PADDING = 32,
  GAP = 64,
  FROZEN = 128
};

static const unsigned symptom_of[] = {[DEVBUF_FRONT_GUARD] = FRONT,
                                      [DEVBUF_REAR_GUARD] = REAR,
                                      [DEVBUF_PADDING] = PADDING,
                                      [DEVBUF_ITEM_GAP] = GAP,
                                      [DEVBUF_FROZEN] = FROZEN};

/* A kernel's output, and the right values in C order. */
typedef struct trial {
  devbuf_buffer *output;
  double *want;
} trial;

static devbuf_view on_host(devbuf_buffer *like, double *values) {
  const devbuf_layout shape = devbuf_view_of(like).layout;
  return devbuf_wrap_host(values, devbuf_strided(DEVBUF_F64, shape.rank, shape.extent, NULL));
}

static devbuf_buffer *input(const char *name, devbuf_layout layout, devbuf_pattern pattern) {
  devbuf_buffer *buffer = make(name, layout, pattern);
  assert_ok(devbuf_freeze(buffer));
  return buffer;
}

static trial try_gemm(bug fault) {
  const int n = 70, ld = 80, stride = 6500, batch = 3;
  const devbuf_layout matrices = devbuf_strided_batch(DEVBUF_F16, n, n, ld, stride, batch);
  devbuf_buffer *a = input("A", matrices, devbuf_uniform(-1, 1));
  devbuf_buffer *b = input("B", matrices, devbuf_uniform(-1, 1));
  devbuf_buffer *c = make("C", matrices, devbuf_poison());
  const double *left = values_of(devbuf_view_of(a)), *right = values_of(devbuf_view_of(b));
  double *want = values_of(devbuf_view_of(c));
  for (int i = 0; i < batch * n * n; i++) {
    const int row = i / n, column = i / (n * n) * n * n + i % n;
    want[i] = 0;
    for (int k = 0; k < n; k++) want[i] += left[row * n + k] * right[column + k * n];
  }
  launch_gemm(fault, (gemm_arguments){devbuf_data(a), devbuf_data(b), devbuf_data(c), n, ld, stride,
                                      batch, 0});
  return (trial){c, want};
}

enum { N = 1001 };

static trial axpy_with_increment(bug fault, int increment) {
  devbuf_buffer *x = input("x", devbuf_vector(DEVBUF_F32, N, increment), devbuf_uniform(-1, 1));
  devbuf_buffer *y = make("y", devbuf_flat(DEVBUF_F32, N), devbuf_uniform(-1, 1));
  const double *added = values_of(devbuf_view_of(x));
  double *want = values_of(devbuf_view_of(y));
  for (int i = 0; i < N; i++) want[i] += 3 * added[i];
  void *pointer;
  assert_ok(devbuf_blas_pointer(devbuf_view_of(x), &pointer));
  launch_axpy(fault, N, 3, pointer, increment, devbuf_data(y));
  return (trial){y, want};
}

static trial try_axpy(bug fault) {
  return axpy_with_increment(fault, 1);
}

static trial try_backward_axpy(bug fault) {
  return axpy_with_increment(fault, -2);
}

/* An element-wise kernel's input, its poisoned output, and the input's values as the reference. */
static trial elementwise(devbuf_type from, devbuf_type to, devbuf_pattern pattern, void **x) {
  devbuf_buffer *operand = input("x", devbuf_flat(from, N), pattern);
  *x = devbuf_data(operand);
  return (trial){make("y", devbuf_flat(to, N), devbuf_poison()),
                 values_of(devbuf_view_of(operand))};
}

static trial try_scale_in_place(bug fault) {
  devbuf_buffer *y = make("y", devbuf_flat(DEVBUF_F32, N), devbuf_uniform(-1, 1));
  double *want = values_of(devbuf_view_of(y));
  for (int i = 0; i < N; i++) want[i] *= 3;
  launch_scale(fault, N, 3, devbuf_data(y), devbuf_data(y));
  return (trial){y, want};
}

static trial try_copy(bug fault) {
  void *x;
  const trial t = elementwise(DEVBUF_F32, DEVBUF_F32, devbuf_uniform(-1, 1), &x);
  launch_copy(fault, N, x, devbuf_data(t.output));
  return t;
}

static trial try_difference(bug fault) {
  void *x;
  const trial t = elementwise(DEVBUF_F32, DEVBUF_F32, devbuf_uniform(-1, 1), &x);
  for (int i = N - 1; i > 0; i--) t.want[i] -= t.want[i - 1];
  launch_difference(fault, N, x, devbuf_data(t.output));
  return t;
}

static trial try_softmax(bug fault) {
  const int rows = 13, columns = N / rows;
  void *x;
  const trial t = elementwise(DEVBUF_F32, DEVBUF_F32, devbuf_normal(0, 40), &x);
  for (double *row = t.want; row < t.want + N; row += columns) {
    double sum = 0;
    for (int j = 0; j < columns; j++) sum += row[j] = exp(row[j]);
    for (int j = 0; j < columns; j++) row[j] /= sum;
  }
  launch_softmax(fault, rows, columns, x, devbuf_data(t.output));
  return t;
}

static trial try_quantize(bug fault) {
  void *x;
  const trial t = elementwise(DEVBUF_F32, DEVBUF_E4M3, devbuf_normal(0, 200), &x);
  for (int i = 0; i < N; i++) t.want[i] = fmax(-448, fmin(t.want[i], 448));
  launch_quantize(fault, N, x, devbuf_data(t.output));
  return t;
}

static trial try_pack(bug fault) {
  void *x;
  const trial t = elementwise(DEVBUF_S8, DEVBUF_S4, devbuf_integer(-8, 7), &x);
  launch_pack(fault, N, x, devbuf_data(t.output));
  return t;
}

static trial try_unpack(bug fault) {
  void *x;
  const trial t = elementwise(DEVBUF_S4, DEVBUF_S8, devbuf_integer(-8, 7), &x);
  launch_unpack(fault, N, x, devbuf_data(t.output));
  return t;
}

static trial try_wide_row(bug fault) {
  static double ones[] = {1, 1};
  const int64_t ld = INT64_C(1) << 31;
  devbuf_buffer *y = make("y", devbuf_strided(DEVBUF_F16, 2, AT(1, 2), AT(1, ld)), devbuf_poison());
  launch_set_row(fault, 2, ld, devbuf_data(y));
  return (trial){y, ones};
}

typedef struct exhibit {
  const char *name;
  trial (*run)(bug);
  bug fault;
  unsigned symptoms;
} exhibit;

static const exhibit gallery[] = {
    {"right_gemm", try_gemm},
    {"right_axpy", try_axpy},
    {"right_backward_axpy", try_backward_axpy},
    {"right_scale", try_scale_in_place},
    {"right_copy", try_copy},
    {"right_difference", try_difference},
    {"right_softmax", try_softmax},
    {"right_quantize", try_quantize},
    {"right_pack", try_pack},
    {"right_unpack", try_unpack},
    {"huge_right_wide_row", try_wide_row},

    {"gemm_is_never_launched", try_gemm, NOT_LAUNCHED, UNWRITTEN},
    {"gemm_drops_the_ragged_tiles", try_gemm, RAGGED_TILE_DROPPED, UNWRITTEN},
    {"gemm_computes_only_item_0", try_gemm, ONLY_ITEM_0, UNWRITTEN},
    {"gemm_leaves_rows_unchecked", try_gemm, ROWS_UNCHECKED, PADDING},
    {"gemm_leaves_columns_unchecked", try_gemm, COLUMNS_UNCHECKED, GAP | REAR},
    {"gemm_takes_m_for_lda", try_gemm, M_FOR_INPUT_LD, WRONG | NAN_MADE},
    {"gemm_takes_m_for_ldc", try_gemm, M_FOR_OUTPUT_LD, WRONG | UNWRITTEN | PADDING},
    {"gemm_ignores_the_stride_of_b", try_gemm, STRIDE_OF_B_IGNORED, WRONG},
    {"gemm_swaps_its_operands", try_gemm, OPERANDS_SWAPPED, WRONG},
    {"gemm_transposes_one_tile", try_gemm, TILE_TRANSPOSED, WRONG},
    {"gemm_drops_the_last_term", try_gemm, LAST_TERM_DROPPED, WRONG},
    {"gemm_accumulates_in_f16", try_gemm, HALF_ACCUMULATOR, WRONG},
    {"gemm_reads_c_when_beta_is_0", try_gemm, OUTPUT_READ_AT_BETA_0, WRONG | NAN_MADE},
    {"gemm_multiplies_padding_by_0", try_gemm, PADDING_TIMES_ZERO, WRONG | NAN_MADE},
    {"axpy_runs_one_too_far", try_axpy, ONE_TOO_FAR, REAR},
    {"axpy_ignores_the_increments_sign", try_backward_axpy, SIGN_OF_INCREMENT_IGNORED, WRONG},
    {"scale_runs_one_too_far", try_scale_in_place, ONE_TOO_FAR, REAR},
    {"scale_drops_the_tail", try_scale_in_place, TAIL_DROPPED, WRONG},
    {"scale_stores_a_whole_last_vector", try_scale_in_place, TAIL_ROUNDED_UP, REAR},
    {"copy_runs_one_too_far", try_copy, ONE_TOO_FAR, REAR},
    {"copy_starts_one_too_early", try_copy, ONE_TOO_EARLY, FRONT},
    {"softmax_overflows", try_softmax, MAXIMUM_NOT_SUBTRACTED, WRONG | NAN_MADE},
    {"softmax_overwrites_its_input", try_softmax, INPUT_AS_SCRATCH, FROZEN},
    {"quantize_writes_the_wrong_fp8_dialect", try_quantize, WRONG_FP8_DIALECT, WRONG | NAN_MADE},
    {"quantize_does_not_saturate", try_quantize, NOT_SATURATED, WRONG | NAN_MADE},
    {"pack_runs_one_byte_too_far", try_pack, ONE_TOO_FAR, REAR},
    {"unpack_swaps_the_nibbles", try_unpack, NIBBLES_SWAPPED, WRONG},
    {"unpack_does_not_extend_the_sign", try_unpack, SIGN_NOT_EXTENDED, WRONG},
    {"huge_byte_offset_wraps_at_32_bits", try_wide_row, OFFSET_WRAPS, UNWRITTEN},

    /* These change nothing, so only guard pages catch them: see pages.c. */
    {"unseen_copy_prefetches_past_the_end", try_copy, PREFETCH_PAST_END},
    {"unseen_difference_loads_before_the_start", try_difference, HALO_BEFORE_START},
};

static findings examine_exhibit(const exhibit *shown) {
  findings found = {0};
  const trial t = shown->run(shown->fault);
  const devbuf_view got = devbuf_view_of(t.output);
  const devbuf_report report =
      compare(got, on_host(t.output, t.want), devbuf_tolerance_for(got.layout.type));
  devbuf_report_text(&report, found.comparison, sizeof found.comparison);
  assert_int_equal(report.verdict, report.mismatches ? DEVBUF_FAIL : DEVBUF_PASS);
  if (report.mismatches > report.never_written) found.symptoms |= WRONG;
  if (report.never_written) found.symptoms |= UNWRITTEN;
  if (report.nans > report.never_written) found.symptoms |= NAN_MADE;

  devbuf_damage_report damage;
  const devbuf_status status = devbuf_check(device, &damage);
  assert_int_equal(status, damage.count ? DEVBUF_DAMAGED : DEVBUF_OK);
  if (damage.count) snprintf(found.damage, sizeof found.damage, "%s", devbuf_error());
  for (int i = 0; i < damage.count; i++) found.symptoms |= symptom_of[damage.listed[i].region];
  return found;
}

findings examine(const char *exhibit_name) {
  int i = 0;
  while (strcmp(gallery[i].name, exhibit_name) != 0) assert_true(++i < COUNT(gallery));
  return examine_exhibit(&gallery[i]);
}

TEST_EACH(shown, gallery) {
  const findings found = examine_exhibit(shown);
  /* In a byte, poison is also a value that a kernel may write. */
  const bool ambiguous = shown->fault && (shown->run == try_quantize || shown->run == try_unpack);
  const bool expected = (found.symptoms & ~(ambiguous ? UNWRITTEN : 0)) == shown->symptoms;
  if (!expected || getenv("SHOW_REPORTS")) printf("%s\n%s\n", found.comparison, found.damage);
  if (!expected) fail_msg("the symptoms are %#x, not %#x", found.symptoms, shown->symptoms);
}
