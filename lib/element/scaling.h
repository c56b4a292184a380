/* Quantising and dequantising. docs/scales.md defines the arithmetic. */
#ifndef ELEMENT_SCALING_H
#define ELEMENT_SCALING_H

#include "lanes.h"

enum { ITEMS, ROWS, COLUMNS, SCALING_AXES };

#define F32_INFINITY 0x7F800000U

/* How a block's largest magnitude becomes its scale. */
typedef struct scale_rule {
  float limit; /* what the scale brings the magnitude to, or below if it is a power of two */
  bool is_power;
  bool may_reach; /* the magnitude over a power of two may equal the limit */
} scale_rule;

/* Evenly strided items, rows and columns. */
typedef struct matrices_at {
  void *data;
  devbuf_format format;
  int64_t offset, stride[SCALING_AXES];
} matrices_at;

/* An axis of the scales. One that is not swizzled has tiles of a single scale. */
typedef struct scale_axis {
  int64_t start, stride;
  devbuf_tile_axis tile;
} scale_axis;

/* The most blocks in a panel, and the most elements in one of a job's blocks. */
enum { PANEL_BLOCKS = 1024, BLOCK_ELEMENTS = 1 << 24 };

/* A panel is a rectangle of whole blocks of one item. It is small enough to stay in cache from the
 * pass that measures its blocks to the one that encodes them. */
typedef struct scaling_job {
  /* A job that fits writes the scales, and any other reads them. One that does not decode reads
   * `plain`, and writes the values if it encodes. */
  bool fits, encodes, decodes;
  scale_rule rule;
  matrices_at plain, values;
  matrices_at global; /* f32, with a stride for the items; `data` may be NULL */
  matrices_at scales; /* with these in place of the strides of rows and columns: */
  scale_axis scales_down, scales_across;
  float largest; /* of the values' type */

  int64_t extent[SCALING_AXES], block[SCALING_AXES];
  int panel[SCALING_AXES]; /* in blocks */
  int64_t panels;
  divisor panels_down, panels_across;
} scaling_job;

typedef struct panel {
  int64_t item, block_row, block_column; /* of its first block */
  int rows, columns;                     /* of elements, which are fewer at a ragged edge */
} panel;

ELEMENT panel panel_at(const scaling_job *job, int64_t n) {
  const int64_t column = divide(&n, job->panels_across) * job->panel[COLUMNS];
  const int64_t row = divide(&n, job->panels_down) * job->panel[ROWS];
  const int64_t *block = job->block, *extent = job->extent;
  const panel p = {
      n, row, column, (int)LESSER(job->panel[ROWS] * block[ROWS], extent[ROWS] - row * block[ROWS]),
      (int)LESSER(job->panel[COLUMNS] * block[COLUMNS], extent[COLUMNS] - column * block[COLUMNS])};
  return p;
}

/* The position of a panel's first element. */
ELEMENT int64_t corner_of(const scaling_job *job, const matrices_at *m, const panel *p) {
  return m->offset + p->item * m->stride[ITEMS] +
         p->block_row * job->block[ROWS] * m->stride[ROWS] +
         p->block_column * job->block[COLUMNS] * m->stride[COLUMNS];
}

/* ---- Scales ---- */

ELEMENT float global_of(const scaling_job *job, int64_t item) {
  const matrices_at *g = &job->global;
  return g->data ? ((const float *)g->data)[g->offset + item * g->stride[ITEMS]] : 1;
}

/* The least power of two from 2^-127 that brings a magnitude within the rule's limit. */
ELEMENT float power_for(const scale_rule *rule, float magnitude) {
  const int32_t excess =
      (int32_t)(devbuf_f32_bits(magnitude) - devbuf_f32_bits(rule->limit) - rule->may_reach);
  const int exponent = LESSER((excess >> 23) + 1, 127);
  return devbuf_bits_f32(exponent < -126 ? 0x400000 : (uint32_t)(exponent + 127) << 23);
}

ELEMENT uint32_t fit_scale(const scaling_job *job, devbuf_format f, uint32_t largest,
                           float global) {
  float scale = devbuf_bits_f32(largest);
  if (job->global.data) scale = largest ? scale / fabsf(global) : 0;
  if (largest >= F32_INFINITY || scale != scale) return (uint32_t)f.nan;
  scale = job->rule.is_power ? power_for(&job->rule, scale) : scale / job->rule.limit;
  if (f.scalar == DEVBUF_F32) return LESSER(devbuf_f32_bits(scale), F32_INFINITY - 1);
  return devbuf_encode_small(f, scale, true);
}

