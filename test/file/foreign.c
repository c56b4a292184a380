/* Raw dumps and archives through the library. inputs.py has the files that NumPy writes. */
#include "scratch.h"

#include <pthread.h>
#include <stdio.h>
#include <zip.h>

static const float six[] = {1, 2, 3, 4, 5, 6};

TEST(a_raw_dump_takes_the_type_and_shape_of_the_view) {
  write_bytes("six.bin", six, sizeof six);
  const devbuf_layout rows = devbuf_row_major(DEVBUF_F32, 2, 3, DEVBUF_PACKED);
  float loaded[6] = {0};
  const devbuf_view columns =
      devbuf_wrap_host(loaded, devbuf_strided(DEVBUF_F32, 2, (int64_t[]){2, 3}, (int64_t[]){1, 2}));
  assert_ok(devbuf_load("six.bin", NULL, columns));
  assert_same_bits(columns, devbuf_wrap_host(six, rows));
  assert_refused(devbuf_load("six.bin", NULL, devbuf_wrap_host(loaded, devbuf_flat(DEVBUF_F32, 5))),
                 DEVBUF_INVALID, "has 20 bytes, and the file has 24");
  devbuf_buffer *buffer;
  assert_refused(devbuf_alloc_loaded(device, "six.bin", NULL, &buffer), DEVBUF_UNSUPPORTED,
                 "devbuf_file_open_with");
}

TEST(hints_are_checked_and_never_override_a_header) {
  assert_ok(devbuf_save("six.npy", devbuf_wrap_host(six, devbuf_flat(DEVBUF_F32, 6))));
  devbuf_file *file = NULL;
  const devbuf_hints whole_file = {DEVBUF_U8, true, 1, {128 + sizeof six}};
  assert_ok(devbuf_file_open_with("six.npy", &whole_file, &file));
  assert_int_equal(devbuf_file_tensor(file, 0)->layout.type, DEVBUF_F32);
  devbuf_file_close(file);
  assert_refused(devbuf_file_open_with("six.npy", &(devbuf_hints){DEVBUF_U8, true, 9}, &file),
                 DEVBUF_INVALID, "rank is 9");
  assert_refused(devbuf_file_open_with("six.npy", &(devbuf_hints){DEVBUF_TYPE_END}, &file),
                 DEVBUF_INVALID, "unknown");
}

/* More members than an archive keeps open, each read often enough to be unpacked. */
enum { MEMBERS = 10, LENGTH = 1 << 15, PIECE = 256, READS = 150 };

static void *read_at_random(void *file) {
  static _Atomic uint32_t readers;
  uint32_t state = ++readers;
  for (int read = 0; read < READS * MEMBERS; read++) {
    state = state * 1664525 + 1013904223;
    const int member = read % MEMBERS,
              start = read < MEMBERS ? LENGTH - PIECE : (int)(state >> 8) % (LENGTH - PIECE);
    int32_t piece[PIECE] = {0};
    if (devbuf_file_read(file, member, &(devbuf_shard){.origin = {start}},
                         devbuf_wrap_host(piece, devbuf_flat(DEVBUF_S32, PIECE))) != DEVBUF_OK)
      return NULL;
    for (int i = 0; i < PIECE; i++)
      if (piece[i] != member * LENGTH + start + i) return NULL;
  }
  return file;
}

TEST(threads_read_the_members_of_an_archive_in_any_order) {
  zip_t *zip = zip_open("a.npz", ZIP_CREATE, NULL);
  for (int member = 0; member < MEMBERS; member++) {
    static int32_t values[LENGTH];
    for (int i = 0; i < LENGTH; i++) values[i] = member * LENGTH + i;
    char name[32];
    snprintf(name, sizeof name, "%d.npy", member);
    assert_ok(devbuf_save(name, devbuf_wrap_host(values, devbuf_flat(DEVBUF_S32, LENGTH))));
    assert_int_equal(zip_file_add(zip, name, zip_source_file(zip, name, 0, 0), 0), member);
    zip_set_file_compression(zip, (zip_uint64_t)member, member % 2 ? ZIP_CM_STORE : ZIP_CM_DEFLATE,
                             1);
  }
  assert_int_equal(zip_close(zip), 0);
  devbuf_file *file = NULL;
  assert_ok(devbuf_file_open("a.npz", &file));
  pthread_t other;
  void *others_result;
  assert_int_equal(pthread_create(&other, NULL, read_at_random, file), 0);
  const void *own_result = read_at_random(file);
  pthread_join(other, &others_result);
  assert_non_null(own_result);
  assert_non_null(others_result);
  devbuf_file_close(file);
}
