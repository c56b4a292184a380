/* The simulated runtime keeps HIP's promises, and no more. */
#include "probing.h"

#include <stdlib.h>

static hipStream_t new_stream(unsigned flags) {
  hipStream_t stream;
  assert_hip(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

static int *digits(void) {
  assert_hip(hipDeviceSynchronize());
  return pinned(sizeof(int));
}

TEST(a_removed_wait_is_caught) {
  int *value = digits();
  append_digit(value, 1, NULL);
  append_digit(value, 2, NULL);
  assert_int_equal(*value, 0);
  assert_int_equal(sim_pending(), 2);
  assert_hip(hipStreamSynchronize(NULL));
  assert_int_equal(*value, 12);
}

TEST(blocking_streams_keep_in_order_with_the_null_stream_alone) {
  int *value = digits();
  hipStream_t first = new_stream(hipStreamDefault), second = new_stream(hipStreamDefault);
  append_digit(value, 1, first);
  append_digit(value, 2, NULL);
  append_digit(value, 4, first);
  append_digit(value, 3, second);
  assert_hip(hipStreamSynchronize(second));
  assert_int_equal(*value, 123);
  assert_hip(hipStreamSynchronize(NULL));
  assert_int_equal(*value, 1234);
}

TEST(no_other_stream_waits_for_a_non_blocking_one) {
  int *value = digits();
  hipStream_t apart = new_stream(hipStreamNonBlocking);
  append_digit(value, 2, apart);
  append_digit(value, 1, NULL);
  assert_hip(hipStreamSynchronize(NULL));
  assert_int_equal(*value, 1);
  append_digit(value, 3, NULL);
  assert_hip(hipStreamSynchronize(apart));
  assert_int_equal(*value, 12);
  assert_hip(hipDeviceSynchronize());
}

TEST(only_an_event_orders_a_non_blocking_stream) {
  hipEvent_t event;
  assert_hip(hipEventCreate(&event));
  FOR_EACH(bool, ordered, false, true) {
    int *value = digits();
    hipStream_t apart = new_stream(hipStreamNonBlocking);
    append_digit(value, 1, NULL);
    assert_hip(hipEventRecord(event, NULL));
    if (ordered) assert_hip(hipStreamWaitEvent(apart, event, 0));
    append_digit(value, 2, apart);
    assert_hip(hipDeviceSynchronize());
    assert_int_equal(*value, ordered ? 12 : 21);
  }
  assert_hip(hipEventDestroy(event));
}

TEST(a_wait_for_one_gpu_leaves_the_other_alone) {
  int *value = digits();
  append_digit(value, 2, NULL);
  assert_hip(hipSetDevice(1));
  append_digit(value, 1, NULL);
  assert_hip(hipDeviceSynchronize());
  assert_hip(hipSetDevice(0));
  assert_int_equal(*value, 1);
  assert_hip(hipDeviceSynchronize());
  assert_int_equal(*value, 12);
}

/* Leaves 5 in new memory of the first GPU, by a kernel on the given one. */
static int *five_from(int gpu) {
  int *value;
  assert_hip(hipMalloc((void **)&value, sizeof *value));
  assert_hip(hipMemset(value, 0, sizeof *value));
  assert_hip(hipDeviceSynchronize());
  assert_hip(hipSetDevice(gpu));
  append_digit(value, 5, NULL);
  return value;
}

TEST(a_copy_reaches_device_memory) {
  int five = 0;
  assert_hip(hipMemcpy(&five, five_from(0), sizeof five, hipMemcpyDeviceToHost));
  assert_int_equal(five, 5);
}

TEST(child_reads_device_memory) {
  const int *value = five_from(0);
  assert_hip(hipDeviceSynchronize());
  assert_int_equal(*value, 5);
}

TEST(the_host_cannot_touch_device_memory) {
  assert_child("", "child_reads_device_memory", "Segmentation fault");
}

TEST(child_writes_to_the_other_gpu) {
  int count;
  five_from(1);
  assert_int_equal(hipDeviceSynchronize(), hipErrorIllegalAddress);
  assert_int_equal(hipGetLastError(), hipErrorIllegalAddress);
  assert_int_equal(hipGetDeviceCount(&count), hipErrorIllegalAddress);
  _Exit(0);
}

TEST(a_fault_aborts_before_rocm_7_and_then_is_lasting) {
  assert_child("SIM_ROCM=6.4", "child_writes_to_the_other_gpu", "Memory access fault");
  assert_child("SIM_ROCM=7.0", "child_writes_to_the_other_gpu", NULL);
}

TEST(child_keeps_an_error_past_a_success) {
  assert_int_equal(hipSetDevice(2), hipErrorInvalidDevice);
  assert_int_equal(hipPeekAtLastError(), hipErrorInvalidDevice);
  assert_hip(hipSetDevice(0));
  if (hipGetLastError() == hipSuccess) fail_msg("%s", "the error was wiped");
  assert_hip(hipGetLastError());
}

TEST(a_success_wipes_the_last_error_only_before_rocm_7) {
  assert_child("SIM_ROCM=6.4", "child_keeps_an_error_past_a_success", "was wiped");
  assert_child("SIM_ROCM=7.0", "child_keeps_an_error_past_a_success", NULL);
}

TEST(the_chosen_call_fails_once_or_for_good) {
  int gpu;
  FOR_EACH(bool, lasting, false, true) {
    sim_fail("hipGetDevice", 2, hipErrorUnknown, lasting);
    assert_hip(hipGetDevice(&gpu));
    assert_hip(hipSetDevice(gpu));
    assert_int_equal(hipGetDevice(&gpu), hipErrorUnknown);
    assert_int_equal(hipGetDevice(&gpu), lasting ? hipErrorUnknown : hipSuccess);
    assert_int_equal(sim_stop_failing(), 1 + lasting);
  }
  (void)hipGetLastError();
}

TEST(a_mapping_is_out_of_reach_until_access_is_set) {
  assert_child("ACCESS=1", "child_uses_a_mapping", NULL);
  assert_child("", "child_uses_a_mapping", "Memory access fault");
}

TEST(child_uses_a_mapping) {
  enum { PAGE = 4096 };
  const hipMemAllocationProp kind = {.type = hipMemAllocationTypePinned,
                                     .location = {hipMemLocationTypeDevice, 0}};
  const hipMemAccessDesc access = {kind.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t memory;
  void *start;
  assert_hip(hipMemAddressReserve(&start, PAGE, 0, NULL, 0));
  assert_hip(hipMemCreate(&memory, PAGE, &kind, 0));
  assert_hip(hipMemMap(start, PAGE, 0, memory, 0));
  if (getenv("ACCESS")) assert_hip(hipMemSetAccess(start, PAGE, &access, 1));
  append_digit(start, 1, NULL);
  assert_hip(hipDeviceSynchronize());
  assert_hip(hipMemUnmap(start, PAGE));
  assert_hip(hipMemRelease(memory));
  assert_hip(hipMemAddressFree(start, PAGE));
}
