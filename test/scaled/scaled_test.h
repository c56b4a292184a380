/* What the tests of scaled tensors share. */
#ifndef TEST_SCALED_H
#define TEST_SCALED_H

#include "runner.h"

#define ROW_MAJOR DEVBUF_ROW_MAJOR_SCALES
#define COLUMN_MAJOR DEVBUF_COLUMN_MAJOR_SCALES
#define CUBLASLT DEVBUF_CUBLASLT_SCALES
#define HIPBLASLT DEVBUF_HIPBLASLT_SCALES

/* Scalings for tables, which cannot call the constructors. */
#define MX(order)                                                                                  \
  { {1, 32}, DEVBUF_UE8M0, order }
#define NVFP4(order)                                                                               \
  { {1, 16}, DEVBUF_UE4M3, order, .global = DEVBUF_GLOBAL_FITTED }
#define BLOCKS(rows, columns, order)                                                               \
  { {rows, columns}, DEVBUF_F32, order }
#define PER_TENSOR BLOCKS(DEVBUF_WHOLE, DEVBUF_WHOLE, ROW_MAJOR)
#define PER_ROW BLOCKS(1, DEVBUF_WHOLE, ROW_MAJOR)
#define PER_COLUMN BLOCKS(DEVBUF_WHOLE, 1, ROW_MAJOR)

static inline devbuf_layout packed_rows(devbuf_type type, int64_t m, int64_t n) {
  return devbuf_row_major(type, m, n, DEVBUF_PACKED);
}

/* In new buffers of the scene, which hold poison. */
static inline devbuf_scaled blank_scaled(devbuf_layout values, devbuf_scaling scaling) {
  devbuf_scaled x = {blank_view(values), blank_view(devbuf_scale_layout(values, scaling)),
                     .scaling = scaling};
  if (scaling.global) x.global = blank_view(devbuf_flat(DEVBUF_F32, 1));
  return x;
}

static inline devbuf_scaled random_scaled(devbuf_layout values, devbuf_scaling scaling) {
  const devbuf_scaled x = blank_scaled(values, scaling);
  assert_ok(devbuf_fill_scaled(x, scene_rng()));
  return x;
}

/* The positions that the vendors document, for scales with `columns` in a row. */
static inline int64_t cublaslt_position(int64_t row, int64_t column, int64_t columns) {
  const int64_t tile = row / 128 * ((columns + 3) / 4) + column / 4;
  return tile * 512 + row % 32 * 16 + row % 128 / 32 * 4 + column % 4;
}

static inline int64_t hipblaslt_position(int64_t row, int64_t column, int64_t columns) {
  const int64_t tile = row / 32 * ((columns + 7) / 8) + column / 8;
  return (((tile * 4 + column % 4) * 16 + row % 16) * 2 + column % 8 / 4) * 2 + row % 32 / 16;
}

#endif
