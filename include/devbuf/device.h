/* Devices. Every call in devbuf is thread-safe, and leaves the caller's current GPU as it was. */
#ifndef DEVBUF_DEVICE_H
#define DEVBUF_DEVICE_H

#include <devbuf/status.h>

DEVBUF_BEGIN

typedef struct devbuf_device devbuf_device;

typedef enum devbuf_vendor { DEVBUF_CPU = 0, DEVBUF_AMD = 1, DEVBUF_NVIDIA = 2 } devbuf_vendor;

typedef enum devbuf_memory {
  DEVBUF_DEVICE_MEMORY = 0,
  DEVBUF_PINNED_MEMORY = 1,
  DEVBUF_MANAGED_MEMORY = 2,
  DEVBUF_HOST_MEMORY = 3
} devbuf_memory;

typedef struct devbuf_device_info {
  devbuf_vendor vendor;
  int index;         /* as hipSetDevice takes it */
  char name[32];     /* "cpu", "amd:0", "nvidia:1" */
  char model[256];   /* the product, its architecture and its runtime's version */
  char problem[512]; /* why a GPU that is present cannot be opened, else empty */
  uint64_t reserved[8];
} devbuf_device_info;

/* Lists the GPUs, then the CPU. Writes at most `capacity` entries, and returns how many exist. */
DEVBUF_API int devbuf_enumerate(devbuf_device_info *devices, int capacity);

/* `name` is "cpu", "amd[:N]", "nvidia[:N]" or "gpu[:N]". With NULL, DEVBUF_DEVICE decides; without
 * that, the first GPU, else the CPU. A GPU that is present but unusable is an error, never the CPU.
 * Each call gives a separate handle, with its own stream and buffers, and costs next to nothing. */
DEVBUF_API devbuf_status devbuf_open(const char *name, devbuf_device **device);

/* Always closes, and frees every buffer but those that DLPack tensors own. Gives DEVBUF_DAMAGED for
 * damage that no check has reported, else DEVBUF_INVALID with the names of leaked buffers. NULL is
 * ignored. */
DEVBUF_API devbuf_status devbuf_close(devbuf_device *device);

/* NULL stands for the CPU, as it does in a view. */
DEVBUF_API const devbuf_device_info *devbuf_info(const devbuf_device *device);

/* Orders later work on a hipStream_t or cudaStream_t, after waiting for the old stream. A call that
 * returns a result, or touches memory that the host can see, returns when it is done. With no
 * stream set, a call that returns a result first waits for the whole device. */
DEVBUF_API devbuf_status devbuf_set_stream(devbuf_device *device, void *stream);
DEVBUF_API void *devbuf_stream(devbuf_device *device);
DEVBUF_API devbuf_status devbuf_synchronize(devbuf_device *device);

typedef struct devbuf_usage {
  int64_t total, free; /* bytes of the device, as its driver sees them */
  int64_t live;        /* bytes in this handle's buffers, guard zones included */
  int64_t pooled;      /* bytes kept for reuse, which all handles of the device share */
  int64_t buffers;
  uint64_t reserved[4];
} devbuf_usage;

DEVBUF_API devbuf_status devbuf_memory_usage(devbuf_device *device, devbuf_usage *usage);

/* Gives the pooled memory back to the driver. */
DEVBUF_API devbuf_status devbuf_trim(devbuf_device *device);

DEVBUF_END
#endif
