#include "poison.h"

#include "base/arithmetic.h"

#include <devbuf/codec.h>

static uint64_t repeated(uint64_t code, int bits) {
  return code * (UINT64_MAX / low_bits(bits));
}

static uint64_t extreme_code(devbuf_format f, poison_kind kind) {
  if (kind == POISON_LARGE) return f.largest;
  if (kind == POISON_ZERO || !f.sign) return 0;
  return devbuf_is_float(f) ? f.sign | f.largest : f.sign;
}

devbuf_pattern element_poison(devbuf_type type, poison_kind kind) {
  if (kind == POISON_PLAIN || kind == POISON_NAN) return devbuf_poison();
  return devbuf_constant_bits(extreme_code(devbuf_format_of(type), kind));
}

/* As a float of 8 to 64 bits, 0xFF... is NaN and 0x7B... is near the largest finite value. */
uint64_t any_type_word(poison_kind kind) {
  return repeated(kind == POISON_LARGE      ? 0x7B
                  : kind == POISON_NEGATIVE ? 0xFB
                  : kind == POISON_ZERO     ? 0
                                            : 0xFF,
                  8);
}

devbuf_pattern any_type_poison(devbuf_type type, poison_kind kind) {
  return devbuf_constant_bits(any_type_word(kind) & low_bits(devbuf_format_of(type).bits));
}

/* For types with no NaN to spare. As an 8-bit float it is large and finite, of either sign. No
 * nibble is zero, so storing a zero changes it. As 4 and 15 are coprime, each tag has its own. */
static uint64_t tagged_bytes(uint64_t tag) {
  static const uint8_t high_nibbles[4] = {0x50, 0x60, 0xD0, 0xE0};
  return repeated(high_nibbles[tag % 4] | (1 + tag % 15), 8);
}

/* Wide floats get signalling NaNs, which any arithmetic changes. */
static uint64_t tagged_float(devbuf_format f, uint64_t tag, bool finite) {
  const uint64_t infinity = f.largest + (UINT64_C(1) << f.unused);
  return repeated(finite ? devbuf_encode(f, 1024, false) | tag << (f.mantissa - 6 + f.unused)
                         : infinity | tag << f.unused,
                  f.bits);
}

/* The tag goes into the lowest bits, where it costs little of the size. */
static uint64_t tagged_extreme(devbuf_format f, poison_kind kind, uint64_t tag) {
  if (f.bits == 6) return repeated(kind == POISON_LARGE ? 0x55 : 0xFF, 8);
  const uint64_t code = extreme_code(f, kind);
  const uint64_t change = f.kind == DEVBUF_KIND_BOOL || f.bits < 8 ? 0
                          : f.bits == 8                            ? tag % 4
                                                                   : tag;
  const bool is_lowest = code == 0 || code == f.sign;
  return repeated(is_lowest ? code + change : code - (change << f.unused), f.bits);
}

uint64_t margin_poison(devbuf_type type, poison_kind kind, int tag, bool finite) {
  const devbuf_format f = devbuf_format_of(type);
  const uint64_t nonzero_tag = (uint64_t)tag + 1;
  if (kind == POISON_ZERO) return 0;
  if (kind == POISON_LARGE || kind == POISON_NEGATIVE) return tagged_extreme(f, kind, nonzero_tag);
  if (f.kind == DEVBUF_KIND_IEEE && f.bits >= 16) return tagged_float(f, nonzero_tag, finite);
  return kind == POISON_NAN && f.nan && !finite ? repeated(f.poison, 8) : tagged_bytes(nonzero_tag);
}
