/* Products that would let a wrong kernel pass are refused or inconclusive. */
#include "matrix.h"

static devbuf_gemm problem(devbuf_type input, devbuf_type output, int64_t side, int64_t k) {
  return (devbuf_gemm){1, 0, blank_view(matrix(input, side, k)), blank_view(matrix(input, k, side)),
                       .d = blank_view(matrix(output, side, side))};
}

static void fill_factors(const devbuf_gemm *gemm, devbuf_pattern pattern) {
  assert_ok(devbuf_fill(gemm->a, pattern, scene_rng()));
  assert_ok(devbuf_fill(gemm->b, pattern, scene_rng()));
}

static devbuf_report check(const devbuf_gemm *gemm) {
  devbuf_report report;
  assert_ok(devbuf_gemm_check(gemm, &report));
  return report;
}

static devbuf_report right_kernel(const devbuf_gemm *gemm) {
  assert_ok(devbuf_gemm_reference(gemm, gemm->d, NULL));
  return check(gemm);
}

static devbuf_report constant_kernel(const devbuf_gemm *gemm, double value) {
  assert_ok(devbuf_fill(gemm->d, devbuf_constant(value), NULL));
  return check(gemm);
}

/* Gives false if the fill is refused. */
static bool exact_data_decides(devbuf_type input, devbuf_type output, int64_t side, int64_t k) {
  note("%s to %s, K = %" PRId64, devbuf_type_name(input), devbuf_type_name(output), k);
  const devbuf_gemm gemm = problem(input, output, side, k);
  /* Unsalted: the share of these few results that saturate varies widely with the data. */
  const devbuf_status status = devbuf_gemm_fill_exact(&gemm, &(devbuf_rng){.seed = 1});
  if (status == DEVBUF_INVALID) return false;
  assert_ok(status);
  const devbuf_format f = devbuf_format_of(output);
  const double top = devbuf_decode(f, f.largest);
  assert_verdict(constant_kernel(&gemm, top), DEVBUF_FAIL);
  assert_verdict(constant_kernel(&gemm, 0), DEVBUF_FAIL);
  assert_verdict(right_kernel(&gemm), DEVBUF_PASS);

  const devbuf_view unrounded = blank_view(matrix(DEVBUF_F64, side, side));
  assert_ok(devbuf_gemm_reference(&gemm, unrounded, NULL));
  const double *d = values_of(unrounded);
  int64_t clipped = 0;
  for (int64_t i = 0; i < side * side; i++) clipped += fabs(d[i]) > top;
  assert_between(clipped, 0, side * side / 2); /* the manual promises that most fit */
  return true;
}

TEST(exact_data_decides_or_is_refused) {
  assert_true(exact_data_decides(DEVBUF_U8, DEVBUF_U8, 64, 160));
  FOR_EACH(devbuf_type, input, DEVBUF_U8, DEVBUF_S8, DEVBUF_U4, DEVBUF_B1, DEVBUF_E4M3,
           DEVBUF_UE4M3, DEVBUF_F16) {
    FOR_EACH(int64_t, k, 3, 160, 5000) {
      FOR_EACH(devbuf_type, output, DEVBUF_U8, DEVBUF_S8, DEVBUF_S4, DEVBUF_E4M3, DEVBUF_E2M1,
               DEVBUF_F16) {
        exact_data_decides(input, output, 12, k);
      }
      assert_true(exact_data_decides(input, DEVBUF_F32, 12, k));
      release_all();
    }
  }
}

/* A kernel that takes term `faulty` so many times in the last element. Gives whether it is caught.
 */
static bool terms_show(devbuf_gemm gemm, int64_t faulty, double times) {
  const int64_t k = gemm.a.layout.extent[1], last = gemm.d.layout.extent[0] - 1;
  bool caught = false;
  for (int64_t term = 0; term < k;) {
    assert_ok(devbuf_gemm_fill_terms(&gemm, &term, scene_rng()));
    assert_verdict(right_kernel(&gemm), DEVBUF_PASS);
    double a[2], b[2], d[2];
    assert_ok(devbuf_get(gemm.a, AT(last, faulty), a));
    assert_ok(devbuf_get(gemm.b, AT(faulty, last), b));
    assert_ok(devbuf_get(gemm.d, AT(last, last), d));
    d[0] += gemm.alpha * a[0] * b[0] * (times - 1);
    assert_ok(devbuf_set(gemm.d, AT(last, last), d));
    caught |= check(&gemm).verdict == DEVBUF_FAIL;
  }
  return caught;
}

static const struct {
  const char *name;
  devbuf_type input, output, accumulator;
  double alpha;
  int64_t k;
} hard_terms[] = {
    {"every_term_shows_in_an_f16_accumulator", DEVBUF_F16, DEVBUF_F16, DEVBUF_F16, 1, 5000},
    {"every_term_shows_in_a_bf16_result", DEVBUF_BF16, DEVBUF_BF16, DEVBUF_F32, -1.5, 400},
    {"every_term_shows_in_an_fp8_result", DEVBUF_E4M3, DEVBUF_E4M3, DEVBUF_F32, 0.5, 50},
    {"every_term_shows_in_unsigned_bytes", DEVBUF_U8, DEVBUF_U8, DEVBUF_S32, 1, 200},
    {"every_term_shows_in_an_unsigned_result", DEVBUF_S8, DEVBUF_U8, DEVBUF_S32, 2, 100},
};

