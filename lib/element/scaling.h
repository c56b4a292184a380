/* Quantising and dequantising, a block at a time. docs/scaled.md defines the arithmetic. */
#ifndef ELEMENT_SCALING_H
#define ELEMENT_SCALING_H

#include "lanes.h"

/* A block is taken in runs of this many neighbours of a row. */
enum { RUN_LANES = 16 };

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

typedef struct scaling_job {
  /* A job that fits writes the scales, and any other reads them. One that does not decode reads
   * `plain`, and writes the values if it encodes. */
  bool fits, encodes, decodes;
  scale_rule rule;
  matrices_at plain, values;
  matrices_at global; /* f32, with a stride for the items; `data` may be NULL */
  devbuf_view scales; /* one for each block, in any layout without tables */
  devbuf_format scale_format;
  float largest; /* of the values' type */

  int64_t extent[SCALING_AXES], block[SCALING_AXES];
  int64_t blocks, runs; /* in all, and in a whole block */
  divisor runs_across;  /* in a row of a block */
  bool down_first;      /* blocks are numbered down the rows, and then across */
  divisor blocks_along[2];
} scaling_job;

typedef struct block_place {
  int64_t at[SCALING_AXES]; /* among the blocks */
} block_place;

ELEMENT block_place place_of_block(const scaling_job *job, int64_t n) {
  const int64_t first = divide(&n, job->blocks_along[0]), second = divide(&n, job->blocks_along[1]);
  const block_place b = {{n, job->down_first ? first : second, job->down_first ? second : first}};
  return b;
}

typedef struct run_place {
  int64_t item, row, column;
  int length; /* 0 past a ragged edge */
} run_place;

ELEMENT run_place place_of_run(const scaling_job *job, block_place b, int64_t n) {
  const int64_t within = (job->block[ROWS] > 1 ? divide(&n, job->runs_across) : n) * RUN_LANES;
  const int64_t row = b.at[ROWS] * job->block[ROWS] + (job->block[ROWS] > 1 ? n : 0);
  const int64_t column = b.at[COLUMNS] * job->block[COLUMNS] + within;
  const int64_t left = LESSER(job->block[COLUMNS] - within, job->extent[COLUMNS] - column);
  const run_place r = {b.at[ITEMS], row, column,
                       row < job->extent[ROWS] ? (int)LESSER(GREATER(left, 0), RUN_LANES) : 0};
  return r;
}

ELEMENT int64_t position_of_run(const matrices_at *m, run_place r) {
  return m->offset + r.item * m->stride[ITEMS] + r.row * m->stride[ROWS] +
         r.column * m->stride[COLUMNS];
}

/* ---- Scales ---- */

/* The bits of the largest magnitude so far. As integers they put NaNs above infinity. */
ELEMENT uint32_t largest_magnitude(uint32_t largest, const uint32_t *lanes) {
  EACH_LANE(j, RUN_LANES) largest = GREATER(largest, lanes[j] & 0x7FFFFFFF);
  return largest;
}

ELEMENT float global_of(const scaling_job *job, block_place b) {
  const matrices_at *g = &job->global;
  return g->data ? ((const float *)g->data)[g->offset + b.at[ITEMS] * g->stride[ITEMS]] : 1;
}

/* The least power of two from 2^-127 that brings a magnitude within the rule's limit. */
ELEMENT float power_for(const scale_rule *rule, float magnitude) {
  const int32_t excess =
      (int32_t)(devbuf_f32_bits(magnitude) - devbuf_f32_bits(rule->limit) - rule->may_reach);
  const int exponent = LESSER((excess >> 23) + 1, 127);
  return devbuf_bits_f32(exponent < -126 ? 0x400000 : (uint32_t)(exponent + 127) << 23);
}

ELEMENT uint32_t fit_scale(const scaling_job *job, uint32_t largest, float global) {
  const devbuf_format f = job->scale_format;
  float scale = devbuf_bits_f32(largest);
  if (job->global.data) scale = largest ? scale / fabsf(global) : 0;
  if (largest >= F32_INFINITY || scale != scale) return (uint32_t)f.nan;
  scale = job->rule.is_power ? power_for(&job->rule, scale) : scale / job->rule.limit;
  if (f.scalar == DEVBUF_F32) return LESSER(devbuf_f32_bits(scale), F32_INFINITY - 1);
  return devbuf_encode_small(f, scale, true);
}

ELEMENT int64_t position_of_scale(const scaling_job *job, block_place b) {
  const devbuf_layout *layout = &job->scales.layout;
  int64_t position = layout->offset;
  EACH_LANE(axis, SCALING_AXES)
    position += devbuf_axis_position(layout, axis, layout->stride[axis], b.at[axis]);
  return position;
}

/* What a block's values are multiplied by. If the job fits, `largest` is the block's magnitude, and
 * the one caller that `stores` writes the scale. */
ELEMENT float factor_of_block(const scaling_job *job, block_place b, uint32_t largest,
                              bool stores) {
  const devbuf_format f = job->scale_format;
  const float global = global_of(job, b);
  uint32_t code;
  if (job->fits) {
    code = fit_scale(job, largest, global);
    if (stores) store_code(job->scales.data, position_of_scale(job, b), f.bits, code);
  } else {
    code = (uint32_t)load_code(job->scales.data, position_of_scale(job, b), f.bits);
  }
  return global * (f.scalar == DEVBUF_F32 ? devbuf_bits_f32(code) : devbuf_decode_small(f, code));
}

/* ---- Values ---- */

/* Turns the bits of finite floats into codes. Under a factor of zero or NaN, all become zero. */
ELEMENT void quantize_run(const scaling_job *job, float factor, uint32_t *lanes) {
  const devbuf_format f = job->values.format;
  const uint32_t bits = devbuf_f32_bits(factor);
  if (!(fabsf(factor) > 0)) {
    EACH_LANE(j, RUN_LANES) lanes[j] = 0;
    return;
  }
  if (bits << 9) {
    EACH_LANE(j, RUN_LANES) lanes[j] = devbuf_f32_bits(devbuf_bits_f32(lanes[j]) / factor);
  } else {
    const float reciprocal = 1 / factor; /* exact, for a power of two */
    EACH_LANE(j, RUN_LANES) lanes[j] = devbuf_f32_bits(devbuf_bits_f32(lanes[j]) * reciprocal);
  }
  EACH_LANE(j, RUN_LANES)
    lanes[j] =
        devbuf_f32_bits(fmaxf(fminf(devbuf_bits_f32(lanes[j]), job->largest), -job->largest));
  if (devbuf_is_float(f))
    encode_lanes_in_range(f, lanes, RUN_LANES);
  else
    encode_lanes(f, lanes, RUN_LANES, true);
}

/* Turns the codes of values into those of the plain type. */
ELEMENT void dequantize_run(const scaling_job *job, float factor, uint32_t *lanes) {
  decode_lanes(job->values.format, lanes, RUN_LANES);
  EACH_LANE(j, RUN_LANES) lanes[j] = devbuf_f32_bits(devbuf_bits_f32(lanes[j]) * factor);
  encode_lanes(job->plain.format, lanes, RUN_LANES, false);
}

#endif
