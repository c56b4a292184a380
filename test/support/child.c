#include "child.h"

#include "support.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static char directory[PATH_MAX];

void run_child(child *result, const char *format, ...) {
  char command[2048] = "exec 2>&1; ulimit -c 0; ";
  const size_t used = strlen(command);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(command + used, sizeof command - used, format, arguments);
  va_end(arguments);
  FILE *pipe = popen(command, "r"); // NOLINT(cert-env33-c): the commands are the tests' own
  assert_non_null(pipe);
  result->output[fread(result->output, 1, sizeof result->output - 1, pipe)] = '\0';
  const int status = pclose(pipe);
  result->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

const char *make_scratch(void) {
  char path[] = P_tmpdir "/devbuf-test-XXXXXX";
  assert_non_null(mkdtemp(path));
  setenv("scratch", path, 1);
  return memcpy(directory, path, sizeof path);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
  (void)info, (void)kind, (void)walk;
  return remove(path);
}

void remove_scratch(void) {
  if (*directory) nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  *directory = '\0';
}
