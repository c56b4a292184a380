#include "fill.h"
#include "walkers/transpose.h"

#include <algorithm>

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

/* The random modifiers, on a base that an earlier pass has written. They take a Philox block for
 * each scalar, so the order of the indices does not matter. Those fit 32 bits, which saves some
 * multiplications. */
struct Dice : operation<64, 2> {
  static constexpr bool WRITES = true, INDEXED = true;
  static constexpr int LANES = WIDE_LANES, PACKETS = 2, ROUNDS = 32, RESIDENT = 3;
  recipe r;

  explicit Dice(const fill_job &job) : operation(job.space.points), r(job.recipe) {}
  DEVICE void apply(int, uint64_t (&codes)[2][LANES * PACKETS], run_indices<LANES> indices,
                    uint32_t) const {
    constexpr int N = LANES * PACKETS;
    int64_t index[N];
    EACH_LANE(j, N) {
      index[j] =
          (uint32_t)indices.first + (j / LANES * indices.gap + j % LANES) * (uint32_t)indices.step;
      codes[0][j] = codes[1][j];
    }
    replace_zeros(&r, index, codes[0], N);
    roll_dice(&r, index, nullptr, codes[0], N);
  }
};

static devbuf_status fill_dice(queue *q, const fill_job &job) {
  return walk_runs(q, job.space, Dice(job));
}

static devbuf_status fill_pattern(queue *q, const fill_job &job) {
  return suits_runs(job.space) ? walk_runs(q, job.space, Pattern(job))
                               : walk_points(q, job.space, Pattern(job));
}

static devbuf_status fill_tiles(queue *q, const fill_job &job) {
  const sampler &s = job.recipe.sampler;
  const auto run = [&](auto width) {
    return walk_tiles(q, job.space, Overlaid<width, width>(job), s.draw_bits ? 1 | 1U << INDEX : 1);
  };
  return s.wide                                     ? run(int_constant<64>())
         : GREATER(s.format.bits, s.draw_bits) > 16 ? run(int_constant<32>())
                                                    : run(int_constant<16>());
}

static devbuf_status fill_across(queue *q, const fill_job &job) {
  return fill_columns(q, job, axis_across(job.space, INDEX));
}

using fill_way = devbuf_status (*)(queue *, const fill_job &);

/* The kernel that follows the job's plan, or NULL if there is none. */
static fill_way way_for(const fill_job &job) {
  const space &walk = job.space;
  if (!walk.planned) return nullptr;
  if (!job.plain) return !suits_runs(walk) ? nullptr : job.amends ? fill_dice : fill_pattern;
  const bool draws = job.recipe.sampler.draw_bits;
  if (suits_written_runs(walk) && (!draws || llabs(walk.plan.of[INDEX].stride[0]) == 1))
    return fill_runs;
  if (draws && axis_across(walk, INDEX)) return fill_across;
  return walk.plan.band.limited ? nullptr : fill_tiles;
}

devbuf_status gpu_fill(queue *q, const fill_job *job) {
  const fill_job *const end = job->passes ? job->pass + job->passes : nullptr;
  if (job->passes && std::all_of(job->pass, end, way_for)) {
    for (const fill_job *pass = job->pass; pass < end; pass++) TRY(way_for(*pass)(q, *pass));
    return DEVBUF_OK;
  }
  const fill_way way = way_for(*job);
  return (way ? way : fill_pattern)(q, *job);
}
