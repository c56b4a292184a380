/* Runs cmocka tests, each in a fresh scene. A test that leaves damage behind fails.
 *
 * A program's arguments are patterns of the tests to run, and, after a minus, of those to leave
 * out. Tests named child_* run only when named in full. The exit status is 77 if the device is
 * absent, and 1 if nothing was selected. */
#ifndef TEST_RUNNER_H
#define TEST_RUNNER_H

#include "child.h"
#include "scene.h"

/* Defines a test, and adds it to those of test_main. */
#define TEST(name)                                                                                 \
  static void name(void **state);                                                                  \
  __attribute__((constructor)) static void add_##name(void) {                                      \
    add_test(#name, name, NULL);                                                                   \
  }                                                                                                \
  static void name(__attribute__((unused)) void **state)

/* Defines a test for each row of a table whose rows have a `name`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `row` is declared, not evaluated
#define TEST_EACH(row, table)                                                                      \
  static void test_##table(const __typeof__(*(table)) *row);                                       \
  static void run_##table(void **state) {                                                          \
    test_##table(*state);                                                                          \
  }                                                                                                \
  __attribute__((constructor)) static void add_##table(void) {                                     \
    for (int i = 0; i < COUNT(table); i++) add_test((table)[i].name, run_##table, &(table)[i]);    \
  }                                                                                                \
  static void test_##table(const __typeof__(*(table)) *row)
// NOLINTEND(bugprone-macro-parentheses)

void add_test(const char *name, CMUnitTestFunction run, const void *state);
void before_each_test(void (*prepare)(void));

/* All of a program's main. */
int test_main(int argc, char **argv);

/* Its steps, for programs that list their own tests. run_group gives the number of failures. */
void start_tests(int argc, char **argv);
int run_group(const char *name, const struct CMUnitTest *tests, int count);
#define RUN_GROUP(tests) run_group(__func__, tests, COUNT(tests))
int finish_tests(int failures);

/* Says which case is running; shown if the test fails or crashes. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void note_more(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
