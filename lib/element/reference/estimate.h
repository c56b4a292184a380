/* A value with the error that a right kernel may have in it, and one operation on such values. The
 * common ones only select and never branch, so that loops over them vectorise. */
#ifndef ELEMENT_REFERENCE_ESTIMATE_H
#define ELEMENT_REFERENCE_ESTIMATE_H

#include "functions.h"
#include "rough.h"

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
  OP_LOG1P,
  OP_EXPM1,
  OP_TANH,
  OP_ERF,
  OP_SIN,
  OP_COS,
  OP_FLOOR,
  OP_CAST,
  OP_MAY_CAST,
  OP_ROUNDED,
  OP_LOWEST, /* that the kernel may write in a type */
  OP_APPROXIMATE,
  OP_OFFSET, /* it may be off by some roundings of 1, however small it is */
  OP_AS_EXACT,
  OP_SHARE /* the value will serve many elements, so its error is no longer independent */
} operation;

DEVBUF_INLINE bool is_function(operation op) {
  return op >= OP_SQRT && op <= OP_COS;
}

typedef struct chain_step {
  operation op;
  int other, third; /* the sources of further operands; -1 is the running value again */
  bool swapped;     /* the running value is the second operand */
  bool holds[2];    /* the running value and the other may have more bits than the arithmetic */
  bool rounds;      /* the result is never exact, unless it is zero */
  bool settles;     /* see settle_errors */
  bool sum_second;  /* of the operands, the second is the sum that `amount` speaks of */
  bool on_top;      /* no sum takes the result */
  float share;      /* of its result, the error that it adds in a light chain */
  double amount;    /* ULPs; the extent of a gather; the terms of a sum that is added to */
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
  return DEVIATIONS * x.deviation + x.drift;
}

ELEMENT estimate either(bool first, estimate a, estimate b) {
  return estimate_of(first ? a.value : b.value, first ? a.deviation : b.deviation,
                     first ? a.drift : b.drift);
}

/* Infinities and NaNs are exact, and an error that overflows leaves nothing to judge by. Arithmetic
 * carries such errors along, so a run of it needs this only at its end. */
ELEMENT estimate settle_errors(estimate x) {
  const bool finite = is_bounded(x.value), bounded = is_bounded(x.deviation + x.drift);
  return either(finite & bounded, x, estimate_of(x.value, finite ? UNBOUNDED : 0, 0));
}

ELEMENT double step_at(const lattice *l, double x) {
  const double power = devbuf_bits_f64(devbuf_f64_bits(x) & UINT64_C(0x7FF) << 52);
  return GREATER(power * l->epsilon, l->least_step);
}

ELEMENT double inverse_of_step(double size) {
  return from_upper(upper_of(0x1p1023) - upper_of(size));
}

/* Rounds as if the exponent had no upper limit. A tie goes up if `tie` is 1, down if it is -1, and
 * to even if it is 0. */
ELEMENT double nearest_on(const lattice *l, double x, double tie) {
  const double size = step_at(l, x), steps = x * inverse_of_step(size), whole = rint(steps);
  const double nearest = (steps - whole == tie / 2 ? whole + tie : whole) * size;
  return ((size > 0x1p-1000) & (size < 0x1p1000)) ? nearest : x;
}

/* What the type makes of a rounded value that may lie outside its range. */
ELEMENT double confine(const lattice *l, double x) {
  const double below = l->overflow == l->largest ? l->lowest : -l->overflow;
  return x > l->largest ? l->overflow : x < l->lowest ? below : x;
}

ELEMENT bool fits(const precision *p, double x) {
  return !(devbuf_f64_bits(x) & p->spare);
}

/* An operand as the kernel holds it: a constant such as 0.1, or a wide integer, is rounded. */
ELEMENT estimate held(const precision *p, estimate x) {
  const bool rounded = (x.drift == 0) & (p->unit > 0x1p-50) & !fits(p, x.value);
  return estimate_of(x.value, x.deviation, rounded ? p->unit * fabs(x.value) : x.drift);
}

