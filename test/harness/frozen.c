/* Frozen buffers: a fill needs no second copy, and any change is still found and placed. */
#include "harness.h"

#include <pthread.h>

static int64_t live_bytes(void) {
  return usage_of(device).live;
}

TEST(a_frozen_fill_takes_no_more_memory) {
  enum { BYTES = 1 << 18 };
  const devbuf_pattern patterns[] = {devbuf_normal(0, 1), devbuf_constant(3), devbuf_sine()};
  for (int i = 0; i < 2 * COUNT(patterns); i++) {
    const devbuf_layout layout = devbuf_flat(DEVBUF_F32, BYTES / 4);
    devbuf_buffer *x = make("x", layout, i % 2 ? patterns[i / 2] : devbuf_poison());
    if (i % 2 == 0) assert_ok(devbuf_fill(devbuf_view_of(x), patterns[i / 2], scene_rng()));
    const int64_t before = live_bytes();
    assert_ok(devbuf_freeze(x));
    assert_intact();
    assert_between(live_bytes(), before, before + BYTES / 16);
  }
}

TEST(the_copy_of_other_data_is_counted_and_given_back) {
  devbuf_buffer *x = make_blank(devbuf_flat(DEVBUF_U8, 1 << 16));
  assert_ok(devbuf_upload(x, 0, scratch(1 << 16, 1), 1 << 16));
  const int64_t before = live_bytes();
  assert_ok(devbuf_freeze(x));
  assert_between(live_bytes(), before + (1 << 16), 2 * before);
  assert_ok(devbuf_thaw(x));
  assert_int_equal(live_bytes(), before);
  assert_ok(devbuf_freeze(x));
  devbuf_free(x);
  assert_intact();
  assert_int_equal(live_bytes(), 0);
}

/* Changes the lowest bit of one element, which must be all that is reported. */
static void assert_change_is_placed(devbuf_buffer *x, const int64_t *at) {
  const devbuf_view view = devbuf_view_of(x), item = devbuf_select(view, 0, at[0]);
  const devbuf_place place = devbuf_locate(&item, at + 1);
  const int64_t bit = place.position * devbuf_type_bits(view.layout.type);
  launch_flip((char *)place.base + (bit >> 3), 1, (uint8_t)(1 << (bit & 7)));
  const devbuf_damage damage = only_damage("x", DEVBUF_FROZEN);
  assert_int_equal(damage.bytes, 1);
  assert_memory_equal(damage.at, at, view.layout.rank * sizeof *at);
  assert_intact();
}

TEST(one_changed_bit_of_a_frozen_fill_is_placed_in_every_type) {
  FOR_EACH_TYPE(type) {
    note("%s", devbuf_type_name(type));
    devbuf_buffer *x = make("x", devbuf_row_major(type, 7, 40, 48), devbuf_random_bits());
    assert_ok(devbuf_freeze(x));
    assert_change_is_placed(x, AT(5, 16));
    assert_change_is_placed(x, AT(0, 0));
  }
}

TEST(one_changed_bit_of_a_frozen_fill_is_placed_in_every_storage) {
  const devbuf_layout matrices = devbuf_strided_batch(DEVBUF_F16, 9, 9, 11, 120, 3);
  devbuf_pattern triangular = devbuf_normal(0, 1);
  triangular.triangle = DEVBUF_UPPER;
  const struct {
    devbuf_layout layout;
    devbuf_options options;
  } cases[] = {{matrices, {.pointer_table = true}},
               {matrices, {.memory = DEVBUF_PINNED_MEMORY}},
               {matrices, {.memory = DEVBUF_MANAGED_MEMORY}},
               {matrices, {.misalignment = 2}},
               {devbuf_strided_batch(DEVBUF_F32, 9, 9, 9, -90, 3)},
               {devbuf_batch(devbuf_band_storage(DEVBUF_F64, 9, 9, 4, 1, 7), 70, 3)},
               {devbuf_batch(devbuf_row_interleaved(DEVBUF_F16, 9, 9, 4, 40), 128, 3)}};
  for (int i = 0; i < 2 * COUNT(cases); i++) {
    note("case %d, triangular %d", i / 2, i % 2);
    devbuf_options options = cases[i / 2].options;
    options.name = "x";
    options.fill = i % 2 ? triangular : devbuf_uniform(-1, 1);
    devbuf_buffer *x = make_with(cases[i / 2].layout, options);
    assert_ok(devbuf_freeze(x));
    assert_intact();
    assert_change_is_placed(x, AT(2, 8, 5));
  }
}

