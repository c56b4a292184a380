/* The library loads, and says what is wrong, whatever lies beside it. Each case runs a child with a
 * copy of the library in a directory of its own. */
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>

#define MODULE "cp \"$MOCK_MODULE\" libdevbuf-amd.so"
#define WHOLE MODULE "; cp \"$MOCK_RUNTIME\" ."

typedef struct installation {
  const char *name, *commands, *device, *said;
} installation;

static const installation cases[] = {
    {"a_missing_module_is_named", ":", "amd", "libdevbuf-amd.so"},
    {"a_missing_module_is_no_gpu", ":", "gpu", "module"},
    {"a_corrupt_module_is_named", "echo text > libdevbuf-amd.so", "amd", "file too short"},
    {"a_missing_runtime_is_named", MODULE, "amd", "libmock-runtime.so"},
    {"a_runtime_of_another_version_is_named", MODULE "; cp libdevbuf-amd.so libmock-runtime.so",
     "amd", "undefined symbol: mock_runtime_version"},
    {"a_module_with_another_entry_point_is_refused", "cp \"$MOCK_RUNTIME\" libdevbuf-amd.so", "amd",
     "version"},
    {"a_module_of_another_version_is_refused", WHOLE, "amd", "0.0.77"},
    {"the_working_directory_is_not_searched", "mkdir work; cd work; " WHOLE, "amd", "No such file"},
};

/* The runner has opened the CPU by now, which must work whatever else is wrong. */
static void child_opens_a_gpu(void **state) {
  (void)state;
  devbuf_device *gpu = NULL;
  assert_int_equal(devbuf_open(NULL, &gpu), DEVBUF_UNAVAILABLE);
  assert_null(gpu);
  puts(devbuf_error());
}

static void says_what_is_wrong(void **state) {
  const installation *broken = *state;
  static child run;
  make_scratch();
  run_child(&run,
            "set -e; cd $scratch; cp \"$LIBRARY\" .; %s; "
            "LD_LIBRARY_PATH=$scratch DEVBUF_DEVICE=%s \"$self\" child_opens_a_gpu",
            broken->commands, broken->device);
  if (run.status != 0) fail_msg("%s", run.output);
  assert_contains(run.output, broken->said);
}

int main(int argc, char **argv) {
  setenv("DEVBUF_TEST_DEVICE", "cpu", 1);
  start_tests(argc, argv);
  struct CMUnitTest tests[COUNT(cases) + 1] = {cmocka_unit_test(child_opens_a_gpu)};
  for (int i = 0; i < COUNT(cases); i++)
    tests[i + 1] =
        (struct CMUnitTest){cases[i].name, says_what_is_wrong, .initial_state = (void *)&cases[i]};
  return finish_tests(RUN_GROUP(tests));
}
