/* Keeps buffers informed of devbuf's own writes. The work on a frozen one follows the size of the
 * view, not of the buffer. */
#include "buffer.h"

#include <stdlib.h>

/* What a write touches of one frozen buffer. */
typedef struct frozen_part {
  buffer_state *buffer;
  bool regenerates; /* all of it, in a way that can be repeated */
  zone_list zones;  /* empty: take it for all of the buffer */
} frozen_part;

typedef struct byte_range {
  const char *begin, *end;
} byte_range;

/* For a view without tables. */
static byte_range range_of(const devbuf_view *view) {
  const storage s = storage_of(&view->layout);
  const int64_t bits = devbuf_type_bits(view->layout.type);
  const char *data = view->data;
  return (byte_range){data + floor_div(s.lowest * bits, 8),
                      data - floor_div(-(s.lowest + s.span) * bits, 8)};
}

static bool lies_within(const devbuf_view *view, const buffer_state *b) {
  if (has_tables(view)) return false;
  const byte_range range = range_of(view);
  return range.begin >= b->at.low && range.end <= b->at.low + b->at.bytes;
}

static devbuf_status prepare_part(frozen_part *part, const writing *w) {
  buffer_state *b = part->buffer;
  part->regenerates = w->written->is_repeatable && is_whole_buffer(b, w->view);
  if (b->frozen.copy.base && lies_within(w->view, b)) {
    TRY(list_elements(b, w->view, &part->zones));
    return inspect_if_changed(b, &part->zones);
  }
  TRY(inspect_buffer(b));
  return part->regenerates || b->frozen.copy.base ? DEVBUF_OK : watch_with_copy(b);
}

static devbuf_status add_part(writing *w, buffer_state *b) {
  frozen_part *parts = realloc(w->parts, (size_t)(w->count + 1) * sizeof *parts);
  if (!parts) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to write to a frozen buffer");
  w->parts = parts;
  frozen_part *part = &parts[w->count];
  *part = (frozen_part){b};
  const devbuf_status status = prepare_part(part, w);
  if (status) {
    clear_zones(&part->zones);
    return status;
  }
  b->frozen.writers++;
  w->count++;
  return DEVBUF_OK;
}

/* A view that the user has wrapped may lie over any of the handle's buffers. */
static devbuf_status add_parts_by_address(writing *w, ledger *l) {
  const bool scattered = has_tables(w->view);
  const byte_range range = scattered ? (byte_range){0} : range_of(w->view);
  for (buffer_state *b = TAILQ_FIRST(&l->frozen); b; b = TAILQ_NEXT(b, frozen_link)) {
    if (b->freed) continue;
    if (!scattered && (range.end <= b->at.low || range.begin >= b->at.low + b->at.bytes)) continue;
    const devbuf_view whole = byte_view(b, b->at.low, b->at.bytes);
    bool overlap;
    TRY(views_overlap(w->view, &whole, &overlap));
    if (overlap) TRY(add_part(w, b));
  }
  return DEVBUF_OK;
}

static devbuf_status add_parts(writing *w, ledger *l) {
  buffer_state *b = holder_of(w->view->lease);
  if (!b) return add_parts_by_address(w, l);
  return b->frozen.is_frozen ? add_part(w, b) : DEVBUF_OK;
}

static devbuf_status update_copy(buffer_state *b, const zone_list *zones) {
  for (zone *z = zones->zones; z < zones->zones + zones->count; z++) {
    z->base = (any64 *)b->frozen.copy.base;
    z->twin = (const any64 *)b->memory.base;
  }
  return paint_zones(runner_of(b), zones->zones, zones->count);
}

static devbuf_status finish_part(const frozen_part *part) {
  buffer_state *b = part->buffer;
  if (part->regenerates) return watch_with_checksum(b);
  return part->zones.count ? update_copy(b, &part->zones) : watch_with_copy(b);
}

static devbuf_status finish_parts(writing *w, devbuf_status status) {
  for (int i = 0; i < w->count; i++) {
    frozen_part *part = &w->parts[i];
    if (!status) status = finish_part(part);
    part->buffer->frozen.writers--;
    clear_zones(&part->zones);
  }
  free(w->parts);
  return status;
}

static ledger *ledger_behind(const devbuf_view *view) {
  return view->device && layout_count(&view->layout) ? view->device->ledger : NULL;
}

devbuf_status begin_write(writing *w, const devbuf_view *view, const history *written) {
  *w = (writing){view, written};
  ledger *l = ledger_behind(view);
  if (!l) return DEVBUF_OK;
  buffer_state *b = holder_of(view->lease);
  if (b && b->owner && b->frozen.is_frozen) {
    set_error("%s is an input of a case whose trials have begun, and they all have the same data",
              QUOTED_NAME(b));
    keep_for_check(l, DEVBUF_INVALID); /* or a test that ignores this would pass on old data */
    return DEVBUF_INVALID;
  }
  if (is_contended(view)) TRY(wait_for_kernels(view->device));
  lock_ledger(l);
  const devbuf_status status = add_parts(w, l);
  return unlock_ledger(l, status ? finish_parts(w, status) : DEVBUF_OK);
}

static devbuf_status finish_write(writing *w, ledger *l, devbuf_status status) {
  buffer_state *b = holder_of(w->view->lease);
  if (!status) {
    merge_seeds(&l->seeds, w->written->seeds);
    if (b) record_write(b, w->view, w->written);
    for (int i = 0; !b && i < w->count; i++) record_write(w->parts[i].buffer, w->view, w->written);
  }
  return finish_parts(w, status);
}

devbuf_status end_write(writing *w, devbuf_status status) {
  ledger *l = ledger_behind(w->view);
  if (!l) return status;
  TRY(LOCKED(l, finish_write(w, l, status)));
  return is_contended(w->view) ? wait_for(l->device) : DEVBUF_OK;
}
