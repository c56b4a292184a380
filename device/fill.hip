#include "draw.h"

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

/* A base distribution or a constant, with nothing on top. */
template <int WIDTH, devbuf_type TYPE> struct Fill : painter<WIDTH> {
  sampler s;

  explicit Fill(const fill_job &job) : painter<WIDTH>(job), s(job.recipe.sampler) {}
  DEVICE int bits(int) const { return TYPE ? WIDTH : s.format.bits; }

  template <int N, class Lane> DEVICE void sample(Lane *draws) const {
    if constexpr (WIDTH == 64)
      EACH_LANE(j, N) draws[j] = sample_wide(&s, draws[j]);
    else
      sample_lanes(&s, TYPE ? devbuf_format_of(TYPE) : s.format, draws, N);
  }

  template <class Lane, int N, class Indices>
  DEVICE void apply(int, Lane (&codes)[1][N], Indices indices, uint32_t valid) const {
    if (s.draw_bits) {
      draw_lanes<WIDTH, N>(s, indices, valid, codes[0]);
      sample<N>(codes[0]);
    } else if (s.code[0] == s.code[1]) {
      EACH_LANE(j, N) codes[0][j] = (Lane)s.code[0];
    } else {
      EACH_LANE(j, N) codes[0][j] = (Lane)(indices[j] & 1 ? s.code[1] : s.code[0]);
    }
  }
};

template <int WIDTH> using AnyFill = Fill<WIDTH, DEVBUF_NO_TYPE>;

struct Pattern : painter<64> {
  recipe r;

  explicit Pattern(const fill_job &job) : painter(job), r(job.recipe) {}
  DEVICE void visit(int, const sites *s, int64_t n) const {
    const site at = site_of(s, n);
    if (at.place[0].base) store_site(s, &at, pattern_code(&r, &at));
  }
};

/* For column-major matrices, whose draws run across the order of memory. A thread draws along ROWS
 * rows and stores down COLUMNS columns, so the transposition is free and needs no shared memory. */
struct square_walk {
  grid squares;
  int across;      /* the axis along which the index runs */
  int64_t columns; /* its extent */
  int64_t column_step, row_index_step;
};

template <class Op, int ROWS, int COLUMNS>
static __global__ __launch_bounds__(BLOCK_THREADS) void square_kernel(const Op op,
                                                                      const square_walk walk) {
  using Lane = typename Op::Lane;
  op.start();
  for (int64_t n = first_thread(); n < walk.squares.count; n += all_threads()) {
    int64_t at[OPERANDS], first = 0;
    locate<Op>(walk.squares, 0, n, at,
               [&](int axis, int64_t i) { first = axis == walk.across ? i * COLUMNS : first; });
    const uint32_t valid = lanes_within<COLUMNS>(first, walk.columns);
    Lane codes[ROWS * COLUMNS];
    with_draw_bits<Op::MAX_BITS>(op.s, [&](auto bits) {
      EACH_LANE(r, ROWS)
      draw_run<bits, COLUMNS>(op.s.stream, at[INDEX] + r * walk.row_index_step,
                              codes + r * COLUMNS);
    });
    op.template sample<ROWS * COLUMNS>(codes);
    if constexpr (ROWS == 1) {
      move_lanes<true, Op::MAX_BITS, COLUMNS>(
          at[0], [&](int j) { return j * walk.column_step; }, op.bits(0), valid, codes);
    } else {
      with_width<Op::MAX_BITS, true>(op.bits(0), [&](auto width) {
        EACH_LANE(c, COLUMNS) {
          Lane column[ROWS];
          EACH_LANE(r, ROWS) column[r] = codes[r * COLUMNS + c];
          if (valid >> c & 1) packed<ROWS, width>::store(at[0] + c * walk.column_step, column);
        }
      });
    }
  }
}

template <int ROWS, int COLUMNS, class Op>
static devbuf_status launch_squares(backend_context *context, const space &walk, const Op &op,
                                    int across) {
  const plan &p = walk.plan;
  int piece[PLAN_RANK], blocks;
  for (int axis = 0; axis < p.rank; axis++)
    piece[axis] = axis == 0 ? ROWS : axis == across ? COLUMNS : 1;
  const square_walk squares = {grid_of(walk, piece), across, p.extent[across],
                               p.of[0].stride[across] * walk.sites.bits[0], p.of[INDEX].stride[0]};
  return launch_walker(context, square_kernel<Op, ROWS, COLUMNS>, op, squares,
                       ceil_div(squares.squares.count, BLOCK_THREADS), 16, &blocks);
}

/* Where columns are not aligned, neighbouring threads store neighbouring scalars instead. */
template <class Op>
static devbuf_status walk_squares(backend_context *context, const space &walk, const Op &op,
                                  int across) {
  constexpr int SIDE = LESSER(Op::LANES, 8);
  const plan &p = walk.plan;
  return p.of[0].stride[0] == 1 && p.extent[0] % SIDE == 0 && rows_are_aligned<SIDE>(walk)
             ? launch_squares<SIDE, SIDE>(context, walk, op, across)
             : launch_squares<1, 4 * SIDE>(context, walk, op, across);
}

/* The axis other than the first along which the index runs, if both are long; else 0. */
static int axis_across(const plan &p) {
  for (int axis = 1; axis < p.rank - p.tabled; axis++)
    if (p.of[INDEX].stride[axis] == 1 && p.extent[axis] >= 24 && p.extent[0] >= 24) return axis;
  return 0;
}

devbuf_status gpu_fill(backend_context *context, const fill_job *job) {
  const space &walk = job->space;
  const sampler &s = job->recipe.sampler;
  int blocks;
  if (!walk.planned) return walk_sites(context, walk, Pattern(*job), &blocks);
  const bool runs = suits_runs(walk) && (!s.draw_bits || llabs(walk.plan.of[INDEX].stride[0]) == 1);
  const int across = runs || !s.draw_bits ? 0 : axis_across(walk.plan);

  devbuf_status status = DEVBUF_OK;
  const auto run_hot = [&](const auto &op) {
    status = runs ? walk_runs(context, walk, op, &blocks) : walk_squares(context, walk, op, across);
  };
  if ((runs || across) && !s.wide && with_hot_type<Fill>(s.format.scalar, run_hot, *job))
    return status;
  if (!across)
    return walk_plan<AnyFill>(context, walk, s.wide, runs, s.draw_bits ? 1 | 1U << INDEX : 1,
                              &blocks, *job);
  return s.wide                ? walk_squares(context, walk, AnyFill<64>(*job), across)
         : s.format.bits == 32 ? walk_squares(context, walk, AnyFill<32>(*job), across)
                               : walk_squares(context, walk, AnyFill<16>(*job), across);
}
