#include "storage.h"

#include "axes.h"

#include <stdio.h>

/* Keeps every count of bits, and twice that, within 64 bits. */
#define MAX_BITS (INT64_C(1) << 60)

devbuf_layout bad_layout(const char *problem, int64_t a, int64_t b, int64_t c) {
  return (devbuf_layout){.problem = problem, .extent = {a, b, c}};
}

shape_text tuple_text(int count, const int64_t *values) {
  shape_text shape = {"("};
  size_t used = 1;
  for (int i = 0; i < count; i++)
    used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64,
                             i ? ", " : "", values[i]);
  shape.text[used] = ')';
  return shape;
}

int64_t layout_count(const devbuf_layout *layout) {
  uint64_t count = 1;
  for (int axis = 0; axis < layout->rank; axis++) count *= (uint64_t)layout->extent[axis];
  return (int64_t)count;
}

bool is_even_axis(const devbuf_layout *layout, int axis) {
  return !(layout->block && axis == layout->split_axis) && !layout->swizzle[axis] &&
         !(layout->stored.limited && axis >= layout->rank - 2);
}

static int count_swizzled(const devbuf_layout *layout) {
  int count = 0;
  for (int axis = 0; axis < layout->rank; axis++) count += layout->swizzle[axis] != 0;
  return count;
}

bool is_even_layout(const devbuf_layout *layout) {
  return !layout->block && !layout->stored.limited && !count_swizzled(layout);
}

int64_t split_of(const devbuf_layout *layout, int axis) {
  if (layout->block && axis == layout->split_axis) return layout->block;
  const devbuf_tile_axis t = devbuf_tile_axis_of(layout->swizzle[axis]);
  return layout->swizzle[axis] ? 1 << (t.low_bits + t.high_bits) : 1;
}

void axes_by_stride(const devbuf_layout *layout, int *order) {
  int rising[DEVBUF_MAX_RANK];
  for (int k = 0; k < layout->rank; k++) rising[k] = layout->rank - 1 - k;
  sort_axes(rising, layout->rank, layout->stride);
  for (int k = 0; k < layout->rank; k++) order[k] = rising[layout->rank - 1 - k];
}

static void add_axis(storage *s, int axis, int64_t extent, int64_t stride, int64_t weight) {
  if (!stride || (extent == 1 && llabs(stride) != 1)) return;
  if (stride < 0) s->lowest += (extent - 1) * stride;
  const storage_axis added = {extent, llabs(stride), axis, stride < 0 ? -weight : weight};
  s->span += (extent - 1) * added.stride;
  int k = s->rank++;
  for (; k && (s->axis[k - 1].stride > added.stride ||
               (s->axis[k - 1].stride == added.stride && extent == 1));
       k--)
    s->axis[k] = s->axis[k - 1];
  s->axis[k] = added;
}

stored_matrix stored_matrix_of(const devbuf_layout *layout) {
  const devbuf_band band = layout->stored;
  const int last = layout->rank - 1;
  return layout->curve_axis == last ? (stored_matrix){last, last - 1, band.below, band.above}
                                    : (stored_matrix){last - 1, last, band.above, band.below};
}

/* The last two axes of band or packed storage. */
static void add_matrix_axes(storage *s, const devbuf_layout *layout) {
  const stored_matrix m = stored_matrix_of(layout);
  const int64_t step = layout->stride[m.inner], first = layout->start[m.outer],
                count = layout->extent[m.outer];
  const int64_t begin = devbuf_axis_position(layout, m.outer, layout->stride[m.outer], 0);
  if (layout->curve) {
    const int64_t top = m.above ? 0 : first, bottom = m.above ? first + count - 1 : m.below;
    const int64_t end = devbuf_axis_position(layout, m.outer, layout->stride[m.outer], count - 1);
    s->lowest += begin + top * step;
    add_axis(s, m.inner, (end - begin) / step + bottom - top + 1, step, 1);
  } else {
    s->lowest += begin + (first - m.above) * step;
    add_axis(s, m.inner, m.below + m.above + 1, step, 1);
    add_axis(s, m.outer, count, layout->stride[m.outer] + step, 1);
  }
}

static void add_split_axis(storage *s, const devbuf_layout *layout, int axis) {
  const int64_t split = split_of(layout, axis), first = layout->start[axis] / split,
                end = ceil_div(layout->start[axis] + layout->extent[axis], split);
  s->lowest += first * layout->stride[axis];
  if (layout->swizzle[axis]) {
    const devbuf_tile_axis t = devbuf_tile_axis_of(layout->swizzle[axis]);
    add_axis(s, axis, 1 << t.low_bits, t.low_stride, 1);
    add_axis(s, axis, 1 << t.high_bits, t.high_stride, 1 << t.low_bits);
  } else {
    add_axis(s, axis, split, layout->inner, 1);
  }
  add_axis(s, axis, end - first, layout->stride[axis], split);
}

