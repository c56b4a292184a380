/* Saving and loading through the library. */
#include "scratch.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static const float three[] = {1, 2, 3};
#define THREE devbuf_wrap_host(three, devbuf_flat(DEVBUF_F32, 3))

static void assert_holds(const char *path, const char *name, devbuf_view want) {
  devbuf_buffer *loaded = NULL;
  assert_ok(devbuf_alloc_loaded(device, path, name, &loaded));
  assert_same_bits(devbuf_view_of(loaded), want);
  devbuf_free(loaded);
}

TEST(every_type_and_layout_comes_back_bit_for_bit) {
  for (devbuf_type type = 1; type < DEVBUF_TYPE_END; type++) {
    const devbuf_layout layouts[] = {
        devbuf_strided(type, 0, NULL, NULL),         devbuf_row_major(type, 0, 3, DEVBUF_PACKED),
        devbuf_row_major(type, 4, 8, DEVBUF_PACKED), devbuf_vector(type, 7, -2),
        devbuf_strided_batch(type, 5, 3, 6, -20, 3), devbuf_ncxhwx(type, 1, 2, 2, 3, 32),
        devbuf_band_storage(type, 6, 5, 1, 2, 4),    devbuf_packed_storage(type, 5, DEVBUF_UPPER)};
    for (int i = 0; i < COUNT(layouts); i++) {
      devbuf_buffer *saved = filled(layouts[i], devbuf_random_bits());
      devbuf_buffer *loaded = filled(layouts[i], devbuf_poison());
      assert_ok(devbuf_save("a.safetensors", devbuf_view_of(saved)));
      assert_holds("a.safetensors", NULL, devbuf_view_of(saved));
      assert_ok(devbuf_load("a.safetensors", NULL, devbuf_view_of(loaded)));
      assert_same_bits(devbuf_view_of(loaded), devbuf_view_of(saved));
      devbuf_free(saved);
      devbuf_free(loaded);
    }
  }
}

TEST(a_pointer_table_larger_than_the_stage_comes_back) {
  const devbuf_layout layout = devbuf_strided_batch(DEVBUF_F64, 1031, 1033, 1040, DEVBUF_PACKED, 3);
  const devbuf_options options = {
      .fill = devbuf_random_bits(), .rng = &(devbuf_rng){1}, .pointer_table = true};
  devbuf_buffer *saved = NULL, *loaded = filled(layout, devbuf_poison());
  assert_ok(devbuf_alloc_with(device, layout, &options, &saved));
  assert_ok(devbuf_save("large.npy", devbuf_view_of(saved)));
  assert_ok(devbuf_load("large.npy", NULL, devbuf_view_of(loaded)));
  assert_same_bits(devbuf_view_of(loaded), devbuf_view_of(saved));
  devbuf_free(saved);
  devbuf_free(loaded);
}

TEST(boxes_that_share_bytes_are_written_and_read_apart) {
  static const devbuf_type types[] = {DEVBUF_B1, DEVBUF_S4, DEVBUF_E3M2, DEVBUF_F16, DEVBUF_CF64};
  for (int i = 0; i < COUNT(types); i++) {
    const devbuf_layout layout = devbuf_strided(types[i], 3, (int64_t[]){3, 7, 11}, NULL);
    devbuf_buffer *saved = filled(layout, devbuf_random_bits());
    devbuf_buffer *loaded = filled(layout, devbuf_poison());
    const devbuf_chunks boxes = devbuf_file_chunks(
        layout, devbuf_strided(types[i], 3, layout.extent, (int64_t[]){1, 3, 21}), 12);
    devbuf_file *file = NULL;
    assert_ok(devbuf_file_create("b.safetensors", 1, &(devbuf_tensor){"x", layout}, NULL, &file));
    for (devbuf_chunks c = boxes; devbuf_next_chunk(&c);)
      assert_ok(devbuf_file_write(file, 0, &c.shard, devbuf_chunk(devbuf_view_of(saved), &c)));
    assert_ok(devbuf_file_commit(file));
    devbuf_file_close(file);
    assert_holds("b.safetensors", "x", devbuf_view_of(saved));

    assert_ok(devbuf_file_open("b.safetensors", &file));
    for (devbuf_chunks c = boxes; devbuf_next_chunk(&c);)
      assert_ok(devbuf_file_read(file, 0, &c.shard, devbuf_chunk(devbuf_view_of(loaded), &c)));
    devbuf_file_close(file);
    assert_same_bits(devbuf_view_of(loaded), devbuf_view_of(saved));
    devbuf_free(saved);
    devbuf_free(loaded);
  }
}

