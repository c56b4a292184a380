/* The matrix products of references on the CPU. */
#include "element/reference/product.h"
#include "cpu.h"

/* A block of the product is SIDE x SIDE, and takes SIDE terms at a time. */
enum { SIDE = 32 };

/* Loads term k of `count` lines of a factor. */
static void load_factor(const source *s, int64_t start, int64_t k, int count, estimate *x) {
  int64_t position[SIDE];
  for (int j = 0; j < count; j++) position[j] = start + k * s->along + j * s->across;
  load_estimates(s, position, x, count);
}

VECTORISED static void multiply_block(const product_job *job, int64_t item, int64_t top,
                                      int64_t left) {
  const source *a = &job->factor[0], *b = &job->factor[1];
  const int rows = (int)LESSER(job->rows - top, SIDE);
  const int columns = (int)LESSER(job->columns - left, SIDE);
  const int64_t first_a = start_of_line(&job->lines, a, item) + top * a->across;
  const int64_t first_b = start_of_line(&job->lines, b, item) + left * b->across;
  term_sums sums[SIDE][SIDE];
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) sums[i][j] = (term_sums){0};
  for (int64_t done = 0; done < job->lines.length; done += SIDE) {
    const int terms = (int)LESSER(job->lines.length - done, SIDE);
    estimate x[SIDE][SIDE], y[SIDE][SIDE];
    for (int k = 0; k < terms; k++) {
      load_factor(a, first_a, done + k, rows, x[k]);
      load_factor(b, first_b, done + k, columns, y[k]);
    }
    for (int i = 0; i < rows; i++)
      for (int j = 0; j < columns; j++) {
        term_sums s = sums[i][j];
        for (int k = 0; k < terms; k++) add_term(&s, x[k][i].value * y[k][j].value);
        for (int k = 0; k < terms && has_errors(job, 0); k++)
          add_errors_of_factor(&s, x[k][i], y[k][j].value);
        for (int k = 0; k < terms && has_errors(job, 1); k++)
          add_errors_of_factor(&s, y[k][j], x[k][i].value);
        sums[i][j] = s;
      }
  }
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) finish_product(job, item, top + i, left + j, sums[i][j]);
}

static void product_range(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const product_job *job = argument;
  const int64_t down = ceil_div(job->rows, SIDE);
  const int64_t across = ceil_div(job->columns, SIDE);
  for (int64_t n = begin; n < end; n++)
    multiply_block(job, n / across / down, n / across % down * SIDE, n % across * SIDE);
}

void cpu_product(const product_job *job) {
  const int64_t blocks = ceil_div(job->rows, SIDE) * ceil_div(job->columns, SIDE);
  const int64_t each = job->lines.length * job->rows * job->columns / blocks;
  in_parallel(job->lines.count * blocks, ceil_div(1 << 17, GREATER(each, 1)), product_range,
              (void *)job);
}
