/* Lowers views to the space that a backend walks. */
#ifndef JOB_PLAN_H
#define JOB_PLAN_H

#include "element/space.h"

typedef enum indexing {
  NO_INDEX,     /* the job ignores the index, so more axes merge */
  PARITY_INDEX, /* it only tells real from imaginary parts */
  WHOLE_INDEX
} indexing;

/* Views of one shape that is not empty. If view 0 is real, all are. `shard` may be NULL. */
void make_points(points *s, const devbuf_view *views, int count, const devbuf_shard *shard);

/* Walks these axes, slowest first, in place of view 0's order in memory. */
void order_points(points *s, const int *order);

/* The diagonals that a layout stores, in the whole tensor's coordinates. `shard` may be NULL. */
devbuf_band stored_band(const devbuf_layout *layout, const devbuf_shard *shard);

bool band_covers(devbuf_band outer, devbuf_band inner);

/* Plans those of the space's points that lie within a band, if the views store them all and are
 * regular enough, and sets `planned`. Without a plan, a backend visits all points. */
void make_plan(space *walk, indexing need, devbuf_band band);

#endif
