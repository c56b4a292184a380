/* Stray writes: each is found, placed and counted. */
#include "harness.h"

#include <stdio.h>

static devbuf_buffer *ten_floats(const char *name) {
  return make(name, devbuf_flat(DEVBUF_F32, 10), devbuf_constant(1));
}

TEST(each_region_is_named_with_its_place) {
  const devbuf_layout vector = devbuf_flat(DEVBUF_F32, 10);
  const devbuf_layout matrix = devbuf_column_major(DEVBUF_F32, 3, 4, 4);
  const devbuf_layout batch = devbuf_batch(matrix, 24, 3);
  const struct {
    const char *name;
    devbuf_layout layout;
    int64_t offset, bytes;
    devbuf_region region;
    int64_t at[3];
  } cases[] = {
      {"just past the end", vector, 40, 4, DEVBUF_REAR_GUARD, {10}},
      {"the guard's last byte", vector, 40 + 4096 * 4 - 1, 1, DEVBUF_REAR_GUARD, {4105}},
      {"the whole rear guard", vector, 40, 4096 * 4, DEVBUF_REAR_GUARD, {10}},
      {"just before the start", vector, -4, 4, DEVBUF_FRONT_GUARD, {-1}},
      {"the guard's first byte", vector, -4096 * 4, 1, DEVBUF_FRONT_GUARD, {-4096}},
      {"after an odd byte count", devbuf_flat(DEVBUF_U8, 13), 13, 1, DEVBUF_REAR_GUARD, {13}},
      {"row 3 of column 1", matrix, 7 * 4, 4, DEVBUF_PADDING, {3, 1}},
      {"row 3 of the last column", matrix, 15 * 4, 3, DEVBUF_PADDING, {3, 3}},
      {"the column after the last", matrix, 16 * 4, 12, DEVBUF_REAR_GUARD, {0, 4}},
      {"a row's end", devbuf_row_major(DEVBUF_F16, 5, 7, 9), 26 * 2, 2, DEVBUF_PADDING, {2, 8}},
      {"a complex row", devbuf_row_major(DEVBUF_CF64, 2, 2, 3), 40, 8, DEVBUF_PADDING, {0, 2}},
      {"padding of item 2", batch, (48 + 7) * 4, 4, DEVBUF_PADDING, {2, 3, 1}},
      {"after item 1", batch, (24 + 17) * 4, 8, DEVBUF_ITEM_GAP, {1, 1, 4}},
      {"a spare channel",
       devbuf_row_interleaved(DEVBUF_S8, 3, 2, 4, 8),
       7,
       1,
       DEVBUF_PADDING,
       {3, 1}},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    stray_write(make(cases[i].name, cases[i].layout, devbuf_constant(1)), cases[i].offset,
                cases[i].bytes);
    const devbuf_damage damage = only_damage(cases[i].name, cases[i].region);
    if (damage.offset != cases[i].offset || damage.bytes != cases[i].bytes || damage.freed ||
        damage.rank != cases[i].layout.rank ||
        memcmp(damage.at, cases[i].at, damage.rank * sizeof *damage.at) != 0)
      fail_msg("%s", devbuf_error());
  }
}

