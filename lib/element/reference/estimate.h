/* A value with the error that a right kernel may have in it, and one operation on such values. */
#ifndef ELEMENT_REFERENCE_ESTIMATE_H
#define ELEMENT_REFERENCE_ESTIMATE_H

#include "element/element.h"

#include <float.h>

/* A random error is taken to stay within this many standard deviations. */
#define DEVIATIONS 7.0
/* The deviation of a rounding, in steps. */
#define ROOT_OF_TWELFTH 0.28867513459481287
#define UNBOUNDED ((double)INFINITY)

/* An infinite deviation marks a value that cannot be judged, and an infinite drift alone one that
 * need not be. */
typedef struct estimate {
  double value;
  double deviation; /* of errors that are independent from one element to the next */
  double drift;     /* a bound on errors that may all point one way */
} estimate;

/* The arithmetic of the kernel. */
typedef struct precision {
  double unit;    /* the relative error of one rounding; 0 for integers */
  double tiny;    /* results below this may be flushed to zero */
  uint64_t spare; /* the bits of a double that are zero in a number that it surely holds */
} precision;

/* The values of a type. */
typedef struct lattice {
  double epsilon, least_step; /* a step is the greater of epsilon times a power of two, and this */
  double lowest, largest;
  double overflow; /* what a larger value becomes: infinity, NaN or the largest */
} lattice;

typedef enum operation {
  OP_ADD,
  OP_SUBTRACT,
  OP_MULTIPLY,
  OP_DIVIDE,
  OP_MAXIMUM,
  OP_LESS,
  OP_LESS_EQUAL,
  OP_EQUAL,
  OP_SET_DEVIATION,
  OP_SET_DRIFT,
  OP_WHERE,
  OP_GATHER,
  OP_NEGATE, /* this and the rest have one operand */
  OP_ABS,
  OP_SQRT,
  OP_EXP,
  OP_LOG,
  OP_TANH,
  OP_ERF,
  OP_SIN,
  OP_COS,
  OP_FLOOR,
  OP_CAST,
  OP_ROUNDED,
  OP_APPROXIMATE,
  OP_AS_EXACT,
  OP_SHARE /* the value will serve many elements, so its error is no longer independent */
} operation;

typedef struct chain_step {
  operation op;
  bool swapped;     /* the running value is the second operand */
  int other, third; /* the sources of further operands; -1 is the running value again */
  double amount;    /* ULPs; the extent of a gather; the terms of a sum that is added to */
  bool sum_second;  /* that sum is the second operand */
  struct precision precision;
  struct lattice lattice;
} chain_step;

DEVBUF_INLINE estimate estimate_of(double value, double deviation, double drift) {
  const estimate x = {value, deviation, drift};
  return x;
}

ELEMENT bool is_bounded(double x) {
  return fabs(x) <= DBL_MAX;
}

/* How far the kernel's value can be from this one. */
ELEMENT double reach_of(estimate x) {
  return fma(DEVIATIONS, x.deviation, x.drift);
}

/* Infinities and NaNs are exact, and an error that overflows leaves nothing to judge by. */
ELEMENT estimate settle_errors(estimate x) {
  if (is_bounded(fabs(x.value) + x.deviation + x.drift)) return x;
  if (!is_bounded(x.value)) return estimate_of(x.value, 0, 0);
  return is_bounded(x.deviation + x.drift) ? x : estimate_of(x.value, UNBOUNDED, 0);
}

ELEMENT double step_at(const lattice *l, double x) {
  const double power = devbuf_bits_f64(devbuf_f64_bits(x) & UINT64_C(0x7FF) << 52);
  return GREATER(power * l->epsilon, l->least_step);
}

/* Rounds as if the exponent had no upper limit. A tie goes up if `tie` is 1, down if it is -1, and
 * to even if it is 0. */
ELEMENT double nearest_on(const lattice *l, double x, double tie) {
  const double size = step_at(l, x);
  if (!(size > 0x1p-1000 && size < 0x1p1000)) return x;
  const double steps = x * devbuf_bits_f64((UINT64_C(0x7FE) << 52) - devbuf_f64_bits(size));
  const double whole = rint(steps);
  return (steps - whole == tie / 2 ? whole + tie : whole) * size;
}

