/* Zones: the stretches of a buffer that must not change. They are measured in bits, because padding
 * can start inside a byte, and are painted and scanned in aligned 64-bit words. */
#ifndef ELEMENT_ZONE_H
#define ELEMENT_ZONE_H

#include "hash.h"

/* count[0] * count[1] runs of `length` bits. */
typedef struct zone {
  any64 *base;
  const any64 *twin; /* a copy of `base` that holds what is expected; if NULL, `pattern` is */
  uint64_t pattern;
  int64_t start, length, count[2], stride[2];
  /* A kernel stores whole bytes, so a scan of margins passes over those that a run shares with an
   * element. Up to `lead` bits before each run are known to be no element's. */
  bool is_margin;
  int lead;
} zone;

/* The changed bytes of a zone, and the offset of the first from its base. */
typedef struct changes {
  int64_t bytes, first;
} changes;

DEVBUF_INLINE void merge_changes(changes *c, const changes *more) {
  if (more->bytes && (!c->bytes || more->first < c->first)) c->first = more->first;
  c->bytes += more->bytes;
}

DEVBUF_INLINE int64_t zone_runs(const zone *z) {
  return z->count[0] * z->count[1];
}

/* The most words that a run can touch. */
DEVBUF_INLINE int64_t zone_words(const zone *z) {
  const bool same_skew = ((z->stride[0] | z->stride[1]) & 63) == 0;
  return ((same_skew ? z->start & 63 : 63) + z->length + 63) >> 6;
}

/* The bit at which a run begins. */
ELEMENT int64_t run_start(const zone *z, int64_t inner, int64_t outer) {
  return z->start + inner * z->stride[0] + outer * z->stride[1];
}

ELEMENT int64_t nth_run_start(const zone *z, int64_t run) {
  const int64_t outer = z->count[1] > 1 ? run / z->count[0] : 0;
  return run_start(z, run - outer * z->count[0], outer);
}

/* The bits of a word that lie from `start` to before `end`. */
ELEMENT uint64_t mask_between(int64_t start, int64_t end, int64_t word) {
  const int64_t from = GREATER(start - word * 64, 0), to = LESSER(end - word * 64, 64);
  return to > from ? low_bits((int)(to - from)) << from : 0;
}

ELEMENT uint64_t run_mask(const zone *z, int64_t start, int64_t word) {
  return mask_between(start, start + z->length, word);
}

ELEMENT uint64_t watched_mask(const zone *z, int64_t start, int64_t word) {
  if (!z->is_margin) return run_mask(z, start, word);
  const int64_t first = (start & 7) <= z->lead ? start : start + 7;
  return mask_between(first & -8, (start + z->length) & -8, word);
}

ELEMENT uint64_t expected_word(const zone *z, int64_t word) {
  return z->twin ? z->twin[word] : z->pattern;
}

/* Stores the bits that lie under the mask. */
ELEMENT void paint_word(const zone *z, int64_t word, uint64_t mask, uint64_t bits) {
  if (mask == UINT64_MAX) {
    z->base[word] = bits;
    return;
  }
  for (uint8_t *byte = (uint8_t *)(z->base + word); mask; byte++, mask >>= 8, bits >>= 8) {
    if ((mask & 0xFF) == 0xFF)
      *byte = (uint8_t)bits;
    else if (mask & 0xFF)
      store_bits(byte, mask & 0xFF, bits & 0xFF);
  }
}

/* Counts the bytes of a word in which some bit has changed. */
ELEMENT void count_changes(changes *found, int64_t word, uint64_t changed_bits) {
  for (int64_t byte = word * 8; changed_bits; byte++, changed_bits >>= 8) {
    const changes one = {(changed_bits & 0xFF) != 0, byte};
    merge_changes(found, &one);
  }
}

/* Not a stored format, and a third of the digest's arithmetic. The plain sum shows any change to
 * one word for certain. The product of the keyed halves, as in the NH hash, misses a change to
 * several words or to their order about once in 2^32 times. The keys must not step evenly, or two
 * swaps could cancel. */
ELEMENT void checksum_word(devbuf_digest *sum, int64_t word, uint64_t bits) {
  const uint64_t ticket = hash_ticket(word);
  const uint64_t key = (ticket & UINT32_MAX) * (ticket >> 32) ^ (ticket << 32 | ticket >> 32);
  const uint64_t keyed = bits ^ key;
  sum->word[0] += bits;
  sum->word[1] += (keyed & UINT32_MAX) * (keyed >> 32);
}

#endif
