/* Views of views, single elements, and the copies that must be refused. */
#include "model/model.h"

static devbuf_view counting(devbuf_layout layout) {
  return fixed_view(layout, devbuf_sequence(0, 1));
}

static devbuf_view two_by_three(void) {
  return counting(devbuf_column_major(DEVBUF_F32, 2, 3, 5));
}

TEST(views_pick_and_reorder_elements) {
  const devbuf_view matrix = two_by_three();
  assert_values(devbuf_transpose(matrix), 0, 3, 1, 4, 2, 5);
  assert_values(devbuf_slice(matrix, 1, 2, 2, -2), 2, 0, 5, 3);
  assert_values(devbuf_select(matrix, 0, 1), 3, 4, 5);
  assert_values(devbuf_select(matrix, 1, 2), 2, 5);
  assert_values(devbuf_select(devbuf_select(matrix, 1, 2), 0, 1), 5);
  assert_values(devbuf_broadcast(devbuf_slice(matrix, 1, 1, 1, 1), 3, AT(2, 2, 2)), 1, 1, 4, 4, 1,
                1, 4, 4);
  const devbuf_view cube = counting(devbuf_strided(DEVBUF_F32, 3, AT(2, 2, 2), NULL));
  assert_values(devbuf_permute(cube, (const int[]){2, 0, 1}), 0, 2, 4, 6, 1, 3, 5, 7);
}

/* The index along every other axis is checked against a dense tensor of the same values. */
TEST(any_axis_of_any_layout_can_be_selected) {
  const devbuf_layout layouts[] = {
      devbuf_batch(devbuf_row_interleaved(DEVBUF_F32, 7, 5, 4, DEVBUF_PACKED), -50, 3),
      devbuf_batch(devbuf_column_interleaved(DEVBUF_S4, 3, 5, 2, 7), DEVBUF_PACKED, 3),
      devbuf_ncxhwx(DEVBUF_F16, 3, 3, 3, 9, 4), devbuf_cxrskx(DEVBUF_E2M3, 3, 3, 3, 9, 4)};
  for (int i = 0; i < COUNT(layouts); i++) {
    const devbuf_layout *layout = &layouts[i];
    const devbuf_view view = fixed_view(*layout, devbuf_integer(-5, 5));
    const devbuf_view dense = fixed_view(
        devbuf_strided(layout->type, layout->rank, layout->extent, NULL), devbuf_integer(-5, 5));
    for (int axis = 0; axis < layout->rank; axis++) {
      note("layout %d, axis %d", i, axis);
      const int64_t last = layout->extent[axis] - 1;
      const devbuf_view want = devbuf_select(dense, axis, last);
      assert_values_are(devbuf_select(view, axis, last), values_of(want),
                        devbuf_count(want.layout));
    }
  }
}

TEST(a_reshape_keeps_c_order_and_never_copies) {
  const devbuf_view padded = counting(devbuf_row_major(DEVBUF_F32, 2, 4, 7));
  const devbuf_view split = devbuf_reshape(padded, 4, AT(2, 1, 2, 2));
  assert_ptr_equal(split.data, padded.data);
  assert_values(devbuf_select(split, 3, 1), 1, 3, 5, 7);
  const devbuf_view every_other = devbuf_slice(counting(devbuf_flat(DEVBUF_F32, 8)), 0, 7, 4, -2);
  assert_values(devbuf_transpose(devbuf_reshape(every_other, 2, AT(2, 2))), 7, 3, 5, 1);
  assert_refused(devbuf_validate(devbuf_reshape(padded, 1, AT(8)).layout), DEVBUF_INVALID, "copy");
}

TEST(the_parts_of_a_complex_view_are_views) {
  const devbuf_view z =
      fixed_view(devbuf_vector(DEVBUF_CF16, 2, -3), devbuf_complex_constant(1, 2));
  assert_ok(devbuf_fill(devbuf_imaginary(z), devbuf_sequence(7, 1), NULL));
  assert_values(z, 1, 7, 1, 8);
  assert_values(devbuf_real(z), 1, 1);
  assert_int_equal(devbuf_real(z).layout.type, DEVBUF_F16);
}

TEST(reinterpreting_keeps_the_bits) {
  const devbuf_view ones = fixed_view(devbuf_row_major(DEVBUF_F32, 2, 1, 3), devbuf_constant(1));
  assert_values(devbuf_reinterpret(ones, DEVBUF_U32), 0x3F800000, 0x3F800000);
  assert_values(devbuf_reinterpret(ones, DEVBUF_BF16), 0, 1, 0, 1);
  const devbuf_view bytes = counting(devbuf_flat(DEVBUF_U8, 4));
  assert_values(devbuf_reinterpret(bytes, DEVBUF_U16), 0x100, 0x302);
  assert_values(devbuf_reinterpret(bytes, DEVBUF_U4), 0, 0, 1, 0, 2, 0, 3, 0);
}

