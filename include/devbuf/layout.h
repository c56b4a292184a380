/* Layouts: where each element of a tensor lies. Coordinates are logical and in NumPy's order,
 * (batch, row, column), whatever the storage. Sizes and strides count elements.
 *
 * Constructors return by value. Given bad arguments they return a layout that carries the problem,
 * and the first call that uses it fails with that message. */
#ifndef DEVBUF_LAYOUT_H
#define DEVBUF_LAYOUT_H

#include <devbuf/type.h>

DEVBUF_BEGIN

#define DEVBUF_MAX_RANK 8

/* As a leading dimension or a batch stride: leave no padding. */
#define DEVBUF_PACKED INT64_MIN

typedef enum devbuf_triangle {
  DEVBUF_FULL = 0,
  DEVBUF_UPPER = 1,
  DEVBUF_LOWER = 2
} devbuf_triangle;

/* The diagonals of a matrix that count: `below` under the main one and `above` over it. */
typedef struct devbuf_band {
  bool limited; /* false: every diagonal counts */
  int64_t below, above;
} devbuf_band;

/* An axis of a vendor's tiles of scales. */
typedef enum devbuf_swizzle {
  DEVBUF_NOT_SWIZZLED = 0,
  DEVBUF_CUBLASLT_ROWS = 1,
  DEVBUF_CUBLASLT_COLUMNS = 2,
  DEVBUF_HIPBLASLT_ROWS = 3,
  DEVBUF_HIPBLASLT_COLUMNS = 4
} devbuf_swizzle;

/* Within a tile, the lowest bits of a coordinate step by one stride and the next by another. */
typedef struct devbuf_tile_axis {
  int low_bits, low_stride, high_bits, high_stride;
} devbuf_tile_axis;

DEVBUF_INLINE devbuf_tile_axis devbuf_tile_axis_of(int swizzle) {
  const devbuf_tile_axis cublaslt_rows = {5, 16, 2, 4}, cublaslt_columns = {2, 1, 0, 0};
  const devbuf_tile_axis hipblaslt_rows = {4, 4, 1, 1}, hipblaslt_columns = {2, 64, 1, 2};
  switch (swizzle) {
  case DEVBUF_CUBLASLT_ROWS: return cublaslt_rows;
  case DEVBUF_CUBLASLT_COLUMNS: return cublaslt_columns;
  case DEVBUF_HIPBLASLT_ROWS: return hipblaslt_rows;
  default: return hipblaslt_columns;
  }
}

/* The part of a position that coordinate i gives, where tiles are `stride` apart. */
DEVBUF_INLINE int64_t devbuf_tiled_position(devbuf_tile_axis t, int64_t stride, int64_t i) {
  const int low = (int)i & ((1 << t.low_bits) - 1);
  const int high = (int)i >> t.low_bits & ((1 << t.high_bits) - 1);
  return (i >> (t.low_bits + t.high_bits)) * stride + (low * t.low_stride + high * t.high_stride);
}

typedef struct devbuf_layout {
  devbuf_type type;
  int rank;
  int64_t extent[DEVBUF_MAX_RANK], stride[DEVBUF_MAX_RANK];
  int64_t offset; /* added to every position */
  int64_t tail;   /* padding after the highest element that belongs to the storage */
  bool batched;   /* the first axis counts items even at rank 2 or less */

  /* If block > 0, coordinate i of split_axis lies at (i / block) * stride + (i % block) * inner. */
  int split_axis;
  int64_t block, inner;

  /* Band and packed storage hold only these diagonals; other entries read as zero. curve_axis
   * counts the stored columns, and packed storage adds curve * i * (i - 1) / 2 for its coordinate
   * i. */
  devbuf_band stored;
  int curve_axis, curve;

  /* Added to the coordinates, by slices of axes that are not evenly strided. */
  int64_t start[DEVBUF_MAX_RANK];

  const char *problem; /* NULL, or a message that quotes extent[0] to extent[2] */

  /* A devbuf_swizzle for each axis. The stride of a swizzled one is that of its tiles. */
  uint8_t swizzle[DEVBUF_MAX_RANK];
  uint64_t reserved[1];
} devbuf_layout;

DEVBUF_INLINE bool devbuf_in_band(devbuf_band band, int64_t row, int64_t column) {
  return !band.limited || (row - column <= band.below && column - row <= band.above);
}

