/* A case that was misused never passes, says why, and crashes nothing. */
#include "case_test.h"

static const devbuf_case_options usual;

static void assert_refused_after_running(copy_case t, const char *words) {
  run_copy(t, NO_BUG);
  assert_ends(t.c, DEVBUF_INVALID, words);
}

TEST(an_output_about_which_nothing_was_said_fails) {
  assert_refused_after_running(open_copy(101, usual), "nothing was said about \"output 1\"");
  const copy_case t = wanted_copy(usual);
  devbuf_in_out(t.c, devbuf_flat(DEVBUF_F32, 1), devbuf_constant(1));
  assert_refused_after_running(t, "nothing was said about \"in-out 1\"");
}

TEST(a_case_with_no_output_fails) {
  devbuf_case *c = devbuf_case_open(device, 1);
  devbuf_workspace(c, 8);
  while (devbuf_next_trial(c)) continue;
  assert_ends(c, DEVBUF_INVALID, "no output");
}

TEST(a_case_must_run_all_its_trials) {
  for (int launches = 0; launches <= 3; launches++) {
    const copy_case t = wanted_copy(usual);
    for (int i = 0; i < launches && devbuf_next_trial(t.c); i++)
      launch_copy(NO_BUG, t.count, devbuf_data(t.x), devbuf_data(t.y));
    if (launches < 3)
      assert_ends(t.c, DEVBUF_INVALID, launches ? "of 3 trials" : "no trial");
    else
      assert_passes(t.c);
  }
}

TEST(closing_judges_a_trial_that_is_still_open) {
  const copy_case t = open_copy(101, (devbuf_case_options){.trials = 1});
  devbuf_want(t.y, devbuf_value(t.x));
  assert_true(devbuf_next_trial(t.c));
  assert_ends(t.c, DEVBUF_FAILED, "never written");
}

TEST(the_first_error_stays_and_later_calls_do_nothing) {
  const copy_case t = open_copy(101, usual);
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 1);
  assert_ok(devbuf_case_status(t.c));
  assert_null(devbuf_input(t.c, devbuf_flat(DEVBUF_F32, -77), devbuf_constant(1)));
  assert_null(devbuf_output(t.c, layout));
  assert_null(devbuf_workspace(t.c, -88));
  assert_null(devbuf_host_operand(t.x));
  assert_null(devbuf_want_from_host(t.y, devbuf_equal_values()));
  devbuf_want(NULL, devbuf_softmax(devbuf_value(NULL), 0));
  devbuf_want_close(NULL, devbuf_view_of(NULL), devbuf_equal_values());
  devbuf_want_gemm(NULL, NULL);
  devbuf_want_anything(NULL);
  devbuf_set_rows(NULL, NULL);
  assert_int_equal(run_copy(t, NO_BUG), 0);
  assert_refused(devbuf_case_status(t.c), DEVBUF_INVALID, "-77");
  assert_ends(t.c, DEVBUF_INVALID, "-77");
}

TEST(a_case_that_does_not_fit_says_so) {
  const copy_case t = wanted_copy(usual);
  assert_null(devbuf_workspace(t.c, INT64_C(1) << 50));
  assert_int_equal(run_copy(t, NO_BUG), 0);
  assert_ends(t.c, DEVBUF_OUT_OF_MEMORY, "memory");
}

TEST(a_null_or_closed_case_is_an_error) {
  const copy_case t = wanted_copy(usual);
  const devbuf_view view = devbuf_view_of(t.x);
  run_copy(t, NO_BUG);
  assert_passes(t.c);
  devbuf_case *const dead[] = {t.c, NULL};
  for (int i = 0; i < 2; i++) {
    assert_null(devbuf_output(dead[i], view.layout));
    assert_null(devbuf_case_rng(dead[i]));
    assert_false(devbuf_next_trial(dead[i]));
    assert_int_equal(devbuf_case_status(dead[i]), DEVBUF_INVALID);
    assert_int_equal(devbuf_case_close(dead[i]), DEVBUF_INVALID);
  }
  assert_null(devbuf_data(t.x));
  assert_int_equal(devbuf_digest_of(view, &(devbuf_digest){{0}}), DEVBUF_INVALID);
  assert_int_equal(devbuf_case_close(devbuf_case_open(NULL, 1)), DEVBUF_INVALID);
}

