/* A chain is a run of elementwise steps on one running value, so that nothing between them is
 * stored. Each step is looked at once for all lanes. */
#ifndef ELEMENT_REFERENCE_CHAIN_H
#define ELEMENT_REFERENCE_CHAIN_H

#include "source.h"

enum { CHAIN_STEPS = 10, CHAIN_SOURCES = 10 };

/* The running value starts as source 0. */
typedef struct chain {
  int steps, sources;
  chain_step step[CHAIN_STEPS];
  struct source source[CHAIN_SOURCES];
} chain;

ELEMENT void hold_lanes(const precision *p, estimates *x, int n) {
  EACH_LANE(j, n) set_lane(x, j, held(p, lane_of(x, j)));
}

ELEMENT void settle_lanes(estimates *x, int n) {
  double total = 0;
  REDUCING_LANES(omp simd reduction(+ : total))
  EACH_LANE(j, n) total += x->deviation[j] + x->drift[j];
  if (is_bounded(total)) return; /* a value that is not finite has left its mark on the drift */
  EACH_LANE(j, n) set_lane(x, j, settle_errors(lane_of(x, j)));
}

/* ---- One operand ---- */

/* The libraries' code is long, so on a GPU the lanes pass through one copy of it in turn. */
ELEMENT void function_values(operation op, const double *x, double *y, int n) {
#ifdef DEVICE_CODE
  EACH_LANE(j, n) y[j] = x[j];
  NOT_UNROLLED for (int turn = 0; turn < n; turn++) {
    const double value = function_value(op, y[0]);
    EACH_LANE(j, n - 1) y[j] = y[j + 1];
    y[n - 1] = value;
  }
#else
  if (op == OP_TANH)
    EACH_LANE(j, n) y[j] = function_value(OP_TANH, x[j]);
  else
    EACH_LANE(j, n) y[j] = function_value(op, x[j]);
#endif
}

ELEMENT void apply_function(operation op, const precision *p, estimates *x, int n) {
  double value[CHAIN_LANES];
  function_values(op, x->value, value, n);
  if (op == OP_LOG1P)
    EACH_LANE(j, n) set_lane(x, j, log1p_estimate(p, lane_of(x, j), value[j]));
  else if (op == OP_EXPM1)
    EACH_LANE(j, n) set_lane(x, j, expm1_estimate(p, lane_of(x, j), value[j]));
  else
    EACH_LANE(j, n) set_lane(x, j, function_estimate(op, p, lane_of(x, j), value[j]));
}

ELEMENT void apply_exp(const precision *p, estimates *x, int n) {
  lane_flag extreme = 0;
  EACH_LANE(j, n) extreme |= !is_modest(lane_of(x, j));
  if (extreme)
    EACH_LANE(j, n) set_lane(x, j, exp_estimate(p, lane_of(x, j)));
  else
    EACH_LANE(j, n) set_lane(x, j, modest_exp_estimate(p, lane_of(x, j)));
}

ELEMENT void apply_rounding(const chain_step *s, estimates *x, int n) {
  const lattice l = s->lattice;
  if (s->op == OP_CAST)
    EACH_LANE(j, n) set_lane(x, j, cast_estimate(&l, lane_of(x, j)));
  else if (s->op == OP_MAY_CAST)
    EACH_LANE(j, n) set_lane(x, j, maybe_cast(&l, lane_of(x, j)));
  else if (s->op == OP_LOWEST)
    EACH_LANE(j, n) set_lane(x, j, estimate_of(allowed_for(&l, lane_of(x, j)).low, 0, 0));
  else if (s->on_top)
    EACH_LANE(j, n) {
      const estimate e = lane_of(x, j);
      set_lane(x, j, either(lies_on(&l, e), e, rounded_on_top(&l, e)));
    }
  else if (s->rounds)
    EACH_LANE(j, n) set_lane(x, j, rounded_estimate(&l, lane_of(x, j)));
  else
    EACH_LANE(j, n) set_lane(x, j, maybe_rounded(&l, lane_of(x, j)));
}

ELEMENT void apply_approximate(const chain_step *s, estimates *x, int n) {
  const double error = 2 * s->amount * s->precision.unit;
  EACH_LANE(j, n) x->drift[j] = fma(error, fabs(x->value[j]), x->drift[j]);
}

/* The steps of one operand that make no deviation and need few registers. */
DEVBUF_INLINE bool is_light_unary(operation op) {
  return op == OP_APPROXIMATE || op == OP_EXP || op == OP_NEGATE || op == OP_ABS;
}

ELEMENT void apply_light_unary(const chain_step *s, estimates *x, int n) {
  const precision p = s->precision;
  if (s->op == OP_APPROXIMATE)
    apply_approximate(s, x, n);
  else if (s->op == OP_EXP)
    apply_exp(&p, x, n);
  else if (s->op == OP_NEGATE)
    EACH_LANE(j, n) x->value[j] = -x->value[j];
  else
    EACH_LANE(j, n) x->value[j] = fabs(x->value[j]);
}

