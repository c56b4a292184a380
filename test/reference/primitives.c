/* The values of references, against answers that are worked out by hand or by plain loops. */
#include "kernels.h"
#include "runner.h"

static devbuf_ref two_by_three(void) {
  return upload(DEVBUF_F32, VALUES(1, -2, 3, 4, 0, -6), SHAPE(2, 3)).ref;
}

TEST(arithmetic_broadcasts) {
  const devbuf_ref x = two_by_three();
  const devbuf_ref row = upload(DEVBUF_S8, VALUES(1, 2, 4), SHAPE(3)).ref;
  const devbuf_ref column = upload(DEVBUF_BF16, VALUES(10, 20), SHAPE(2, 1)).ref;
  assert_evaluates(devbuf_add(x, row), 2, 0, 7, 5, 2, -2);
  assert_evaluates(devbuf_sub(column, devbuf_neg(x)), 11, 8, 13, 24, 20, 14);
  assert_evaluates(devbuf_mul(row, column), 10, 20, 40, 20, 40, 80);
  assert_evaluates(devbuf_div(row, devbuf_abs(x)), 1, 1, 4.0 / 3, 0.25, INFINITY, 4.0 / 6);
  assert_evaluates(devbuf_floor(devbuf_div(x, NUMBER(2))), 0, -1, 1, 2, 0, -3);
  assert_evaluates(devbuf_add(NUMBER(1), NUMBER(2)), 3);
}

TEST(functions_agree_with_the_c_library) {
  static const struct {
    devbuf_ref (*own)(devbuf_ref);
    double (*plain)(double);
  } functions[] = {{devbuf_sqrt, sqrt}, {devbuf_exp, exp},     {devbuf_log, log},
                   {devbuf_tanh, tanh}, {devbuf_erf, erf},     {devbuf_sin, sin},
                   {devbuf_cos, cos},   {devbuf_log1p, log1p}, {devbuf_expm1, expm1}};
  const input x = upload(DEVBUF_F64, VALUES(1e-9, 0.3, 1, 2.5, 40, 700), SHAPE(6));
  for (int k = 0; k < COUNT(functions); k++) {
    const double *got = values_of(evaluated(functions[k].own(x.ref)));
    for (int i = 0; i < 6; i++) {
      const double want = functions[k].plain(x.at[i]);
      assert_near(got[i], want, fabs(want) * 1e-15);
    }
  }
}

TEST(selection_goes_by_value_or_coordinate) {
  const devbuf_ref x = two_by_three(), column = devbuf_coordinate(x, -1);
  assert_evaluates(devbuf_maximum(x, column), 1, 1, 3, 4, 1, 2);
  assert_evaluates(devbuf_minimum(x, devbuf_coordinate(x, 0)), 0, -2, 0, 1, 0, -6);
  assert_evaluates(devbuf_maximum(NUMBER(NAN), column), NAN, NAN, NAN);
  assert_evaluates(devbuf_less(x, NUMBER(0)), 0, 1, 0, 0, 0, 1);
  assert_evaluates(devbuf_less_equal(x, NUMBER(0)), 0, 1, 0, 0, 1, 1);
  assert_evaluates(devbuf_where(devbuf_equal(column, NUMBER(1)), NUMBER(NAN), devbuf_neg(x)), -1,
                   NAN, -3, -4, NAN, 6);
  const devbuf_ref indices = upload(DEVBUF_S64, VALUES(2, 0, 3, -1), SHAPE(1, 4)).ref;
  assert_evaluates(devbuf_gather(x, 1, indices), 3, 1, NAN, NAN, -6, 4, NAN, NAN);
}

TEST(sums_maxima_and_products_keep_their_axes) {
  const devbuf_ref x = two_by_three(), none = devbuf_sliced(x, 1, 0, 0, 1);
  assert_evaluates(devbuf_sub(x, devbuf_sum(x, -1)), -1, -4, 1, 6, 2, -4);
  assert_evaluates(devbuf_max(x, 0), 4, 0, 3);
  assert_evaluates(devbuf_matmul(x, devbuf_transposed(x)), 14, -14, -14, 52);
  assert_evaluates(devbuf_sum(none, 1), 0, 0);
  assert_evaluates(devbuf_max(none, 1), -INFINITY, -INFINITY);
  assert_evaluates(devbuf_matmul(none, devbuf_transposed(none)), 0, 0, 0, 0);
  assert_passes(blank_view(devbuf_row_major(DEVBUF_F32, 2, 0, DEVBUF_PACKED)), none);
}

