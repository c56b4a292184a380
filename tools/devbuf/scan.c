/* Streaming tensors of one shape through a little device memory. */
#include "command.h"

#include <string.h>

/* Small enough to be in the CPU's cache still when it is used. */
enum { WINDOW_BYTES = 4 << 20 };

int64_t elements_in(int64_t bytes, devbuf_type a, devbuf_type b) {
  const int bits = devbuf_type_bits(devbuf_type_bits(a) > devbuf_type_bits(b) ? a : b);
  return bytes / ((bits + 7) / 8);
}

devbuf_chunks chunks_for(devbuf_layout a, devbuf_layout b) {
  return devbuf_file_chunks(a, b, elements_in(WINDOW_BYTES, a.type, b.type));
}

scan scan_of(devbuf_device *device, operand tensor) {
  return (scan){device, chunks_for(tensor_of(tensor)->layout, tensor_of(tensor)->layout)};
}

static devbuf_layout chunk_layout(devbuf_layout whole, const int64_t *extent) {
  memcpy(whole.extent, extent, sizeof whole.extent);
  return devbuf_packed_like(whole, whole.type);
}

static devbuf_view *add(scan *s, devbuf_layout whole, operand source) {
  window *w = &s->windows[s->count++];
  *w = (window){.whole = whole, .source = source};
  if (s->status == DEVBUF_OK)
    s->status = devbuf_alloc(s->device, chunk_layout(whole, s->chunks.step), &w->buffer);
  return &w->chunk;
}

devbuf_view *add_window(scan *s, devbuf_layout whole) {
  return add(s, whole, (operand){NULL});
}

devbuf_view *add_source(scan *s, operand source) {
  return add(s, tensor_of(source)->layout, source);
}

static devbuf_status move_windows(scan *s) {
  for (window *w = s->windows; w < s->windows + s->count; w++) {
    w->chunk = devbuf_view_of(w->buffer);
    w->chunk.layout = chunk_layout(w->whole, s->chunks.extent);
    if (!w->source.file) continue;
    const devbuf_status status =
        devbuf_file_read(w->source.file, w->source.index, &s->chunks.shard, w->chunk);
    if (status != DEVBUF_OK) return status;
  }
  return DEVBUF_OK;
}

bool next_chunk(scan *s) {
  if (s->status == DEVBUF_OK && devbuf_next_chunk(&s->chunks)) {
    show_progress(s->done, devbuf_count(s->windows->whole));
    s->status = move_windows(s);
    s->done += devbuf_count(s->windows->chunk.layout);
    if (s->status == DEVBUF_OK) return true;
  }
  show_progress(0, 0);
  for (int i = 0; i < s->count; i++) devbuf_free(s->windows[i].buffer);
  return false;
}
