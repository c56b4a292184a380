/* Quantising 16-bit floats to NVFP4, which has the most arithmetic for each byte. Its blocks are so
 * short that a thread holds them whole, and needs neither shared memory nor a barrier. The bits are
 * those of quantize.h. */
#ifndef DEVICE_OPERATIONS_QUANTIZE_NVFP4_H
#define DEVICE_OPERATIONS_QUANTIZE_NVFP4_H

#include "quantize.h"

/* A thread takes a strip of blocks, one under another, some at a time. */
enum { NVFP4_BLOCK = 16, STRIP_ROWS = 8, ROWS_AT_ONCE = 4 };

struct strip_arguments {
  scaling_job job;
  int strips;
  small_divisor across, down; /* the strips of an item */
  int64_t scale_step;         /* between the scales of a strip */
};

/* Where a strip's next block lies. Each of its two packets makes one word of values. */
struct strip_cursor {
  const uint4 *plain;
  uint32_t *values;
  uint8_t *scale;
  bool is_whole; /* else it has only its first packet */
  int rows;      /* that are left */

  DEVICE void store(const strip_arguments &a, uint32_t code, uint32_t low, uint32_t high) {
    if (rows > 0) *scale = (uint8_t)code, values[0] = low;
    if (rows > 0 && is_whole) values[1] = high;
    rows--;
    scale += a.scale_step;
    values += a.job.values.stride[ROWS] / 8;
  }
};

/* For a usual global scale, beside its reciprocal. Beyond the moderate magnitudes, the scale is
 * zero or saturates. */
static DEVICE void quantize_block(const strip_arguments &a, devbuf_format plain, float2 global,
                                  const uint32_t *const (&packets)[2], strip_cursor &to) {
  const devbuf_format f = devbuf_format_of(DEVBUF_UE4M3);
  __builtin_assume(!a.job.rule.is_power);
  uint32_t doubled = 0;
  EACH_LANE(k, 8) doubled = greater_halves(doubled, packets[k / 4][k % 4] * 2);
  uint32_t largest = GREATER(doubled, doubled << 16) >> 17;
  decode_lanes(plain, &largest, 1);
  const uint32_t fitted =
      quickly_fit_scale(&a.job, f, LESSER(largest, devbuf_f32_bits(0x1p60F)), global.x, global.y);
  const float factor = factor_of(f, fitted, global.x);
  const float2 own = make_float2(factor, moderate_reciprocal(factor));

  uint32_t words[2][2];
  EACH_LANE(c, 2) {
    EACH_LANE(q, 2) {
      uint32_t lanes[QUAD];
      decode_quad<16>(plain, packets[c], q, lanes);
      words[c][q] = e2m1_quad<16>(lanes, tops_of_quad<16>(packets[c], q), [&](int) { return own; });
    }
    squeeze<4>(words[c]);
  }
  const bool is_finite = largest < F32_INFINITY, has_values = is_finite && fitted;
  to.store(a, is_finite ? fitted : (uint32_t)f.nan, has_values ? words[0][0] : 0,
           has_values ? words[1][0] : 0);
}

/* For any global scale, an element at a time. */
static DEVICE void quantize_block_slowly(const strip_arguments &a, float global, strip_cursor &to) {
  const devbuf_format f = devbuf_format_of(DEVBUF_UE4M3);
  const int count = to.is_whole ? NVFP4_BLOCK : NVFP4_BLOCK / 2;
  const auto element = [&](int j) {
    uint32_t bits = (uint32_t)load_code(to.plain, j, 16);
    with_plain<16>(a.job, [&](devbuf_format plain) { decode_lanes(plain, &bits, 1); });
    return bits;
  };
  uint32_t largest = 0;
#pragma unroll 1
  for (int j = 0; j < count; j++) largest = GREATER(largest, element(j) & 0x7FFFFFFF);
  const uint32_t code = fit_scale(&a.job, f, largest, global);
  uint64_t values = 0;
#pragma unroll 1
  for (int j = 0; j < count; j++)
    values |= (uint64_t)value_code(&a.job.coder, element(j), factor_of(f, code, global)) << 4 * j;
  to.store(a, code, (uint32_t)values, (uint32_t)(values >> 32));
}

