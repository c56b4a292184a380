/* Right kernels give right results in the simulator, and wrong ones show. */
#include "probing.h"

#include <stdlib.h>

enum { LAST = PROBE_THREADS - 1 };

static bool is_reversed(void) {
  const char *reverse = getenv("SIM_REVERSE");
  return reverse && *reverse == '1';
}

static int after_waiting(const int *value) {
  assert_hip(hipDeviceSynchronize());
  return *value;
}

TEST(lanes_waves_and_blocks_run_in_the_chosen_order) {
  enum { ALL = 3 * PROBE_THREADS };
  int *order = pinned((1 + ALL) * sizeof *order);
  take_turns(order);
  assert_int_equal(after_waiting(order), ALL);
  for (int i = 0; i < ALL; i++) assert_int_equal(order[1 + i], is_reversed() ? ALL - 1 - i : i);
}

/* Each order catches one direction. */
TEST(a_removed_barrier_is_caught) {
  const int from = is_reversed() ? 0 : LAST, to = LAST - from;
  int *number = pinned(sizeof *number);
  pass_number(number, from, to, true);
  assert_int_equal(after_waiting(number), from);
  pass_number(number, from, to, false);
  assert_int_not_equal(after_waiting(number), from);
}

TEST(an_assumed_wave_size_is_caught) {
  int size;
  assert_hip(hipDeviceGetAttribute(&size, hipDeviceAttributeWarpSize, 0));
  FOR_EACH(int, assumed, 0, 32, 64) {
    int *sum = pinned(sizeof *sum);
    sum_by_waves(sum, assumed);
    assert_int_equal(after_waiting(sum) == PROBE_THREADS * LAST / 2, !assumed || assumed == size);
  }
}

TEST(shared_memory_holds_what_another_kernel_left) {
  int *value = pinned(sizeof *value);
  paint_shared(77);
  read_unwritten_shared(value);
  assert_int_equal(after_waiting(value), 77);
}

TEST(shared_memory_never_holds_what_the_same_kernel_left) {
  int *value = pinned(sizeof *value);
  read_shared_at(value, 1);
  assert_int_equal(after_waiting(value), 0);
  read_unwritten_shared(value);
  assert_int_not_equal(after_waiting(value), 0);
}

TEST(child_splits_at_a_barrier) {
  split_at_barrier(pinned(PROBE_THREADS * sizeof(int)));
  assert_hip(hipDeviceSynchronize());
}

TEST(child_splits_at_shuffles) {
  split_at_shuffles(pinned(PROBE_THREADS * sizeof(int)));
  assert_hip(hipDeviceSynchronize());
}

TEST(divergence_that_is_not_understood_is_fatal) {
  assert_child("", "child_splits_at_a_barrier", "only 100 of 256 threads reach a barrier");
  assert_child("", "child_splits_at_shuffles", "diverged to different cross-lane instructions");
}

TEST(child_launches) {
  int *value = pinned(sizeof *value);
  append_digit(value, 7, NULL);
  assert_int_equal(after_waiting(value), 7);
}

TEST(a_kernel_that_was_not_retargeted_is_fatal) {
  assert_child("", "child_launches", NULL);
  assert_child("SIM_KERNELS=", "child_launches", "lacks the source file");
}

TEST(child_overruns_an_allocation) {
  int *values;
  assert_hip(hipMalloc((void **)&values, 10 * sizeof *values));
  append_digit(values + 10, 1, NULL);
  assert_hip(hipDeviceSynchronize());
}

TEST(child_overruns_shared_memory) {
  read_shared_at(pinned(sizeof(int)), PROBE_THREADS);
  assert_hip(hipDeviceSynchronize());
}

TEST(asan_sees_one_element_too_many) {
  const char *preloaded = getenv("LD_PRELOAD");
  if (!preloaded || !strstr(preloaded, "asan")) skip();
  assert_child("ASAN_OPTIONS=$ASAN_OPTIONS:symbolize=0", "child_overruns_an_allocation",
               "use-after-poison");
  assert_child("ASAN_OPTIONS=$ASAN_OPTIONS:symbolize=0", "child_overruns_shared_memory",
               "global-buffer-overflow");
}

TEST(the_device_libraries_agree_with_the_hosts) {
  enum { POINTS = 2000 };
  double (*const on_host[FUNCTIONS])(double) = {exp, log, erf, tanh, sqrt, cos};
  double *x = pinned(POINTS * sizeof *x), (*y)[FUNCTIONS] = pinned(POINTS * sizeof *y);
  uint64_t random = 1;
  for (int i = 0; i < POINTS; i++)
    x[i] = ldexp(1 + draw(&random, 1 << 30), i % 4 ? -21 - i % 41 : i / 3);
  apply_functions(x, y, POINTS);
  assert_hip(hipDeviceSynchronize());
  for (int i = 0; i < POINTS; i++)
    for (int f = 0; f < FUNCTIONS; f++) {
      note("function %d of %a", f, x[i]);
      assert_near(y[i][f], on_host[f](x[i]), fabs(y[i][f]) * 0x1p-50);
    }
}