TEST(a_bad_view_carries_its_cause_to_its_first_use) {
  const devbuf_view matrix = two_by_three(), bytes = counting(devbuf_flat(DEVBUF_U8, 10));
  const struct {
    devbuf_view view;
    const char *words;
  } cases[] = {
      {devbuf_reinterpret(bytes, DEVBUF_F32), "10"},
      {devbuf_reinterpret(matrix, DEVBUF_U8), "contiguous"},
      {devbuf_slice(matrix, 1, 2, 7, 1), "7"},
      {devbuf_slice(matrix, 1, 0, 2, -1), "slice"},
      {devbuf_slice(matrix, 1, 1, 3, INT64_MAX), "slice"},
      {devbuf_slice(matrix, 6, 0, 1, 1), "6"},
      {devbuf_select(matrix, 0, -4), "-4"},
      {devbuf_transpose(devbuf_select(matrix, 0, 9)), "9"},
      {devbuf_transpose(bytes), "ax"},
      {devbuf_permute(matrix, (const int[]){1, 1}), "1"},
      {devbuf_broadcast(matrix, 2, AT(2, 6)), "6"},
      {devbuf_reshape(matrix, 1, AT(7)), "7"},
      {devbuf_imaginary(matrix), "imaginary"},
      {devbuf_with_item_strides(matrix, 1, AT(1, 1), 3), ""},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    assert_refused(devbuf_fill(cases[i].view, devbuf_constant(9), NULL), DEVBUF_INVALID,
                   cases[i].words);
  }
  assert_values(matrix, 0, 1, 2, 3, 4, 5);
}

TEST(one_element_of_any_type_can_be_set_and_read) {
  FOR_EACH_TYPE(type) {
    note("%s", devbuf_type_name(type));
    const double base = type == DEVBUF_UE8M0 ? 2 : 0;
    const devbuf_view view = fixed_view(devbuf_column_major(type, 3, 3, 5), devbuf_constant(base));
    const bool is_complex = devbuf_format_of(type).parts == 2;
    assert_ok(devbuf_set(view, AT(1, 2), (const double[]){1, -3}));
    for (int i = 0; i < 9; i++) {
      double value[] = {99, 99};
      assert_ok(devbuf_get(view, AT(i / 3, i % 3), value));
      assert_exactly(value[0], i == 5 ? 1 : base);
      assert_exactly(value[1], !is_complex ? 99 : i == 5 ? -3 : 0);
    }
  }
}

TEST(an_element_outside_the_shape_is_refused) {
  const devbuf_view matrix = two_by_three();
  double value = 99;
  assert_refused(devbuf_get(matrix, AT(0, 3), &value), DEVBUF_INVALID, "3");
  assert_refused(devbuf_set(matrix, AT(-1, 0), &value), DEVBUF_INVALID, "-1");
  assert_exactly(value, 99);

  const devbuf_view upper = counting(devbuf_packed_storage(DEVBUF_F32, 2, DEVBUF_UPPER));
  assert_int_equal(devbuf_set(upper, AT(1, 0), &value), DEVBUF_INVALID);
  assert_ok(devbuf_get(upper, AT(1, 0), &value));
  assert_exactly(value, 0);
}

TEST(a_copy_that_would_lose_or_mix_data_is_refused) {
  const devbuf_view square = counting(devbuf_column_major(DEVBUF_F32, 2, 2, 2));
  const devbuf_view line = counting(devbuf_flat(DEVBUF_F32, 4));
  const devbuf_view pair = devbuf_slice(line, 0, 0, 2, 1);
  const struct {
    devbuf_view to, from;
    const char *words;
  } cases[] = {
      {devbuf_transpose(square), square, "overlap"},
      {devbuf_slice(line, 0, 1, 2, 1), pair, "overlap"},
      {devbuf_slice(line, 0, 3, 4, -1), line, "overlap"},
      {devbuf_broadcast(pair, 2, AT(2, 2)), square, "stride"},
      {line, counting(devbuf_flat(DEVBUF_CF32, 4)), "complex"},
      {line, counting(devbuf_flat(DEVBUF_F32, 8)), "8"},
      {pair, square, "2"},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    assert_refused(devbuf_copy(cases[i].to, cases[i].from), DEVBUF_INVALID, cases[i].words);
    assert_values(square, 0, 1, 2, 3);
    assert_values(line, 0, 1, 2, 3);
  }
}

