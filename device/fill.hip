#include "square.h"

/* A fill paints its buffer's margins in the same launch. */
template <int WIDTH> struct painter : operation<WIDTH, 1> {
  static constexpr bool WRITES = true, INDEXED = true;
  int zones;
  zone margins[FILL_ZONES];

  explicit painter(const fill_job &job) : operation<WIDTH, 1>(job.space.sites), zones(job.zones) {
    memcpy(margins, job.zone, zones * sizeof *margins);
  }
  DEVICE int start() const {
#pragma unroll 1
    for (int z = 0; z < zones; z++) paint_zone(margins[z]);
    return 0;
  }
};

/* A base distribution or a constant, with nothing on top, from draws of DRAW bits. */
template <int WIDTH, devbuf_type TYPE, int DRAW> struct Fill : painter<WIDTH> {
  static constexpr int DRAW_BITS = DRAW, RESIDENT = (TYPE && DRAW == 16) || WIDTH > 16 ? 4
                                                    : TYPE || WIDTH == 8               ? 3
                                                                                       : 2;
  sampler s;

  explicit Fill(const fill_job &job) : painter<WIDTH>(job), s(job.recipe.sampler) {}
  DEVICE int bits(int) const { return TYPE ? WIDTH : s.format.bits; }

  template <int N, class Lane> DEVICE void sample(Lane *draws) const {
    sampler known = s;
    known.draw_bits = DRAW;
    __builtin_assume(known.format.bits <= WIDTH);
    if (TYPE) known.format = devbuf_format_of(TYPE);
    if constexpr (DRAW == 64)
      sample_wide_lanes(&known, draws, N);
    else
      sample_lanes(&known, draws, N);
  }

  template <class Lane, int N, class Indices>
  DEVICE void apply(int, Lane (&codes)[1][N], Indices indices, uint32_t valid) const {
    if (s.draw_bits) {
      draw_lanes<DRAW, N>(s, indices, valid, codes[0]);
      sample<N>(codes[0]);
    } else if (s.code[0] == s.code[1]) {
      EACH_LANE(j, N) codes[0][j] = (Lane)s.code[0];
    } else {
      EACH_LANE(j, N) codes[0][j] = (Lane)(indices[j] & 1 ? s.code[1] : s.code[0]);
    }
  }
};

/* Any pattern, one scalar at a time. */
struct Pattern : painter<64> {
  static constexpr int LANES = 1, CHUNKS = 1, ROUNDS = 32;
  recipe r;

  explicit Pattern(const fill_job &job) : painter(job), r(job.recipe) {}
  DEVICE void apply(int, uint64_t (&codes)[1][1], run_indices<1> indices, uint32_t) const {
    codes[0][0] = pattern_code(&r, indices.first);
  }
  DEVICE void visit(int, const sites *s, int64_t n) const { fill_site(&r, s, n); }
};

static devbuf_status fill_pattern(backend_context *context, const fill_job &job) {
  int blocks;
  return has_walker(job.space) && suits_runs(job.space)
             ? walk_runs(context, job.space, Pattern(job), &blocks)
             : walk_sites(context, job.space, Pattern(job), &blocks);
}

devbuf_status gpu_fill(backend_context *context, const fill_job *job) {
  const space &walk = job->space;
  const sampler &s = job->recipe.sampler;
  if (!walk.planned || !job->plain) return fill_pattern(context, *job);
  const bool runs =
      suits_written_runs(walk) && (!s.draw_bits || llabs(walk.plan.of[INDEX].stride[0]) == 1);
  const int across = runs || !s.draw_bits ? 0 : axis_across(walk, INDEX);
  const bool tiles = !runs && !across;
  if (tiles && walk.plan.band.limited) return fill_pattern(context, *job);

  int blocks;
  devbuf_status status = DEVBUF_OK;
  const auto run = [&](auto width, auto type, auto draw) {
    const Fill<width, type, draw> op(*job);
    if constexpr (width > 8)
      if (across && suits_squares<Fill<width, type, draw>>(walk, across))
        return walk_squares(context, walk, op, across);
    if constexpr (width == draw && !type)
      if (tiles) return walk_tiles(context, walk, op, s.draw_bits ? 1 | 1U << INDEX : 1, &blocks);
    return across ? walk_transposed(context, walk, op, across)
                  : walk_runs(context, walk, op, &blocks);
  };
  const auto with_draws = [&](auto width, auto type) {
    if constexpr (width <= 16)
      if (s.draw_bits <= 16) return (void)(status = run(width, type, int_constant<16>()));
    if constexpr (width > 8) status = run(width, type, int_constant<GREATER(width, 32)>());
  };
  /* A chunk takes one Philox block, which stretches to twice its bits and no more. */
  const int width = s.wide ? 64
                           : GREATER(s.format.bits, tiles ? GREATER(s.draw_bits, 16)
                                                          : GREATER(s.draw_bits / 2, 8));
  constexpr type_constant<DEVBUF_NO_TYPE> any;
  if (!tiles && !s.wide && with_hot_type(s.format.scalar, with_draws)) return status;
  if (width == 64) with_draws(int_constant<64>(), any);
  if (width == 32) with_draws(int_constant<32>(), any);
  if (width == 16) with_draws(int_constant<16>(), any);
  if (width == 8) with_draws(int_constant<8>(), any);
  return status;
}
