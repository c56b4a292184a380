/* Operations on each element. Those on complex numbers are spelled out in real ones. */
#include "graph.h"

#include <string.h>

bool broadcast_shape(node *n, int rank, const int64_t *extent) {
  const int added = GREATER(rank - n->rank, 0);
  memmove(n->extent + added, n->extent, (size_t)n->rank * sizeof *n->extent);
  for (int axis = 0; axis < added; axis++) n->extent[axis] = 1;
  n->rank += added;
  for (int axis = 0; axis < rank; axis++) {
    int64_t *own = &n->extent[n->rank - rank + axis];
    if (*own == 1) *own = extent[axis];
    if (*own != extent[axis] && extent[axis] != 1) return false;
  }
  return true;
}

devbuf_ref shared_by(devbuf_ref x, int64_t count) {
  const node from = look_up(x);
  if (from.kind == NODE_PROBLEM || from.exact || from.integer || from.op == OP_SHARE ||
      count_of(from.rank, from.extent) >= count)
    return x;
  node n = node_on(NODE_STEP, x, no_ref, no_ref);
  n.op = OP_SHARE;
  return add_for_each_part(&n);
}

/* Works out what is known of a step's result without its data. */
static void infer_traits(node *n) {
  const double terms[2] = {look_up(n->operand[0]).terms, look_up(n->operand[1]).terms};
  switch (n->op) {
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY:
    n->exact = false;
    n->terms = fmax(terms[0], terms[1]);
    break;
  case OP_NEGATE: n->terms = terms[0]; break;
  case OP_LESS:
  case OP_LESS_EQUAL:
  case OP_EQUAL:
    n->integer = true;
    n->narrowest = DEVBUF_NO_TYPE;
    break;
  case OP_MAXIMUM:
  case OP_WHERE:
  case OP_ABS:
  case OP_FLOOR: break;
  default: n->exact = n->integer = false;
  }
}

/* A step on the first `count` of these operands. */
static devbuf_ref step_on(const char *name, operation op, int count, devbuf_ref a, devbuf_ref b,
                          devbuf_ref c) {
  devbuf_ref operands[NODE_OPERANDS] = {a, b, c};
  node shape = node_on(NODE_STEP, a, no_ref, no_ref);
  for (int k = 0; k < count; k++) {
    OPERAND(x, operands[k]);
    const node before = shape;
    if (x.kind == NODE_COMPLEX) return refuse(operands[k], "%s needs real operands", name);
    if (!broadcast_shape(&shape, x.rank, x.extent))
      return refuse(operands[k], "%s: the shapes %s and %s do not broadcast", name, SHAPE(before),
                    SHAPE(x));
  }
  if (devbuf_count(devbuf_strided(DEVBUF_CF64, shape.rank, shape.extent, NULL)) < 0)
    return refuse(a, "%s: the shape %s is too large", name, SHAPE(shape));
  for (int k = 0; k < count; k++) {
    operands[k] = shared_by(operands[k], count_of(shape.rank, shape.extent));
    if (look_up(operands[k]).kind == NODE_PROBLEM) return operands[k];
  }
  node n = node_on(NODE_STEP, operands[0], operands[1], operands[2]);
  broadcast_shape(&n, shape.rank, shape.extent);
  n.op = op;
  infer_traits(&n);
  return add_node(&n);
}

#define UNARY(op, x) step_on(__func__, op, 1, x, no_ref, no_ref)
#define BINARY(op, a, b) step_on(__func__, op, 2, a, b, no_ref)
#define RE devbuf_real_part
#define IM devbuf_imaginary_part

devbuf_ref devbuf_add(devbuf_ref a, devbuf_ref b) {
  if (!is_complex(a) && !is_complex(b)) return BINARY(OP_ADD, a, b);
  return devbuf_complex(devbuf_add(RE(a), RE(b)), devbuf_add(IM(a), IM(b)));
}

devbuf_ref devbuf_sub(devbuf_ref a, devbuf_ref b) {
  if (!is_complex(a) && !is_complex(b)) return BINARY(OP_SUBTRACT, a, b);
  return devbuf_complex(devbuf_sub(RE(a), RE(b)), devbuf_sub(IM(a), IM(b)));
}

