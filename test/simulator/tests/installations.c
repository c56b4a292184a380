/* The AMD module under the releases, drivers and programs that users have. The simulator reads its
 * switches once, so each case runs a child. */
#include "probing.h"

#include <stdio.h>
#include <stdlib.h>

/* Prints the outcome of a small test on the default device. */
static void use_gpu(devbuf_guard_page page) {
  devbuf_device *gpu = NULL;
  devbuf_buffer *x = NULL;
  const devbuf_options options = {.guard_page = page};
  double value = 0;
  devbuf_status status = devbuf_open(NULL, &gpu);
  if (!status) status = devbuf_alloc_with(gpu, devbuf_flat(DEVBUF_F32, 9000), &options, &x);
  if (!status) status = devbuf_fill(devbuf_view_of(x), devbuf_constant(3), NULL);
  if (!status) status = devbuf_get(devbuf_view_of(x), AT(8999), &value);
  if (!status) status = devbuf_check(gpu, NULL);
  if (status)
    printf("%s: %s\n", devbuf_status_name(status), devbuf_error());
  else
    printf("%s holds %g\n", devbuf_info(gpu)->name, value);
  devbuf_free(x);
  devbuf_close(gpu);
}

TEST(child_uses_a_gpu) {
  use_gpu(DEVBUF_PAGE_NONE);
}

TEST(child_uses_guard_pages) {
  use_gpu(DEVBUF_PAGE_AFTER);
}

/* $chip is one that the module has code for, and gfx909 an integrated GPU that it has none for. */
static const struct installation {
  const char *name, *switches, *child, *said;
} installations[] = {
    {"wsl_has_no_kfd", "SIM_DRIVER=dxg", "a_gpu", "amd:0 holds 3"},
    {"a_closed_driver_is_named", "SIM_DRIVER=forbidden", "a_gpu", "no permission to open /dev/kfd"},
    {"nodes_of_other_jobs_do_not_count", "SIM_ROCM=5.7 SIM_GPUS=\"!gfx909 $chip\"", "a_gpu",
     "amd:0 holds 3"},
    {"an_override_is_honoured",
     "SIM_ROCM=5.7 SIM_GPUS=gfx909 "
     "HSA_OVERRIDE_GFX_VERSION=$([ $chip = gfx90a ] && echo 9.0.10 || echo 10.3.0)",
     "a_gpu", "amd:0 holds 3"},
    {"an_override_to_a_chip_without_code_does_not_abort",
     "SIM_ROCM=5.7 HSA_OVERRIDE_GFX_VERSION=9.0.9", "a_gpu", "no code for gfx909"},
    {"an_integrated_gpu_does_not_abort_rocm_5", "SIM_ROCM=5.7 SIM_GPUS=\"gfx909 $chip\"", "a_gpu",
     "hide this GPU with ROCR_VISIBLE_DEVICES"},
    /* Under WSL2 nothing is known before the runtime starts, as with a module built on ROCm 6. */
    {"an_integrated_gpu_that_comes_first_is_named", "SIM_DRIVER=dxg SIM_GPUS=\"gfx909 $chip\"",
     "a_gpu", "hide this GPU with ROCR_VISIBLE_DEVICES"},
    {"an_integrated_gpu_that_spoils_the_next_is_named",
     "SIM_DRIVER=dxg SIM_GPUS=\"gfx909 $chip\" DEVBUF_DEVICE=amd:1", "a_gpu",
     "hide that GPU with ROCR_VISIBLE_DEVICES"},
    {"an_integrated_gpu_can_be_hidden",
     "SIM_ROCM=5.7 SIM_GPUS=\"gfx909 $chip\" ROCR_VISIBLE_DEVICES=1", "a_gpu", "amd:0 holds 3"},
    {"guard_pages_are_refused_before_rocm_6_2", "SIM_ROCM=6.1", "guard_pages",
     "unsupported: guard pages"},
    {"guard_pages_work_from_rocm_6_2", "SIM_ROCM=6.2", "guard_pages", "amd:0 holds 3"},
    {"a_late_mapping_is_waited_for", "SIM_LOST_LAUNCHES=7", "guard_pages", "amd:0 holds 3"},
    {"a_mapping_that_loses_stores_is_refused", "SIM_LOST_LAUNCHES=1000", "guard_pages",
     "mapped memory does not hold its data"},
};

TEST_EACH(row, installations) {
  static child run;
  run_child(
      &run,
      "chip=${SIM_GPUS%%%% *}; DEVBUF_TEST_DEVICE=cpu DEVBUF_DEVICE= %s \"$self\" child_uses_%s",
      row->switches, row->child);
  if (run.status != 0) fail_msg("%s", run.output);
  assert_contains(run.output, row->said);
}

/* As if a call of the user's had failed. */
static void leave_error(hipError_t error) {
  int current;
  sim_fail("hipGetDevice", 1, error, false);
  assert_int_equal(hipGetDevice(&current), error);
  sim_stop_failing();
}

static devbuf_view ones(void) {
  return make_view(devbuf_flat(DEVBUF_F32, 2), devbuf_constant(1));
}

TEST(child_carries_on_after_errors_that_are_the_users_business) {
  const devbuf_view x = ones();
  FOR_EACH(hipError_t, error, hipErrorOutOfMemory, hipErrorInvalidValue, hipErrorNotReady,
           hipErrorPeerAccessAlreadyEnabled) {
    leave_error(error);
    const hipError_t left = hipPeekAtLastError();
    assert_values(x, 1, 1);
    assert_ok(devbuf_synchronize(device));
    int version;
    assert_hip(hipRuntimeGetVersion(&version));
    assert_int_equal(hipGetLastError(), version >= 70000000 ? left : hipSuccess);
  }
}

