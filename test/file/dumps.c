/* usage: dumps COMMAND
 * A dump must give the same result under `devbuf diff` as the comparison gave. */
#include "scratch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static char command[PATH_MAX], path[PATH_MAX];

/* Gives the exit status. The output is in the file "out". */
static int diff(char *first, char *second, char *third) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, "out", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, 1, 2);
  pid_t child;
  int status;
  char *arguments[] = {command, "diff", first, second, third, NULL};
  assert_int_equal(posix_spawn(&child, command, &actions, NULL, arguments, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_true(WIFEXITED(status));
  return WEXITSTATUS(status);
}

static void dump_into(const char *directory, const char *which) {
  setenv("DEVBUF_DUMP_DIR", directory, 1);
  setenv("DEVBUF_DUMP", which, 1);
}

static devbuf_report dump(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance,
                          const char *name) {
  devbuf_report report = {0};
  assert_ok(devbuf_compare(got, want, tolerance, &report));
  assert_ok(devbuf_dump(got, want, &report, name, path, sizeof path));
  return report;
}

static void dump_numbers(float got, float want, const char *name) {
  const devbuf_layout one = devbuf_flat(DEVBUF_F32, 1);
  dump(devbuf_wrap_host(&got, one), devbuf_wrap_host(&want, one), devbuf_within(0.25, 0), name);
}

static devbuf_verdict assert_repeats(devbuf_buffer *got, devbuf_buffer *want,
                                     devbuf_tolerance tolerance) {
  dump_into("repeats", "all");
  const devbuf_report r = dump(devbuf_view_of(got), devbuf_view_of(want), tolerance, "case");
  assert_int_equal(diff(path, "--json", NULL), r.verdict != DEVBUF_PASS);
  char words[256];
  snprintf(words, sizeof words, "\"verdict\": \"%s\"", devbuf_verdict_name(r.verdict));
  assert_contains(contents("out"), words);
  snprintf(words, sizeof words,
           "\"elements\": %" PRId64 ", \"mismatches\": %" PRId64 ", \"nans\": %" PRId64
           ", \"infinities\": %" PRId64 ", \"never_written\": %" PRId64 ",",
           r.elements, r.mismatches, r.nans, r.infinities, r.never_written);
  assert_contains(contents("out"), words);
  unlink(path);
  return r.verdict;
}

TEST(every_rule_and_storage_gives_the_same_result_again) {
  const devbuf_layout layouts[] = {
      devbuf_strided_batch(DEVBUF_F16, 9, 7, 11, DEVBUF_PACKED, 3),
      devbuf_batch(devbuf_vector(DEVBUF_F16, 7, -1), DEVBUF_PACKED, 40),
      devbuf_band_storage(DEVBUF_F16, 9, 7, 2, 1, 4),
      devbuf_packed_storage(DEVBUF_F16, 7, DEVBUF_LOWER),
      /* These take several chunks. */
      devbuf_band_storage(DEVBUF_F16, 80000, 7, 70000, 1, DEVBUF_PACKED),
      devbuf_strided_batch(DEVBUF_F16, 30000, 7, DEVBUF_PACKED, DEVBUF_PACKED, 3),
      devbuf_strided_batch(DEVBUF_F16, 80000, 7, DEVBUF_PACKED, DEVBUF_PACKED, 2),
  };
  devbuf_buffer *bound = filled(devbuf_flat(DEVBUF_F32, 7), devbuf_sequence(0, 1e-4));
  const devbuf_tolerance tolerances[] = {
      devbuf_within(1e-4, 1e-4),
      devbuf_within_ulps(1),
      devbuf_within_relative(1e-4, 1.0 / 256),
      devbuf_within_bound(devbuf_view_of(bound)),
      devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 2.08e-4),
      devbuf_within_norm(DEVBUF_RULE_ONE_NORM, 1e-3),
      devbuf_within_norm(DEVBUF_RULE_INFINITY_NORM, 1e-4),
      {.triangle = DEVBUF_UPPER},
      devbuf_within(100, 0),
  };
  int verdicts[3] = {0};
  for (int i = 0; i < COUNT(layouts); i++) {
    devbuf_buffer *want = filled(devbuf_packed_like(layouts[i], DEVBUF_F64), devbuf_normal(0, 1));
    devbuf_buffer *got = filled(layouts[i], devbuf_poison());
    assert_ok(devbuf_copy(devbuf_view_of(got), devbuf_view_of(want)));
    for (int j = 0; j < COUNT(tolerances); j++)
      verdicts[assert_repeats(got, want, tolerances[j])]++;
    devbuf_free(got);
    devbuf_free(want);
  }
  devbuf_free(bound);
  assert_true(verdicts[DEVBUF_PASS] && verdicts[DEVBUF_FAIL] && verdicts[DEVBUF_INCONCLUSIVE]);
}

