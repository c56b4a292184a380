/* The digest: a multilinear hash whose keys come from the index. docs/random.md specifies it. */
#ifndef ELEMENT_HASH_H
#define ELEMENT_HASH_H

#include "space.h"

#include <devbuf/digest.h>

#define HASH_STEP UINT64_C(0x9E3779B97F4A7C15)

DEVBUF_INLINE void merge_hash(devbuf_digest *sum, const devbuf_digest *more) {
  *sum = devbuf_digest_add(*sum, *more);
}

/* A ticket steps evenly with the index, so a walker can keep it by adding. */
ELEMENT uint64_t hash_ticket(int64_t index) {
  return ((uint64_t)index + 1) * HASH_STEP;
}

#ifndef DEVICE_CODE
ELEMENT uint64_t wide_product(uint32_t a, uint32_t b) {
  return (uint64_t)a * b;
}
#endif

/* The two keys come from the product of the ticket's halves. */
ELEMENT void hash_word(devbuf_digest *sum, uint64_t ticket, uint32_t word) {
  const uint32_t low = (uint32_t)ticket, high = (uint32_t)(ticket >> 32);
  const uint64_t product = wide_product(low, high);
  sum->word[0] += wide_product(word, (uint32_t)product ^ high ^ 0xD6E8FEB8);
  sum->word[1] += wide_product(word, (uint32_t)(product >> 32) ^ low ^ 0xC2B2AE3D);
}

/* A 64-bit code is two words, or changes to its top bits could cancel. */
ELEMENT void hash_wide(devbuf_digest *sum, uint64_t ticket, uint64_t code) {
  hash_word(sum, ticket, (uint32_t)code);
  hash_word(sum, ticket + UINT64_C(0xA0761D6478BD642F), (uint32_t)(code >> 32));
}

/* Codes of 8 bits and fewer are the bytes of a word. The sums are linear, so each may come alone.
 */
ELEMENT void hash_code(devbuf_digest *sum, int64_t index, uint64_t code, int bits) {
  if (bits == 64)
    hash_wide(sum, hash_ticket(index), code);
  else if (bits > 8)
    hash_word(sum, hash_ticket(index), (uint32_t)code);
  else
    hash_word(sum, hash_ticket(index >> 2), (uint32_t)code << 8 * (index & 3));
}

ELEMENT void hash_point(devbuf_digest *sum, const points *s, int64_t n) {
  const point at = point_of(s, n);
  hash_code(sum, at.index, load_point(s, &at, 0), s->bits[0]);
}

#endif
