/* Every way to give a case its data and to say what is wanted, each with a right and a wrong
 * kernel.
 */
#include "case_test.h"

#include <devbuf/file.h>

#include <stdio.h>

enum { N = 101 };

/* Runs the body with `wrong` false, when the case must pass, and true, when it must fail. */
#define TEST_BOTH_WAYS(name, c, wrong)                                                             \
  static void name##_body(devbuf_case *(c), bool(wrong));                                          \
  TEST(name) {                                                                                     \
    both_ways(name##_body);                                                                        \
  }                                                                                                \
  static void name##_body(devbuf_case *(c), bool(wrong))

static void both_ways(void (*body)(devbuf_case *, bool)) {
  devbuf_case *right = devbuf_case_open(device, 1), *wrong = devbuf_case_open(device, 1);
  body(right, false);
  assert_passes(right);
  body(wrong, true);
  assert_ends(wrong, DEVBUF_FAILED, "trial 1 of");
  assert_lacks(devbuf_error(), "inconclusive");
}

static devbuf_layout floats(void) {
  return devbuf_flat(DEVBUF_F32, N);
}

static void run_scale(devbuf_case *c, bool wrong, int count, devbuf_buffer *x, devbuf_buffer *y) {
  while (devbuf_next_trial(c))
    launch_scale(wrong ? TAIL_DROPPED : NO_BUG, count, 2, devbuf_data(x), devbuf_data(y));
}

static devbuf_ref doubled(const devbuf_buffer *x) {
  return devbuf_mul(devbuf_number(2), devbuf_value(x));
}

static float *counting(void) {
  float *values = scratch(N, sizeof *values);
  for (int i = 0; i < N; i++) values[i] = (float)i - 50;
  return values;
}

TEST_BOTH_WAYS(an_input_is_a_copy_of_the_users_data, c, wrong) {
  float *own = counting();
  devbuf_buffer *x = devbuf_input_from(c, devbuf_wrap_host(own, floats())),
                *y = devbuf_output(c, floats());
  own[3] = NAN;
  devbuf_want_close(y, make_view(floats(), devbuf_sequence(-100, 2)), devbuf_equal_values());
  run_scale(c, wrong, N, x, y);
}

TEST_BOTH_WAYS(an_in_out_starts_each_trial_with_the_users_data, c, wrong) {
  devbuf_buffer *y = devbuf_in_out_from(c, devbuf_wrap_host(counting(), floats()));
  devbuf_want_close(y, make_view(floats(), devbuf_sequence(-100, 2)), devbuf_equal_values());
  run_scale(c, wrong, N, y, y);
}

TEST_BOTH_WAYS(what_is_written_before_the_trials_is_the_data, c, wrong) {
  devbuf_buffer *x = devbuf_input(c, floats(), devbuf_constant(0)), *y = devbuf_output(c, floats());
  devbuf_rng replay = *devbuf_case_rng(c);
  assert_ok(devbuf_fill(devbuf_view_of(x), devbuf_integer(1, 9), devbuf_case_rng(c)));
  set(devbuf_view_of(x), AT(5), 77);
  const devbuf_buffer *same =
      make_with(floats(), (devbuf_options){.fill = devbuf_integer(1, 9), .rng = &replay});
  set(devbuf_view_of(same), AT(5), 77);
  devbuf_want(y, doubled(same));
  run_scale(c, wrong, N, x, y);
}

TEST_BOTH_WAYS(a_kernel_may_prepare_an_input_before_the_trials, c, wrong) {
  devbuf_buffer *source = make("source", floats(), devbuf_uniform(1, 2));
  devbuf_buffer *x = devbuf_input(c, floats(), devbuf_constant(0)), *y = devbuf_output(c, floats());
  launch_copy(NO_BUG, N, devbuf_data(source), devbuf_data(x));
  devbuf_want(y, doubled(source));
  run_scale(c, wrong, N, x, y);
}

TEST_BOTH_WAYS(a_host_reference_gets_the_operands_from_before_the_kernel, c, wrong) {
  devbuf_buffer *x = devbuf_input(c, devbuf_vector(DEVBUF_F32, N, -2), devbuf_integer(1, 9));
  devbuf_buffer *y = devbuf_in_out(c, floats(), devbuf_integer(1, 9));
  const float *added = devbuf_host_operand(x), *before = devbuf_host_operand(y);
  float *want = devbuf_want_from_host(y, devbuf_equal_values());
  for (int i = 0; i < N; i++) want[i] += 3 * added[2 * (N - 1 - i)];
  while (devbuf_next_trial(c)) {
    void *pointer;
    assert_ok(devbuf_blas_pointer(devbuf_view_of(x), &pointer));
    launch_axpy(wrong ? SIGN_OF_INCREMENT_IGNORED : NO_BUG, N, 3, pointer, -2, devbuf_data(y));
    const float first = before[0];
    assert_exactly(((const float *)devbuf_host_operand(y))[0], first);
  }
}

TEST_BOTH_WAYS(a_host_reference_that_leaves_an_output_unwritten_fails, c, wrong) {
  devbuf_buffer *x = devbuf_input(c, floats(), devbuf_integer(1, 9)),
                *y = devbuf_output(c, floats());
  const float *input = devbuf_host_operand(x);
  float *want = devbuf_want_from_host(y, devbuf_unit_tolerance(DEVBUF_F32));
  for (int i = 0; i < N - wrong; i++) want[i] = 2 * input[i];
  run_scale(c, wrong, N, x, y);
}

TEST_BOTH_WAYS(a_gemm_is_wanted_in_place, c, wrong) {
  const devbuf_layout matrices = devbuf_strided_batch(DEVBUF_F16, 20, 20, 24, 500, 2);
  devbuf_buffer *a = devbuf_input(c, matrices, devbuf_poison()),
                *b = devbuf_input(c, matrices, devbuf_poison());
  devbuf_buffer *d = devbuf_in_out(c, matrices, devbuf_poison());
  const devbuf_gemm gemm = {
      1, -2, devbuf_view_of(a), devbuf_view_of(b), devbuf_view_of(d), devbuf_view_of(d)};
  assert_ok(devbuf_gemm_fill_exact(&gemm, devbuf_case_rng(c)));
  devbuf_want_gemm(d, &gemm);
  while (devbuf_next_trial(c))
    launch_gemm(
        wrong ? LAST_TERM_DROPPED : NO_BUG,
        (gemm_arguments){devbuf_data(a), devbuf_data(b), devbuf_data(d), 20, 24, 500, 2, -2});
}

TEST_BOTH_WAYS(the_other_triangle_of_a_view_that_is_wanted_must_not_change, c, wrong) {
  devbuf_buffer *a = devbuf_input(c, devbuf_row_major(DEVBUF_F32, 9, 1, 1), devbuf_integer(1, 9));
  devbuf_buffer *y = devbuf_in_out(c, devbuf_row_major(DEVBUF_F32, 9, 9, 9), devbuf_integer(1, 9));
  const float *column = devbuf_host_operand(a);
  float *want = devbuf_want_from_host(y, (devbuf_tolerance){.triangle = DEVBUF_LOWER});
  for (int i = 0; i < 81; i++) want[i] += column[i / 9] * column[i % 9];
  while (devbuf_next_trial(c))
    launch_syrk(wrong ? WRITES_BOTH_TRIANGLES : NO_BUG, 9, 1, devbuf_data(a), devbuf_data(y));
}

/* The kernel's input has poison there, and the reference's has what it stands for. */
TEST_BOTH_WAYS(a_stored_triangle_and_a_unit_diagonal_need_no_second_buffer, c, wrong) {
  const devbuf_layout square = devbuf_row_major(DEVBUF_F32, 9, 9, 9);
  devbuf_pattern pattern = devbuf_uniform(1, 2);
  pattern.triangle = DEVBUF_LOWER;
  pattern.unit_diagonal = true;
  devbuf_rng replay = *devbuf_case_rng(c);
  devbuf_buffer *a = devbuf_input(c, square, pattern), *y = devbuf_output(c, square);
  pattern.write_implied = true;
  devbuf_buffer *whole = make_with(square, (devbuf_options){.fill = pattern, .rng = &replay});
  devbuf_want(y, devbuf_value(a));
  while (devbuf_next_trial(c))
    launch_copy(NO_BUG, 81, devbuf_data(wrong ? a : whole), devbuf_data(y));
}

TEST_BOTH_WAYS(every_output_is_judged, c, wrong) {
  devbuf_buffer *x = devbuf_input(c, floats(), devbuf_uniform(1, 2));
  devbuf_buffer *first = devbuf_output(c, floats()), *ignored = devbuf_output(c, floats()),
                *last = devbuf_output(c, floats());
  devbuf_want(first, devbuf_value(x));
  devbuf_want_anything(ignored);
  devbuf_want(last, doubled(x));
  while (devbuf_next_trial(c)) {
    launch_copy(NO_BUG, N, devbuf_data(x), devbuf_data(first));
    launch_scale(wrong ? TAIL_DROPPED : NO_BUG, N, 2, devbuf_data(x), devbuf_data(last));
  }
}

TEST_BOTH_WAYS(what_is_wanted_may_be_said_in_the_loop, c, wrong) {
  devbuf_buffer *y = devbuf_in_out(c, floats(), devbuf_uniform(1, 2));
  while (devbuf_next_trial(c)) {
    launch_scale(wrong ? TAIL_DROPPED : NO_BUG, N, 2, devbuf_data(y), devbuf_data(y));
    devbuf_want(y, doubled(y));
  }
}

TEST(buffers_take_every_memory_and_option) {
  static const int64_t lds[] = {6, 9, 7};
  const devbuf_options options[] = {{.memory = DEVBUF_PINNED_MEMORY},
                                    {.memory = DEVBUF_MANAGED_MEMORY},
                                    {.memory = DEVBUF_HOST_MEMORY},
                                    {.misalignment = 4},
                                    {.guard_bytes = 100000},
                                    {.finite_poison = true},
                                    {.guard_page = DEVBUF_PAGE_AFTER},
                                    {.pointer_table = true},
                                    {.pointer_table = true, .item_strides[2] = lds}};
  const devbuf_layout layout = devbuf_strided_batch(DEVBUF_F32, 5, 4, 6, -30, 3);
  for (int i = 0; i < 2 * COUNT(options); i++) {
    note("options %d, wrong %d", i / 2, i % 2);
    devbuf_options given = options[i / 2];
    devbuf_case *c = devbuf_case_open(device, 1);
    given.name = "y 100%s";
    devbuf_buffer *y = devbuf_case_buffer(c, DEVBUF_OUTPUT, layout, &given);
    given.fill = devbuf_uniform(1, 2);
    devbuf_buffer *x = devbuf_case_buffer(c, DEVBUF_INPUT, layout, &given);
    devbuf_buffer *z = devbuf_case_buffer(c, DEVBUF_IN_OUT, layout, &given);
    devbuf_want(y, devbuf_value(z));
    devbuf_want(z, devbuf_value(x));
    while (devbuf_next_trial(c)) {
      assert_true(devbuf_data(x) && devbuf_data(y) && devbuf_data(z));
      assert_int_equal(devbuf_view_of(y).memory, given.memory);
      assert_int_equal(devbuf_pointer_table(y) != NULL, given.pointer_table);
      assert_ok(devbuf_copy(devbuf_view_of(y), devbuf_view_of(i % 2 ? x : z)));
      assert_ok(devbuf_copy(devbuf_view_of(z), devbuf_view_of(x)));
    }
    if (i % 2)
      assert_ends(c, DEVBUF_FAILED, "\"y 100%s\"");
    else
      assert_passes(c);
  }
}

/* ---- A row count for each item ---- */

/* Copies one more row of item 1, or one less. */
static devbuf_status copy_rows(int surplus, bool by_view) {
  static const int64_t used[] = {4, 2, 0};
  const devbuf_layout layout = devbuf_batch(devbuf_row_major(DEVBUF_F32, 4, 5, 5), 20, 3);
  devbuf_case *c = devbuf_case_open(device, 1);
  devbuf_buffer *x = devbuf_input(c, layout, devbuf_uniform(1, 2)), *y = devbuf_output(c, layout);
  devbuf_set_rows(x, used);
  devbuf_set_rows(y, used);
  if (by_view)
    devbuf_want_close(y, devbuf_view_of(x), devbuf_equal_bits());
  else
    devbuf_want(y, devbuf_value(x));
  while (devbuf_next_trial(c))
    for (int item = 0; item < 2; item++)
      launch_copy(NO_BUG, 5 * ((int)used[item] + item * surplus),
                  (float *)devbuf_data(x) + 20 * item, (float *)devbuf_data(y) + 20 * item);
  return devbuf_case_close(c);
}

TEST(just_the_rows_of_each_item_are_written) {
  for (int by_view = 0; by_view < 2; by_view++) {
    assert_ok(copy_rows(0, by_view));
    assert_refused(copy_rows(-1, by_view), DEVBUF_FAILED, "(1, 1, 0)");
    assert_refused(copy_rows(1, by_view), DEVBUF_DAMAGED, "(1, 2, 0)");
  }
}

TEST_BOTH_WAYS(rows_that_are_not_used_count_as_zeros_and_hold_poison, c, wrong) {
  static const int64_t used[] = {7, 3};
  devbuf_buffer *x = devbuf_input(c, devbuf_batch(devbuf_row_major(DEVBUF_F32, 8, 1, 1), 8, 2),
                                  devbuf_uniform(1, 2));
  devbuf_buffer *workspace = devbuf_workspace(c, 4 * PARTIALS),
                *y = devbuf_output(c, devbuf_flat(DEVBUF_F32, 2));
  devbuf_set_rows(x, used);
  devbuf_want(y, devbuf_sum(devbuf_value(x), 1));
  while (devbuf_next_trial(c))
    for (int item = 0; item < 2; item++)
      launch_split_sum(NO_BUG, wrong ? 8 : (int)used[item], (float *)devbuf_data(x) + 8 * item,
                       devbuf_data(workspace), (float *)devbuf_data(y) + item);
}

/* ---- Dumps ---- */

TEST(a_failure_leaves_its_operands_as_they_were_before_the_kernel) {
  const char *directory = make_scratch();
  for (int wrong = 0; wrong < 2; wrong++) {
    setenv("DEVBUF_DUMP_DIR", directory, 1);
    devbuf_case *c = devbuf_case_open_with(device, 1, &(devbuf_case_options){.name = "scaling"});
    devbuf_input(c, floats(), devbuf_constant(7));
    devbuf_buffer *y = devbuf_in_out_from(c, devbuf_wrap_host(counting(), floats()));
    devbuf_want(y, doubled(y));
    run_scale(c, wrong, N, y, y);
    const devbuf_status status = devbuf_case_close(c);
    unsetenv("DEVBUF_DUMP_DIR");
    assert_int_equal(status, wrong ? DEVBUF_FAILED : DEVBUF_OK);
    static child run;
    run_child(&run, "ls $scratch | grep -c scaling");
    assert_string_equal(run.output, wrong ? "2\n" : "0\n");
  }
  char path[512];
  assert_contains(devbuf_error(), "operands dumped to ");
  assert_int_equal(
      sscanf(strstr(devbuf_error(), "operands dumped"), "operands dumped to %511s", path), 1);
  const devbuf_view loaded = blank_view(floats());
  assert_ok(devbuf_load(path, "in-out 1", loaded));
  assert_matches(loaded, devbuf_wrap_host(counting(), floats()), devbuf_equal_bits());
  assert_ok(devbuf_load(path, "input 1", loaded));
  assert_matches(loaded, make_view(floats(), devbuf_constant(7)), devbuf_equal_bits());
}

/* On a GPU a small comparison shares a launch with the scans, and has a walker of its own. */
TEST(one_wrong_value_fails_a_small_case_of_any_type_and_order) {
  FOR_EACH(devbuf_type, type, DEVBUF_F32, DEVBUF_BF16, DEVBUF_E4M3, DEVBUF_S4, DEVBUF_CF32) {
    const devbuf_pattern pattern = devbuf_integer(-3, 3);
    const devbuf_view want = blank_view(devbuf_row_major(type, 37, 29, 30));
    devbuf_rng rng = devbuf_seed(1);
    assert_ok(devbuf_fill(want, pattern, &rng));
    FOR_EACH(int, wrong, -1, 0, 28, 37 * 29 - 1) {
      devbuf_case *c = devbuf_case_open_with(device, 1, &(devbuf_case_options){.trials = 1});
      devbuf_buffer *y = devbuf_in_out(c, devbuf_column_major(type, 37, 29, 40), pattern);
      devbuf_want_close(y, want, devbuf_equal_values());
      while (devbuf_next_trial(c))
        if (wrong >= 0)
          assert_ok(devbuf_set(devbuf_view_of(y), AT(wrong / 29, wrong % 29), (double[]){4, 4}));
      if (wrong < 0)
        assert_passes(c);
      else
        assert_ends(c, DEVBUF_FAILED, "mismatch");
    }
  }
}
