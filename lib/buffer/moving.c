#include "moving.h"

#include "runtime/pool.h"

#include <stdlib.h>
#include <string.h>

bool lacks_fences(const buffer_state *b) {
  return wants_line(b) && !b->memory.across_line;
}

bool is_owned(const devbuf_view *view) {
  const buffer_state *b = holder_of(view->lease);
  return b && b->owner;
}

/* ---- Views of a buffer that has moved. Each spot has its own lease. ---- */

void follow_buffer(const buffer_state *b, devbuf_view *view) {
  if (view->lease == b->at.view.lease) return;
  for (const former_spot *former = b->former; former < b->former + SPOTS; former++)
    if (view->lease == former->lease) {
      view->data = (char *)view->data + (b->at.low - former->low);
      view->lease = b->at.view.lease;
      return;
    }
}

static devbuf_status make_first_data(buffer_state *b) {
  first_data *first = &b->first;
  const devbuf_view view = view_moved_to(b, first->copy.base, first->copy.memory);
  fill_job job;
  TRY(prepare_repeat(b, &first->origin, &job));
  TRY(run_fill(&view, &job, NULL, NULL, 0));
  first->is_in_copy = true;
  return DEVBUF_OK;
}

devbuf_view view_before_kernel(devbuf_view view) {
  buffer_state *b = holder_of(view.lease);
  if (!b) return view;
  follow_buffer(b, &view);
  if (!b->first.copy.base) return view;
  if (!b->first.is_in_copy) keep_for_check(b->ledger, make_first_data(b));
  view.data = b->first.copy.base + ((char *)view.data - b->at.low);
  view.memory = b->first.copy.memory;
  view.lease = 0;
  return view;
}

/* ---- Keeping the data ---- */

devbuf_status freeze_owned(buffer_state *b) {
  return LOCKED(b->ledger, freeze_buffer(b));
}

static devbuf_view first_bytes(const buffer_state *b) {
  devbuf_view bytes = byte_view(b, b->first.copy.base, b->at.bytes);
  bytes.memory = b->first.copy.memory;
  return bytes;
}

/* A case that fills the device has no room there for the copy, but the GPU can read pinned memory.
 */
static devbuf_status take_room_for_data(buffer_state *b) {
  allocation *copy = &b->first.copy;
  *copy = (allocation){.bytes = b->at.bytes, .memory = b->options.memory};
  const devbuf_status status = take_buffer_memory(b->ledger, copy);
  if (status != DEVBUF_OUT_OF_MEMORY || host_can_see(&b->at.view)) return status;
  copy->memory = DEVBUF_PINNED_MEMORY;
  return take_buffer_memory(b->ledger, copy);
}

devbuf_status remember_data(buffer_state *b) {
  TRY(LOCKED(b->ledger, take_room_for_data(b)));
  if (b->history.is_repeatable && !may_be_touched(b) && !b->rows) {
    b->first.origin = b->history;
    return DEVBUF_OK;
  }
  b->first.is_in_copy = true;
  TRY(LOCKED(b->ledger, start_held_fills(b->ledger)));
  if (is_contended(&b->at.view) || host_can_see(&b->at.view))
    TRY(wait_for_kernels(b->ledger->device));
  TRY(clear_unused_rows(b));
  const devbuf_view live = byte_view(b, b->at.low, b->at.bytes), copy = first_bytes(b);
  return transfer(&copy, &live, false);
}

/* ---- Resetting ---- */

static int64_t margins_outside_rows(const buffer_state *b) {
  return b->margins.count - b->unused_row_zones;
}

static devbuf_status list_zones_again(buffer_state *b) {
  const devbuf_view view = view_for_host(b);
  b->margins.count = b->frozen.elements.count = 0;
  TRY(list_margins(b, &b->margins));
  const int64_t outside = b->margins.count;
  for (int64_t i = 0; b->rows && i < view.layout.extent[0]; i++) {
    const devbuf_view item = devbuf_item(&view, i),
                      unused =
                          devbuf_slice(item, 0, b->rows[i], item.layout.extent[0] - b->rows[i], 1);
    TRY(list_as_padding(b, &unused, &b->margins));
  }
  b->unused_row_zones = b->margins.count - outside;
  return b->frozen.is_frozen ? list_elements(b, &view, &b->frozen.elements) : DEVBUF_OK;
}

static devbuf_status move_buffer(buffer_state *b, spot where) {
  if (where == b->spot) return DEVBUF_OK;
  b->former[b->spot] = (former_spot){b->at.view.lease, b->at.low};
  if (!b->former[where].lease) TRY(take_token(b, &b->former[where].lease));
  b->at.view.lease = b->former[where].lease;
  b->spot = where;
  return place_again(b);
}

