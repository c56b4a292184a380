/* The assertion headers really fail, and at the right line. FAILING_PROGRAM is built from
 * failing_cmocka.c or failing_gtest.cpp. */
#include "runner.h"

#include <stdio.h>
#include <stdlib.h>

static child run;

static void run_case(const char *environment, const char *name) {
  run_child(&run, "DEVBUF_DEVICE=cpu %s \"$FAILING_PROGRAM\" '%s'", environment, name);
}

typedef struct ending {
  const char *name;
  bool fails;
  const char *said[4], *unsaid;
} ending;

static const ending endings[] = {
    {"passes", false, {"OK ]"}, "against"},
    {"mismatches", true, {"5 % 3) against ", "4096 of 4096", "FAILED"}, "leak"},
    {"is_inconclusive", true, {"inconclusive"}, "leak"},
    {"multiplies_wrongly", true, {"D against the reference", "got 63, want 64"}, "leak"},
    {"compares_with_itself", true, {"invalid", "same"}, "leak"},
    {"uses_a_freed_reference", true, {"invalid", "freed"}, "leak"},
    {"overflows", true, {"inconclusive", "infinite"}, "leak"},
    {"forgets_alpha", true, {"invalid", "zero_alpha"}, "leak"},
    {"frees_twice", true, {"100%s%n", "twice"}, "leak"},
    {"case_passes", false, {"OK ]"}, "trial"},
    {"case_is_left_wrong", true, {"trial 1 of 3", "never written"}, "leak"},
    {"case_is_closed_wrong", true, {"trial 1 of 3", "never written"}, "leak"},
    {"case_runs_no_trial", true, {"no trial"}, "leak"},
    {"case_is_cut_short", true, {"FAILED"}, "of 3 trials"},
    {"case_does_not_fit", false, {"SKIPPED", "memory"}, "leak"},
    {"case_does_not_fit_after_a_wrong_one", true, {"never written"}, "SKIPPED"},
    {"is_refused", true, {"invalid", "63"}, "leak"},
    {"finds_damage", true, {"100%s%n", "rear guard"}, "leak"},
    {"leaves_damage", true, {"100%s%n", "rear guard"}, "leak"},
    {"leaks", true, {"100%s%n", "leak"}, "guard"},
    {"fails_and_leaves_damage", true, {"100%s%n", "rear guard"}, "leak"},
    {"does_not_fit*", false, {"SKIPPED", "memory"}, "leak"},
    {"allocates_badly", true, {"-77"}, "SKIPPED"},
};

TEST_EACH(expected, endings) {
  run_case("", expected->name);
  if (run.status != expected->fails) fail_msg("status %d:\n%s", run.status, run.output);
  for (const char *const *words = expected->said; *words; words++)
    assert_contains(run.output, *words);
  assert_lacks(run.output, expected->unsaid);
  assert_lacks(run.output, "went on");

  char blamed[512], place[600];
  const char *announcement = strstr(run.output, "blame ");
  if (!announcement) return;
  assert_int_equal(sscanf(announcement, "blame %511[^\n]", blamed), 1);
  snprintf(place, sizeof place, "%s: ", blamed);
  assert_contains(run.output, place);
}

TEST(a_failure_does_not_spill_into_the_next_test) {
  run_case("", "*");
  assert_contains(run.output, "[  PASSED  ] 2 test");
}

TEST(a_missing_device_fails_the_test) {
  run_case("DEVBUF_DEVICE=amd:99", "passes");
  assert_int_equal(run.status, 1);
  assert_contains(run.output, "amd:99");
}

/* The path is the report's last line, so this also shows that none of a long report is cut. */
TEST(a_failure_says_where_it_was_dumped) {
  make_scratch();
  run_case("DEVBUF_DUMP_DIR=$scratch", "mismatches");
  char path[512];
  assert_contains(run.output, "dumped to ");
  assert_int_equal(sscanf(strstr(run.output, "dumped to "), "dumped to %511s", path), 1);
  assert_contains(path, "mismatches.safetensors");
  run_child(&run, "test -s '%s'", path);
  assert_int_equal(run.status, 0);
}

TEST(repeats_are_dumped_apart_and_alike_in_every_run) {
  make_scratch();
  run_case("DEVBUF_DUMP_DIR=$scratch/none", "passes");
  run_case("DEVBUF_DUMP_DIR=$scratch/a DEVBUF_DUMP=all", "passes");
  run_case("DEVBUF_DUMP_DIR=$scratch/b DEVBUF_DUMP=all", "passes");
  run_child(&run, "cd $scratch && diff -r a b && find . -type f");
  assert_int_equal(run.status, 0);
  assert_contains(run.output, "passes.safetensors");
  assert_contains(run.output, "passes~2.safetensors");
  assert_lacks(run.output, "none");
}

TEST(a_case_is_dumped_under_the_name_of_its_test) {
  make_scratch();
  run_case("DEVBUF_DUMP_DIR=$scratch", "case_is_left_wrong");
  assert_contains(run.output, "case_is_left_wrong-output_1.safetensors");
  assert_contains(run.output, "case_is_left_wrong.operands.safetensors");
}

TEST(a_dump_has_its_name_whatever_passed_before) {
  make_scratch();
  run_case("DEVBUF_DUMP_DIR=$scratch", "fails_at_the_third_try");
  assert_contains(run.output, "third_try~3.safetensors");
}

TEST(a_dump_that_cannot_be_written_is_a_failure) {
  make_scratch();
  run_child(&run, "touch $scratch/file");
  run_case("DEVBUF_DUMP_DIR=$scratch/file/dumps DEVBUF_DUMP=all", "passes");
  assert_int_equal(run.status, 1);
  assert_contains(run.output, "not dumped");
  run_case("DEVBUF_DUMP_DIR=$scratch/file/dumps", "mismatches");
  assert_contains(run.output, "4096 of 4096");
  assert_contains(run.output, "file/dumps");
}

int main(int argc, char **argv) {
  setenv("DEVBUF_TEST_DEVICE", "cpu", 1);
  unsetenv("DEVBUF_DUMP_DIR");
  unsetenv("DEVBUF_DUMP");
  return test_main(argc, argv);
}
