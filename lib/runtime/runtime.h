/* A runtime holds what is costly about one GPU, or the CPU, for the life of the process. */
#ifndef RUNTIME_RUNTIME_H
#define RUNTIME_RUNTIME_H

#include "base/status.h"
#include "job/backend.h"

#include <stdatomic.h>

enum { POOL_SLOTS = 256 };

typedef struct runtime {
  const backend *backend;
  devbuf_device_info info;
  _Atomic int64_t total_bytes; /* 0 until a handle has been opened */
  atomic_bool cannot_map;      /* it has refused to map pages */

  /* The process lock guards the rest. */
  devbuf_device *handles;      /* all that were ever opened; a closed one waits here for reuse */
  allocation pool[POOL_SLOTS]; /* oldest first */
  int pooled;
  int64_t pooled_bytes;
} runtime;

/* The runtime that devbuf_open means by this name, which may be NULL. */
devbuf_status find_runtime(const char *name, runtime **found);

extern runtime cpu_runtime;

/* ---- module.c ---- */

/* Loads a vendor's module. If that fails, it gives NULL and sets the error. */
const backend *load_backend(devbuf_vendor vendor);
const char *vendor_name(devbuf_vendor vendor);

#endif
