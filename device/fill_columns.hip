#include "fill.h"
#include "square.h"

devbuf_status fill_columns(backend_context *context, const fill_job &job, int across) {
  return with_fill(job, [&](const auto &op) {
    using Op = std::decay_t<decltype(op)>;
    if constexpr (Op::CHUNKS == 4) /* a square is as many lanes; the others have no room for one */
      if (suits_squares<Op>(job.space, across)) return walk_squares(context, job.space, op, across);
    return walk_transposed(context, job.space, op, across);
  });
}