static devbuf_status fill_again(buffer_state *b, const history *origin) {
  fill_job job;
  TRY(prepare_repeat(b, origin, &job));
  if (can_hold_fill(b) && !b->rows) return hold_fill(b, &job);
  return run_fill(&b->at.view, &job, NULL, b->margins.zones, margins_outside_rows(b));
}

static devbuf_status copy_back(buffer_state *b, const devbuf_view *kept) {
  const devbuf_view live = byte_view(b, b->at.low, b->at.bytes);
  TRY(transfer(&live, kept, false));
  return paint_zones(runner_of(b), b->margins.zones, margins_outside_rows(b));
}

static devbuf_status reset(buffer_state *b, spot where, const devbuf_pattern *poison) {
  const int64_t old_offset = b->at.low - b->memory.base;
  TRY(move_buffer(b, where));
  TRY(list_zones_again(b));
  if (poison) return fill_again(b, &(history){.pattern = *poison});
  if (b->frozen.is_generated) return fill_again(b, &b->history);
  if (b->first.origin.is_repeatable) return fill_again(b, &b->first.origin);
  const devbuf_view kept = b->frozen.is_frozen
                               ? byte_view(b, b->frozen.copy.base + old_offset, b->at.bytes)
                               : first_bytes(b);
  return copy_back(b, &kept);
}

devbuf_status reset_buffer(buffer_state *b, spot where, poison_kind margins,
                           const devbuf_pattern *poison) {
  b->margin_poison = margins;
  return LOCKED(b->ledger, reset(b, where, poison));
}

static devbuf_status watch_again(buffer_state *b) {
  return b->frozen.is_generated ? watch_generated(b) : watch_with_copy(b);
}

devbuf_status finish_reset(buffer_state *b) {
  TRY(paint_unused_rows(b));
  return b->frozen.is_frozen ? LOCKED(b->ledger, watch_again(b)) : DEVBUF_OK;
}

/* ---- A row count for each item ---- */

devbuf_status limit_rows(buffer_state *b, const int64_t *rows) {
  const devbuf_layout *layout = &b->at.view.layout;
  REQUIRE(layout->rank >= 2 && layout->stride[0] && is_even_axis(layout, 0) &&
              is_even_axis(layout, 1) && !layout->stored.limited,
          "%s must be a batch of distinct, evenly strided items to have a row count for each",
          QUOTED_NAME(b));
  const int64_t items = layout->extent[0];
  for (int64_t i = 0; i < items; i++)
    REQUIRE(rows[i] >= 0 && rows[i] <= layout->extent[1],
            "item %" PRId64 " of %s cannot have %" PRId64 " of %" PRId64 " rows", i, QUOTED_NAME(b),
            rows[i], layout->extent[1]);
  if (!b->rows) b->rows = malloc((size_t)(items + 1) * sizeof *rows);
  if (!b->rows)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for %" PRId64 " row counts", items);
  memcpy(b->rows, rows, (size_t)items * sizeof *rows);
  TRY(LOCKED(b->ledger, list_zones_again(b)));
  return paint_unused_rows(b);
}

devbuf_status paint_unused_rows(buffer_state *b) {
  if (!b->unused_row_zones) return DEVBUF_OK;
  TRY(LOCKED(b->ledger, start_held_fills(b->ledger)));
  if (host_can_see(&b->at.view)) TRY(wait_for(b->ledger->device));
  return paint_zones(runner_of(b), b->margins.zones + margins_outside_rows(b), b->unused_row_zones);
}

devbuf_status clear_unused_rows(buffer_state *b) {
  if (!b->unused_row_zones) return DEVBUF_OK;
  zone *const first = b->margins.zones + margins_outside_rows(b);
  const uint64_t pattern = first->pattern;
  for (zone *z = first; z < first + b->unused_row_zones; z++) z->pattern = 0;
  const devbuf_status status = paint_unused_rows(b);
  for (zone *z = first; z < first + b->unused_row_zones; z++) z->pattern = pattern;
  return status;
}

devbuf_status clear_unused_rows_of(const buffer_state *b, devbuf_view view) {
  const devbuf_layout *own = &b->at.view.layout;
  if (!b->rows) return DEVBUF_OK;
  REQUIRE(same_shape(own, &view.layout), "the shapes %s and %s differ",
          TUPLE(own->rank, own->extent), TUPLE(view.layout.rank, view.layout.extent));
  for (int64_t i = 0; i < own->extent[0]; i++) {
    const devbuf_view item = devbuf_slice(view, 0, i, 1, 1);
    TRY(devbuf_fill(devbuf_slice(item, 1, b->rows[i], own->extent[1] - b->rows[i], 1),
                    devbuf_constant_bits(0), NULL));
  }
  return DEVBUF_OK;
}
