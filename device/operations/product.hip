/* The matrix products of references. */
#include "runtime/gpu.h"

#include "element/reference/product.h"

/* A block makes a square of the product, each thread REACH x REACH of it, from SLAB terms of each
 * line at a time. */
enum { SIDE = 16, REACH = 2, SQUARE = SIDE * REACH, SLAB = 16 };

/* Unrolling a whole slab leaves AMD chips short of registers. */
#define PARTLY_UNROLLED _Pragma("unroll 4")

struct slab {
  double value[SLAB][SQUARE + 1], deviation[SLAB][SQUARE + 1], drift[SLAB][SQUARE + 1];
  DEVICE estimate at(int k, int line) const {
    return {value[k][line], deviation[k][line], drift[k][line]};
  }
};

/* Threads take neighbouring elements of memory, whichever way the factor lies. Past its edges it is
 * zero. */
static DEVICE void load_slab(slab &to, const source &from, int64_t start, int64_t lines,
                             int64_t terms) {
  constexpr int EACH = SLAB * SQUARE / BLOCK_THREADS;
  int k[EACH], line[EACH];
  int64_t position[EACH];
  estimate x[EACH];
  EACH_LANE(j, EACH) {
    const int n = threadIdx.x + j * BLOCK_THREADS;
    k[j] = from.along == 1 ? n % SLAB : n / SQUARE;
    line[j] = from.along == 1 ? n / SLAB : n % SQUARE;
    position[j] =
        start + LESSER(k[j], terms - 1) * from.along + LESSER(line[j], lines - 1) * from.across;
  }
  load_estimates(&from, position, x, EACH);
  EACH_LANE(j, EACH) {
    if (k[j] >= terms) x[j] = {};
    to.value[k[j]][line[j]] = x[j].value;
    to.deviation[k[j]][line[j]] = x[j].deviation;
    to.drift[k[j]][line[j]] = x[j].drift;
  }
}

static __global__ void __launch_bounds__(BLOCK_THREADS)
    product_kernel(const product_job argument, const divisor down, const divisor across) {
  __shared__ slab a, b;
  const product_job &job = in_place(argument);
  const source &left = job.factor[0], &right = job.factor[1];
  const int row = threadIdx.x / SIDE, column = threadIdx.x % SIDE;
  for (int64_t n = blockIdx.x; n < job.lines.count * down.value * across.value; n += gridDim.x) {
    int64_t item = n;
    const int64_t first_column = divide(&item, across) * SQUARE,
                  first_row = divide(&item, down) * SQUARE;
    const int64_t rows = job.rows - first_row, columns = job.columns - first_column;
    const int64_t first_a = start_of_line(&job.lines, &left, item) + first_row * left.across;
    const int64_t first_b = start_of_line(&job.lines, &right, item) + first_column * right.across;
    term_sums sums[REACH * REACH] = {};
    for (int64_t done = 0; done < job.lines.length; done += SLAB) {
      __syncthreads();
      load_slab(a, left, first_a + done * left.along, rows, job.lines.length - done);
      load_slab(b, right, first_b + done * right.along, columns, job.lines.length - done);
      __syncthreads();
      PARTLY_UNROLLED for (int k = 0; k < SLAB; k++) EACH_LANE(j, REACH * REACH) add_term(
          &sums[j], a.value[k][row + j / REACH * SIDE] * b.value[k][column + j % REACH * SIDE]);
      if (has_errors(&job, 0))
        PARTLY_UNROLLED for (int k = 0; k < SLAB; k++) EACH_LANE(j, REACH * REACH)
            add_errors_of_factor(&sums[j], a.at(k, row + j / REACH * SIDE),
                                 b.value[k][column + j % REACH * SIDE]);
      if (has_errors(&job, 1))
        PARTLY_UNROLLED for (int k = 0; k < SLAB; k++) EACH_LANE(j, REACH * REACH)
            add_errors_of_factor(&sums[j], b.at(k, column + j % REACH * SIDE),
                                 a.value[k][row + j / REACH * SIDE]);
    }
    EACH_LANE(j, REACH * REACH) {
      const int i = row + j / REACH * SIDE, k = column + j % REACH * SIDE;
      if (i < rows && k < columns)
        finish_product(&job, item, first_row + i, first_column + k, sums[j]);
    }
  }
}

devbuf_status gpu_product(queue *q, const product_job *job) {
  const int64_t down = ceil_div(job->rows, SQUARE), across = ceil_div(job->columns, SQUARE);
  return launch(q, product_kernel, job->lines.count * down * across, BLOCK_THREADS, *job,
                divisor_of(down), divisor_of(across));
}
