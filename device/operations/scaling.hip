/* Quantising and dequantising. A block of threads takes a panel, in three stages:
 *
 *   measure   each thread reads its patches, and raises the maxima of their blocks
 *   fit       the threads share out the blocks, and find or read their scales
 *   convert   each thread takes its patches again, from the first, which it still holds
 *
 * A patch is eight packets: one under another if it can be, and else from the same row. The patches
 * of all threads make a rectangle, the sheet. Most panels are a single sheet, and are read once. */
#include "walkers/skewed.h"

#include "element/scaling.h"

enum { PACKETS = PATCH_PACKETS, QUAD = 4 };

/* A packet beyond the edge of a panel still names a block, and is given room for that. */
enum { BLOCK_ROOM = PANEL_BLOCKS + PANEL_BLOCKS / PACKETS };

/* How the packets lie in one view. */
struct patched_view {
  int64_t step;    /* from one to the next, in bits */
  bool is_aligned; /* every packet is whole, and one aligned access */
};

/* How a panel is cut into sheets, and those into patches. */
struct patching {
  int first_panel; /* of the launch */
  int packets;     /* in use */
  bool is_stacked;
  bool by_lane;                /* a packet may cross blocks */
  int columns_apart;           /* from one packet to the next */
  int blocks_apart;            /* likewise; 0 if they share their blocks */
  int rows, columns;           /* of a sheet */
  int sheets;                  /* in a panel */
  small_divisor sheets_across; /* and in one row of it */
  small_divisor width;         /* the columns of the patches' first packets */
  small_divisor threads_across, blocks_across, block_rows, block_columns;
  small_divisor chunks; /* of 16 bytes, in a row of the sheet that is written */
  patched_view plain, values;
};

struct scaling_arguments {
  scaling_job job;
  patching cut;
};

static DEVICE int blocks_in(const patching &cut, const panel &p) {
  return (quotient_of(p.rows - 1, cut.block_rows) + 1) * cut.blocks_across.value;
}

/* Where a thread stores its packets: in the view, or in shared memory if they are not aligned. */
struct destination {
  char *next;
  int64_t step;

  template <class Fragment> DEVICE void put(bool exists, const Fragment &packet) {
    if (exists) *(Fragment *)next = packet;
    next += step;
  }
};

/* A thread's patch in one sheet. Its packets have N lanes. */
template <int N> struct patch {
  const patching &cut;
  const panel &p;
  int top = 0, left = 0; /* of the sheet in the panel */
  int row, column;       /* of the patch in the sheet */
  int packets;           /* that lie in the panel */

  DEVICE patch(const patching &cut, const panel &p, int sheet) : cut(cut), p(p) {
    const int sheets_down = quotient_of(sheet, cut.sheets_across);
    const int thread = (int)unhoisted(threadIdx.x), down = quotient_of(thread, cut.threads_across);
    top = sheets_down * cut.rows;
    left = (sheet - sheets_down * cut.sheets_across.value) * cut.columns;
    row = cut.is_stacked ? down * PACKETS : down;
    column = (thread - down * cut.threads_across.value) * N;
    const int below = sheet_rows() - row, beside = sheet_columns() - column;
    const int room = cut.is_stacked ? below : quotient_of(beside - 1, cut.width) + 1;
    packets = below > 0 && beside > 0 ? LESSER(room, cut.packets) : 0;
  }

  DEVICE int sheet_rows() const { return LESSER(p.rows - top, cut.rows); }
  DEVICE int sheet_columns() const { return LESSER(p.columns - left, cut.columns); }

  /* Of this row and column of the sheet. */
  DEVICE uint64_t address_in(const matrices_at &m, int bits, int at_row, int at_column) const {
    const int64_t position = corner_of(&m, &p) + (uint32_t)(top + at_row) * m.stride[ROWS] +
                             (uint32_t)(left + at_column);
    return (uint64_t)m.data * 8 + position * (uint32_t)bits;
  }

  DEVICE packet_places places_in(const matrices_at &m, const patched_view &v, int bits) const {
    return {address_in(m, bits, row, column),
            v.step,
            packets,
            N * bits,
            (sheet_columns() - column) * bits,
            cut.columns_apart * bits};
  }

  /* The block of a lane of the first packet, or of the panel's last column beyond that. */
  DEVICE int block_of(int lane) const {
    return quotient_of(top + row, cut.block_rows) * cut.blocks_across.value +
           quotient_of(LESSER(left + column + lane, p.columns - 1), cut.block_columns);
  }

  /* The same lane's block in packet c. */
  DEVICE int block_after(int first, int c) const { return first + c * cut.blocks_apart; }

  DEVICE destination destination_in(const matrices_at &m, const patched_view &v, int bits) const {
    extern __shared__ uint4 stage[];
    if (v.is_aligned) return {(char *)(address_in(m, bits, row, column) >> 3), v.step >> 3};
    return {(char *)stage + (row * cut.columns + column) * bits / 8,
            (cut.is_stacked ? cut.columns : cut.columns_apart) * bits / 8};
  }

  /* All threads call it, once they have put their packets. */
  DEVICE void finish_stores(const matrices_at &m, const patched_view &v, int bits) const {
    extern __shared__ uint4 stage[];
    if (v.is_aligned || sheet_columns() <= 0) return;
    __syncthreads();
    const staged_rows rows = {
        (const uint32_t *)stage, cut.columns * bits,        sheet_rows(),
        sheet_columns() * bits,  address_in(m, bits, 0, 0), m.stride[ROWS] * bits};
    rows.store(cut.chunks);
    if (cut.sheets > 1) __syncthreads();
  }
};