/* ---- Constructors ---- */

/* Any strides; with NULL, packed in C order. */
DEVBUF_API devbuf_layout devbuf_strided(devbuf_type type, int rank, const int64_t *extent,
                                        const int64_t *stride);
DEVBUF_API devbuf_layout devbuf_flat(devbuf_type type, int64_t count);
DEVBUF_API devbuf_layout devbuf_vector(devbuf_type type, int64_t n, int64_t increment);
DEVBUF_API devbuf_layout devbuf_row_major(devbuf_type type, int64_t m, int64_t n, int64_t ld);
DEVBUF_API devbuf_layout devbuf_column_major(devbuf_type type, int64_t m, int64_t n, int64_t ld);

/* (r / k) * ld + c * k + r % k, and (c / k) * ld + r * k + c % k. */
DEVBUF_API devbuf_layout devbuf_row_interleaved(devbuf_type type, int64_t m, int64_t n, int64_t k,
                                                int64_t ld);
DEVBUF_API devbuf_layout devbuf_column_interleaved(devbuf_type type, int64_t m, int64_t n,
                                                   int64_t k, int64_t ld);

/* Block scales as the vendors' GEMMs take them, with n counting the blocks along K: in tiles of
 * 128 x 4 and of 32 x 8. A buffer holds zeros in the unused part of a tile, as those GEMMs require.
 * docs/scales.md gives the positions. */
DEVBUF_API devbuf_layout devbuf_cublaslt_swizzled(devbuf_type type, int64_t m, int64_t n);
DEVBUF_API devbuf_layout devbuf_hipblaslt_swizzled(devbuf_type type, int64_t m, int64_t n);

/* BLAS band storage (above + i - j + j * ld) and BLAS packed storage. */
DEVBUF_API devbuf_layout devbuf_band_storage(devbuf_type type, int64_t m, int64_t n, int64_t below,
                                             int64_t above, int64_t ld);
DEVBUF_API devbuf_layout devbuf_packed_storage(devbuf_type type, int64_t n,
                                               devbuf_triangle triangle);

/* Images. The axes are always (N, H, W, C) or (N, D, H, W, C); the name gives the storage order. */
DEVBUF_API devbuf_layout devbuf_nhwc(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c);
DEVBUF_API devbuf_layout devbuf_nchw(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c);
DEVBUF_API devbuf_layout devbuf_ndhwc(devbuf_type type, int64_t n, int64_t d, int64_t h, int64_t w,
                                      int64_t c);
DEVBUF_API devbuf_layout devbuf_ncdhw(devbuf_type type, int64_t n, int64_t d, int64_t h, int64_t w,
                                      int64_t c);
DEVBUF_API devbuf_layout devbuf_ncxhwx(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c,
                                       int64_t x);
DEVBUF_API devbuf_layout devbuf_cxrskx(devbuf_type type, int64_t n, int64_t h, int64_t w, int64_t c,
                                       int64_t x);

/* Puts a batch axis in front of any layout. The stride may be negative or zero. */
DEVBUF_API devbuf_layout devbuf_batch(devbuf_layout item, int64_t stride, int64_t count);

/* A batch of column-major matrices, as rocBLAS's *_strided_batched routines take. */
DEVBUF_API devbuf_layout devbuf_strided_batch(devbuf_type type, int64_t m, int64_t n, int64_t ld,
                                              int64_t stride, int64_t count);

/* The same shape and order of axes in memory, evenly strided and with no padding. */
DEVBUF_API devbuf_layout devbuf_packed_like(devbuf_layout layout, devbuf_type type);

/* ---- Getters. Each gives -1 for a layout that devbuf_validate refuses. ---- */

DEVBUF_API devbuf_status devbuf_validate(devbuf_layout layout);
DEVBUF_API int64_t devbuf_count(devbuf_layout layout);

/* The storage that the layout spans, padding included, in elements and in bytes. */
DEVBUF_API int64_t devbuf_capacity(devbuf_layout layout);
DEVBUF_API int64_t devbuf_capacity_bytes(devbuf_layout layout);

/* What BLAS takes as ld for the last two axes, or as the increment of a vector. */
DEVBUF_API int64_t devbuf_leading_dimension(devbuf_layout layout);

DEVBUF_END
#endif
