/* Quantising. A block of threads takes a panel, in three stages:
 *
 *   measure   each thread reads its patches, and raises the maxima of their blocks
 *   fit       the threads share out the blocks, and find or read their scales
 *   convert   each thread takes its patches again, from the first, which it still holds */
#ifndef DEVICE_OPERATIONS_QUANTIZE_H
#define DEVICE_OPERATIONS_QUANTIZE_H

#include "scaling_patch.h"

using plain_packets = packet_words<4, PACKETS>;

struct panel_memory {
  scale_positions positions;
  uint32_t maxima[BLOCK_ROOM];
  float2 factors[BLOCK_ROOM]; /* each beside its reciprocal */
};

/* Of codes side by side in a word. */
template <int WIDTH> static DEVICE uint32_t greater_codes(uint32_t a, uint32_t b) {
  return WIDTH == 32 ? GREATER(a, b) : greater_halves(a, b);
}

/* Doubling a word drops the signs of its codes, or moves one below the last place of another. They
 * then order as their magnitudes do. A block's maximum is kept in the top bits of a word. */
template <int WIDTH>
static DEVICE void measure(const patch<128 / WIDTH> &at, const plain_packets &from,
                           uint32_t *maxima) {
  const auto raised = [&](uint32_t largest, int c, int k) {
    return greater_codes<WIDTH>(largest, from.at[c][k] * 2);
  };
  const auto raise_block = [&](int block, uint32_t largest) {
    atomicMax(&maxima[block], WIDTH == 32 ? largest : GREATER(largest, largest << 16));
  };
  if (!at.packets) return;
  if (at.cut.by_lane) {
    EACH_LANE(k, 4) {
      uint32_t largest = 0;
      EACH_LANE(c, PACKETS) largest = raised(largest, c, k);
      EACH_LANE(j, 32 / WIDTH)
        atomicMax(&maxima[at.block_of(k * 32 / WIDTH + j)], largest << (32 - WIDTH - j * WIDTH));
    }
    return;
  }
  const int block = at.block_of(0);
  uint32_t largest[PACKETS] = {};
  EACH_LANE(c, PACKETS)
    EACH_LANE(k, 4) largest[c] = raised(largest[c], c, k);
  if (at.cut.blocks_apart) {
    EACH_LANE(c, PACKETS) raise_block(at.block_after(block, c), largest[c]);
  } else {
    EACH_LANE(c, PACKETS) largest[0] = greater_codes<WIDTH>(largest[0], largest[c]);
    raise_block(block, largest[0]);
  }
}

/* Leaves each block's factor. Says whether all that this thread met are moderate. */
template <int WIDTH>
static DEVICE bool fit(const scaling_job &job, const patching &cut, const panel &p, float global,
                       panel_memory &shared) {
  const float over_global = moderate_reciprocal(global);
  int unusual = 0;
  with_scales(job, [&](devbuf_format f) {
#pragma unroll 1
    for (int b = threadIdx.x; b < blocks_in(cut, p); b += BLOCK_THREADS) {
      uint32_t largest = shared.maxima[b] >> (33 - WIDTH), code;
      with_plain<WIDTH>(job, [&](devbuf_format plain) { decode_lanes(plain, &largest, 1); });
      int64_t position;
      if (!shared.positions.find(cut, p, b, &position)) continue;
      if (job.fits) {
        const bool is_usual = is_usual_global(global) && is_moderate(devbuf_bits_f32(largest));
        code = __builtin_expect(is_usual, true)
                   ? quickly_fit_scale(&job, f, largest, global, over_global)
                   : fit_scale(&job, f, largest, global);
        store_code(job.scales.data, position, f.bits, code);
      } else {
        code = load_scale(&job, f, position);
      }
      const float factor = factor_of(f, code, global);
      shared.factors[b] = make_float2(factor, moderate_reciprocal(factor));
      if (!is_moderate(factor)) unusual = 1;
    }
  });
  return !unusual;
}

