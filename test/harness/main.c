#include "harness.h"

int main(int argc, char **argv) {
  setenv("DEVBUF_TEST_DEVICE", KERNEL_DEVICE, 0);
  devbuf_device *chosen = open_test_device();
  const devbuf_device_info info = *devbuf_info(chosen);
  devbuf_close(chosen);
  if (strncmp(info.name, KERNEL_DEVICE, strlen(KERNEL_DEVICE)) != 0 || !launch_on(info.index)) {
    print_error("this program's kernels are for " KERNEL_DEVICE ", and cannot run on %s\n",
                info.name);
    return 1;
  }
  return test_main(argc, argv);
}
