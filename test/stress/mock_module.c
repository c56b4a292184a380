/* A GPU module from another release, which a real module cannot play. */
#include "job/backend.h"

const char *mock_runtime_version(void);

const backend *MODULE_ENTRY(error_sink *sink) {
  (void)sink;
  static backend mock;
  mock.version = mock_runtime_version();
  return &mock;
}
