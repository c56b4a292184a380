/* Quantising and dequantising. docs/scales.md defines the arithmetic. */
#ifndef ELEMENT_SCALING_H
#define ELEMENT_SCALING_H

#include "lanes.h"
#include "small_divisor.h"

enum { ITEMS, ROWS, COLUMNS, SCALING_AXES };

#define F32_INFINITY 0x7F800000U

/* How a block's largest magnitude becomes its scale. */
typedef struct scale_rule {
  float limit; /* what the scale brings the magnitude to, or below if it is a power of two */
  bool is_power;
  bool may_reach; /* the magnitude over a power of two may equal the limit */
} scale_rule;

/* How a float becomes a code of the values' type; see raised_magnitude_code and signed_codes. */
typedef struct value_coder {
  float largest;
  float least;     /* below twice this, the codes are evenly spaced */
  float rounder;   /* times a power of two, its last place is the step between codes from there */
  uint32_t joiner; /* adds the sum's exponent to its last places, in the top byte */
  uint32_t signs_from;  /* in each byte, 128 less the least magnitude that may be negative */
  uint32_t flip, carry; /* a negative code is (magnitude ^ flip) + carry */
} value_coder;

/* Evenly strided items, rows and columns. The columns of plain views and values are adjacent. */
typedef struct matrices_at {
  void *data;
  devbuf_format format;
  int64_t offset, stride[SCALING_AXES];
  int64_t panel_down, panel_across; /* the strides from one panel to the next */
} matrices_at;

/* An axis of the scales. One that is not swizzled has tiles of a single scale. */
typedef struct scale_axis {
  int64_t start, stride;
  devbuf_tile_axis tile;
} scale_axis;

/* The most blocks in a panel, and the most elements in one of a job's blocks. A panel that is
 * several blocks wide has none wider than WIDEST_NEIGHBOUR. */
enum { PANEL_BLOCKS = 1024, BLOCK_ELEMENTS = 1 << 24, WIDEST_NEIGHBOUR = 1024 };

/* A GPU's thread holds so many packets, mostly of as many rows, and its block so many bytes. */
enum { PATCH_PACKETS = 8, PANEL_BYTES = 256 * PATCH_PACKETS * 16 };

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
  value_coder coder, scale_coder; /* the second is for ue4m3 */
  float over_limit;               /* the reciprocal of the rule's */

  int64_t extent[SCALING_AXES], block[SCALING_AXES];
  int panel[SCALING_AXES];      /* in blocks */
  int sides[SCALING_AXES];      /* the same in elements, */
  int last_sides[SCALING_AXES]; /* which are fewer at a ragged edge */
  int panels;
  small_divisor panels_down, panels_across;
} scaling_job;

typedef struct panel {
  uint32_t item, down, across; /* its place among the panels */
  int rows, columns;           /* of elements */
} panel;

ELEMENT panel panel_at(const scaling_job *job, int n) {
  const int band = quotient_of(n, job->panels_across), item = quotient_of(band, job->panels_down);
  const int down = band - item * job->panels_down.value;
  const int across = n - band * job->panels_across.value;
  const panel p = {(uint32_t)item, (uint32_t)down, (uint32_t)across,
                   down + 1 < job->panels_down.value ? job->sides[ROWS] : job->last_sides[ROWS],
                   across + 1 < job->panels_across.value ? job->sides[COLUMNS]
                                                         : job->last_sides[COLUMNS]};
  return p;
}

