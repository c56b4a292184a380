/* What a block does to its tiles of a zone. */
#ifndef DEVICE_OPERATIONS_ZONES_H
#define DEVICE_OPERATIONS_ZONES_H

#include "walkers/words.h"

template <class Array> constexpr int lanes_of = std::extent_v<std::remove_reference_t<Array>>;

/* The bits of some words that lie under their masks. */
template <int N> struct masked_words {
  uint64_t at[N];

  DEVICE masked_words(const any64 *from, const int64_t (&words)[N], const uint64_t (&masks)[N]) {
    EACH_LANE(j, N) at[j] = masks[j] ? *global_pointer<any64>((uint64_t)(from + words[j])) : 0;
    EACH_LANE(j, N) at[j] &= masks[j];
  }
  DEVICE masked_words(uint64_t pattern, const uint64_t (&masks)[N]) {
    EACH_LANE(j, N) at[j] = pattern & masks[j];
  }
};

template <int N>
static DEVICE masked_words<N> expected_words(const zone &z, const int64_t (&words)[N],
                                             const uint64_t (&masks)[N]) {
  return z.twin ? masked_words<N>(z.twin, words, masks) : masked_words<N>(z.pattern, masks);
}

static DEVICE void paint_tiles(const zone &z, batch_place mine) {
  const auto mask_of = [&](int64_t start, int64_t word) { return run_mask(&z, start, word); };
  walk_words<true>(z, mine, mask_of, [&](const auto &words, const auto &masks) {
    const auto expected = expected_words(z, words, masks);
    EACH_LANE(j, lanes_of<decltype(words)>) paint_word(&z, words[j], masks[j], expected.at[j]);
  });
}

static DEVICE changes scan_tiles(const zone &z, batch_place mine) {
  changes found = {0, 0};
  const auto mask_of = [&](int64_t start, int64_t word) { return watched_mask(&z, start, word); };
  walk_words<true>(z, mine, mask_of, [&](const auto &words, const auto &masks) {
    const masked_words held(z.base, words, masks);
    const auto expected = expected_words(z, words, masks);
    uint64_t any = 0;
    EACH_LANE(j, lanes_of<decltype(words)>) any |= held.at[j] ^ expected.at[j];
    if (__builtin_expect(any != 0, 0))
      EACH_LANE(j, lanes_of<decltype(words)>)
        count_changes(&found, words[j], held.at[j] ^ expected.at[j]);
  });
  return found;
}

static DEVICE devbuf_digest checksum_tiles(const zone &z, batch_place mine) {
  devbuf_digest sum = {{0, 0}};
  const auto mask_of = [&](int64_t start, int64_t word) { return run_mask(&z, start, word); };
  walk_words<false>(z, mine, mask_of, [&](const auto &words, const auto &masks) {
    const masked_words held(z.base, words, masks);
    EACH_LANE(j, lanes_of<decltype(words)>)
      if (masks[j]) checksum_word(&sum, words[j], held.at[j]);
  });
  return sum;
}

#endif
