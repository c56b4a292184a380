/* The built-in references. The campaign holds each against right kernels; here they must also catch
 * wrong ones, and honour their options. */
#include "kernels.h"
#include "runner.h"

TEST(each_formula_passes_its_kernel_and_fails_a_small_fault) {
  for (const kernel *k = kernels; k < kernels + kernel_count; k++)
    FOR_EACH(devbuf_type, type, DEVBUF_F32, DEVBUF_BF16) {
      if (on_gpu() && type == DEVBUF_BF16) continue; /* the simulator's time is short */
      note("%s of %s", k->name, devbuf_type_name(type));
      const run right = {type, .rows = 9, .terms = 70, .columns = 33, .random = 5};
      run scaled = right, short_sums = right;
      scaled.scale_error = type == DEVBUF_F32 ? 1e-3 : 0.02;
      short_sums.dropped = 2;
      assert_verdict(try_kernel(k->name, right), DEVBUF_PASS);
      if (strcmp(k->name, "top_k") != 0) assert_verdict(try_kernel(k->name, scaled), DEVBUF_FAIL);
      if (k->sums) assert_verdict(try_kernel(k->name, short_sums), DEVBUF_FAIL);
      release_all();
    }
}

/* With equal scores, attention gives the mean of the values that a query sees. */
static devbuf_ref attend(devbuf_attention_options options, double last_value) {
  const devbuf_ref q = upload(DEVBUF_F32, VALUES(0, 0, 0, 0), SHAPE(2, 1, 2, 1)).ref;
  const devbuf_ref v =
      upload(DEVBUF_F32, VALUES(2, 4, 12, 10, 20, last_value), SHAPE(2, 1, 3, 1)).ref;
  return devbuf_attention(q, v, v, &options);
}

TEST(attention_honours_masks_and_lengths) {
  const devbuf_ref mask = upload(DEVBUF_BOOL, VALUES(1, 0, 1), SHAPE(3)).ref;
  const devbuf_ref bias = upload(DEVBUF_F32, VALUES(-INFINITY, 0, 0), SHAPE(3)).ref;
  const devbuf_ref keys = upload(DEVBUF_S32, VALUES(3, 2), SHAPE(2)).ref;
  const devbuf_ref queries = upload(DEVBUF_S32, VALUES(2, 1), SHAPE(2)).ref;
  const struct {
    devbuf_attention_options options;
    double last_value, want[4];
  } cases[] = {{{0}, 30, {6, 6, 20, 20}},
               {{.causal = DEVBUF_CAUSAL}, 30, {2, 3, 10, 15}},
               {{.causal = DEVBUF_CAUSAL_FROM_END}, 30, {3, 6, 15, 20}},
               {{.mask = mask}, 40, {7, 7, 25, 25}},
               {{.bias = bias}, 30, {8, 8, 25, 25}},
               {{.causal = DEVBUF_CAUSAL, .bias = bias}, 30, {NAN, 4, 77, 20}},
               {{.key_lengths = keys}, NAN, {6, 6, 15, 15}},
               {{.causal = DEVBUF_CAUSAL_FROM_END, .key_lengths = keys, .query_lengths = queries},
                NAN,
                {3, 6, 15, NAN}}};
  for (int k = 0; k < COUNT(cases); k++) {
    note("case %d", k);
    double got[4];
    memcpy(got, cases[k].want, sizeof got);
    const devbuf_ref want = attend(cases[k].options, cases[k].last_value);
    assert_passes(upload(DEVBUF_F32, got, SHAPE(2, 2)).view, want);
    got[1] += 0.01;
    assert_fails(upload(DEVBUF_F32, got, SHAPE(2, 2)).view, want);
  }
}

TEST(consecutive_heads_share_a_group) {
  const devbuf_ref q = upload(DEVBUF_F32, VALUES(0, 0, 0, 0), SHAPE(4, 1, 1)).ref;
  const devbuf_ref v = upload(DEVBUF_F32, VALUES(3, 5), SHAPE(2, 1, 1)).ref;
  assert_evaluates(devbuf_attention(q, v, v, NULL), 3, 3, 5, 5);
}

