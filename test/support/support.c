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