storage storage_of(const devbuf_layout *layout) {
  if (!layout_count(layout)) return (storage){0};
  storage s = {.lowest = layout->offset, .span = 1};
  if (layout->stored.limited) add_matrix_axes(&s, layout);
  for (int axis = 0; axis < layout->rank - 2 * layout->stored.limited; axis++) {
    if (is_even_axis(layout, axis)) {
      s.lowest += layout->start[axis] * layout->stride[axis];
      add_axis(&s, axis, layout->extent[axis], layout->stride[axis], 1);
    } else {
      add_split_axis(&s, layout, axis);
    }
  }
  return s;
}

/* In floating point, so that nothing wraps before it is refused. */
static double reach_of(const devbuf_layout *layout) {
  double reach = fabs((double)layout->offset) + (double)layout->tail +
                 (double)layout->block * (fabs((double)layout->inner) + 1);
  for (int axis = 0; axis < layout->rank; axis++) {
    const double steps = (double)layout->start[axis] + (double)layout->extent[axis];
    reach += GREATER(steps - 1, 0x1p-4) * fabs((double)layout->stride[axis]);
    if (layout->curve && axis == layout->curve_axis) reach += steps * steps;
  }
  return reach + (double)layout->stored.below + (double)layout->stored.above;
}

devbuf_status check_layout(const devbuf_layout *layout) {
  const int64_t *extent = layout->extent;
  const int rank = layout->rank;
  if (layout->problem)
    return FAIL(DEVBUF_INVALID, layout->problem, (long long)extent[0], (long long)extent[1],
                (long long)extent[2]);
  REQUIRE(layout->type > DEVBUF_NO_TYPE && layout->type < DEVBUF_TYPE_END,
          "%d is not a devbuf_type", (int)layout->type);
  REQUIRE(rank >= 0 && rank <= DEVBUF_MAX_RANK, "rank %d is outside 0 to %d", rank,
          DEVBUF_MAX_RANK);
  REQUIRE(layout->block == 0 ||
              (layout->block > 0 && layout->split_axis >= 0 && layout->split_axis < rank),
          "axis %d cannot be split into blocks of %" PRId64, layout->split_axis, layout->block);
  REQUIRE(layout->stored.limited
              ? rank >= 2 && layout->curve_axis >= rank - 2 && layout->curve_axis < rank
              : !layout->curve,
          "band or packed storage needs two matrix axes, and the rank is %d", rank);
  const int swizzled = count_swizzled(layout);
  REQUIRE(!swizzled || (swizzled <= 2 && !layout->block && !layout->stored.limited &&
                        devbuf_format_of(layout->type).parts == 1),
          "a swizzled layout has real elements, and no uneven axes but the two of its tiles");
  REQUIRE(layout->tail >= 0, "the tail is negative: %" PRId64, layout->tail);
  double count = 1;
  for (int axis = 0; axis < rank; axis++) {
    REQUIRE(extent[axis] >= 0 && layout->start[axis] >= 0, "the shape %s has a negative extent",
            TUPLE(rank, extent));
    REQUIRE(layout->swizzle[axis] <= DEVBUF_HIPBLASLT_COLUMNS, "%d is not a devbuf_swizzle",
            layout->swizzle[axis]);
    count *= (double)GREATER(extent[axis], 1);
  }
  const double bits = devbuf_type_bits(layout->type);
  REQUIRE(count * bits < MAX_BITS && reach_of(layout) * bits < MAX_BITS,
          "size overflow: %s of shape %s with strides %s is beyond 2^57 bytes",
          devbuf_type_name(layout->type), TUPLE(rank, extent), TUPLE(rank, layout->stride));
  return DEVBUF_OK;
}

devbuf_status check_writable_layout(const devbuf_layout *layout) {
  TRY(check_layout(layout));
  const storage s = storage_of(layout);
  int64_t span = 1;
  for (int k = 0; k < s.rank; k++) {
    const storage_axis *a = &s.axis[k];
    REQUIRE(a->extent == 1 || a->stride >= span,
            "shape %s with strides %s cannot be written, because its elements overlap: axis %d "
            "steps by %" PRId64 " over a span of %" PRId64,
            TUPLE(layout->rank, layout->extent), TUPLE(layout->rank, layout->stride), a->axis,
            a->stride, span);
    span += (a->extent - 1) * a->stride;
  }
  return DEVBUF_OK;
}

devbuf_status devbuf_validate(devbuf_layout layout) {
  return check_layout(&layout);
}

int64_t devbuf_count(devbuf_layout layout) {
  return check_layout(&layout) ? -1 : layout_count(&layout);
}

int64_t devbuf_capacity(devbuf_layout layout) {
  if (check_layout(&layout)) return -1;
  return layout_count(&layout) ? storage_of(&layout).span + layout.tail : 0;
}

int64_t devbuf_capacity_bytes(devbuf_layout layout) {
  const int64_t capacity = devbuf_capacity(layout);
  return capacity < 0 ? -1 : ceil_div(capacity * devbuf_type_bits(layout.type), 8);
}
