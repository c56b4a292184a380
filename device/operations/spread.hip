/* The spread of a reference. It is seldom needed, so one kernel serves all types. */
#include "walkers/walk.h"

struct Spread : operation<64, 2> {
  static constexpr int LANES = WIDE_LANES, PACKETS = 1, ROUNDS = 16, RESIDENT = 3;
  spread_formats formats;
  devbuf_spread *parts;

  Spread(const spread_job &job, devbuf_spread *to)
      : operation(job.space.points), formats(job.formats), parts(to) {}
  DEVICE devbuf_spread start() const { return empty_spread(); }
  DEVICE void finish(const devbuf_spread &s) const {
    merger<devbuf_spread, merge_spread>::store(s, parts);
  }

  template <class Indices>
  DEVICE void apply(devbuf_spread &s, uint64_t (&codes)[2][LANES], Indices, uint32_t valid) const {
    if (valid == ALL_LANES<LANES>) return spread_lanes(&formats, &s, codes[0], codes[1], LANES);
    EACH_LANE(j, LANES)
      if (valid >> j & 1) spread_lanes(&formats, &s, &codes[0][j], &codes[1][j], 1);
  }
  DEVICE void visit(devbuf_spread &s, const points *p, int64_t n) const {
    spread_point(&formats, &s, p, n);
  }
};

devbuf_status gpu_spread(queue *q, const spread_job *job, devbuf_spread *spread) {
  devbuf_spread *parts;
  int blocks = 0;
  TRY(find_mailbox(q, MAX_PARTS, &parts));
  const Spread op(*job, parts);
  TRY(suits_runs(job->space) ? walk_runs(q, job->space, op, &blocks)
                             : walk_points(q, job->space, op, &blocks));
  merge_at_wait(q, parts, blocks, [=](const devbuf_spread &part) { merge_spread(spread, &part); });
  return DEVBUF_OK;
}