/* Every byte in and around the buffer is changed in turn; addressing says which are elements. */
static void assert_just_elements_may_change(devbuf_layout layout, devbuf_options options) {
  devbuf_buffer *buffer = make_with(layout, options);
  const devbuf_view view = devbuf_view_of(buffer);
  const int size = devbuf_type_bits(layout.type) / 8, last = layout.rank - 1;
  char *elements[256], *lowest = NULL, *highest = NULL;
  int count = 0;
  for (int64_t i = 0; i < devbuf_count(layout); i++) {
    int64_t at[DEVBUF_MAX_RANK] = {0}, rest = i;
    for (int axis = last; axis >= 0; rest /= layout.extent[axis--])
      at[axis] = rest % layout.extent[axis];
    if (last && !devbuf_in_band(layout.stored, at[last - 1], at[last])) continue;
    char *address = elements[count++] = devbuf_address(&view, at);
    if (!lowest || address < lowest) lowest = address;
    if (!highest || address > highest) highest = address;
  }
  for (char *byte = lowest - 20; byte < highest + 20; byte++) {
    bool is_element = false;
    for (int i = 0; i < count; i++) is_element |= byte >= elements[i] && byte < elements[i] + size;
    launch_flip(byte, 1, 0x10);
    devbuf_damage_report report;
    if (devbuf_check(device, &report) != (is_element ? DEVBUF_OK : DEVBUF_DAMAGED))
      fail_msg("%s: byte %td is misjudged", options.name, byte - lowest);
    if (!is_element && (report.count != 1 || report.listed[0].bytes != 1))
      fail_msg("%s", devbuf_error());
  }
  devbuf_free(buffer);
}

TEST(every_byte_that_is_no_element_is_watched) {
  const struct {
    devbuf_layout layout;
    devbuf_options options;
  } cases[] = {
      {devbuf_vector(DEVBUF_F32, 5, -3), {"backward vector"}},
      {devbuf_strided_batch(DEVBUF_F16, 3, 2, 5, -13, 3), {"backward batch"}},
      {devbuf_strided_batch(DEVBUF_U8, 3, 4, 13, 4, 3), {"interleaved items"}},
      {devbuf_strided_batch(DEVBUF_F16, 3, 2, 4, 0, 3), {"one shared item"}},
      {devbuf_ncxhwx(DEVBUF_S8, 1, 2, 2, 3, 32), {"NC32HW32"}},
      {devbuf_band_storage(DEVBUF_F16, 5, 6, 1, 2, 5), {"band"}},
      {devbuf_batch(devbuf_packed_storage(DEVBUF_F16, 4, DEVBUF_LOWER), 12, 2), {"packed"}},
      {devbuf_row_major(DEVBUF_F16, 3, 3, 4), {"misaligned", .misalignment = 6}},
      {devbuf_row_major(DEVBUF_F32, 3, 3, 4), {"finite", .finite_poison = true}},
      {devbuf_row_major(DEVBUF_F32, 3, 3, 4), {"pinned", DEVBUF_PINNED_MEMORY}},
  };
  for (int i = 0; i < COUNT(cases); i++)
    assert_just_elements_may_change(cases[i].layout, cases[i].options);
}

TEST(the_guard_of_nibbles_begins_at_the_next_byte) {
  devbuf_buffer *y = make("nibbles", devbuf_flat(DEVBUF_S4, 3), devbuf_constant(1));
  launch_flip((char *)devbuf_data(y) + 1, 1, 0x0F);
  assert_intact();
  launch_flip((char *)devbuf_data(y) + 1, 1, 0x10);
  assert_intact();
  launch_flip((char *)devbuf_data(y) + 2, 1, 0x01);
  assert_int_equal(only_damage("nibbles", DEVBUF_REAR_GUARD).offset, 2);
}

TEST(items_of_a_pointer_table_are_guarded) {
  const devbuf_view batch =
      devbuf_view_of(make_with(devbuf_batch(devbuf_flat(DEVBUF_F32, 10), 10, 3),
                               (devbuf_options){"table", .pointer_table = true}));
  launch_flip((float *)devbuf_select(batch, 0, 1).data + 10, 4, 0xFF);
  const devbuf_damage damage = only_damage("table", DEVBUF_ITEM_GAP);
  assert_at(damage.at, 1, 10);
  assert_int_equal(damage.bytes, 4);
}