TEST_EACH(row, hard_terms) {
  devbuf_gemm gemm = problem(row->input, row->output, 6, row->k);
  gemm.alpha = row->alpha, gemm.accumulator = row->accumulator;
  FOR_EACH(int64_t, term, 0, row->k / 2, row->k - 1) {
    assert_true(terms_show(gemm, term, 0) && terms_show(gemm, term, 2));
  }
  assert_false(terms_show(gemm, 1, 1));
}

TEST(terms_that_cannot_show_are_refused) {
  devbuf_gemm gemm = problem(DEVBUF_S8, DEVBUF_S8, 4, 9);
  int64_t term = 9;
  assert_refused(devbuf_gemm_fill_terms(&gemm, &term, scene_rng()), DEVBUF_INVALID, "no term 9");
  term = 0;
  FOR_EACH(double, alpha, 0.5, 100) {
    gemm.alpha = alpha;
    assert_refused(devbuf_gemm_fill_terms(&gemm, &term, scene_rng()), DEVBUF_INVALID,
                   "cannot show");
    assert_int_equal(term, 0);
  }
}

TEST(a_product_that_overflows_or_saturates_is_inconclusive) {
  static const struct {
    devbuf_type input, output;
    int64_t fits, too_long;
  } cases[] = {{DEVBUF_F16, DEVBUF_F16, 64, 4096}, {DEVBUF_F16, DEVBUF_E5M2, 2, 4096},
               {DEVBUF_S8, DEVBUF_S8, 1, 64},      {DEVBUF_U8, DEVBUF_U8, 2, 64},
               {DEVBUF_F16, DEVBUF_E4M3, 2, 64},   {DEVBUF_S8, DEVBUF_S16, 64, 4096}};
  for (int i = 0; i < COUNT(cases); i++)
    FOR_EACH(int64_t, side, 1, 8) {
      note("case %d, side %" PRId64, i, side);
      const devbuf_gemm lost = problem(cases[i].input, cases[i].output, side, cases[i].too_long);
      const devbuf_gemm fine = problem(cases[i].input, cases[i].output, side, cases[i].fits);
      fill_factors(&lost, devbuf_integer(1, 10));
      fill_factors(&fine, devbuf_integer(1, 10));
      assert_doubt(right_kernel(&lost), DEVBUF_DOUBT_SATURATED);
      assert_verdict(right_kernel(&fine), DEVBUF_PASS);
    }
}

TEST(a_product_that_one_constant_would_match_is_inconclusive) {
  devbuf_gemm gemm = problem(DEVBUF_F16, DEVBUF_F16, 8, 128);
  gemm.accumulator = DEVBUF_F16;
  fill_factors(&gemm, devbuf_uniform(0.9, 1));
  assert_doubt(constant_kernel(&gemm, 115.5), DEVBUF_DOUBT_CONSTANT);
  assert_doubt(right_kernel(&gemm), DEVBUF_DOUBT_CONSTANT);
  gemm.accumulator = DEVBUF_F32;
  assert_verdict(constant_kernel(&gemm, 115.5), DEVBUF_FAIL);
  assert_verdict(right_kernel(&gemm), DEVBUF_PASS);
  fill_factors(&gemm, devbuf_constant(0.5));
  assert_verdict(constant_kernel(&gemm, 32), DEVBUF_PASS);
}

TEST(a_forgotten_alpha_is_refused) {
  FOR_EACH(double, beta, 0, 1) {
    devbuf_gemm gemm = problem(DEVBUF_F32, DEVBUF_F32, 8, 8);
    fill_factors(&gemm, devbuf_uniform(-1, 1));
    gemm.alpha = 0;
    gemm.beta = beta;
    gemm.c = make_view(gemm.d.layout, devbuf_uniform(-1, 1));
    assert_ok(devbuf_copy(gemm.d, beta ? gemm.c : make_view(gemm.d.layout, devbuf_constant(0))));
    devbuf_report report;
    assert_refused(devbuf_gemm_check(&gemm, &report), DEVBUF_INVALID, "zero_alpha");
    assert_refused(devbuf_gemm_reference(&gemm, gemm.d, NULL), DEVBUF_INVALID, "zero_alpha");
    assert_refused(devbuf_gemm_fill_exact(&gemm, scene_rng()), DEVBUF_INVALID, "zero_alpha");

    gemm.zero_alpha = true;
    assert_verdict(check(&gemm), DEVBUF_PASS);
    assert_verdict(constant_kernel(&gemm, 2), DEVBUF_FAIL);
  }
}

TEST(an_imaginary_alpha_was_not_forgotten) {
  devbuf_gemm gemm = problem(DEVBUF_CF32, DEVBUF_CF32, 8, 8);
  gemm.alpha = 0;
  gemm.alpha_imaginary = 1;
  assert_ok(devbuf_gemm_fill_exact(&gemm, scene_rng()));
  assert_verdict(right_kernel(&gemm), DEVBUF_PASS);
}
