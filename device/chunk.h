/* Moves a thread's lanes to and from global memory. Addresses and strides here count bits. */
#ifndef DEVICE_CHUNK_H
#define DEVICE_CHUNK_H

#include "gpu.h"

#include <devbuf/fragment.h>

#include <type_traits>

template <int N> constexpr uint32_t ALL_LANES = ~0U >> (32 - N);

/* Calls act(width) with the width as a constant, if it is whole bytes or `NARROW` is set. Widths
 * above MAX_BITS are not compiled. Returns whether it did. */
template <int MAX_BITS, bool NARROW, class Act> static DEVICE bool with_width(int bits, Act act) {
  const auto attempt = [&](auto width) {
    if constexpr (width <= MAX_BITS && (NARROW || width >= 8))
      if (bits == width) return act(width), true;
    return false;
  };
  using std::integral_constant;
  return attempt(integral_constant<int, 32>()) || attempt(integral_constant<int, 16>()) ||
         attempt(integral_constant<int, 8>()) || attempt(integral_constant<int, 64>()) ||
         attempt(integral_constant<int, 4>()) || attempt(integral_constant<int, 6>()) ||
         attempt(integral_constant<int, 2>()) || attempt(integral_constant<int, 1>());
}

/* N codes of BITS bits side by side, as the fewest and widest accesses. */
template <int N, int BITS> struct packed {
  static constexpr int BYTES = (N * BITS + 7) / 8, ALIGNMENT = LESSER(BYTES & -BYTES, 16),
                       UNIT = 8 * LESSER(ALIGNMENT, 4);
  using unit =
      std::conditional_t<UNIT == 32, uint32_t, std::conditional_t<UNIT == 16, uint16_t, uint8_t>>;
  using fragment = DEVBUF_FRAGMENT_ALIGNED(unit, BYTES * 8 / UNIT, ALIGNMENT);

  template <class Lane> static DEVICE void load(uint64_t address, Lane *codes) {
    const fragment units = *global_pointer<const fragment>(address >> 3);
    EACH_LANE(j, N) {
      const int first = j * BITS / UNIT, shift = j * BITS % UNIT;
      Lane code = (Lane)units.at[first] >> shift;
      if (shift + BITS > UNIT)
        code |= (Lane)units.at[LESSER(first + 1, BYTES * 8 / UNIT - 1)]
                << (UNIT - shift) % (8 * sizeof(Lane));
      codes[j] = code & (Lane)low_bits(BITS);
    }
  }

  template <class Lane> static DEVICE void store(uint64_t address, const Lane *codes) {
    fragment units = {};
    EACH_LANE(j, N) {
      const int first = j * BITS / UNIT, shift = j * BITS % UNIT;
      units.at[first] += (unit)(codes[j] << shift);
      if (shift + BITS > UNIT)
        units.at[LESSER(first + 1, BYTES * 8 / UNIT - 1)] +=
            (unit)(codes[j] >> (UNIT - shift) % (8 * sizeof(Lane)));
    }
    *global_pointer<fragment>(address >> 3) = units;
  }
};

/* Each valid lane by itself, at base + offset(j) bits. Other lanes load as zero. */
template <bool STORE, int MAX_BITS, int N, class Lane, class Offset>
static DEVICE void move_lanes(uint64_t base, Offset offset, int bits, uint32_t valid, Lane *codes) {
  if (!STORE) EACH_LANE(j, N) codes[j] = 0;
  const bool whole_bytes = with_width<MAX_BITS, false>(bits, [&](auto width) {
    EACH_LANE(j, N) {
      void *at = global_pointer<char>((base >> 3) + (offset(j) >> 3));
      if (STORE && valid >> j & 1) store_code(at, 0, width, codes[j]);
      if (!STORE && valid >> j & 1) codes[j] = (Lane)load_code(at, 0, width);
    }
  });
  if (whole_bytes) return;
  EACH_LANE(j, N) {
    const uint64_t address = base + offset(j);
    uint8_t *byte = global_pointer<uint8_t>(address >> 3);
    if (STORE && valid >> j & 1) store_packed(byte, address & 7, bits, (uint32_t)codes[j]);
    if (!STORE && valid >> j & 1) codes[j] = load_packed(byte, address & 7, bits);
  }
}

/* Whether N codes from this address can be moved as a `packed`. */
template <int N> DEVBUF_INLINE bool is_aligned(uint64_t address, int bits) {
  const uint32_t length = N * bits;
  return length % 8 == 0 && ((uint32_t)address & (LESSER(length & (0 - length), 128U) - 1)) == 0;
}

/* N evenly strided lanes: at once where they are adjacent and aligned. */
template <bool STORE, int MAX_BITS, int N, class Lane>
static DEVICE void move_chunk(uint64_t address, int64_t stride, int bits, uint32_t valid,
                              Lane *codes) {
  if (valid == ALL_LANES<N> && stride == bits && is_aligned<N>(address, bits)) {
    with_width<MAX_BITS, true>(bits, [&](auto width) {
      if constexpr (STORE)
        packed<N, width>::store(address, codes);
      else
        packed<N, width>::load(address, codes);
    });
  } else {
    move_lanes<STORE, MAX_BITS, N>(
        address, [=](int j) { return j * stride; }, bits, valid, codes);
  }
}

#endif
