/* The rows of a factor are often divided by something computed, as in a softmax or a norm. The
 * divisor's error only scales a row of the product. Left in the terms, it would count as if each
 * could err in its worst direction, which is about sqrt(terms) times too much. */
#include "graph.h"

enum { MOST_STEPS = 4 };

/* What a step's operand is before it is shared, if that is one value for each row. */
static devbuf_ref one_for_each_row(devbuf_ref x) {
  const node n = look_up(x);
  const bool found = n.kind == NODE_STEP && n.op == OP_SHARE && !n.partial &&
                     (!n.rank || n.extent[n.rank - 1] == 1);
  return found ? n.operand[0] : no_ref;
}

/* The divisor that operand k of a step stands for, if any. */
static devbuf_ref divisor_in(const node *step, int k) {
  const devbuf_ref x = one_for_each_row(step->operand[k]);
  if (!x.id || step->op == OP_DIVIDE) return k ? x : no_ref;
  const node n = look_up(x);
  const bool is_reciprocal = step->op == OP_MULTIPLY && n.kind == NODE_STEP && n.op == OP_DIVIDE &&
                             is_number(n.operand[0], 1);
  return is_reciprocal ? n.operand[1] : no_ref;
}

/* How many of a step's operands, from the first, scale its result. */
static int scaling_operands(const node *n) {
  if (n->kind != NODE_STEP) return 0;
  if (n->op == OP_MULTIPLY) return 2;
  return n->op == OP_DIVIDE || n->op == OP_ROUNDED || n->op == OP_APPROXIMATE || n->op == OP_NEGATE;
}

/* Gives x with the first such divisor made exact. The division itself still rounds. */
// NOLINTNEXTLINE(misc-no-recursion): at most MOST_STEPS deep
static devbuf_ref with_exact_divisor(devbuf_ref x, int steps, devbuf_ref *denominator) {
  node n = look_up(x);
  const int operands = steps ? scaling_operands(&n) : 0;
  for (int k = 0; operands && k < 2 && n.operand[k].id; k++) {
    if (!(*denominator = divisor_in(&n, k)).id) continue;
    return devbuf_mul(n.operand[!k], devbuf_div(devbuf_number(1), devbuf_as_exact(*denominator)));
  }
  for (int k = 0; k < operands; k++) {
    n.operand[k] = with_exact_divisor(n.operand[k], steps - 1, denominator);
    if (!denominator->id) continue;
    const node part = look_up(n.operand[k]);
    n.depth = GREATER(n.depth, part.depth + 1);
    return part.kind == NODE_PROBLEM ? n.operand[k] : add_node(&n);
  }
  return x;
}

devbuf_ref take_out_divisor(devbuf_ref *factor) {
  const devbuf_ref one = devbuf_number(1);
  devbuf_ref denominator = no_ref;
  *factor = with_exact_divisor(*factor, MOST_STEPS, &denominator);
  if (!denominator.id) return one;
  /* A divisor that is zero or infinite has left its mark on the terms. */
  const devbuf_ref ratio = devbuf_div(devbuf_as_exact(denominator), denominator);
  return devbuf_where(devbuf_equal(devbuf_as_exact(ratio), one), ratio, one);
}

bool is_error_of_divisor(devbuf_ref x) {
  node ones = look_up(x);
  if (ones.kind == NODE_STEP && ones.op == OP_SHARE) ones = look_up(ones.operand[0]);
  if (ones.kind != NODE_STEP || ones.op != OP_WHERE || !is_number(ones.operand[1], 1)) return false;
  const node test = look_up(ones.operand[2]), tested = look_up(test.operand[0]);
  return test.kind == NODE_STEP && test.op == OP_EQUAL && is_number(test.operand[1], 1) &&
         tested.kind == NODE_STEP && tested.op == OP_AS_EXACT &&
         same_ref(tested.operand[0], ones.operand[0]);
}