TEST(a_store_into_a_pointer_table_is_found_and_mended) {
  devbuf_buffer *batch = make_with(devbuf_batch(devbuf_flat(DEVBUF_F32, 10), 10, 3),
                                   (devbuf_options){"table", .pointer_table = true});
  FOR_EACH(int64_t, items, 3, 2) {
    assert_ok(devbuf_resize(batch, devbuf_batch(devbuf_flat(DEVBUF_F32, 10), 10, items)));
    assert_intact();
    FOR_EACH(int64_t, entry, 0, items - 1, items) {
      launch_flip((void *)(devbuf_pointer_table(batch) + entry), 1, 0x40);
      assert_at(only_damage("table", DEVBUF_POINTER_TABLE).at, entry);
      assert_intact();
    }
  }
}

TEST(host_buffers_are_checked_too) {
  char *y = devbuf_data(
      make_with(devbuf_flat(DEVBUF_U8, 5), (devbuf_options){"host", DEVBUF_HOST_MEMORY}));
  y[5] ^= 1;
  assert_int_equal(only_damage("host", DEVBUF_REAR_GUARD).offset, 5);
}

TEST(one_check_covers_every_buffer_once) {
  for (int i = 0; i < 300; i++) {
    char name[16];
    snprintf(name, sizeof name, "y%d %%s", i);
    devbuf_buffer *y = ten_floats(name);
    if (i % 10 == 0) stray_write(y, -1, 42);
  }
  devbuf_damage_report report;
  assert_refused(devbuf_check(device, &report), DEVBUF_DAMAGED, "0 %s");
  assert_int_equal(report.count, 60);
  assert_contains(devbuf_error(), report.listed[DEVBUF_LISTED_DAMAGE - 1].name);
  assert_intact();
}

TEST(the_same_write_is_reported_each_time) {
  devbuf_buffer *x = ten_floats("x"), *y = ten_floats("y");
  for (int i = 0; i < 2; i++) {
    launch_copy(ONE_TOO_FAR, 10, devbuf_data(x), devbuf_data(y));
    assert_at(only_damage("y", DEVBUF_REAR_GUARD).at, 10);
  }
}

/* One element that is copied from a guard into another, or zeroed, must change it in every type. */
TEST(a_copy_between_guards_shows_in_narrow_types) {
  const devbuf_type types[] = {DEVBUF_F16,  DEVBUF_BF16,     DEVBUF_E5M2,
                               DEVBUF_E4M3, DEVBUF_E4M3FNUZ, DEVBUF_S8};
  for (int i = 0; i < 20 * COUNT(types); i++) {
    const devbuf_layout layout = devbuf_flat(types[i / 20], 8);
    const devbuf_options host = {"y", DEVBUF_HOST_MEMORY};
    char *x = devbuf_data(make_with(layout, host)), *y = devbuf_data(make_with(layout, host));
    const int size = devbuf_type_bits(layout.type) / 8;
    memcpy(y, x, 9 * size);
    if (devbuf_check(device, NULL) != DEVBUF_DAMAGED)
      fail_msg("a copy of %s goes unseen", devbuf_type_name(layout.type));
    memset(y, 0, 9 * size);
    if (devbuf_check(device, NULL) != DEVBUF_DAMAGED)
      fail_msg("a zero of %s goes unseen", devbuf_type_name(layout.type));
  }
}

TEST(a_frozen_buffer_must_not_change) {
  devbuf_buffer *a = make("A", devbuf_column_major(DEVBUF_F32, 3, 4, 4), devbuf_uniform(-1, 1));
  stray_write(a, 0, 4);
  assert_ok(devbuf_freeze(a));
  assert_intact();
  stray_write(a, 9 * 4, 6);
  const devbuf_damage damage = only_damage("A", DEVBUF_FROZEN);
  assert_at(damage.at, 1, 2);
  assert_int_equal(damage.bytes, 6);
  assert_intact();
  assert_ok(devbuf_thaw(a));
  stray_write(a, 0, 4);
  assert_intact();
}

