#include "scratch.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

devbuf_device *device;
static char directory[] = P_tmpdir "/devbuf-test-XXXXXX";

int enter_scratch(void **state) {
  (void)state;
  device = open_test_device();
  return !mkdtemp(directory) || chdir(directory) != 0;
}

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *place) {
  (void)about, (void)kind, (void)place;
  return remove(path);
}

/* Exits, because cmocka's status ignores a group teardown that fails. */
int leave_scratch(void **state) {
  (void)state;
  nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  if (devbuf_close(device) == DEVBUF_OK) return 0;
  fprintf(stderr, "%s\n", devbuf_error());
  exit(1);
}

devbuf_buffer *filled(devbuf_layout layout, devbuf_pattern pattern) {
  devbuf_buffer *buffer = NULL;
  assert_ok(devbuf_alloc_filled(device, layout, pattern, &(devbuf_rng){5}, &buffer));
  return buffer;
}

void write_bytes(const char *path, const void *data, size_t size) {
  FILE *stream = fopen(path, "wb");
  assert_non_null(stream);
  assert_int_equal(fwrite(data, 1, size, stream), size);
  assert_int_equal(fclose(stream), 0);
}

const char *contents(const char *path) {
  static char text[4097];
  FILE *stream = fopen(path, "rb");
  assert_non_null(stream);
  const size_t length = fread(text, 1, sizeof text - 1, stream);
  fclose(stream);
  text[length] = '\0';
  return text;
}

int count_files(const char *pattern) {
  glob_t found;
  const int count = glob(pattern, 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
  globfree(&found);
  return count;
}