TEST(chunks_of_c_and_fortran_order_are_long_in_both) {
  const devbuf_chunks chunks =
      devbuf_file_chunks(devbuf_row_major(DEVBUF_F32, 50000, 70000, DEVBUF_PACKED),
                         devbuf_column_major(DEVBUF_F32, 50000, 70000, DEVBUF_PACKED), 1 << 20);
  assert_int_equal(chunks.step[0], 1024);
  assert_int_equal(chunks.step[1], 1024);
}

TEST(tensors_keep_their_names_and_the_metadata) {
  const char *const names[] = {"größe \"1\"\n", ""}, *const metadata[] = {"by", "☃", NULL};
  const devbuf_view views[] = {devbuf_wrap_host(three, devbuf_flat(DEVBUF_S4, 3)), THREE};
  assert_ok(devbuf_save_all("c.safetensors", 2, names, views, metadata));
  for (int i = 0; i < 2; i++) assert_holds("c.safetensors", names[i], views[i]);
  devbuf_file *file = NULL;
  assert_ok(devbuf_file_open("c.safetensors", &file));
  assert_string_equal(devbuf_file_metadata(file)[0], "by");
  assert_string_equal(devbuf_file_metadata(file)[1], "☃");
  assert_null(devbuf_file_metadata(file)[2]);
  assert_null(devbuf_file_tensor(file, 2));
  int index;
  assert_refused(devbuf_file_find(file, NULL, &index), DEVBUF_INVALID, "holds 2 tensors");
  assert_refused(devbuf_file_find(file, "z", &index), DEVBUF_INVALID, "no tensor called \"z\"");
  devbuf_file_close(file);
}

TEST(a_load_converts_the_type_and_checks_the_shape) {
  int16_t loaded[4] = {0};
  assert_ok(devbuf_save("d.NPY", THREE));
  assert_refused(devbuf_load("d.NPY", NULL, devbuf_wrap_host(loaded, devbuf_flat(DEVBUF_S16, 4))),
                 DEVBUF_INVALID, "shape (3), and the view has (4)");
  assert_ok(devbuf_load("d.NPY", NULL, devbuf_wrap_host(loaded, devbuf_flat(DEVBUF_S16, 3))));
  assert_memory_equal(loaded, ((int16_t[]){1, 2, 3, 0}), sizeof loaded);
}

TEST(what_a_format_cannot_hold_is_refused_and_leaves_nothing) {
  const devbuf_view views[] = {THREE, THREE};
  assert_refused(devbuf_save("no.npy", devbuf_reinterpret(THREE, DEVBUF_BF16)), DEVBUF_UNSUPPORTED,
                 "no type bf16; use .safetensors");
  assert_refused(devbuf_save("no.txt", THREE), DEVBUF_UNSUPPORTED, "must end in .npy");
  assert_refused(devbuf_save("no/a.npy", THREE), DEVBUF_IO, "No such file or directory");
  assert_refused(devbuf_save_all("no.npy", 2, (const char *[]){"a", "b"}, views, NULL),
                 DEVBUF_UNSUPPORTED, "holds one tensor");
  static const char *const cases[][3] = {{"a", "a", "two tensors are called"},
                                         {"a", "\xFF", "not UTF-8"},
                                         {"a", "__metadata__", "no tensor may be called"}};
  for (int i = 0; i < COUNT(cases); i++)
    assert_refused(devbuf_save_all("no.safetensors", 2, cases[i], views, NULL), DEVBUF_INVALID,
                   cases[i][2]);
  assert_int_equal(count_files("no*") + count_files(".devbuf*"), 0);
}

TEST(an_unfinished_file_never_replaces_the_old_one) {
  assert_ok(devbuf_save("e.npy", THREE));
  devbuf_file *file = NULL;
  const devbuf_tensor tensor = {"x", devbuf_flat(DEVBUF_F32, 6)};
  assert_ok(devbuf_file_create("e.npy", 1, &tensor, NULL, &file));
  assert_ok(devbuf_file_write(file, 0, &(devbuf_shard){{6}, {0}}, THREE));
  assert_refused(devbuf_file_write(file, 0, &(devbuf_shard){{6}, {4}}, THREE), DEVBUF_INVALID,
                 "(3) from (4)");
  assert_refused(devbuf_file_commit(file), DEVBUF_INVALID, "3 elements of \"x\" were written");
  assert_holds("e.npy", NULL, THREE);
  devbuf_file_close(file);
  assert_holds("e.npy", NULL, THREE);
  assert_int_equal(count_files(".devbuf*"), 0);
}

