/* The ways in which a GPU runs a chain. Each is a struct with:
 *   SIDE_BY_SIDE                 whether a thread's lanes are neighbours, or lie apart
 *   BAND                         the most rows of a tile to have in hand, or 0 for all
 *   bytes_for(job)               the shared memory that it wants for each line in hand, its `slot`
 *   prepare(slot, line)          called by one thread, before any other call for that line
 *   foresee(slot, place)         asks for memory that will soon be read
 *   run(slot, at, x, n)          computes lanes; their errors may be left unsettled
 *   settle(x, n)                 makes up for that
 *   meet(slot, row, at, x, got)  runs the chain, and then does as meet_output
 */
#ifndef DEVICE_OPERATIONS_REFERENCE_CHAINS_H
#define DEVICE_OPERATIONS_REFERENCE_CHAINS_H

#include "runtime/gpu.h"

#include "element/reference/reference.h"

/* Runs every chain. Lanes lie apart, so that neighbouring threads read neighbouring doubles. */
struct any_chain {
  static constexpr bool SIDE_BY_SIDE = false;
  static constexpr int BAND = 0;
  const reference_job &job;

  static int bytes_for(const reference_job &) { return 0; }
  DEVICE any_chain(const reference_job &of, void *) : job(of) {}
  DEVICE void prepare(int, int64_t) const {}
  DEVICE void foresee(int, int64_t) const {}
  DEVICE void run(int, lane_places at, estimates *x, int n) const {
    run_chain(&job.chain, &job.lines, at, x, n);
  }
  DEVICE void settle(estimates *, int) const {}
  DEVICE void meet(int slot, int64_t row, lane_places at, estimates *x, double *got) const {
    run(slot, at, x, CHAIN_LANES);
    meet_output(&job, row, at, x, got, CHAIN_LANES);
  }
};

/* Most of the work on a large tensor is in light chains. Those calculate, take exponentials and
 * mask, and their further operands are exact floats or values that a whole line shares. They need
 * few registers, and what depends only on the line is worked out once.
 *
 * Only the first source or a rounding can bring in a deviation. Without DEVIATES there is none,
 * and no mask either, whose mere presence makes every step copy its registers. */
