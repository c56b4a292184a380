/* What the core keeps for an open device. */
#ifndef RUNTIME_DEVICE_H
#define RUNTIME_DEVICE_H

#include "base/status.h"
#include "job/backend.h"

#include <devbuf/check.h>

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

typedef allocation block;

enum { POOL_BLOCKS = 256, POISON_TAGS = 60 };

TAILQ_HEAD(buffer_list, devbuf_buffer);

struct devbuf_device {
  const backend *backend;
  queue *context;
  devbuf_device_info info;
  devbuf_guard_page guard_page; /* from the environment */
  int64_t pool_limit;
  atomic_int frozen; /* how many buffers are */

  pthread_mutex_t lock;    /* recursive; guards the rest, and a GPU backend's context */
  block pool[POOL_BLOCKS]; /* oldest first */
  int pooled;
  int64_t pooled_bytes, taken_bytes;

  struct buffer_list live, freed; /* freed ones wait here for a check */
  int64_t freed_count, freed_bytes, serial;
  int64_t tag_users[POISON_TAGS];
  int next_tag, inspecting;
  devbuf_damage_report damage; /* found, and not yet reported */
};

/* The CPU as it runs work on plain host memory. It has no pool and no buffers. */
devbuf_device *host_device(void);

static inline bool is_gpu(const devbuf_device *device) {
  return device && device->info.vendor != DEVBUF_CPU;
}

static inline void lock_device(devbuf_device *device) {
  pthread_mutex_lock(&device->lock);
}

static inline devbuf_status unlock_device(devbuf_device *device, devbuf_status status) {
  pthread_mutex_unlock(&device->lock);
  return status;
}

/* Evaluates a status while it holds the device's lock. */
#define LOCKED(device, status) (lock_device(device), unlock_device(device, status))

/* Submits a job, and waits if it has a result. */
devbuf_status run_job(devbuf_device *device, any_job j);

/* The backend of a vendor, loaded on first use. If there is none, *problem says why. */
const backend *find_backend(devbuf_vendor vendor, const char **problem);
const char *vendor_name(devbuf_vendor vendor);

/* DEVBUF_SEED as a number, 0 if it is not set. */
devbuf_status read_salt(uint64_t *salt);

#endif
