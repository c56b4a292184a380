/* Works out which bits of a buffer's memory are elements and which are margins. */
#include "buffer.h"

#include <stdlib.h>

typedef struct lister {
  zone_list *list;
  zone blank;
  int64_t origin, bits; /* position p lies at bit origin + p * bits of the memory */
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

/* The next zones come straight after this many elements of padding. */
static void follow_padding(lister *l, int64_t elements) {
  l->blank.lead = (int)LESSER(LESSER(elements, 7) * l->bits, 7);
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
  storage_axis merged[STORAGE_RANK];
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

/* The storage with `count` steps of its axis k, from `first`. */
static storage narrowed(storage s, int k, int64_t first, int64_t count) {
  storage_axis *a = &s.axis[k];
  s.lowest += (a->weight > 0 ? first : a->extent - first - count) * a->stride;
  a->extent = count;
  return s;
}

/* The coarsest part of a layout's axis that weighs less than `below`, or -1. */
static int next_digit(const storage *s, int axis, int64_t below) {
  int found = -1;
  for (int k = 0; k < s->rank; k++) {
    const int64_t weight = llabs(s->axis[k].weight);
    if (s->axis[k].axis == axis && weight < below &&
        (found < 0 || weight > llabs(s->axis[found].weight)))
      found = k;
  }
  return found;
}

/* What lies in the last blocks or tiles past the ends of the axes, from `axis` on. A split axis
 * holds the digits of a coordinate, which is compared with the extent from the highest digit down.
 */
static void add_ragged_edges(lister *l, const devbuf_layout *layout, storage s,
                             int axis) { // NOLINT(misc-no-recursion): once for each split axis
  while (axis < layout->rank && layout->extent[axis] % split_of(layout, axis) == 0) axis++;
  if (axis == layout->rank) return;
  const uint64_t poison = l->blank.pattern;
  /* GEMMs may multiply by the unused scales of a tile, and quantisers may clear them. */
  if (layout->swizzle[axis]) l->blank.pattern = 0;
  int64_t weight = INT64_MAX;
  for (int k; (k = next_digit(&s, axis, weight)) >= 0;) {
    weight = llabs(s.axis[k].weight);
    const int64_t base = s.axis[k].extent, digit = layout->extent[axis] / weight % base;
    const int64_t first_unused = digit + (weight > 1);
    const storage unused = narrowed(s, k, first_unused, base - first_unused);
    add_runs(l, unused.lowest, 1, unused.axis, unused.rank, DEVBUF_PADDING);
    add_ragged_edges(l, layout, narrowed(s, k, 0, digit), axis + 1);
    s = narrowed(s, k, digit, 1);
  }
  l->blank.pattern = poison;
}

/* The corners of band storage, which lie outside the matrix. */
static void add_corners(lister *l, const devbuf_layout *layout, storage s) {
  const stored_matrix m = stored_matrix_of(layout);
  const int64_t height = m.below + m.above + 1, step = layout->stride[m.inner];
  storage_axis axes[STORAGE_RANK] = {{0, step, m.inner, 1}};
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
    follow_padding(l, padding);
    add_runs(l, s.lowest + span + padding, gap - padding, &s.axis[k], s.rank - k, DEVBUF_ITEM_GAP);
    follow_padding(l, 0);
    s.axis[k].extent++;
    span += (axis.extent - 1) * axis.stride;
  }
  add_runs(l, s.lowest + span, layout->tail, NULL, 0, DEVBUF_PADDING);
  add_ragged_edges(l, layout, s, 0);
  if (layout->stored.limited && !layout->curve) add_corners(l, layout, s);
}

static lister start_list(const buffer_state *b, const devbuf_view *view, zone_list *list) {
  return (lister){.list = list,
                  .bits = devbuf_type_bits(view->layout.type),
                  .blank = {.base = (any64 *)b->memory.base, .count = {1, 1}}};
}

static devbuf_status finish_list(const lister *l) {
  if (!l->failed) return DEVBUF_OK;
  clear_zones(l->list);
  return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to list the padding of a buffer");
}

static devbuf_layout move_to_piece(lister *l, const devbuf_view *view, int64_t i) {
  const devbuf_view piece = piece_of(view, i);
  l->origin = ((char *)piece.data - (char *)l->blank.base) * 8;
  return piece.layout;
}

static void add_elements(lister *l, const devbuf_view *view, devbuf_region region) {
  for (int64_t i = 0; i < count_pieces(view); i++) {
    const devbuf_layout piece = move_to_piece(l, view, i);
    const storage s = storage_of(&piece);
    if (s.span) add_runs(l, s.lowest, 1, s.axis, s.rank, region);
  }
}

devbuf_status list_elements(const buffer_state *b, const devbuf_view *view, zone_list *list) {
  lister l = start_list(b, view, list);
  l.blank.twin = (any64 *)b->frozen.copy.base;
  add_elements(&l, view, DEVBUF_FROZEN);
  return finish_list(&l);
}

static void watch_as_margins(lister *l, const buffer_state *b) {
  l->blank.pattern =
      margin_poison(b->at.view.layout.type, b->margin_poison, b->tag, b->options.finite_poison);
  l->blank.is_margin = true;
}

devbuf_status list_as_padding(const buffer_state *b, const devbuf_view *view, zone_list *list) {
  lister l = start_list(b, view, list);
  watch_as_margins(&l, b);
  add_elements(&l, view, DEVBUF_PADDING);
  return finish_list(&l);
}

devbuf_status list_margins(const buffer_state *b, zone_list *list) {
  const devbuf_view view = view_for_host(b);
  lister l = start_list(b, &view, list);
  watch_as_margins(&l, b);
  const int64_t low = (b->at.low - b->memory.base) * 8;
  int64_t end = low;
  add_bits(&l, low - b->at.front * 8, b->at.front * 8, DEVBUF_FRONT_GUARD);
  for (int64_t i = 0; i < count_pieces(&view); i++) {
    const devbuf_layout piece = move_to_piece(&l, &view, i);
    const storage s = storage_of(&piece);
    if (!s.span) continue;
    add_bits(&l, end, l.origin + s.lowest * l.bits - end, DEVBUF_ITEM_GAP);
    follow_padding(&l, 0);
    add_margins(&l, &piece, s);
    follow_padding(&l, piece.tail);
    end = l.origin + (s.lowest + s.span + piece.tail) * l.bits;
  }
  add_bits(&l, end, low + (b->at.bytes + b->at.rear) * 8 - end, DEVBUF_REAR_GUARD);
  return finish_list(&l);
}

/* Keeps those repeats along one axis that reach between two bits. Each spans `span` of them. */
static void clip_axis(zone *z, int k, int64_t span, int64_t first_bit, int64_t end_bit) {
  const int64_t stride = z->count[k] > 1 ? z->stride[k] : span;
  const int64_t first = GREATER(floor_div(first_bit - z->start - span, stride) + 1, 0),
                last = LESSER(floor_div(end_bit - 1 - z->start, stride), z->count[k] - 1);
  z->start += first * stride;
  z->count[k] = GREATER(last - first + 1, 0);
}

devbuf_status list_margins_between(const buffer_state *b, int64_t first_bit, int64_t end_bit,
                                   zone_list *list) {
  lister l = {.list = list};
  for (int64_t i = 0; i < b->margins.count && first_bit < end_bit; i++) {
    zone z = b->margins.zones[i];
    clip_axis(&z, 1, (z.count[0] - 1) * z.stride[0] + z.length, first_bit, end_bit);
    if (z.count[1] == 1) clip_axis(&z, 0, z.length, first_bit, end_bit);
    if (zone_runs(&z)) append(&l, z, b->margins.regions[i]);
  }
  return finish_list(&l);
}

void clear_zones(zone_list *list) {
  free(list->zones);
  free(list->regions);
  *list = (zone_list){0};
}
