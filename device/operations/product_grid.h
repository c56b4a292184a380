/* How the kernels of a product share out its tiles, and what their files ask of each other. */
#ifndef DEVICE_OPERATIONS_PRODUCT_GRID_H
#define DEVICE_OPERATIONS_PRODUCT_GRID_H

#include "product_slab.h"

#include "element/small_divisor.h"

/* Tiles are taken down a band and then across, so that those under way share more lines. */
struct product_grid {
  int rows, columns; /* of a tile */
  small_divisor band, across, bands, splits;
  int64_t count, split_terms; /* the count fits an int */
  factor_order order[2];
};

/* A split has a multiple of `step` terms, so there may be fewer splits than are asked for. */
static inline product_grid grid_of(const product_job &job, int rows, int columns, int splits,
                                   int step) {
  const int64_t down = ceil_div(job.rows, rows), across = ceil_div(job.columns, columns);
  const int64_t split_terms = round_up(ceil_div(job.lines.length, splits), step);
  splits = (int)ceil_div(job.lines.length, split_terms);
  int band = 16;
  while (down % band) band--;
  return {rows,
          columns,
          small_divisor_of(band),
          small_divisor_of(across),
          small_divisor_of(down / band),
          small_divisor_of(splits),
          job.lines.count * splits * down * across,
          split_terms,
          {order_of(job, 0), order_of(job, 1)}};
}

/* Leaves the quotient, and gives the remainder. */
static DEVICE int divide(int *n, small_divisor d) {
  const int whole = *n;
  *n = quotient_of(whole, d);
  return whole - *n * d.value;
}

static DEVICE tile_place place_of_tile(const product_job &job, const product_grid &grid,
                                       int64_t tile, int64_t *split) {
  int item = (int)tile;
  const int within_band = divide(&item, grid.band), across = divide(&item, grid.across);
  const int down = divide(&item, grid.bands) * grid.band.value + within_band;
  *split = divide(&item, grid.splits);
  const int64_t term = *split * grid.split_terms;
  return {item,
          (int64_t)down * grid.rows,
          (int64_t)across * grid.columns,
          term,
          LESSER(job.lines.length - term, grid.split_terms),
          {start_of_factor(&job, 0, item, 0), start_of_factor(&job, 1, item, 0)}};
}

DEVBUF_INLINE int64_t elements_of(const product_job &job) {
  return job.lines.count * job.rows * job.columns;
}

static inline bool both_fit_floats(const product_job &job) {
  return lies_in_floats(&job.factor[0]) && lies_in_floats(&job.factor[1]);
}

/* Adds up the splits, if there are several, and stores the result. */
devbuf_status start_join(queue *q, const product_job &job, int splits, double least_size);

/* A screen that judges leaves a fit for each crew that has a share in a cell of the output. The
 * sides of a cell are powers of two, and the judge's tiles are made of whole cells. */
struct fit_cells {
  int row_shift, column_shift, crews;
  int64_t down, across;

  DEVICE int64_t first_fit(int64_t item, int64_t row, int64_t column) const {
    return ((item * down + (row >> row_shift)) * across + (column >> column_shift)) * crews;
  }
};

/* Holds the judge's tiles to those fits. */
devbuf_status start_tile_fits(queue *q, const product_job &job, fit_cells cells);

devbuf_status start_screen(queue *q, const product_job &job);
devbuf_status clear_surveys(queue *q, const product_job &job);

/* Also surveys the lines. */
devbuf_status start_packing(queue *q, const product_job &job);

#endif
