/* Activations, what is computed along one axis, and the rule of a baseline. */
#include "reference/graph/graph.h"

#include <devbuf/formulas.h>

#define NUMBER devbuf_number

devbuf_ref devbuf_relu(devbuf_ref x) {
  return devbuf_maximum(x, NUMBER(0));
}

/* x / 2 * (1 + t), which is how kernels write it, and loses t's low bits for a negative x. */
static devbuf_ref gated(devbuf_ref x, devbuf_ref t) {
  return devbuf_mul(devbuf_mul(devbuf_add(t, NUMBER(1)), NUMBER(0.5)), x);
}

devbuf_ref devbuf_gelu(devbuf_ref x) {
  return gated(x, devbuf_erf(devbuf_mul(x, NUMBER(M_SQRT1_2))));
}

devbuf_ref devbuf_gelu_tanh(devbuf_ref x) {
  const devbuf_ref curve = devbuf_add(devbuf_mul(devbuf_mul(x, x), NUMBER(0.044715)), NUMBER(1));
  return gated(x, devbuf_tanh(devbuf_mul(devbuf_mul(curve, x), NUMBER(M_2_SQRTPI * M_SQRT1_2))));
}

/* Kernels may also take (1 + tanh(x / 2)) / 2, which loses the low bits for a negative x. */
devbuf_ref devbuf_sigmoid(devbuf_ref x) {
  return offset_by(devbuf_div(NUMBER(1), devbuf_add(devbuf_exp(devbuf_neg(x)), NUMBER(1))), 3);
}

devbuf_ref devbuf_silu(devbuf_ref x) {
  return devbuf_mul(devbuf_sigmoid(x), x);
}

/* Refuses a bad axis in the name of the formula that the user called. */
#define ALONG_AXIS(x, axis)                                                                        \
  OPERAND(from, x);                                                                                \
  RESOLVE_AXIS(axis, from, x)

devbuf_ref devbuf_min(devbuf_ref x, int axis) {
  ALONG_AXIS(x, axis);
  return devbuf_neg(devbuf_max(devbuf_neg(x), axis));
}

/* Kernels divide the sum or each term, or keep a running mean. In the last two the terms round. */
devbuf_ref devbuf_mean(devbuf_ref x, int axis) {
  ALONG_AXIS(x, axis);
  return devbuf_div(devbuf_sum(devbuf_approximate(x, 1), axis), NUMBER((double)from.extent[axis]));
}

static devbuf_ref squared(devbuf_ref x) {
  return devbuf_real_part(devbuf_mul(x, devbuf_conj(x)));
}

devbuf_ref devbuf_norm1(devbuf_ref x, int axis) {
  ALONG_AXIS(x, axis);
  return devbuf_sum(devbuf_abs(x), axis);
}

/* Kernels may scale the terms against overflow, which rounds them. */
devbuf_ref devbuf_norm2(devbuf_ref x, int axis) {
  ALONG_AXIS(x, axis);
  return devbuf_sqrt(devbuf_sum(devbuf_approximate(squared(x), 2), axis));
}

/* Any shift cancels, so the maximum's error does too. Kernels may scale both sides before they
 * subtract, or shift by a running maximum, or not at all. */
static devbuf_ref shifted(devbuf_ref x, int axis) {
  return devbuf_sub(devbuf_approximate(x, 1),
                    devbuf_approximate(devbuf_max(devbuf_as_exact(x), axis), 1));
}

devbuf_ref devbuf_softmax(devbuf_ref x, int axis) {
  ALONG_AXIS(x, axis);
  const devbuf_ref e = devbuf_exp(shifted(x, axis));
  return devbuf_mul(e, devbuf_div(NUMBER(1), devbuf_sum(e, axis)));
}

devbuf_ref devbuf_log_softmax(devbuf_ref x, int axis) {
  ALONG_AXIS(x, axis);
  const devbuf_ref s = shifted(x, axis);
  return devbuf_sub(s, devbuf_log(devbuf_sum(devbuf_exp(s), axis)));
}

