/* The matrix products of references. A team of crews makes one split of one tile. */
#include "product_narrow.h"

/* A team has TALL x WIDE crews, each with DOWN x ACROSS squares. */
template <int TALL_, int WIDE_, int DOWN_, int ACROSS_, int RESIDENT_> struct tile_shape {
  static constexpr int TALL = TALL_, WIDE = WIDE_, DOWN = DOWN_, ACROSS = ACROSS_;
  static constexpr int TEAM = TALL * WIDE * CREW, THREADS = GREATER(TEAM, 128),
                       TEAMS = THREADS / TEAM;
  static constexpr int ROWS = TALL * DOWN * CREW_LINES, COLUMNS = WIDE * ACROSS * CREW_LINES;
  static constexpr int RESIDENT = RESIDENT_;
};

struct product_grid {
  divisor across, down, splits;
  int64_t count, split_terms;
  factor_order order[2];
};

/* Sums in doubles, a slab at a time. T holds the factors, which are of TYPE if that is given. */
template <class Shape, class T, bool WITH_ERRORS = false, devbuf_type TYPE = DEVBUF_NO_TYPE>
struct by_slabs : Shape {
  static constexpr bool ERRORS = WITH_ERRORS;
  static constexpr double LEAST_SIZE = sizeof(T) == 4 ? 0x1p-90 : 0x1p-990;
  struct room {
    slab<T, ERRORS, Shape::ROWS> a;
    slab<T, ERRORS, Shape::COLUMNS> b;
  };

  /* All teams of a block take as many turns, and the first turn only fetches. */
  template <class Sums>
  static DEVICE void sum(const product_job &job, const product_grid &grid, const tile_place &at,
                         room &slabs, Sums &sums) {
    factor_reader<T, TYPE, ERRORS, Shape::ROWS, Shape::TEAM> a(job, 0, grid.order[0], at,
                                                               LEAST_SIZE);
    factor_reader<T, TYPE, ERRORS, Shape::COLUMNS, Shape::TEAM> b(job, 1, grid.order[1], at,
                                                                  LEAST_SIZE);
    int terms = 0;
    NOT_UNROLLED for (int64_t next = 0; next <= grid.split_terms; next += SLAB) {
      if (next) {
        __syncthreads();
        a.put(terms, slabs.a);
        b.put(terms, slabs.b);
        __syncthreads();
      }
      terms = (int)LESSER(at.terms - next, SLAB);
      if (terms > 0) a.fetch(terms), b.fetch(terms);
      if (next) sums.add(job, slabs.a, slabs.b, at.crew_row, at.crew_column, threadIdx.x % CREW);
    }
  }
};

/* Sums f16 or bf16 in floats. */
template <class Shape, devbuf_type TYPE> struct in_floats : Shape {
  static constexpr bool ERRORS = false;
  static constexpr double LEAST_SIZE = TYPE == DEVBUF_F16 ? 0x1p14 : 0x1p-90;
  struct room {};

  template <class Sums>
  static DEVICE void sum(const product_job &job, const product_grid &, const tile_place &at, room &,
                         Sums &sums) {
#ifdef HAS_MATRIX_UNIT
    sum_narrow<TYPE>(job, at, LEAST_SIZE, sums);
#endif
  }
};

/* Sums an element again, in doubles. */
static DEVICE term_sums sum_plainly(const product_job &job, int64_t item, int64_t row,
                                    int64_t column) {
  const int64_t start[2] = {start_of_factor(&job, 0, item, row),
                            start_of_factor(&job, 1, item, column)};
  term_sums sums = {};
  NOT_UNROLLED for (int64_t k = 0; k < job.lines.length; k++) {
    estimate a = {}, b = {};
    NOT_UNROLLED for (int side = 0; side < 2; side++) {
      const int64_t position = (side ? start[1] : start[0]) + k * job.factor[side].along;
      a = b;
      load_estimates(&job.factor[side], &position, &b, 1);
    }
    add_term(&sums, a.value * b.value);
    if (has_errors(&job, 0)) add_errors_of_factor(&sums, a, b.value);
    if (has_errors(&job, 1)) add_errors_of_factor(&sums, b, a.value);
  }
  return sums;
}

/* A float has too little range for an element whose terms are all minute beside their lines, or
 * whose lines have no finite size, or for a value that overflowed. */
static DEVICE void finish_element(const product_job &job, int64_t item, int64_t row, int64_t column,
                                  const rough_sums &rough, const line_profile &b,
                                  double least_size) {
  const int64_t line = item * job.rows + row;
  const line_profile a = job.profiles[0][line];
  const double scale_a = scale_of(a, least_size), scale_b = scale_of(b, least_size);
  const double unscale = inverse_of_power(scale_a) * inverse_of_power(scale_b);
  term_sums sums = {rough.value, rough.magnitude * unscale, rough.squares * unscale * unscale, 0,
                    0};
  if (has_errors(&job, 0) || has_errors(&job, 1))
    sums.variance = rough.variance * unscale * unscale, sums.drift = rough.drift * unscale;
  if (!(rough.squares > 0x1p-20F && unscale > 0x1p-1000 && is_bounded(rough.value))) {
    const bool none_lost = a.grain * scale_a >= 0x1p-63 && b.grain * scale_b >= 0x1p-63;
    const bool all_zero = rough.magnitude == 0 && (none_lost || a.size == 0 || b.size == 0);
    const bool finite = is_bounded(a.size + b.size);
    if (is_bounded(rough.value) ? !all_zero || !finite : finite)
      sums = sum_plainly(job, item, row, column);
  }
  finish_product(&job, line * job.columns + column, sums, &a, &b);
}

