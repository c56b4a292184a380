/* A libFuzzer target for the format that EXTENSION names. docs/formats.md says how to run it. */
#include <devbuf/dump.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int descriptor;
static char path[64];

static void remove_link(void) {
  unlink(path);
}

/* Inputs go to a file in memory, behind a link with the right extension. */
int LLVMFuzzerInitialize(const int *argc, char ***argv) {
  (void)argc, (void)argv;
  char target[32];
  descriptor = memfd_create("input", 0);
  snprintf(target, sizeof target, "/proc/self/fd/%d", descriptor);
  snprintf(path, sizeof path, "fuzz-%d" EXTENSION, (int)getpid());
  if (symlink(target, path) != 0) abort();
  return atexit(remove_link);
}

/* Whatever the parser accepts must lie inside the file, and be readable. An archive may be
 * compressed, and its damage shows only when it is read. */
static void read_tensor(const devbuf_file *file, int index, size_t file_bytes) {
  const bool is_archive = strcmp(EXTENSION, ".npz") == 0,
             is_index = strcmp(EXTENSION, ".json") == 0;
  const devbuf_tensor *tensor = devbuf_file_tensor(file, index);
  const int64_t bytes = devbuf_capacity_bytes(tensor->layout);
  int found;
  if (bytes < 0 || (!is_index && (size_t)bytes > file_bytes * (is_archive ? 1033 : 1))) abort();
  if (devbuf_file_find(file, tensor->name, &found) != DEVBUF_OK || found != index) abort();
  void *data = calloc((size_t)bytes + 1, 1);
  const devbuf_status status =
      devbuf_file_read(file, index, NULL, devbuf_wrap_host(data, tensor->layout));
  if (status != DEVBUF_OK && !is_archive) abort();
  free(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (ftruncate(descriptor, (off_t)size) != 0 || pwrite(descriptor, data, size, 0) != (ssize_t)size)
    abort();
  devbuf_file *file;
  if (devbuf_file_open_with(path, &(devbuf_hints){DEVBUF_E4M3}, &file) != DEVBUF_OK) return 0;
  for (int i = 0; i < devbuf_file_count(file); i++) read_tensor(file, i, size);
  devbuf_record record;
  devbuf_read_record(file, &record);
  devbuf_file_close(file);
  return 0;
}