TEST(a_freed_buffer_is_reported_by_name) {
  devbuf_buffer *y = ten_floats("first name");
  stray_write(y, 40, 4);
  assert_ok(devbuf_set_name(y, "gone"));
  devbuf_free(y);
  for (int i = 0; i < 3; i++) devbuf_free(ten_floats("successor"));
  assert_ok(devbuf_trim(device));
  assert_true(only_damage("gone", DEVBUF_REAR_GUARD).freed);
}

TEST(a_smaller_layout_moves_the_guard) {
  devbuf_buffer *y = make("y", devbuf_flat(DEVBUF_F32, 48), devbuf_constant(1));
  assert_ok(devbuf_resize(y, devbuf_flat(DEVBUF_F32, 16)));
  assert_intact();
  stray_write(y, 16 * 4, 4);
  assert_at(only_damage("y", DEVBUF_REAR_GUARD).at, 16);
}

TEST(finite_poison_may_be_multiplied_by_zero) {
  const devbuf_layout layout = devbuf_column_major(DEVBUF_F16, 13, 13, 16);
  const devbuf_options finite = {.fill = devbuf_constant(1), .finite_poison = true};
  devbuf_buffer *a = make_with(layout, finite), *c = make("C", layout, devbuf_poison());
  launch_gemm(PADDING_TIMES_ZERO,
              (gemm_arguments){devbuf_data(a), devbuf_data(a), devbuf_data(c), 13, 16, 0, 1});
  const devbuf_view want = make_view(layout, devbuf_constant(13));
  assert_int_equal(compare(devbuf_view_of(c), want, devbuf_equal_values()).verdict, DEVBUF_PASS);
}

TEST(poison_beside_the_elements_is_nan_or_finite_as_asked) {
  const devbuf_type types[] = {DEVBUF_F64, DEVBUF_F32, DEVBUF_TF32, DEVBUF_BF16, DEVBUF_F16};
  for (int i = 0; i < 8 * COUNT(types); i++) {
    const devbuf_options options = {.fill = devbuf_constant(1), .finite_poison = i % 2};
    devbuf_view around = devbuf_view_of(make_with(devbuf_vector(types[i / 8], 50, 2), options));
    around.layout = devbuf_flat(around.layout.type, 4000);
    const devbuf_report report =
        compare(around, make_view(around.layout, devbuf_constant(1)), devbuf_equal_values());
    assert_int_equal(report.nans + report.infinities, options.finite_poison ? 0 : 4000 - 50);
  }
}

TEST(closing_reports_leaks_and_damage) {
  devbuf_free(ten_floats("returned"));
  ten_floats("forgotten");
  ten_floats("mislaid");
  assert_refused(devbuf_close(device), DEVBUF_INVALID, "forgotten");
  assert_contains(devbuf_error(), "mislaid");
  assert_lacks(devbuf_error(), "returned");

  device = open_test_device();
  devbuf_buffer *y = ten_floats("unchecked");
  stray_write(y, 40, 1);
  devbuf_free(y);
  assert_refused(devbuf_close(device), DEVBUF_DAMAGED, "unchecked");
  device = NULL;
}

TEST(a_copy_between_the_guards_of_two_handles_is_damage) {
  FOR_EACH(devbuf_type, type, DEVBUF_F64, DEVBUF_F32, DEVBUF_BF16, DEVBUF_F16, DEVBUF_E4M3,
           DEVBUF_S8) {
    for (int too_far = 0; too_far < 2; too_far++) {
      note("%s", devbuf_type_name(type));
      release_all();
      const devbuf_layout layout = devbuf_flat(type, 8);
      const void *x = devbuf_data(make_on(second_handle(), layout, (devbuf_options){0}));
      assert_ok(devbuf_synchronize(second_handle()));
      launch_bytes(devbuf_data(make("y", layout, devbuf_poison())), x,
                   (8 + too_far) * devbuf_type_bits(type) / 8);
      if (too_far) assert_at(only_damage("y", DEVBUF_REAR_GUARD).at, 8);
    }
  }
}
