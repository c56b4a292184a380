/* Raw bytes that would be scrambled by padding are refused, and spare bits are the kernel's. */
#include "harness.h"

static const float counting[32] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18};

TEST(dense_bytes_do_not_go_into_padded_storage) {
  const devbuf_layout layouts[] = {
      devbuf_row_major(DEVBUF_F32, 3, 4, 6),
      devbuf_column_major(DEVBUF_F16, 5, 4, 8),
      devbuf_row_major(DEVBUF_S4, 4, 6, 8),
      devbuf_row_major(DEVBUF_CF64, 3, 2, 3),
      devbuf_vector(DEVBUF_F32, 7, 2),
      devbuf_vector(DEVBUF_F64, 7, -3),
      devbuf_strided_batch(DEVBUF_F32, 2, 3, 2, 7, 4),
      devbuf_ncxhwx(DEVBUF_S8, 1, 4, 4, 3, 4),
      devbuf_row_major(DEVBUF_F32, 4, 3, 6) /* the dense size is two whole rows */};
  FOR_EACH(devbuf_memory, memory, EVERY_MEMORY) {
    for (int i = 0; i < COUNT(layouts); i++) {
      note("memory %d, layout %d", memory, i);
      const devbuf_options options = {.memory = memory, .fill = devbuf_integer(1, 5)};
      devbuf_buffer *padded = make_with(layouts[i], options),
                    *other = make_with(layouts[i], options);
      const devbuf_buffer *dense = make_with(
          devbuf_strided(layouts[i].type, layouts[i].rank, layouts[i].extent, NULL), options);
      const devbuf_view view = devbuf_view_of(padded), before = twin_of(view);
      const int64_t bytes = devbuf_bytes(dense);
      assert_refused(devbuf_upload(padded, 0, bytes_of(dense), bytes), DEVBUF_INVALID, "padding");
      assert_refused(devbuf_copy_bytes(padded, 0, dense, 0, bytes), DEVBUF_INVALID, "padding");
      assert_refused(devbuf_download(scratch(bytes, 1), padded, 0, bytes), DEVBUF_INVALID,
                     "padding");
      assert_matches(view, before, devbuf_equal_bits());

      assert_ok(devbuf_upload(padded, 0, bytes_of(other), devbuf_bytes(other)));
      assert_matches(view, devbuf_view_of(other), devbuf_equal_bits());
      assert_ok(devbuf_copy_bytes(
          padded, 0, make_with(layouts[i], (devbuf_options){.fill = devbuf_constant(3)}), 0,
          devbuf_bytes(padded)));
      assert_matches(view, make_view(layouts[i], devbuf_constant(3)), devbuf_equal_bits());
    }
  }
}

TEST(padded_bytes_do_not_go_into_dense_storage) {
  devbuf_buffer *dense = make_blank(devbuf_row_major(DEVBUF_F32, 3, 4, 4));
  const devbuf_buffer *padded =
      make("x", devbuf_row_major(DEVBUF_F32, 3, 4, 6), devbuf_sequence(1, 1));
  assert_refused(devbuf_copy_bytes(dense, 0, padded, 0, 48), DEVBUF_INVALID, "padding");
  for (int row = 0; row < 3; row++)
    assert_ok(devbuf_copy_bytes(dense, 16 * row, padded, 24 * row, 16));
  assert_matches(devbuf_view_of(dense), devbuf_view_of(padded), devbuf_equal_bits());
}

