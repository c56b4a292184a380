#include "runner.h"

#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

devbuf_device *device;

static char **patterns;
static int selected;
static devbuf_rng rng;
static char scratch[PATH_MAX];

void start_tests(int argc, char **argv) {
  (void)argc;
  patterns = argv + 1;
  char self[PATH_MAX];
  if (!realpath("/proc/self/exe", self)) exit(1);
  setenv("self", self, 1);
  devbuf_close(open_test_device());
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

void restart_device(void) {
  devbuf_close(device);
  device = open_test_device();
  rng = devbuf_seed(1);
}

static int set_up(void **state) {
  (void)state;
  restart_device();
  return 0;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
  (void)info, (void)kind, (void)walk;
  return remove(path);
}

static int tear_down(void **state) {
  (void)state;
  if (*scratch) nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  *scratch = '\0';
  const devbuf_status status = devbuf_close(device);
  device = NULL;
  if (status == DEVBUF_OK || status == DEVBUF_INVALID) return 0;
  print_error("%s\n", devbuf_error());
  return -1;
}

int run_group(const char *name, const struct CMUnitTest *tests, int count) {
  struct CMUnitTest chosen[count];
  int used = 0;
  for (int i = 0; i < count; i++)
    if (is_selected(tests[i].name))
      chosen[used++] = (struct CMUnitTest){tests[i].name, tests[i].test_func, set_up, tear_down,
                                           tests[i].initial_state};
  selected += used;
  return used ? _cmocka_run_group_tests(name, chosen, used, NULL, NULL) : 0;
}

int finish_tests(int failures) {
  if (!selected) fprintf(stderr, "no test matches the arguments\n");
  return failures || !selected;
}

bool on_gpu(void) {
  return devbuf_info(device)->vendor != DEVBUF_CPU;
}

devbuf_buffer *make_with(devbuf_layout layout, devbuf_options options) {
  devbuf_buffer *buffer = NULL;
  if (!options.rng) options.rng = &rng;
  assert_ok(devbuf_alloc_with(device, layout, &options, &buffer));
  return buffer;
}

devbuf_buffer *make(const char *name, devbuf_layout layout, devbuf_pattern pattern) {
  return make_with(layout, (devbuf_options){.name = name, .fill = pattern});
}

devbuf_view make_view(devbuf_layout layout, devbuf_pattern pattern) {
  return devbuf_view_of(make(NULL, layout, pattern));
}

devbuf_report compare(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance) {
  devbuf_report report;
  assert_ok(devbuf_compare(got, want, tolerance, &report));
  return report;
}

int64_t draw(uint64_t *state, int64_t limit) {
  *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
  return (int64_t)((*state >> 24) % (uint64_t)limit);
}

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
  return memcpy(scratch, path, sizeof path);
}
