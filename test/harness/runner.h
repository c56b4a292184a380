/* Runs groups of cmocka tests, each with a fresh handle of the test device, and child processes. */
#ifndef TEST_RUNNER_H
#define TEST_RUNNER_H

#include "support.h"

extern devbuf_device *device;

/* The arguments are patterns of the tests to run, and, after a minus, of those to leave out. Tests
 * named child_* run only when named in full. Exits with 77 if the device is absent. */
void start_tests(int argc, char **argv);

/* Gives the number of failures. Damage that a test leaves behind fails it; buffers are freed. */
int run_group(const char *name, const struct CMUnitTest *tests, int count);
#define RUN_GROUP(tests) run_group(__func__, tests, COUNT(tests))

/* The exit status: a run that selected nothing has failed. */
int finish_tests(int failures);

/* A fresh handle and generator, as at the start of a test. */
void restart_device(void);

bool on_gpu(void);

devbuf_buffer *make_with(devbuf_layout layout, devbuf_options options);
/* Random patterns draw from a generator that starts afresh with each test. */
devbuf_buffer *make(const char *name, devbuf_layout layout, devbuf_pattern pattern);
devbuf_view make_view(devbuf_layout layout, devbuf_pattern pattern);
devbuf_report compare(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance);

/* A number in [0, limit) from a small generator that owes nothing to devbuf's. */
int64_t draw(uint64_t *state, int64_t limit);

typedef struct child {
  int status; /* as a shell gives it */
  char output[32768];
} child;

/* Runs a shell command, in which $self is this program, and collects both of its streams. */
void run_child(child *result, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A new, empty directory, which is removed when the test ends. Commands know it as $scratch. */
const char *make_scratch(void);

#define assert_lacks(text, words)                                                                  \
  do {                                                                                             \
    if (strstr(text, words)) fail_msg("\"%s\" is in:\n%s", words, text);                           \
  } while (0)

#endif