TEST(padding_and_windows_unfold_an_axis) {
  const devbuf_ref x = devbuf_sliced(two_by_three(), 0, 0, 1, 1);
  assert_evaluates(devbuf_padded(x, 1, 2, 1), 0, 0, 1, -2, 3, 0);
  assert_evaluates(devbuf_windows(devbuf_padded(x, 1, 1, 1), 1, 2, 2, 2), 0, -2, -2, 0);
}

TEST(a_cast_rounds_as_the_codec_does) {
  run r = {.type = DEVBUF_F32, .terms = 500, .data = WIDE_RANGE};
  const input x = draw_input(&r, SHAPE(500));
  FOR_EACH_TYPE(type) {
    const devbuf_format f = devbuf_format_of(type);
    if (f.parts == 2 || f.kind == DEVBUF_KIND_BOOL || type == DEVBUF_UE8M0) continue;
    note("%s", devbuf_type_name(type));
    const double *got =
        values_of(evaluated(devbuf_cast(devbuf_mul(devbuf_abs(x.ref), NUMBER(512)), type)));
    for (int i = 0; i < 500; i++) {
      const double want = rounded_to(type, fabs(x.at[i]) * 512);
      if (!isnan(want) || !isnan(got[i])) assert_exactly(got[i], want);
    }
  }
}

TEST(complex_numbers_follow_their_own_rules) {
  const devbuf_ref a = upload(DEVBUF_CF32, VALUES(1, 2, 3, -4), SHAPE(1, 2)).ref;
  const devbuf_ref i = devbuf_complex(NUMBER(0), NUMBER(1));
  assert_evaluates(devbuf_mul(a, i), -2, 1, 4, 3);
  assert_evaluates(devbuf_div(devbuf_add(a, NUMBER(1)), i), 2, -2, -4, -4);
  assert_evaluates(devbuf_abs(devbuf_sliced(a, 1, 1, 1, 1)), 5);
  assert_evaluates(devbuf_sum(a, 1), 4, -2);
  assert_evaluates(devbuf_matmul(a, devbuf_conj(devbuf_transposed(a))), 30, 0);
  assert_evaluates(devbuf_matmul(a, devbuf_transposed(a)), -10, -20);
  assert_passes(upload(DEVBUF_CF16, VALUES(-2, 1, 4, 3), SHAPE(2)).view, devbuf_mul(a, i));
  const devbuf_report r =
      judge(upload(DEVBUF_CF16, VALUES(-2, 1, 4, -3), SHAPE(2)).view, devbuf_mul(a, i));
  assert_true(r.mismatches == 1 && r.worst.imaginary && r.worst.at[0] == 1);
}

TEST(operands_and_outputs_may_have_any_type_layout_and_memory) {
  FOR_EACH_TYPE(type) {
    const devbuf_layout layouts[] = {devbuf_column_major(type, 8, 12, 16),
                                     devbuf_row_interleaved(type, 8, 12, 4, DEVBUF_PACKED),
                                     devbuf_band_storage(type, 8, 12, 2, 1, 8),
                                     devbuf_batch(devbuf_vector(type, 12, -1), 16, 8)};
    devbuf_pattern pattern = devbuf_integer(type == DEVBUF_UE8M0, 1);
    pattern.write_implied = true;
    for (int k = 0; k < COUNT(layouts); k++) {
      if (type == DEVBUF_UE8M0 && layouts[k].stored.limited) continue; /* it has no zero */
      note("%s, layout %d", devbuf_type_name(type), k);
      const devbuf_options options = {.fill = pattern,
                                      .memory = (type + k) % 3 ? DEVBUF_DEVICE_MEMORY
                                                               : DEVBUF_HOST_MEMORY,
                                      .pointer_table = k == 3 && devbuf_type_bits(type) >= 8};
      const devbuf_buffer *x = make_with(layouts[k], options);
      const devbuf_view y = blank_view(layouts[k]);
      assert_ok(devbuf_copy(y, devbuf_view_of(x)));
      assert_values_are(evaluated(devbuf_value(x)), values_of(y),
                        96 * devbuf_format_of(type).parts);
      assert_passes(y, devbuf_value(x));
      assert_fails(y, devbuf_sub(NUMBER(1), devbuf_value(x)));
    }
    release_all();
  }
}

