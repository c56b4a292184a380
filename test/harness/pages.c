/* Guard pages, and the device that a fault leaves behind. Each fault is in a child process. */
#include "harness.h"

#include <stdio.h>

static const devbuf_options page_after = {"paged", .guard_page = DEVBUF_PAGE_AFTER};

static void skip_without_guard_pages(void) {
  devbuf_buffer *probe = NULL;
  const devbuf_status status =
      devbuf_alloc_with(device, devbuf_flat(DEVBUF_U8, 1), &page_after, &probe);
  devbuf_free(probe);
  if (status == DEVBUF_UNSUPPORTED && on_gpu()) skip();
  assert_ok(status);
}

TEST(a_page_lies_right_beside_the_elements) {
  skip_without_guard_pages();
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 1001);
  devbuf_options options = page_after;
  assert_int_equal(((uintptr_t)devbuf_data(make_with(layout, options)) + 4004) % 4096, 0);
  options.alignment = 64;
  assert_int_equal(((uintptr_t)devbuf_data(make_with(layout, options)) + 4032) % 4096, 0);
  options.guard_page = DEVBUF_PAGE_BEFORE;
  assert_int_equal((uintptr_t)devbuf_data(make_with(layout, options)) % 4096, 0);
}

TEST(the_other_side_keeps_its_guard_zone) {
  skip_without_guard_pages();
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 1001);
  stray_write(make_with(layout, page_after), -4, 4);
  only_damage("paged", DEVBUF_FRONT_GUARD);
  stray_write(make_with(layout, (devbuf_options){"paged", .guard_page = DEVBUF_PAGE_BEFORE}), 4004,
              4);
  only_damage("paged", DEVBUF_REAR_GUARD);
}

TEST(devbuf_itself_stays_off_the_page) {
  skip_without_guard_pages();
  FOR_EACH_TYPE(type) {
    const devbuf_options options[] = {
        {.fill = devbuf_random_bits(), .guard_page = DEVBUF_PAGE_AFTER},
        {.guard_page = type % 2 ? DEVBUF_PAGE_AFTER : DEVBUF_PAGE_BEFORE}};
    devbuf_buffer *x = make_with(devbuf_row_major(type, 33, 67, 67), options[0]);
    devbuf_buffer *y = make_with(devbuf_column_major(type, 33, 67, 33), options[1]);
    assert_ok(devbuf_freeze(x));
    assert_ok(devbuf_copy(devbuf_view_of(y), devbuf_view_of(x)));
    const devbuf_view alike = devbuf_view_of(make_with(devbuf_view_of(x).layout, options[1]));
    assert_ok(devbuf_copy(alike, devbuf_view_of(x)));
    assert_int_equal(compare(devbuf_view_of(y), devbuf_view_of(x), devbuf_equal_bits()).mismatches,
                     0);
    assert_int_equal(compare(alike, devbuf_view_of(x), devbuf_equal_bits()).mismatches, 0);
    assert_intact();
    devbuf_free(x);
    devbuf_free(y);
  }
}

TEST(guard_pages_let_right_kernels_pass) {
  skip_without_guard_pages();
  static child run;
  for (int i = 0; i < 2; i++) {
    run_child(&run, "DEVBUF_GUARD_PAGES=%s \"$self\" 'right_*'", i ? "after" : "before");
    if (run.status != 0) fail_msg("%s", run.output);
  }
}

TEST(a_misspelt_variable_is_an_error) {
  static child run;
  run_child(&run, "DEVBUF_GUARD_PAGES=afetr \"$self\" right_copy");
  assert_int_not_equal(run.status, 0);
  assert_contains(run.output, "DEVBUF_GUARD_PAGES");
  assert_contains(run.output, "afetr");
}

static void assert_faults(const char *side, const char *test) {
  skip_without_guard_pages();
  static child run;
  run_child(&run, "DEVBUF_GUARD_PAGES=%s \"$self\" %s", side, test);
  assert_int_not_equal(run.status, 0);
  assert_contains(run.output, !on_gpu() ? "Segmentation fault"
                              : devbuf_info(device)->vendor == DEVBUF_NVIDIA
                                  ? "illegal memory access"
                                  : "emory access");
}

TEST(fault_on_a_dropped_read_past_the_end) {
  assert_faults("after", "unseen_copy_prefetches_past_the_end");
}

TEST(fault_on_a_dropped_read_before_the_start) {
  assert_faults("before", "unseen_difference_loads_before_the_start");
}

TEST(child_loses_the_device) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 1000);
  devbuf_buffer *x = make("x", layout, devbuf_constant(1)), *y;
  const devbuf_view view = devbuf_view_of(x), want = twin_of(view);
  devbuf_report report;
  devbuf_digest digest;
  float value;
  launch_copy(NO_BUG, 1000, NULL, devbuf_data(x));
  assert_int_equal(devbuf_compare(view, want, devbuf_equal_values(), &report), DEVBUF_DEVICE_LOST);
  printf("%s\n", devbuf_error());
  assert_int_equal(devbuf_synchronize(device), DEVBUF_DEVICE_LOST);
  assert_int_equal(devbuf_check(device, NULL), DEVBUF_DEVICE_LOST);
  assert_int_equal(devbuf_fill(view, devbuf_constant(2), NULL), DEVBUF_DEVICE_LOST);
  assert_int_equal(devbuf_digest_of(view, &digest), DEVBUF_DEVICE_LOST);
  assert_int_equal(devbuf_download(&value, x, 0, sizeof value), DEVBUF_DEVICE_LOST);
  assert_int_equal(devbuf_alloc(device, layout, &y), DEVBUF_DEVICE_LOST);
  devbuf_free(x);
  assert_int_equal(devbuf_close(device), DEVBUF_DEVICE_LOST);
  device = NULL;
}

/* A fault ends the process on the CPU, and on AMD before ROCm 7. */
TEST(fault_in_a_users_kernel_loses_the_device) {
  if (!on_gpu()) skip();
  static child run;
  run_child(&run, "timeout 60 \"$self\" child_loses_the_device");
  const bool aborted =
      devbuf_info(device)->vendor == DEVBUF_AMD && strstr(run.output, "Memory access fault");
  if (run.status != 0 && !aborted) fail_msg("%s", run.output);
}