/* What the type makes of a rounded value that may lie outside its range. */
ELEMENT double confine(const lattice *l, double x) {
  if (x > l->largest) return l->overflow;
  if (x < l->lowest) return l->overflow == l->largest ? l->lowest : -l->overflow;
  return x;
}

ELEMENT bool fits(const precision *p, double x) {
  return !(devbuf_f64_bits(x) & p->spare);
}

/* An operand as the kernel holds it: a constant such as 0.1, or a wide integer, is rounded. */
ELEMENT estimate held(const precision *p, estimate x) {
  if (x.drift == 0 && p->unit > 0x1p-50 && !fits(p, x.value)) x.drift = p->unit * fabs(x.value);
  return x;
}

/* Adds the error of a result that is good to this many roundings. */
ELEMENT estimate after_roundings(const precision *p, estimate x, double roundings) {
  const double size = fabs(x.value);
  x.drift += roundings * p->unit * size + (size < p->tiny && size > 0 ? p->tiny : 0);
  return settle_errors(x);
}

/* The result of adding or multiplying a and b, which is exact if all three are short numbers. */
ELEMENT estimate after_arithmetic(const precision *p, estimate x, double a, double b) {
  if (p->unit == 0 && fabs(x.value) >= 0x1p53) x.deviation = UNBOUNDED;
  const bool exact = x.deviation + x.drift == 0 && fits(p, a) && fits(p, b) && fits(p, x.value);
  return after_roundings(p, x, exact ? 0 : 1);
}

/* A kernel may start its accumulator from what is added to a sum, such as a bias, which then takes
 * part in every rounding. These agree as far as the sum's own do, or as its terms are absorbed. */
ELEMENT estimate after_starting_from(const chain_step *s, estimate x, estimate sum, double start) {
  const double worst = s->amount * s->precision.unit;
  if (worst == 0 || start == 0 || reach_of(x) == 0) return x;
  const double agreement = (sum.drift / worst + worst * fabs(start)) / (fabs(sum.value) + DBL_MIN);
  x.deviation += sqrt(s->amount / 3) * s->precision.unit * fabs(start);
  x.drift += LESSER(agreement, 1) * worst * fabs(start);
  return settle_errors(x);
}

/* A sum that cannot round by itself may do so in an accumulator that starts from something else. In
 * place of errors it therefore notes, negated, the magnitude of its terms and the magnitude up to
 * which it stays exact. Only an addition reads the notes, and all other loads drop them. */
ELEMENT estimate exact_sum(double value, double magnitude, double exact_below) {
  return estimate_of(value, -magnitude, -exact_below);
}

ELEMENT estimate without_notes(estimate x) {
  return x.deviation < 0 ? estimate_of(x.value, 0, 0) : x;
}

ELEMENT double lowest_bit(double size) {
  const uint64_t bits = devbuf_f64_bits(size);
  return bits << 12 ? size - devbuf_bits_f64(bits & (bits - 1)) : size;
}

/* A start with finer bits loses some each time that the sum grows by a power of two. */
ELEMENT estimate started_from(const chain_step *s, estimate sum, estimate start) {
  if (!(sum.deviation < 0)) return sum;
  const double unit = s->precision.unit, size = fabs(start.value);
  const double total = (start.deviation < 0 ? -start.deviation : size) - sum.deviation;
  const bool start_fits =
      start.deviation < 0 ? total < -start.drift : size == 0 || total * unit < lowest_bit(size);
  const double roundings = total >= -sum.drift ? s->amount : start_fits ? 0 : 2;
  return estimate_of(sum.value, 0, roundings * unit * total);
}

/* Here and below, deviations add as if the operands' errors were related, since they may be. */
ELEMENT estimate add_estimates(const chain_step *s, estimate first, estimate second) {
  const estimate a = held(&s->precision, s->amount == 0 ? first : started_from(s, first, second));
  const estimate b = held(&s->precision, s->amount == 0 ? second : started_from(s, second, first));
  const estimate x = after_arithmetic(
      &s->precision, estimate_of(a.value + b.value, a.deviation + b.deviation, a.drift + b.drift),
      a.value, b.value);
  if (s->amount == 0) return x;
  if (s->sum_second) return after_starting_from(s, x, b, a.value);
  return after_starting_from(s, x, a, b.value);
}

