#include "scene.h"

#include <stdlib.h>

devbuf_device *device;
static devbuf_device *second, *cpu;
static devbuf_rng rng;

typedef struct held {
  struct held *next;
  max_align_t memory[];
} held;

static held *holdings;

devbuf_device *second_handle(void) {
  if (!second) second = open_test_device();
  return second;
}

devbuf_device *cpu_handle(void) {
  if (!cpu) assert_ok(devbuf_open("cpu", &cpu));
  return cpu;
}

bool on_gpu(void) {
  return devbuf_info(device)->vendor != DEVBUF_CPU;
}

devbuf_rng *scene_rng(void) {
  return &rng;
}

void assert_intact(void) {
  if (device) assert_ok(devbuf_check(device, NULL));
  if (second) assert_ok(devbuf_check(second, NULL));
  if (cpu) assert_ok(devbuf_check(cpu, NULL));
}

void close_scene(void) {
  devbuf_close(device);
  devbuf_close(second);
  devbuf_close(cpu);
  device = second = cpu = NULL;
  while (holdings) {
    held *entry = holdings;
    holdings = entry->next;
    free(entry);
  }
}

void release_all(void) {
  assert_intact();
  /* Opened first, so that the pool stays and later buffers get memory that has been used. */
  devbuf_device *next = open_test_device();
  close_scene();
  device = next;
}

void restart_device(void) {
  release_all();
  rng = devbuf_seed(1);
}

void *scratch(int64_t count, size_t size) {
  held *entry = calloc(1, sizeof *entry + (count > 0 ? (size_t)count : 1) * size);
  if (!entry) abort();
  entry->next = holdings;
  holdings = entry;
  return entry->memory;
}

devbuf_buffer *make_on(devbuf_device *owner, devbuf_layout layout, devbuf_options options) {
  devbuf_buffer *buffer = NULL;
  if (!options.rng) options.rng = &rng;
  assert_ok(devbuf_alloc_with(owner, layout, &options, &buffer));
  return buffer;
}

devbuf_buffer *make_with(devbuf_layout layout, devbuf_options options) {
  return make_on(device, layout, options);
}

devbuf_buffer *make(const char *name, devbuf_layout layout, devbuf_pattern pattern) {
  return make_with(layout, (devbuf_options){.name = name, .fill = pattern});
}

devbuf_buffer *make_blank(devbuf_layout layout) {
  return make_with(layout, (devbuf_options){0});
}

devbuf_view make_view(devbuf_layout layout, devbuf_pattern pattern) {
  return devbuf_view_of(make(NULL, layout, pattern));
}

devbuf_view blank_view(devbuf_layout layout) {
  return devbuf_view_of(make_blank(layout));
}

devbuf_view fixed_view(devbuf_layout layout, devbuf_pattern pattern) {
  devbuf_rng fixed = {.seed = 1};
  return devbuf_view_of(make_with(layout, (devbuf_options){.fill = pattern, .rng = &fixed}));
}

devbuf_view twin_of(devbuf_view view) {
  devbuf_buffer *twin = NULL;
  assert_ok(devbuf_clone(device, view, NULL, &twin));
  return devbuf_view_of(twin);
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

devbuf_report compare(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance) {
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

const char *text_of(const devbuf_report *report) {
  static char text[DEVBUF_REPORT_TEXT];
  assert_true(devbuf_report_text(report, text, sizeof text) < sizeof text);
  return text;
}

/* SplitMix64. */
uint64_t draw_word(uint64_t *state) {
  uint64_t word = *state += UINT64_C(0x9E3779B97F4A7C15);
  word = (word ^ word >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
  word = (word ^ word >> 27) * UINT64_C(0x94D049BB133111EB);
  return word ^ word >> 31;
}

int64_t draw(uint64_t *state, int64_t limit) {
  return (int64_t)(draw_word(state) % (uint64_t)limit);
}
