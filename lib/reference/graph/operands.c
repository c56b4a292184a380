/* The leaves of an expression, and the parts of complex ones. */
#include "graph.h"

#include "buffer/moving.h"

#include <string.h>

static devbuf_ref real_leaf(devbuf_ref owner, devbuf_view view, bool is_result) {
  const devbuf_format f = devbuf_format_of(view.layout.type);
  node n = node_on(NODE_LEAF, owner, no_ref, no_ref);
  n.view = view;
  n.is_result = is_result;
  n.rank = view.layout.rank;
  memcpy(n.extent, view.layout.extent, (size_t)n.rank * sizeof *n.extent);
  n.integer = !devbuf_is_float(f);
  n.exact = !n.integer || f.bits < 64; /* a double does not hold them all */
  n.doubles = f.scalar == DEVBUF_F64;
  n.narrowest = n.integer ? DEVBUF_NO_TYPE : f.scalar;
  return add_node(&n);
}

static devbuf_ref leaves(devbuf_ref owner, devbuf_view view, bool is_result) {
  if (devbuf_format_of(view.layout.type).parts == 1) return real_leaf(owner, view, is_result);
  return devbuf_complex(real_leaf(owner, devbuf_real(view), is_result),
                        real_leaf(owner, devbuf_imaginary(view), is_result));
}

devbuf_ref new_owner(void) {
  static _Atomic int64_t owners;
  node n = node_on(NODE_NUMBER, no_ref, no_ref, no_ref);
  n.amount = (double)++owners;
  return add_node(&n);
}

devbuf_ref owned_value(devbuf_ref owner, devbuf_view view) {
  return leaves(owner, view, false);
}

static devbuf_ref leaf(const char *name, devbuf_view view, bool is_result) {
  if (check_live_view(&view)) return refuse(no_ref, "%s: %s", name, devbuf_error());
  return leaves(no_ref, view, is_result);
}

static devbuf_ref where_in(devbuf_band band, devbuf_ref x, devbuf_ref elsewhere) {
  const devbuf_ref below = devbuf_sub(devbuf_coordinate(x, -2), devbuf_coordinate(x, -1));
  const devbuf_ref inside =
      devbuf_minimum(devbuf_less_equal(below, devbuf_number((double)band.below)),
                     devbuf_less_equal(devbuf_neg(below), devbuf_number((double)band.above)));
  return devbuf_where(inside, x, elsewhere);
}

/* The matrix that a fill's structure stands for, where the entries that it implies are poison. */
static devbuf_ref with_implied_entries(devbuf_ref x, const devbuf_view *view,
                                       const devbuf_pattern *p) {
  const devbuf_ref zero = devbuf_number(0);
  devbuf_band band;
  if (view->layout.rank < 2 || effective_band(view, 1, NULL, p->triangle, &band)) return x;
  band = intersect_bands(band, p->band);
  if (!p->write_implied && (p->triangle || p->band.limited)) x = where_in(band, x, zero);
  if (p->symmetry && band.limited) {
    const devbuf_ref mirror = devbuf_transposed(x);
    x = where_in(band, x, p->symmetry == DEVBUF_HERMITIAN ? devbuf_conj(mirror) : mirror);
  }
  if (!p->unit_diagonal) return x;
  return devbuf_where(devbuf_equal(devbuf_coordinate(x, -2), devbuf_coordinate(x, -1)),
                      devbuf_number(1), x);
}

devbuf_ref devbuf_value(const devbuf_buffer *buffer) {
  const buffer_state *b = holder_of((uintptr_t)buffer);
  if (!b || !b->owner) return leaf(__func__, devbuf_view_of(buffer), false);
  return with_implied_entries(leaf(__func__, b->at.view, false), &b->at.view, &b->history.pattern);
}

devbuf_ref devbuf_value_of(devbuf_view view) {
  return leaf(__func__, view, false);
}

devbuf_ref devbuf_result_of(devbuf_view view) {
  return leaf(__func__, view, true);
}

static node number_for(devbuf_ref owner, double value) {
  node n = look_up(devbuf_number(value));
  n.operand[0] = owner;
  return n;
}

