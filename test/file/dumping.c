#include "dumping.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

char dump_path[PATH_MAX];

int run_command(char *const *words) {
  const char *command = getenv("DEVBUF_COMMAND");
  if (!command) abort();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 1, "out", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  posix_spawn_file_actions_adddup2(&actions, 1, 2);
  pid_t process;
  int status;
  assert_int_equal(posix_spawn(&process, command, &actions, NULL, words, environ), 0);
  posix_spawn_file_actions_destroy(&actions);
  assert_int_equal(waitpid(process, &status, 0), process);
  assert_true(WIFEXITED(status));
  return WEXITSTATUS(status);
}

void dump_into(const char *directory, const char *which) {
  setenv("DEVBUF_DUMP_DIR", directory, 1);
  setenv("DEVBUF_DUMP", which, 1);
}

devbuf_report dump(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance,
                   const char *name) {
  devbuf_report report = {0};
  assert_ok(devbuf_compare(got, want, tolerance, &report));
  assert_ok(devbuf_dump(got, want, &report, name, dump_path, sizeof dump_path));
  return report;
}

bool try_dump_numbers(float got, float want, const char *name, char *path) {
  const devbuf_layout one = devbuf_flat(DEVBUF_F32, 1);
  const devbuf_view a = devbuf_wrap_host(&got, one), b = devbuf_wrap_host(&want, one);
  devbuf_report report;
  return devbuf_compare(a, b, devbuf_within(0.25, 0), &report) == DEVBUF_OK &&
         devbuf_dump(a, b, &report, name, path, PATH_MAX) == DEVBUF_OK;
}

void dump_numbers(float got, float want, const char *name) {
  if (!try_dump_numbers(got, want, name, dump_path)) fail_msg("%s", devbuf_error());
}
