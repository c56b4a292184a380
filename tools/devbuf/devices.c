/* devbuf devices. */
#include "command.h"

static void print_device(const devbuf_device_info *info) {
  printf("%-10s%s\n", info->name, info->model);
  if (*info->problem) printf("%-10sunusable: %s\n", "", info->problem);
}

result run_devices(const options *given, devbuf_device *device) {
  if (given->device) {
    print_device(devbuf_info(device));
    return SUCCESS;
  }
  static devbuf_device_info devices[256];
  const int count = devbuf_enumerate(devices, COUNT(devices));
  for (int i = 0; i < count && i < COUNT(devices); i++) print_device(&devices[i]);
  return SUCCESS;
}