TEST(a_slice_of_band_storage_keeps_its_diagonals) {
  devbuf_buffer *band = filled(devbuf_band_storage(DEVBUF_F32, 9, 9, 1, 2, 4), devbuf_constant(1));
  devbuf_buffer *dense = filled(devbuf_row_major(DEVBUF_F32, 4, 9, 9), devbuf_constant(1));
  dump_into("slices", "all");
  dump(devbuf_slice(devbuf_view_of(band), 0, 3, 4, 1), devbuf_view_of(dense), devbuf_equal_values(),
       "slice");
  assert_int_equal(diff(path, NULL, NULL), 0);
  assert_contains(contents("out"), "all 16 values match");
  devbuf_free(band);
  devbuf_free(dense);
}

TEST(a_norm_sees_whole_items_that_are_larger_than_a_chunk) {
  enum { N = 2100 };
  devbuf_buffer *got = filled(devbuf_row_major(DEVBUF_F16, N, N, N), devbuf_constant(1));
  devbuf_buffer *want = filled(devbuf_row_major(DEVBUF_F64, N, N, N), devbuf_constant(1));
  assert_ok(devbuf_set(devbuf_view_of(got), (int64_t[]){N - 1, 5}, &(double){2}));
  dump_into("norms", "all");
  for (devbuf_rule rule = DEVBUF_RULE_FROBENIUS; rule <= DEVBUF_RULE_ONE_NORM; rule++)
    for (int fails = 0; fails < 2; fails++) { /* both norms of the error are 1 / N */
      dump(devbuf_view_of(got), devbuf_view_of(want),
           devbuf_within_norm(rule, (fails ? 0.99 : 1.01) / N), "norm");
      assert_int_equal(diff(path, NULL, NULL), fails);
      unlink(path);
    }
  devbuf_free(got);
  devbuf_free(want);
}

TEST(poison_and_nans_are_judged_the_same_again) {
  const struct {
    devbuf_type type;
    devbuf_pattern pattern;
    devbuf_tolerance tolerance;
    devbuf_verdict verdict;
  } cases[] = {
      {DEVBUF_F32, devbuf_poison(), {.equal_nan = true}, DEVBUF_FAIL},
      {DEVBUF_CBF16, devbuf_poison(), devbuf_equal_bits(), DEVBUF_FAIL},
      {DEVBUF_S4, devbuf_poison(), devbuf_equal_bits(), DEVBUF_INCONCLUSIVE},
      {DEVBUF_F32, devbuf_constant(NAN), {.equal_nan = true}, DEVBUF_PASS},
      {DEVBUF_F32, devbuf_constant(NAN), devbuf_equal_values(), DEVBUF_FAIL},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    devbuf_buffer *both = filled(devbuf_flat(cases[i].type, 5), cases[i].pattern);
    assert_int_equal(assert_repeats(both, both, cases[i].tolerance), cases[i].verdict);
    devbuf_free(both);
  }
}