devbuf_ref product_by_parts(devbuf_ref (*times)(devbuf_ref, devbuf_ref), devbuf_ref a,
                            devbuf_ref b) {
  if (!is_complex(a)) return devbuf_complex(times(a, RE(b)), times(a, IM(b)));
  if (!is_complex(b)) return devbuf_complex(times(RE(a), b), times(IM(a), b));
  return devbuf_complex(devbuf_sub(times(RE(a), RE(b)), times(IM(a), IM(b))),
                        devbuf_add(times(RE(a), IM(b)), times(IM(a), RE(b))));
}

devbuf_ref devbuf_mul(devbuf_ref a, devbuf_ref b) {
  if (is_number(a, 1) || is_number(b, 1)) return is_number(a, 1) ? b : a;
  return is_complex(a) || is_complex(b) ? product_by_parts(devbuf_mul, a, b)
                                        : BINARY(OP_MULTIPLY, a, b);
}

static devbuf_ref squared_modulus(devbuf_ref x) {
  return devbuf_add(devbuf_mul(RE(x), RE(x)), devbuf_mul(IM(x), IM(x)));
}

devbuf_ref devbuf_div(devbuf_ref a, devbuf_ref b) {
  if (is_complex(b)) return devbuf_div(devbuf_mul(a, devbuf_conj(b)), squared_modulus(b));
  if (is_complex(a)) return devbuf_complex(devbuf_div(RE(a), b), devbuf_div(IM(a), b));
  return BINARY(OP_DIVIDE, a, b);
}

devbuf_ref devbuf_neg(devbuf_ref x) {
  return is_complex(x) ? devbuf_complex(devbuf_neg(RE(x)), devbuf_neg(IM(x))) : UNARY(OP_NEGATE, x);
}

devbuf_ref devbuf_abs(devbuf_ref x) {
  return is_complex(x) ? devbuf_sqrt(squared_modulus(x)) : UNARY(OP_ABS, x);
}

devbuf_ref devbuf_sqrt(devbuf_ref x) {
  return UNARY(OP_SQRT, x);
}
devbuf_ref devbuf_exp(devbuf_ref x) {
  return UNARY(OP_EXP, x);
}
devbuf_ref devbuf_log(devbuf_ref x) {
  return UNARY(OP_LOG, x);
}
devbuf_ref devbuf_log1p(devbuf_ref x) {
  return UNARY(OP_LOG1P, x);
}
devbuf_ref devbuf_expm1(devbuf_ref x) {
  return UNARY(OP_EXPM1, x);
}
devbuf_ref devbuf_tanh(devbuf_ref x) {
  return UNARY(OP_TANH, x);
}
devbuf_ref devbuf_erf(devbuf_ref x) {
  return UNARY(OP_ERF, x);
}
devbuf_ref devbuf_sin(devbuf_ref x) {
  return UNARY(OP_SIN, x);
}
devbuf_ref devbuf_cos(devbuf_ref x) {
  return UNARY(OP_COS, x);
}
devbuf_ref devbuf_floor(devbuf_ref x) {
  return UNARY(OP_FLOOR, x);
}

devbuf_ref devbuf_maximum(devbuf_ref a, devbuf_ref b) {
  return BINARY(OP_MAXIMUM, a, b);
}
devbuf_ref devbuf_minimum(devbuf_ref a, devbuf_ref b) {
  return devbuf_neg(BINARY(OP_MAXIMUM, devbuf_neg(a), devbuf_neg(b)));
}
devbuf_ref devbuf_less(devbuf_ref a, devbuf_ref b) {
  return BINARY(OP_LESS, a, b);
}
devbuf_ref devbuf_less_equal(devbuf_ref a, devbuf_ref b) {
  return BINARY(OP_LESS_EQUAL, a, b);
}
devbuf_ref devbuf_equal(devbuf_ref a, devbuf_ref b) {
  return BINARY(OP_EQUAL, a, b);
}

devbuf_ref devbuf_where(devbuf_ref condition, devbuf_ref a, devbuf_ref b) {
  if (!is_complex(a) && !is_complex(b)) return step_on(__func__, OP_WHERE, 3, a, b, condition);
  return devbuf_complex(devbuf_where(condition, RE(a), RE(b)),
                        devbuf_where(condition, IM(a), IM(b)));
}

/* ---- What the kernel does to its numbers ---- */

