/* Buffers: alignment, poison, resizing, clones, raw bytes and pointer tables. */
#include "model/exact.h"
#include "runner.h"

static devbuf_buffer *counting(devbuf_layout layout) {
  return make_with(layout, (devbuf_options){.fill = devbuf_sequence(0, 1)});
}

TEST(a_new_buffer_of_any_type_is_aligned_and_poisoned) {
  FOR_EACH_TYPE(type) {
    note("%s", devbuf_type_name(type));
    const exact_format *f = exact_format_of(type);
    const devbuf_buffer *buffer = make_blank(devbuf_flat(type, 37));
    assert_int_equal((uintptr_t)devbuf_data(buffer) % 256, 0);
    assert_int_equal(devbuf_bytes(buffer), (37 * f->bits * f->parts + 7) / 8);
    const uint64_t poison = devbuf_format_of(type).poison;
    assert_int_equal(isnan(exact_decode(type, poison)) != 0, exact_has_nan(type));
    const uint8_t *bytes = bytes_of(buffer);
    for (int64_t i = 0; i < 37L * f->parts; i++)
      assert_int_equal(read_bits(bytes, i * f->bits, f->bits), poison);
  }
}

TEST(alignment_and_misalignment_are_as_asked) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 3);
  const devbuf_buffer *buffer = make_with(
      layout,
      (devbuf_options){.alignment = 8192, .misalignment = 12, .fill = devbuf_sequence(1, 1)});
  assert_int_equal((uintptr_t)devbuf_data(buffer) % 8192, 12);
  assert_values(devbuf_view_of(buffer), 1, 2, 3);

  static const struct {
    devbuf_options options;
    const char *words;
  } bad[] = {{{.alignment = 48}, "48"},     {{.alignment = -16}, "-16"},
             {{.misalignment = 6}, "6"},    {{.misalignment = -4}, "-4"},
             {{.guard_bytes = -77}, "-77"}, {{.memory = (devbuf_memory)9}, "9"}};
  for (int i = 0; i < COUNT(bad); i++) {
    note("case %d", i);
    devbuf_buffer *refused = NULL;
    assert_refused(devbuf_alloc_with(device, layout, &bad[i].options, &refused), DEVBUF_INVALID,
                   bad[i].words);
    assert_null(refused);
  }
}

TEST(a_name_is_copied_and_can_change) {
  char name[] = "weights";
  devbuf_buffer *buffer = make_with(devbuf_flat(DEVBUF_F32, 1), (devbuf_options){name});
  name[0] = '!';
  assert_string_equal(devbuf_name(buffer), "weights");
  assert_ok(devbuf_set_name(buffer, "100%s of the bias"));
  assert_string_equal(devbuf_name(buffer), "100%s of the bias");
}

TEST(a_view_leads_back_to_its_buffer_while_that_lasts) {
  devbuf_buffer *buffer;
  assert_ok(devbuf_alloc(device, devbuf_flat(DEVBUF_F32, 8), &buffer));
  const devbuf_view part = devbuf_slice(devbuf_view_of(buffer), 0, 2, 3, 1);
  assert_ptr_equal(devbuf_buffer_of(part), buffer);
  assert_null(devbuf_buffer_of(devbuf_wrap_host(part.data, part.layout)));
  devbuf_free(buffer);
  assert_null(devbuf_buffer_of(part));
}

static void assert_never_written(const devbuf_buffer *buffer, int64_t count) {
  const devbuf_view view = devbuf_view_of(buffer),
                    ones = fixed_view(view.layout, devbuf_constant(1));
  assert_int_equal(devbuf_count(view.layout), count);
  assert_int_equal(compare(view, ones, devbuf_equal_values()).never_written, count);
}

