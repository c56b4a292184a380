#include "walkers.h"

typedef struct spreading {
  const spread_job *job;
  struct {
    PER_THREAD devbuf_spread spread;
  } of[MAX_THREADS];
} spreading;

VECTORISED static bool spread_tile(void *argument, const tile *t, int thread) {
  spreading *work = argument;
  const points *p = &work->job->space.points;
  lanes codes[2];
  for (int v = 0; v < p->views; v++) gather(t, v, p->bits[v], &codes[v], true);
  for (int j = 0; j < t->count; j += WIDE_LANES)
    spread_lanes(&work->job->formats, &work->of[thread].spread, codes[0].wide + j,
                 codes[1].wide + j, LESSER(t->count - j, WIDE_LANES));
  return true;
}

static bool spread_nth_point(void *argument, int64_t n, int thread) {
  spreading *work = argument;
  spread_point(&work->job->formats, &work->of[thread].spread, &work->job->space.points, n);
  return true;
}

static void start_spread(void *work, int thread) {
  ((spreading *)work)->of[thread].spread = empty_spread();
}

void cpu_spread(const spread_job *job, devbuf_spread *spread) {
  const space_operation op = {spread_tile, spread_nth_point, start_spread};
  spreading work = {job};
  const int threads = walk_space(&job->space, &op, &work);
  for (int thread = 0; thread < threads; thread++) merge_spread(spread, &work.of[thread].spread);
}