TEST(views_of_one_buffer_that_share_no_element_can_be_copied) {
  const devbuf_view line = counting(devbuf_flat(DEVBUF_F32, 4));
  assert_ok(devbuf_copy(line, line));
  assert_ok(devbuf_copy(devbuf_slice(line, 0, 2, 2, 1), devbuf_slice(line, 0, 1, 2, -1)));
  assert_values(line, 0, 1, 1, 0);

  const devbuf_view z = counting(devbuf_flat(DEVBUF_CF32, 2));
  assert_ok(devbuf_copy(devbuf_imaginary(z), devbuf_real(z)));
  assert_values(z, 0, 0, 1, 1);

  const devbuf_view woven = counting(devbuf_strided_batch(DEVBUF_F32, 2, 2, 4, 2, 2));
  assert_ok(devbuf_copy(devbuf_select(woven, 0, 0), devbuf_select(woven, 0, 1)));
  assert_values(woven, 4, 5, 6, 7, 4, 5, 6, 7);
}

TEST(one_item_can_be_copied_into_a_batch_of_stride_0) {
  const devbuf_view batch =
      devbuf_view_of(make_blank(devbuf_batch(devbuf_flat(DEVBUF_F16, 2), 0, 2)));
  assert_ok(devbuf_copy(batch, counting(devbuf_flat(DEVBUF_F32, 2))));
  assert_values(batch, 0, 1, 0, 1);
}

TEST(a_copy_keeps_the_mark_of_an_element_that_was_never_written) {
  static const devbuf_type types[] = {DEVBUF_F64,  DEVBUF_F32, DEVBUF_TF32,
                                      DEVBUF_BF16, DEVBUF_F16, DEVBUF_E5M2};
  for (int i = 0; i < COUNT(types) * COUNT(types); i++) {
    const devbuf_type from = types[i / COUNT(types)], to = types[i % COUNT(types)];
    note("%s to %s", devbuf_type_name(from), devbuf_type_name(to));
    const devbuf_view copy = fixed_view(devbuf_flat(to, 100), devbuf_constant(1));
    assert_ok(devbuf_copy(copy, devbuf_view_of(make_blank(devbuf_flat(from, 100)))));
    const devbuf_view nans = fixed_view(copy.layout, devbuf_constant(NAN));
    assert_int_equal(compare(copy, nans, (devbuf_tolerance){.equal_nan = true}).never_written, 100);
  }
}

enum { CROWD_BYTES = 160 };

/* Two items of 2 x 3 among the bytes of `memory`; `used` marks the bytes of their elements. */
static devbuf_view crowded_view(devbuf_view memory, bool *used) {
  const devbuf_type type = (devbuf_type)ONE_OF(DEVBUF_U8, DEVBUF_U16);
  const int64_t size = devbuf_type_bits(type) / 8, column = ONE_OF(1, 2, 3);
  const int64_t row = ONE_OF(-1, 1) * (3 * column + ONE_OF(0, 1)), step = 20 + ONE_OF(0, 1);
  const int64_t first = random_between(10, 30);
  note_list("size, first, strides", AT(size, first, step, row, column), 5);
  char *pointers[2];
  for (int64_t i = 0; i < 12; i++) {
    const int64_t item = first + i / 6 * step;
    pointers[i / 6] = (char *)memory.data + item * size;
    memset(used + (item + i / 3 % 2 * row + i % 3 * column) * size, true, (size_t)size);
  }
  const devbuf_layout item = devbuf_strided(type, 2, AT(2, 3), AT(row, column));
  if (one_in(2))
    return devbuf_wrap(device, memory.memory, pointers[0], devbuf_batch(item, step, 2));
  devbuf_buffer *table = make_blank(devbuf_flat(DEVBUF_U64, 2));
  assert_ok(devbuf_upload(table, 0, pointers, sizeof pointers));
  return devbuf_wrap_table(device, memory.memory, devbuf_data(table), 2, item);
}

static void overlap_property(void) {
  const devbuf_view memory = counting(devbuf_flat(DEVBUF_U8, CROWD_BYTES));
  bool written[CROWD_BYTES] = {0}, read[CROWD_BYTES] = {0}, shared = false;
  const devbuf_view to = crowded_view(memory, written), from = crowded_view(memory, read);
  for (int i = 0; i < CROWD_BYTES; i++) shared |= written[i] && read[i];
  if (memcmp(written, read, sizeof read) == 0) return; /* perhaps identical, which is allowed */
  assert_int_equal(devbuf_copy(to, from), shared ? DEVBUF_INVALID : DEVBUF_OK);
}

TEST(property_a_copy_is_refused_exactly_when_its_views_share_a_byte) {
  run_trials(overlap_property);
}