static DEVICE uint32_t top_bytes(const uint32_t *four) {
  return __byte_perm(__byte_perm(four[0], four[1], 0x73), __byte_perm(four[2], four[3], 0x73),
                     0x5410);
}

/* The bits of the floats of quad q of a packet. */
template <int WIDTH>
static DEVICE void decode_quad(devbuf_format plain, const uint32_t *words, int q, uint32_t *lanes) {
  EACH_LANE(j, QUAD)
    lanes[j] = WIDTH == 32 ? words[j] : words[2 * q + j / 2] >> j % 2 * 16 & 0xFFFF;
  decode_lanes(plain, lanes, QUAD);
}

/* The top bytes of its codes, which hold their signs. */
template <int WIDTH> static DEVICE uint32_t tops_of_quad(const uint32_t *words, int q) {
  return WIDTH == 32 ? top_bytes(words) : __byte_perm(words[2 * q], words[2 * q + 1], 0x7531);
}

static DEVICE uint32_t encode_quad(const value_coder &coder, uint32_t *quotients, uint32_t tops) {
  EACH_LANE(j, QUAD) quotients[j] = raised_magnitude_code(&coder, quotients[j]);
  return signed_codes(&coder, top_bytes(quotients), tops);
}

template <int WIDTH, class Factor>
static DEVICE uint32_t e2m1_quad(const uint32_t *lanes, uint32_t tops, Factor factor) {
  uint32_t codes = ((tops & 0x80808080) >> 4) - devbuf_f32_bits(0x1p23F);
  EACH_LANE(j, QUAD) {
    const float2 f = factor(j);
    codes += e2m1_code(WIDTH == 16 ? eighths_of_short(lanes[j], f.x, f.y)
                                   : eighths_of(lanes[j], f.x, f.y))
             << 8 * j;
  }
  return codes;
}

#ifdef HAS_FP8_CODES
/* The chip's instructions keep a NaN, and know nothing of the largest number of six bits. Under
 * these scales no quotient overflows, or passes that number by more than a step. */
static DEVICE bool suits_fp8_instructions(const scaling_job &job) {
  const devbuf_format &f = job.values.format;
  return (f.scalar == DEVBUF_E4M3 || f.scalar == DEVBUF_E5M2 || f.bits == 6) &&
         job.scales.format.exponent == 8 && !job.global.data;
}

/* The numbers of six bits are the least ones of the FP8 type with their mantissa, times `gap`. */
template <bool E5M2, class Factor>
static DEVICE uint32_t fp8_quad(const uint32_t *lanes, float2 gap, Factor factor) {
  float quotients[QUAD];
  EACH_LANE(j, QUAD)
    quotients[j] =
        devbuf_bits_f32(quickly_scaled_down(lanes[j], factor(j).x * gap.x, factor(j).y * gap.y));
  const auto pair = [&](int j) {
    return E5M2 ? e5m2_codes(quotients[j], quotients[j + 1])
                : e4m3_codes(quotients[j], quotients[j + 1]);
  };
  return __byte_perm(pair(0), pair(2), 0x5410);
}

/* Takes a step back from beyond the largest number, and moves the sign down. */
static DEVICE uint32_t six_bits_of_fp8(uint32_t quad) {
  const uint32_t limited = quad - (quad >> 5 & 0x01010101);
  return (limited & 0x1F1F1F1F) | (limited >> 2 & 0x20202020);
}
#endif

/* Leaves a byte for each value. encode takes a quad's floats, a word with their top bytes, and
 * factor(j) for lane j. */
