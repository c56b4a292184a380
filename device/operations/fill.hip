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

/* The random modifiers amend a base that an earlier pass has written. They take a Philox block for
 * each scalar, so the order of the indices does not matter. Those fit 32 bits, which saves some
 * multiplications. */
template <int N> static DEVICE int64_t short_index(run_indices<N> indices, int lanes_on) {
  return (uint32_t)indices.first + lanes_on * (uint32_t)indices.step;
}

/* Replaces zeros, and makes the base sparse. */
template <int WIDTH> struct Dice : operation<WIDTH, 2> {
  static constexpr bool WRITES = true, INDEXED = true;
  static constexpr int ROUNDS = 32;
  recipe r;

  explicit Dice(const fill_job &job) : operation<WIDTH, 2>(job.space.points), r(job.recipe) {}
  template <class Lane, int LANES, int N>
  DEVICE void apply(int, Lane (&codes)[2][LANES], run_indices<N> indices, uint32_t) const {
    recipe known = r;
    known.sprinkle[SPRINKLES - 1] = 0;
    int64_t index[LANES];
    uint64_t wide[LANES];
    EACH_LANE(j, LANES) {
      index[j] = short_index(indices, j / N * indices.gap + j % N);
      wide[j] = codes[1][j];
    }
    replace_zeros(&known, index, wide, LANES);
    roll_dice(&known, index, nullptr, wide, LANES);
    EACH_LANE(j, LANES) codes[0][j] = (Lane)wide[j];
  }
};

/* Sprinkles are mostly rare. So a thread only notes which of its lanes get one, and then makes
 * those lanes' blocks again and stores their scalars one by one. */
struct Sprinkle : operation<64, 1> {
  static constexpr bool WRITES = true, INDEXED = true, MOVES = true;
  static constexpr int LANES = 32, PACKETS = 1, ROUNDS = 8, AT_ONCE = 8;
  recipe r;

  explicit Sprinkle(const fill_job &job) : operation(job.space.points), r(job.recipe) {}
  DEVICE void move(int, uint64_t address, int64_t step, run_indices<LANES> indices, bool,
                   uint32_t valid) const {
    const uint32_t most = (uint32_t)(LESSER(r.sprinkle[SPRINKLES - 1], UINT64_C(1) << 32) - 1);
    uint32_t chosen = 0;
#pragma unroll 1
    for (int first = 0; first < LANES; first += AT_ONCE) {
      uint32_t some = 0;
      EACH_LANE(j, AT_ONCE)
        if (dice_at(&r, short_index(indices, first + j)).word[0] <= most) some |= 1U << j;
      chosen |= some << first;
    }
    for (chosen &= valid; chosen; chosen &= chosen - 1) {
      const int j = __ffs((int)chosen) - 1;
      const uint64_t code = sprinkled(&r, dice_at(&r, short_index(indices, j)));
      with_width<64, true>(bits(0),
                           [&](auto width) { store_scalar<width>(address + j * step, code); });
    }
  }
};

/* A quantum on codes of 8 bits or fewer, through a table of what each becomes. */
struct Quantum : operation<8, 2> {
  static constexpr bool WRITES = true;
  static constexpr int PACKETS = 1;
  recipe r;

  explicit Quantum(const fill_job &job) : operation(job.space.points), r(job.recipe) {}
  static DEVICE uint8_t *table() {
    __shared__ uint8_t codes[BLOCK_THREADS];
    return codes;
  }
  DEVICE int start() const {
    static_assert(BLOCK_THREADS == 256, "a thread for each code");
    table()[threadIdx.x] = (uint8_t)quantised(&r, threadIdx.x & low_bits(bits(0)));
    __syncthreads();
    return 0;
  }
  template <int N, class Indices>
  DEVICE void apply(int, uint32_t (&codes)[2][N], Indices, uint32_t) const {
    EACH_LANE(j, N) codes[0][j] = table()[codes[1][j]];
  }
};

static devbuf_status amend_base(queue *q, const fill_job &job) {
  const recipe &r = job.recipe;
  if (r.quantum != (double)r.sampler.quantum) TRY(walk_runs(q, job.space, Quantum(job)));
  if (r.nonzero != 0 || r.sparsity)
    TRY(r.sampler.format.bits == 64 ? walk_runs(q, job.space, Dice<64>(job))
                                    : walk_runs(q, job.space, Dice<32>(job)));
  return r.sprinkle[SPRINKLES - 1] ? walk_runs(q, job.space, Sprinkle(job)) : DEVBUF_OK;
}

static devbuf_status fill_pattern(queue *q, const fill_job &job) {
  return suits_runs(job.space) ? walk_runs(q, job.space, Pattern(job))
                               : walk_points(q, job.space, Pattern(job));
}

/* For the tile walker, whose threads each take many tiles. */
template <int WIDTH> struct OverlaidTiles : Overlaid<WIDTH, WIDTH> {
  using Overlaid<WIDTH, WIDTH>::Overlaid;
  using Plain = typename OverlaidTiles::Base;

  DEVICE tile_marks start() const { return Plain::start(), tile_marks{}; }
  DEVICE void finish(const tile_marks &) const {}
  template <class Lane, int N>
  DEVICE void apply(tile_marks &last, Lane (&codes)[1][N], tile_indices indices,
                    uint32_t valid) const {
    Plain::apply(0, codes, indices, valid);
    if (this->over.active)
      overlay_lanes<N>(this->over, this->s.format, mark_lanes<N>(this->over, indices, last),
                       codes[0]);
  }
};

static devbuf_status fill_tiles(queue *q, const fill_job &job) {
  const sampler &s = job.recipe.sampler;
  const auto run = [&](auto width) {
    return walk_tiles(q, job.space, OverlaidTiles<width>(job), s.draw_bits ? 1 | 1U << INDEX : 1);
  };
  return s.wide                                     ? run(int_constant<64>())
         : GREATER(s.format.bits, s.draw_bits) > 16 ? run(int_constant<32>())
                                                    : run(int_constant<16>());
}

static devbuf_status fill_across(queue *q, const fill_job &job) {
  return fill_columns(q, job, axis_across(job.space, INDEX));
}

/* The kernel that follows the job's plan, or NULL if there is none. */
static fill_way way_for(const fill_job &job) {
  const space &walk = job.space;
  if (!walk.planned) return nullptr;
  if (!job.plain) return !suits_runs(walk) ? nullptr : job.amends ? amend_base : fill_pattern;
  const bool draws = job.recipe.sampler.draw_bits;
  if (suits_written_runs(walk) && (!draws || llabs(walk.plan.of[INDEX].stride[0]) == 1))
    return fill_runs;
  if (draws && axis_across(walk, INDEX)) return fill_across;
  return walk.plan.band.limited ? nullptr : fill_tiles;
}

devbuf_status gpu_fill(queue *q, const fill_job *job) {
  const fill_job *const end = job->passes ? job->pass + job->passes : nullptr;
  if (job->passes && std::all_of(job->pass, end, way_for)) {
    const fill_way both = job->recipe.symmetry ? way_for_both_triangles(*job) : nullptr;
    if (both) TRY(both(q, *job));
    for (const fill_job *pass = job->pass + (both ? 2 : 0); pass < end; pass++)
      TRY(way_for(*pass)(q, *pass));
    return DEVBUF_OK;
  }
  const fill_way way = way_for(*job);
  return (way ? way : fill_pattern)(q, *job);
}