TEST(convolutions_have_one_to_three_axes_and_are_exact_on_integers) {
  const devbuf_ref x = upload(DEVBUF_S8, VALUES(1, 2, 3, 4, 5, 6, 7, 8), SHAPE(8)).ref;
  const devbuf_ref w = upload(DEVBUF_S8, VALUES(100, -1), SHAPE(2)).ref;
  const devbuf_convolution_options apart = {.stride = {3}, .dilation = {2}, .padding = {1}};
  const devbuf_ref line = devbuf_convolution(devbuf_reshaped(x, SHAPE(1, 8, 1)),
                                             devbuf_reshaped(w, SHAPE(1, 2, 1)), &apart);
  assert_passes(upload(DEVBUF_S32, VALUES(-2, 295, 592), SHAPE(3)).view, line);
  assert_fails(upload(DEVBUF_S32, VALUES(-2, 296, 592), SHAPE(3)).view, line);
  assert_evaluates(devbuf_convolution(devbuf_reshaped(x, SHAPE(1, 2, 2, 2, 1)),
                                      devbuf_reshaped(w, SHAPE(1, 2, 1, 1, 1)), NULL),
                   95, 194, 293, 392);
}

TEST(a_hermitian_product_is_judged_in_its_triangle) {
  const devbuf_ref a = upload(DEVBUF_CF32, VALUES(1, 2, 0, 1), SHAPE(2, 1)).ref;
  const devbuf_ref product =
      devbuf_addmm(NUMBER(2), a, devbuf_conj(devbuf_transposed(a)), NUMBER(0), (devbuf_ref){0});
  const devbuf_view c = upload(DEVBUF_CF32, VALUES(10, 0, 4, -2, NAN, 9, 2, 0), SHAPE(2, 2)).view;
  const devbuf_report upper =
      judge(c, devbuf_triangle_of(product, DEVBUF_UPPER, devbuf_anything()));
  assert_verdict(upper, DEVBUF_PASS);
  assert_int_equal(upper.elements, 6);
  assert_fails(c, devbuf_triangle_of(product, DEVBUF_LOWER, devbuf_anything()));
  assert_fails(c, devbuf_triangle_of(product, DEVBUF_UPPER, NUMBER(0)));
}

static devbuf_verdict solves(double *x, bool unit_diagonal) {
  const devbuf_ref a = upload(DEVBUF_F32, VALUES(2, 3, NAN, 4), SHAPE(2, 2)).ref;
  const devbuf_ref b = upload(DEVBUF_F32, VALUES(4, 4, 4, 2), SHAPE(2, 2)).ref;
  const devbuf_view got = upload(DEVBUF_F32, x, SHAPE(2, 2)).view;
  return judge(got,
               devbuf_trsm(NUMBER(2), a, DEVBUF_UPPER, unit_diagonal, b, devbuf_result_of(got)))
      .verdict;
}

TEST(a_solution_is_judged_by_its_residual) {
  assert_int_equal(solves(VALUES(1, 2.5, 2, 1), false), DEVBUF_PASS);
  assert_int_equal(solves(VALUES(-16, -4, 8, 4), true), DEVBUF_PASS);
  assert_int_equal(solves(VALUES(1, 2.5, 2, 1), true), DEVBUF_FAIL);
  assert_int_equal(solves(VALUES(NAN, 2.5, NAN, 1), false), DEVBUF_FAIL);
}

static devbuf_verdict orders(double *indices, int64_t count) {
  const devbuf_ref x = upload(DEVBUF_BF16, VALUES(5, 9, 5, 1, 9), SHAPE(5)).ref;
  const devbuf_view got = upload(DEVBUF_S64, indices, SHAPE(count)).view;
  return judge(got, devbuf_top_indices(x, 0, devbuf_result_of(got))).verdict;
}

TEST(ties_may_come_in_any_order_but_only_once) {
  assert_int_equal(orders(VALUES(1), 1), DEVBUF_PASS);
  assert_int_equal(orders(VALUES(4, 1, 2), 3), DEVBUF_PASS);
  assert_int_equal(orders(VALUES(1, 4, 2, 0, 3), 5), DEVBUF_PASS);
  assert_int_equal(orders(VALUES(0), 1), DEVBUF_FAIL);
  assert_int_equal(orders(VALUES(4, 4, 2), 3), DEVBUF_FAIL);
  assert_int_equal(orders(VALUES(4, 2, 1), 3), DEVBUF_FAIL);
  assert_int_equal(orders(VALUES(4, 1, 3), 3), DEVBUF_FAIL);
  assert_int_equal(orders(VALUES(4, 1, 5), 3), DEVBUF_FAIL);
  assert_int_equal(orders(VALUES(4, 1, -1), 3), DEVBUF_FAIL);
}

