/* Dequantising. A block of threads takes a panel, and looks its values up in a table. */
#ifndef DEVICE_OPERATIONS_DEQUANTIZE_H
#define DEVICE_OPERATIONS_DEQUANTIZE_H

#include "scaling_patch.h"

/* A thread asks for all its scales before it needs one, so that it waits for memory once. */
static DEVICE void read_factors(const scaling_job &job, const patching &cut, const panel &p,
                                const scale_positions &positions, float *factors) {
  enum { EACH = PANEL_BLOCKS / BLOCK_THREADS };
  const float global = global_of(&job, p.item);
  with_scales(job, [&](devbuf_format f) {
    uint32_t codes[EACH] = {};
    EACH_LANE(k, EACH) {
      const int block = threadIdx.x + k * BLOCK_THREADS;
      int64_t position;
      if (block < blocks_in(cut, p) && positions.find(cut, p, block, &position))
        codes[k] = load_scale(&job, f, position);
    }
    EACH_LANE(k, EACH) {
      const float factor = factor_of(f, codes[k], global);
      /* Rounding could carry the low bits of another NaN into its sign. */
      factors[threadIdx.x + k * BLOCK_THREADS] = factor == factor ? factor : NAN;
    }
  });
}

/* Gives each NaN of a thread's packets the code that the type has for it. */
template <int WIDTH>
static DEVICE void mend_nans(const devbuf_format &plain, destination stored, int packets) {
#pragma unroll 1
  for (int n = 0; n < packets * (128 / WIDTH); n++) {
    char *packet = stored.next + n / (128 / WIDTH) * stored.step;
    const uint64_t code = load_code(packet, n % (128 / WIDTH), WIDTH);
    if ((code & ~plain.sign) > plain.largest + 1)
      store_code(packet, n % (128 / WIDTH), WIDTH, plain.nan);
  }
}

/* `numbers` holds what each code of the values' type means. */
template <int WIDTH, int QUADS>
static DEVICE void dequantize(const scaling_job &job, const patch<128 / WIDTH> &at,
                              const packet_words<QUADS, PACKETS> &from, const float *numbers,
                              const float *factors) {
  constexpr int N = 128 / WIDTH;
  const int bits = job.values.format.bits;
  const destination first = at.destination_in(job.plain, at.cut.plain, WIDTH);
  destination to = first;
  float total = 0;
  const auto convert = [&](devbuf_format plain, int c, auto factor) {
    const uint32_t quads[] = {from.at[c][0],
                              bits == 8 ? from.at[c][1]
                                        : word_across(from.at[c][0], from.at[c][1], QUAD * bits)};
    uint32_t lanes[N];
    EACH_LANE(j, N) {
      const uint32_t quad = quads[j / QUAD];
      const uint32_t offset = word_across(quad, quad, j % QUAD * bits - 2) & ((4 << bits) - 4);
      lanes[j] = scaled_up(*(const any32 *)((const char *)numbers + offset), factor(j));
      total += devbuf_bits_f32(lanes[j]);
    }
    /* On a GPU this also takes an overflow to infinity, and leaves some NaN for a NaN. */
    encode_lanes_in_range(plain, lanes, N);
    typename packet_of<N, WIDTH>::fragment words;
    EACH_LANE(k, 4)
      words.at[k] =
          N == 4 ? lanes[k] : __byte_perm(lanes[2 * k % N], lanes[(2 * k + 1) % N], 0x5410);
    to.put(c < at.packets, words);
  };
  with_plain<WIDTH>(job, [&](devbuf_format plain) {
    if (at.cut.by_lane) {
      float own[N];
      EACH_LANE(j, N) own[j] = factors[at.block_of(j)];
      EACH_LANE(c, PACKETS) convert(plain, c, [&](int j) { return own[j]; });
    } else {
      const int block = at.block_of(0);
      EACH_LANE(c, PACKETS) {
        const float own = factors[at.block_after(block, c)];
        convert(plain, c, [&](int) { return own; });
      }
    }
  });
  if (total != total) mend_nans<WIDTH>(job.plain.format, first, at.packets);
}

template <int WIDTH>
static __global__ BOUNDS(4) void dequantizing_kernel(const scaling_arguments arguments) {
  constexpr int N = 128 / WIDTH;
  __shared__ scale_positions positions;
  __shared__ float numbers[256], factors[BLOCK_ROOM];
  static_assert(BLOCK_THREADS == 256, "each thread decodes one code");
  const scaling_job &job = in_place(arguments).job;
  const patching &cut = in_place(arguments).cut;
  const panel p = panel_at(&job, cut.first_panel + blockIdx.x);
  const int bits = job.values.format.bits;
  int sheet = 0;
  do {
    const patch<N> at(cut, p, sheet);
    const packet_places places = at.places_in(job.values, cut.values, bits);
    packet_words<N / QUAD, PACKETS> held;
    held.start_loads(places);
    if (sheet == 0) {
      positions.list(job, p);
      uint32_t number = threadIdx.x;
      if (number < 1U << bits) decode_lanes(job.values.format, &number, 1);
      numbers[threadIdx.x] = devbuf_bits_f32(number);
      __syncthreads();
      read_factors(job, cut, p, positions, factors);
      __syncthreads();
    }
    held.straighten(places);
    if (at.packets) dequantize<WIDTH>(job, at, held, numbers, factors);
    at.finish_stores(job.plain, cut.plain, WIDTH);
  } while (++sheet < cut.sheets);
}

#endif
