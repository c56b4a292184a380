/* Tests that end badly on purpose, for assertions.c to watch. failing_gtest.cpp has the same. */
#include <devbuf/cmocka.h>

#define ANNOUNCE(line) printf("blame %s:%d\n", __FILE__, line)

static devbuf_buffer *matrix(devbuf_device *cpu, double value) {
  const devbuf_options options = {"100%s%n", .fill = devbuf_constant(value)};
  devbuf_buffer *buffer;
  assert_devbuf_ok(
      devbuf_alloc_with(cpu, devbuf_row_major(DEVBUF_F32, 64, 64, 64), &options, &buffer));
  return buffer;
}

static devbuf_view view(devbuf_device *cpu, double value) {
  return devbuf_view_of(matrix(cpu, value));
}

static void overrun(devbuf_buffer *buffer) {
  ((float *)devbuf_data(buffer))[64 * 64] = 0;
}

DEVBUF_TEST(passes, cpu) {
  devbuf_buffer *x = matrix(cpu, 1), *y = matrix(cpu, 1);
  for (int i = 0; i < 2; i++) assert_devbuf_identical(devbuf_view_of(x), devbuf_view_of(y));
  assert_devbuf_intact(cpu);
  devbuf_free(x);
  devbuf_free(y);
}

DEVBUF_TEST(mismatches, cpu) {
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_close(view(cpu, 5 % 3), view(cpu, 1), (devbuf_tolerance){.atol = 0.5, .rtol = 0});
  puts("went on");
}

DEVBUF_TEST(fails_at_the_third_try, cpu) {
  for (int i = 0; i < 3; i++) assert_devbuf_equal(view(cpu, i == 2), view(cpu, 0));
}

DEVBUF_TEST(is_inconclusive, cpu) {
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_close(view(cpu, 0), view(cpu, 1e-6), devbuf_within(0.01, 0));
}

DEVBUF_TEST(multiplies_wrongly, cpu) {
  ANNOUNCE(__LINE__ + 3);
  const devbuf_view ones = view(cpu, 1);
  assert_devbuf_gemm(&(devbuf_gemm){.alpha = 1, .a = ones, .b = ones, .d = view(cpu, 64)});
  assert_devbuf_gemm(&(devbuf_gemm){.alpha = 1, .a = ones, .b = ones, .d = view(cpu, 63)});
}

DEVBUF_TEST(compares_with_itself, cpu) {
  const devbuf_view x = view(cpu, 1);
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_equal(x, x);
}

DEVBUF_TEST(uses_a_freed_reference, cpu) {
  devbuf_buffer *reference = matrix(cpu, 1);
  const devbuf_view want = devbuf_view_of(reference);
  devbuf_free(reference);
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_equal(view(cpu, 2), want);
}

DEVBUF_TEST(overflows, cpu) {
  const devbuf_view huge = view(cpu, 1e30);
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_gemm(&(devbuf_gemm){.alpha = 1, .a = huge, .b = huge, .d = view(cpu, INFINITY)});
}

DEVBUF_TEST(forgets_alpha, cpu) {
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_gemm(&(devbuf_gemm){.a = view(cpu, 1), .b = view(cpu, 1), .d = view(cpu, 0)});
}

DEVBUF_TEST(frees_twice, cpu) {
  ANNOUNCE(__LINE__ - 1);
  devbuf_buffer *x = matrix(cpu, 1);
  devbuf_free(x);
  devbuf_free(x);
}

DEVBUF_TEST(is_refused, cpu) {
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_equal(view(cpu, 1), devbuf_slice(view(cpu, 1), 0, 0, 63, 1));
}

DEVBUF_TEST(finds_damage, cpu) {
  overrun(matrix(cpu, 1));
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_intact(cpu);
}

DEVBUF_TEST(leaves_damage, cpu) {
  ANNOUNCE(__LINE__ - 1);
  devbuf_buffer *y = matrix(cpu, 1);
  overrun(y);
  devbuf_free(y);
}

DEVBUF_TEST(leaks, cpu) {
  ANNOUNCE(__LINE__ - 1);
  matrix(cpu, 1);
}