template <int WIDTH, int QUADS, class Encode>
static DEVICE void encode_patch(devbuf_format plain, Encode encode, const patch<128 / WIDTH> &at,
                                const plain_packets &from, const float2 *factors,
                                uint32_t (&values)[PACKETS][QUADS]) {
  const auto convert = [&](int c, int q, auto factor) {
    const uint32_t *words = from.at[c];
    uint32_t lanes[QUAD];
    decode_quad<WIDTH>(plain, words, q, lanes);
    values[c][q] = encode(lanes, tops_of_quad<WIDTH>(words, q), factor);
  };
  if (at.cut.by_lane) {
    EACH_LANE(q, QUADS) {
      float2 own[QUAD];
      EACH_LANE(j, QUAD) own[j] = factors[at.block_of(q * QUAD + j)];
      EACH_LANE(c, PACKETS) convert(c, q, [&](int j) { return own[j]; });
    }
  } else {
    const int first = at.block_of(0);
    EACH_LANE(c, PACKETS) {
      const float2 own = factors[at.block_after(first, c)];
      EACH_LANE(q, QUADS) convert(c, q, [&](int) { return own; });
    }
  }
}

/* For moderate factors, by the quickest way that the values' type has. */
template <int WIDTH, int QUADS>
static DEVICE void quantize_quickly(const scaling_job &job, const patch<128 / WIDTH> &at,
                                    const plain_packets &from, const float2 *factors,
                                    uint32_t (&values)[PACKETS][QUADS]) {
  const devbuf_format &f = job.values.format;
  const auto encode_by = [&](auto encode) {
    with_plain<WIDTH>(job, [&](devbuf_format plain) {
      encode_patch<WIDTH>(plain, encode, at, from, factors, values);
    });
  };
#ifdef HAS_FP8_CODES
  if (suits_fp8_instructions(job)) {
    const int binades = (f.mantissa == 2 ? 15 : 7) - f.bias;
    const float2 gap = {devbuf_bits_f32((127 + binades) << 23),
                        devbuf_bits_f32((127 - binades) << 23)};
    if (f.mantissa == 2)
      encode_by([&](uint32_t *lanes, uint32_t, auto factor) {
        return fp8_quad<true>(lanes, gap, factor);
      });
    else
      encode_by([&](uint32_t *lanes, uint32_t, auto factor) {
        return fp8_quad<false>(lanes, gap, factor);
      });
    if (f.bits == 6)
      EACH_LANE(c, PACKETS)
        EACH_LANE(q, QUADS) values[c][q] = six_bits_of_fp8(values[c][q]);
    return;
  }
#endif
  if (f.scalar == DEVBUF_E2M1)
    return encode_by([](uint32_t *lanes, uint32_t tops, auto factor) {
      return e2m1_quad<WIDTH>(lanes, tops, factor);
    });
  encode_by([&](uint32_t *lanes, uint32_t tops, auto factor) {
    EACH_LANE(j, QUAD) lanes[j] = quickly_scaled_down(lanes[j], factor(j).x, factor(j).y);
    return encode_quad(job.coder, lanes, tops);
  });
}

/* For any factors. The packets take turns at being the first, so that the code exists only once. */
template <int WIDTH, int QUADS>
static DEVICE void quantize_slowly(const scaling_job &job, const patch<128 / WIDTH> &at,
                                   plain_packets &from, const float2 *factors,
                                   uint32_t (&values)[PACKETS][QUADS]) {
#pragma unroll 1
  for (int turn = 0; turn < PACKETS; turn++) {
    uint32_t done[4] = {};
    EACH_LANE(q, QUADS) {
      uint32_t lanes[QUAD];
      with_plain<WIDTH>(job, [&](devbuf_format f) { decode_quad<WIDTH>(f, from.at[0], q, lanes); });
      EACH_LANE(j, QUAD) {
        const int block = at.block_of((int)unhoisted(q * QUAD + j));
        lanes[j] = scaled_down(lanes[j], factors[at.block_after(block, turn)].x);
      }
      done[q] = encode_quad(job.coder, lanes, top_bytes(lanes));
    }
    EACH_LANE(c, PACKETS)
      EACH_LANE(k, 4) from.at[c][k] = c + 1 < PACKETS ? from.at[(c + 1) % PACKETS][k] : done[k];
  }
  EACH_LANE(c, PACKETS)
    EACH_LANE(q, QUADS) values[c][q] = from.at[c][q];
}

