#include "runner.h"

#include <fenv.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_TESTS = 512 };

static struct CMUnitTest added[MAX_TESTS];
static int added_count, selected_count;
static char **patterns;
static void (*preparation)(void);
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

void add_test(const char *name, CMUnitTestFunction run, const void *state) {
  if (added_count == MAX_TESTS) abort();
  added[added_count++] = (struct CMUnitTest){name, run, .initial_state = (void *)state};
}

void before_each_test(void (*prepare)(void)) {
  preparation = prepare;
}

void start_tests(int argc, char **argv) {
  (void)argc;
  patterns = argv + 1;
  char self[PATH_MAX];
  if (!realpath("/proc/self/exe", self)) exit(1);
  setenv("self", self, 1);
  devbuf_device *first = open_test_device();
  printf("%s: %s\n", devbuf_info(first)->name, devbuf_info(first)->model);
  fflush(stdout); /* or a forked child would print it again */
  devbuf_close(first);
}

static bool is_selected(const char *name) {
  const bool is_child = strncmp(name, "child_", 6) == 0;
  bool asked = false, matched = false;
  for (char **pattern = patterns; *pattern; pattern++) {
    if (**pattern == '-') {
      if (fnmatch(*pattern + 1, name, 0) == 0) return false;
    } else {
      asked = true;
      matched |= (is_child ? strcmp(*pattern, name) : fnmatch(*pattern, name, 0)) == 0;
    }
  }
  return matched || (!asked && !is_child);
}

static void run_in_scene(void **state) {
  const struct CMUnitTest *test = *state;
  void *own_state = test->initial_state;
  restart_device();
  if (preparation) preparation();
  test->test_func(&own_state);
  assert_intact();
  notes[0] = '\0';
}

static int tear_down(void **state) {
  (void)state;
  if (notes[0]) print_error("while running: %s\n", notes);
  notes[0] = '\0';
  fesetenv(FE_DFL_ENV); /* a failure may leave another mode */
  remove_scratch();
  close_scene();
  return 0;
}

int run_group(const char *name, const struct CMUnitTest *tests, int count) {
  struct CMUnitTest chosen[count + 1];
  int used = 0;
  for (int i = 0; i < count; i++)
    if (is_selected(tests[i].name))
      chosen[used++] =
          (struct CMUnitTest){tests[i].name, run_in_scene, NULL, tear_down, (void *)&tests[i]};
  selected_count += used;
  return used ? _cmocka_run_group_tests(name, chosen, used, NULL, NULL) : 0;
}

int finish_tests(int failures) {
  if (!selected_count) fprintf(stderr, "no test matches the arguments\n");
  return failures || !selected_count;
}

int test_main(int argc, char **argv) {
  start_tests(argc, argv);
  return finish_tests(run_group(basename(argv[0]), added, added_count));
}
