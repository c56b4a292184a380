#include "fixture.h"

#include <devbuf/cmocka.h>

DEVBUF_TEST_WITH_STATE(with_buffers, gpu, state) {
  const fixture_case *work = *state;
  const devbuf_layout layout = work->want.layout;
  devbuf_rng rng = {.seed = work->seed};
  devbuf_buffer *a, *b, *c, *d;
  assert_devbuf_ok(devbuf_alloc_filled(gpu, layout, work->pattern, &rng, &c));
  assert_devbuf_ok(devbuf_alloc_filled(gpu, layout, work->pattern, &rng, &a));
  assert_devbuf_ok(devbuf_alloc_filled(gpu, layout, work->pattern, &rng, &b));
  assert_devbuf_ok(devbuf_alloc(gpu, layout, &d));
  if (work->frozen) {
    assert_devbuf_ok(devbuf_freeze(a));
    assert_devbuf_ok(devbuf_freeze(b));
  }
  if (work->pointers)
    assert_true(devbuf_data(a) && devbuf_data(b) && devbuf_data(c) && devbuf_data(d));
  assert_devbuf_close(devbuf_view_of(c), work->want, work->tolerance);
  devbuf_free(a);
  devbuf_free(b);
  devbuf_free(c);
  devbuf_free(d);
}

DEVBUF_TEST_WITH_STATE(with_trials, gpu, state) {
  const fixture_case *work = *state;
  const devbuf_layout layout = work->want.layout;
  devbuf_case *test =
      devbuf_case_open_with(gpu, work->seed, &(devbuf_case_options){.trials = work->trials});
  devbuf_buffer *c = devbuf_in_out(test, layout, work->pattern);
  devbuf_buffer *a = devbuf_input(test, layout, work->pattern);
  devbuf_buffer *b = devbuf_input(test, layout, work->pattern);
  devbuf_buffer *d = devbuf_output(test, layout);
  devbuf_want_close(c, work->want, work->tolerance);
  devbuf_want_anything(d);
  while (devbuf_next_trial(test))
    assert_true(devbuf_data(a) && devbuf_data(b) && devbuf_data(c) && devbuf_data(d));
}

static void timed_case(void **state) {
  fixture_case *work = *state;
  const double start = now();
  (work->trials ? with_trials : with_buffers)(state);
  work->seconds = now() - start;
}

bool run_in_cmocka(fixture_case *c) {
  struct CMUnitTest tests[] = {devbuf_unit_test(timed_case)};
  tests->initial_state = c;
  return cmocka_run_group_tests(tests, NULL, NULL) == 0;
}
