/* The real module fails when a barrier or a wait is taken out, or a wave size is assumed. The build
 * makes the mutants from the IR of the digest's kernels. */
#include "probing.h"

#include <stdlib.h>

static devbuf_digest digest_on(devbuf_device *handle) {
  const devbuf_options options = {.fill = devbuf_sequence(1, 1)};
  const devbuf_buffer *numbers = make_on(handle, devbuf_flat(DEVBUF_S32, 100000), options);
  devbuf_digest digest;
  if (getenv("WITHOUT_WAITS")) sim_fail("hip*Synchronize", 1, hipSuccess, true);
  assert_ok(devbuf_digest_of(devbuf_view_of(numbers), &digest));
  sim_stop_failing();
  return digest;
}

TEST(child_digests) {
  const devbuf_digest got = digest_on(device), want = digest_on(cpu_handle());
  if (memcmp(&got, &want, sizeof got) != 0) fail_msg("%s", "the digest is wrong");
}

TEST(the_module_as_it_is_passes) {
  assert_child("", "child_digests", NULL);
}

TEST(the_module_without_a_barrier_fails) {
  assert_child("SIM_REVERSE=0 SIM_KERNELS=$SIM_KERNELS:$without_barriers", "child_digests",
               "the digest is wrong");
}

TEST(the_module_without_a_wait_fails) {
  assert_child("WITHOUT_WAITS=1", "child_digests", "the digest is wrong");
}

TEST(the_module_fails_in_waves_of_a_size_that_it_did_not_expect) {
  assert_child("SIM_KERNELS=$SIM_KERNELS:$in_other_waves", "child_digests", "the digest is wrong");
}

TEST(an_unknown_intrinsic_is_fatal) {
  assert_child("SIM_KERNELS=$SIM_KERNELS:$with_unknown_intrinsic", "child_digests",
               "undefined symbol: amdgcn_s_getreg");
}