TEST(a_save_that_runs_out_of_room_keeps_the_old_file) {
  static const char *const paths[] = {"f.npy", "f.safetensors", "f.csv"};
  devbuf_buffer *large = filled(devbuf_flat(DEVBUF_F32, 100000), devbuf_normal(0, 1));
  struct rlimit usual;
  getrlimit(RLIMIT_FSIZE, &usual);
  signal(SIGXFSZ, SIG_IGN);
  for (int i = 0; i < COUNT(paths); i++) {
    write_bytes(paths[i], "old", 3);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){65536, usual.rlim_max});
    const devbuf_status status = devbuf_save(paths[i], devbuf_view_of(large));
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_refused(status, DEVBUF_IO, "File too large");
    assert_string_equal(contents(paths[i]), "old");
    assert_int_equal(count_files(".devbuf*"), 0);
  }
  devbuf_free(large);
}

TEST(a_replaced_file_keeps_its_permissions_and_its_link) {
  write_bytes("private.npy", "old", 3);
  assert_int_equal(chmod("private.npy", 0600) | symlink("private.npy", "link.npy"), 0);
  assert_ok(devbuf_save("link.npy", THREE));
  assert_holds("private.npy", NULL, THREE);
  struct stat about;
  assert_int_equal(stat("private.npy", &about), 0);
  assert_int_equal(about.st_mode & 0777, 0600);
}

TEST(boxes_must_cover_the_tensor_exactly_once) {
  static const struct {
    const char *path;
    devbuf_type type;
  } files[] = {{"h.npy", DEVBUF_F32}, {"h.safetensors", DEVBUF_S4}, {"h.safetensors", DEVBUF_CF64}};
  static const struct {
    int64_t corners[4][2]; /* of 2 x 2 boxes in 4 x 4 */
    bool complete;
  } cases[] = {{{{2, 2}, {0, 0}, {2, 0}, {0, 2}}, true},
               {{{0, 0}, {0, 0}, {2, 0}, {2, 2}}, false},
               {{{0, 0}, {0, 0}, {2, 2}, {2, 2}}, false},
               {{{0, 0}, {0, 1}, {2, 1}, {2, 2}}, false}};
  for (int f = 0; f < COUNT(files); f++) {
    devbuf_buffer *box = filled(devbuf_row_major(files[f].type, 2, 2, 3), devbuf_constant(1));
    const devbuf_tensor tensors[] = {{"x", devbuf_row_major(files[f].type, 4, 4, 4)}};
    for (int i = 0; i < COUNT(cases); i++) {
      assert_ok(devbuf_save(files[f].path, THREE));
      devbuf_file *file = NULL;
      assert_ok(devbuf_file_create(files[f].path, 1, tensors, NULL, &file));
      for (int k = 0; k < 4; k++) {
        const devbuf_shard shard = {{4, 4}, {cases[i].corners[k][0], cases[i].corners[k][1]}};
        assert_ok(devbuf_file_write(file, 0, &shard, devbuf_view_of(box)));
      }
      if (cases[i].complete) {
        assert_ok(devbuf_file_commit(file));
      } else {
        assert_refused(devbuf_file_commit(file), DEVBUF_INVALID, "written twice");
        assert_holds(files[f].path, NULL, THREE);
      }
      devbuf_file_close(file);
    }
    devbuf_free(box);
  }
}

enum { WRITERS = 8, TURNS = 500 };
typedef struct writer {
  devbuf_file *file;
  int bit;
  pthread_t thread;
} writer;

/* A write that fails shows when the file is committed. */
static void *write_own_bits(void *self) {
  const writer *w = self;
  for (int turn = 0; turn < TURNS; turn++)
    devbuf_file_write(w->file, 0, &(devbuf_shard){{WRITERS * TURNS}, {turn * WRITERS + w->bit}},
                      devbuf_wrap_host("\1", devbuf_flat(DEVBUF_B1, 1)));
  return NULL;
}

