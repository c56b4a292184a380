#include "fill.h"
#include "walkers/square.h"

devbuf_status fill_columns(queue *q, const fill_job &job, int across) {
  return with_fill(job, [&](const auto &op) {
    using Op = std::decay_t<decltype(op)>;
    if constexpr (Op::PACKETS > 1) /* else it has no room for the lanes of a square */
      if (suits_squares<Op>(job.space, across)) return walk_squares(q, job.space, op, across);
    return walk_transposed(q, job.space, op, across);
  });
}
