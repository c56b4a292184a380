/* Lays a buffer out in its memory. */
#include "buffer.h"

#include <stdlib.h>

enum { GUARD_ELEMENTS = 4096, ITEM_GUARD_BYTES = 256 };

static int64_t alignment_of(const devbuf_options *o, devbuf_type type) {
  const int64_t element = ceil_div(devbuf_type_bits(type), 8);
  return GREATER(o->alignment                         ? o->alignment
                 : o->guard_page == DEVBUF_PAGE_AFTER ? element
                                                      : 256,
                 scalar_bytes(type));
}

static int64_t guard_of(const devbuf_options *o, devbuf_type type) {
  return o->guard_bytes ? o->guard_bytes : GUARD_ELEMENTS * ceil_div(devbuf_type_bits(type), 8);
}

/* Sets the batch stride of a pointer table's items, and gives the view their strides as host
 * tables. */
static devbuf_status space_items(const devbuf_options *o, devbuf_view *view, int64_t *bytes) {
  devbuf_layout *layout = &view->layout;
  REQUIRE(layout->rank && is_even_axis(layout, 0), "a pointer table needs a batch axis");
  layout->stride[0] = 0;
  layout->batched = true;
  for (int axis = 0; axis < DEVBUF_MAX_RANK; axis++)
    if (o->item_strides[axis])
      *view = devbuf_with_item_strides(*view, axis, o->item_strides[axis], sizeof(int64_t));
  TRY(check_layout(layout));

  int64_t largest = 0, last = 0;
  for (int64_t i = 0; i < (has_tables(view) ? layout->extent[0] : 1); i++) {
    const devbuf_layout item = devbuf_item(view, i).layout;
    REQUIRE(!check_writable_layout(&item), "item %" PRId64 ": %s", i, devbuf_error());
    REQUIRE(!has_tables(view) || storage_of(&item).lowest >= 0,
            "item %" PRId64 " has a negative stride, which a table of strides does not allow", i);
    last = devbuf_capacity_bytes(item);
    largest = GREATER(largest, last);
  }
  const int64_t bits = devbuf_type_bits(layout->type);
  const int64_t step = GREATER(alignment_of(o, layout->type), bits / 8) * (bits == 6 ? 3 : 1);
  const int64_t pitch =
      round_up(largest + (o->guard_bytes ? o->guard_bytes : ITEM_GUARD_BYTES), step);
  layout->stride[0] = pitch * 8 / bits;
  TRY(check_layout(layout));
  *bytes = layout_count(layout) ? (layout->extent[0] - 1) * pitch + last : 0;
  return DEVBUF_OK;
}

devbuf_status measure_buffer(const buffer_state *b, devbuf_layout layout, placement *at) {
  const devbuf_options *o = &b->options;
  TRY(check_layout(&layout));
  for (int axis = 0; axis < layout.rank; axis++)
    REQUIRE(!layout.start[axis], "the layout of a slice of interleaved, band or packed storage "
                                 "cannot be allocated; use devbuf_packed_like");
  REQUIRE(o->misalignment >= 0 && o->misalignment < (1 << 30) &&
              o->misalignment % scalar_bytes(layout.type) == 0,
          "the misalignment %" PRId64 " is negative, too large, or splits a scalar of %s",
          o->misalignment, devbuf_type_name(layout.type));
  if (!layout.stored.limited) layout.offset = 0;
  *at = (placement){.view = devbuf_wrap(b->ledger->device, o->memory, NULL, layout)};
  if (o->pointer_table) return space_items(o, &at->view, &at->bytes);
  for (int axis = 0; axis < DEVBUF_MAX_RANK; axis++)
    REQUIRE(!o->item_strides[axis], "item_strides needs the pointer_table option");
  TRY(check_writable_layout(&layout));
  at->bytes = devbuf_capacity_bytes(layout);
  return DEVBUF_OK;
}

int64_t memory_bytes_for(const buffer_state *b) {
  const placement *at = &b->at;
  const devbuf_options *o = &b->options;
  const devbuf_type type = at->view.layout.type;
  const int64_t play = alignment_of(o, type) + o->misalignment;
  return 2 * guard_of(o, type) + (b->owner ? 8 * play : play) + at->bytes;
}

/* An odd multiple of the alignment, so that the buffer has no more than was declared. */
static int64_t across_middle(const buffer_state *b, int64_t alignment) {
  const int64_t middle = (int64_t)(uintptr_t)b->memory.base + b->memory.bytes / 2;
  const int64_t steps_before = (b->at.bytes / 2 / alignment) | 1;
  return middle / (2 * alignment) * (2 * alignment) - steps_before * alignment;
}

static void place(const buffer_state *b, placement *at) {
  const devbuf_options *o = &b->options;
  const devbuf_layout *layout = &at->view.layout;
  const int64_t alignment = alignment_of(o, layout->type),
                base = (int64_t)(uintptr_t)b->memory.base;
  const int64_t slack = b->memory.bytes - at->bytes - o->misalignment;
  /* A resize to a wider type may leave less room for guards than that type would get. */
  const int64_t guard = LESSER(guard_of(o, layout->type), (slack - alignment) / 2);
  const int64_t aligned = b->spot == AT_END        ? (base + slack) / alignment * alignment
                          : b->spot == AT_START    ? round_up(base, alignment)
                          : b->spot == ACROSS_LINE ? across_middle(b, alignment)
                                                   : round_up(base + guard, alignment);
  const int64_t offset = aligned - base + o->misalignment;
  at->low = b->memory.base + offset;
  at->front = LESSER(guard, offset);
  at->rear = LESSER(guard, b->memory.bytes - offset - at->bytes);
}

devbuf_status place_buffer(buffer_state *b) {
  devbuf_view *view = &b->at.view;
  place(b, &b->at);
  view->data = b->at.low;
  view->layout.offset -= has_tables(view) ? 0 : storage_of(&view->layout).lowest;
  devbuf_normalize(view);
  if (b->options.pointer_table) TRY(make_tables(b));
  return list_margins(b, &b->margins);
}

devbuf_status place_again(buffer_state *b) {
  const char *before = b->at.low;
  place(b, &b->at);
  const int64_t shift = b->at.low - before;
  b->at.view.data = (char *)b->at.view.data + shift;
  return b->options.pointer_table ? shift_tables(b, shift) : DEVBUF_OK;
}
