/* Any call of the runtime may fail. The real module then gives an error or the right answer, and
 * works again afterwards. */
#include "probing.h"

#include <stdio.h>

enum { ROWS = 37, COLUMNS = 50 };

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const devbuf_status tried = (call);                                                            \
    if (tried) return tried;                                                                       \
  } while (0)

/* Each answer that it is given must be right. */
static devbuf_status use(devbuf_device *gpu, devbuf_buffer **got, devbuf_buffer **want) {
  static int sent[ROWS * COLUMNS], received[ROWS * COLUMNS];
  for (int i = 0; i < COUNT(sent); i++) sent[i] = i, received[i] = -1;
  sent[700]++;
  const devbuf_layout rows = devbuf_row_major(DEVBUF_S32, ROWS, COLUMNS, COLUMNS),
                      columns = devbuf_column_major(DEVBUF_S32, ROWS, COLUMNS, ROWS + 3);
  const devbuf_options paged = {.fill = devbuf_sequence(0, 1), .guard_page = DEVBUF_PAGE_AFTER};
  TRY(devbuf_alloc(gpu, columns, got));
  TRY(devbuf_alloc_with(gpu, rows, &paged, want));
  TRY(devbuf_freeze(*want));
  TRY(devbuf_copy(devbuf_view_of(*got), devbuf_wrap_host(sent, rows)));
  devbuf_report report;
  TRY(devbuf_compare(devbuf_view_of(*got), devbuf_view_of(*want), devbuf_equal_values(), &report));
  assert_int_equal(report.mismatches, 1);
  TRY(devbuf_copy(devbuf_wrap_host(received, rows), devbuf_view_of(*got)));
  assert_memory_equal(received, sent, sizeof sent);
  return devbuf_check(gpu, NULL);
}

/* Ends with empty pools, so that the next round allocates again. */
static devbuf_status open_and_use(void) {
  devbuf_device *gpu;
  TRY(devbuf_open("amd", &gpu));
  devbuf_buffer *got = NULL, *want = NULL;
  const devbuf_status used = use(gpu, &got, &want);
  devbuf_free(got);
  devbuf_free(want);
  const devbuf_status closed = devbuf_close(gpu), trimmed = devbuf_trim(device);
  return used ? used : closed ? closed : trimmed;
}

static void fail_each_call(hipError_t error, bool lasting) {
  for (int nth = 1, failed = 1; failed; nth++) {
    note("error %d from call %d%s", error, nth, lasting ? " on" : "");
    sim_fail(NULL, nth, error, lasting);
    const devbuf_status status = open_and_use();
    failed = sim_stop_failing();
    if (!failed) assert_true(status == DEVBUF_OK && nth > 20);
    if (status == DEVBUF_DAMAGED) fail_msg("a false alarm: %s", devbuf_error());
    assert_hip(hipDeviceSynchronize());
    assert_ok(open_and_use());
  }
}

TEST(any_call_may_run_out_of_memory) {
  fail_each_call(hipErrorOutOfMemory, false);
}

TEST(all_calls_may_fail_from_any_point) {
  fail_each_call(hipErrorUnknown, true);
}

typedef struct trouble {
  const char *name, *variables, *device, *said;
} trouble;

static const trouble troubles[] = {
    {"an_old_driver_is_named", "SIM_FAIL=hipGetDeviceCount:1:35", "amd", "driver version"},
    {"an_absent_gpu_is_an_error_when_named", "SIM_GPUS=", "amd", "no device \"amd\""},
    {"a_gpu_without_code_is_not_replaced_by_the_cpu", "SIM_GPUS=gfx803", "", "no code for gfx803"},
    {"a_gpu_that_does_not_open_is_not_replaced_by_the_cpu", "SIM_FAIL=hipHostMalloc:1:2", "",
     "out of memory"},
};

TEST(child_cannot_open_the_default_device) {
  devbuf_device *gpu = NULL;
  assert_int_not_equal(devbuf_open(NULL, &gpu), DEVBUF_OK);
  assert_null(gpu);
  puts(devbuf_error());
}

TEST_EACH(row, troubles) {
  static child run;
  run_child(&run,
            "%s DEVBUF_TEST_DEVICE=cpu DEVBUF_DEVICE=%s \"$self\" "
            "child_cannot_open_the_default_device",
            row->variables, row->device);
  if (run.status != 0) fail_msg("%s", run.output);
  assert_contains(run.output, row->said);
}