/* Closes the gaps between codes that have a byte each. */
template <int BITS, int QUADS> static DEVICE void squeeze(uint32_t (&words)[QUADS]) {
  if constexpr (BITS == 4) {
    const uint32_t low = words[0], high = words[QUADS - 1];
    words[0] = __byte_perm(low + (low >> 4), high + (high >> 4), 0x6420);
  } else if constexpr (BITS == 6) {
    uint64_t all = 0;
    EACH_LANE(q, QUADS) {
      const uint32_t pairs = (words[q] & 0x003F003F) | (words[q] >> 2 & ~0x003F003F);
      all |= (uint64_t)((pairs & 0xFFF) | (pairs >> 4 & 0xFFF000)) << 24 * q;
    }
    EACH_LANE(q, QUADS) words[q] = (uint32_t)(all >> 32 * q);
  }
}

template <int BITS, int N, int QUADS>
static DEVICE void put_values(const scaling_job &job, const patch<N> &at,
                              uint32_t (&values)[PACKETS][QUADS]) {
  using packet = packet_of<N, BITS>;
  destination to = at.destination_in(job.values, at.cut.values, BITS);
  EACH_LANE(c, PACKETS) {
    squeeze<BITS>(values[c]);
    typename packet::fragment units;
    EACH_LANE(k, packet::UNITS)
      units.at[k] =
          (typename packet::unit)(values[c][k * packet::UNIT / 32] >> k * packet::UNIT % 32);
    to.put(c < at.packets, units);
  }
}

template <int WIDTH>
static __global__ BOUNDS(4) void quantizing_kernel(const scaling_arguments arguments) {
  constexpr int N = 128 / WIDTH;
  __shared__ panel_memory shared;
  const scaling_job &job = in_place(arguments).job;
  const patching &cut = in_place(arguments).cut;

  /* A job that only measures goes backwards, so that the next one starts with what is in cache. */
  const int n = cut.first_panel + blockIdx.x;
  const panel p = panel_at(&job, job.encodes ? n : job.panels - 1 - n);
  const float global = global_of(&job, p.item);
  plain_packets held;
  const auto fetch = [&](const patch<N> &at) {
    held.load(at.places_in(job.plain, cut.plain, WIDTH), at.is_aligned(cut.plain));
  };

  const int last = job.fits ? cut.sheets - 1 : 0;
  int sheet = last;
  do {
    const patch<N> at(cut, p, sheet);
    fetch(at);
    if (sheet == last) {
      shared.positions.list(job, p);
      EACH_LANE(k, PANEL_BLOCKS / BLOCK_THREADS) shared.maxima[threadIdx.x + k * BLOCK_THREADS] = 0;
      __syncthreads();
    }
    if (job.fits) measure<WIDTH>(at, held, shared.maxima);
  } while (sheet--);
  if (job.fits) __syncthreads();

  const bool is_quick = fit<WIDTH>(job, cut, p, global, shared);
  if (!job.encodes) return;
  const bool are_quick = !__syncthreads_or(!is_quick);

  for (sheet = 0;; fetch(patch<N>(cut, p, sheet))) {
    const patch<N> at(cut, p, sheet);
    const int bits = job.values.format.bits;
    if (at.packets) {
      uint32_t values[PACKETS][N / QUAD];
      if (are_quick)
        quantize_quickly<WIDTH>(job, at, held, shared.factors, values);
      else
        quantize_slowly<WIDTH>(job, at, held, shared.factors, values);
      bits == 8   ? put_values<8>(job, at, values)
      : bits == 6 ? put_values<6>(job, at, values)
                  : put_values<4>(job, at, values);
    }
    at.finish_stores(job.values, cut.values, bits);
    if (++sheet == cut.sheets) return;
  }
}

#endif
