/* Lists the GPUs, and says which of them the module has no code for. */
#include "module.h"

machine_facts machine;

static bool has_code(const char *gpu) {
  for (const char *list = DEVBUF_ARCHITECTURES; *list; list += strspn(list, " ")) {
    const architecture built = name_before(list, " ");
    if (code_runs_on(built.name, gpu)) return true;
    list += strlen(built.name);
  }
  return false;
}

#define NO_CODE                                                                                    \
  "the module has no code for %s, only for " DEVBUF_ARCHITECTURES                                  \
  "; set the Meson option " DEVBUF_VENDOR "_architectures, or hide this GPU with " VISIBLE_DEVICES

static devbuf_status describe(int index, devbuf_device_info *info) {
  hipDeviceProp_t properties;
  HIP_TRY(hipGetDeviceProperties(&properties, index));
  const architecture gpu = architecture_of(properties), chip = name_before(gpu.name, ":");
  snprintf(info->model, sizeof info->model, "%.160s, %.32s, runtime %d", properties.name, chip.name,
           machine.runtime_version);
  machine.mapping_microseconds = GREATER(machine.mapping_microseconds, mapping_microseconds(gpu));
  if (has_code(gpu.name)) return DEVBUF_OK;
  machine.without_code = gpu;
  snprintf(info->problem, sizeof info->problem, NO_CODE, gpu.name);
  return DEVBUF_OK;
}

devbuf_status enumerate_gpus(devbuf_device_info *devices, int capacity, int *count) {
  *count = 0;
  if (!driver_present()) return DEVBUF_OK;
  if (driver_problem()) return FAIL(DEVBUF_UNAVAILABLE, "%s", driver_problem());
  architecture lacking;
  if (would_abort(has_code, &lacking)) return FAIL(DEVBUF_UNAVAILABLE, NO_CODE, lacking.name);

  const left_error_keeper keeper;
  int gpus = 0;
  const hipError_t error = hipGetDeviceCount(&gpus);
  ignore(error);
  if (error == hipErrorNoDevice) return DEVBUF_OK;
  if (error != hipSuccess)
    return FAIL(DEVBUF_UNAVAILABLE, "the runtime cannot start: %s", hipGetErrorString(error));
  *count = machine.gpus = gpus;
  HIP_TRY(hipRuntimeGetVersion(&machine.runtime_version));
  for (int i = 0; i < LESSER(gpus, capacity); i++) TRY(describe(i, &devices[i]));
  return DEVBUF_OK;
}
