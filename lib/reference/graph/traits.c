/* What is known of a node's elements without their data, so that jobs can leave out work. */
#include "graph.h"

int bits_of_number(double value) {
  return DBL_MANT_DIG - __builtin_ctzll(devbuf_f64_bits(value) | UINT64_C(1) << (DBL_MANT_DIG - 1));
}

static int bits_of_type(devbuf_type type) {
  const devbuf_format f = devbuf_format_of(type);
  return devbuf_is_float(f) ? f.mantissa + 1 : LESSER(f.bits, DBL_MANT_DIG);
}

/* A holder must have the zero and the NaN that a step may put among the values. */
static devbuf_type holder_of_type(devbuf_type type) {
  return type == DEVBUF_BF16 || type == DEVBUF_F16 || type == DEVBUF_F32 ? type : DEVBUF_NO_TYPE;
}

static bool is_zero(const node *n) {
  return n->kind == NODE_NUMBER && n->axis == NO_AXIS && n->amount == 0;
}

/* No arithmetic is taken to be exact on a constant such as 0.1. */
static bool is_long(const node *n) {
  return n->kind == NODE_NUMBER && n->axis == NO_AXIS && n->bits > DBL_MANT_DIG / 2;
}

static devbuf_type holder_of_step(operation op, const node *a, const node *b) {
  if (op == OP_GATHER) return b->holder;
  if (op == OP_LESS || op == OP_LESS_EQUAL || op == OP_EQUAL) return DEVBUF_BF16;
  if (op != OP_WHERE) return DEVBUF_NO_TYPE;
  if (is_zero(a)) return b->holder;
  return is_zero(b) || a->holder == b->holder ? a->holder : DEVBUF_NO_TYPE;
}

static void infer_step(node *n, const node *a, const node *b) {
  switch (n->op) {
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY:
    if (!n->integer) n->rounds = a->rounds || b->rounds || is_long(a) || is_long(b), n->bits = 0;
    break;
  case OP_MAXIMUM:
  case OP_WHERE: n->rounds = a->rounds && b->rounds, n->bits = GREATER(a->bits, b->bits); break;
  case OP_NEGATE:
  case OP_ABS:
  case OP_MAY_CAST:
  case OP_ROUNDED:
  case OP_OFFSET:
  case OP_SHARE: n->rounds = a->rounds, n->bits = a->bits; break;
  case OP_APPROXIMATE: n->rounds = a->rounds || n->amount > 0; break;
  case OP_CAST: n->bits = bits_of_type(n->type); break;
  default: n->rounds = n->op == OP_DIVIDE || is_function(n->op);
  }
  n->holder = holder_of_step(n->op, a, b);
  const node *masked = a->causal ? a : b;
  if (masked->causal) n->causal = true, n->diagonal = masked->diagonal;
}

void infer_from_operands(node *n) {
  n->rounds = false;
  n->holder = n->kind == NODE_LEAF ? holder_of_type(n->view.layout.type) : DEVBUF_NO_TYPE;
  n->bits = n->kind == NODE_LEAF ? bits_of_type(n->view.layout.type) : DBL_MANT_DIG;
  if (n->kind != NODE_STEP && n->kind != NODE_REMAP && n->kind != NODE_RESHAPE) return;
  const node a = look_up(n->operand[0]), b = n->operand[1].id ? look_up(n->operand[1]) : a;
  if (n->kind == NODE_STEP)
    infer_step(n, &a, &b);
  else
    n->rounds = a.rounds, n->bits = a.bits, n->holder = a.holder;
  if (n->rounds) n->bits = 0;
}
