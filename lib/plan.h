/* Lowers views to the space that a backend walks. */
#ifndef LIB_PLAN_H
#define LIB_PLAN_H

#include "element/space.h"

typedef enum indexing {
  NO_INDEX,     /* the job ignores the index, so more axes merge */
  PARITY_INDEX, /* it only tells real from imaginary parts */
  WHOLE_INDEX
} indexing;

/* Views of one shape that is not empty. If view 0 is real, all are. `shard` may be NULL. */
void make_sites(sites *s, const devbuf_view *views, int count, const devbuf_shard *shard);

/* Walks these axes, slowest first, in place of view 0's order in memory. */
void order_sites(sites *s, const int *order);

/* Plans the space's sites if they are evenly strided, and sets `planned`. */
void make_plan(space *walk, indexing need);

#endif