/* Calls act(format), as a constant if it is one of the TYPES, or else as the last of them. */
template <devbuf_type TYPE, devbuf_type... OTHERS, class Act>
static DEVICE void with_format(const devbuf_format &f, Act act) {
  if constexpr (sizeof...(OTHERS) == 0)
    act(TYPE == DEVBUF_NO_TYPE ? f : devbuf_format_of(TYPE));
  else if (f.scalar == TYPE)
    act(devbuf_format_of(TYPE));
  else
    with_format<OTHERS...>(f, act);
}

template <int WIDTH, class Act> static DEVICE void with_plain(const scaling_job &job, Act act) {
  if constexpr (WIDTH == 32)
    with_format<DEVBUF_F32>(job.plain.format, act);
  else
    with_format<DEVBUF_F16, DEVBUF_BF16>(job.plain.format, act);
}

/* ---- Scales ---- */

template <class Act> static DEVICE void with_scales(const scaling_job &job, Act act) {
  with_format<DEVBUF_UE8M0, DEVBUF_UE4M3, DEVBUF_F32, DEVBUF_NO_TYPE>(job.scales.format, act);
}

/* A swizzled position costs as much as a scale, so its parts are worked out once for the panel. */
struct scale_positions {
  int64_t parts[PANEL_BLOCKS + 1]; /* of the columns, and then of the rows */

  /* All threads call it, and then wait for each other. */
  DEVICE void list(const scaling_job &job, const panel &p) {
    const int across = job.panel[COLUMNS];
#pragma unroll 1
    for (int n = threadIdx.x; n < across + job.panel[ROWS]; n += BLOCK_THREADS)
      parts[n] =
          n < across ? position_of_column(&job, &p, n) : position_of_row(&job, &p, n - across);
  }

  /* Says whether the block exists, which it may not in a panel at the right edge. */
  DEVICE bool find(const patching &cut, const panel &p, int block, int64_t *position) const {
    const int across = cut.blocks_across.value;
    const int row = quotient_of(block, cut.blocks_across), column = block - row * across;
    *position = parts[column] + parts[across + row];
    return column * cut.block_columns.value < p.columns;
  }
};

/* ---- Quantising ---- */

using plain_packets = packet_words<4, PACKETS>;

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

/* Leaves each block's factor and its reciprocal. Says whether all that this thread met are
 * moderate.
 */
