/* Memory that is kept for reuse. All handles of a runtime share its pool, whatever their streams,
 * so memory is given back only after a wait for the jobs that use it. */
#ifndef RUNTIME_POOL_H
#define RUNTIME_POOL_H

#include "handle.h"

/* Fills in the base, and may round the size up. After a failure the allocation is as it was. */
devbuf_status take_memory(devbuf_device *device, allocation *memory);

/* Ignores an allocation that was never taken, and leaves any other like that. */
void give_memory(devbuf_device *device, allocation *memory);

/* Releases memory, oldest first, until at most `keep` bytes are pooled. */
void shrink_pool(devbuf_device *device, int64_t keep);
int64_t pooled_bytes(const devbuf_device *device);

/* Asks each open handle of the runtime to give back what it can spare, and empties the pool. */
void reclaim_memory(devbuf_device *device);

/* How a handle is asked. Any thread may call it with any locks held, so it must not block on one
 * that a caller of take_memory can hold. */
typedef void reclaimer(devbuf_device *device);
void set_reclaimer(reclaimer *reclaim);

#endif
