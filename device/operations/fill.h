/* The operations that fill. Their kernels are spread over three files, which compile side by side.
 */
#ifndef DEVICE_OPERATIONS_FILL_H
#define DEVICE_OPERATIONS_FILL_H

#include "draw.h"
#include "overlay.h"
#include "walkers/words.h"

/* A fill paints its buffer's margins in the same launch. */
template <int WIDTH> struct painter : operation<WIDTH, 1> {
  static constexpr bool WRITES = true, INDEXED = true;
  int zones;
  zone margins[FILL_ZONES];

  explicit painter(const fill_job &job) : operation<WIDTH, 1>(job.space.points), zones(job.zones) {
    memcpy(margins, job.zone, zones * sizeof *margins);
  }
  DEVICE int start() const {
#pragma unroll 1
    for (int z = 0; z < zones; z++) paint_zone(margins[z]);
    return 0;
  }
};

/* A base distribution or a constant, with nothing on top, from draws of DRAW bits. The commonest
 * bases have kernels of their own, which take no quantum and no value out of range. */
constexpr devbuf_base ANY_BASE = DEVBUF_BASE_POISON;
template <int WIDTH, devbuf_type TYPE, int DRAW, devbuf_base BASE = ANY_BASE>
struct Fill : painter<WIDTH> {
  static constexpr int DRAW_BITS = DRAW,
                       PACKETS = TYPE || DRAW != 32 || WIDTH != 16 ? operation<WIDTH, 1>::PACKETS
                                 : BASE == ANY_BASE                ? 1
                                                                   : 2,
                       RESIDENT =
                           BASE == DEVBUF_BASE_NORMAL || (BASE == ANY_BASE && WIDTH == 8) ? 3 : 4;
  sampler s;

  explicit Fill(const fill_job &job) : painter<WIDTH>(job), s(job.recipe.sampler) {}
  DEVICE int bits(int) const { return TYPE ? WIDTH : s.format.bits; }

  template <int N, class Lane, class Indices> DEVICE void sample(Lane *draws, Indices) const {
    sampler known = s;
    known.draw_bits = DRAW;
    if (BASE != ANY_BASE) known.base = BASE, known.quantum = 0, known.in_range = true;
    __builtin_assume(known.format.bits <= WIDTH);
    if (TYPE) known.format = devbuf_format_of(TYPE);
    if (!TYPE && BASE == DEVBUF_BASE_NORMAL) { /* any tiny float, and none with a loop of its own */
      known.format.scalar = DEVBUF_NO_TYPE;
      __builtin_assume(known.format.bits <= 8 && known.format.sign != 0);
      __builtin_assume(known.format.exponent > 0 && known.format.exponent < 8);
    }
    if constexpr (DRAW == 64)
      sample_wide_lanes(&known, draws, N);
    else
      sample_lanes(&known, draws, N);
  }

  template <class Lane, int N, class Indices>
  DEVICE void apply(int, Lane (&codes)[1][N], Indices indices, uint32_t valid) const {
    if (BASE != ANY_BASE || s.draw_bits) {
      draw_lanes<DRAW, N>(s, indices, valid, codes[0]);
      sample<N>(codes[0], indices);
    } else if (s.code[0] == s.code[1]) {
      EACH_LANE(j, N) codes[0][j] = (Lane)s.code[0];
    } else {
      EACH_LANE(j, N) codes[0][j] = (Lane)(indices[j] & 1 ? s.code[1] : s.code[0]);
    }
  }
};

/* The same with any overlay. A check for one would slow the others down. Unless FULL, the codes may
 * be narrower than WIDTH. */
template <int WIDTH, int DRAW, bool FULL = false>
struct Overlaid : Fill<WIDTH, DEVBUF_NO_TYPE, DRAW> {
  using Base = Fill<WIDTH, DEVBUF_NO_TYPE, DRAW>;
  static constexpr int RESIDENT = WIDTH == 16 && FULL ? 3 : Base::RESIDENT;
  overlay over;