/* The same rearrangement of a reference and of its values, which a view of them follows. */
static void rearrange(uint64_t *state, devbuf_ref *x, devbuf_view *view) {
  const int rank = view->layout.rank, axis = (int)draw(state, rank);
  const int64_t extent = view->layout.extent[axis], count = devbuf_count(view->layout);
  int64_t shape[4] = {1, 1, 1, count};
  const int64_t start = draw(state, extent), step = draw(state, 2) ? 2 : -1;
  const int64_t taken = step > 0 ? (extent - start + 1) / 2 : start + 1;
  switch (draw(state, 4)) {
  case 0:
    *x = devbuf_sliced(*x, axis, start, taken, step);
    *view = devbuf_slice(*view, axis, start, taken, step);
    break;
  case 1: {
    int order[4] = {0, 1, 2, 3};
    order[axis] = 0, order[0] = axis;
    *x = devbuf_permuted(*x, order);
    *view = devbuf_permute(*view, order);
    break;
  }
  case 2:
    for (int k = 0; k < 4; k++) shape[k] = view->layout.extent[k] == 1 ? 3 : view->layout.extent[k];
    *x = devbuf_broadcast_to(*x, 4, shape);
    *view = devbuf_broadcast(*view, 4, shape);
    break;
  default:
    for (int k = 0; k < 6; k++) {
      const int64_t factor = 2 + draw(state, 4);
      if (shape[3] % factor == 0) shape[draw(state, 3)] *= factor, shape[3] /= factor;
    }
    *x = devbuf_reshaped(*x, 4, shape);
    *view = devbuf_wrap_host(values_of(*view), devbuf_strided(DEVBUF_F64, 4, shape, NULL));
  }
}

TEST(rearrangements_compose_as_those_of_views_do) {
  for (uint64_t seed = 0; seed < (on_gpu() ? 20 : 300); seed++) {
    note("seed %" PRIu64, seed);
    uint64_t random = seed;
    devbuf_view view =
        make_view(devbuf_strided(DEVBUF_F64, SHAPE(4, 6, 5, 6), NULL), devbuf_sequence(0, 1));
    devbuf_ref x = devbuf_value_of(view);
    for (int k = 0; k < 5; k++) {
      if (draw(&random, 2)) x = devbuf_add(x, NUMBER(0));
      rearrange(&random, &x, &view);
    }
    assert_values_are(evaluated(x), values_of(view), devbuf_count(view.layout));
    release_all();
  }
}

TEST(a_long_expression_that_reuses_its_parts_takes_linear_time) {
  devbuf_ref before = two_by_three(), x = before;
  for (int k = 0; k < 60; k++) {
    const devbuf_ref next = devbuf_sub(x, before);
    before = x, x = next;
  }
  assert_evaluates(x, 1, -2, 3, 4, 0, -6); /* the sequence repeats after six */
}

TEST(large_references_give_the_same_values_in_pieces) {
  enum { ROWS = 700, COLUMNS = 900 };
  const devbuf_ref a =
      devbuf_value_of(make_view(devbuf_row_major(DEVBUF_F32, ROWS, 1, 1), devbuf_sequence(0, 1)));
  const devbuf_ref b = devbuf_value_of(
      make_view(devbuf_row_major(DEVBUF_F32, 1, COLUMNS, COLUMNS), devbuf_sequence(1, 1)));
  const devbuf_ref table = devbuf_matmul(a, b);
  const double *got = values_of(evaluated(devbuf_reshaped(
      devbuf_transposed(devbuf_sub(table, devbuf_max(table, 1))), SHAPE(63, 10000))));
  for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++) {
    const int64_t row = i % ROWS, column = i / ROWS;
    assert_exactly(got[i], row * (column + 1 - COLUMNS));
  }
}

