/* The codecs over lanes, for formats that fit a float. Values pass as the bits of floats, in place.
 * The hot formats get loops of their own, in which the format is a constant. */
#ifndef ELEMENT_LANES_H
#define ELEMENT_LANES_H

#include "space.h"

/* The portable codec defines f16; `devbuf selftest` holds a GPU's instructions against it. */
#ifndef DEVICE_CODE
ELEMENT float f16_value(uint32_t code) {
  return devbuf_decode_small(devbuf_format_of(DEVBUF_F16), code);
}
ELEMENT uint32_t f16_code(float value) {
  return devbuf_encode_small(devbuf_format_of(DEVBUF_F16), value, false);
}
#endif

ELEMENT void decode_lanes(devbuf_format f, uint32_t *lanes, int n) {
  const uint32_t sign = (uint32_t)f.sign;
  if (f.scalar == DEVBUF_F32) return;
  if (f.scalar == DEVBUF_F16) {
    EACH_LANE(j, n) lanes[j] = devbuf_f32_bits(f16_value(lanes[j]));
  } else if (f.scalar == DEVBUF_BF16) {
    EACH_LANE(j, n) lanes[j] <<= 16;
  } else if (devbuf_is_float(f)) {
    EACH_LANE(j, n) lanes[j] = devbuf_f32_bits(devbuf_decode_small(f, lanes[j]));
  } else if (f.kind == DEVBUF_KIND_BOOL) {
    EACH_LANE(j, n)
    lanes[j] = lanes[j] == (uint32_t)f.poison ? 0x7FC00000 : lanes[j] ? 0x3F800000 : 0;
  } else {
    /* From 2^23 up, a float's mantissa is an integer. */
    const float zero = devbuf_bits_f32(0x4B000000 | sign);
    EACH_LANE(j, n)
    lanes[j] = devbuf_f32_bits(devbuf_bits_f32(lanes[j] ^ (0x4B000000 | sign)) - zero);
  }
}

/* For values known to lie within the range of a float format, which saves most of the work. */
ELEMENT void encode_lanes_in_range(devbuf_format f, uint32_t *lanes, int n) {
  if (f.scalar == DEVBUF_F32) return;
  if (f.scalar == DEVBUF_F16) {
    EACH_LANE(j, n) lanes[j] = f16_code(devbuf_bits_f32(lanes[j]));
  } else if (f.scalar == DEVBUF_BF16) {
    EACH_LANE(j, n) lanes[j] = (lanes[j] + 0x7FFF + (lanes[j] >> 16 & 1)) >> 16;
  } else if (f.mantissa) {
    EACH_LANE(j, n) {
      const float value = devbuf_bits_f32(lanes[j]);
      lanes[j] = devbuf_signed_small(f, devbuf_steps_small(f, value), value);
    }
  } else {
    EACH_LANE(j, n) lanes[j] = devbuf_encode_small(f, devbuf_bits_f32(lanes[j]), true);
  }
}

ELEMENT void encode_lanes(devbuf_format f, uint32_t *lanes, int n, bool saturate) {
  if (f.scalar == DEVBUF_F32) {
    EACH_LANE(j, n) {
      const uint32_t magnitude = lanes[j] & 0x7FFFFFFF;
      lanes[j] =
          magnitude > 0x7F800000 ? 0x7FC00000 : lanes[j] - (saturate & (magnitude == 0x7F800000));
    }
  } else if (f.scalar == DEVBUF_F16 && !saturate) {
    EACH_LANE(j, n) {
      const float value = devbuf_bits_f32(lanes[j]);
      lanes[j] = value != value ? (uint32_t)f.nan : f16_code(value);
    }
  } else if (f.scalar == DEVBUF_BF16) {
    const devbuf_format bf16 = devbuf_format_of(DEVBUF_BF16);
    EACH_LANE(j, n) lanes[j] = devbuf_encode_small(bf16, devbuf_bits_f32(lanes[j]), saturate);
  } else if (devbuf_is_float(f)) {
    EACH_LANE(j, n) lanes[j] = devbuf_encode_small(f, devbuf_bits_f32(lanes[j]), saturate);
  } else if (f.kind == DEVBUF_KIND_BOOL) {
    EACH_LANE(j, n) lanes[j] = fabsf(devbuf_bits_f32(lanes[j])) > 0;
  } else {
    const float low = -(float)(uint32_t)f.sign, high = (float)(uint32_t)f.largest;
    const uint32_t mask = (uint32_t)(f.sign | f.largest);
    EACH_LANE(j, n) {
      float value = devbuf_bits_f32(lanes[j]);
      value = value != value ? 0 : value;
      value = LESSER(value, high);
      /* Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits. */
      lanes[j] = devbuf_f32_bits(GREATER(value, low) + 12582912.0F) & mask;
    }
  }
}

/* What a copy does to each scalar. */
typedef struct conversion {
  devbuf_format to, from;
  bool raw; /* the bits stay as they are */
  bool saturate;
} conversion;

ELEMENT uint64_t convert_code(const conversion *c, uint64_t code) {
  return c->raw ? code : devbuf_convert(c->from, c->to, code, c->saturate);
}

ELEMENT void copy_site(const conversion *c, const sites *s, int64_t n) {
  const site at = site_of(s, n);
  store_site(s, &at, convert_code(c, load_site(s, &at, 1)));
}

/* Whether it needs 64-bit lanes and convert_code, in place of convert_lanes. */
DEVBUF_INLINE bool is_wide_conversion(const conversion *c) {
  return c->raw ? c->to.bits == 64 : !devbuf_fits_f32(c->to) || !devbuf_fits_f32(c->from);
}

ELEMENT void convert_lanes(const conversion *c, uint32_t *to, const uint32_t *from, int n) {
  EACH_LANE(j, n) to[j] = from[j];
  if (c->raw) return;
  decode_lanes(c->from, to, n);
  encode_lanes(c->to, to, n, c->saturate);
  if (!c->to.nan || !devbuf_is_marked(c->from, c->from.poison)) return;
  const uint32_t mark = (uint32_t)c->from.poison, poison = (uint32_t)c->to.poison;
  EACH_LANE(j, n) to[j] = from[j] == mark ? poison : to[j];
}

#endif