TEST(a_second_close_leaves_the_next_case_open) {
  const copy_case first = wanted_copy(usual);
  run_copy(first, NO_BUG);
  assert_passes(first.c);
  const copy_case next = wanted_copy(usual);
  assert_int_equal(devbuf_case_close(first.c), DEVBUF_INVALID);
  run_copy(next, NO_BUG);
  assert_passes(next.c);
}

TEST(closing_the_device_closes_and_judges_its_cases) {
  FOR_EACH(bug, fault, NO_BUG, ONE_TOO_FAR) {
    run_copy(wanted_copy(usual), NO_BUG);
    run_copy(wanted_copy(usual), fault);
    const devbuf_status status = devbuf_close(device);
    device = open_test_device();
    assert_int_equal(status, fault ? DEVBUF_DAMAGED : DEVBUF_OK);
  }
}

/* Each is done to a case in which nothing has been said about y. */
static void want_of_an_input(copy_case t) {
  devbuf_want(t.x, devbuf_number(1));
}

static void want_twice(copy_case t) {
  devbuf_want_anything(t.y);
  devbuf_want(t.y, devbuf_value(t.x));
}

static void want_no_reference(copy_case t) {
  devbuf_want(t.y, (devbuf_ref){0});
}

static void want_another_shape(copy_case t) {
  devbuf_want(t.y, devbuf_sliced(devbuf_value(t.x), 0, 0, 77, 1));
}

static void want_itself(copy_case t) {
  devbuf_want(t.y, devbuf_value(t.y));
}

static void want_its_own_view(copy_case t) {
  devbuf_want_close(t.y, devbuf_view_of(t.y), devbuf_equal_values());
}

static void want_a_freed_view(copy_case t) {
  devbuf_buffer *reference = make(NULL, devbuf_view_of(t.x).layout, devbuf_constant(1));
  devbuf_want_close(t.y, devbuf_view_of(reference), devbuf_equal_values());
  devbuf_free(reference);
}

static void want_a_gemm_of_another_buffer(copy_case t) {
  devbuf_want_gemm(t.y, &(devbuf_gemm){1, 0, devbuf_view_of(t.x), devbuf_view_of(t.x),
                                       .d = devbuf_view_of(t.x)});
}

static void fill_an_output(copy_case t) {
  devbuf_want(t.y, devbuf_value(t.x));
  devbuf_fill(devbuf_view_of(t.y), devbuf_constant(0), NULL);
}

static void give_an_output_a_fill(copy_case t) {
  devbuf_case_buffer(t.c, DEVBUF_OUTPUT, devbuf_flat(DEVBUF_F32, 1),
                     &(devbuf_options){.fill = devbuf_constant(0)});
}

static void give_a_bad_role(copy_case t) {
  devbuf_case_buffer(t.c, (devbuf_role)77, devbuf_flat(DEVBUF_F32, 1), NULL);
}

static void give_too_many_rows(copy_case t) {
  const devbuf_layout batch = devbuf_batch(devbuf_row_major(DEVBUF_F32, 4, 5, 5), 20, 2);
  devbuf_set_rows(devbuf_input(t.c, batch, devbuf_constant(1)), AT(4, 77));
}

static void allocate_in_a_trial(copy_case t) {
  devbuf_want(t.y, devbuf_value(t.x));
  assert_true(devbuf_next_trial(t.c));
  assert_null(devbuf_workspace(t.c, 8));
}

static void ask_the_host_after_the_kernel(copy_case t) {
  assert_true(devbuf_next_trial(t.c));
  assert_null(devbuf_want_from_host(t.y, devbuf_equal_values()));
}