static void assert_problem(devbuf_ref x, const char *words) {
  devbuf_layout shape;
  devbuf_report report;
  assert_refused(devbuf_shape_of(x, &shape), DEVBUF_INVALID, words);
  /* The problem travels through whatever is built on it. */
  const devbuf_ref later = devbuf_softmax(devbuf_matmul(devbuf_add(NUMBER(1), x), x), 0);
  assert_refused(devbuf_judge(blank_view(devbuf_flat(DEVBUF_F32, 1)), later, &report),
                 DEVBUF_INVALID, words);
}

TEST(bad_arguments_name_the_operation_and_quote_the_shapes) {
  const devbuf_ref x = two_by_three(), t = devbuf_transposed(x), none = {0};
  assert_problem(devbuf_add(x, t), "devbuf_add: the shapes (2, 3) and (3, 2) do not broadcast");
  assert_problem(devbuf_matmul(x, x), "devbuf_matmul: the shapes (2, 3) and (2, 3)");
  assert_problem(devbuf_sum(x, 2), "devbuf_sum: there is no axis 2 in the shape (2, 3)");
  assert_problem(devbuf_softmax(x, -3), "devbuf_softmax: there is no axis -3");
  assert_problem(devbuf_gather(x, 1, t), "devbuf_gather: indices of shape (3, 2)");
  assert_problem(devbuf_sliced(x, 1, 2, 2, 1), "devbuf_sliced of the shape (2, 3)");
  assert_problem(devbuf_reshaped(x, SHAPE(5)), "devbuf_reshaped of the shape (2, 3)");
  assert_problem(devbuf_reshaped(x, 2, NULL), "devbuf_reshaped");
  assert_problem(devbuf_permuted(x, NULL), "devbuf_permuted");
  assert_problem(devbuf_broadcast_to(x, SHAPE(4, 3)), "devbuf_broadcast_to");
  assert_problem(devbuf_windows(x, 1, 4, 1, 1), "devbuf_windows");
  assert_problem(devbuf_padded(x, 1, -1, 0), "devbuf_padded");
  assert_problem(devbuf_exp(devbuf_complex(x, x)), "devbuf_exp needs real operands");
  assert_problem(devbuf_rounded(x, DEVBUF_S8), "devbuf_rounded cannot round to the type s8");
  assert_problem(devbuf_claiming(x, (devbuf_claims){.splits = 8}),
                 "number of its parts and their type");
  assert_problem(devbuf_attention(x, t, t, NULL),
                 "devbuf_attention: the shapes (2, 3), (3, 2) and (3, 2)");
  assert_problem(devbuf_convolution(x, x, NULL),
                 "devbuf_convolution: the shapes (2, 3) and (2, 3)");
  assert_problem(devbuf_triangle_of(x, DEVBUF_FULL, x), "devbuf_triangle_of");
  assert_problem(devbuf_gemv(NUMBER(1), x, x, NUMBER(1), x), "do not broadcast");
  assert_problem(devbuf_value(NULL), "devbuf_value");
  assert_problem(devbuf_add(x, none), "a reference is zeroed");
  devbuf_ref deep = x;
  for (int k = 0; k < 1000; k++) deep = devbuf_neg(deep);
  assert_problem(deep, "nests more than");

  devbuf_report report;
  const input y = upload(DEVBUF_F32, VALUES(1, 2, 3, 4, 5, 6), SHAPE(3, 2));
  assert_refused(devbuf_judge(y.view, x, &report), DEVBUF_INVALID,
                 "shape (3, 2), and the reference (2, 3)");
  assert_refused(devbuf_judge(y.view, devbuf_complex(t, t), &report), DEVBUF_INVALID, "complex");
  assert_refused(devbuf_judge(y.view, devbuf_relu(y.ref), &report), DEVBUF_INVALID,
                 "overlaps an operand");
  assert_refused(devbuf_judge(y.view, t, NULL), DEVBUF_INVALID, "report");
}
