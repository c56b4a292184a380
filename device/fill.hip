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

/* A base distribution or a constant, with nothing on top, from draws of DRAW bits. */
template <int WIDTH, devbuf_type TYPE, int DRAW> struct Fill : painter<WIDTH> {
  static constexpr int DRAW_BITS = DRAW, CHUNKS = GREATER(4 * WIDTH / DRAW, 1),
                       RESIDENT = TYPE || WIDTH > 16 ? 4 : 2;
  sampler s;

  explicit Fill(const fill_job &job) : painter<WIDTH>(job), s(job.recipe.sampler) {}
  DEVICE int bits(int) const { return TYPE ? WIDTH : s.format.bits; }

  template <int N, class Lane> DEVICE void sample(Lane *draws) const {
    sampler known = s;
    known.draw_bits = DRAW;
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
  int strip;       /* how many of them a thread takes */
  int64_t column_step, row_index_step;
};

template <int ROWS, int COLUMNS, class Op, class Lane>
static DEVICE void store_square(const Op &op, uint64_t address, int64_t step, int columns,
                                Lane *codes) {
  if constexpr (ROWS == 1) {
    move_lanes<true, Op::MAX_BITS, COLUMNS>(
        address, [&](int j, int shift) { return j * (step >> shift); }, op.bits(0),
        lanes_within<COLUMNS>(0, columns), codes);
  } else {
    with_width<Op::MAX_BITS, true>(op.bits(0), [&](auto width) {
      using chunk = packed<ROWS, width>;
      uint64_t byte = address >> 3;
      EACH_LANE(c, COLUMNS) {
        Lane column[ROWS];
        EACH_LANE(r, ROWS) column[r] = codes[r * COLUMNS + c];
        if (c < columns) *global_pointer<typename chunk::fragment>(byte) = chunk::pack(column);
        byte += step >> 3;
      }
    });
  }
}

template <class Op, int ROWS, int COLUMNS>
static __global__ BOUNDS(LESSER(Op::RESIDENT,
                                3)) void square_kernel(const walker<Op, square_walk> arguments) {
  const Op &op = in_place(arguments).op;
  const square_walk &walk = in_place(arguments).walk;
  using Lane = typename Op::Lane;
  op.start();
  for (int64_t n = first_thread(); n < walk.squares.count; n += all_threads()) {
    int64_t at[OPERANDS], first = 0;
    locate<Op>(walk.squares, 0, n, at,
               [&](int axis, int64_t i) { first = axis == walk.across ? i * walk.strip : first; });
#pragma unroll 1
    for (int left = (int)LESSER(walk.columns - first, walk.strip); left > 0; left -= COLUMNS) {
      Lane codes[ROWS * COLUMNS];
      draw_runs<Op::DRAW_BITS, COLUMNS, ROWS>(op.s.stream, at[INDEX], walk.row_index_step, false,
                                              codes);
      op.template sample<ROWS * COLUMNS>(codes);
      store_square<ROWS, COLUMNS>(op, at[0], unhoisted(walk.column_step), left, codes);
      at[0] += COLUMNS * walk.column_step;
      at[INDEX] += COLUMNS;
    }
  }
}

template <int ROWS, int COLUMNS, class Op>
static devbuf_status launch_squares(backend_context *context, const space &walk, const Op &op,
                                    int across) {
  const plan &p = walk.plan;
  const int strip = COLUMNS * (ROWS > 1 && Op::MAX_BITS == 16 && walk.sites.count >= 1 << 25
                                   ? 8
                                   : 1); /* small fills need the threads more */
  int piece[PLAN_RANK], blocks;
  for (int axis = 0; axis < p.rank; axis++)
    piece[axis] = axis == 0 ? ROWS : axis == across ? strip : 1;
  const square_walk squares = {grid_of(walk, piece),
                               across,
                               p.extent[across],
                               strip,
                               p.of[0].stride[across] * walk.sites.bits[0],
                               p.of[INDEX].stride[0]};
  return launch_walker(context, square_kernel<Op, ROWS, COLUMNS>, op, squares,
                       ceil_div(squares.squares.count, BLOCK_THREADS), 16, &blocks);
}

/* Where columns are not aligned, neighbouring threads store neighbouring scalars instead. */
template <class Op>
static devbuf_status walk_squares(backend_context *context, const space &walk, const Op &op,
                                  int across) {
  constexpr int ROWS = LESSER(Op::LANES, 4), COLUMNS = GREATER(128 / Op::DRAW_BITS, 4);
  const plan &p = walk.plan;
  return p.of[0].stride[0] == 1 && p.extent[0] % ROWS == 0 && rows_are_aligned<ROWS>(walk)
             ? launch_squares<ROWS, COLUMNS>(context, walk, op, across)
             : launch_squares<1, 512 / Op::DRAW_BITS>(context, walk, op, across);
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
  const auto run = [&](auto width, auto type, auto draw) {
    const Fill<width, type, draw> op(*job);
    if constexpr (width > 8)
      if (across) return (void)(status = walk_squares(context, walk, op, across));
    if constexpr (width == draw && !type)
      if (!runs)
        return (void)(status = walk_tiles(context, walk, op, s.draw_bits ? 1 | 1U << INDEX : 1,
                                          &blocks));
    status = walk_runs(context, walk, op, &blocks);
  };
  const auto with_draws = [&](auto width, auto type) {
    if constexpr (width <= 16)
      if (s.draw_bits <= 16) return run(width, type, int_constant<16>());
    run(width, type, int_constant<GREATER(width, 32)>());
  };
  const bool tiles = !runs && !across;
  const int width = s.wide ? 64
                           : GREATER(s.format.bits, tiles    ? GREATER(s.draw_bits, 16)
                                                    : across ? 16
                                                             : 8);
  constexpr type_constant<DEVBUF_NO_TYPE> any;
  if (!tiles && !s.wide && with_hot_type(s.format.scalar, with_draws)) return status;
  if (width == 64) with_draws(int_constant<64>(), any);
  if (width == 32) with_draws(int_constant<32>(), any);
  if (width == 16) with_draws(int_constant<16>(), any);
  if (width == 8) with_draws(int_constant<8>(), any);
  return status;
}
