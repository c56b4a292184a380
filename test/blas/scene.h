/* The device of the reference's own tests, and buffers that last until the end of a test. */
#ifndef TEST_BLAS_SCENE_H
#define TEST_BLAS_SCENE_H

#include "support.h"

#include <devbuf/gemm.h>

enum { MAX_BUFFERS = 64 };

static devbuf_device *device;
static devbuf_rng rng;
static devbuf_buffer *buffers[MAX_BUFFERS];
static int buffer_count;

static inline devbuf_view make_with(devbuf_layout layout, devbuf_options options) {
  options.rng = &rng;
  assert_true(buffer_count < MAX_BUFFERS);
  assert_ok(devbuf_alloc_with(device, layout, &options, &buffers[buffer_count]));
  return devbuf_view_of(buffers[buffer_count++]);
}

static inline devbuf_view make(devbuf_layout layout, devbuf_pattern fill) {
  return make_with(layout, (devbuf_options){.fill = fill});
}

static inline devbuf_layout matrix(devbuf_type type, int64_t m, int64_t n) {
  return devbuf_row_major(type, m, n, DEVBUF_PACKED);
}

static inline devbuf_view blank(devbuf_layout layout) {
  return make(layout, devbuf_poison());
}

/* Fails if anything was written out of bounds. */
static inline int clear_scene(void **state) {
  (void)state;
  while (buffer_count) devbuf_free(buffers[--buffer_count]);
  assert_ok(devbuf_check(device, NULL));
  return 0;
}

#define scene_test(name) cmocka_unit_test_teardown(name, clear_scene)

static inline void assert_verdict(const devbuf_report *report, devbuf_verdict verdict) {
  char text[DEVBUF_REPORT_TEXT];
  devbuf_report_text(report, text, sizeof text);
  if (report->verdict != verdict) fail_msg("%s", text);
}

static inline void assert_matches(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance) {
  devbuf_report report;
  assert_ok(devbuf_compare(got, want, tolerance, &report));
  assert_verdict(&report, DEVBUF_PASS);
}

#endif