ELEMENT estimate multiply_estimates(const precision *p, estimate a, estimate b) {
  const double left = fabs(a.value), right = fabs(b.value) + reach_of(b);
  const estimate x = {a.value * b.value, a.deviation * right + b.deviation * left,
                      a.drift * right + b.drift * left};
  return after_arithmetic(p, x, a.value, b.value);
}

/* A function's value, with the operand's errors carried through its greatest slope nearby. */
ELEMENT estimate through(estimate x, double value, double slope) {
  if (reach_of(x) == 0) return estimate_of(value, 0, 0);
  return estimate_of(value, x.deviation * slope, x.drift * slope);
}

/* How close to zero the kernel's value can come. */
ELEMENT double least_size(estimate x) {
  return GREATER(fabs(x.value) - reach_of(x), 0);
}

/* Kernels multiply by an approximate reciprocal, which is good to 2 ULP. */
ELEMENT estimate divide_estimates(const precision *p, estimate a, estimate b) {
  const double value = a.value / b.value, slope = 1 / least_size(b);
  const estimate x = {value, (a.deviation + b.deviation * fabs(value)) * slope,
                      (a.drift + b.drift * fabs(value)) * slope};
  return after_roundings(p, x, 5);
}

ELEMENT bool too_close_to_call(estimate a, estimate b) {
  const double reach = reach_of(a) + reach_of(b);
  return reach > 0 && fabs(a.value - b.value) <= reach;
}

ELEMENT estimate greater_estimate(estimate a, estimate b) {
  const bool first = a.value > b.value || a.value != a.value;
  if (!too_close_to_call(a, b))
    return estimate_of(first ? a.value : b.value, first ? a.deviation : b.deviation,
                       first ? a.drift : b.drift);
  return settle_errors(estimate_of(first ? a.value : b.value, GREATER(a.deviation, b.deviation),
                                   GREATER(a.drift, b.drift)));
}

ELEMENT estimate compare_estimates(operation op, estimate a, estimate b) {
  const bool holds = (op != OP_EQUAL && a.value < b.value) || (op != OP_LESS && a.value == b.value);
  return estimate_of(holds, 0, too_close_to_call(a, b));
}

ELEMENT estimate choose_estimate(estimate condition, estimate a, estimate b) {
  const bool first = condition.value != 0;
  const estimate x = {first ? a.value : b.value, first ? a.deviation : b.deviation,
                      first ? a.drift : b.drift};
  if (!too_close_to_call(condition, estimate_of(0, 0, 0))) return x;
  const double gap = a.value == b.value ? 0 : fabs(a.value - b.value);
  return settle_errors(estimate_of(x.value, 0, gap + GREATER(reach_of(a), reach_of(b))));
}

/* The result of a step function, whose values at the two ends of the operand's reach are given. */
ELEMENT estimate between(double value, double low, double high) {
  return settle_errors(estimate_of(value, 0, GREATER(high - value, value - low)));
}

ELEMENT estimate cast_estimate(const lattice *l, estimate x) {
  const double reach = reach_of(x), value = confine(l, nearest_on(l, x.value, 0));
  if (reach == 0) return estimate_of(value, 0, 0);
  return between(value, confine(l, nearest_on(l, x.value - reach, -1)),
                 confine(l, nearest_on(l, x.value + reach, 1)));
}

/* The step is taken at its largest for the value's size, so that it holds for any multiple. */
ELEMENT estimate maybe_rounded(const lattice *l, estimate x) {
  if (reach_of(x) == 0 && nearest_on(l, x.value, 0) == x.value) return x;
  const double size = fabs(x.value);
  if (size < l->least_step)
    x.drift += size;
  else
    x.deviation += GREATER(size * l->epsilon, l->least_step) * ROOT_OF_TWELFTH;
  return settle_errors(x);
}

