/* Assertions and a fixture for cmocka. See docs/testing.md. */
#ifndef DEVBUF_CMOCKA_H
#define DEVBUF_CMOCKA_H

#include <devbuf/devbuf.h>
#include <devbuf/expect.h>
#include <devbuf/gemm.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

DEVBUF_BEGIN
#include <cmocka.h>
DEVBUF_END

/* Two views agree within a tolerance, in their values, or in their bits. */
#define assert_devbuf_close(got, want, ...)                                                        \
  devbuf_cmocka_close(got, want, __VA_ARGS__, #got, #want, __FILE__, __LINE__)
#define assert_devbuf_equal(got, want) assert_devbuf_close(got, want, devbuf_equal_values())
#define assert_devbuf_identical(got, want) assert_devbuf_close(got, want, devbuf_equal_bits())

/* A view is what a right kernel could have written, by a reference. */
#define assert_devbuf_right(got, ...)                                                              \
  devbuf_cmocka_right(got, __VA_ARGS__, #got, #__VA_ARGS__, __FILE__, __LINE__)

/* The D of a devbuf_gemm, given by pointer, is within the bound of the reference product. */
#define assert_devbuf_gemm(...) devbuf_cmocka_gemm(__VA_ARGS__, __FILE__, __LINE__)

/* No buffer of the device is damaged. */
#define assert_devbuf_intact(device) assert_devbuf_ok(devbuf_check(device, NULL))

/* A call gives DEVBUF_OK. */
#define assert_devbuf_ok(call) devbuf_cmocka_ok(call, __FILE__, __LINE__)

/* As assert_devbuf_ok, but a call that runs out of memory skips the test. */
#define devbuf_fit_or_skip(call) devbuf_cmocka_fit(call, __FILE__, __LINE__)

/* Defines a test whose body gets the default device, freshly opened. When the body returns, its
 * cases are closed and judged, and one that did not fit in memory skips the test. Damage or a
 * leaked buffer fails it. List it with devbuf_unit_test. */
#define DEVBUF_TEST(name, device) DEVBUF_TEST_WITH_STATE(name, device, devbuf_state)
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared, not evaluated
#define DEVBUF_TEST_WITH_STATE(name, device, state)                                                \
  static void name##_body(devbuf_device *device, void **state);                                    \
  static void name(void **state) {                                                                 \
    devbuf_cmocka_run(name##_body, state, #name, __FILE__, __LINE__);                              \
  }                                                                                                \
  static void name##_body(devbuf_device *device, __attribute__((unused)) void **state)
// NOLINTEND(bugprone-macro-parentheses)
#define devbuf_unit_test(name) cmocka_unit_test_teardown(name, devbuf_cmocka_teardown)

/* ---- What the macros expand to ---- */

typedef struct devbuf_cmocka_test {
  const char *name;
  devbuf_device *device;
} devbuf_cmocka_test;

static inline devbuf_cmocka_test *devbuf_cmocka_running(void) {
  static devbuf_cmocka_test test;
  return &test;
}

/* cmocka cuts a message at 1 KiB, and the place that follows it too, so it gets the first line. */
static inline void devbuf_cmocka_fail(const char *message, const char *file, int line) {
  char headline[640];
  const size_t length = strcspn(message, "\n");
  snprintf(headline, sizeof headline, "%.*s", (int)length, message);
  fflush(stdout);
  if (strcmp(headline, message) != 0) fprintf(stderr, "%s:%d: %s\n", file, line, message);
  _assert_true(0, headline, file, line);
}

static inline void devbuf_cmocka_close(devbuf_view got, devbuf_view want,
                                       devbuf_tolerance tolerance, const char *got_text,
                                       const char *want_text, const char *file, int line) {
  const devbuf_site site = {file, line, devbuf_cmocka_running()->name, got_text, want_text};
  const char *message = devbuf_expect(got, want, tolerance, site);
  if (message) devbuf_cmocka_fail(message, file, line);
}

static inline void devbuf_cmocka_right(devbuf_view got, devbuf_ref want, const char *got_text,
                                       const char *want_text, const char *file, int line) {
  const devbuf_site site = {file, line, devbuf_cmocka_running()->name, got_text, want_text};
  const char *message = devbuf_expect_reference(got, want, site);
  if (message) devbuf_cmocka_fail(message, file, line);
}

static inline void devbuf_cmocka_gemm(const devbuf_gemm *gemm, const char *file, int line) {
  const devbuf_site site = {file, line, devbuf_cmocka_running()->name, NULL, NULL};
  const char *message = devbuf_expect_gemm(gemm, site);
  if (message) devbuf_cmocka_fail(message, file, line);
}

static inline void devbuf_cmocka_ok(devbuf_status status, const char *file, int line) {
  if (status != DEVBUF_OK) devbuf_cmocka_fail(devbuf_error(), file, line);
}

static inline void devbuf_cmocka_fit(devbuf_status status, const char *file, int line) {
  if (status == DEVBUF_OUT_OF_MEMORY) {
    print_message("%s:%d: skipped: %s\n", file, line, devbuf_error());
    _skip(file, line);
  }
  devbuf_cmocka_ok(status, file, line);
}

static inline devbuf_status devbuf_cmocka_finish(void) {
  devbuf_cmocka_test *test = devbuf_cmocka_running();
  const devbuf_status status = devbuf_close(test->device);
  test->name = NULL;
  test->device = NULL;
  return status;
}

/* Has work only after a test that failed or skipped. Such a test had no chance to free its buffers,
 * so they are no leak. */
static inline int devbuf_cmocka_teardown(void **state) {
  (void)state;
  devbuf_device *device = devbuf_cmocka_running()->device;
  const bool damaged = device && devbuf_check(device, NULL) == DEVBUF_DAMAGED;
  if (damaged) fprintf(stderr, "%s\n", devbuf_error());
  devbuf_cmocka_finish();
  return damaged ? -1 : 0;
}

static inline void devbuf_cmocka_run(void (*body)(devbuf_device *, void **), void **state,
                                     const char *name, const char *file, int line) {
  devbuf_cmocka_test *test = devbuf_cmocka_running();
  devbuf_cmocka_teardown(state); /* for an earlier test that was listed without it */
  devbuf_cmocka_ok(devbuf_open(NULL, &test->device), file, line);
  test->name = name;
  const devbuf_site site = {file, line, name, NULL, NULL};
  devbuf_set_site(test->device, site);
  body(test->device, state);
  devbuf_cmocka_fit(devbuf_cmocka_finish(), file, line);
}

#endif