template <bool DEVIATES> struct light_chain {
  static constexpr bool SIDE_BY_SIDE = !DEVIATES;
  static constexpr int BAND = 64;

  /* A source as one line sees it. */
  struct alignas(16) operand {
    union {
      uint64_t address; /* of the line's first element */
      double value;     /* if all have the same */
    };
    double drift;
  };

  const reference_job &job;
  operand *operands;

  static bool has_lanes(const source &s) {
    const devbuf_type type = s.format.scalar;
    return s.data && s.along &&
           (type == DEVBUF_BF16 || type == DEVBUF_F16 || type == DEVBUF_F32 || type == DEVBUF_F64);
  }

  static bool has_exact_lanes(const source &s) { return has_lanes(s) && !s.plane; }

  static bool takes(const chain &c, const chain_step &s) {
    const bool shared = s.other >= 0 && !c.source[s.other].along;
    if (s.holds[0] || (s.holds[1] && !shared)) return false;
    if (is_arithmetic(&s) && s.precision.unit > 0)
      return s.other < 0 ? s.op == OP_MULTIPLY : shared || has_exact_lanes(c.source[s.other]);
    if (s.op == OP_WHERE) return DEVIATES && shared && has_exact_lanes(c.source[s.third]);
    return is_light_unary(s.op) || (s.op == OP_ROUNDED && s.rounds && DEVIATES);
  }

  static bool suits(const reference_job &job) {
    const chain &c = job.chain;
    bool light = job.lines.length >= CHAIN_LANES && has_lanes(c.source[0]) &&
                 (DEVIATES || !c.source[0].plane);
    for (int k = 0; k < c.steps; k++) light &= takes(c, c.step[k]);
    if (job.stage == STAGE_FOLD)
      return light && (DEVIATES || (job.fold.maximum ? job.fold.exact : !stores_terms(&job)));
    return light && has_lanes(job.judge.got) && !job.judge.partial && !job.judge.truncates;
  }

  /* The output comes after the chain's sources. */
  static int bytes_for(const reference_job &job) {
    return (job.chain.sources + 1) * (int)sizeof(operand);
  }

  DEVICE light_chain(const reference_job &of, void *room) : job(of), operands((operand *)room) {}

  DEVICE operand *operands_of(int slot) const { return operands + slot * (job.chain.sources + 1); }

  DEVICE uint64_t address_of(const source &s, int64_t line) const {
    return (uintptr_t)s.data + start_of_line(&job.lines, &s, line) * (s.format.bits / 8);
  }

  DEVICE void prepare(int slot, int64_t line) const {
    const chain &c = job.chain;
    operand *own = operands_of(slot);
    own[0].address = address_of(c.source[0], line);
    if (job.stage == STAGE_JUDGE) own[c.sources].address = address_of(job.judge.got, line);
    NOT_UNROLLED for (int k = 0; k < c.steps; k++) {
      const chain_step *s = &c.step[k];
      if (s->other < 0) continue;
      const source &from = c.source[s->other];
      if (s->op == OP_WHERE) own[s->third].address = address_of(c.source[s->third], line);
      if (from.along) {
        own[s->other].address = address_of(from, line);
        continue;
      }
      estimate one = load_estimate(&from, start_of_line(&job.lines, &from, line));
      if (s->holds[1]) one = held(&s->precision, one);
      own[s->other].value = one.value;
      own[s->other].drift = reach_of(one);
    }
  }

  static DEVICE uint64_t address_at(const source &s, const operand &o, int64_t place) {
    return o.address + place * s.along * (s.format.bits / 8);
  }

  DEVICE void foresee(int slot, int64_t place) const {
    if (!SIDE_BY_SIDE) return;
    const operand *own = operands_of(slot);
    prefetch(address_at(job.chain.source[0], own[0], place));
    if (job.stage == STAGE_JUDGE)
      prefetch(address_at(job.judge.got, own[job.chain.sources], place));
  }

  static DEVICE bool is_in_packets(uint64_t first, int64_t along, lane_places at) {
    return SIDE_BY_SIDE && at.count == CHAIN_LANES && along == 1 && first % sizeof(uint4) == 0;
  }

  template <devbuf_type TYPE, int BYTES> static DEVICE void unpack(uint4 packet, double *x) {
    const uint32_t words[4] = {packet.x, packet.y, packet.z, packet.w};
    EACH_LANE(j, (int)sizeof packet / BYTES) {
      const uint32_t *word = words + j * BYTES / 4;
      x[j] = value_of_code(TYPE, BYTES == 8   ? (uint64_t)word[1] << 32 | *word
                                 : BYTES == 4 ? *word
                                              : *word >> j % 2 * 16 & 0xFFFF);
    }
  }

  template <devbuf_type TYPE, int BYTES>
  static DEVICE void load_of_type(uint64_t line, int64_t along, lane_places at, double *x, int n) {
    constexpr int EACH = sizeof(uint4) / BYTES;
    const uint64_t first = line + at.first * along * BYTES;
    if (n == CHAIN_LANES && is_in_packets(first, along, at)) {
      EACH_LANE(k, CHAIN_LANES / EACH)
        unpack<TYPE, BYTES>(global_pointer<const uint4>(first)[k], x + k * EACH);
      return;
    }
    const char *lane = global_pointer<const char>(first);
    EACH_LANE(j, n) {
      x[j] = load_value(TYPE, lane, 0);
      if (j + 1 < at.count) lane += at.gap * along * BYTES;
    }
  }

  static DEVICE void load(const source &s, const operand &o, lane_places at, double *x, int n) {
    if (s.format.scalar == DEVBUF_BF16)
      load_of_type<DEVBUF_BF16, 2>(o.address, s.along, at, x, n);
    else if (s.format.scalar == DEVBUF_F16)
      load_of_type<DEVBUF_F16, 2>(o.address, s.along, at, x, n);
    else if (s.format.scalar == DEVBUF_F32)
      load_of_type<DEVBUF_F32, 4>(o.address, s.along, at, x, n);
    else
      load_of_type<DEVBUF_F64, 8>(o.address, s.along, at, x, n);
  }

  /* Adding -0 changes nothing, not even a zero's sign, so the compiler leaves that out. */
  static constexpr double NO_ERROR = -0.0;

  static DEVICE void drop_deviations(estimates *x, int n) {
    if (!DEVIATES)
      EACH_LANE(j, n) x->deviation[j] = NO_ERROR;
  }

  static DEVICE void load_first(const source &s, const operand &o, lane_places at, estimates *x,
                                int n) {
    if (DEVIATES && s.plane) {
      const int64_t bytes = s.plane * (int64_t)sizeof(double);
      load_of_type<DEVBUF_F64, 8>(o.address, s.along, at, x->value, n);
      load_of_type<DEVBUF_F64, 8>(o.address + bytes, s.along, at, x->deviation, n);
      load_of_type<DEVBUF_F64, 8>(o.address + 2 * bytes, s.along, at, x->drift, n);
      drop_notes(x, n);
    } else {
      load(s, o, at, x->value, n);
      EACH_LANE(j, n) x->deviation[j] = x->drift[j] = 0;
    }
  }

  DEVICE void mask(const chain_step *s, const operand *own, lane_places at, estimates *x,
                   int n) const {
    double condition[CHAIN_LANES];
    load(job.chain.source[s->third], own[s->third], at, condition, n);
    const estimate other = {own[s->other].value, 0, own[s->other].drift};
    EACH_LANE(j, n) set_lane(x, j, either((condition[j] != 0) == s->swapped, other, lane_of(x, j)));
  }

  /* Each call has its own code, in which it is known what the other operand is. */
  static DEVICE void calculate(const chain_step *s, estimates *x, bool uniform, const estimates *y,
                               estimate one, int n) {
    if (s->rounds)
      apply_arithmetic(s, true, x, uniform, y, one, n);
    else
      apply_arithmetic(s, false, x, uniform, y, one, n);
  }

  DEVICE void combine(const chain_step *s, const operand *own, lane_places at, estimates *x,
                      int n) const {
    if (s->other < 0) {
      chain_step square = *s;
      square.op = OP_MULTIPLY; /* for the compiler */
      calculate(&square, x, false, x, {}, n);
    } else if (job.chain.source[s->other].along) {
      estimates y;
      load(job.chain.source[s->other], own[s->other], at, y.value, n);
      EACH_LANE(j, n) y.deviation[j] = y.drift[j] = NO_ERROR;
      calculate(s, x, false, &y, {}, n);
    } else {
      const operand o = own[s->other];
      calculate(s, x, true, NULL, {o.value, NO_ERROR, o.drift}, n);
    }
  }

  DEVICE void run(int slot, lane_places at, estimates *x, int n) const {
    const chain &c = job.chain;
    const operand *own = operands_of(slot);
    load_first(c.source[0], own[0], at, x, n);
    /* Many chains begin so, and a turn of the loop costs more than this step. */
    const bool loosens = c.steps && c.step[0].op == OP_APPROXIMATE;
    if (loosens) apply_approximate(&c.step[0], x, n);
    NOT_UNROLLED for (int k = loosens; k < c.steps; k++) {
      const chain_step *s = &c.step[k];
      drop_deviations(x, n);
      if (s->op <= OP_MULTIPLY)
        combine(s, own, at, x, n);
      else if (DEVIATES && s->op == OP_WHERE)
        mask(s, own, at, x, n);
      else if (DEVIATES && s->op == OP_ROUNDED)
        EACH_LANE(j, n) set_lane(x, j, rounded_estimate(&s->lattice, lane_of(x, j)));
      else
        apply_light_unary(s, x, n);
    }
    drop_deviations(x, n);
  }

  /* Without deviations, a drift that is not finite shows in its sum, which is settled. */
  DEVICE void settle(estimates *x, int n) const {
    if (DEVIATES && job.chain.steps) settle_lanes(x, n);
  }

  /* An output of 16 bits takes so few registers that it can be on its way while the chain runs. */
  DEVICE void meet(int slot, int64_t, lane_places at, estimates *x, double *got) const {
    const source &s = job.judge.got;
    const operand &o = operands_of(slot)[job.chain.sources];
    const uint64_t first = o.address + at.first * 2;
    const bool early = s.format.bits == 16 && is_in_packets(first, s.along, at);
    const uint4 packet = early ? *global_pointer<const uint4>(first) : make_uint4(0, 0, 0, 0);
    run(slot, at, x, CHAIN_LANES);
    if (!early)
      load(s, o, at, got, CHAIN_LANES);
    else if (s.format.scalar == DEVBUF_BF16)
      unpack<DEVBUF_BF16, 2>(packet, got);
    else
      unpack<DEVBUF_F16, 2>(packet, got);
  }
};

#endif
