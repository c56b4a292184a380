#include "plan.h"

#include "element/tile.h"
#include "view.h"

#include <string.h>

/* Below this, walking the items of a pointer table one at a time leaves a GPU idle. */
enum { MIN_TABLE_ITEM = 8 };

void order_sites(sites *s, const int *order) {
  for (int k = 0; k < s->rank; k++) {
    s->axis[k] = order[s->rank - 1 - k];
    s->extent[k] = divisor_of(s->view[0].layout.extent[s->axis[k]]);
  }
}

void make_sites(sites *s, const devbuf_view *views, int count, const devbuf_shard *shard) {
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
                           (own->block && axis == own->split_axis) ||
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
  order_sites(s, order);
}

static void append_axis(plan *p, int64_t extent, const int64_t *stride) {
  p->extent[p->rank] = extent;
  for (int o = 0; o < OPERANDS; o++) p->of[o].stride[p->rank] = stride[o];
  p->rank++;
}

/* Appends a logical axis as one plan axis, or as several if views split it into whole blocks. */
static bool lower_axis(plan *p, const sites *s, int axis, indexing need) {
  const int64_t extent = s->view[0].layout.extent[axis];
  for (int64_t done = 1; done < extent;) {
    int64_t next = extent, stride[OPERANDS] = {0};
    for (int v = 0; v < s->views; v++) {
      const devbuf_layout *layout = &s->view[v].layout;
      const int64_t block = is_even_axis(layout, axis) ? 1 : layout->block;
      if (layout->start[axis] % block) return false;
      if (block > done) next = LESSER(next, block);
      stride[v] = (1 + s->is_complex[v]) *
                  (block > done ? layout->inner * done : layout->stride[axis] * (done / block));
    }
    if (extent % next || next % done) return false;
    stride[INDEX] = need == WHOLE_INDEX    ? s->index_stride[axis] * done
                    : need == PARITY_INDEX ? stride[0]
                                           : 0;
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

/* Turns view 0's strides positive, sorts the axes by them, and merges those that join. */
static void simplify(plan *p, plan *raw) {
  int order[PLAN_RANK];
  const int rank = raw->rank - raw->tabled;
  for (int axis = 0; axis < rank; axis++) {
    order[axis] = axis;
    if (raw->of[0].stride[axis] >= 0) continue;
    for (int o = 0; o < OPERANDS; o++) {
      raw->of[o].offset += (raw->extent[axis] - 1) * raw->of[o].stride[axis];
      raw->of[o].stride[axis] = -raw->of[o].stride[axis];
    }
  }
  sort_axes(order, rank, raw->of[0].stride);
  *p = *raw;
  p->rank = 0;
  for (int k = 0; k < rank; k++) {
    if (k && joins(p, raw, order[k]))
      p->extent[p->rank - 1] *= raw->extent[order[k]];
    else
      copy_axis(p, raw, order[k]);
  }
  if (!rank) append_axis(p, 1, (int64_t[OPERANDS]){1, 1, 1, 1});
  if (raw->tabled) copy_axis(p, raw, rank);
}

static bool lower(plan *raw, const sites *s, indexing need) {
  for (int v = 0; v < s->views; v++) {
    const devbuf_view *view = &s->view[v];
    operand *o = &raw->of[v];
    *o = (operand){view->data, view->tables.pointers, view->tables.step, view->layout.offset, {0}};
    if (view->layout.stored.limited) return false;
    for (int axis = 0; axis < s->rank; axis++) {
      if (view->tables.strides[axis]) return false;
      o->offset += devbuf_axis_position(&view->layout, axis, view->layout.stride[axis], 0);
    }
    o->offset *= 1 + s->is_complex[v];
    raw->tabled |= o->table != NULL;
  }
  raw->of[INDEX].offset = need == WHOLE_INDEX ? s->first_index : 0;
  if (s->parts == 2)
    append_axis(raw, 2,
                (int64_t[OPERANDS]){1, s->is_complex[1], s->is_complex[2], need != NO_INDEX});
  for (int axis = s->rank - 1; axis >= raw->tabled; axis--)
    if (!lower_axis(raw, s, axis, need)) return false;
  if (!raw->tabled) return true;

  const int before = raw->rank;
  if (s->per_item.value < MIN_TABLE_ITEM || !lower_axis(raw, s, 0, need)) return false;
  if (raw->rank == before) append_axis(raw, 1, (int64_t[OPERANDS]){0});
  return raw->rank == before + 1;
}

void make_plan(space *walk, indexing need) {
  plan raw = {0};
  walk->planned = lower(&raw, &walk->sites, need);
  if (walk->planned) simplify(&walk->plan, &raw);
}
