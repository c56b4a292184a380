#include "fill.h"
#include "walkers/transpose.h"

/* Any pattern. */
struct Pattern : painter<64> {
  static constexpr int LANES = WIDE_LANES, PACKETS = 1, ROUNDS = 32, RESIDENT = 3;
  recipe r;

  explicit Pattern(const fill_job &job) : painter(job), r(job.recipe) {}
  DEVICE void apply(int, uint64_t (&codes)[1][LANES], run_indices<LANES> indices, uint32_t) const {
    EACH_LANE(j, LANES) codes[0][j] = (uint64_t)(indices.first + j * indices.step);
    pattern_lanes(&r, codes[0], LANES);
  }
  DEVICE void visit(int, const points *s, int64_t n) const { fill_point(&r, s, n); }
};

static devbuf_status fill_pattern(queue *q, const fill_job &job) {
  return suits_runs(job.space) ? walk_runs(q, job.space, Pattern(job))
                               : walk_points(q, job.space, Pattern(job));
}

static devbuf_status fill_tiles(queue *q, const fill_job &job) {
  const sampler &s = job.recipe.sampler;
  const auto run = [&](auto width) {
    return walk_tiles(q, job.space, Fill<width, DEVBUF_NO_TYPE, width>(job),
                      s.draw_bits ? 1 | 1U << INDEX : 1);
  };
  return s.wide                                     ? run(int_constant<64>())
         : GREATER(s.format.bits, s.draw_bits) > 16 ? run(int_constant<32>())
                                                    : run(int_constant<16>());
}

devbuf_status gpu_fill(queue *q, const fill_job *job) {
  const space &walk = job->space;
  if (!walk.planned || !job->plain) return fill_pattern(q, *job);
  const bool draws = job->recipe.sampler.draw_bits;
  if (suits_written_runs(walk) && (!draws || llabs(walk.plan.of[INDEX].stride[0]) == 1))
    return fill_runs(q, *job);
  const int across = draws ? axis_across(walk, INDEX) : 0;
  if (across) return fill_columns(q, *job, across);
  return walk.plan.band.limited ? fill_pattern(q, *job) : fill_tiles(q, *job);
}
