#include "fill.h"
#include "walkers/stretch.h"

devbuf_status fill_runs(queue *q, const fill_job &job) {
  return with_fill(job, [&](const auto &op) {
    using Op = std::decay_t<decltype(op)>;
    if constexpr (Op::PACKETS > 1) /* the others are rare */
      if (suits_stretch<Op>(job.space)) return walk_stretch(q, job.space, op);
    return walk_runs(q, job.space, op);
  });
}
