/* A GPU module that never opens a device, for the reason in MOCK_TROUBLE. */
#include "job/backend.h"

#include <stdio.h>
#include <string.h>

const char *mock_runtime_trouble(void);

static error_sink *complain;

static bool has(const char *trouble) {
  return strcmp(mock_runtime_trouble(), trouble) == 0;
}

static devbuf_status enumerate(devbuf_device_info *devices, int capacity, int *count) {
  if (has("driver")) {
    complain("the mock driver is too old");
    return DEVBUF_UNAVAILABLE;
  }
  *count = !has("absent");
  if (capacity && has("code"))
    snprintf(devices->problem, sizeof devices->problem, "no code for the mock card");
  return DEVBUF_OK;
}

static devbuf_status refuse(int index, queue **q) {
  (void)index, (void)q;
  complain("the mock card is busy");
  return DEVBUF_UNAVAILABLE;
}

const backend *MODULE_ENTRY(error_sink *sink) {
  static backend mock = {DEVBUF_VERSION, enumerate, refuse};
  if (has("version")) mock.version = "0.0.77";
  complain = sink;
  return &mock;
}