static __global__ BOUNDS(4) void nvfp4_kernel(const strip_arguments arguments) {
  const strip_arguments &a = in_place(arguments);
  const scaling_job &job = a.job;
  const int n = (int)first_thread();
  if (n >= a.strips) return;
  const int band = quotient_of(n, a.across), item = quotient_of(band, a.down);
  const int64_t block = (uint32_t)(n - band * a.across.value);
  const int64_t row = (uint32_t)(band - item * a.down.value) * STRIP_ROWS;
  const auto position_in = [&](const matrices_at &m) {
    return m.offset + (uint32_t)item * m.stride[ITEMS] + row * m.stride[ROWS] + block * NVFP4_BLOCK;
  };
  const int64_t scale = job.scales.offset + (uint32_t)item * job.scales.stride[ITEMS] +
                        position_along(&job.scales_down, row) +
                        position_along(&job.scales_across, block);
  strip_cursor at = {
      global_pointer<uint4>((uint64_t)job.plain.data + position_in(job.plain) * 2),
      global_pointer<uint32_t>((uint64_t)job.values.data + (position_in(job.values) >> 1)),
      global_pointer<uint8_t>((uint64_t)job.scales.data + scale),
      (block + 1) * NVFP4_BLOCK <= job.extent[COLUMNS],
      (int)LESSER(job.extent[ROWS] - row, STRIP_ROWS)};
  const int64_t step = job.plain.stride[ROWS] / 8;
  const float global = global_of(&job, item), over_global = moderate_reciprocal(global);

  if (!is_usual_global(global)) {
    for (; at.rows > 0; at.plain += step) quantize_block_slowly(a, global, at);
    return;
  }
  with_plain<16>(job, [&](devbuf_format plain) {
#pragma unroll 1
    for (; at.rows > 0; at.plain += ROWS_AT_ONCE * step) {
      packet_words<4, ROWS_AT_ONCE> held[2];
      EACH_LANE(c, 2)
        held[c].load_aligned(
            {(uint64_t)(at.plain + c) * 8, step * 128, !c || at.is_whole ? at.rows : 0});
      EACH_LANE(r, ROWS_AT_ONCE)
        quantize_block(a, plain, {global, over_global}, {held[0].at[r], held[1].at[r]}, at);
    }
  });
}

/* The job's packets must be aligned. Says whether the kernel can take it. */
static bool plan_strips(const scaling_job &job, strip_arguments *a) {
  const scale_axis &down = job.scales_down;
  const bool is_nvfp4 = job.fits && job.encodes && !job.rule.is_power &&
                        job.plain.format.bits == 16 && job.values.format.scalar == DEVBUF_E2M1 &&
                        job.scales.format.scalar == DEVBUF_UE4M3 && job.block[ROWS] == 1 &&
                        job.block[COLUMNS] == NVFP4_BLOCK;
  const bool strips_are_even = !down.tile.low_bits || (1 << down.tile.low_bits >= STRIP_ROWS &&
                                                       down.start % STRIP_ROWS == 0);
  const int64_t across = ceil_div(job.extent[COLUMNS], NVFP4_BLOCK);
  const int64_t bands = ceil_div(job.extent[ROWS], STRIP_ROWS);
  const int64_t strips = job.extent[ITEMS] * bands * across;
  if (!is_nvfp4 || !strips_are_even || strips > (int64_t)MAX_BLOCKS * BLOCK_THREADS) return false;
  *a = {job, (int)strips, small_divisor_of(across), small_divisor_of(bands),
        down.tile.low_bits ? down.tile.low_stride : down.stride};
  return true;
}

#endif
