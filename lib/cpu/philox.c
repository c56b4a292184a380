/* Philox in bulk. Compilers do not find the 32 x 32 -> 64 bit vector multiplication, which is three
 * times as quick as what they choose, so x86 has a twin of philox_at that names it. */
#include "cpu.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Defines philox_BITS. The counters come in `order`, so that unpacking leaves the results in
 * theirs.
 */
#define DEFINE_PHILOX(BITS, feature, ...)                                                          \
  typedef uint64_t vector_##BITS __attribute__((vector_size((BITS) / 8)));                         \
  __attribute__((target(feature))) static vector_##BITS times_##BITS(vector_##BITS a,              \
                                                                     uint32_t b) {                 \
    return (vector_##BITS)_mm##BITS##_mul_epu32((__m##BITS##i)a, _mm##BITS##_set1_epi32((int)b));  \
  }                                                                                                \
  __attribute__((target(feature))) static void philox_##BITS(random_stream stream, uint64_t first, \
                                                             int64_t count, philox_block *made) {  \
    const vector_##BITS zero = {0}, order = {__VA_ARGS__};                                         \
    for (int64_t k = 0; k < count; k += (BITS) / 64) {                                             \
      vector_##BITS a = order + (first + (uint64_t)k), b = a >> 32, c = zero + stream.subsequence, \
                    d = c >> 32;                                                                   \
      _Pragma("GCC unroll 10") for (uint64_t round = 0; round < PHILOX_ROUNDS; round++)            \
          PHILOX_ROUND(vector_##BITS, times_##BITS);                                               \
      const __m##BITS##i front = (__m##BITS##i)((a & UINT32_MAX) | b << 32),                       \
                         back = (__m##BITS##i)((c & UINT32_MAX) | d << 32);                        \
      _mm##BITS##_storeu_si##BITS((void *)&made[k], _mm##BITS##_unpacklo_epi64(front, back));      \
      _mm##BITS##_storeu_si##BITS((void *)&made[k + (BITS) / 128],                                 \
                                  _mm##BITS##_unpackhi_epi64(front, back));                        \
    }                                                                                              \
  }
DEFINE_PHILOX(256, "avx2", 0, 2, 1, 3)
DEFINE_PHILOX(512, "avx512f", 0, 4, 1, 5, 2, 6, 3, 7)
#endif

void philox_blocks(random_stream stream, uint64_t first, int64_t count, philox_block *made) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    (count > 4 && __builtin_cpu_supports("avx512f") ? philox_512 : philox_256)(stream, first, count,
                                                                               made);
    return;
  }
#endif
  for (int64_t k = 0; k < count; k++) made[k] = philox_at(stream, first + (uint64_t)k);
}