TEST(a_resize_moves_the_rear_guard_and_poisons_the_rest) {
  devbuf_buffer *buffer = counting(devbuf_strided_batch(DEVBUF_F32, 4, 4, 4, 16, 3));
  const devbuf_view before = devbuf_view_of(buffer);
  assert_ok(devbuf_resize(buffer, devbuf_strided_batch(DEVBUF_F32, 4, 4, 4, 16, 1)));
  assert_ptr_equal(devbuf_data(buffer), before.data);
  assert_never_written(buffer, 16);

  assert_ok(devbuf_set(before, AT(1, 0, 0), &(double){1}));
  devbuf_damage_report damage;
  assert_int_equal(devbuf_check(device, &damage), DEVBUF_DAMAGED);
  assert_int_equal(damage.count, 1);
  assert_int_equal(damage.listed[0].region, DEVBUF_REAR_GUARD);
  assert_int_equal(damage.listed[0].offset / 4, 16);

  assert_ok(devbuf_resize(buffer, before.layout));
  assert_never_written(buffer, 48);
}

TEST(a_resize_beyond_the_allocation_is_refused_and_changes_nothing) {
  devbuf_buffer *buffer = counting(devbuf_flat(DEVBUF_F32, 3));
  const void *data = devbuf_data(buffer);
  assert_refused(devbuf_resize(buffer, devbuf_flat(DEVBUF_F32, 100000)), DEVBUF_INVALID, "400000");
  assert_int_equal(devbuf_resize(buffer, devbuf_flat(DEVBUF_F32, -1)), DEVBUF_INVALID);
  assert_ptr_equal(devbuf_data(buffer), data);
  assert_values(devbuf_view_of(buffer), 0, 1, 2);
}

TEST(a_realloc_moves_only_when_it_must_and_keeps_the_options) {
  devbuf_buffer *buffer =
      make_with(devbuf_flat(DEVBUF_F32, 100),
                (devbuf_options){"c", DEVBUF_PINNED_MEMORY, devbuf_constant(1), .misalignment = 4});
  const void *data = devbuf_data(buffer);
  assert_ok(devbuf_realloc(buffer, devbuf_row_major(DEVBUF_F32, 5, 7, 9)));
  assert_ptr_equal(devbuf_data(buffer), data);
  assert_never_written(buffer, 35);

  assert_ok(devbuf_realloc(buffer, devbuf_flat(DEVBUF_F32, 100000)));
  assert_never_written(buffer, 100000);
  assert_string_equal(devbuf_name(buffer), "c");
  assert_int_equal(devbuf_view_of(buffer).memory, DEVBUF_PINNED_MEMORY);
  assert_int_equal((uintptr_t)devbuf_data(buffer) % 256, 4);
}

