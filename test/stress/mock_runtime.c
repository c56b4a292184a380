/* Stands for a vendor's runtime, which the mock module links against. */
#include <stdlib.h>

const char *mock_runtime_trouble(void) {
  const char *trouble = getenv("MOCK_TROUBLE");
  return trouble ? trouble : "";
}
