/* Which devices there are. Each vendor is asked once. */
#include "runtime.h"

#include "cpu/cpu.h"

#include <ctype.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_GPUS = 64 };

runtime cpu_runtime = {.backend = &cpu_backend, .info = {.name = "cpu", .model = "host"}};

typedef struct vendor_gpus {
  int count;
  char why_none[500];
  runtime gpu[MAX_GPUS];
} vendor_gpus;

/* If the vendor's driver is loaded and its module cannot serve, that is one GPU with a problem. */
static void list_gpus(vendor_gpus *list, devbuf_vendor vendor, const char *driver) {
  devbuf_device_info found[MAX_GPUS] = {0};
  const backend *module = load_backend(vendor);
  const bool served = module && module->enumerate(found, MAX_GPUS, &list->count) == DEVBUF_OK;
  snprintf(list->why_none, sizeof list->why_none, "%s",
           served ? "the runtime shows none" : devbuf_error());
  if (!served) {
    list->count = access(driver, F_OK) == 0;
    found[0] = (devbuf_device_info){.model = "unknown"};
    snprintf(found[0].problem, sizeof found[0].problem, "%s", list->why_none);
  }
  list->count = LESSER(list->count, MAX_GPUS);
  for (int i = 0; i < list->count; i++) {
    found[i].vendor = vendor;
    found[i].index = i;
    snprintf(found[i].name, sizeof found[i].name, "%s:%d", vendor_name(vendor), i);
    list->gpu[i].backend = module;
    list->gpu[i].info = found[i];
  }
}

static vendor_gpus amd, nvidia;

static void list_amd(void) {
  list_gpus(&amd, DEVBUF_AMD, "/dev/kfd");
}

static void list_nvidia(void) {
  list_gpus(&nvidia, DEVBUF_NVIDIA, "/dev/nvidiactl");
}

static void describe_cpu(void) {
  int count;
  cpu_backend.enumerate(&cpu_runtime.info, 1, &count);
}

/* What a device's name asks for. */
typedef struct request {
  const char *kind;
  bool amd, nvidia, cpu;
} request;

static const request any_device = {"", true, true, true};

/* Lists the runtimes in the order of devbuf_enumerate, and gives their number. */
static int list_runtimes(request wanted, runtime **all) {
  static pthread_once_t amd_once = PTHREAD_ONCE_INIT, nvidia_once = PTHREAD_ONCE_INIT,
                        cpu_once = PTHREAD_ONCE_INIT;
  int count = 0;
  pthread_once(&cpu_once, describe_cpu);
  if (wanted.amd) {
    pthread_once(&amd_once, list_amd);
    for (int i = 0; i < amd.count; i++) all[count++] = &amd.gpu[i];
  }
  if (wanted.nvidia) {
    pthread_once(&nvidia_once, list_nvidia);
    for (int i = 0; i < nvidia.count; i++) all[count++] = &nvidia.gpu[i];
  }
  if (wanted.cpu) all[count++] = &cpu_runtime;
  return count;
}

int devbuf_enumerate(devbuf_device_info *devices, int capacity) {
  runtime *all[2 * MAX_GPUS + 1];
  const int count = list_runtimes(any_device, all);
  for (int i = 0; devices && i < LESSER(count, capacity); i++) devices[i] = all[i]->info;
  return count;
}

static devbuf_status parse_name(const char *name, request *wanted, long *index) {
  static const request kinds[] = {{"cpu", .cpu = true},
                                  {"amd", .amd = true},
                                  {"nvidia", .nvidia = true},
                                  {"gpu", .amd = true, .nvidia = true}};
  const size_t length = strcspn(name, ":");
  char *end = (char *)name + length;
  if (*end && isdigit((unsigned char)end[1])) *index = strtol(end + 1, &end, 10);
  for (size_t k = 0; k < sizeof kinds / sizeof *kinds && !*end; k++)
    if (strlen(kinds[k].kind) == length && !strncmp(name, kinds[k].kind, length)) {
      *wanted = kinds[k];
      return DEVBUF_OK;
    }
  return FAIL(DEVBUF_INVALID,
              "\"%.64s\" is not a device name; use cpu, gpu, amd or nvidia, with :N for another "
              "GPU than the first",
              name);
}

static devbuf_status no_such_device(const char *name, request wanted, int count) {
  const bool tell_amd = wanted.amd && !count, tell_nvidia = wanted.nvidia && !count;
  return FAIL(DEVBUF_UNAVAILABLE, "there is no device \"%.64s\": %d of that kind found%s%s%s%s",
              name, count, tell_amd ? "; amd: " : "", tell_amd ? amd.why_none : "",
              tell_nvidia ? "; nvidia: " : "", tell_nvidia ? nvidia.why_none : "");
}

devbuf_status find_runtime(const char *name, runtime **found) {
  request wanted = any_device;
  long index = 0;
  if (!name) name = getenv("DEVBUF_DEVICE");
  const bool named = name && *name;
  if (named) TRY(parse_name(name, &wanted, &index));
  runtime *all[2 * MAX_GPUS + 1];
  const int count = list_runtimes(wanted, all);
  if (index >= count) return no_such_device(name, wanted, count);
  *found = all[index];
  if (*all[index]->info.problem)
    return FAIL(DEVBUF_UNAVAILABLE, "%s is present but cannot be used: %s", all[index]->info.name,
                all[index]->info.problem);
  /* WSL2 shows every vendor's GPUs through this one file. */
  if (!named && *found == &cpu_runtime && access("/dev/dxg", F_OK) == 0)
    return FAIL(DEVBUF_UNAVAILABLE,
                "/dev/dxg shows that there is a GPU, but none can be used; amd: %s; nvidia: %s. "
                "Set DEVBUF_DEVICE=cpu to do without",
                amd.why_none, nvidia.why_none);
  return DEVBUF_OK;
}
