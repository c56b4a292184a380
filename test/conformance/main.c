/* conformance [PATTERN] [--skip PATTERN], where * and ? are wildcards in the names of tests. */
#include "suite.h"

#include <stdio.h>
#include <stdlib.h>

devbuf_device *device, *sibling, *cpu;

typedef struct test_body {
  void (*run)(void);
} test_body;

enum { MAX_TESTS = 256 };
static struct CMUnitTest tests[MAX_TESTS];
static test_body bodies[MAX_TESTS];
static int test_count, started;
static char notes[4096];

void note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(notes, sizeof notes, format, arguments);
  va_end(arguments);
}

void note_more(const char *format, ...) {
  const size_t used = strlen(notes);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(notes + used, sizeof notes - used, format, arguments);
  va_end(arguments);
}

static int open_devices(void **state) {
  (void)state;
  started++;
  device = open_test_device();
  sibling = open_test_device();
  return devbuf_open("cpu", &cpu) != DEVBUF_OK;
}

static void run_body(void **state) {
  ((const test_body *)*state)->run();
  release_all();
  assert_ok(devbuf_check(device, NULL));
  assert_ok(devbuf_check(sibling, NULL));
  assert_ok(devbuf_check(cpu, NULL));
  notes[0] = '\0';
}

static int close_devices(void **state) {
  (void)state;
  if (notes[0]) print_error("while running: %s\n", notes);
  notes[0] = '\0';
  release_all();
  devbuf_close(device);
  devbuf_close(sibling);
  devbuf_close(cpu);
  return 0;
}

void add_test(const char *name, void (*run)(void)) {
  if (test_count == MAX_TESTS) abort();
  bodies[test_count].run = run;
  tests[test_count] =
      (struct CMUnitTest){name, run_body, open_devices, close_devices, &bodies[test_count]};
  test_count++;
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    if (strcmp(argv[i], "--skip") == 0 && i + 1 < argc)
      cmocka_set_skip_filter(argv[++i]);
    else
      cmocka_set_test_filter(argv[i]);
  }
  /* Stays open, so that the driver's context outlives each test's handles. */
  devbuf_device *first = open_test_device();
  printf("%s: %s\n", devbuf_info(first)->name, devbuf_info(first)->model);
  const int failed = _cmocka_run_group_tests("conformance", tests, (size_t)test_count, NULL, NULL);
  devbuf_close(first);
  if (!started) fputs("no test matches; usage: conformance [PATTERN] [--skip PATTERN]\n", stderr);
  return failed || !started;
}