TEST(the_environment_decides_what_is_dumped) {
  dump_into("", "");
  dump_numbers(1, 2, "unasked");
  assert_string_equal(path, "");
  dump_into("made/on/demand", "");
  dump_numbers(1, 1, "passing");
  assert_string_equal(path, "");
  dump_numbers(1, 2, "failing");
  assert_string_equal(path, "made/on/demand/failing.safetensors");
  assert_int_equal(count_files("made/on/demand/*"), 1);

  const devbuf_view none = {0};
  dump_into("made", "yes");
  assert_refused(devbuf_dump(none, none, &(devbuf_report){0}, "x", NULL, 0), DEVBUF_INVALID, "yes");
  dump_into("", "all");
  assert_refused(devbuf_dump(none, none, &(devbuf_report){0}, "x", NULL, 0), DEVBUF_INVALID,
                 "needs DEVBUF_DUMP_DIR");
}

TEST(names_stay_in_the_directory_and_never_collide) {
  dump_into("names", "");
  dump_numbers(1, 2, "../a b/\033ü");
  assert_string_equal(path, "names/%2E.%2Fa%20b%2F%1B%C3%BC.safetensors");
  dump_numbers(1, 2, "again");
  dump_numbers(1, 1, "again");
  dump_numbers(1, 2, "again");
  assert_string_equal(path, "names/again~3.safetensors");
  char name[400] = "";
  memset(name, '/', sizeof name - 1);
  dump_numbers(1, 2, name);
  name[398] = 'x';
  dump_numbers(1, 2, name);
  assert_null(strchr(path, '~'));
  assert_int_equal(count_files("names/*"), 5);
}

static void dump_as(const char *place, float got) {
  dump_numbers(got, 1, "run");
  assert_int_equal(rename(path, place), 0);
}

TEST(two_runs_are_compared_under_the_recorded_tolerance) {
  dump_into("amd/shard", "all");
  dump_as("amd/shard/a.safetensors", 5);
  dump_into("nvidia/shard", "all");
  dump_as("nvidia/shard/a.safetensors", 5.125F);
  assert_int_equal(diff("amd", "nvidia/", NULL), 0);
  assert_int_equal(diff("amd", "nvidia", "--ulp=1"), 1);
  assert_int_equal(diff("amd", NULL, NULL), 1);
  assert_int_equal(diff("amd", "--atol=4.5", NULL), 1); /* inconclusive */
  dump_as("nvidia/b.safetensors", 1);
  assert_int_equal(diff("amd", "nvidia", NULL), 1);
  assert_contains(contents("out"), "missing from amd");
  dump_as("amd/b.safetensors", 2);
  assert_int_equal(diff("amd", "nvidia", NULL), 1);
  assert_contains(contents("out"), "1 passed, 1 failed");
}

TEST(a_dump_of_another_version_or_with_a_bad_field_is_trouble) {
  static const char *const cases[][4] = {{"devbuf.dump", "2", NULL, "version 2"},
                                         {"devbuf.dump", "1", NULL, "missing or malformed"}};
  for (int i = 0; i < COUNT(cases); i++) {
    assert_ok(devbuf_save_all("odd.safetensors", 0, NULL, NULL, cases[i]));
    assert_int_equal(diff("odd.safetensors", NULL, NULL), 2);
    assert_contains(contents("out"), cases[i][3]);
  }
}

int main(int argc, char **argv) {
  if (argc != 2 || !realpath(argv[1], command)) return 2;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_rule_and_storage_gives_the_same_result_again),
      cmocka_unit_test(a_slice_of_band_storage_keeps_its_diagonals),
      cmocka_unit_test(a_norm_sees_whole_items_that_are_larger_than_a_chunk),
      cmocka_unit_test(poison_and_nans_are_judged_the_same_again),
      cmocka_unit_test(the_environment_decides_what_is_dumped),
      cmocka_unit_test(names_stay_in_the_directory_and_never_collide),
      cmocka_unit_test(two_runs_are_compared_under_the_recorded_tolerance),
      cmocka_unit_test(a_dump_of_another_version_or_with_a_bad_field_is_trouble),
  };
  return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