/* A sum, or an exclusive or, of the words would stay as it was. */
TEST(changes_that_cancel_are_damage) {
  devbuf_buffer *x = make("x", devbuf_flat(DEVBUF_U64, 512), devbuf_random_bits());
  char *data = devbuf_data(x), *spare = devbuf_data(make_blank(devbuf_flat(DEVBUF_U8, 16)));
  assert_ok(devbuf_freeze(x));
  FOR_EACH(int, distance, 16, 2048) {
    launch_flip(data + 7, 1, 0x80);
    launch_flip(data + 7 + distance, 1, 0x80);
    assert_int_equal(only_damage("x", DEVBUF_FROZEN).bytes, 2);
    launch_bytes(spare, data, 16);
    launch_bytes(data, data + distance, 16);
    launch_bytes(data + distance, spare, 16);
    only_damage("x", DEVBUF_FROZEN);
  }
}

/* Such as a first kernel that prepares the input of the second. */
TEST(what_a_kernel_wrote_before_the_freeze_is_what_is_frozen) {
  for (int checked = 0; checked < 2; checked++) {
    devbuf_buffer *x = make("x", devbuf_row_major(DEVBUF_F32, 7, 40, 40), devbuf_uniform(-1, 1));
    stray_write(x, 40, 400);
    assert_ok(devbuf_freeze(x));
    if (checked) assert_intact();
    assert_change_is_placed(x, AT(5, 16));
  }
}

/* devbuf cannot know that this kernel was given the address. */
TEST(what_a_kernel_wrote_through_a_view_is_frozen_too) {
  devbuf_buffer *x = make("x", devbuf_flat(DEVBUF_F32, 300), devbuf_uniform(-1, 1));
  char *data = devbuf_view_of(x).data;
  launch_flip(data + 40, 400, 0xFF);
  assert_ok(devbuf_freeze(x));
  assert_intact();
  launch_flip(data + 800, 1, 1);
  only_damage("x", DEVBUF_FROZEN);
  assert_intact();
}

TEST(a_kernel_that_puts_the_first_fill_back_has_changed_its_input) {
  devbuf_buffer *x = make("x", devbuf_flat(DEVBUF_F32, 100), devbuf_constant(0));
  stray_write(x, 40, 4);
  assert_ok(devbuf_freeze(x));
  stray_write(x, 40, 4);
  assert_at(only_damage("x", DEVBUF_FROZEN).at, 10);
}

TEST(setting_elements_of_a_frozen_fill_hides_no_other_change) {
  devbuf_buffer *x = make("x", devbuf_row_major(DEVBUF_F32, 40, 40, 41), devbuf_uniform(-1, 1));
  assert_ok(devbuf_freeze(x));
  for (int i = 0; i < 40; i++) set(devbuf_view_of(x), AT(i, i), 9);
  assert_intact();
  assert_change_is_placed(x, AT(3, 3));
  stray_write(x, 4, 1);
  for (int i = 0; i < 40; i++) set(devbuf_view_of(x), AT(i, i), 8);
  assert_at(only_damage("x", DEVBUF_FROZEN).at, 0, 1);
}

TEST(a_change_is_found_after_the_frozen_fill_is_freed) {
  devbuf_buffer *x = make("x", devbuf_flat(DEVBUF_F32, 1000), devbuf_uniform(-1, 1));
  assert_ok(devbuf_freeze(x));
  stray_write(x, 400, 4);
  devbuf_free(x);
  make("successor", devbuf_flat(DEVBUF_F32, 1000), devbuf_uniform(-1, 1));
  const devbuf_damage damage = only_damage("x", DEVBUF_FROZEN);
  assert_at(damage.at, 100);
  assert_true(damage.freed && damage.bytes == 4);
}

typedef struct copier {
  devbuf_view to, from;
  devbuf_status status;
} copier;

static void *copy_often(void *argument) {
  copier *c = argument;
  for (int i = 0; i < 200 && !c->status; i++) c->status = devbuf_copy(c->to, c->from);
  return NULL;
}

TEST(two_threads_copy_both_ways_between_frozen_buffers_of_two_handles) {
  const devbuf_layout layout = devbuf_row_major(DEVBUF_F32, 2, 100, 100);
  const devbuf_options options = {.fill = devbuf_uniform(1, 9)};
  devbuf_buffer *buffers[] = {make_on(device, layout, options),
                              make_on(second_handle(), layout, options)};
  copier copiers[2];
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) {
    assert_ok(devbuf_freeze(buffers[i]));
    copiers[i] = (copier){devbuf_select(devbuf_view_of(buffers[i]), 0, 1),
                          devbuf_select(devbuf_view_of(buffers[1 - i]), 0, 0)};
  }
  for (int i = 0; i < 2; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, copy_often, &copiers[i]), 0);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < 2; i++) {
    assert_int_equal(copiers[i].status, DEVBUF_OK);
    assert_matches(copiers[i].to, copiers[i].from, devbuf_equal_bits());
  }
}