template <class Kind>
static __global__ void __launch_bounds__(Kind::THREADS, Kind::RESIDENT)
    product_kernel(const product_job argument, const product_grid grid) {
  constexpr int CREW_ROWS = Kind::DOWN * CREW_LINES, CREW_COLUMNS = Kind::ACROSS * CREW_LINES;
  __shared__ union {
    typename Kind::room rooms[Kind::TEAMS];
    rough_sums sums[Kind::THREADS / CREW][CREW_LINES][CREW_COLUMNS + 1];
  } shared;
  const product_job &job = in_place(argument);
  const int team = Kind::TEAMS > 1 ? threadIdx.x / Kind::TEAM : 0,
            thread = threadIdx.x % Kind::TEAM;
  const int crew = threadIdx.x / CREW, member = threadIdx.x % CREW;
  const int crew_row = thread / CREW / Kind::WIDE * CREW_ROWS;
  const int crew_column = thread / CREW % Kind::WIDE * CREW_COLUMNS;

  for (int64_t first = (int64_t)blockIdx.x * Kind::TEAMS; first < grid.count;
       first += (int64_t)gridDim.x * Kind::TEAMS) {
    int64_t item = LESSER(first + team, grid.count - 1); /* a spare team repeats the last */
    const int64_t first_column = divide(&item, grid.across) * Kind::COLUMNS;
    const int64_t first_row = divide(&item, grid.down) * Kind::ROWS;
    const int64_t split = divide(&item, grid.splits), first_term = split * grid.split_terms;
    const int64_t terms = LESSER(job.lines.length - first_term, grid.split_terms);
    crew_sums<Kind::ERRORS, Kind::DOWN, Kind::ACROSS> sums = {};
    Kind::sum(job, grid, {item, first_row, first_column, first_term, terms, crew_row, crew_column},
              shared.rooms[team], sums);

    /* The sums pass through shared memory, eight rows at a time, so that neighbouring threads
     * finish neighbouring elements, and so that the code for it exists once. */
    const int own_column = member % CREW_COLUMNS;
    const int64_t column = first_column + crew_column + own_column;
    const line_profile profile =
        job.profiles[1][item * job.columns + LESSER(column, job.columns - 1)];
    NOT_UNROLLED for (int round = 0; round < Kind::DOWN; round++) {
      __syncthreads();
      EACH_LANE(i, Kind::DOWN)
        if (i == round)
          EACH_LANE(j, 2 * Kind::ACROSS)
            shared.sums[crew][member / QUADS][j / 2 * CREW_LINES + member % QUADS * 2 + j % 2] =
                sums.at(i, j / 2, j % 2);
      __syncthreads();
      if (first + team >= grid.count || column >= job.columns) continue;
      NOT_UNROLLED for (int i = member / CREW_COLUMNS; i < CREW_LINES; i += CREW / CREW_COLUMNS) {
        const int64_t row = first_row + crew_row + round * CREW_LINES + i;
        if (row >= job.rows) break;
        const rough_sums rough = shared.sums[crew][i][own_column];
        if (grid.splits.value == 1)
          finish_element(job, item, row, column, rough, profile, Kind::LEAST_SIZE);
        else
          job.partials[((split * job.lines.count + item) * job.rows + row) * job.columns + column] =
              rough;
      }
    }
  }
}

static DEVICE void merge_rough_sums(rough_sums *s, const rough_sums &more) {
  s->value += more.value;
  s->magnitude += more.magnitude;
  s->squares += more.squares;
  s->variance += more.variance;
  s->drift += more.drift;
}