/* Fast exponentials scale their operand first, and lose a rounding of it. */
ELEMENT estimate exp_estimate(const precision *p, estimate x) {
  const double value = exp(x.value), reach = reach_of(x);
  if (x.value + reach < -750) return estimate_of(0, 0, 0);
  const double slope = reach < 1 ? value * (1 + reach) : UNBOUNDED;
  return after_roundings(p, through(x, value, slope), 4 + 2 * fabs(x.value));
}

ELEMENT estimate sqrt_estimate(const precision *p, estimate x) {
  const double value = sqrt(x.value), reach = reach_of(x);
  if (fabs(x.value) < reach)
    return settle_errors(estimate_of(x.value < 0 ? 0 : value, 0, sqrt(2 * reach)));
  return after_roundings(p, through(x, value, 1 / (value + sqrt(least_size(x)))), 4);
}

/* The usual forms of these functions have a small absolute error, even near their zeros. */
ELEMENT estimate function_estimate(operation op, const precision *p, estimate x) {
  const double near = least_size(x);
  double value, slope = 1, roundings = 8;
  if (op == OP_LOG) {
    value = log(x.value), slope = 1 / near;
  } else if (op == OP_TANH) {
    value = tanh(x.value), slope = 1 / (1 + near * near);
  } else if (op == OP_ERF) {
    value = erf(x.value), slope = 1.13 / (1 + near * near);
  } else {
    value = op == OP_SIN ? sin(x.value) : cos(x.value), roundings += 2 * fabs(x.value);
  }
  estimate y = through(x, value, slope);
  y.drift += roundings * p->unit;
  return after_roundings(p, y, 4);
}

ELEMENT estimate opposite_of(estimate x) {
  return estimate_of(-x.value, x.deviation, x.drift);
}

/* The operations that are seldom hot. Those of one operand ignore b. */
ELEMENT estimate apply_rare_step(const chain_step *s, estimate a, estimate b) {
  const precision *p = &s->precision;
  switch (s->op) {
  case OP_DIVIDE: return divide_estimates(p, held(p, a), held(p, b));
  case OP_MAXIMUM: return greater_estimate(a, b);
  case OP_SET_DEVIATION: return estimate_of(a.value, fabs(b.value), a.drift);
  case OP_SET_DRIFT: return estimate_of(a.value, a.deviation, fabs(b.value));
  case OP_NEGATE: return opposite_of(a);
  case OP_ABS: return estimate_of(fabs(a.value), a.deviation, a.drift);
  case OP_SQRT: return sqrt_estimate(p, held(p, a));
  case OP_FLOOR:
    return between(floor(a.value), floor(a.value - reach_of(a)), floor(a.value + reach_of(a)));
  case OP_CAST: return cast_estimate(&s->lattice, a);
  case OP_AS_EXACT: return estimate_of(a.value, 0, 0);
  case OP_SHARE: return is_bounded(a.deviation) ? estimate_of(a.value, 0, reach_of(a)) : a;
  default: return function_estimate(s->op, p, held(p, a));
  }
}

/* Replaces each x by the step's result on x and y. */
ELEMENT void apply_step(const chain_step *s, estimate *x, const estimate *y, int n) {
  const precision p = s->precision;
  switch (s->op) {
  case OP_ADD:
  case OP_SUBTRACT:
    EACH_LANE(j, n) x[j] = add_estimates(s, x[j], s->op == OP_ADD ? y[j] : opposite_of(y[j]));
    break;
  case OP_MULTIPLY:
    EACH_LANE(j, n) x[j] = multiply_estimates(&p, held(&p, x[j]), held(&p, y[j]));
    break;
  case OP_LESS:
  case OP_LESS_EQUAL:
  case OP_EQUAL:
    EACH_LANE(j, n) x[j] = compare_estimates(s->op, x[j], y[j]);
    break;
  case OP_EXP:
    EACH_LANE(j, n) x[j] = exp_estimate(&p, x[j]);
    break;
  case OP_ROUNDED:
    EACH_LANE(j, n) x[j] = maybe_rounded(&s->lattice, x[j]);
    break;
  case OP_APPROXIMATE:
    EACH_LANE(j, n) x[j] = after_roundings(&p, x[j], 2 * s->amount);
    break;
  default: EACH_LANE(j, n) x[j] = apply_rare_step(s, x[j], y[j]);
  }
}

#endif