  explicit Overlaid(const fill_job &job) : Base(job), over(job.overlay) {}
  DEVICE int bits(int v) const { return FULL ? WIDTH : Base::bits(v); }

  template <int N, class Lane, class Indices>
  DEVICE void lay_over(Lane *codes, Indices indices) const {
    if (over.active) overlay_lanes<N>(over, this->s.format, mark_lanes<N>(over, indices), codes);
  }
  template <int N, class Lane, class Indices>
  DEVICE void sample(Lane *draws, Indices indices) const {
    Base::template sample<N>(draws, indices);
    lay_over<N>(draws, indices);
  }
  template <class Lane, int N, class Indices>
  DEVICE void apply(int state, Lane (&codes)[1][N], Indices indices, uint32_t valid) const {
    Base::apply(state, codes, indices, valid);
    lay_over<N>(codes[0], indices);
  }
};

/* Returns run(op), with the most special Fill that suits the sampler. A packet takes one Philox
 * block, which stretches to twice its bits and no more. */
template <class Run> static devbuf_status with_fill(const fill_job &job, Run run) {
  constexpr devbuf_type ANY = DEVBUF_NO_TYPE;
  constexpr devbuf_base UNIFORM = DEVBUF_BASE_UNIFORM, NORMAL = DEVBUF_BASE_NORMAL,
                        INTEGER = DEVBUF_BASE_INTEGER;
  const sampler &s = job.recipe.sampler;
  const devbuf_type type = s.format.scalar;
  const bool uniform = s.base == UNIFORM && s.quantum == 0,
             normal = s.base == NORMAL && s.in_range && s.quantum == 0;
  const auto run_16_bits = [&](auto hot) {
    return uniform             ? run(Fill<16, hot, 16, UNIFORM>(job))
           : normal            ? run(Fill<16, hot, 32, NORMAL>(job))
           : s.draw_bits > 16  ? run(Overlaid<16, 32>(job))
           : s.base == INTEGER ? run(Fill<16, hot, 16, INTEGER>(job))
                               : run(Fill<16, hot, 16>(job));
  };
  if (job.overlay.active)
    return s.wide                ? run(Overlaid<64, 64>(job))
           : s.format.bits == 32 ? run(Overlaid<32, 32, true>(job))
           : s.draw_bits == 32   ? run(Overlaid<16, 32>(job))
           : s.format.bits == 16 ? run(Overlaid<16, 16, true>(job))
                                 : run(Overlaid<8, 16>(job));
  if (s.wide) return run(Fill<64, ANY, 64>(job));
  if (type == DEVBUF_F32) return run(Fill<32, DEVBUF_F32, 32>(job));
  if (type == DEVBUF_F16) return run_16_bits(type_constant<DEVBUF_F16>());
  if (type == DEVBUF_BF16) return run_16_bits(type_constant<DEVBUF_BF16>());
  if (uniform && type == DEVBUF_E4M3) return run(Fill<8, DEVBUF_E4M3, 16, UNIFORM>(job));
  if (uniform && type == DEVBUF_E5M2) return run(Fill<8, DEVBUF_E5M2, 16, UNIFORM>(job));
  if (s.format.bits == 32) return run(Fill<32, ANY, 32>(job));
  if (normal && s.format.bits <= 8) return run(Fill<16, ANY, 32, NORMAL>(job));
  if (s.draw_bits == 32) return run(Overlaid<16, 32>(job));
  if (s.format.bits == 16) return run(Fill<16, DEVBUF_S16, 16>(job)); /* u16 has the same bits */
  return uniform ? run(Fill<8, ANY, 16, UNIFORM>(job)) : run(Fill<8, ANY, 16>(job));
}

devbuf_status fill_runs(queue *q, const fill_job &job);

/* For draws that run along axis `across` of the plan. */
devbuf_status fill_columns(queue *q, const fill_job &job, int across);

#endif
