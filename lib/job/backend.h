/* What the runtime asks of a backend. */
#ifndef JOB_BACKEND_H
#define JOB_BACKEND_H

#include "job.h"

/* Jobs of one queue run in order, and one thread at a time uses it. A backend's own state begins
 * with this. A queue lasts as long as the process. */
typedef struct queue {
  void *stream; /* changes only after a wait */
} queue;

typedef struct allocation {
  char *base; /* 256-byte aligned */
  int64_t bytes;
  devbuf_memory memory;
  bool fenced;   /* unmapped memory must touch both ends */
  int64_t page;  /* what the backend has rounded `bytes` up to, or 0 */
  int64_t fence; /* for the backend's own use: the width of the unmapped memory */
} allocation;

typedef enum wait_scope { THE_STREAM, THE_DEVICE } wait_scope;

typedef struct backend {
  const char *version; /* must be the library's */

  /* Fills in at most `capacity` entries, all but their names. */
  devbuf_status (*enumerate)(devbuf_device_info *devices, int capacity, int *count);
  devbuf_status (*open)(int index, queue **opened);
  devbuf_status (*measure)(queue *q, int64_t *free, int64_t *total);
  devbuf_status (*allocate)(queue *q, allocation *memory);
  /* Any queue of the same device may release it, once no job uses it. */
  void (*release)(queue *q, const allocation *memory);

  /* Starts the jobs, in order. Results may be missing until the next wait. */
  devbuf_status (*submit)(queue *q, const any_job *jobs, int64_t count);
  /* Finishes all that was submitted, and delivers the results. After a wait, even one that failed,
   * the queue touches none of them again. */
  devbuf_status (*wait)(queue *q, wait_scope scope);
} backend;

/* A module's one entry point. The number changes with anything in this file or in a job. */
#define MODULE_ENTRY devbuf_module_2
typedef void error_sink(const char *message);
typedef const backend *module_entry(error_sink *sink);

#endif
