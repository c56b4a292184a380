/* Views of foreign memory, and views of views. */
#include "view.h"

#include <stdlib.h>
#include <string.h>

devbuf_view bad_view(const char *problem, int64_t a, int64_t b, int64_t c) {
  return (devbuf_view){.layout = bad_layout(problem, a, b, c)};
}

static devbuf_view bad_axis(const devbuf_view *view, int axis) {
  return bad_view("there is no axis %lld in a view of rank %lld", axis, view->layout.rank, 0);
}

bool has_tables(const devbuf_view *view) {
  bool any = view->tables.pointers;
  for (int axis = 0; axis < DEVBUF_MAX_RANK; axis++) any |= view->tables.strides[axis] != NULL;
  return any;
}

bool repeats(const devbuf_view *view, int axis) {
  const devbuf_layout *layout = &view->layout;
  return layout->extent[axis] > 1 && !layout->stride[axis] && is_even_axis(layout, axis) &&
         (axis || !view->tables.pointers || !view->tables.step);
}

bool same_shape(const devbuf_layout *a, const devbuf_layout *b) {
  return a->rank == b->rank && !memcmp(a->extent, b->extent, (size_t)a->rank * sizeof *a->extent);
}

devbuf_status check_memory(devbuf_memory memory) {
  switch (memory) {
  case DEVBUF_DEVICE_MEMORY:
  case DEVBUF_PINNED_MEMORY:
  case DEVBUF_MANAGED_MEMORY:
  case DEVBUF_HOST_MEMORY: return DEVBUF_OK;
  }
  return FAIL(DEVBUF_INVALID, "%d is not a devbuf_memory", (int)memory);
}

devbuf_status check_view(const devbuf_view *view) {
  const devbuf_layout *layout = &view->layout;
  TRY(check_layout(layout));
  TRY(check_memory(view->memory));
  REQUIRE(view->data || view->tables.pointers || !layout_count(layout),
          "the view of shape %s has a NULL address", TUPLE(layout->rank, layout->extent));
  REQUIRE(layout->rank || !has_tables(view), "a view with tables needs a batch axis");
  REQUIRE((uintptr_t)view->data % (unsigned)scalar_bytes(layout->type) == 0,
          "the address %p is not aligned for %s", view->data, devbuf_type_name(layout->type));
  return DEVBUF_OK;
}

devbuf_status check_writable_view(const devbuf_view *view) {
  TRY(check_view(view));
  devbuf_layout layout = view->layout;
  /* Strides that come from tables are the caller's to get right. */
  for (int axis = 0; axis < layout.rank; axis++)
    if (view->tables.strides[axis]) layout.stride[axis] = 0;
  return check_writable_layout(&layout);
}

devbuf_status resolve_shard(const devbuf_layout *layout, const devbuf_shard *given,
                            devbuf_shard *shard) {
  const int rank = layout->rank;
  *shard = (devbuf_shard){{0}, {0}};
  for (int axis = 0; axis < rank; axis++) {
    const int64_t whole = shard->whole[axis] = given ? given->whole[axis] : layout->extent[axis];
    const int64_t origin = shard->origin[axis] = given ? given->origin[axis] : 0;
    REQUIRE(origin >= 0 && whole >= origin && layout->extent[axis] <= whole - origin,
            "a shard of shape %s at %s does not lie within %s", TUPLE(rank, layout->extent),
            TUPLE(rank, given->origin), TUPLE(rank, given->whole));
  }
  return given ? devbuf_validate(devbuf_strided(layout->type, rank, shard->whole, NULL))
               : DEVBUF_OK;
}

devbuf_view devbuf_wrap(devbuf_device *device, devbuf_memory memory, void *data,
                        devbuf_layout layout) {
  return (devbuf_view){.layout = layout,
                       .data = data,
                       .device = device,
                       .memory = device ? memory : DEVBUF_HOST_MEMORY};
}

devbuf_view devbuf_wrap_host(const void *data, devbuf_layout layout) {
  return devbuf_wrap(NULL, DEVBUF_HOST_MEMORY, (void *)data, layout);
}