DEVBUF_TEST(fails_and_leaves_damage, cpu) {
  overrun(matrix(cpu, 1));
  fail();
}

DEVBUF_TEST(does_not_fit, cpu) {
  devbuf_buffer *y = matrix(cpu, 1);
  devbuf_fit_or_skip(devbuf_alloc(cpu, devbuf_flat(DEVBUF_F32, INT64_C(1) << 50), &y));
  puts("went on");
}

DEVBUF_TEST(allocates_badly, cpu) {
  devbuf_buffer *y;
  ANNOUNCE(__LINE__ + 1);
  devbuf_fit_or_skip(devbuf_alloc(cpu, devbuf_flat(DEVBUF_F32, -77), &y));
}

/* Copies the first `count` of 9 elements. */
static devbuf_case *copying(devbuf_device *cpu, int count) {
  devbuf_case *c = devbuf_case_open(cpu, 1);
  devbuf_buffer *x = devbuf_input(c, devbuf_flat(DEVBUF_F32, 9), devbuf_uniform(1, 2));
  devbuf_buffer *y = devbuf_output(c, devbuf_flat(DEVBUF_F32, 9));
  devbuf_want(y, devbuf_value(x));
  while (devbuf_next_trial(c)) memcpy(devbuf_data(y), devbuf_data(x), count * sizeof(float));
  return c;
}

DEVBUF_TEST(case_passes, cpu) {
  copying(cpu, 9);
  assert_devbuf_ok(devbuf_case_close(copying(cpu, 9)));
}

DEVBUF_TEST(case_is_left_wrong, cpu) {
  ANNOUNCE(__LINE__ - 1);
  copying(cpu, 8);
}

DEVBUF_TEST(case_is_closed_wrong, cpu) {
  ANNOUNCE(__LINE__ + 1);
  assert_devbuf_ok(devbuf_case_close(copying(cpu, 8)));
  puts("went on");
}

DEVBUF_TEST(case_runs_no_trial, cpu) {
  ANNOUNCE(__LINE__ - 1);
  devbuf_case_open(cpu, 1);
}

DEVBUF_TEST(case_is_cut_short, cpu) {
  devbuf_case *c = devbuf_case_open(cpu, 1);
  devbuf_want_anything(devbuf_output(c, devbuf_flat(DEVBUF_F32, 9)));
  while (devbuf_next_trial(c)) fail();
}

DEVBUF_TEST(case_does_not_fit, cpu) {
  devbuf_case *c = devbuf_case_open(cpu, 1);
  devbuf_want_anything(devbuf_output(c, devbuf_flat(DEVBUF_F32, INT64_C(1) << 50)));
  while (devbuf_next_trial(c)) puts("went on");
}

DEVBUF_TEST(case_does_not_fit_after_a_wrong_one, cpu) {
  copying(cpu, 8);
  devbuf_workspace(devbuf_case_open(cpu, 1), INT64_C(1) << 50);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      devbuf_unit_test(passes),
      devbuf_unit_test(mismatches),
      devbuf_unit_test(is_inconclusive),
      devbuf_unit_test(compares_with_itself),
      devbuf_unit_test(uses_a_freed_reference),
      devbuf_unit_test(overflows),
      devbuf_unit_test(forgets_alpha),
      devbuf_unit_test(frees_twice),
      devbuf_unit_test(case_passes),
      devbuf_unit_test(case_is_left_wrong),
      devbuf_unit_test(case_is_closed_wrong),
      devbuf_unit_test(case_runs_no_trial),
      devbuf_unit_test(case_is_cut_short),
      devbuf_unit_test(case_does_not_fit),
      devbuf_unit_test(case_does_not_fit_after_a_wrong_one),
      devbuf_unit_test(is_refused),
      devbuf_unit_test(finds_damage),
      devbuf_unit_test(leaves_damage),
      devbuf_unit_test(leaks),
      devbuf_unit_test(fails_and_leaves_damage),
      devbuf_unit_test(does_not_fit),
      devbuf_unit_test(allocates_badly),
      devbuf_unit_test(multiplies_wrongly),
      devbuf_unit_test(fails_at_the_third_try),
  };
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
