/* Scaled tensors as operands, and what a quantiser must write. */
#include "ops/scaling.h"
#include "reference/graph/graph.h"

#include "base/float_mode.h"

#include <string.h>

#define NUMBER devbuf_number

/* Repeats a number for each block over the block's elements. */
static devbuf_ref over_blocks(devbuf_ref each, const devbuf_scaled *x) {
  const devbuf_ref like = devbuf_result_of(x->values);
  const int rank = x->values.layout.rank;
  for (int side = rank < 2; side < 2; side++) {
    const int64_t block = x->scaling.block[side];
    if (block == 1 || side_of(&x->scales.layout, side) == 1) continue;
    const devbuf_ref place = devbuf_div(devbuf_coordinate(like, side - 2), NUMBER((double)block));
    each = devbuf_gather(each, side - 2, devbuf_floor(devbuf_as_exact(place)));
  }
  return each;
}

/* Matrix units are chosen by the values' type, however few bits the scales have. */
static devbuf_ref as_precise_as_values(devbuf_ref product, const devbuf_scaled *x) {
  node n = look_up(product);
  const devbuf_type type = x->values.layout.type;
  n.narrowest = devbuf_is_float(devbuf_format_of(type)) ? type : DEVBUF_F32;
  return n.kind == NODE_PROBLEM ? product : add_node(&n);
}

devbuf_ref devbuf_dequantized(devbuf_scaled x) {
  if (resolve_scaled(&x)) return refuse(no_ref, "%s: %s", __func__, devbuf_error());
  devbuf_ref factor = devbuf_value_of(x.scales);
  if (x.scaling.global) factor = devbuf_mul(factor, devbuf_value_of(x.global));
  return as_precise_as_values(devbuf_mul(devbuf_value_of(x.values), over_blocks(factor, &x)), &x);
}

/* ---- Quantising ---- */

/* The largest of each `block` magnitudes along an axis. */
static devbuf_ref largest_along(devbuf_ref sizes, int axis, int64_t block) {
  OPERAND(from, sizes);
  const int64_t extent = from.extent[axis];
  if (block >= extent) return devbuf_max(sizes, axis);
  if (block == 1) return sizes;
  const devbuf_ref whole_blocks = devbuf_padded(sizes, axis, 0, round_up(extent, block) - extent);
  const devbuf_ref largest = devbuf_max(devbuf_windows(whole_blocks, axis, block, block, 1), -1);
  int64_t shape[DEVBUF_MAX_RANK];
  memcpy(shape, from.extent, sizeof shape);
  shape[axis] = ceil_div(extent, block);
  return devbuf_reshaped(largest, from.rank, shape);
}

/* The largest magnitude for each element of `part`, whose blocks are given unless it spans them. */
static devbuf_ref largest_for(devbuf_ref sizes, const devbuf_view *part, const int64_t *block) {
  const int rank = part->layout.rank;
  for (int axis = rank; axis--;)
    if (part->layout.extent[axis] == 1)
      sizes = look_up(sizes).extent[axis] == 1 ? sizes : devbuf_max(sizes, axis);
    else if (axis >= rank - 2)
      sizes = largest_along(sizes, axis, block[axis - rank + 2]);
  return sizes;
}

static devbuf_ref clamped(devbuf_ref x, double low, double high) {
  return devbuf_minimum(devbuf_maximum(x, NUMBER(low)), NUMBER(high));
}

static devbuf_ref where_finite(devbuf_ref x) {
  return devbuf_less(devbuf_abs(x), NUMBER(INFINITY));
}

/* Matches whatever the kernel wrote, unless that would turn a zero into a NaN. */
static devbuf_ref any_number(devbuf_view got) {
  const devbuf_ref written = devbuf_result_of(got);
  return devbuf_where(where_finite(written), written, NUMBER(0));
}

/* Kernels divide in either order, or multiply by reciprocals. */
static devbuf_ref quotient(devbuf_ref a, devbuf_ref b) {
  return devbuf_approximate(devbuf_div(a, b), 1);
}

/* The formats leave open what becomes of a block that is not finite, and zeros take any scale. */
static devbuf_ref scale_for(devbuf_ref largest, devbuf_ref global, scale_rule rule,
                            devbuf_view got) {
  const devbuf_format f = devbuf_format_of(got.layout.type);
  const devbuf_ref size = global.id ? quotient(largest, devbuf_abs(global)) : largest;
  /* Numbers from 3/4 to 3/2 of a power of two round to it. */
  const devbuf_ref scale =
      rule.is_power ? devbuf_cast(clamped(devbuf_mul(size, NUMBER(1.5 / (double)rule.limit)),
                                          0x1p-127, 0x1p127),
                                  DEVBUF_UE8M0)
                    : quotient(size, NUMBER((double)rule.limit));
  const devbuf_ref fitting = devbuf_minimum(scale, NUMBER(highest_value(f)));
  return devbuf_where(where_finite(largest),
                      devbuf_where(devbuf_equal(largest, NUMBER(0)), any_number(got), fitting),
                      devbuf_anything());
}

static devbuf_ref values_for(devbuf_ref x, devbuf_ref largest, devbuf_ref global,
                             const devbuf_scaled *got) {
  const double limit = highest_value(devbuf_format_of(got->values.layout.type));
  const devbuf_ref scales = devbuf_result_of(got->scales);
  const devbuf_ref factor = over_blocks(global.id ? devbuf_mul(scales, global) : scales, got);
  const devbuf_ref values = devbuf_where(devbuf_equal(factor, NUMBER(0)), any_number(got->values),
                                         clamped(quotient(x, factor), -limit, limit));
  return devbuf_where(over_blocks(where_finite(largest), got), values, devbuf_anything());
}

static devbuf_status check_quantizing(devbuf_ref x, devbuf_scaled *got, scale_rule *global_rule) {
  TRY(resolve_scaled(got));
  TRY(check_ref(x));
  const node n = look_up(x);
  const devbuf_layout *values = &got->values.layout;
  REQUIRE(n.kind != NODE_COMPLEX, "scaled tensors are real, and the reference is not");
  REQUIRE(n.rank == values->rank &&
              !memcmp(n.extent, values->extent, (size_t)n.rank * sizeof *n.extent),
          "the values have the shape %s, and the reference %s", SHAPE(*values), SHAPE(n));
  return got->scaling.global == DEVBUF_GLOBAL_FITTED ? rule_of_global(got, global_rule) : DEVBUF_OK;
}

devbuf_quantization devbuf_quantized(devbuf_ref x, devbuf_scaled got) {
  USE_DEFAULT_FLOAT_MODE();
  scale_rule global_rule = {0};
  if (check_quantizing(x, &got, &global_rule)) {
    const devbuf_ref problem = refuse(no_ref, "%s: %s", __func__, devbuf_error());
    return (devbuf_quantization){problem, problem, problem};
  }
  const bool is_fitted = got.scaling.global == DEVBUF_GLOBAL_FITTED;
  const devbuf_ref largest = largest_for(devbuf_abs(x), &got.scales, got.scaling.block);
  const devbuf_ref global = is_fitted            ? devbuf_result_of(got.global)
                            : got.scaling.global ? devbuf_value_of(got.global)
                                                 : no_ref;
  return (devbuf_quantization){values_for(x, largest, global, &got),
                               scale_for(largest, global, rule_of_scales(&got), got.scales),
                               is_fitted
                                   ? scale_for(largest_for(largest, &got.global, got.scaling.block),
                                               no_ref, global_rule, got.global)
                                   : no_ref};
}