devbuf_view devbuf_wrap_table(devbuf_device *device, devbuf_memory memory, void *const *pointers,
                              int64_t count, devbuf_layout item) {
  devbuf_view view = devbuf_wrap(device, memory, NULL, devbuf_batch(item, 0, count));
  view.tables = (devbuf_tables){.pointers = pointers, .step = 1};
  return view;
}

devbuf_view devbuf_with_item_strides(devbuf_view batch, int axis, const void *strides,
                                     int stride_bytes) {
  if (check_layout(&batch.layout)) return batch;
  if (axis < 1 || axis >= batch.layout.rank)
    return bad_view("axis %lld of a batch of rank %lld is not an axis of its items", axis,
                    batch.layout.rank, 0);
  if (!strides) return bad_view("the table of strides is NULL", 0, 0, 0);
  if ((stride_bytes != 4 && stride_bytes != 8) ||
      (batch.tables.stride_bytes && batch.tables.stride_bytes != stride_bytes))
    return bad_view("a view's stride tables have entries of either 4 or 8 bytes, not %lld",
                    stride_bytes, 0, 0);
  if (batch.layout.stored.limited || !is_even_axis(&batch.layout, 0) ||
      (has_tables(&batch) && batch.tables.step != 1))
    return bad_view("tables of strides suit neither band or packed storage nor a batch axis that "
                    "is split or stepped",
                    0, 0, 0);
  batch.layout.stride[axis] = 1;
  batch.layout.tail = 0;
  batch.tables.strides[axis] = strides;
  batch.tables.stride_bytes = stride_bytes;
  batch.tables.step = 1;
  return batch;
}

static void slice_tables(devbuf_tables *tables, int64_t start, int64_t step) {
  if (tables->pointers) tables->pointers += start * tables->step;
  for (int axis = 0; axis < DEVBUF_MAX_RANK; axis++)
    if (tables->strides[axis])
      tables->strides[axis] =
          (const char *)tables->strides[axis] + start * tables->step * tables->stride_bytes;
  tables->step *= step;
}

devbuf_view devbuf_slice(devbuf_view view, int axis, int64_t start, int64_t count, int64_t step) {
  devbuf_layout *layout = &view.layout;
  if (check_layout(layout)) return view;
  if (axis < 0 || axis >= layout->rank) return bad_axis(&view, axis);
  const int64_t extent = layout->extent[axis];
  const __int128 last = start + ((__int128)count - 1) * step;
  if (count < 0 || start < 0 || start > extent ||
      (count && (start == extent || last < 0 || last >= extent)))
    return bad_view("a slice of %lld from %lld leaves an axis of extent %lld", count, start,
                    extent);
  if (count < 2) step = 1;
  layout->extent[axis] = count;
  layout->tail = 0;
  if (!layout_count(layout)) return view;

  if (!is_even_axis(layout, axis) || view.tables.strides[axis]) {
    if (step != 1)
      return bad_view("axis %lld is not evenly strided, so a slice of it cannot step by %lld", axis,
                      step, 0);
    layout->start[axis] += start;
    return view;
  }
  if (axis == 0) slice_tables(&view.tables, start, step);
  layout->offset += (layout->start[axis] + start) * layout->stride[axis];
  layout->start[axis] = 0;
  layout->stride[axis] *= step;
  devbuf_normalize(&view);
  return view;
}

/* Axis i of the result is axis from[i] of the view, or a new one of stride 0 where that is -1. */
static devbuf_view rearranged(const devbuf_view *view, int rank, const int *from) {
  const devbuf_layout *old = &view->layout;
  devbuf_view result = *view;
  devbuf_layout *layout = &result.layout;
  layout->rank = rank;
  layout->batched &= rank && from[0] == 0;
  layout->block = layout->split_axis = 0;
  for (int axis = 0; axis < DEVBUF_MAX_RANK; axis++) {
    const int source = axis < rank ? from[axis] : -1;
    layout->extent[axis] = source < 0 ? axis < rank : old->extent[source];
    layout->stride[axis] = source < 0 ? 0 : old->stride[source];
    layout->start[axis] = source < 0 ? 0 : old->start[source];
    layout->swizzle[axis] = source < 0 ? 0 : old->swizzle[source];
    result.tables.strides[axis] = source < 0 ? NULL : view->tables.strides[source];
    if (old->block && source == old->split_axis)
      layout->split_axis = axis, layout->block = old->block;
    if (old->stored.limited && source == old->curve_axis) layout->curve_axis = axis;
  }
  if (has_tables(view) && from[0] != 0)
    return bad_view("an axis that goes through tables must stay the first", 0, 0, 0);
  if (!old->stored.limited) return result;
  if (rank < 2 || LESSER(from[rank - 2], from[rank - 1]) != old->rank - 2)
    return bad_view("the matrix axes of band or packed storage must stay the last two", 0, 0, 0);
  if (from[rank - 1] < from[rank - 2])
    layout->stored = (devbuf_band){true, old->stored.above, old->stored.below};
  return result;
}