TEST(a_clone_keeps_the_strides_in_other_memory) {
  const devbuf_view view =
      devbuf_view_of(counting(devbuf_strided_batch(DEVBUF_F32, 2, 3, 5, -20, 2)));
  devbuf_buffer *clone;
  assert_ok(devbuf_clone(device, view, &(devbuf_options){.memory = DEVBUF_HOST_MEMORY}, &clone));
  assert_ok(devbuf_fill(view, devbuf_constant(0), NULL));
  assert_memory_equal(devbuf_view_of(clone).layout.stride, AT(-20, 1, 5), 3 * sizeof(int64_t));
  assert_exactly(((const float *)devbuf_data(clone))[-20 + 1 + 2 * 5], 11);
  assert_values(devbuf_view_of(clone), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
  devbuf_free(clone);
}

TEST(raw_bytes_move_whole_or_in_part_between_handles) {
  devbuf_device *const owners[] = {device, second_handle(), cpu_handle()};
  devbuf_buffer *from = make_blank(devbuf_flat(DEVBUF_U8, 8));
  assert_ok(devbuf_upload(from, 0, "abcdefgh", 8));
  assert_ok(devbuf_upload(from, 6, "XY", 2));
  for (int i = 0; i < 3; i++) {
    devbuf_buffer *to = make_on(owners[i], devbuf_flat(DEVBUF_U16, 4),
                                (devbuf_options){.fill = devbuf_constant_bits(0x2E2E)});
    assert_ok(devbuf_copy_bytes(to, 1, from, 5, 3));
    char text[] = "--------";
    assert_ok(devbuf_download(text + 1, to, 0, 5));
    assert_string_equal(text, "-.fXY.--");
    assert_ok(devbuf_upload(to, 8, text, 0));
  }
}

TEST(raw_bytes_outside_a_buffer_are_refused) {
  devbuf_buffer *small = counting(devbuf_flat(DEVBUF_U8, 16));
  const devbuf_buffer *large = make_blank(devbuf_flat(DEVBUF_U8, 32));
  uint8_t host[32] = {0};
  assert_refused(devbuf_copy_bytes(small, 0, large, 0, 32), DEVBUF_INVALID, "32");
  assert_contains(devbuf_error(), "16");
  static const int64_t ranges[][2] = {{0, 32}, {15, 2}, {-1, 2}, {0, -1}, {INT64_MAX, 2}};
  for (int i = 0; i < COUNT(ranges); i++) {
    note("range %d", i);
    assert_int_equal(devbuf_upload(small, ranges[i][0], host, ranges[i][1]), DEVBUF_INVALID);
    assert_int_equal(devbuf_download(host, small, ranges[i][0], ranges[i][1]), DEVBUF_INVALID);
  }
  assert_memory_equal(host, scratch(32, 1), 32);
  assert_values(devbuf_view_of(small), 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
}

TEST(an_upload_over_padding_is_not_damage) {
  devbuf_buffer *buffer = make_blank(devbuf_column_major(DEVBUF_F32, 2, 2, 3));
  const float host[] = {1, 2, -1, 3, 4, -1};
  assert_ok(devbuf_upload(buffer, 0, host, sizeof host));
  assert_values(devbuf_view_of(buffer), 1, 3, 2, 4);
  assert_ok(devbuf_check(device, NULL));
}

TEST(an_allocated_pointer_table_holds_each_items_blas_pointer) {
  const devbuf_layout vectors = devbuf_batch(devbuf_vector(DEVBUF_F32, 3, -2), DEVBUF_PACKED, 4);
  const devbuf_buffer *buffer =
      make_with(vectors, (devbuf_options){.pointer_table = true, .fill = devbuf_sequence(0, 1)});
  const devbuf_layout words = devbuf_flat(DEVBUF_U64, 4);
  char *table[4] = {0};
  assert_ok(devbuf_copy(
      devbuf_wrap_host(table, words),
      devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, (void *)devbuf_pointer_table(buffer), words)));
  for (int item = 0; item < 4; item++) {
    assert_int_equal((uintptr_t)table[item] % 256, 0);
    assert_values(
        devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, table[item], devbuf_vector(DEVBUF_F32, 3, 2)),
        3 * item + 2, 3 * item + 1, 3 * item);
  }
  assert_null(devbuf_pointer_table(make_blank(vectors)));
}

TEST(each_item_of_a_pointer_table_uses_its_own_strides) {
  const int64_t lds[] = {2, 9, 5};
  const devbuf_view batch = devbuf_view_of(
      make_with(devbuf_strided_batch(DEVBUF_F32, 2, 2, 2, DEVBUF_PACKED, 3),
                (devbuf_options){
                    .pointer_table = true, .item_strides[2] = lds, .fill = devbuf_sequence(0, 1)}));
  for (int i = 0; i < 3; i++) {
    const devbuf_view item = devbuf_select(batch, 0, i);
    assert_int_equal(devbuf_leading_dimension(item.layout), lds[i]);
    assert_values(devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, item.data,
                              devbuf_column_major(DEVBUF_F32, 2, 2, lds[i])),
                  4 * i, 4 * i + 1, 4 * i + 2, 4 * i + 3);
  }
}