/* Adds the error of a result that is good to this share of itself, and may be flushed to zero. */
ELEMENT estimate good_to(const precision *p, estimate x, double share) {
  x.drift = fma(share, fabs(x.value), x.drift + size_up_to(p->tiny, x.value));
  return x;
}

ELEMENT estimate after_roundings(const precision *p, estimate x, double roundings) {
  return good_to(p, x, roundings * p->unit);
}

/* The result of adding or multiplying a and b, which is exact if all three are short numbers. */
ELEMENT estimate after_arithmetic(const precision *p, estimate x, double a, double b) {
  const uint64_t bits = devbuf_f64_bits(a) | devbuf_f64_bits(b) | devbuf_f64_bits(x.value);
  const double size = fabs(x.value), drift = after_roundings(p, x, 1).drift;
  const bool exact = (x.deviation + x.drift == 0) & ((bits & p->spare) == 0) & (size >= p->tiny);
  const bool too_long = (p->unit == 0) & (size >= 0x1p53);
  return estimate_of(x.value, too_long ? UNBOUNDED : x.deviation, exact ? 0 : drift);
}

/* A kernel may start its accumulator from what is added to a sum, such as a bias, which then takes
 * part in every rounding. These agree as far as the sum's own do, or as its terms are absorbed. */
ELEMENT estimate after_starting_from(const chain_step *s, estimate x, estimate sum, double start) {
  const double worst = s->amount * s->precision.unit;
  const double agreement = (sum.drift / worst + worst * fabs(start)) / (fabs(sum.value) + DBL_MIN);
  const estimate wider = {x.value,
                          x.deviation + sqrt(s->amount / 3) * s->precision.unit * fabs(start),
                          x.drift + LESSER(agreement, 1) * worst * fabs(start)};
  return either((worst == 0) | (start == 0) | (reach_of(x) == 0), x, wider);
}

/* A sum that cannot round by itself may do so in an accumulator that starts from something else. In
 * place of errors it therefore notes, negated, the magnitude of its terms and the magnitude up to
 * which it stays exact. Only an addition reads the notes, and all other loads drop them. */
ELEMENT estimate exact_sum(double value, double magnitude, double exact_below) {
  return estimate_of(value, -magnitude, -exact_below);
}

ELEMENT estimate without_notes(estimate x) {
  return either(x.deviation < 0, estimate_of(x.value, 0, 0), x);
}

ELEMENT double lowest_bit(double size) {
  const uint64_t bits = devbuf_f64_bits(size);
  return bits << 12 ? size - devbuf_bits_f64(bits & (bits - 1)) : size;
}

/* A start with finer bits loses some each time that the sum grows by a power of two. */
ELEMENT estimate started_from(const chain_step *s, estimate sum, estimate start) {
  const double unit = s->precision.unit, size = fabs(start.value);
  const double total = (start.deviation < 0 ? -start.deviation : size) - sum.deviation;
  const bool is_sum = start.deviation < 0;
  const double room = is_sum ? -start.drift : size == 0 ? UNBOUNDED : lowest_bit(size) / unit;
  const double roundings = total >= -sum.drift ? s->amount : total < room ? 0 : 2;
  return either(sum.deviation < 0, estimate_of(sum.value, 0, roundings * unit * total), sum);
}

/* Here and below, deviations add as if the operands' errors were related, since they may be. These
 * two leave the rounding to the caller. */
ELEMENT estimate sum_of_estimates(estimate a, estimate b) {
  return estimate_of(a.value + b.value, a.deviation + b.deviation, a.drift + b.drift);
}

ELEMENT estimate product_of_estimates(estimate a, estimate b) {
  const double left = fabs(a.value), right = fabs(b.value) + reach_of(b);
  return estimate_of(a.value * b.value, fma(a.deviation, right, b.deviation * left),
                     fma(a.drift, right, b.drift * left));
}

ELEMENT estimate add_estimates(const precision *p, estimate a, estimate b) {
  return after_arithmetic(p, sum_of_estimates(a, b), a.value, b.value);
}

/* An addition of which an operand is a sum of `amount` terms. */
ELEMENT estimate add_to_sum(const chain_step *s, estimate first, estimate second) {
  const estimate a = held(&s->precision, started_from(s, first, second));
  const estimate b = held(&s->precision, started_from(s, second, first));
  return after_starting_from(s, add_estimates(&s->precision, a, b), either(s->sum_second, b, a),
                             s->sum_second ? a.value : b.value);
}