devbuf_view drop_axis(devbuf_view view, int axis) {
  if (axis == 0 && has_tables(&view)) return devbuf_item(&view, 0);
  if (view.tables.strides[axis] && view.layout.start[axis])
    return bad_view("axis %lld takes its strides from a table, so select the item first", axis, 0,
                    0);
  view.layout.offset += devbuf_axis_position(&view.layout, axis, view.layout.stride[axis], 0);
  int kept[DEVBUF_MAX_RANK] = {0};
  for (int k = 0; k < view.layout.rank - 1; k++) kept[k] = k + (k >= axis);
  view = rearranged(&view, view.layout.rank - 1, kept);
  devbuf_normalize(&view);
  return view;
}

devbuf_view devbuf_permute(devbuf_view view, const int *order) {
  if (check_layout(&view.layout) || !view.layout.rank) return view;
  if (!order) return bad_view("the order of axes is NULL", 0, 0, 0);
  unsigned seen = 0;
  for (int k = 0; k < view.layout.rank; k++) {
    if (order[k] < 0 || order[k] >= view.layout.rank) return bad_axis(&view, order[k]);
    if (seen >> order[k] & 1) return bad_view("the order names axis %lld twice", order[k], 0, 0);
    seen |= 1U << order[k];
  }
  return rearranged(&view, view.layout.rank, order);
}

