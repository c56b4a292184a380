#include "scratch.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

static void enter_scratch(void) {
  assert_int_equal(chdir(make_scratch()), 0);
}

int main(int argc, char **argv) {
  before_each_test(enter_scratch);
  return test_main(argc, argv);
}

devbuf_buffer *filled(devbuf_layout layout, devbuf_pattern pattern) {
  return make_with(layout, (devbuf_options){.fill = pattern, .rng = &(devbuf_rng){5}});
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