/* A function's value, with the operand's errors carried through its greatest slope nearby. */
ELEMENT estimate through(estimate x, double value, double slope) {
  const double gain = reach_of(x) == 0 ? 0 : slope;
  return estimate_of(value, x.deviation * gain, x.drift * gain);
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
  return (reach > 0) & (fabs(a.value - b.value) <= reach);
}

ELEMENT estimate greater_estimate(estimate a, estimate b) {
  const estimate x = either((a.value > b.value) | (a.value != a.value), a, b);
  const estimate wider = {x.value, GREATER(a.deviation, b.deviation), GREATER(a.drift, b.drift)};
  return either(too_close_to_call(a, b), settle_errors(wider), x);
}

ELEMENT estimate compare_estimates(operation op, estimate a, estimate b) {
  const bool holds =
      ((op != OP_EQUAL) & (a.value < b.value)) | ((op != OP_LESS) & (a.value == b.value));
  return estimate_of(holds ? 1 : 0, 0, too_close_to_call(a, b) ? 1 : 0);
}

/* The choice of a over b by a condition that errors could decide either way. */
ELEMENT estimate doubtful_choice(estimate a, estimate b) {
  const double gap = a.value == b.value ? 0 : fabs(a.value - b.value);
  return settle_errors(estimate_of(a.value, 0, gap + GREATER(reach_of(a), reach_of(b))));
}

/* The result of a step function, whose values at the two ends of the operand's reach are given. */
ELEMENT estimate between(double value, double low, double high) {
  return settle_errors(estimate_of(value, 0, GREATER(high - value, value - low)));
}

/* The kernel may write whatever a value within the estimate's reach rounds to, and break a tie
 * either way. */
typedef struct allowed {
  double low, high;
} allowed;

ELEMENT allowed allowed_for(const lattice *l, estimate x) {
  const allowed a = {nearest_on(l, x.value - reach_of(x), -1),
                     nearest_on(l, x.value + reach_of(x), 1)};
  return a;
}

ELEMENT double bound_of(allowed a, double value) {
  return GREATER(a.high - value, value - a.low);
}

/* The kernel rounds this very value or does not, so the error is known but for that choice. */
ELEMENT estimate maybe_cast(const lattice *l, estimate x) {
  return estimate_of(x.value, 0, GREATER(bound_of(allowed_for(l, x), x.value), reach_of(x)));
}

ELEMENT estimate cast_estimate(const lattice *l, estimate x) {
  const double value = confine(l, nearest_on(l, x.value, 0));
  const allowed a = allowed_for(l, x);
  return either(reach_of(x) == 0, estimate_of(value, 0, 0),
                between(value, confine(l, a.low), confine(l, a.high)));
}

/* The step is taken at its largest for the value's size, so that it holds for any multiple. */
ELEMENT estimate rounded_estimate(const lattice *l, estimate x) {
  const double size = fabs(x.value);
  const double deviation = GREATER(size * l->epsilon, l->least_step) * ROOT_OF_TWELFTH;
  return either(size < l->least_step, estimate_of(x.value, x.deviation, x.drift + size),
                estimate_of(x.value, x.deviation + deviation, x.drift));
}

/* Where no sum follows, half a step is all that a rounding can add. Values that lay on the lattice
 * before they were scaled all move one way, by up to half of that on average. */
ELEMENT estimate rounded_on_top(const lattice *l, estimate x) {
  const double size = fabs(x.value) + reach_of(x);
  const double most = LESSER(GREATER(size * l->epsilon, l->least_step) / 2, size);
  const double bias = GREATER(most / 2, fabs(nearest_on(l, x.value, 0) - x.value));
  return estimate_of(x.value, x.deviation + (most - bias) * (1 / DEVIATIONS), x.drift + bias);
}

ELEMENT bool lies_on(const lattice *l, estimate x) {
  const bool exact = reach_of(x) == 0, whole = nearest_on(l, x.value, 0) == x.value;
  return exact & whole;
}

