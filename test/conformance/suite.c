#include "suite.h"

#include <stdlib.h>

typedef struct held {
  struct held *next;
  void *memory;
  devbuf_buffer *buffer;
} held;

static held *holdings;

static void hold(void *memory, devbuf_buffer *buffer) {
  held *entry = malloc(sizeof *entry);
  if (!entry) abort();
  *entry = (held){holdings, memory, buffer};
  holdings = entry;
}

void release_all(void) {
  while (holdings) {
    held *entry = holdings;
    holdings = entry->next;
    free(entry->memory);
    devbuf_free(entry->buffer);
    free(entry);
  }
}

void *scratch(int64_t count, size_t size) {
  void *memory = calloc(count > 0 ? (size_t)count : 1, size);
  if (!memory) abort();
  hold(memory, NULL);
  return memory;
}

devbuf_buffer *make_on(devbuf_device *owner, devbuf_layout layout, devbuf_options options) {
  devbuf_buffer *buffer = NULL;
  assert_ok(devbuf_alloc_with(owner, layout, &options, &buffer));
  hold(NULL, buffer);
  return buffer;
}

devbuf_buffer *make(devbuf_layout layout) {
  return make_on(device, layout, (devbuf_options){0});
}

devbuf_view filled(devbuf_layout layout, devbuf_pattern pattern) {
  devbuf_rng rng = {.seed = 1};
  return devbuf_view_of(make_on(device, layout, (devbuf_options){.fill = pattern, .rng = &rng}));
}

static int parts_of(devbuf_view view) {
  return devbuf_format_of(view.layout.type).parts;
}

double *values_of(devbuf_view view) {
  assert_ok(devbuf_validate(view.layout));
  double *values = scratch(devbuf_count(view.layout) * parts_of(view), sizeof *values);
  const devbuf_type type = parts_of(view) == 2 ? DEVBUF_CF64 : DEVBUF_F64;
  const devbuf_layout dense = devbuf_strided(type, view.layout.rank, view.layout.extent, NULL);
  assert_ok(devbuf_copy(devbuf_wrap_host(values, dense), view));
  return values;
}

uint8_t *bytes_of(const devbuf_buffer *buffer) {
  uint8_t *bytes = scratch(devbuf_bytes(buffer), 1);
  assert_ok(devbuf_download(bytes, buffer, 0, devbuf_bytes(buffer)));
  return bytes;
}

devbuf_report compared(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance) {
  devbuf_report report;
  assert_ok(devbuf_compare(got, want, tolerance, &report));
  return report;
}

void assert_values_are(devbuf_view view, const double *want, int64_t count) {
  const double *got = values_of(view);
  assert_int_equal(devbuf_count(view.layout) * parts_of(view), count);
  for (int64_t i = 0; i < count; i++)
    if (got[i] != want[i] && !(isnan(got[i]) && isnan(want[i])))
      fail_msg("scalar %" PRId64 " is %.17g, not %.17g", i, got[i], want[i]);
}
