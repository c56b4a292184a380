#include "tiles.h"

typedef struct spreading {
  const spread_job *job;
  tiling tiling;
  devbuf_spread shares[MAX_THREADS];
} spreading;

VECTORISED static void spread_tile(const spread_job *job, const tile *t, devbuf_spread *s) {
  const points *p = &job->space.points;
  lanes codes[2];
  for (int v = 0; v < p->views; v++) gather(t, v, p->bits[v], &codes[v], true);
  for (int j = 0; j < t->count; j += WIDE_LANES)
    spread_lanes(&job->formats, s, codes[0].wide + j, codes[1].wide + j,
                 LESSER(t->count - j, WIDE_LANES));
}

static void spread_range(void *argument, int64_t begin, int64_t end, int share) {
  spreading *work = argument;
  devbuf_spread s = empty_spread();
  for (int64_t n = begin; n < end; n++) {
    if (work->job->space.planned) {
      const tile t = tile_at(&work->tiling, n);
      if (t.count) spread_tile(work->job, &t, &s);
    } else {
      spread_point(&work->job->formats, &s, &work->job->space.points, n);
    }
  }
  work->shares[share] = s;
}

void cpu_spread(const spread_job *job, devbuf_spread *spread) {
  const space *walk = &job->space;
  spreading work = {job};
  if (walk->planned) work.tiling = tiling_of(&walk->plan, (1U << walk->points.views) - 1, 0);
  const int shares = walk->planned
                         ? in_parallel(work.tiling.count, TILE_GRAIN, spread_range, &work)
                         : in_parallel(walk->points.count, POINT_GRAIN, spread_range, &work);
  for (int share = 0; share < shares; share++) merge_spread(spread, &work.shares[share]);
}