ELEMENT void apply_unary(const chain_step *s, estimates *x, int n) {
  const precision p = s->precision;
  const double offset = 2 * s->amount * p.unit;
  switch (s->op) {
  case OP_OFFSET:
    EACH_LANE(j, n) x->drift[j] += is_bounded(x->value[j]) ? offset : 0;
    break;
  case OP_SQRT:
    EACH_LANE(j, n) set_lane(x, j, sqrt_estimate(&p, lane_of(x, j)));
    break;
  case OP_FLOOR:
    EACH_LANE(j, n) set_lane(x, j, floor_estimate(lane_of(x, j)));
    break;
  case OP_AS_EXACT:
    EACH_LANE(j, n) x->deviation[j] = x->drift[j] = 0;
    break;
  case OP_SHARE:
    EACH_LANE(j, n) set_lane(x, j, shared_estimate(lane_of(x, j)));
    break;
  case OP_CAST:
  case OP_MAY_CAST:
  case OP_LOWEST:
  case OP_ROUNDED: apply_rounding(s, x, n); break;
  default: apply_function(s->op, &p, x, n);
  }
}

/* ---- Two operands ---- */

/* Adds, subtracts or multiplies. The other operand is `one` for all lanes if `uniform`, else `y`.
 * Asking whether `y` is NULL would move it to scratch memory on AMD chips. */
ELEMENT void apply_arithmetic(const chain_step *s, bool rounds, estimates *x, bool uniform,
                              const estimates *y, estimate one, int n) {
  const precision p = s->precision;
  if (s->op == OP_MULTIPLY) {
    EACH_LANE(j, n) {
      const estimate a = lane_of(x, j), b = uniform ? one : lane_of(y, j),
                     c = product_of_estimates(a, b);
      set_lane(x, j,
               rounds ? after_roundings(&p, c, 1) : after_arithmetic(&p, c, a.value, b.value));
    }
    return;
  }
  const bool subtracts = s->op == OP_SUBTRACT;
  const double sign = subtracts && !s->swapped ? -1 : 1;
  if (subtracts && s->swapped)
    EACH_LANE(j, n) x->value[j] = -x->value[j];
  EACH_LANE(j, n) {
    const estimate a = lane_of(x, j), b = times_sign(uniform ? one : lane_of(y, j), sign);
    set_lane(x, j,
             rounds ? after_roundings(&p, sum_of_estimates(a, b), 1) : add_estimates(&p, a, b));
  }
}

DEVBUF_INLINE bool is_arithmetic(const chain_step *s) {
  return s->op <= OP_MULTIPLY && s->amount == 0;
}

/* The operands are in their own order. */
ELEMENT void apply_ordered(const chain_step *step, estimates *x, const estimates *y, int n) {
  const chain_step s = *step;
  const double sign = s.op == OP_SUBTRACT ? -1 : 1;
  switch (s.op) {
  case OP_ADD:
  case OP_SUBTRACT:
    EACH_LANE(j, n) set_lane(x, j, add_to_sum(&s, lane_of(x, j), times_sign(lane_of(y, j), sign)));
    break;
  case OP_DIVIDE:
    EACH_LANE(j, n) set_lane(x, j, divide_estimates(&s.precision, lane_of(x, j), lane_of(y, j)));
    break;
  case OP_MAXIMUM:
    EACH_LANE(j, n) set_lane(x, j, greater_estimate(lane_of(x, j), lane_of(y, j)));
    break;
  case OP_SET_DEVIATION:
    EACH_LANE(j, n) x->deviation[j] = fabs(y->value[j]);
    break;
  case OP_SET_DRIFT:
    EACH_LANE(j, n) x->drift[j] = fabs(y->value[j]);
    break;
  default: EACH_LANE(j, n) set_lane(x, j, compare_estimates(s.op, lane_of(x, j), lane_of(y, j)));
  }
}

ELEMENT void apply_binary(const chain_step *s, estimates *x, estimates *y, int n) {
  const precision p = s->precision;
  if (s->holds[1]) hold_lanes(&p, y, n);
  if (is_arithmetic(s)) {
    if (s->rounds)
      apply_arithmetic(s, true, x, false, y, lane_of(y, 0), n);
    else
      apply_arithmetic(s, false, x, false, y, lane_of(y, 0), n);
    return;
  }
  if (s->swapped)
    EACH_LANE(j, n) {
      const estimate running = lane_of(x, j);
      set_lane(x, j, lane_of(y, j));
      set_lane(y, j, running);
    }
  apply_ordered(s, x, y, n);
}

/* ---- Gathering and choosing ---- */

/* What a lane of a gather or a choice comes to. */
enum { TAKES_OTHER = 1, IN_DOUBT = 2 };