static devbuf_report judge_order(devbuf_ref x, double *indices) {
  const devbuf_view got = upload(DEVBUF_S32, indices, SHAPE(3)).view;
  return judge(got, devbuf_top_indices(x, 0, devbuf_result_of(got)));
}

TEST(computed_values_may_change_places_only_within_their_errors) {
  const devbuf_ref x = upload(DEVBUF_F32, VALUES(1, 3, 2, 3 - 0x1p-22, -INFINITY), SHAPE(5)).ref;
  const devbuf_ref p = devbuf_softmax(x, 0);
  assert_verdict(judge_order(p, VALUES(1, 3, 2)), DEVBUF_PASS);
  assert_verdict(judge_order(p, VALUES(3, 1, 2)), DEVBUF_PASS);
  assert_verdict(judge_order(x, VALUES(3, 1, 2)), DEVBUF_FAIL);
  assert_verdict(judge_order(p, VALUES(1, 3, 0)), DEVBUF_FAIL);
  assert_verdict(judge_order(p, VALUES(1, 2, 3)), DEVBUF_FAIL);
  assert_verdict(judge_order(devbuf_mul(x, NUMBER(0.3)), VALUES(1, 3, 2)), DEVBUF_PASS);
  const devbuf_ref pole = devbuf_div(NUMBER(1), devbuf_sub(devbuf_sqrt(x), NUMBER(1 - 1e-9)));
  assert_verdict(judge_order(devbuf_sliced(pole, 0, 0, 4, 1), VALUES(2, 3, 1)),
                 DEVBUF_INCONCLUSIVE);
}

TEST(a_gather_out_of_range_is_named_as_the_likely_cause) {
  const input x = upload(DEVBUF_F32, VALUES(1, 2), SHAPE(2));
  const devbuf_ref indices = upload(DEVBUF_S32, VALUES(0, 2), SHAPE(2)).ref;
  const devbuf_report r = judge(twin_of(x.view), devbuf_gather(x.ref, 0, indices));
  assert_contains(text_of(&r), "the reference is NaN, as after a gather at an index out of range");
}

TEST(attention_may_round_its_scaled_queries_only_if_that_is_said) {
  const devbuf_layout layout = devbuf_row_major(DEVBUF_F16, 96, 64, 64);
  const devbuf_ref q = devbuf_value_of(make_view(layout, devbuf_normal(0, 3)));
  const devbuf_ref k = devbuf_value_of(make_view(layout, devbuf_normal(0, 3)));
  const devbuf_ref v = devbuf_value_of(make_view(layout, devbuf_normal(0, 1)));
  const devbuf_ref folded = devbuf_cast(devbuf_mul(q, NUMBER(M_LOG2E / 8)), DEVBUF_F16);
  const devbuf_ref rounding = devbuf_attention(folded, k, v, &(devbuf_attention_options){M_LN2});
  const devbuf_ref allowing =
      devbuf_attention(q, k, v, &(devbuf_attention_options){.scaled_queries = DEVBUF_F16});
  const devbuf_view got = blank_view(layout);
  assert_ok(devbuf_evaluate(rounding, got, NULL, NULL));
  assert_passes(got, allowing);
  const devbuf_report r = judge(got, devbuf_attention(q, k, v, NULL));
  assert_verdict(r, DEVBUF_FAIL);
  assert_contains(text_of(&r), "as from a rounding that the reference does not allow");
  assert_ok(devbuf_evaluate(devbuf_mul(rounding, NUMBER(1.1)), got, NULL, NULL));
  assert_fails(got, allowing);
}

TEST(a_baseline_sets_the_limit_for_a_reference_of_ones_own) {
  const devbuf_ref precise = upload(DEVBUF_F64, VALUES(1, -20, 300, -INFINITY), SHAPE(2, 2)).ref;
  const devbuf_ref baseline =
      upload(DEVBUF_F32, VALUES(1, -20.25, 300.125, -INFINITY), SHAPE(2, 2)).ref;
  const devbuf_view got = upload(DEVBUF_F32, VALUES(1.4, -20, 299.6, -INFINITY), SHAPE(2, 2)).view;
  assert_passes(got, devbuf_like_baseline(precise, baseline, 2));
  assert_int_equal(judge(got, devbuf_like_baseline(precise, baseline, 1.5)).mismatches, 2);
}
