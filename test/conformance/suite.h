/* What the conformance tests share. Each test gets fresh handles, and fails if it leaves damage. */
#ifndef CONFORMANCE_SUITE_H
#define CONFORMANCE_SUITE_H

#include <support.h>

#include <inttypes.h>

extern devbuf_device *device;  /* the device under test */
extern devbuf_device *sibling; /* a second handle on it */
extern devbuf_device *cpu;

void add_test(const char *name, void (*run)(void));

#define TEST(name)                                                                                 \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void add_##name(void) {                                      \
    add_test(#name, name);                                                                         \
  }                                                                                                \
  static void name(void)

#define AT(...) ((const int64_t[DEVBUF_MAX_RANK]){__VA_ARGS__})

#define FOR_EACH_TYPE(type) for (devbuf_type type = DEVBUF_F64; (type) < DEVBUF_TYPE_END; (type)++)

/* Says which case is running; shown if the test fails or crashes. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void note_more(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* ---- Memory that lasts until release_all, which follows every test ---- */

void *scratch(int64_t count, size_t size); /* zeroed */
devbuf_buffer *make_on(devbuf_device *owner, devbuf_layout layout, devbuf_options options);
devbuf_buffer *make(devbuf_layout layout);
void release_all(void);

/* A new buffer on the device, filled from seed 1. */
devbuf_view filled(devbuf_layout layout, devbuf_pattern pattern);

/* The view's scalars in C order. */
double *values_of(devbuf_view view);
uint8_t *bytes_of(const devbuf_buffer *buffer);
devbuf_report compared(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance);

/* NaN equals NaN. */
void assert_values_are(devbuf_view view, const double *want, int64_t count);
#define assert_values(view, ...)                                                                   \
  assert_values_are(view, (const double[]){__VA_ARGS__}, COUNT(((const double[]){__VA_ARGS__})))

#define assert_near(got, want, margin)                                                             \
  do {                                                                                             \
    const double near_got = (double)(got), near_want = (double)(want);                             \
    if (near_got != near_want && !(fabs(near_got - near_want) <= (margin)))                        \
      fail_msg("%s is %.17g, not %.17g +- %g", #got, near_got, near_want, (double)(margin));       \
  } while (0)
#define assert_exactly(got, want) assert_near(got, want, 0)

#endif
