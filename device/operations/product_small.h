/* The ways to sum a screen's tile for any GPU, and any types and layouts. They suit products of
 * which one side is short. product_screen.hip says what a way must have. */
#ifndef DEVICE_OPERATIONS_PRODUCT_SMALL_H
#define DEVICE_OPERATIONS_PRODUCT_SMALL_H

#include "product_survey.h"

/* The elements of a tile that a thread finishes together. They lie `gap` apart along a row, or down
 * a column. Lanes past `count` repeat the last. */
struct lane_cells {
  int top, left, gap, count;
  bool down;

  DEVICE int onward(int j) const { return LESSER(j, count - 1) * gap; }
  DEVICE int row(int j) const { return top + (down ? onward(j) : 0); }
  DEVICE int column(int j) const { return left + (down ? 0 : onward(j)); }
};

struct cell_sums {
  rough_sums sums;
  line_survey row, column;
};

/* Sums pass through shared memory, so that neighbouring threads finish neighbouring elements, and
 * so that the code for it exists once. The padding spreads a crew's rows over the banks. */
template <class T, class Shape> struct staged {
  struct alignas(2 * sizeof(T)) pair {
    T of[2];
  } pairs[Shape::ROWS][Shape::COLUMNS / 2 + QUADS];

  DEVICE void put(const tile_place &at, const T (&sums)[Shape::DOWN][Shape::ACROSS][2]) {
    const int g = threadIdx.x % CREW / QUADS, t = threadIdx.x % QUADS;
    EACH_LANE(i, Shape::DOWN)
      EACH_LANE(j, Shape::ACROSS)
        pairs[at.crew_row + i * CREW_LINES + g][at.crew_column / 2 + j * QUADS + t] = {
            {sums[i][j][0], sums[i][j][1]}};
  }

  DEVICE T at(int row, int column) const { return ((const T *)pairs[row])[column]; }
};

/* The splits of a sum each survey their own terms. One tile of each line reports them. */
static DEVICE void report_survey(const product_job &job, const product_grid &grid,
                                 const tile_place &at, int side, int n, line_survey found) {
  const int64_t line = (side ? at.column : at.row) + n;
  if (grid.splits.value > 1 && !(side ? at.row : at.column) && !(job.shared[side] && at.item) &&
      line < lines_of_factor(&job, side))
    add_findings(&job.surveys[side][place_of_line(&job, side, at.item, line)], found);
}

/* One crew, in doubles. T holds the factors. */
template <class T> struct by_crews : tile_shape<1, 1, 2, 2, 12> {
  static constexpr int STEP = SLAB, LANES = CHAIN_LANES / 2;
  using reader = factor_reader<T, false, SMALL_TILE, CREW>;
  struct room {
    union {
      slab<T, false, SMALL_TILE> slabs[2];
      struct {
        staged<double, tile_shape> value;
        staged<float, tile_shape> magnitude, squares;
      } sums;
    };
    line_survey surveys[2][SMALL_TILE];
  };

  static DEVICE void put(reader &from, int terms, slab<T, false, SMALL_TILE> &to, surveyor<T> *of) {
    T values[reader::LANES];
    from.put(terms, to, values);
    EACH_LANE(j, reader::LANES) of[j / QUAD].take(values[j]);
  }

  static DEVICE void sum(const product_job &job, const product_grid &grid, const tile_place &at,
                         room &shared) {
    const int side = threadIdx.x / SMALL_TILE, line = threadIdx.x % SMALL_TILE;
    reader a(job, 0, grid.order[0], at, 0), b(job, 1, grid.order[1], at, 0);
    surveyor<T> of_a[reader::N], of_b[reader::N];
    crew_sums<false, DOWN, ACROSS> sums = {};
    shared.surveys[side][line] = {};
    int terms = 0;
    NOT_UNROLLED for (int64_t next = 0; next < at.terms + SLAB; next += SLAB) {
      if (next) put(a, terms, shared.slabs[0], of_a), put(b, terms, shared.slabs[1], of_b);
      terms = (int)LESSER(at.terms - next, SLAB);
      if (terms > 0) a.fetch(terms), b.fetch(terms);
      if (!next) continue;
      __syncthreads();
      sums.add(job, shared.slabs[0], shared.slabs[1], 0, 0, threadIdx.x);
      __syncthreads();
    }
    EACH_LANE(n, reader::N) {
      add_findings(&shared.surveys[0][a.line[n]], of_a[n].found());
      add_findings(&shared.surveys[1][b.line[n]], of_b[n].found());
    }
    shared.sums.value.put(at, sums.value);
    shared.sums.magnitude.put(at, sums.magnitude);
    shared.sums.squares.put(at, sums.squares);
    __syncthreads();
    report_survey(job, grid, at, side, line, shared.surveys[side][line]);
  }

  static DEVICE void read(const product_job &, const tile_place &, const room &shared,
                          const lane_cells &cells, cell_sums *to) {
    EACH_LANE(j, LANES) {
      const int row = cells.row(j), column = cells.column(j);
      to[j] = {{shared.sums.value.at(row, column), shared.sums.magnitude.at(row, column),
                shared.sums.squares.at(row, column)},
               shared.surveys[0][row],
               shared.surveys[1][column]};
    }
  }
};

/* With a few terms and a few rows or columns, most of a crew's tile would be empty. This way sums
 * an element only when it is read, so its tiles can have any shape. */
struct by_elements {
  static constexpr int TEAM = CREW, RESIDENT = 12, STEP = SLAB, LANES = CHAIN_LANES / 2;
  struct room {};

  static DEVICE void sum(const product_job &, const product_grid &, const tile_place &, room &) {}

  static DEVICE void read(const product_job &job, const tile_place &at, const room &,
                          const lane_cells &cells, cell_sums *to) {
    const source &a = job.factor[0], &b = job.factor[1];
    const int64_t top = at.start[0] + at.row * a.across, left = at.start[1] + at.column * b.across;
    lane_positions in_a = {}, in_b = {};
    surveyor<double> rows[LANES], columns[LANES];
    EACH_LANE(j, LANES) {
      in_a.of[j] = top + cells.row(j) * a.across, in_b.of[j] = left + cells.column(j) * b.across;
      to[j].sums = {};
    }
    NOT_UNROLLED for (int k = 0; k < (int)job.lines.length; k++) {
      double x[CHAIN_LANES], y[CHAIN_LANES];
      load_values(&a, &in_a, x, LANES);
      load_values(&b, &in_b, y, LANES);
      EACH_LANE(j, LANES) {
        const double term = x[j] * y[j];
        const float size = fabsf((float)term);
        rough_sums &s = to[j].sums;
        s.value += term, s.magnitude += size, s.squares = fmaf(size, size, s.squares);
        rows[j].take(x[j]), columns[j].take(y[j]);
        in_a.of[j] += a.along, in_b.of[j] += b.along;
      }
    }
    EACH_LANE(j, LANES) to[j].row = rows[j].found(), to[j].column = columns[j].found();
  }
};

#endif
