#include "scratch.h"

#include <stdlib.h>

static devbuf_layout shape(devbuf_type type, int rank, int64_t a, int64_t b, int64_t c) {
  return devbuf_strided(type, rank, (int64_t[]){a, b, c}, NULL);
}

TEST(rows_are_lines_and_every_item_is_written) {
  static const int8_t counting[] = {0, 1, 2, 3, 4, 5, 6, -7};
  const struct {
    const void *data;
    devbuf_layout layout;
    const char *text;
  } cases[] = {
      {counting, shape(DEVBUF_S8, 0, 0, 0, 0), "0\n"},
      {counting, shape(DEVBUF_S8, 1, 3, 0, 0), "0\n1\n2\n"},
      {counting, shape(DEVBUF_S8, 2, 0, 3, 0), ""},
      {counting, shape(DEVBUF_S8, 3, 2, 2, 2), "0,1\n2,3\n4,5\n6,-7\n"},
      {counting, devbuf_column_major(DEVBUF_S8, 2, 2, 3), "0,3\n1,4\n"},
      {counting, devbuf_packed_storage(DEVBUF_S8, 3, DEVBUF_UPPER), "0,1,3\n0,2,4\n0,0,5\n"},
      {"\xE1\x03", shape(DEVBUF_S4, 2, 1, 3, 0), "1,-2,3\n"},
      {"\0\1\x5A", shape(DEVBUF_BOOL, 2, 1, 3, 0), "0,1,nan\n"},
      {(uint64_t[]){UINT64_MAX}, shape(DEVBUF_U64, 0, 0, 0, 0), "18446744073709551615\n"},
      {(float[]){0.1F, -INFINITY, NAN}, shape(DEVBUF_F32, 2, 1, 3, 0), "0.1,-inf,nan\n"},
      {(float[]){1.5F, -2, 0, 3}, shape(DEVBUF_CF32, 2, 1, 2, 0), "1.5-2j,0+3j\n"},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    devbuf_buffer *buffer = NULL;
    assert_ok(
        devbuf_clone(device, devbuf_wrap_host(cases[i].data, cases[i].layout), NULL, &buffer));
    assert_ok(devbuf_save("a.csv", devbuf_view_of(buffer)));
    assert_string_equal(contents("a.csv"), cases[i].text);
    devbuf_free(buffer);
  }
}

TEST(digits_read_back_exactly_in_rows_longer_than_a_chunk) {
  enum { COLUMNS = 66000 };
  static double values[2][COLUMNS];
  const devbuf_view view = devbuf_wrap_host(values, shape(DEVBUF_F64, 2, 2, COLUMNS, 0));
  assert_ok(devbuf_fill(view, devbuf_normal(0, 1), &(devbuf_rng){3}));
  char *text = NULL;
  size_t size;
  FILE *stream = open_memstream(&text, &size);
  assert_ok(devbuf_write_csv(stream, view));
  fclose(stream);
  char *next = text;
  for (int i = 0; i < 2 * COLUMNS; i++) {
    assert_true(strtod(next, &next) == values[i / COLUMNS][i % COLUMNS]);
    assert_int_equal(*next++, (i + 1) % COLUMNS ? ',' : '\n');
  }
  assert_int_equal(*next, '\0');
  free(text);
}

TEST(a_stream_that_is_full_is_an_error) {
  char room[4];
  FILE *stream = fmemopen(room, sizeof room, "w");
  assert_refused(devbuf_write_csv(stream, devbuf_wrap_host("text", devbuf_flat(DEVBUF_U8, 4))),
                 DEVBUF_IO, "cannot write");
  fclose(stream);
}

TEST(pieces_out_of_order_are_refused) {
  devbuf_file *file = NULL;
  assert_ok(devbuf_file_create("b.csv", 1, &(devbuf_tensor){"x", devbuf_flat(DEVBUF_U8, 4)}, NULL,
                               &file));
  assert_refused(devbuf_file_write(file, 0, &(devbuf_shard){{4}, {2}},
                                   devbuf_wrap_host("ab", devbuf_flat(DEVBUF_U8, 2))),
                 DEVBUF_INVALID, "element 0 is next");
  devbuf_file_close(file);
}