ELEMENT int64_t position_along(const scale_axis *axis, int64_t coordinate) {
  return devbuf_tiled_position(axis->tile, axis->stride, axis->start + coordinate);
}

/* Of the block in this row and column of a panel's blocks. */
ELEMENT int64_t position_of_scale(const scaling_job *job, const panel *p, int row, int column) {
  return job->scales.offset + p->item * job->scales.stride[ITEMS] +
         position_along(&job->scales_down, p->block_row + row) +
         position_along(&job->scales_across, p->block_column + column);
}

/* A factor is what a block's values are multiplied by. */
ELEMENT float factor_of(devbuf_format f, uint32_t code, float global) {
  return global * (f.scalar == DEVBUF_F32 ? devbuf_bits_f32(code) : devbuf_decode_small(f, code));
}

/* These two give the factor. `f` is the scales' format, which a caller may have as a constant. */
ELEMENT float load_scale(const scaling_job *job, devbuf_format f, int64_t position, float global) {
  return factor_of(f, (uint32_t)load_code(job->scales.data, position, f.bits), global);
}

/* `largest` is the bits of the block's largest magnitude. As integers, NaNs are above infinity. */
ELEMENT float store_scale(const scaling_job *job, devbuf_format f, int64_t position,
                          uint32_t largest, float global) {
  const uint32_t code = fit_scale(job, f, largest, global);
  store_code(job->scales.data, position, f.bits, code);
  return factor_of(f, code, global);
}

/* ---- Values. They pass as the bits of floats. ---- */

/* A finite number over its factor, within the values' range. A factor of zero or NaN gives zero. */
ELEMENT uint32_t scaled_down(uint32_t bits, float factor, float largest) {
  const float quotient = devbuf_bits_f32(bits) / factor, size = fabsf(quotient);
  const uint32_t limited = devbuf_f32_bits(copysignf(size < largest ? size : largest, quotient));
  return fabsf(factor) > 0 ? limited : 0;
}

/* Whether nothing that matters can underflow in quickly_scaled_down. */
ELEMENT bool is_moderate(float factor) {
  return factor > 0x1p-60F && factor < 0x1p60F;
}

/* The same bits with no division, for a moderate factor. One correction by the exact remainder
 * rounds a quotient correctly, if the reciprocal was (Markstein). An overflow ends as a NaN, which
 * the minimum drops. */
ELEMENT uint32_t quickly_scaled_down(uint32_t bits, float factor, float reciprocal, float largest) {
  const float size = fabsf(devbuf_bits_f32(bits)), guess = size * reciprocal;
  const float quotient = fmaf(fmaf(-guess, factor, size), reciprocal, guess);
  return devbuf_f32_bits(fminf(fabsf(quotient), largest)) | (bits & 0x80000000);
}

ELEMENT uint32_t scaled_up(uint32_t bits, float factor) {
  return devbuf_f32_bits(devbuf_bits_f32(bits) * factor);
}

/* With two bits of exponent, a code is the least of three straight lines in the value. Adding 2^23
 * rounds each, and leaves it in the low bits. That takes half the integer work of the general way.
 */
ELEMENT void encode_by_lines(devbuf_format f, uint32_t *lanes, int n) {
  const uint32_t sign = (uint32_t)f.sign;
  const float steps = (float)(1 << f.mantissa);
  EACH_LANE(j, n) {
    const float size = fabsf(devbuf_bits_f32(lanes[j]));
    const uint32_t below_two = devbuf_f32_bits(fmaf(size, steps, 0x1p23F));
    const uint32_t below_four = devbuf_f32_bits(fmaf(size, steps / 2, 0x1p23F + steps));
    const uint32_t above_four = devbuf_f32_bits(fmaf(size, steps / 4, 0x1p23F + 2 * steps));
    const uint32_t lesser = LESSER(below_two, below_four), least = LESSER(lesser, above_four);
    lanes[j] = (least & (sign - 1)) | (lanes[j] >> (32 - f.bits) & ~(sign - 1));
  }
}

/* For values within the format's range. */
ELEMENT void encode_values(devbuf_format f, uint32_t *lanes, int n) {
  if (f.scalar == DEVBUF_E2M1 || f.scalar == DEVBUF_E2M3)
    encode_by_lines(f, lanes, n);
  else if (devbuf_is_float(f))
    encode_lanes_in_range(f, lanes, n);
  else
    encode_lanes(f, lanes, n, true);
}

#endif
