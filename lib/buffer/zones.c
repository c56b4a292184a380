/* Works out which bits of a buffer's block are elements and which are margins. */
#include "buffer.h"
#include "shape/view.h"

#include <stdlib.h>

/* Differs between live buffers, so that a kernel which reads one buffer's margin and writes it to
 * another's is seen. Floats get signalling NaNs, which any arithmetic changes. */
static uint64_t margin_pattern(const devbuf_buffer *b) {
  const devbuf_format f = devbuf_format_of(b->at.view.layout.type);
  const uint64_t tag = (uint64_t)b->tag + 1;
  /* Otherwise a byte with no zero nibble, which is large when read as an 8-bit float. */
  if (f.kind != DEVBUF_KIND_IEEE || f.bits < 16)
    return ((0xED65U >> 4 * (tag % 4) & 15) << 4 | (1 + tag % 15)) * UINT64_C(0x0101010101010101);
  const uint64_t base = b->options.finite_poison ? devbuf_encode(f, 1024, false)
                                                 : f.largest + (UINT64_C(1) << f.unused);
  const int shift = b->options.finite_poison ? f.mantissa - 6 + f.unused : f.unused;
  return (base | tag << shift) * (UINT64_MAX / low_bits(f.bits));
}

typedef struct lister {
  zone_list *list;
  zone blank;
  int64_t origin, bits; /* position p lies at bit origin + p * bits of the block */
  bool failed;
} lister;

static void append(lister *l, zone z, devbuf_region region) {
  zone_list *list = l->list;
  if (list->count == list->capacity) {
    const size_t capacity = (size_t)GREATER(2 * list->capacity, 4);
    zone *zones = realloc(list->zones, capacity * sizeof *zones);
    if (zones) list->zones = zones;
    devbuf_region *regions = realloc(list->regions, capacity * sizeof *regions);
    if (regions) list->regions = regions;
    if ((l->failed |= !zones || !regions)) return;
    list->capacity = (int64_t)capacity;
  }
  list->zones[list->count] = z;
  list->regions[list->count++] = region;
}

static void add_bits(lister *l, int64_t start, int64_t length, devbuf_region region) {
  zone z = l->blank;
  z.start = start;
  z.length = length;
  if (length > 0) append(l, z, region);
}

/* `length` elements from `position`, repeated along some axes. */
static void add_runs(lister *l, int64_t position, int64_t length, const storage_axis *axes,
                     int rank,
                     devbuf_region region) { // NOLINT(misc-no-recursion): once for each axis
  storage_axis merged[DEVBUF_MAX_RANK + 1];
  int count = 0;
  for (int k = 0; k < rank; k++) {
    if (!axes[k].extent) return;
    if (axes[k].extent == 1) continue;
    if (!count && axes[k].stride == length)
      length *= axes[k].extent;
    else if (count && axes[k].stride == merged[count - 1].stride * merged[count - 1].extent)
      merged[count - 1].extent *= axes[k].extent;
    else
      merged[count++] = axes[k];
  }
  if (length <= 0) return;
  if (count > 2) {
    /* A zone repeats along two axes, so spell out the shortest of the others. */
    int shortest = 0;
    for (int k = 1; k < count; k++)
      shortest = merged[k].extent < merged[shortest].extent ? k : shortest;
    const storage_axis spelled = merged[shortest];
    merged[shortest].extent = 1;
    for (int64_t i = 0; i < spelled.extent; i++)
      add_runs(l, position + i * spelled.stride, length, merged, count, region);
    return;
  }
  zone z = l->blank;
  z.start = l->origin + position * l->bits;
  z.length = length * l->bits;
  for (int k = 0; k < count; k++)
    z.count[k] = merged[k].extent, z.stride[k] = merged[k].stride * l->bits;
  append(l, z, region);
}

/* The part of a ragged last block that lies past the end of its axis. */
static void add_ragged_block(lister *l, const devbuf_layout *layout, storage s) {
  const int64_t used = layout->extent[layout->split_axis] % layout->block;
  if (!used) return;
  for (int k = 0; k < s.rank; k++) {
    storage_axis *a = &s.axis[k];
    if (a->axis != layout->split_axis) continue;
    const int64_t skipped = llabs(a->weight) == 1 ? used : a->extent - 1;
    s.lowest += a->weight > 0 ? skipped * a->stride : 0;
    a->extent -= skipped;
  }
  add_runs(l, s.lowest, 1, s.axis, s.rank, DEVBUF_PADDING);
}

/* The corners of band storage, which lie outside the matrix. */
static void add_corners(lister *l, const devbuf_layout *layout, storage s) {
  const stored_matrix m = stored_matrix_of(layout);
  const int64_t height = m.below + m.above + 1, step = layout->stride[m.inner];
  storage_axis axes[DEVBUF_MAX_RANK + 1] = {{0, step, m.inner, 1}};
  int rank = 1;
  for (int k = 0; k < s.rank; k++)
    if (s.axis[k].axis < layout->rank - 2) axes[rank++] = s.axis[k];
  for (int64_t j = 0; j < layout->extent[m.outer]; j++) {
    const int64_t column = s.lowest + j * (layout->stride[m.outer] + step);
    const int64_t top = GREATER(m.above - j, 0),
                  end = LESSER(GREATER(m.above - j + layout->extent[m.inner], 0), height);
    axes[0].extent = top;
    add_runs(l, column, 1, axes, rank, DEVBUF_PADDING);
    axes[0].extent = height - end;
    add_runs(l, column + end * step, 1, axes, rank, DEVBUF_PADDING);
  }
}