static devbuf_ref normalised(devbuf_ref x, devbuf_ref variance, double epsilon) {
  return devbuf_mul(x, devbuf_div(NUMBER(1), devbuf_sqrt(devbuf_add(variance, NUMBER(epsilon)))));
}

devbuf_ref devbuf_rms_norm(devbuf_ref x, int axis, double epsilon) {
  ALONG_AXIS(x, axis);
  return normalised(x, devbuf_mean(squared(x), axis), epsilon);
}

/* A zero that has the error of x. */
static devbuf_ref error_of(devbuf_ref x) {
  return devbuf_sub(x, devbuf_as_exact(x));
}

/* Adds what the mean's error does to the variance. It shifts all terms alike, which adds only
 * its square. But a running mean, as in Welford's method, errs differently for each term: its
 * roundings then weigh as those of a sum of the centred terms do. And the mean of the squares less
 * the square of the mean is good enough for data within a few deviations of zero. */
static devbuf_ref spoilt_variance(const node *n) {
  enum { FEW_DEVIATIONS = 8 };
  const devbuf_ref variance = n->operand[0], mean = n->operand[1], centred = n->operand[2];
  const int axis = n->axis;
  const devbuf_ref size = devbuf_as_exact(devbuf_abs(mean)), shift = devbuf_abs(error_of(mean));
  const devbuf_ref running = devbuf_abs(error_of(devbuf_mean(devbuf_as_exact(centred), axis)));
  const devbuf_ref deviation = devbuf_sqrt(devbuf_as_exact(variance));
  const devbuf_ref near = devbuf_mul(deviation, NUMBER(FEW_DEVIATIONS));
  const devbuf_ref share = devbuf_where(devbuf_less(near, size), devbuf_div(near, size), NUMBER(1));
  const devbuf_ref one_pass = devbuf_mul(shift, devbuf_as_exact(devbuf_mul(deviation, share)));
  const devbuf_ref linear = devbuf_mul(devbuf_add(devbuf_mul(running, size), one_pass), NUMBER(2));
  return devbuf_add(variance, devbuf_add(devbuf_mul(shift, shift), linear));
}

/* Kernels may scale x and its mean before they subtract. */
devbuf_ref devbuf_layer_norm(devbuf_ref x, int axis, double epsilon) {
  ALONG_AXIS(x, axis);
  const devbuf_ref terms = devbuf_approximate(x, 1);
  const devbuf_ref mean = shared_by(devbuf_mean(x, axis), count_of(from.rank, from.extent));
  const devbuf_ref shifted_terms = devbuf_sub(terms, mean);
  if (from.kind == NODE_COMPLEX) return devbuf_rms_norm(shifted_terms, axis, epsilon);
  const devbuf_ref centred = devbuf_sub(terms, devbuf_as_exact(mean));
  const devbuf_ref plain = devbuf_mean(devbuf_mul(centred, centred), axis);
  if (look_up(plain).kind == NODE_PROBLEM) return plain;
  node variance = node_on(NODE_WIDENED, plain, mean, centred);
  variance.axis = axis;
  variance.widen = spoilt_variance;
  return normalised(shifted_terms, add_node(&variance), epsilon);
}

devbuf_ref devbuf_like_baseline(devbuf_ref precise, devbuf_ref baseline, double multiple) {
  if (!(multiple >= 0)) return refuse(precise, "%s: the multiple cannot be %g", __func__, multiple);
  const devbuf_ref error = devbuf_as_exact(devbuf_abs(devbuf_sub(baseline, precise)));
  /* Where either is not finite, there is no error to measure. */
  devbuf_ref largest = devbuf_where(devbuf_less(error, NUMBER(INFINITY)), error, NUMBER(0));
  for (int axis = look_up(largest).rank; axis--;) largest = devbuf_max(largest, axis);
  return devbuf_with_error(precise, NUMBER(0), devbuf_mul(largest, NUMBER(multiple)));
}