devbuf_ref filled(const node *shape, double value) {
  node n = number_for(shape->operand[0], value);
  n.rank = shape->rank;
  memcpy(n.extent, shape->extent, sizeof n.extent);
  return add_node(&n);
}

devbuf_ref devbuf_coordinate(devbuf_ref like, int axis) {
  OPERAND(shape, like);
  RESOLVE_AXIS(axis, shape, like);
  node n = number_for(like, 0);
  n.axis = axis;
  n.rank = shape.rank;
  for (int k = 0; k < n.rank; k++) n.extent[k] = k == axis ? shape.extent[k] : 1;
  return add_node(&n);
}

devbuf_ref devbuf_complex(devbuf_ref real, devbuf_ref imaginary) {
  OPERAND(a, real);
  OPERAND(b, imaginary);
  node n = node_on(NODE_COMPLEX, real, imaginary, no_ref);
  if (a.kind == NODE_COMPLEX || b.kind == NODE_COMPLEX)
    return refuse(real, "%s: the parts must be real", __func__);
  if (!broadcast_shape(&n, b.rank, b.extent))
    return refuse(real, "%s: the shapes %s and %s do not broadcast", __func__, SHAPE(a), SHAPE(b));
  for (int k = 0; k < 2; k++) {
    n.operand[k] = devbuf_broadcast_to(n.operand[k], n.rank, n.extent);
    if (look_up(n.operand[k]).kind == NODE_PROBLEM) return n.operand[k];
  }
  return add_node(&n);
}

devbuf_ref devbuf_real_part(devbuf_ref x) {
  const node n = look_up(x);
  return n.kind == NODE_COMPLEX ? n.operand[0] : x;
}

devbuf_ref devbuf_imaginary_part(devbuf_ref x) {
  OPERAND(n, x);
  if (n.kind == NODE_COMPLEX) return n.operand[1];
  if (same_ref(x, devbuf_anything())) return x;
  const node shape = node_on(NODE_NUMBER, x, no_ref, no_ref);
  return n.rank ? filled(&shape, 0) : devbuf_number(0);
}

devbuf_ref devbuf_conj(devbuf_ref x) {
  if (!is_complex(x)) return x;
  return devbuf_complex(devbuf_real_part(x), devbuf_neg(devbuf_imaginary_part(x)));
}

devbuf_ref add_for_each_part(const node *n) {
  if (!is_complex(n->operand[0])) return add_node(n);
  node real = *n, imaginary = *n;
  real.operand[0] = devbuf_real_part(n->operand[0]);
  imaginary.operand[0] = devbuf_imaginary_part(n->operand[0]);
  return devbuf_complex(add_node(&real), add_node(&imaginary));
}

bool has_unjudged(devbuf_ref x) {
  return look_up(x).partial;
}

/* Anything survives only selection and rearrangement, so only those are followed. */
devbuf_ref unjudged_of(devbuf_ref x) {
  OPERAND(from, x);
  const devbuf_ref first = from.operand[0];
  const bool is_step = from.kind == NODE_STEP;
  if (from.partial && (from.kind == NODE_REMAP || from.kind == NODE_RESHAPE)) {
    node n = node_on(from.kind, unjudged_of(first), no_ref, no_ref);
    n.rank = from.rank;
    memcpy(n.extent, from.extent, sizeof n.extent);
    n.remap = from.remap;
    return add_node(&n);
  }
  devbuf_ref mask = devbuf_number(same_ref(x, devbuf_anything()));
  if (from.partial &&
      (from.kind == NODE_COMPLEX || from.kind == NODE_CLAIM || (is_step && from.op == OP_SHARE)))
    mask = unjudged_of(first);
  else if (from.partial && is_step && from.op == OP_WHERE)
    mask = devbuf_where(from.operand[2], unjudged_of(first), unjudged_of(from.operand[1]));
  else if (is_step && from.op == OP_SET_DRIFT)
    mask = devbuf_equal(from.operand[1], devbuf_number(INFINITY));
  return devbuf_broadcast_to(mask, from.rank, from.extent);
}