/* Each axis leaves a gap between the span of the axes below it and its own stride. */
static void add_margins(lister *l, const devbuf_layout *layout, storage s) {
  int64_t span = 1;
  for (int k = 0; k < s.rank; k++) {
    const storage_axis axis = s.axis[k];
    const bool between_items = layout->batched ? axis.axis == 0 : axis.axis < layout->rank - 2;
    const int64_t gap = axis.stride - span,
                  padding = between_items ? LESSER(gap, layout->tail) : gap;
    s.axis[k].extent--;
    add_runs(l, s.lowest + span, padding, &s.axis[k], s.rank - k, DEVBUF_PADDING);
    add_runs(l, s.lowest + span + padding, gap - padding, &s.axis[k], s.rank - k, DEVBUF_ITEM_GAP);
    s.axis[k].extent++;
    span += (axis.extent - 1) * axis.stride;
  }
  add_runs(l, s.lowest + span, layout->tail, NULL, 0, DEVBUF_PADDING);
  if (layout->block) add_ragged_block(l, layout, s);
  if (layout->stored.limited && !layout->curve) add_corners(l, layout, s);
}

/* Returns the bit after the view's capacity. */
static int64_t add_view(lister *l, const devbuf_view *view, bool elements, int64_t from) {
  const storage s = storage_of(&view->layout);
  if (!s.span) return from;
  l->origin = ((char *)view->data - (char *)l->blank.base) * 8;
  if (elements) {
    add_runs(l, s.lowest, 1, s.axis, s.rank, DEVBUF_FROZEN);
  } else {
    add_bits(l, from, l->origin + s.lowest * l->bits - from, DEVBUF_ITEM_GAP);
    add_margins(l, &view->layout, s);
  }
  return l->origin + (s.lowest + s.span + view->layout.tail) * l->bits;
}

devbuf_status list_zones(const devbuf_buffer *b, const devbuf_view *view, bool elements,
                         zone_list *list) {
  lister l = {.list = list,
              .bits = devbuf_type_bits(view->layout.type),
              .blank = {.base = (any64 *)b->block.base,
                        .twin = elements ? (any64 *)b->snapshot.base : NULL,
                        .pattern = margin_pattern(b),
                        .count = {1, 1}}};
  const int64_t low = (b->at.low - b->block.base) * 8;
  int64_t end = low;
  if (!elements) add_bits(&l, low - b->at.front * 8, b->at.front * 8, DEVBUF_FRONT_GUARD);
  if (!has_tables(view)) end = add_view(&l, view, elements, end);
  for (int64_t i = 0; has_tables(view) && i < view->layout.extent[0]; i++) {
    const devbuf_view item = devbuf_item(view, i);
    end = add_view(&l, &item, elements, end);
  }
  if (!elements) add_bits(&l, end, low + (b->at.bytes + b->at.rear) * 8 - end, DEVBUF_REAR_GUARD);
  if (!l.failed) return DEVBUF_OK;
  clear_zones(list);
  return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to list the padding of a buffer");
}

void clear_zones(zone_list *list) {
  free(list->zones);
  free(list->regions);
  *list = (zone_list){0};
}

/* Deals a position out to the axes, from the largest stride down. */
static void coordinates_of(const devbuf_layout *layout, int64_t position, int64_t *at) {
  const storage s = storage_of(layout);
  position -= s.lowest;
  for (int k = s.rank; k--;) {
    const storage_axis *a = &s.axis[k];
    const int64_t steps = floor_div(position, a->stride);
    position -= steps * a->stride;
    at[a->axis] += (a->weight > 0 ? steps : a->extent - 1 - steps) * llabs(a->weight);
  }
  if (!layout->stored.limited) return;
  const stored_matrix m = stored_matrix_of(layout);
  if (!layout->curve) at[m.inner] += at[m.outer] - m.above;
  for (int64_t n = layout->extent[m.outer];
       layout->curve && at[m.outer] < n - 1 && at[m.inner] >= (m.above ? at[m.outer] + 1 : n);) {
    at[m.inner] -= m.above ? at[m.outer] + 1 : n - 1 - at[m.outer];
    at[m.outer]++;
  }
}

void locate_damage(const devbuf_buffer *b, devbuf_damage *damage) {
  devbuf_view view = b->at.view;
  const int bits = devbuf_type_bits(view.layout.type);
  int64_t *at = damage->at;
  damage->rank = view.layout.rank;
  if (has_tables(&view) && b->at.bytes) {
    *at = LESSER(GREATER(damage->offset * 8 / bits / view.layout.stride[0], 0),
                 view.layout.extent[0] - 1);
    view = devbuf_select(view, 0, *at++);
    if (view.layout.problem) return;
  }
  /* A byte of narrow elements is named after its last, which is the likelier to be out of bounds.
   */
  const int64_t bit = (b->at.low + damage->offset - (char *)view.data) * 8 +
                      (damage->region == DEVBUF_FROZEN ? 0 : 7);
  coordinates_of(&view.layout, floor_div(bit, bits), at);
}