devbuf_view devbuf_transpose(devbuf_view view) {
  if (check_layout(&view.layout)) return view;
  const int rank = view.layout.rank;
  if (rank < 2) return bad_view("a view of rank %lld has no two axes to swap", rank, 0, 0);
  int order[DEVBUF_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
  order[rank - 2] = rank - 1;
  order[rank - 1] = rank - 2;
  return rearranged(&view, rank, order);
}

devbuf_view devbuf_broadcast(devbuf_view view, int rank, const int64_t *extent) {
  const devbuf_layout shape = devbuf_strided(view.layout.type, rank, extent, extent);
  if (check_layout(&view.layout)) return view;
  if (shape.problem) return (devbuf_view){.layout = shape};
  const int added = rank - view.layout.rank;
  if (added < 0)
    return bad_view("a view of rank %lld cannot be broadcast to rank %lld", view.layout.rank, rank,
                    0);
  int from[DEVBUF_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++) from[axis] = GREATER(axis - added, -1);
  if (added) view = rearranged(&view, rank, from);

  devbuf_layout *layout = &view.layout;
  for (int axis = 0; axis < layout->rank; axis++) {
    if (layout->extent[axis] == extent[axis]) continue;
    if (layout->extent[axis] != 1 || (layout->stored.limited && axis >= rank - 2) ||
        (view.tables.strides[axis] && layout->start[axis]))
      return bad_view("axis %lld, of extent %lld, cannot be broadcast to %lld", axis,
                      layout->extent[axis], extent[axis]);
    layout->offset += devbuf_axis_position(layout, axis, layout->stride[axis], 0);
    if (axis == layout->split_axis) layout->block = layout->split_axis = 0;
    if (axis == 0) view.tables.step = 0;
    layout->extent[axis] = extent[axis];
    layout->stride[axis] = layout->start[axis] = layout->swizzle[axis] = 0;
  }
  return view;
}

devbuf_view devbuf_reshape(devbuf_view view, int rank, const int64_t *extent) {
  const devbuf_layout *old = &view.layout;
  devbuf_layout layout = devbuf_strided(old->type, rank, extent, NULL);
  if (check_layout(old)) return view;
  if (check_layout(&layout)) return (devbuf_view){.layout = layout};
  if (same_shape(old, &layout)) return view;
  const int64_t count = layout_count(old);
  if (layout_count(&layout) != count)
    return bad_view("%lld elements cannot be reshaped to %lld", count, layout_count(&layout), 0);
  const devbuf_view refusal =
      bad_view("this reshape needs a copy, since the view's axes do not join evenly", 0, 0, 0);
  if (!is_even_view(&view)) return refusal;

  /* From the fastest axis up, take old axes while they join, and deal them out to the new ones. */
  int64_t run = 1, stride = 1;
  for (int axis = rank, source = old->rank; count && axis--;) {
    while (run % extent[axis]) {
      if (old->extent[--source] == 1) continue;
      if (run == 1) stride = old->stride[source];
      if (old->stride[source] != stride * run) return refusal;
      run *= old->extent[source];
    }
    layout.stride[axis] = stride;
    stride *= extent[axis];
    run /= extent[axis];
  }
  layout.offset = old->offset;
  view.layout = layout;
  return view;
}

static devbuf_view part_of(devbuf_view view, int part) {
  devbuf_layout *layout = &view.layout;
  if (check_layout(layout)) return view;
  const devbuf_format f = devbuf_format_of(layout->type);
  if (f.parts == 1)
    return part ? bad_view("a view of a real type has no imaginary part", 0, 0, 0) : view;
  layout->type = f.scalar;
  for (int axis = 0; axis < layout->rank; axis++) layout->stride[axis] *= 2;
  layout->offset = 2 * layout->offset + part;
  layout->inner *= 2;
  layout->curve *= 2;
  layout->tail = 0;
  devbuf_normalize(&view);
  return view;
}

devbuf_view devbuf_real(devbuf_view view) {
  return part_of(view, 0);
}
devbuf_view devbuf_imaginary(devbuf_view view) {
  return part_of(view, 1);
}

devbuf_view devbuf_reinterpret(devbuf_view view, devbuf_type type) {
  devbuf_layout *layout = &view.layout;
  if (check_layout(layout)) return view;
  const int64_t from = devbuf_type_bits(layout->type), to = devbuf_type_bits(type);
  const int last = layout->rank - 1;
  layout->type = type;
  if (from == to) return view;
  if (last < 0 || (layout->stride[last] != 1 && layout->extent[last] > 1) || !is_even_view(&view))
    return bad_view(
        "only a view whose last axis is contiguous can go from %lld-bit to %lld-bit elements", from,
        to, 0);
  for (int axis = 0; axis <= layout->rank; axis++) {
    int64_t *length = axis < last    ? &layout->stride[axis]
                      : axis == last ? &layout->extent[last]
                                     : &layout->offset;
    if (*length * from % to)
      return bad_view("%lld elements of %lld bits are not a whole number of %lld-bit elements",
                      *length, from, to);
    *length = *length * from / to;
  }
  layout->stride[last] = 1;
  layout->tail = 0;
  devbuf_normalize(&view);
  return view;
}

devbuf_status find_blas_pointer(devbuf_view view, void **pointer) {
  const devbuf_layout *layout = &view.layout;
  int64_t position = layout->offset;
  /* BLAS takes the array of band storage, which begins above element zero. */
  if (layout->stored.limited && !layout->curve) position -= layout->stored.above;
  for (int axis = 0; axis < layout->rank; axis++) {
    const bool increment =
        axis == layout->rank - 1 && layout->rank > layout->batched && layout->stride[axis] < 0;
    position += devbuf_axis_position(layout, axis, layout->stride[axis],
                                     increment ? layout->extent[axis] - 1 : 0);
  }
  const int64_t bit = layout_count(layout) ? position * devbuf_type_bits(layout->type) : 0;
  REQUIRE(bit % 8 == 0,
          "this %s view starts at bit %" PRId64 ", inside a byte, so it has no pointer",
          devbuf_type_name(layout->type), bit);
  *pointer = bit ? (char *)view.data + bit / 8 : view.data;
  return DEVBUF_OK;
}
