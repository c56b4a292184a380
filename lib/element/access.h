/* Loading and storing one scalar of any width. Positions count scalars, and may be negative. */
#ifndef ELEMENT_ACCESS_H
#define ELEMENT_ACCESS_H

#include "element.h"

/* Users' memory has types of its own. */
typedef uint16_t __attribute__((may_alias)) any16;
typedef uint32_t __attribute__((may_alias)) any32;
typedef uint64_t __attribute__((may_alias)) any64;

/* Atomic, because another thread may be writing the rest of the byte. */
ELEMENT void store_bits(uint8_t *byte, uint32_t mask, uint32_t value) {
#ifdef DEVICE_CODE
  const unsigned skew = (uintptr_t)byte & 3;
  atomicAnd((unsigned *)(byte - skew), ~(mask << 8 * skew));
  atomicOr((unsigned *)(byte - skew), (value & mask) << 8 * skew);
#else
  __atomic_fetch_and(byte, (uint8_t)~mask, __ATOMIC_RELAXED);
  __atomic_fetch_or(byte, (uint8_t)(value & mask), __ATOMIC_RELAXED);
#endif
}

/* A code of fewer than 8 bits that starts `shift` bits into a byte. It may reach into the next. */
ELEMENT uint32_t load_subbyte(const uint8_t *byte, int shift, int bits) {
  const uint32_t pair = shift + bits > 8 ? byte[0] | (uint32_t)byte[1] << 8 : byte[0];
  return pair >> shift & ((1U << bits) - 1);
}

ELEMENT void store_subbyte(uint8_t *byte, int shift, int bits, uint32_t code) {
  const uint32_t mask = ((1U << bits) - 1) << shift;
  store_bits(byte, mask & 0xFF, code << shift);
  if (mask >> 8) store_bits(byte + 1, mask >> 8, code << shift >> 8);
}

ELEMENT uint64_t load_code(const void *base, int64_t position, int bits) {
  if (bits == 64) return ((const any64 *)base)[position];
  if (bits == 32) return ((const any32 *)base)[position];
  if (bits == 16) return ((const any16 *)base)[position];
  if (bits == 8) return ((const uint8_t *)base)[position];
  const int64_t bit = position * bits;
  return load_subbyte((const uint8_t *)base + (bit >> 3), (int)(bit & 7), bits);
}

ELEMENT void store_code(void *base, int64_t position, int bits, uint64_t code) {
  const int64_t bit = position * bits;
  if (bits == 64)
    ((any64 *)base)[position] = code;
  else if (bits == 32)
    ((any32 *)base)[position] = (uint32_t)code;
  else if (bits == 16)
    ((any16 *)base)[position] = (uint16_t)code;
  else if (bits == 8)
    ((uint8_t *)base)[position] = (uint8_t)code;
  else
    store_subbyte((uint8_t *)base + (bit >> 3), (int)(bit & 7), bits, (uint32_t)code);
}

#endif