template <int WIDTH>
static DEVICE bool fit(const scaling_job &job, const patching &cut, const panel &p,
                       const scale_positions &positions, const uint32_t *maxima, float2 *factors) {
  const float global = global_of(&job, p.item), over_global = 1 / global;
  bool are_moderate = true;
  with_scales(job, [&](devbuf_format f) {
#pragma unroll 1
    for (int b = threadIdx.x; b < blocks_in(cut, p); b += BLOCK_THREADS) {
      uint32_t largest = maxima[b] >> (33 - WIDTH), code;
      with_plain<WIDTH>(job, [&](devbuf_format plain) { decode_lanes(plain, &largest, 1); });
      int64_t position;
      if (!positions.find(cut, p, b, &position)) continue;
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
      factors[b] = make_float2(factor, 1 / factor);
      are_moderate &= is_moderate(factor);
    }
  });
  return are_moderate;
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

static DEVICE uint32_t encode_quad(const value_coder &coder, uint32_t *quotients, uint32_t tops) {
  EACH_LANE(j, QUAD) quotients[j] = raised_magnitude_code(&coder, quotients[j]);
  return signed_codes(&coder, top_bytes(quotients), tops);
}

/* Calls act(encode) with the quickest way from a quad over moderate factors to its values. encode
 * takes the quad's floats, a word with their top bytes, and factor(j) for lane j. */
template <class Act> static DEVICE void with_encoder(const scaling_job &job, Act act) {
  const auto divide = [](uint32_t *lanes, auto factor) {
    EACH_LANE(j, QUAD) lanes[j] = quickly_scaled_down(lanes[j], factor(j).x, factor(j).y);
  };
#ifdef HAS_E4M3_VALUES
  /* The instruction keeps a NaN, so no quotient may overflow. None does under such scales. */
  if (job.values.format.scalar == DEVBUF_E4M3 && job.scales.format.exponent == 8 &&
      !job.global.data)
    return act([&](uint32_t *lanes, uint32_t, auto factor) {
      divide(lanes, factor);
      const auto pair = [&](int j) {
        return e4m3_codes(devbuf_bits_f32(lanes[j]), devbuf_bits_f32(lanes[j + 1]));
      };
      return __byte_perm(pair(0), pair(2), 0x5410);
    });
#endif
  if (job.values.format.scalar == DEVBUF_E2M1)
    return act([&](uint32_t *lanes, uint32_t tops, auto factor) {
      uint32_t codes = ((tops & 0x80808080) >> 4) - devbuf_f32_bits(0x1p23F);
      EACH_LANE(j, QUAD) codes += quick_e2m1_code(lanes[j], factor(j).x, factor(j).y) << 8 * j;
      return codes;
    });
  act([&](uint32_t *lanes, uint32_t tops, auto factor) {
    divide(lanes, factor);
    return encode_quad(job.coder, lanes, tops);
  });
}

/* For moderate factors. It leaves a byte for each value. */
template <int WIDTH, int QUADS, class Encode>
static DEVICE void quantize_quickly(devbuf_format plain, Encode encode,
                                    const patch<128 / WIDTH> &at, const plain_packets &from,
                                    const float2 *factors, uint32_t (&values)[PACKETS][QUADS]) {
  const auto convert = [&](int c, int q, auto factor) {
    const uint32_t *words = from.at[c];
    uint32_t lanes[QUAD];
    decode_quad<WIDTH>(plain, words, q, lanes);
    const uint32_t tops =
        WIDTH == 32 ? top_bytes(words) : __byte_perm(words[2 * q], words[2 * q + 1], 0x7531);
    values[c][q] = encode(lanes, tops, factor);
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
  __shared__ scale_positions positions;
  __shared__ uint32_t maxima[BLOCK_ROOM];
  __shared__ float2 factors[BLOCK_ROOM];
  const scaling_job &job = in_place(arguments).job;
  const patching &cut = in_place(arguments).cut;

  /* A job that only measures goes backwards, so that the next one starts with what is in cache. */
  const int n = cut.first_panel + blockIdx.x;
  const panel p = panel_at(&job, job.encodes ? n : job.panels - 1 - n);
  plain_packets held;
  const auto fetch = [&](const patch<N> &at) {
    held.load(at.places_in(job.plain, cut.plain, WIDTH), cut.plain.is_aligned);
  };

  const int last = job.fits ? cut.sheets - 1 : 0;
  int sheet = last;
  do {
    const patch<N> at(cut, p, sheet);
    fetch(at);
    if (sheet == last) {
      positions.list(job, p);
      static_assert(PANEL_BLOCKS == 4 * BLOCK_THREADS);
      EACH_LANE(k, 4) maxima[threadIdx.x + k * BLOCK_THREADS] = 0;
      __syncthreads();
    }
    if (job.fits) measure<WIDTH>(at, held, maxima);
  } while (sheet--);
  if (job.fits) __syncthreads();

  const bool is_quick = fit<WIDTH>(job, cut, p, positions, maxima, factors);
  if (!job.encodes) return;
  const bool are_quick = !__syncthreads_or(!is_quick);

  for (sheet = 0;; fetch(patch<N>(cut, p, sheet))) {
    const patch<N> at(cut, p, sheet);
    const int bits = job.values.format.bits;
    if (at.packets) {
      uint32_t values[PACKETS][N / QUAD];
      if (are_quick)
        with_plain<WIDTH>(job, [&](devbuf_format plain) {
          with_encoder(job, [&](auto encode) {
            quantize_quickly<WIDTH>(plain, encode, at, held, factors, values);
          });
        });
      else
        quantize_slowly<WIDTH>(job, at, held, factors, values);
      bits == 8   ? put_values<8>(job, at, values)
      : bits == 6 ? put_values<6>(job, at, values)
                  : put_values<4>(job, at, values);
    }
    at.finish_stores(job.values, cut.values, bits);
    if (++sheet == cut.sheets) return;
  }
}

/* ---- Dequantising ---- */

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

/* ---- The launch ---- */

/* Stacked packets make the best use of narrow panels, and suit blocks that run down the columns. In
 * a long block, packets of one row share a maximum. */
static bool should_stack(const scaling_job &job, int64_t rows, bool by_lane) {
  const bool shares_blocks = job.panel[ROWS] == 1 || job.block[ROWS] % PACKETS == 0;
  if (by_lane) return shares_blocks;
  if (round_up(rows, PACKETS) - rows > rows / 8) return false;
  return job.block[ROWS] > 1 ? shares_blocks : !job.fits || job.block[COLUMNS] < 512;
}

template <int N>
static patched_view patched(const scaling_job &job, const patching &cut, const matrices_at &m) {
  const int bits = m.format.bits;
  const bool steps_by_packets = m.stride[ROWS] % N == 0 && m.stride[ITEMS] % N == 0 &&
                                job.extent[COLUMNS] % N == 0 &&
                                (job.panels_across.value == 1 || job.sides[COLUMNS] % N == 0);
  return {(cut.is_stacked ? m.stride[ROWS] : cut.columns_apart) * bits,
          bits != 6 && steps_by_packets &&
              is_aligned<N>((uint64_t)m.data * 8 + m.offset * bits, bits)};
}

template <int N> static patching patching_of(const scaling_job &job) {
  const int rows = job.sides[ROWS], columns = job.sides[COLUMNS];
  const bool is_one_wide = job.panel[COLUMNS] == 1;
  patching cut = {};
  cut.by_lane = !is_one_wide && job.block[COLUMNS] % N != 0;
  cut.is_stacked = should_stack(job, rows, cut.by_lane);
  cut.packets = cut.by_lane && !cut.is_stacked ? 1 : PACKETS;

  /* Packets of one row lie whole blocks apart. */
  const int in_row = cut.is_stacked ? 1 : cut.packets;
  const int64_t unit = in_row == 1 || is_one_wide ? N : job.block[COLUMNS];
  const int64_t sheets_across = ceil_div(columns, BLOCK_THREADS * N / unit * unit * in_row);
  const int width = (int)round_up(ceil_div(columns, sheets_across * in_row), unit);
  if (in_row > 1) {
    cut.columns_apart = width;
    cut.blocks_apart = is_one_wide ? 0 : (int)(width / job.block[COLUMNS]);
  } else if (job.block[ROWS] == 1 && !cut.by_lane) {
    cut.blocks_apart = job.panel[COLUMNS];
  }
  cut.rows = BLOCK_THREADS / (width / N) * (cut.is_stacked ? PACKETS : 1);
  cut.columns = width * in_row;
  cut.sheets_across = small_divisor_of(ceil_div(columns, cut.columns));
  cut.sheets = (int)(ceil_div(rows, cut.rows) * cut.sheets_across.value);
  cut.width = small_divisor_of(width);
  cut.threads_across = small_divisor_of(width / N);
  cut.blocks_across = small_divisor_of(job.panel[COLUMNS]);
  cut.block_rows = small_divisor_of(job.block[ROWS]);
  cut.block_columns = small_divisor_of(job.block[COLUMNS]);
  cut.plain = patched<N>(job, cut, job.plain);
  cut.values = patched<N>(job, cut, job.values);
  return cut;
}

template <int WIDTH> static devbuf_status launch_scaling(queue *q, const scaling_job &job) {
  patching cut = patching_of<128 / WIDTH>(job);
  const int row_bits = cut.columns * (job.decodes ? WIDTH : job.values.format.bits);
  const bool stages = job.decodes ? !cut.plain.is_aligned : job.encodes && !cut.values.is_aligned;
  const int stage_bytes = stages ? cut.rows * row_bits / 8 + sizeof(uint4) : 0;
  cut.chunks = small_divisor_of(ceil_div(row_bits, staged_rows::CHUNK));
  for (int64_t first = 0; first < job.panels; first += MAX_BLOCKS) {
    cut.first_panel = (int)first;
    TRY(launch_with_shared(q, job.decodes ? dequantizing_kernel<WIDTH> : quantizing_kernel<WIDTH>,
                           job.panels - first, BLOCK_THREADS, stage_bytes, {job, cut}));
  }
  return DEVBUF_OK;
}

devbuf_status gpu_scaling(queue *q, const scaling_job *job) {
  return job->plain.format.bits == 32 ? launch_scaling<32>(q, *job) : launch_scaling<16>(q, *job);
}