TEST(threads_write_boxes_that_share_bytes) {
  devbuf_buffer *ones = filled(devbuf_flat(DEVBUF_B1, WRITERS * TURNS), devbuf_constant(1));
  const devbuf_tensor tensor = {"x", devbuf_view_of(ones).layout};
  devbuf_file *file = NULL;
  assert_ok(devbuf_file_create("i.safetensors", 1, &tensor, NULL, &file));
  writer writers[WRITERS];
  for (int i = 0; i < WRITERS; i++) {
    writers[i] = (writer){file, i};
    assert_int_equal(pthread_create(&writers[i].thread, NULL, write_own_bits, &writers[i]), 0);
  }
  for (int i = 0; i < WRITERS; i++) pthread_join(writers[i].thread, NULL);
  assert_ok(devbuf_file_commit(file));
  devbuf_file_close(file);
  assert_holds("i.safetensors", NULL, devbuf_view_of(ones));
  devbuf_free(ones);
}

TEST(a_load_into_a_frozen_buffer_is_no_damage) {
  devbuf_buffer *frozen = filled(THREE.layout, devbuf_constant(7));
  assert_ok(devbuf_freeze(frozen));
  assert_ok(devbuf_save("j.npy", THREE));
  assert_ok(devbuf_load("j.npy", NULL, devbuf_view_of(frozen)));
  assert_ok(devbuf_check(device, NULL));
  assert_same_bits(devbuf_view_of(frozen), THREE);
  devbuf_free(frozen);
}

TEST(links_are_followed_to_a_file_that_does_not_exist_yet) {
  assert_int_equal(mkdir("store", 0700), 0);
  assert_int_equal(symlink("store/next.npy", "first.npy") | symlink("last.npy", "store/next.npy"),
                   0);
  assert_ok(devbuf_save("first.npy", THREE));
  assert_holds("store/last.npy", NULL, THREE);
}

TEST(poison_that_went_through_a_file_proves_nothing) {
  const devbuf_layout layouts[] = {devbuf_flat(DEVBUF_S32, 100), devbuf_vector(DEVBUF_S32, 100, 2),
                                   devbuf_flat(DEVBUF_S4, 3 << 20)};
  for (int i = 0; i < COUNT(layouts); i++) {
    devbuf_buffer *got = filled(layouts[i], devbuf_poison());
    devbuf_buffer *want = filled(layouts[i], devbuf_constant(1));
    assert_ok(devbuf_save("k.safetensors", devbuf_view_of(got)));
    assert_ok(devbuf_load("k.safetensors", NULL, devbuf_view_of(want)));
    devbuf_report report = {0};
    assert_ok(
        devbuf_compare(devbuf_view_of(got), devbuf_view_of(want), devbuf_equal_values(), &report));
    assert_int_equal(report.verdict, DEVBUF_INCONCLUSIVE);
    devbuf_free(got);
    devbuf_free(want);
  }
}

TEST(the_view_of_a_freed_buffer_is_refused) {
  devbuf_buffer *buffer = filled(THREE.layout, devbuf_constant(1));
  const devbuf_view stale = devbuf_view_of(buffer);
  assert_ok(devbuf_save("l.npy", stale));
  devbuf_free(buffer);
  assert_refused(devbuf_load("l.npy", NULL, stale), DEVBUF_INVALID, "freed");
  assert_refused(devbuf_save("l.npy", stale), DEVBUF_INVALID, "freed");
  assert_refused(devbuf_write_csv(stdout, stale), DEVBUF_INVALID, "freed");
}

TEST(a_pipe_is_refused_without_waiting) {
  devbuf_file *file;
  assert_int_equal(mkfifo("pipe.npy", 0600), 0);
  assert_refused(devbuf_file_open("pipe.npy", &file), DEVBUF_INVALID, "not a regular file");
  assert_refused(devbuf_save("pipe.npy", THREE), DEVBUF_INVALID, "not a regular file");
}

TEST(a_file_that_shrinks_after_opening_is_an_error) {
  float loaded[3];
  devbuf_file *file = NULL;
  assert_ok(devbuf_save("g.npy", THREE));
  assert_ok(devbuf_file_open("g.npy", &file));
  assert_int_equal(truncate("g.npy", 130), 0);
  assert_refused(devbuf_file_read(file, 0, NULL, devbuf_wrap_host(loaded, THREE.layout)),
                 DEVBUF_INVALID, "truncated");
  devbuf_file_close(file);
}
