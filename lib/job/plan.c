#include "plan.h"

#include "shape/view.h"
#include "tile_shape.h"

#include <string.h>

/* Below this, walking the items of a pointer table one at a time leaves a GPU idle. */
enum { MIN_TABLE_ITEM = 8 };

/* The layout's first element lies `diagonal` diagonals below the whole tensor's. */
static devbuf_band stored_band_at(const devbuf_layout *layout, int64_t diagonal) {
  if (!layout->stored.limited) return layout->stored;
  const int64_t shift =
      layout->start[layout->rank - 2] - layout->start[layout->rank - 1] - diagonal;
  return (devbuf_band){true, layout->stored.below - shift, layout->stored.above + shift};
}

devbuf_band stored_band(const devbuf_layout *layout, const devbuf_shard *shard) {
  const int rank = layout->rank;
  return stored_band_at(layout,
                        shard && rank > 1 ? shard->origin[rank - 2] - shard->origin[rank - 1] : 0);
}

bool band_covers(devbuf_band outer, devbuf_band inner) {
  return !outer.limited ||
         (inner.limited && outer.below >= inner.below && outer.above >= inner.above);
}

void order_points(points *s, const int *order) {
  for (int k = 0; k < s->rank; k++) {
    s->axis[k] = order[s->rank - 1 - k];
    s->extent[k] = divisor_of(s->view[0].layout.extent[s->axis[k]]);
  }
}

void make_points(points *s, const devbuf_view *views, int count, const devbuf_shard *shard) {
  const devbuf_layout *layout = &views[0].layout;
  const int rank = layout->rank, parts = devbuf_format_of(layout->type).parts;
  memset(s, 0, sizeof *s);
  s->views = count;
  s->rank = rank;
  s->parts = parts;
  s->count = layout_count(layout) * parts;

  for (int v = 0; v < count; v++) {
    s->view[v] = views[v];
    s->bits[v] = devbuf_format_of(views[v].layout.type).bits;
    s->is_complex[v] = devbuf_format_of(views[v].layout.type).parts == 2;
    s->tabled |= has_tables(&views[v]);
    const devbuf_layout *own = &views[v].layout;
    for (int axis = 0; axis < rank; axis++) {
      const bool special = own->start[axis] || views[v].tables.strides[axis] ||
                           own->swizzle[axis] || (own->block && axis == own->split_axis) ||
                           (own->curve && axis == own->curve_axis);
      s->plain_axes |= (uint32_t)!special << (v * DEVBUF_MAX_RANK + axis);
    }
  }
  s->per_item = divisor_of(rank ? s->count / parts / layout->extent[0] : 1);

  int64_t stride = parts;
  for (int axis = rank; axis--; stride *= shard ? shard->whole[axis] : layout->extent[axis]) {
    s->index_stride[axis] = stride;
    s->first_index += shard ? shard->origin[axis] * stride : 0;
  }
  s->first_row = shard && rank > 1 ? shard->origin[rank - 2] : 0;
  s->first_column = shard && rank > 0 ? shard->origin[rank - 1] : 0;

  devbuf_layout ordered = *layout;
  if (s->tabled) ordered.stride[0] = 0; /* sorts as the slowest */
  int order[DEVBUF_MAX_RANK];
  axes_by_stride(&ordered, order);
  order_points(s, order);
}

static void append_axis(plan *p, int64_t extent, const int64_t *stride) {
  p->extent[p->rank] = extent;
  for (int o = 0; o < OPERANDS; o++) p->of[o].stride[p->rank] = stride[o];
  p->rank++;
}

static int64_t index_step(int64_t whole, int64_t stride, indexing need) {
  return need == WHOLE_INDEX ? whole : need == PARITY_INDEX ? stride : 0;
}

/* Appends a logical axis as one plan axis, or as several if views split it evenly by layout.block.
 */
static bool lower_axis(plan *p, const points *s, int axis, indexing need) {
  const int64_t extent = s->view[0].layout.extent[axis];
  for (int64_t done = 1; done < extent;) {
    int64_t next = extent, stride[OPERANDS] = {0};
    for (int v = 0; v < s->views; v++) {
      const devbuf_layout *layout = &s->view[v].layout;
      const int64_t split = is_even_axis(layout, axis) ? 1 : layout->block;
      if (layout->start[axis] % split) return false;
      if (split > done) next = LESSER(next, split);
      stride[v] = (1 + s->is_complex[v]) *
                  (split > done ? layout->inner * done : layout->stride[axis] * (done / split));
    }
    if (extent % next || next % done) return false;
    stride[INDEX] = index_step(s->index_stride[axis] * done, stride[0], need);
    append_axis(p, next / done, stride);
    done = next;
  }
  return true;
}

static bool joins(const plan *p, const plan *from, int axis) {
  const int last = p->rank - 1;
  for (int o = 0; o < OPERANDS; o++)
    if (from->of[o].stride[axis] != p->of[o].stride[last] * p->extent[last]) return false;
  return true;
}

static void copy_axis(plan *p, const plan *from, int axis) {
  int64_t stride[OPERANDS];
  for (int o = 0; o < OPERANDS; o++) stride[o] = from->of[o].stride[axis];
  append_axis(p, from->extent[axis], stride);
}

