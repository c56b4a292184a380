/* No dump of a run is lost, and `devbuf diff` holds two runs against each other. */
#include "dumping.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* As a new process of the same program would: this one does not count the name's use. */
static pid_t start_dump(float got, float want, const char *name) {
  const pid_t process = fork();
  assert_true(process >= 0);
  if (!process) _exit(!try_dump_numbers(got, want, name, NULL));
  return process;
}

static void await(pid_t process) {
  int status;
  assert_int_equal(waitpid(process, &status, 0), process);
  assert_int_equal(status, 0);
}

static void dump_in_run(const char *directory, float got, float want, const char *name) {
  dump_into(directory, "all");
  await(start_dump(got, want, name));
}

TEST(names_stay_in_the_directory_and_never_collide) {
  dump_into("names", "");
  dump_numbers(1, 2, "../a b/\033ü@2");
  assert_string_equal(dump_path, "names/%2E.%2Fa%20b%2F%1B%C3%BC%402.safetensors");
  dump_numbers(1, 2, "again");
  dump_numbers(1, 1, "again");
  dump_numbers(1, 2, "again");
  assert_string_equal(dump_path, "names/again~3.safetensors");
  char name[400] = "";
  memset(name, '/', sizeof name - 1);
  dump_numbers(1, 2, name);
  name[398] = 'x';
  dump_numbers(1, 2, name);
  assert_null(strchr(dump_path, '~'));
  assert_int_equal(count_files("names/*"), 5);
}

TEST(a_later_process_never_replaces_a_dump) {
  dump_in_run("later", 9, 1, "kernel");
  dump_in_run("later", 1, 1, "kernel");
  dump_numbers(2, 2, "kernel");
  assert_string_equal(dump_path, "later/kernel@3.safetensors");
  assert_int_equal(DIFF("later"), 1);
  assert_contains(contents("out"), "later/kernel.safetensors (from cpu): fail");
  assert_contains(contents("out"), "2 passed, 1 failed");
}

TEST(processes_that_dump_at_once_lose_nothing_and_meet_their_own_partners) {
  enum { RANKS = 12 };
  for (int reversed = 0; reversed < 2; reversed++) {
    dump_into(reversed ? "backwards" : "forwards", "all");
    pid_t ranks[RANKS];
    for (int i = 0; i < RANKS; i++) {
      const float value = (float)(reversed ? RANKS - i : i + 1);
      ranks[i] =
          start_dump(value, value + (reversed ? 1e-3F : 0), "rank"); /* vendors round apart */
    }
    for (int i = 0; i < RANKS; i++) await(ranks[i]);
  }
  assert_int_equal(count_files("forwards/*"), RANKS);
  assert_int_equal(DIFF("forwards", "backwards", "--bits"), 0);
  assert_contains(contents("out"), "12 passed, 0 failed");
}

static void *dump_value(void *value) {
  return try_dump_numbers(*(float *)value, *(float *)value, "thread", NULL) ? value : NULL;
}

TEST(threads_may_come_in_any_order_and_one_that_is_missing_is_named) {
  float values[] = {3, 1, 4, 2};
  pthread_t threads[COUNT(values)];
  dump_into("threads", "all");
  for (int i = 0; i < COUNT(values); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, dump_value, &values[i]), 0);
  for (int i = 0; i < COUNT(values); i++) {
    void *dumped;
    pthread_join(threads[i], &dumped);
    assert_non_null(dumped);
  }
  dump_into("in_turn", "all");
  for (int value = 4; value > 1; value--) dump_numbers((float)value, (float)value, "thread");
  assert_int_equal(DIFF("threads", "in_turn"), 1);
  assert_contains(contents("out"), "missing from in_turn");
  assert_contains(contents("out"), "3 passed, 1 failed");
  dump_numbers(1, 1, "thread");
  assert_int_equal(DIFF("threads", "in_turn/"), 0);
}

