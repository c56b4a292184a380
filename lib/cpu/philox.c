/* Philox in bulk. Compilers do not find the 32 x 32 -> 64 bit vector multiplication, which is three
 * times as quick as what they choose, so x86 has a twin of philox_block that names it. */
#include "cpu.h"

#ifdef __x86_64__
#include <immintrin.h>

typedef uint64_t quad __attribute__((vector_size(32)));

__attribute__((target("avx2"))) static quad times(quad a, uint32_t b) {
  return (quad)_mm256_mul_epu32((__m256i)a, _mm256_set1_epi64x(b));
}

__attribute__((target("avx2"))) static void blocks_avx2(random_stream stream, uint64_t first,
                                                        int64_t count, random_block *blocks) {
  const quad zero = {0};
  for (int64_t k = 0; k < count; k += 4) {
    /* In this order, the unpacking below leaves the blocks in theirs. */
    quad a = (quad){0, 2, 1, 3} + (first + (uint64_t)k), b = a >> 32, c = zero + stream.subsequence,
         d = c >> 32;
#pragma GCC unroll 10
    for (uint64_t round = 0; round < PHILOX_ROUNDS; round++) PHILOX_ROUND(quad, times);
    const __m256i front = (__m256i)((a & UINT32_MAX) | b << 32),
                  back = (__m256i)((c & UINT32_MAX) | d << 32);
    _mm256_storeu_si256((__m256i *)&blocks[k], _mm256_unpacklo_epi64(front, back));
    _mm256_storeu_si256((__m256i *)&blocks[k + 2], _mm256_unpackhi_epi64(front, back));
  }
}
#endif

void philox_blocks(random_stream stream, uint64_t first, int64_t count, random_block *blocks) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) {
    blocks_avx2(stream, first, count, blocks);
    return;
  }
#endif
  for (int64_t k = 0; k < count; k++) blocks[k] = philox_block(stream, first + (uint64_t)k);
}
