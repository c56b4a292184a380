#include "tiles.h"

#include <string.h>

enum { BYTE_GRAIN = 512 << 10 };

typedef struct copying {
  const copy_job *job;
  tiling tiling;
} copying;

VECTORISED static void convert_tile(conversion c, lanes *restrict to, const lanes *restrict from,
                                    int n, bool wide) {
  if (wide)
    convert_wide_lanes(&c, to->wide, from->wide, n);
  else
    convert_lanes(&c, to->narrow, from->narrow, n);
}

static void copy_tiles(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const copying *work = argument;
  const conversion *c = &work->job->conversion;
  const bool wide = is_wide_conversion(c);
  lanes from, to;
  for (int64_t n = begin; n < end; n++) {
    const tile t = tile_at(&work->tiling, n);
    if (!t.count) continue;
    gather(&t, 1, c->from.bits, &from, wide);
    if (!c->raw) convert_tile(*c, &to, &from, t.count, wide);
    scatter(&t, c->to.bits, c->raw ? &from : &to, wide);
  }
}

static void copy_points(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const copy_job *job = argument;
  for (int64_t n = begin; n < end; n++) copy_point(&job->conversion, &job->space.points, n);
}

static void copy_bytes(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const copy_job *job = argument;
  const operand *of = job->space.plan.of;
  const int bits = job->conversion.to.bits;
  memcpy(operand_bytes(&of[0], bits) + begin, operand_bytes(&of[1], bits) + begin,
         (size_t)(end - begin));
}

void cpu_copy(const copy_job *job) {
  if (copies_bytes(job)) {
    in_parallel(job->space.points.count * (job->conversion.to.bits / 8), BYTE_GRAIN, copy_bytes,
                (void *)job);
  } else if (job->space.planned) {
    copying work = {job, tiling_of(&job->space.plan, 3, 0)};
    in_parallel(work.tiling.count, TILE_GRAIN, copy_tiles, &work);
  } else {
    in_parallel(job->space.points.count, POINT_GRAIN, copy_points, (void *)job);
  }
}