TEST(runs_on_either_side_of_their_reference_pass_with_their_distance) {
  dump_in_run("above/shard", 1.1875F, 1, "sides");
  dump_in_run("below/shard", 0.8125F, 1, "sides");
  assert_int_equal(DIFF("above", "below"), 0);
  assert_contains(contents("out"), "apart by at most 0.375 absolute");
  assert_int_equal(DIFF("above", "below", "--json"), 0);
  assert_contains(contents("out"), "\"max_abs_error\": 0.375,");
  assert_null(strstr(contents("out"), "\"mismatches\": 1"));
  assert_int_equal(DIFF("above", "below", "--atol=0.375"), 0);
  assert_int_equal(DIFF("above", "below", "--atol=0.25"), 1);
  assert_int_equal(DIFF("above", "below", "--bits"), 1);
}

TEST(runs_that_pass_against_different_references_fail) {
  dump_in_run("one", 1, 1, "apart");
  dump_in_run("two", 2, 2, "apart");
  assert_int_equal(DIFF("one", "two"), 1);
  assert_contains(contents("out"), "their references differ");
}

TEST(a_run_that_does_not_pass_is_reported_however_close_the_other_is) {
  const struct {
    char *a, *b;
    float got_a, got_b, want;
    const char *words;
  } cases[] = {
      {"a0", "b0", 5, 5, 1, "fail: neither run passes"},
      {"a1", "b1", 1.375F, 1.25F, 1, "fail: the first run does not pass"},
      {"a2", "b2", 1.25F, 1.375F, 1, "run     b2/close.safetensors (from cpu): fail: 1 of 1"},
      {"a3", "b3", 0, 0, 0.125F, "inconclusive: neither run passes"},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    dump_in_run(cases[i].a, cases[i].got_a, cases[i].want, "close");
    dump_in_run(cases[i].b, cases[i].got_b, cases[i].want, "close");
    assert_int_equal(DIFF(cases[i].a, cases[i].b), 1);
    assert_contains(contents("out"), cases[i].words);
    assert_int_equal(DIFF(cases[i].a, cases[i].b, "--rtol=0.5"), 1);
  }
  assert_int_equal(DIFF("a0", "b0", "--json"), 1);
  assert_contains(contents("out"), "\"runs\": [{\"verdict\": \"fail\"");
  assert_int_equal(DIFF("a0", "b0", "--tensor=got"), 0);
}

TEST(a_dump_that_was_cut_short_is_missed) {
  dump_in_run("killed", 1, 1, "whole");
  write_bytes("killed/junit.xml", "<", 1);
  assert_int_equal(DIFF("killed"), 0);
  write_bytes("killed/.devbuf-0123456789abcdef.tmp", "", 0);
  assert_int_equal(DIFF("killed"), 2);
  assert_contains(contents("out"), "did not finish");
}

/* Its kernel writes nothing. */
static void fail_a_case_in(const char *directory, uint64_t seed) {
  dump_into(directory, "");
  const pid_t process = fork();
  assert_true(process >= 0);
  if (process) {
    await(process);
    return;
  }
  devbuf_device *cpu;
  if (devbuf_open("cpu", &cpu) != DEVBUF_OK) _exit(1);
  devbuf_case *c = devbuf_case_open_with(cpu, seed, &(devbuf_case_options){.name = "copy"});
  devbuf_buffer *x = devbuf_input(c, devbuf_flat(DEVBUF_F32, 99), devbuf_uniform(-1, 1));
  devbuf_want(devbuf_output(c, devbuf_flat(DEVBUF_F32, 99)), devbuf_value(x));
  while (devbuf_next_trial(c)) continue;
  _exit(devbuf_case_close(c) != DEVBUF_FAILED);
}

TEST(the_operands_of_a_case_are_skipped_alone_and_compared_between_runs) {
  fail_a_case_in("case1", 1);
  fail_a_case_in("again1", 1);
  fail_a_case_in("case2", 2);
  write_bytes("case1/fault-1.log", "fault", 5);
  assert_int_equal(DIFF("case1"), 1);
  assert_contains(contents("out"), "copy.operands.safetensors: skipped");
  assert_contains(contents("out"), "case1/fault-1.log: skipped");
  assert_int_equal(DIFF("case1", "again1"), 1);
  assert_contains(contents("out"), "copy.operands.safetensors:input 1: pass");
  assert_int_equal(DIFF("case1", "case2"), 1);
  assert_contains(contents("out"), "copy.operands.safetensors:input 1: fail");
}
