#include "walkers.h"

#include <string.h>

VECTORISED static void convert_tile(conversion c, lanes *restrict to, const lanes *restrict from,
                                    int n, bool wide) {
  if (wide)
    convert_wide_lanes(&c, to->wide, from->wide, n);
  else
    convert_lanes(&c, to->narrow, from->narrow, n);
}

static bool copy_tile(void *job, const tile *t, int thread) {
  (void)thread;
  const conversion *c = &((const copy_job *)job)->conversion;
  const bool wide = is_wide_conversion(c);
  lanes from, to;
  gather(t, 1, c->from.bits, &from, wide);
  if (!c->raw) convert_tile(*c, &to, &from, t->count, wide);
  scatter(t, c->to.bits, c->raw ? &from : &to, wide);
  return true;
}

static bool copy_nth_point(void *argument, int64_t n, int thread) {
  (void)thread;
  const copy_job *job = argument;
  copy_point(&job->conversion, &job->space.points, n);
  return true;
}

static void copy_bytes(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const copy_job *job = argument;
  const operand *of = job->space.plan.of;
  const int bits = job->conversion.to.bits;
  memcpy(operand_bytes(&of[0], bits) + begin, operand_bytes(&of[1], bits) + begin,
         (size_t)(end - begin));
}

void cpu_copy(const copy_job *job) {
  if (copies_bytes(job))
    in_parallel(job->space.points.count * (job->conversion.to.bits / 8), BYTE_GRAIN, copy_bytes,
                (void *)job);
  else
    walk_space(&job->space, &(space_operation){copy_tile, copy_nth_point}, (void *)job);
}
