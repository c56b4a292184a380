/* The reference GEMM on a GPU. A team of SIDE x SIDE threads makes one tile of D, each thread
 * REACH x REACH of it, from terms that are decoded once into shared memory. */
#include "runtime/gpu.h"

#include "element/gemm.h"

enum { THREADS = 256 };

template <int SIDE, int REACH> struct team_shape {
  static constexpr int TILE = SIDE * REACH, TEAMS = THREADS / (SIDE * SIDE), LINES = TEAMS * TILE;
  static constexpr int READERS = THREADS / LINES, SLABS = READERS / 2; /* of a line */
  static constexpr int PITCH = LINES + 16 / READERS; /* spreads a line's readers over the banks */

  /* A thread's lines come in adjacent pairs: one wide load, and both parts of a complex element. */
  static __device__ int line(int thread, int i) { return i / 2 * 2 * SIDE + 2 * thread + i % 2; }

  /* Adds the products of one row of a slab to `sum`, and if BOTH their magnitudes too. */
  template <bool BOTH>
  static __device__ void add(const double *a, const double *b, int row, double (*sum)[REACH],
                             double (*magnitude)[REACH] = nullptr) {
    double value[2][REACH];
    EACH_LANE(i, REACH) {
      const int side = i % 2, first = i - side;
      const double2 pair = *(const double2 *)((side ? b : a) + row * PITCH + line(0, first));
      value[side][first] = pair.x;
      value[side][first + 1] = pair.y;
    }
    EACH_LANE(i, REACH)
      EACH_LANE(j, REACH) {
        sum[i][j] = fma(value[0][i], value[1][j], sum[i][j]);
        if (BOTH) magnitude[i][j] = fma(fabs(value[0][i]), fabs(value[1][j]), magnitude[i][j]);
      }
  }
};

struct tile_grid {
  divisor down, across;
  int64_t count;
};

struct tile_origin {
  int64_t item, line[2];
};

static __device__ tile_origin origin_of(const tile_grid &grid, int64_t tile, int size) {
  const int64_t row = divide(&tile, grid.down), column = divide(&tile, grid.across);
  return {tile, {row * size, column * size}};
}

template <int SIDE, int REACH>
static __global__ void __launch_bounds__(THREADS, 2)
    gemm_kernel(const gemm_job argument, const tile_grid grid) {
  const gemm_job &job = in_place(argument);
  using T = team_shape<SIDE, REACH>;
  __shared__ __align__(16) double slabs[2][T::SLABS][SLAB_ROWS][T::PITCH];
  __shared__ unsigned fractional[2][T::LINES];

  const int thread = threadIdx.x, team = thread / (SIDE * SIDE);
  /* Four neighbouring threads form a square, since shared memory serves two that read the same
   * address as one. */
  const int square = thread / 4, half = SIDE / 2;
  const int near = square % half * 2 + thread % 2, far = square / half % half * 2 + thread / 2 % 2;
  const int own[2] = {job.want.column_major ? near : far, job.want.column_major ? far : near};

  for (int64_t first = (int64_t)blockIdx.x * T::TEAMS; first < grid.count;
       first += (int64_t)gridDim.x * T::TEAMS) {
    /* Each thread reads groups of one line of each factor, in the order that suits memory. */
    int slot[2], slab[2];
    group_reader reader[2];
    EACH_LANE(side, 2) {
      const bool across = job.factor[side].column_major;
      const int turn = across ? thread / T::LINES : thread % T::READERS;
      slot[side] = across ? thread % T::LINES : thread / T::READERS;
      slab[side] = turn / 2;
      const tile_origin at = origin_of(grid, first + slot[side] / T::TILE, T::TILE);
      reader[side] = reader_of(&job, side, at.item, at.line[side] + slot[side] % T::TILE, turn % 2);
    }
    __syncthreads();
    if (thread < 2 * T::LINES) fractional[thread / T::LINES][thread % T::LINES] = 0;
    __syncthreads();

    double sum[REACH][REACH] = {}, magnitude[REACH][REACH] = {};
    for (int64_t done = 0; done * SLAB < job.terms; done += T::SLABS) {
      EACH_LANE(side, 2) {
        read_group(&job, side, &reader[side], done + slab[side],
                   &slabs[side][slab[side]][0][slot[side]], T::PITCH);
      }
      __syncthreads();
      ROLLED for (int s = 0; s < T::SLABS && (done + s) * SLAB < job.terms; s++) {
        const double *a = &slabs[0][s][0][team * T::TILE + T::line(own[0], 0)];
        const double *b = &slabs[1][s][0][team * T::TILE + T::line(own[1], 0)];
        if (job.long_sum) {
          EACH_LANE(row, SLAB_ROWS) T::template add<false>(a, b, row, row < SLAB ? sum : magnitude);
        } else {
          ROLLED for (int four = 0; four < SLAB; four += 4) {
            EACH_LANE(row, 4) T::template add<true>(a, b, four + row, sum, magnitude);
          }
        }
      }
      __syncthreads();
    }
    EACH_LANE(side, 2)
      if (!reader[side].whole) atomicOr(&fractional[side][slot[side]], 1);
    __syncthreads();

    /* A copy that loops can index, so that the long code which follows exists only once. */
    double2 totals[REACH][REACH];
    EACH_LANE(i, REACH)
      EACH_LANE(j, REACH) totals[i][j] = make_double2(sum[i][j], magnitude[i][j]);
    const tile_origin at = origin_of(grid, first + team, T::TILE);
    ROLLED for (int i = 0; i < REACH; i++) {
      const int row = T::line(own[0], i);
      if (at.item >= job.items || at.line[0] + row >= job.lines[0]) break;
      const result_rows rows = result_rows_of(&job, at.item, at.line[0] + row);
      ROLLED for (int j = 0; j < REACH; j += 1 + job.paired) {
        const int column = T::line(own[1], j);
        const double2 real = register_at(totals, i, j);
        const double2 imaginary = job.paired ? register_at(totals, i, j + 1) : make_double2(0, 0);
        const bool all_whole =
            !fractional[0][team * T::TILE + row] && !fractional[1][team * T::TILE + column];
        write_result(&job, &rows, (at.line[1] + column) >> job.paired,
                     {{real.x, imaginary.x}, real.y + imaginary.y, all_whole});
      }
    }
  }
}

static tile_grid grid_of(const gemm_job *job, int size) {
  const int64_t down = ceil_div(job->lines[0], size), across = ceil_div(job->lines[1], size);
  return {divisor_of(down), divisor_of(across), down * across * job->items};
}

devbuf_status gpu_gemm(queue *q, const gemm_job *job) {
  using large = team_shape<16, 4>;
  using small = team_shape<4, 2>;
  const tile_grid coarse = grid_of(job, large::TILE), fine = grid_of(job, small::TILE);
  /* A large tile covers 64 small ones, and takes as long as about 20. */
  if (fine.count / 20 >= coarse.count)
    return launch(q, gemm_kernel<16, 4>, coarse.count, THREADS, *job, coarse);
  return launch(q, gemm_kernel<4, 2>, ceil_div(fine.count, small::TEAMS), THREADS, *job, fine);
}