/* Turns view 0's strides positive, sorts the axes by them, and merges those that join. A band's
 * axes stay as they are, but for taking in the complex part. */
static void simplify(plan *p, plan *raw) {
  int order[PLAN_RANK];
  const int rank = raw->rank - raw->tabled, fixed = raw->band.limited ? raw->band.axis + 2 : 0;
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = axis;
    if (raw->of[0].stride[axis] >= 0) continue;
    for (int o = 0; o < OPERANDS; o++) {
      raw->of[o].offset += (raw->extent[axis] - 1) * raw->of[o].stride[axis];
      raw->of[o].stride[axis] = -raw->of[o].stride[axis];
    }
  }
  sort_axes(order + fixed, rank - fixed, raw->of[0].stride);
  *p = *raw;
  p->rank = 0;
  for (int k = 0; k < rank; k++) {
    if (!k || k == fixed - 1 || k == fixed || !joins(p, raw, order[k])) {
      copy_axis(p, raw, order[k]);
      continue;
    }
    p->extent[p->rank - 1] *= raw->extent[order[k]];
    if (k < fixed) p->band = (plan_band){true, false, 0, 2, 2 * p->band.low, 2 * p->band.high};
  }
  if (!rank) append_axis(p, 1, (int64_t[OPERANDS]){1, 1, 1, 1});
  if (raw->tabled) copy_axis(p, raw, rank);
}

/* Which of the last two axes counts the lines of a band: the stored columns, else view 0's slower.
 */
static int line_axis(const points *s) {
  const int64_t *stride = s->view[0].layout.stride + s->rank - 2;
  int axis = s->rank - 2 + (llabs(stride[1]) > llabs(stride[0]));
  for (int v = s->views; v--;)
    if (s->view[v].layout.curve) axis = s->view[v].layout.curve_axis;
  return axis;
}

/* Appends the two axes of the matrix. */
static bool lower_band(plan *raw, const points *s, indexing need, devbuf_band band) {
  const int y = line_axis(s), x = 2 * s->rank - 3 - y;
  const int64_t *extent = s->view[0].layout.extent;
  if (raw->tabled && s->rank == 2) return false;
  /* The limits in the views' own coordinates, kept small enough to add to. */
  const int64_t shift = s->first_row - s->first_column, most = extent[x] + extent[y];
  const int64_t below = GREATER(LESSER(band.below, most + shift) - shift, -most),
                above = GREATER(LESSER(band.above, most - shift) + shift, -most);
  raw->band =
      (plan_band){true, false, raw->rank, 1, x < y ? -above : -below, (x < y ? below : above) + 1};

  for (int k = 0, axis = x; k < 2; k++, axis = y) {
    int64_t stride[OPERANDS] = {0};
    for (int v = 0; v < s->views; v++) {
      const devbuf_layout *layout = &s->view[v].layout;
      const int curve = axis == layout->curve_axis ? layout->curve : 0;
      if ((layout->block && axis == layout->split_axis) || (curve && axis == x)) return false;
      stride[v] = (1 + s->is_complex[v]) * (layout->stride[axis] + curve * layout->start[axis]);
      raw->of[v].curve = (1 + s->is_complex[v]) * curve;
    }
    stride[INDEX] = index_step(s->index_stride[axis], stride[0], need);
    if (stride[0] < 0) return false;
    append_axis(raw, extent[axis], stride);
  }
  return true;
}

static bool lower(plan *raw, const points *s, indexing need, devbuf_band band) {
  for (int v = 0; v < s->views; v++) {
    const devbuf_view *view = &s->view[v];
    operand *o = &raw->of[v];
    *o = (operand){view->data, view->tables.pointers, view->tables.step, view->layout.offset, {0}};
    if (!band_covers(stored_band_at(&view->layout, s->first_row - s->first_column), band))
      return false;
    for (int axis = 0; axis < s->rank; axis++) {
      if (view->tables.strides[axis] || view->layout.swizzle[axis]) return false;
      o->offset += devbuf_axis_position(&view->layout, axis, view->layout.stride[axis], 0);
    }
    o->offset *= 1 + s->is_complex[v];
    raw->tabled |= o->table != NULL;
  }
  raw->of[INDEX].offset = need == WHOLE_INDEX ? s->first_index : 0;
  if (s->parts == 2)
    append_axis(raw, 2,
                (int64_t[OPERANDS]){1, s->is_complex[1], s->is_complex[2], need != NO_INDEX});
  if (band.limited && !lower_band(raw, s, need, band)) return false;
  for (int axis = s->rank - 1 - 2 * band.limited; axis >= raw->tabled; axis--)
    if (!lower_axis(raw, s, axis, need)) return false;
  if (!raw->tabled) return true;

  const int before = raw->rank;
  if (s->per_item.value < MIN_TABLE_ITEM || !lower_axis(raw, s, 0, need)) return false;
  if (raw->rank == before) append_axis(raw, 1, (int64_t[OPERANDS]){0});
  return raw->rank == before + 1;
}

void make_plan(space *walk, indexing need, devbuf_band band) {
  plan raw = {0};
  walk->planned = lower(&raw, &walk->points, need, band);
  if (walk->planned) simplify(&walk->plan, &raw);
}
