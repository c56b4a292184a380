/* Philox4x32-10: hipRAND's on a GPU, and its twin on the CPU. Test vectors pin both. */
#ifndef ELEMENT_FILL_PHILOX_H
#define ELEMENT_FILL_PHILOX_H

#include "element/element.h"

typedef struct random_stream {
  uint64_t key, subsequence;
} random_stream;

typedef struct philox_block {
  uint32_t word[4];
} philox_block;

#ifdef DEVICE_CODE
ELEMENT philox_block philox_at(random_stream stream, uint64_t counter) {
  hiprandStatePhilox4_32_10_t state;
  hiprand_init(stream.key, stream.subsequence, counter * 4, &state);
  const uint4 words = hiprand4(&state);
  return {{words.x, words.y, words.z, words.w}};
}
#else
enum { PHILOX_ROUNDS = 10 };

/* One round on the words a, b, c and d, scalars or vectors. Each lives in 64 bits, with rubbish in
 * the upper half, which `times` ignores. */
#define PHILOX_ROUND(type, times)                                                                  \
  do {                                                                                             \
    const type p = times(a, 0xD2511F53), q = times(c, 0xCD9E8D57);                                 \
    a = q >> 32 ^ b ^ (stream.key + round * 0x9E3779B9);                                           \
    c = p >> 32 ^ d ^ ((stream.key >> 32) + round * 0xBB67AE85);                                   \
    b = q;                                                                                         \
    d = p;                                                                                         \
  } while (0)

ELEMENT uint64_t low_half_times(uint64_t a, uint32_t b) {
  return (a & UINT32_MAX) * b;
}

ELEMENT philox_block philox_at(random_stream stream, uint64_t counter) {
  uint64_t a = counter, b = counter >> 32, c = stream.subsequence, d = stream.subsequence >> 32;
#pragma GCC unroll 10
  for (uint64_t round = 0; round < PHILOX_ROUNDS; round++) PHILOX_ROUND(uint64_t, low_half_times);
  const philox_block words = {{(uint32_t)a, (uint32_t)b, (uint32_t)c, (uint32_t)d}};
  return words;
}
#endif

#endif
