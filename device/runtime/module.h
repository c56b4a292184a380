/* What the files behind the module's entry point share. */
#ifndef DEVICE_RUNTIME_MODULE_H
#define DEVICE_RUNTIME_MODULE_H

#include "gpu.h"
#include "platform.h"

/* ---- errors.hip ---- */

extern error_sink *send_error;

/* Whether a kernel has crashed. The codes of NVIDIA's driver agree with the runtime's here. */
bool is_fault(int error);

/* For calls that release something, which cannot fail. If the device is lost, the next call says
 * so.
 */
void ignore(int error);

/* Reports, once, a fault or a failed launch that the user's code has left on this thread's record.
 * Any other error there is the user's business, and stays. */
devbuf_status report_left_error(void);

/* Before ROCm 7, any call wipes the record. While this lives, what report_left_error would report
 * survives calls that have no way to report it. */
struct left_error_keeper {
  const hipError_t left = hipPeekAtLastError();
  ~left_error_keeper();
};

/* Work that is queued on a stream under capture would not run, and a wait would ruin the capture.
 */
devbuf_status refuse_capture(hipStream_t stream);

/* ---- devices.hip ---- */

/* What enumerate_gpus has found, before any other call. */
struct machine_facts {
  int gpus, runtime_version;
  int mapping_microseconds;  /* how long a new mapping takes to reach kernels */
  architecture without_code; /* of some GPU, or empty */
};
extern machine_facts machine;

devbuf_status enumerate_gpus(devbuf_device_info *devices, int capacity, int *count);

/* ---- queue.hip ---- */

/* Divides ARENA_BYTES + MAILBOX_BYTES. */
void lay_out_rooms(gpu_queue *gpu, char *pinned);

/* ---- memory.hip ---- */

devbuf_status measure_memory(queue *q, int64_t *available, int64_t *total);
devbuf_status allocate_memory(queue *q, allocation *b);
void release_memory(const allocation *b);

/* ---- fence.hip ---- */

devbuf_status map_fenced(gpu_queue *gpu, allocation *b);
void unmap_fenced(const allocation *b);

#endif
