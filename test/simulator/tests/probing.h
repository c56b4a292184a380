/* What the tests of the simulator itself share. */
#ifndef TEST_PROBING_H
#define TEST_PROBING_H

#include "probes.h"
#include "runner.h"
#include "simulator.h"

#define assert_hip(call) assert_int_equal(call, hipSuccess)

/* Zeroed memory that both sides can reach. It lasts as long as the process. */
static inline void *pinned(size_t bytes) {
  void *memory = NULL;
  assert_hip(hipHostMalloc(&memory, bytes, 0));
  memset(memory, 0, bytes);
  return memory;
}

/* Runs a child_ test with those variables. It must pass, or else die with those words. */
static inline void assert_child(const char *variables, const char *test, const char *last_words) {
  static child run;
  run_child(&run, "%s \"$self\" %s", variables, test);
  if ((run.status != 0) != (last_words != NULL))
    fail_msg("%s %s gave %d:\n%s", variables, test, run.status, run.output);
  if (last_words) assert_contains(run.output, last_words);
}

#endif
