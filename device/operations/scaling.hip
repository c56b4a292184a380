/* Quantising and dequantising. A block of threads takes a panel, in three stages:
 *
 *   measure   each thread reads its patches, and raises the maxima of their blocks
 *   fit       one thread for each block finds the scale, and shares the factor
 *   convert   each thread takes its patches again, from the last, which it still holds
 *
 * A patch is four packets: one under another if it can be, and else from the same row. */
#include "walkers/packet.h"

#include "element/scaling.h"

enum { PACKETS = 4 };

/* How the patches lie in one view. Strides count bits. */
struct patched_view {
  int64_t row, column, packet;
  int gap;         /* `packet` in lanes */
  bool is_aligned; /* every whole packet is */
};

/* How a panel is cut into patches. */
struct patching {
  int packets;                   /* in use */
  int rows_apart, columns_apart; /* from one packet to the next */
  int blocks_apart;              /* likewise; 0 if they share their blocks */
  bool by_lane;                  /* a packet may cross blocks */
  int count, blocks;             /* in a panel */
  divisor across, blocks_across; /* the same in one of its rows */
  divisor block_rows, block_columns;
  patched_view plain, values;
};

struct scaling_arguments {
  scaling_job job;
  patching cut;
};

static DEVICE int quotient_of(int n, const divisor &d) {
  return (int)(__umulhi(2U * n, (uint32_t)(d.magic >> 32) + 1) >> d.shift);
}