/* The position of a panel's first element. */
ELEMENT int64_t corner_of(const matrices_at *m, const panel *p) {
  return m->offset + p->item * m->stride[ITEMS] + p->down * m->panel_down +
         p->across * m->panel_across;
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

/* `largest` is the bits of the block's largest magnitude. As integers, NaNs are above infinity. */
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

/* The position of a scale has a part for its row of a panel's blocks, and one for its column. */
ELEMENT int64_t position_of_row(const scaling_job *job, const panel *p, int row) {
  return job->scales.offset + p->item * job->scales.stride[ITEMS] +
         position_along(&job->scales_down, (int64_t)p->down * job->panel[ROWS] + row);
}

ELEMENT int64_t position_of_column(const scaling_job *job, const panel *p, int column) {
  return position_along(&job->scales_across, (int64_t)p->across * job->panel[COLUMNS] + column);
}

/* A factor is what a block's values are multiplied by. */
ELEMENT float factor_of(devbuf_format f, uint32_t code, float global) {
  return global * (f.scalar == DEVBUF_F32 ? devbuf_bits_f32(code) : devbuf_decode_small(f, code));
}

/* `f` is the scales' format, which a caller may have as a constant. */
ELEMENT uint32_t load_scale(const scaling_job *job, devbuf_format f, int64_t position) {
  return (uint32_t)load_code(job->scales.data, position, f.bits);
}

/* ---- Values. They pass as the bits of floats. ---- */

/* A finite number over its factor. A factor of zero or NaN gives zero. */
ELEMENT uint32_t scaled_down(uint32_t bits, float factor) {
  const uint32_t quotient = devbuf_f32_bits(devbuf_bits_f32(bits) / factor);
  return fabsf(factor) > 0 ? quotient : 0;
}

/* Whether nothing that matters can underflow in quickly_scaled_down. */
ELEMENT bool is_moderate(float factor) {
  return factor > 0x1p-60F && factor < 0x1p60F;
}

/* The same bits with no division, for a moderate factor. One correction by the exact remainder
 * rounds a quotient correctly, if the reciprocal was (Markstein). An overflow ends as a NaN. */
ELEMENT uint32_t quickly_scaled_down(uint32_t bits, float factor, float reciprocal) {
  const float value = devbuf_bits_f32(bits), guess = value * reciprocal;
  return devbuf_f32_bits(fmaf(-fmaf(guess, factor, -value), reciprocal, guess));
}

ELEMENT uint32_t scaled_up(uint32_t bits, float factor) {
  return devbuf_f32_bits(devbuf_bits_f32(bits) * factor);
}

/* Gives the code of a magnitude, rounded and saturated, in the top byte. A NaN saturates too.
 * Adding a number whose last place is the step between codes rounds the magnitude, and leaves the
 * count of steps in the low bits. The exponent of that sum tells how many codes lie in the binades
 * below. */
ELEMENT uint32_t raised_magnitude_code(const value_coder *coder, uint32_t bits) {
  const float size = fabsf(devbuf_bits_f32(bits));
#ifdef DEVICE_CODE
  const float limited = fminf(size, coder->largest);
#else
  const float limited = size < coder->largest ? size : coder->largest; /* this one vectorises */
#endif
  const uint32_t binade =
      GREATER(devbuf_f32_bits(limited) & F32_INFINITY, devbuf_f32_bits(coder->least));
  return devbuf_f32_bits(fmaf(devbuf_bits_f32(binade), coder->rounder, limited)) * coder->joiner;
}

/* Takes a magnitude's code in each byte, and gives it the sign that tops that byte of `tops`. */
ELEMENT uint32_t signed_codes(const value_coder *coder, uint32_t magnitudes, uint32_t tops) {
  const uint32_t negative = (tops & (magnitudes + coder->signs_from) & 0x80808080) >> 7;
  return (magnitudes ^ negative * coder->flip) + negative * coder->carry;
}

/* All of it, for one element. */
ELEMENT uint32_t value_code(const value_coder *coder, uint32_t bits, float factor) {
  const uint32_t quotient = scaled_down(bits, factor);
  return signed_codes(coder, raised_magnitude_code(coder, quotient) >> 24, quotient >> 24);
}

/* ---- Quicker ways to the same codes ---- */

/* A moderate magnitude over such a global scale is far from the ends of a float's range. */
ELEMENT bool is_usual_global(float global) {
  return global > 0x1p-30F && global < 0x1p30F;
}

/* As fit_scale, for a moderate magnitude and a usual global scale. */
ELEMENT uint32_t quickly_fit_scale(const scaling_job *job, devbuf_format f, uint32_t largest,
                                   float global, float over_global) {
  const uint32_t size = quickly_scaled_down(largest, global, over_global);
  const uint32_t power = devbuf_f32_bits(power_for(&job->rule, devbuf_bits_f32(size)));
  if (f.scalar == DEVBUF_UE8M0) return power >> 23;
  const uint32_t scale =
      job->rule.is_power ? power : quickly_scaled_down(size, job->rule.limit, job->over_limit);
  if (f.scalar == DEVBUF_F32) return scale;
  if (f.scalar == DEVBUF_UE4M3) return raised_magnitude_code(&job->scale_coder, scale) >> 24;
  return devbuf_encode_small(f, devbuf_bits_f32(scale), true);
}

ELEMENT float up_to_one(float x) {
#ifdef DEVICE_CODE
  return __saturatef(x); /* this costs nothing after a product */
#else
  return x < 1 ? x : 1;
#endif
}

/* An eighth of a magnitude over a moderate factor, or else one if that is less. */
ELEMENT float eighths_of(uint32_t bits, float factor, float reciprocal) {
  const float size = fabsf(devbuf_bits_f32(bits)), over_eight = reciprocal * 0.125F;
  const float guess = up_to_one(size * over_eight);
  return up_to_one(fmaf(fmaf(-guess, 8 * factor, size), over_eight, guess));
}

/* For a number of at most 11 bits, a reciprocal in two parts saves a step. The result lies on the
 * same side of each of e2m1's ties as the rounded quotient does, as a trial of every mantissa of
 * the factor shows. Neither part is negative, so an overflow is harmless. */
ELEMENT float eighths_of_short(uint32_t bits, float factor, float reciprocal) {
  const float size = fabsf(devbuf_bits_f32(bits));
  const float high = devbuf_bits_f32(devbuf_f32_bits(reciprocal) - 1);
  const float low = fmaf(-high, factor, 1) * reciprocal;
  return up_to_one(fmaf(size, high * 0.125F, size * (low * 0.125F)));
}

/* Gives the code in the low byte. It is the least of three straight lines, each rounded by adding
 * 2^23. The last has a slope just under a tenth, and so turns from 6 to 7 just past 5. */
ELEMENT uint32_t e2m1_code(float eighths) {
  const uint32_t up_to_two = devbuf_f32_bits(fmaf(eighths, 16, 0x1p23F));
  const uint32_t up_to_four = devbuf_f32_bits(fmaf(eighths, 8, 0x1p23F + 2));
  const uint32_t beyond = devbuf_f32_bits(fmaf(eighths, 0x1.999998p-1F, 0x1p23F + 6));
  const uint32_t lesser = LESSER(up_to_two, up_to_four);
  return LESSER(lesser, beyond);
}

#endif