ELEMENT estimate maybe_rounded(const lattice *l, estimate x) {
  return either(lies_on(l, x), x, rounded_estimate(l, x));
}

/* Fast exponentials scale their operand first, and lose a rounding of it. */
ELEMENT estimate exp_with_slope(const precision *p, estimate x, double value, double slope) {
  return good_to(p, estimate_of(value, x.deviation * slope, x.drift * slope),
                 fma(2 * p->unit, fabs(x.value), 4 * p->unit));
}

ELEMENT bool is_modest(estimate x) {
  return fma(fabs(x.value), 1 / MODEST_EXPONENT, reach_of(x)) < 1;
}

ELEMENT estimate modest_exp_estimate(const precision *p, estimate x) {
  const double value = modest_exponential(x.value);
  return exp_with_slope(p, x, value, fma(value, reach_of(x), value));
}

ELEMENT bool vanishes_in_exp(estimate x) {
  return (x.value + reach_of(x) < -750) | (x.value == -UNBOUNDED);
}

ELEMENT estimate exp_estimate(const precision *p, estimate x) {
  const double reach = reach_of(x), value = exponential(x.value);
  const estimate y = exp_with_slope(p, x, value, reach < 1 ? fma(value, reach, value) : UNBOUNDED);
  return either(vanishes_in_exp(x), estimate_of(value, 0, 0), y);
}

ELEMENT estimate sqrt_estimate(const precision *p, estimate x) {
  const double value = sqrt(x.value), reach = reach_of(x);
  if (fabs(x.value) < reach) return estimate_of(x.value < 0 ? 0 : value, 0, sqrt(2 * reach));
  return after_roundings(p, through(x, value, 1 / (value + sqrt(least_size(x)))), 4);
}

/* Inline, AMD's compiler would keep all the constants of these functions in registers. */
#ifdef __HIP__
#define LONG_ELEMENT static __attribute__((device, noinline, unused))
#else
#define LONG_ELEMENT ELEMENT
#endif

LONG_ELEMENT double function_value(operation op, double x) {
  switch (op) {
  case OP_LOG: return log(x);
  case OP_LOG1P: return log1p(x);
  case OP_EXPM1: return expm1(x);
  case OP_TANH: return hyperbolic_tangent(x);
  case OP_ERF: return erf(x);
  case OP_SIN: return sin(x);
  default: return cos(x);
  }
}

/* These two exist to be precise near zero. Elsewhere they may go through log and exp. */
ELEMENT estimate log1p_estimate(const precision *p, estimate x, double value) {
  return after_roundings(p, through(x, value, 1 / GREATER(1 + x.value - reach_of(x), 0)), 16);
}

ELEMENT estimate expm1_estimate(const precision *p, estimate x, double value) {
  const double reach = reach_of(x), slope = reach < 1 ? (value + 1) * (reach + 1) : UNBOUNDED;
  const estimate y = either(vanishes_in_exp(x), estimate_of(value, 0, 0), through(x, value, slope));
  return after_roundings(p, y, 16 + 2 * GREATER(x.value, 0));
}

/* The usual forms of these functions have a small absolute error, even near their zeros. */
ELEMENT estimate function_estimate(operation op, const precision *p, estimate x, double value) {
  const bool waves = (op == OP_SIN) | (op == OP_COS);
  const double near = least_size(x), run = op == OP_LOG ? near : waves ? 1 : 1 + near * near;
  estimate y = through(x, value, (op == OP_ERF ? 1.13 : 1) / run);
  y.drift += (waves ? 8 + 2 * fabs(x.value) : 8) * p->unit;
  return after_roundings(p, y, 4);
}

ELEMENT estimate floor_estimate(estimate x) {
  return between(floor(x.value), floor(x.value - reach_of(x)), floor(x.value + reach_of(x)));
}

ELEMENT estimate shared_estimate(estimate x) {
  return either(is_bounded(x.deviation), estimate_of(x.value, 0, reach_of(x)), x);
}

ELEMENT estimate times_sign(estimate x, double sign) {
  return estimate_of(sign * x.value, x.deviation, x.drift);
}

#endif