static devbuf_ref rounding(const char *name, operation op, devbuf_ref x, devbuf_type type) {
  if (look_up(x).kind == NODE_PROBLEM) return x;
  const devbuf_format f = devbuf_format_of(type);
  if (!f.scalar || (op == OP_ROUNDED && !devbuf_is_float(f)))
    return refuse(x, "%s cannot round to the type %s", name, devbuf_type_name(type));
  node n = node_on(NODE_STEP, x, no_ref, no_ref);
  n.op = op;
  n.type = f.scalar;
  n.has_rounding |= op == OP_ROUNDED;
  n.exact = op == OP_LOWEST || (op == OP_CAST && n.exact);
  n.terms = op == OP_ROUNDED || op == OP_MAY_CAST ? look_up(x).terms : 0;
  n.integer = !devbuf_is_float(f);
  n.doubles |= f.scalar == DEVBUF_F64 && op != OP_LOWEST;
  n.narrowest = n.integer ? DEVBUF_NO_TYPE : f.scalar;
  return add_for_each_part(&n);
}

devbuf_ref devbuf_cast(devbuf_ref x, devbuf_type type) {
  return rounding(__func__, OP_CAST, x, type);
}

devbuf_ref devbuf_rounded(devbuf_ref x, devbuf_type type) {
  return rounding(__func__, OP_ROUNDED, x, type);
}

devbuf_ref perhaps_cast(devbuf_ref x, devbuf_type type) {
  return rounding(__func__, OP_MAY_CAST, x, type);
}

devbuf_ref lowest_allowed(devbuf_ref x, devbuf_type type) {
  return rounding(__func__, OP_LOWEST, x, type);
}

static devbuf_ref with_ulps(operation op, devbuf_ref x, double ulps) {
  if (look_up(x).kind == NODE_PROBLEM) return x;
  if (!(ulps >= 0)) return refuse(x, "devbuf_approximate: an error cannot be %g ULP", ulps);
  node n = node_on(NODE_STEP, x, no_ref, no_ref);
  n.op = op;
  n.amount = ulps;
  n.exact = n.integer = false;
  return add_for_each_part(&n);
}

devbuf_ref devbuf_approximate(devbuf_ref x, double ulps) {
  return with_ulps(OP_APPROXIMATE, x, ulps);
}

devbuf_ref offset_by(devbuf_ref x, double ulps) {
  return with_ulps(OP_OFFSET, x, ulps);
}

devbuf_ref devbuf_as_exact(devbuf_ref x) {
  OPERAND(from, x);
  if (from.exact) return x;
  node n = node_on(NODE_STEP, x, no_ref, no_ref);
  n.op = OP_AS_EXACT;
  n.exact = true;
  return add_for_each_part(&n);
}

devbuf_ref devbuf_with_error(devbuf_ref x, devbuf_ref deviation, devbuf_ref drift) {
  if (is_complex(x))
    return devbuf_complex(devbuf_with_error(RE(x), RE(deviation), RE(drift)),
                          devbuf_with_error(IM(x),
                                            is_complex(deviation) ? IM(deviation) : deviation,
                                            is_complex(drift) ? IM(drift) : drift));
  const devbuf_ref given = BINARY(OP_SET_DRIFT, BINARY(OP_SET_DEVIATION, x, deviation), drift);
  node n = look_up(given);
  n.partial = true; /* the drift may be infinite */
  n.stated = true;
  return n.kind == NODE_PROBLEM ? given : add_node(&n);
}

static const char *problem_with(const devbuf_claims *c) {
  const devbuf_type types[] = {c->arithmetic, c->multiplier, c->partial};
  for (int k = 0; k < 3; k++)
    if (types[k] && !devbuf_is_float(devbuf_format_of(types[k])))
      return "the arithmetic, the multiplier and the partial sums must have float types";
  if (c->accumulator && !devbuf_format_of(c->accumulator).scalar)
    return "the accumulator is not a type";
  if (c->accumulator_bits < 0 || c->accumulator_bits > DBL_MANT_DIG)
    return "an accumulator has from 1 to 53 bits";
  if (c->splits < 0 || !c->splits != !c->partial)
    return "a split sum needs both the number of its parts and their type";
  return c->depth < 0 ? "the depth cannot be negative" : NULL;
}

devbuf_ref devbuf_claiming(devbuf_ref x, devbuf_claims claims) {
  OPERAND(from, x);
  if (problem_with(&claims)) return refuse(x, "%s: %s", __func__, problem_with(&claims));
  node n = node_on(NODE_CLAIM, x, no_ref, no_ref);
  n.claims = claims;
  n.truncates |= claims.truncates;
  n.meant |= claims.meant;
  n.stated = true;
  n.terms = from.terms;
  return add_for_each_part(&n);
}
