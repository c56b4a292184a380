#include "support.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_present(const char *name) {
  devbuf_device_info devices[64];
  const int count = devbuf_enumerate(devices, COUNT(devices));
  for (int i = 0; i < count && i < COUNT(devices); i++)
    if (strncmp(devices[i].name, name, strlen(name)) == 0) return true;
  return false;
}

devbuf_device *open_test_device(void) {
  const char *name = getenv("DEVBUF_TEST_DEVICE");
  devbuf_device *device;
  if (devbuf_open(name, &device) == DEVBUF_OK) return device;
  fprintf(stderr, "%s\n", devbuf_error());
  exit(name && !is_present(name) ? 77 : 1);
}

devbuf_usage usage_of(devbuf_device *handle) {
  devbuf_usage usage;
  assert_ok(devbuf_memory_usage(handle, &usage));
  return usage;
}

devbuf_digest digest_of(devbuf_view view) {
  devbuf_digest digest;
  assert_ok(devbuf_digest_of(view, &digest));
  return digest;
}

void assert_same_bits(devbuf_view got, devbuf_view want) {
  const devbuf_digest first = digest_of(got), second = digest_of(want);
  if (memcmp(&first, &second, sizeof first) != 0)
    fail_msg("the digests differ, for %s of rank %d", devbuf_type_name(want.layout.type),
             want.layout.rank);
}