#define MISUSE(name, words)                                                                        \
  { #name "_is_refused", name, words }

static const struct {
  const char *name;
  void (*commit)(copy_case t);
  const char *words;
} misuses[] = {MISUSE(want_of_an_input, "\"input 1\""),
               MISUSE(want_twice, "twice"),
               MISUSE(want_no_reference, "reference"),
               MISUSE(want_another_shape, "77"),
               MISUSE(want_itself, ""),
               MISUSE(want_its_own_view, "same"),
               MISUSE(want_a_freed_view, "freed"),
               MISUSE(want_a_gemm_of_another_buffer, "GEMM's D"),
               MISUSE(fill_an_output, "in-out"),
               MISUSE(give_an_output_a_fill, "in-out"),
               MISUSE(give_a_bad_role, "77"),
               MISUSE(give_too_many_rows, "77"),
               MISUSE(allocate_in_a_trial, "trials have begun"),
               MISUSE(ask_the_host_after_the_kernel, "before the first trial")};

TEST_EACH(misuse, misuses) {
  const copy_case t = open_copy(101, usual);
  misuse->commit(t);
  assert_refused_after_running(t, misuse->words);
}

TEST(wanting_something_of_a_plain_buffer_is_reported_by_its_handle) {
  devbuf_want(make("plain", devbuf_flat(DEVBUF_F32, 1), devbuf_constant(0)), devbuf_number(1));
  assert_refused(devbuf_check(device, NULL), DEVBUF_INVALID, "\"plain\" is no buffer of a case");
}

TEST(the_buffers_of_a_case_are_not_the_tests_to_thaw_or_resize) {
  const copy_case t = wanted_copy(usual);
  assert_true(devbuf_next_trial(t.c));
  assert_int_equal(devbuf_thaw(t.x), DEVBUF_INVALID);
  assert_int_equal(devbuf_resize(t.y, devbuf_flat(DEVBUF_F32, 1)), DEVBUF_INVALID);
  assert_int_equal(devbuf_realloc(t.y, devbuf_flat(DEVBUF_F32, 100000)), DEVBUF_INVALID);
  launch_copy(NO_BUG, t.count, devbuf_data(t.x), devbuf_data(t.y));
  run_copy(t, NO_BUG);
  assert_passes(t.c);
}

TEST(freeing_a_buffer_of_a_case_does_nothing) {
  const copy_case t = wanted_copy(usual);
  devbuf_free(t.x);
  assert_int_equal(run_copy(t, NO_BUG), 3);
  assert_passes(t.c);
}

TEST(an_input_is_not_written_once_the_trials_have_begun) {
  const copy_case t = wanted_copy(usual);
  while (devbuf_next_trial(t.c)) {
    const devbuf_view x = devbuf_view_of(t.x);
    assert_refused(devbuf_fill(x, devbuf_constant(0), NULL), DEVBUF_INVALID, "\"input 1\"");
    assert_int_equal(devbuf_set(x, AT(0), &(double){1}), DEVBUF_INVALID);
    assert_int_equal(devbuf_upload(t.x, 0, "1234", 4), DEVBUF_INVALID);
    launch_copy(NO_BUG, t.count, devbuf_data(t.x), devbuf_data(t.y));
  }
  assert_ends(t.c, DEVBUF_INVALID, "same data");
}

TEST(an_inconclusive_output_fails_the_case) {
  const copy_case t = open_copy(101, usual);
  devbuf_want_close(t.y, devbuf_view_of(t.x), devbuf_within(2, 0));
  assert_int_equal(run_copy(t, NO_BUG), 1);
  assert_ends(t.c, DEVBUF_FAILED, "inconclusive");
}

TEST(a_finished_case_gives_its_verdict_and_keeps_its_buffers) {
  const copy_case t = open_copy(101, usual);
  devbuf_want(t.y, devbuf_neg(devbuf_value(t.x)));
  assert_null(devbuf_case_report(t.c));
  run_copy(t, NO_BUG);
  assert_int_equal(devbuf_case_finish(t.c), DEVBUF_FAILED);
  assert_int_equal(devbuf_case_report(t.c)->mismatches, 101);
  assert_ok(devbuf_get(devbuf_view_of(t.y), AT(100), &(double){0}));
  assert_false(devbuf_next_trial(t.c));
  assert_ends(t.c, DEVBUF_FAILED, "101");
}

TEST(a_buffer_that_is_kept_in_place_has_one_address) {
  const copy_case t = wanted_copy(usual);
  void *x = devbuf_data(t.x);
  devbuf_keep_in_place(t.x);
  while (devbuf_next_trial(t.c)) {
    assert_ptr_equal(devbuf_data(t.x), x);
    launch_copy(NO_BUG, t.count, x, devbuf_data(t.y));
  }
  assert_passes(t.c);
}