/* The running value says where along the source's gathered axis. */
ELEMENT void follow_indices(const chain_step *s, const estimates *x, int64_t across,
                            lane_positions *p, int *outcome, int n) {
  const double extent = s->amount;
  EACH_LANE(j, n) {
    const double index = x->value[j];
    const bool valid = (index >= 0) & (index < extent) & (index == floor(index));
    p->of[j] += (int64_t)(valid ? index : 0) * across;
    outcome[j] = (valid ? TAKES_OTHER : 0) | (reach_of(lane_of(x, j)) > 0 ? IN_DOUBT : 0);
  }
}

ELEMENT void apply_gather(const int *outcome, estimates *x, const estimates *y, int n) {
  EACH_LANE(j, n) {
    const estimate none =
        either(outcome[j] & IN_DOUBT, estimate_of(0, UNBOUNDED, 0), estimate_of((double)NAN, 0, 0));
    set_lane(x, j, either(outcome[j] == TAKES_OTHER, lane_of(y, j), none));
  }
}

ELEMENT void follow_condition(bool swapped, const estimates *condition, int *outcome, int n) {
  EACH_LANE(j, n) {
    const estimate c = lane_of(condition, j);
    outcome[j] = ((c.value != 0) == swapped ? TAKES_OTHER : 0) |
                 (too_close_to_call(c, estimate_of(0, 0, 0)) ? IN_DOUBT : 0);
  }
}

ELEMENT void apply_choice(const int *outcome, estimates *x, const estimates *y, int n) {
  int any = 0;
  EACH_LANE(j, n) any |= outcome[j];
  if (!(any & IN_DOUBT)) {
    EACH_LANE(j, n) set_lane(x, j, either(outcome[j], lane_of(y, j), lane_of(x, j)));
    return;
  }
  EACH_LANE(j, n) {
    const bool other = outcome[j] & TAKES_OTHER;
    const estimate a = either(other, lane_of(y, j), lane_of(x, j));
    const estimate b = either(other, lane_of(x, j), lane_of(y, j));
    set_lane(x, j, either(outcome[j] & IN_DOUBT, doubtful_choice(a, b), a));
  }
}

/* ---- The chain ---- */

ELEMENT void load_source(const line_set *lines, const source *s, lane_places at, estimates *x,
                         int n) {
  lane_positions p;
  find_positions(&p, start_of_line(lines, s, at.line), s->along, at, n);
  load_lanes(s, &p, x, n);
}

/* A step whose other operand is a source. */
ELEMENT void apply_with_source(const chain *c, const chain_step *s, const line_set *lines,
                               lane_places at, estimates *x, int n) {
  const source *from = &c->source[GREATER(s->other, 0)];
  const int64_t start = start_of_line(lines, from, at.line);
  const bool uniform = s->other >= 0 && !from->along && s->op != OP_GATHER;
  estimate one = {0, 0, 0};
  if (uniform) one = load_estimate(from, start);
  if (uniform && s->rounds && is_arithmetic(s)) {
    apply_arithmetic(s, true, x, true, NULL, s->holds[1] ? held(&s->precision, one) : one, n);
    return;
  }

  estimates y;
  int outcome[CHAIN_LANES];
  if (s->op == OP_WHERE) {
    load_source(lines, &c->source[s->third], at, &y, n);
    follow_condition(s->swapped, &y, outcome, n);
  }
  if (uniform) {
    EACH_LANE(j, n) set_lane(&y, j, one);
  } else if (s->other < 0) {
    EACH_LANE(j, n) set_lane(&y, j, lane_of(x, j));
  } else {
    lane_positions p;
    if (s->op == OP_GATHER) {
      list_positions(&p, start, from->along, at, n);
      follow_indices(s, x, from->across, &p, outcome, n);
    } else {
      find_positions(&p, start, from->along, at, n);
    }
    load_lanes(from, &p, &y, n);
  }
  if (s->op == OP_WHERE)
    apply_choice(outcome, x, &y, n);
  else if (s->op == OP_GATHER)
    apply_gather(outcome, x, &y, n);
  else
    apply_binary(s, x, &y, n);
}

ELEMENT void run_chain(const chain *c, const line_set *lines, lane_places at, estimates *x, int n) {
  load_source(lines, &c->source[0], at, x, n);
  NOT_UNROLLED for (int k = 0; k < c->steps; k++) {
    const chain_step *s = &c->step[k];
    const precision p = s->precision;
    if (s->holds[0]) hold_lanes(&p, x, n);
    if (is_light_unary(s->op))
      apply_light_unary(s, x, n);
    else if (s->op >= OP_NEGATE)
      apply_unary(s, x, n);
    else
      apply_with_source(c, s, lines, at, x, n);
    if (s->settles) settle_lanes(x, n);
  }
}

#endif
