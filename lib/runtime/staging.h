/* Work on a large shape in bounded memory: a chunk at a time, through scratch memory called stages.
 *
 *   staging s = {device, devbuf_chunks_of(shape, most)};
 *   const stage *copy = add_stage(&s, DEVBUF_DEVICE_MEMORY, shape);
 *   while (next_staged(&s)) s.status = work(stage_view(&s, copy));
 *   return end_staging(&s);
 */
#ifndef RUNTIME_STAGING_H
#define RUNTIME_STAGING_H

#include "handle.h"

#include <devbuf/chunk.h>

enum { MAX_STAGES = 4 };

typedef struct stage {
  allocation memory;
  devbuf_layout like;
} stage;

typedef struct staging {
  devbuf_device *device;
  devbuf_chunks chunks;
  devbuf_status status; /* the first failure, which ends the loop */
  int count;
  stage stages[MAX_STAGES];
} staging;

/* Room for any chunk, with the type of `like` and its order of axes. */
const stage *add_stage(staging *s, devbuf_memory memory, devbuf_layout like);

bool next_staged(staging *s);

/* The current chunk in a stage, with no padding. */
devbuf_view stage_view(const staging *s, const stage *in);

/* Waits for the device, gives the stages back, and returns the status. */
devbuf_status end_staging(staging *s);

#endif
