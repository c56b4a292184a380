/* What the core asks of a backend. Jobs arrive validated and planned, and are never empty.
 * The core holds the device's lock around each call to a GPU backend. */
#ifndef LIB_BACKEND_H
#define LIB_BACKEND_H

#include "element/hash.h"
#include "element/norm_screen.h"
#include "element/pattern.h"

#include "element/tally.h"
#include "element/zone.h"

#include <devbuf/buffer.h>

/* A backend's own state begins with this. */
typedef struct backend_context {
  void *stream;
} backend_context;

typedef struct block {
  char *base; /* 256-byte aligned */
  int64_t bytes;
  devbuf_memory memory;
  bool fenced;  /* unmapped memory on both sides; allocation rounds `bytes` up to pages */
  int64_t page; /* the width of that fence */
} block;

enum { FILL_ZONES = 4 };

typedef struct fill_job {
  struct space space;
  struct recipe recipe;
  bool plain; /* the recipe's sampler is all of it */
  int zones;  /* painted in the same launch */
  struct zone zone[FILL_ZONES];
} fill_job;

/* View 0 is written from view 1. */
typedef struct copy_job {
  struct space space;
  struct conversion conversion;
} copy_job;

/* Views: got, want, and any bound. Unless `exact`, only the totals are made, and a backend may stop
 * as soon as they are suspect. */
typedef struct compare_job {
  struct space space;
  struct criterion criterion;
  struct geometry geometry;
  bool wide, exact;
} compare_job;

struct product_job;

typedef struct backend {
  const char *version; /* must be the library's */

  /* Fills in at most `capacity` entries, all but their names. */
  devbuf_status (*enumerate)(devbuf_device_info *devices, int capacity, int *count);
  devbuf_status (*open)(int index, backend_context **context);
  void (*close)(backend_context *context);
  devbuf_status (*measure)(backend_context *context, int64_t *free, int64_t *total);
  devbuf_status (*allocate)(backend_context *context, block *block);
  void (*release)(backend_context *context, const block *block);
  devbuf_status (*synchronize)(backend_context *context);

  /* These are queued on the stream. */
  devbuf_status (*fill)(backend_context *context, const fill_job *job);
  devbuf_status (*copy)(backend_context *context, const copy_job *job);
  devbuf_status (*product)(backend_context *context, const struct product_job *job);
  devbuf_status (*paint)(backend_context *context, const zone *zones, int64_t count);

  /* These wait, and add to the results that they are given. */
  devbuf_status (*scan)(backend_context *context, const zone *zones, int64_t count, changes *found);
  devbuf_status (*compare)(backend_context *context, const compare_job *job, tally *tally,
                           uint32_t *map);
  devbuf_status (*sum_lines)(backend_context *context, const norm_job *job, line_sum *sums,
                             norm_result *result);
  devbuf_status (*digest)(backend_context *context, const space *walk, devbuf_digest *digest);
} backend;

/* A module's one entry point. The number changes with anything in this file or in a job. */
#define MODULE_ENTRY devbuf_module_1
typedef void error_sink(const char *message);
typedef const backend *module_entry(error_sink *sink);

/* Whether a copy moves one stretch of whole bytes unchanged. */
static inline bool copies_bytes(const copy_job *job) {
  const plan *p = &job->space.plan;
  return job->space.planned && job->conversion.raw && job->conversion.to.bits >= 8 &&
         p->rank == 1 && p->of[0].stride[0] == 1 && p->of[1].stride[0] == 1;
}

static inline char *operand_bytes(const operand *o, int bits) {
  return (char *)o->data + o->offset * (bits / 8);
}

#endif
