/* The operations that fill. Their kernels are spread over three files, which compile side by side.
 */
#ifndef DEVICE_OPERATIONS_FILL_H
#define DEVICE_OPERATIONS_FILL_H

#include "draw.h"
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
                       PACKETS =
                           !TYPE && DRAW == 32 && WIDTH == 16 ? 1 : operation<WIDTH, 1>::PACKETS,
                       RESIDENT =
                           BASE == DEVBUF_BASE_NORMAL || (BASE == ANY_BASE && WIDTH == 8) ? 3 : 4;
  sampler s;

  explicit Fill(const fill_job &job) : painter<WIDTH>(job), s(job.recipe.sampler) {}
  DEVICE int bits(int) const { return TYPE ? WIDTH : s.format.bits; }

  template <int N, class Lane> DEVICE void sample(Lane *draws) const {
    sampler known = s;
    known.draw_bits = DRAW;
    if (BASE != ANY_BASE) known.base = BASE, known.quantum = 0, known.in_range = true;
    __builtin_assume(known.format.bits <= WIDTH);
    if (TYPE) known.format = devbuf_format_of(TYPE);
    if constexpr (DRAW == 64)
      sample_wide_lanes(&known, draws, N);
    else
      sample_lanes(&known, draws, N);
  }

  template <class Lane, int N, class Indices>
  DEVICE void apply(int, Lane (&codes)[1][N], Indices indices, uint32_t valid) const {
    if (BASE != ANY_BASE || s.draw_bits) {
      draw_lanes<DRAW, N>(s, indices, valid, codes[0]);
      sample<N>(codes[0]);
    } else if (s.code[0] == s.code[1]) {
      EACH_LANE(j, N) codes[0][j] = (Lane)s.code[0];
    } else {
      EACH_LANE(j, N) codes[0][j] = (Lane)(indices[j] & 1 ? s.code[1] : s.code[0]);
    }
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
           : s.draw_bits > 16  ? run(Fill<16, ANY, 32>(job))
           : s.base == INTEGER ? run(Fill<16, hot, 16, INTEGER>(job))
                               : run(Fill<16, hot, 16>(job));
  };
  if (s.wide) return run(Fill<64, ANY, 64>(job));
  if (type == DEVBUF_F32) return run(Fill<32, DEVBUF_F32, 32>(job));
  if (type == DEVBUF_F16) return run_16_bits(type_constant<DEVBUF_F16>());
  if (type == DEVBUF_BF16) return run_16_bits(type_constant<DEVBUF_BF16>());
  if (uniform && type == DEVBUF_E4M3) return run(Fill<8, DEVBUF_E4M3, 16, UNIFORM>(job));
  if (uniform && type == DEVBUF_E5M2) return run(Fill<8, DEVBUF_E5M2, 16, UNIFORM>(job));
  if (s.format.bits == 32) return run(Fill<32, ANY, 32>(job));
  if (s.draw_bits == 32) return run(Fill<16, ANY, 32>(job));
  if (s.format.bits == 16) return run(Fill<16, DEVBUF_S16, 16>(job)); /* u16 has the same bits */
  return uniform ? run(Fill<8, ANY, 16, UNIFORM>(job)) : run(Fill<8, ANY, 16>(job));
}

devbuf_status fill_runs(queue *q, const fill_job &job);

/* For draws that run along axis `across` of the plan. */
devbuf_status fill_columns(queue *q, const fill_job &job, int across);

#endif