/* A block takes `width` neighbouring elements, and its threads share out their splits. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    join_kernel(const product_job argument, const int splits, const int width, const divisor rows,
                const divisor columns, const double least_size) {
  __shared__ rough_sums shared[BLOCK_THREADS];
  const product_job &job = in_place(argument);
  const int thread = threadIdx.x;
  const int64_t count = job.lines.count * job.rows * job.columns;
  for (int64_t first = (int64_t)blockIdx.x * width; first < count;
       first += (int64_t)gridDim.x * width) {
    int64_t element = first + thread % width;
    rough_sums sums = {};
    for (int split = thread / width; split < splits && element < count;
         split += BLOCK_THREADS / width)
      merge_rough_sums(&sums, job.partials[split * count + element]);
    NOT_UNROLLED for (int half = BLOCK_THREADS / 2; half >= width; half /= 2) {
      shared[thread] = sums;
      __syncthreads();
      if (thread < half) merge_rough_sums(&sums, shared[thread + half]);
      __syncthreads();
    }
    if (thread >= width || element >= count) continue;
    const int64_t column = divide(&element, columns), row = divide(&element, rows);
    finish_element(job, element, row, column, sums, job.profiles[1][element * job.columns + column],
                   least_size);
  }
}

/* Whether the lines of a factor are made of aligned runs of so many terms. */
static bool is_aligned(const product_job &job, int side, int terms) {
  const source &s = job.factor[side];
  bool aligned = s.data && s.along == 1 && s.format.bits >= 8 &&
                 ((side ? job.columns : job.rows) == 1 || s.across % terms == 0) &&
                 ((uintptr_t)s.data / (s.format.bits / 8) + s.offset) % terms == 0;
  for (int axis = 0; axis < job.lines.rank; axis++) aligned &= s.stride[axis] % terms == 0;
  return aligned;
}

static factor_order order_of(const product_job &job, int side) {
  const source &s = job.factor[side];
  return {(side ? job.columns : job.rows) > 1 && llabs(s.across) < llabs(s.along),
          s.format.bits <= 32 && is_aligned(job, side, QUAD)};
}

template <class Kind> static devbuf_status start_tiles(queue *q, const product_job &job) {
  const int64_t down = ceil_div(job.rows, Kind::ROWS),
                across = ceil_div(job.columns, Kind::COLUMNS);
  const int64_t split_terms = round_up(ceil_div(job.lines.length, job.splits), SLAB);
  const int splits = (int)ceil_div(job.lines.length, split_terms);
  const product_grid grid = {divisor_of(across), divisor_of(down),
                             divisor_of(splits), job.lines.count * splits * down * across,
                             split_terms,        {order_of(job, 0), order_of(job, 1)}};
  TRY(launch(q, product_kernel<Kind>, ceil_div(grid.count, Kind::TEAMS), Kind::THREADS, job, grid));
  if (splits == 1) return DEVBUF_OK;
  int width = BLOCK_THREADS;
  while (width > 1 && splits > 8 * BLOCK_THREADS / width) width /= 2;
  return launch(q, join_kernel, ceil_div(job.lines.count * job.rows * job.columns, width),
                BLOCK_THREADS, job, splits, width, divisor_of(job.rows), divisor_of(job.columns),
                Kind::LEAST_SIZE);
}

using large_tile = tile_shape<2, 2, 4, 4, 2>;

#ifdef MAY_HAVE_MATRIX_UNIT
/* Starts nothing unless the job and the GPU suit. */
template <devbuf_type TYPE>
static devbuf_status start_in_floats(queue *q, product_job job, bool *started) {
  using Kind = in_floats<large_tile, TYPE>;
  if (!job.may_be_narrow || job.lines.length > INT32_MAX / 2) return DEVBUF_OK;
  for (int side = 0; side < 2; side++)
    if (job.factor[side].format.scalar != TYPE || !is_aligned(job, side, PACKET_TERMS))
      return DEVBUF_OK;
  HIP_TRY(find_matrix_unit((const void *)product_kernel<Kind>, started));
  job.accumulator.truncation += NARROW_ROUNDINGS / fmin(job.lines.length, job.accumulator.depth);
  return *started ? start_tiles<Kind>(q, job) : DEVBUF_OK;
}
#endif

devbuf_status gpu_product(queue *q, const product_job *job) {
  const bool floats = fits_floats(job->factor[0]) && fits_floats(job->factor[1]);
  /* A large tile covers 16 small ones, and takes as long as about 6. */
  if (ceil_div(job->rows, 16) * ceil_div(job->columns, 16) <=
      6 * ceil_div(job->rows, 64) * ceil_div(job->columns, 64))
    return floats ? start_tiles<by_slabs<tile_shape<1, 1, 2, 2, 4>, float>>(q, *job)
                  : start_tiles<by_slabs<tile_shape<1, 1, 2, 2, 2>, double, true>>(q, *job);
  if (has_errors(job, 0) || has_errors(job, 1))
    return start_tiles<by_slabs<tile_shape<2, 2, 2, 4, 2>, double, true>>(q, *job);
#ifdef MAY_HAVE_MATRIX_UNIT
  bool started = false;
  TRY(start_in_floats<DEVBUF_F16>(q, *job, &started));
  TRY(start_in_floats<DEVBUF_BF16>(q, *job, &started));
  if (started) return DEVBUF_OK;
#endif
  const devbuf_type type = job->factor[0].format.scalar;
  if (type == job->factor[1].format.scalar) {
    if (type == DEVBUF_F32)
      return start_tiles<by_slabs<large_tile, float, false, DEVBUF_F32>>(q, *job);
  }
  return floats ? start_tiles<by_slabs<large_tile, float>>(q, *job)
                : start_tiles<by_slabs<large_tile, double>>(q, *job);
}