TEST(child_reports_a_failed_launch_or_a_fault_once) {
  const devbuf_view x = ones();
  FOR_EACH(hipError_t, error, hipErrorInvalidConfiguration, hipErrorNoBinaryForGpu,
           hipErrorLaunchOutOfResources, hipErrorIllegalAddress) {
    const devbuf_status status =
        error == hipErrorIllegalAddress ? DEVBUF_DEVICE_LOST : DEVBUF_INVALID;
    leave_error(error);
    assert_refused(devbuf_synchronize(device), status, "earlier");
    assert_contains(devbuf_error(), hipGetErrorString(error));
    assert_values(x, 1, 1);
  }
}

TEST(child_does_not_lose_a_failed_launch_in_a_call_that_cannot_report_it) {
  devbuf_buffer *x;
  assert_ok(devbuf_alloc(device, devbuf_flat(DEVBUF_F32, 2), &x));
  assert_ok(devbuf_synchronize(device));
  leave_error(hipErrorInvalidConfiguration);
  devbuf_free(x);
  assert_refused(devbuf_check(device, NULL), DEVBUF_INVALID, "earlier launch");
  assert_ok(devbuf_check(device, NULL));
}

TEST(child_names_an_invalid_value_and_leaves_no_error_of_its_own) {
  const devbuf_view x = ones();
  assert_ok(devbuf_synchronize(device));
  sim_fail("hipStreamSynchronize", 1, hipErrorInvalidValue, false);
  assert_refused(devbuf_synchronize(device), DEVBUF_INVALID,
                 hipGetErrorString(hipErrorInvalidValue));
  assert_hip(hipPeekAtLastError());
  assert_lacks(devbuf_error(), "lost");
  assert_values(x, 1, 1);
}

TEST(child_refuses_a_stream_under_capture_and_leaves_the_capture_whole) {
  const devbuf_view x = ones();
  hipStream_t stream;
  hipGraph_t graph;
  assert_hip(hipStreamCreate(&stream));
  assert_ok(devbuf_set_stream(device, stream));
  assert_hip(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  assert_refused(devbuf_fill(x, devbuf_constant(2), NULL), DEVBUF_INVALID, "being captured");
  assert_refused(devbuf_synchronize(device), DEVBUF_INVALID, "being captured");
  assert_hip(hipStreamEndCapture(stream, &graph));
  assert_values(x, 1, 1);
  assert_ok(devbuf_set_stream(device, NULL));
  assert_hip(hipStreamDestroy(stream));
}

TEST(child_adds_one_call_to_a_wait) {
  const long before = sim_calls(NULL);
  assert_ok(devbuf_synchronize(device));
  assert_int_equal(sim_calls(NULL) - before, 2);
}

static long launches(void) {
  return sim_calls("hipLaunchKernel");
}

TEST(a_small_trial_takes_one_launch_to_prepare_and_one_to_judge) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_F16, 1000);
  const devbuf_view want = make_view(layout, devbuf_constant(1));
  /* The first case maps memory, and launches kernels to test that. */
  for (int is_pooled = 0; is_pooled < 2; is_pooled++) {
    const long before = launches();
    devbuf_case *c = devbuf_case_open(device, 1);
    devbuf_input(c, layout, devbuf_uniform(-1, 1));
    devbuf_input(c, layout, devbuf_normal(0, 1));
    devbuf_want_close(devbuf_in_out(c, layout, devbuf_constant(1)), want, devbuf_equal_values());
    for (int done = 0; devbuf_next_trial(c); done++)
      if (is_pooled) assert_int_equal(launches() - before, 2 * done + 1);
    assert_ok(devbuf_case_close(c));
    if (is_pooled) assert_int_equal(launches() - before, 6);
  }
}

TEST(a_tolerance_is_scaled_to_tiny_values_in_one_pass) {
  FOR_EACH(devbuf_type, precise, DEVBUF_F32, DEVBUF_F64) {
    const devbuf_view want = fixed_view(devbuf_flat(precise, 1000), devbuf_uniform(-1e-3, 1e-3)),
                      got = blank_view(devbuf_flat(DEVBUF_BF16, 1000));
    assert_ok(devbuf_copy(got, want));
    const devbuf_tolerance usual = devbuf_tolerance_for(DEVBUF_BF16);
    devbuf_report report;
    const long before = launches();
    assert_ok(devbuf_compare(got, want, usual, &report));
    assert_int_equal(launches() - before, 1);
    assert_int_equal(report.verdict, DEVBUF_PASS);
    assert_true(report.tolerance.atol < usual.atol / 100);
  }
}

/* ROCm 7 keeps an error on the record until it is read. Earlier releases keep the last call's. */
static const struct program {
  const char *name;
} programs[] = {
    {"carries_on_after_errors_that_are_the_users_business"},
    {"reports_a_failed_launch_or_a_fault_once"},
    {"does_not_lose_a_failed_launch_in_a_call_that_cannot_report_it"},
    {"names_an_invalid_value_and_leaves_no_error_of_its_own"},
    {"refuses_a_stream_under_capture_and_leaves_the_capture_whole"},
    {"adds_one_call_to_a_wait"},
};

TEST_EACH(row, programs) {
  static child run;
  FOR_EACH(int, release, 6, 7) {
    run_child(&run, "SIM_GPUS=${SIM_GPUS%%%% *} SIM_ROCM=%d.2 DEVBUF_POOL=0 \"$self\" child_%s",
              release, row->name);
    if (run.status != 0) fail_msg("on ROCm %d:\n%s", release, run.output);
  }
}
