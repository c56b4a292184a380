/* What the tests of this suite share. */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include "kernels.h"
#include "runner.h"

#include <stdlib.h>

#define assert_at(at, ...)                                                                         \
  assert_memory_equal(at, AT(__VA_ARGS__), sizeof((int64_t[]){__VA_ARGS__}))

static inline void set(devbuf_view view, const int64_t *at, double value) {
  assert_ok(devbuf_set(view, at, (double[]){value, 0}));
}

static inline devbuf_view block_of(devbuf_view view, int64_t row, int64_t rows, int64_t column,
                                   int64_t columns) {
  const int last = view.layout.rank - 1;
  return devbuf_slice(devbuf_slice(view, last - 1, row, rows, 1), last, column, columns, 1);
}

/* Changes bytes behind devbuf's back, at an offset from element zero. */
static inline void stray_write(devbuf_buffer *buffer, int64_t offset, int64_t bytes) {
  launch_flip((char *)devbuf_data(buffer) + offset, bytes, 0xFF);
}

/* A buffer with the values of a packed view, whose writing devbuf did not see. */
static inline devbuf_view written_by_kernel(devbuf_view values) {
  devbuf_buffer *buffer = make_blank(values.layout);
  assert_ok(devbuf_synchronize(values.device));
  launch_bytes(devbuf_data(buffer), values.data, devbuf_bytes(buffer));
  return devbuf_view_of(buffer);
}

/* Checks the device, which must have exactly one damaged region. */
static inline devbuf_damage only_damage(const char *name, devbuf_region region) {
  devbuf_damage_report report;
  assert_refused(devbuf_check(device, &report), DEVBUF_DAMAGED, name);
  if (report.count != 1 || report.listed[0].region != region) fail_msg("%s", devbuf_error());
  assert_string_equal(report.listed[0].name, name);
  return report.listed[0];
}

/* What a test with default settings makes of one kernel of the gallery. */
typedef struct findings {
  unsigned symptoms;
  char comparison[DEVBUF_REPORT_TEXT], damage[DEVBUF_REPORT_TEXT];
} findings;
findings examine(const char *exhibit_name);

#endif