TEST(a_padded_matrix_uploads_row_by_row) {
  FOR_EACH(int64_t, floats, 4, 6) {
    devbuf_buffer *x = make_blank(devbuf_row_major(DEVBUF_F32, 3, 4, 6));
    for (int row = 0; row < 3; row++)
      assert_ok(devbuf_upload(x, 24 * row, counting + 4 * row, 4 * floats));
    assert_values(devbuf_view_of(x), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    assert_ok(devbuf_upload(x, 28, counting, 8));
    assert_values(devbuf_view_of(x), 1, 2, 3, 4, 5, 1, 2, 8, 9, 10, 11, 12);
    assert_intact();
  }
}

TEST(a_padded_batch_uploads_item_by_item) {
  devbuf_buffer *x = make_blank(devbuf_batch(devbuf_row_major(DEVBUF_F32, 2, 2, 3), 8, 2));
  for (int item = 0; item < 2; item++)
    assert_ok(devbuf_upload(x, 32 * item, counting + 6 * item, 24));
  assert_values(devbuf_view_of(x), 1, 2, 4, 5, 7, 8, 10, 11);
}

TEST(a_range_that_drops_some_values_in_padding_is_refused) {
  devbuf_buffer *x = make("x", devbuf_row_major(DEVBUF_F32, 3, 4, 6), devbuf_constant(7));
  static const int64_t ranges[][2] = {{0, 8}, {2, 6}, {4, 4}, {4, 1}, {0, 5}, {6, 8}};
  for (int i = 0; i < COUNT(ranges); i++) {
    note("range %d", i);
    assert_int_equal(devbuf_upload(x, 4 * ranges[i][0], counting, 4 * ranges[i][1]),
                     DEVBUF_INVALID);
  }
  assert_values(devbuf_view_of(x), 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7);
}

TEST(any_range_moves_between_equal_layouts) {
  const devbuf_layout layout = devbuf_row_major(DEVBUF_F32, 3, 4, 6);
  devbuf_buffer *x = make("x", layout, devbuf_constant(0));
  assert_ok(devbuf_copy_bytes(x, 8, make("y", layout, devbuf_sequence(1, 1)), 8, 24));
  assert_values(devbuf_view_of(x), 0, 0, 3, 4, 5, 6, 0, 0, 0, 0, 0, 0);
}

TEST(a_kernel_may_store_whole_bytes_of_nibbles) {
  devbuf_buffer *y = make_blank(devbuf_flat(DEVBUF_S4, 3));
  devbuf_buffer *bytes = make_blank(devbuf_flat(DEVBUF_U8, 2));
  assert_ok(devbuf_upload(bytes, 0, "\xE1\x03", 2));
  launch_bytes(devbuf_data(y), devbuf_data(bytes), 2);
  assert_values(devbuf_view_of(y), 1, -2, 3);
  assert_intact();
}

/* Changes each bit that is no element's in turn. */
static void assert_spare_bits_are_free(devbuf_layout layout, bool frozen) {
  devbuf_buffer *y = make("y", layout, devbuf_constant(1));
  const devbuf_view view = devbuf_view_of(y);
  const int bits = devbuf_type_bits(layout.type);
  uint8_t *used = scratch(devbuf_bytes(y) + 1, 1);
  for (int64_t i = 0; i < devbuf_count(layout) * bits; i++) {
    const int64_t at[DEVBUF_MAX_RANK] = {i / bits / layout.extent[1], i / bits % layout.extent[1]};
    const int64_t bit = devbuf_locate(&view, at).position * bits + i % bits;
    used[bit / 8] |= 1 << bit % 8;
  }
  if (frozen) assert_ok(devbuf_freeze(y));
  for (int64_t byte = 0; byte <= devbuf_bytes(y); byte++) {
    if (used[byte] == 0xFF || (frozen && used[byte])) continue;
    note_more(" %" PRId64, byte);
    launch_flip((char *)devbuf_data(y) + byte, 1, (uint8_t)~used[byte]);
    assert_int_equal(devbuf_check(device, NULL), used[byte] ? DEVBUF_OK : DEVBUF_DAMAGED);
  }
}

TEST(only_bytes_that_hold_no_element_are_watched) {
  FOR_EACH(devbuf_type, type, DEVBUF_B1, DEVBUF_U2, DEVBUF_S4, DEVBUF_E2M1, DEVBUF_E3M2) {
    const devbuf_layout layouts[] = {
        devbuf_row_major(type, 1, 3, 3), devbuf_row_major(type, 3, 5, 16),
        devbuf_column_major(type, 3, 5, 21), devbuf_row_major(type, 4, 3, 4)};
    for (int i = 0; i < 2 * COUNT(layouts); i++) {
      note("%s, layout %d, frozen %d, byte", devbuf_type_name(type), i / 2, i % 2);
      assert_spare_bits_are_free(layouts[i / 2], i % 2);
    }
  }
}