template <int WIDTH> struct patch {
  static constexpr int N = 128 / WIDTH, LANES = N * PACKETS;
  using held = fetched<WIDTH, N, PACKETS>;
  const patching &cut;
  int rows, columns; /* of the panel */
  int row, column;

  DEVICE void move_to(int n) {
    const int down = quotient_of(n, cut.across);
    row = cut.rows_apart ? down * PACKETS : down;
    column = (n - down * (int)cut.across.value) * N;
  }

  /* ---- Memory ---- */

  DEVICE bool is_quick(const patched_view &v) const {
    return v.is_aligned && row + (PACKETS - 1) * cut.rows_apart < rows &&
           column + (PACKETS - 1) * cut.columns_apart + N <= columns;
  }
  DEVICE uint64_t address_in(const patched_view &v, uint64_t corner) const {
    return corner + (uint32_t)row * v.row + (uint32_t)column * v.column;
  }
  template <int BITS>
  static DEVICE auto &packet_at(const patched_view &v, uint64_t address, int c) {
    return *global_pointer<typename packet_of<N, BITS>::fragment>((address >> 3) +
                                                                  c * (v.packet >> 3));
  }

  /* The valid lanes at an edge. `whole` stays set if no packet is valid only in part. */
  DEVICE uint32_t valid_lanes(bool *whole) const {
    uint32_t valid = 0;
    EACH_LANE(c, PACKETS) {
      const int left = columns - column - c * cut.columns_apart;
      if (c >= cut.packets || row + c * cut.rows_apart >= rows || left <= 0) continue;
      valid |= ALL_LANES<N> >> (N - LESSER(left, N)) << c * N;
      *whole &= left >= N;
    }
    return valid;
  }

  template <int MAX_BITS>
  DEVICE held fetch(const patched_view &v, uint64_t corner, int bits) const {
    const uint64_t address = address_in(v, corner);
    held got;
    if (is_quick(v)) {
      with_width<MAX_BITS, true>(got.bits = bits, [&](auto width) {
        EACH_LANE(c, PACKETS) {
          const auto units = packet_at<width>(v, address, c);
          EACH_LANE(k, (packet_of<N, width>::UNITS)) got.words[c].at[k] = units.at[k];
        }
      });
      return got;
    }
    bool whole = v.gap % N == 0;
    const uint32_t valid = valid_lanes(&whole);
    got.fetch(address, v.column, v.gap, bits, whole, valid);
    return got;
  }

  template <int MAX_BITS>
  DEVICE void store(const patched_view &v, uint64_t corner, int bits, uint32_t *codes) const {
    const uint64_t address = address_in(v, corner);
    if (is_quick(v)) {
      with_width<MAX_BITS, true>(bits, [&](auto width) {
        EACH_LANE(c, PACKETS)
          packet_at<width>(v, address, c) = packet_of<N, width>::pack(codes + c * N);
      });
      return;
    }
    bool whole = v.gap % N == 0;
    const uint32_t valid = valid_lanes(&whole);
    store_packets<MAX_BITS, N, PACKETS>(address, v.column, v.gap, bits, whole, valid, codes);
  }

  /* ---- Blocks ---- */

  /* Calls act(block, first, step, count) for each set of lanes that share a block. Lanes that are
   * not valid get some block of the panel. */
  template <class Act> DEVICE void by_blocks(Act act) const {
    const int row_start = quotient_of(row, cut.block_rows) * (int)cut.blocks_across.value;
    const auto block_at = [&](int lane, int c) {
      const int block = row_start + quotient_of(column + lane, cut.block_columns);
      return LESSER(block + c * cut.blocks_apart, cut.blocks - 1);
    };
    if (cut.by_lane)
      EACH_LANE(j, N) act(block_at(j, 0), j, N, int_constant<PACKETS>());
    else if (cut.blocks_apart)
      EACH_LANE(c, PACKETS) act(block_at(0, c), c * N, 1, int_constant<N>());
    else
      act(block_at(0, 0), 0, 1, int_constant<LANES>());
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

/* The code of lane j, in the top bits. */
template <int WIDTH>
static DEVICE uint32_t raised_code(const typename patch<WIDTH>::held &from, int j) {
  const uint32_t word = from.words[j / patch<WIDTH>::N].at[j % patch<WIDTH>::N * WIDTH / 32];
  return WIDTH == 32 || j % 2 ? word : word << 16;
}

/* ---- The stages ---- */

/* Codes order as their magnitudes do, so only a block's largest is decoded. */
template <int WIDTH>
static DEVICE void measure(const patch<WIDTH> &at, const typename patch<WIDTH>::held &from,
                           uint32_t *maxima) {
  at.by_blocks([&](int block, int first, int step, auto count) {
    uint32_t doubled = 0;
    EACH_LANE(k, count) doubled = GREATER(doubled, raised_code<WIDTH>(from, first + k * step) * 2);
    atomicMax(&maxima[block], doubled >> (33 - WIDTH));
  });
}

/* Leaves each block's factor, and its reciprocal if that may stand in for a division, or else 0. */
template <int WIDTH, bool DECODES>
static DEVICE void fit(const scaling_job &job, const patching &cut, const panel &p,
                       const uint32_t *maxima, float2 *factors) {
  const bool fits = !DECODES && job.fits;
  const float global = global_of(&job, p.item);
  with_format<DEVBUF_UE8M0, DEVBUF_UE4M3, DEVBUF_F32, DEVBUF_NO_TYPE>(
      job.scales.format, [&](devbuf_format f) {
#pragma unroll 1
        for (int b = threadIdx.x; b < cut.blocks; b += BLOCK_THREADS) {
          const int row = quotient_of(b, cut.blocks_across), column = b - row * job.panel[COLUMNS];
          uint32_t largest = fits ? maxima[b] : 0;
          with_plain<WIDTH>(job, [&](devbuf_format plain) { decode_lanes(plain, &largest, 1); });
          float factor = 1;
          if (row * (int)job.block[ROWS] < p.rows && column * (int)job.block[COLUMNS] < p.columns) {
            const int64_t position = position_of_scale(&job, &p, row, column);
            factor = fits ? store_scale(&job, f, position, largest, global)
                          : load_scale(&job, f, position, global);
          }
          factors[b] = make_float2(factor, !DECODES && is_moderate(factor) ? 1 / factor : 0);
        }
      });
}

template <int WIDTH>
static DEVICE void quantize(const scaling_job &job, const patch<WIDTH> &at,
                            const typename patch<WIDTH>::held &from, const float2 *factors,
                            uint32_t *lanes) {
  with_plain<WIDTH>(job, [&](devbuf_format f) {
    EACH_LANE(j, at.LANES) lanes[j] = raised_code<WIDTH>(from, j) >> (32 - WIDTH);
    decode_lanes(f, lanes, at.LANES);
  });
  at.by_blocks([&](int block, int first, int step, auto count) {
    const float2 f = factors[block];
    uint32_t *own = lanes + first;
    if (f.y > 0)
      EACH_LANE(k, count) own[k * step] = quickly_scaled_down(own[k * step], f.x, f.y, job.largest);
    else
      EACH_LANE(k, count) own[k * step] = scaled_down(own[k * step], f.x, job.largest);
  });
  encode_values(job.values.format, lanes, at.LANES);
}

template <int WIDTH>
static DEVICE void dequantize(const scaling_job &job, const patch<WIDTH> &at,
                              const typename patch<WIDTH>::held &from, const float2 *factors,
                              uint32_t *lanes) {
  from.unpack(lanes);
  decode_lanes(job.values.format, lanes, at.LANES);
  at.by_blocks([&](int block, int first, int step, auto count) {
    const float factor = factors[block].x;
    EACH_LANE(k, count) lanes[first + k * step] = scaled_up(lanes[first + k * step], factor);
    /* AMD's compiler would merge the last stores of the ways, through a pointer to scratch memory.
     */
    unhoisted(count);
  });
  with_plain<WIDTH>(job, [&](devbuf_format f) { encode_lanes(f, lanes, at.LANES, false); });
}

static DEVICE uint64_t address_of(const scaling_job &job, const matrices_at &m, const panel &p) {
  return (uint64_t)m.data * 8 + corner_of(&job, &m, &p) * m.format.bits;
}

template <int WIDTH, bool DECODES>
static __global__ BOUNDS(DECODES ? 4 : 3) void scaling_kernel(const scaling_arguments arguments) {
  __shared__ uint32_t maxima[DECODES ? 1 : PANEL_BLOCKS];
  __shared__ float2 factors[PANEL_BLOCKS];
  const scaling_job &job = in_place(arguments).job;
  const patching &cut = in_place(arguments).cut;
  const bool measures = !DECODES && job.fits;
  for (int64_t n = blockIdx.x; n < job.panels; n += gridDim.x) {
    const panel p = panel_at(&job, n);
    const uint64_t plain = address_of(job, job.plain, p), values = address_of(job, job.values, p);
    patch<WIDTH> at = {cut, p.rows, p.columns};
    const auto fetch = [&](int k) {
      at.move_to(k);
      return DECODES ? at.template fetch<8>(cut.values, values, job.values.format.bits)
                     : at.template fetch<WIDTH>(cut.plain, plain, WIDTH);
    };
    int k = threadIdx.x;
    auto held = fetch(k);
    for (int b = threadIdx.x; measures && b < cut.blocks; b += BLOCK_THREADS) maxima[b] = 0;
    __syncthreads();

    if (measures) {
      while (k + BLOCK_THREADS < cut.count) {
        const patch<WIDTH> former = at;
        const auto arrived = held;
        held = fetch(k += BLOCK_THREADS); /* first, so that two patches are on their way */
        measure(former, arrived, maxima);
      }
      if (k < cut.count) measure(at, held, maxima);
      __syncthreads();
    }

    fit<WIDTH, DECODES>(job, cut, p, maxima, factors);
    __syncthreads();

    while ((DECODES || job.encodes) && k < cut.count) {
      uint32_t lanes[patch<WIDTH>::LANES];
      if constexpr (DECODES) {
        dequantize(job, at, held, factors, lanes);
        at.template store<WIDTH>(cut.plain, plain, WIDTH, lanes);
      } else {
        quantize(job, at, held, factors, lanes);
        at.template store<8>(cut.values, values, job.values.format.bits, lanes);
      }
      k += measures ? -BLOCK_THREADS : BLOCK_THREADS;
      if (k < 0 || k >= cut.count) break;
      held = fetch(k);
    }
  }
}

/* ---- The launch ---- */

/* The gap between packets must be a number of lanes that an int holds with ease. */
static bool can_stack(const matrices_at &m) {
  return !m.data || (m.stride[COLUMNS] == 1 && llabs(m.stride[ROWS]) < 1 << 24);
}

/* Stacked packets make the best use of narrow panels, and suit blocks that run down the columns. In
 * a long block, packets of one row share a maximum. */
static bool should_stack(const scaling_job &job, int64_t rows, bool by_lane) {
  const bool shares_blocks = job.panel[ROWS] == 1 || job.block[ROWS] % PACKETS == 0;
  if (!can_stack(job.plain) || !can_stack(job.values)) return false;
  if (by_lane) return shares_blocks;
  if (round_up(rows, PACKETS) - rows > rows / 8) return false;
  return job.block[ROWS] > 1 ? shares_blocks : job.block[COLUMNS] < 512;
}

template <int N>
static patched_view patched(const scaling_job &job, const patching &cut, const matrices_at &m) {
  const int bits = m.format.bits, gap = (int)(cut.rows_apart ? m.stride[ROWS] : cut.columns_apart);
  const bool steps_by_packets =
      m.stride[COLUMNS] == 1 && m.stride[ROWS] % N == 0 && m.stride[ITEMS] % N == 0 &&
      (job.panels_across.value == 1 || job.panel[COLUMNS] * job.block[COLUMNS] % N == 0);
  return {m.stride[ROWS] * bits, m.stride[COLUMNS] * bits, gap * m.stride[COLUMNS] * bits, gap,
          cut.packets == PACKETS && steps_by_packets &&
              is_aligned<N>((uint64_t)m.data * 8 + m.offset * bits, bits)};
}

template <int N> static patching patching_of(const scaling_job &job) {
  const int64_t rows = LESSER(job.panel[ROWS] * job.block[ROWS], job.extent[ROWS]);
  const int64_t columns = LESSER(job.panel[COLUMNS] * job.block[COLUMNS], job.extent[COLUMNS]);
  const bool is_one_wide = job.panel[COLUMNS] == 1;
  patching cut = {PACKETS};
  cut.by_lane = !is_one_wide && job.block[COLUMNS] % N != 0;
  int64_t width = columns; /* of where the first packets lie */
  if (should_stack(job, rows, cut.by_lane)) {
    cut.rows_apart = 1;
    cut.blocks_apart = job.block[ROWS] == 1 && !cut.by_lane ? job.panel[COLUMNS] : 0;
  } else if (cut.by_lane) {
    cut.packets = 1;
  } else {
    width = round_up(ceil_div(columns, PACKETS), is_one_wide ? N : job.block[COLUMNS]);
    cut.columns_apart = (int)width;
    cut.blocks_apart = (int)(is_one_wide ? 0 : width / job.block[COLUMNS]);
  }
  cut.across = divisor_of(ceil_div(width, N));
  cut.count = (int)(cut.across.value * (cut.rows_apart ? ceil_div(rows, PACKETS) : rows));
  cut.blocks = job.panel[ROWS] * job.panel[COLUMNS];
  cut.blocks_across = divisor_of(job.panel[COLUMNS]);
  cut.block_rows = divisor_of(job.block[ROWS]);
  cut.block_columns = divisor_of(job.block[COLUMNS]);
  cut.plain = patched<N>(job, cut, job.plain);
  cut.values = patched<N>(job, cut, job.values);
  return cut;
}

template <int WIDTH> static devbuf_status launch_scaling(queue *q, const scaling_job &job) {
  return launch(q, job.decodes ? scaling_kernel<WIDTH, true> : scaling_kernel<WIDTH, false>,
                job.panels, BLOCK_THREADS, {job, patching_of<patch<WIDTH>::N>(job)});
}

devbuf_status gpu_scaling(queue *q, const scaling_job *job) {
  return job->plain.format.bits == 32 ? launch_scaling<32>(q, *job) : launch_scaling<16>(q, *job);
}
