/* Streaming a file's tensors through a little device memory. */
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

static devbuf_layout chunk_layout(devbuf_layout whole, const int64_t *extent) {
  memcpy(whole.extent, extent, sizeof whole.extent);
  return devbuf_packed_like(whole, whole.type);
}

bool next_chunk(devbuf_chunks *chunks, devbuf_layout whole, int64_t *done) {
  show_progress(*done, devbuf_count(whole));
  if (!devbuf_next_chunk(chunks)) return false;
  *done += devbuf_count(chunk_layout(whole, chunks->extent));
  return true;
}

devbuf_buffer *open_window(devbuf_device *device, devbuf_layout whole,
                           const devbuf_chunks *chunks) {
  devbuf_buffer *window;
  must(devbuf_alloc(device, chunk_layout(whole, chunks->step), &window));
  return window;
}

devbuf_view chunk_in(devbuf_buffer *window, devbuf_layout whole, const devbuf_chunks *chunks) {
  devbuf_view view = devbuf_view_of(window);
  view.layout = chunk_layout(whole, chunks->extent);
  return view;
}

int chosen_tensors(const devbuf_file *file, const char *name, int *first) {
  *first = 0;
  if (!name) return devbuf_file_count(file);
  must(devbuf_file_find(file, name, first));
  return *first + 1;
}

bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}
