/* Layouts: sizes, limits, and where BLAS and CUTLASS expect each element. */
#include "runner.h"

#define F32 DEVBUF_F32

/* The buffer's memory, from its lowest address. */
static const float *memory_of(const devbuf_buffer *buffer) {
  return (const float *)bytes_of(buffer);
}

TEST(each_constructor_spans_what_its_peer_allocates) {
  const struct {
    devbuf_layout layout;
    int64_t count, capacity;
  } cases[] = {
      {devbuf_flat(F32, 7), 7, 7},
      {devbuf_strided(F32, 0, NULL, NULL), 1, 1},
      {devbuf_row_major(F32, 3, 4, 6), 12, 18},
      {devbuf_column_major(F32, 3, 4, 6), 12, 24},
      {devbuf_column_major(F32, 3, 4, DEVBUF_PACKED), 12, 12},
      {devbuf_strided_batch(F32, 3, 4, 4, 20, 3), 36, 56},
      {devbuf_strided_batch(F32, 3, 4, 4, -20, 3), 36, 56},
      {devbuf_strided_batch(F32, 3, 4, 4, 0, 3), 36, 16},
      {devbuf_strided_batch(F32, 3, 4, 4, DEVBUF_PACKED, 3), 36, 48},
      {devbuf_row_interleaved(F32, 5, 3, 4, DEVBUF_PACKED), 15, 24},
      {devbuf_column_interleaved(F32, 3, 5, 4, 16), 15, 32},
      {devbuf_band_storage(F32, 5, 5, 1, 2, 6), 25, 30},
      {devbuf_packed_storage(F32, 5, DEVBUF_LOWER), 25, 15},
      {devbuf_ncxhwx(F32, 1, 2, 2, 3, 32), 12, 128},
      {devbuf_cxrskx(F32, 3, 2, 2, 33, 32), 396, 768},
      {devbuf_packed_like(devbuf_strided_batch(F32, 3, 4, 9, -50, 3), F32), 36, 36},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    assert_int_equal(devbuf_count(cases[i].layout), cases[i].count);
    assert_int_equal(devbuf_capacity(cases[i].layout), cases[i].capacity);
    assert_int_equal(devbuf_capacity_bytes(cases[i].layout), 4 * cases[i].capacity);
    assert_int_equal(devbuf_bytes(make_blank(cases[i].layout)), 4 * cases[i].capacity);
  }
  assert_int_equal(devbuf_capacity_bytes(devbuf_flat(DEVBUF_E3M2, 7)), 6);
}

TEST(images_have_the_strides_that_their_names_say) {
  const struct {
    devbuf_layout layout;
    int64_t stride[5];
  } cases[] = {
      {devbuf_nhwc(F32, 2, 3, 5, 7), {105, 35, 7, 1}},
      {devbuf_nchw(F32, 2, 3, 5, 7), {105, 5, 1, 15}},
      {devbuf_ndhwc(F32, 2, 11, 3, 5, 7), {1155, 105, 35, 7, 1}},
      {devbuf_ncdhw(F32, 2, 11, 3, 5, 7), {1155, 15, 5, 1, 165}},
      {devbuf_packed_like(devbuf_strided_batch(F32, 3, 4, 9, 50, 2), DEVBUF_F16), {12, 1, 3}},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    assert_memory_equal(cases[i].layout.stride, cases[i].stride, sizeof cases[i].stride);
  }
}

TEST(the_leading_dimension_is_what_blas_takes) {
  assert_int_equal(devbuf_leading_dimension(devbuf_row_major(F32, 3, 4, 6)), 6);
  assert_int_equal(devbuf_leading_dimension(devbuf_column_major(F32, 3, 4, DEVBUF_PACKED)), 3);
  assert_int_equal(devbuf_leading_dimension(devbuf_column_major(F32, 1, 4, 1)), 1);
  assert_int_equal(devbuf_leading_dimension(devbuf_column_major(F32, 4, 1, 7)), 7);
  assert_int_equal(devbuf_leading_dimension(devbuf_strided_batch(F32, 3, 4, 5, 99, 2)), 5);
  assert_int_equal(devbuf_leading_dimension(devbuf_band_storage(F32, 5, 5, 1, 2, 6)), 6);
  assert_int_equal(devbuf_leading_dimension(devbuf_row_interleaved(F32, 5, 3, 4, 20)), 20);
  assert_int_equal(devbuf_leading_dimension(devbuf_vector(F32, 3, -2)), -2);
  assert_int_equal(devbuf_leading_dimension(devbuf_batch(devbuf_vector(F32, 3, -2), 10, 4)), -2);
}

TEST(a_bad_layout_is_refused_with_its_cause) {
  const int64_t big = INT64_C(1) << 32;
  const struct {
    devbuf_layout layout;
    const char *words[2];
  } cases[] = {
      {devbuf_strided_batch(F32, 4, big, big, 0, 1), {"overflow"}},
      {devbuf_strided_batch(F32, 5, 4, 4, 16, 1), {"5", "4"}},
      {devbuf_row_major(F32, 2, 9, 8), {"9", "8"}},
      {devbuf_flat(F32, -3), {"-3"}},
      {devbuf_flat(DEVBUF_F64, INT64_MAX / 4), {"overflow"}},
      {devbuf_flat(DEVBUF_NO_TYPE, 1), {"type"}},
      {devbuf_flat((devbuf_type)999, 1), {"type"}},
      {devbuf_vector(F32, 3, INT64_MAX), {"overflow"}},
      {devbuf_batch(devbuf_flat(F32, 4), INT64_MAX / 2, 4), {"overflow"}},
      {devbuf_batch(devbuf_flat(F32, 4), 4, -7), {"-7"}},
      {devbuf_batch(devbuf_row_major(F32, 2, 9, 8), 100, 2), {"9", "8"}},
      {devbuf_batch(devbuf_strided(F32, 8, AT(1, 1, 1, 1, 1, 1, 1, 1), NULL), 1, 1), {"8"}},
      {devbuf_strided(F32, 9, (const int64_t[9]){0}, NULL), {"9"}},
      {devbuf_strided(F32, 3, AT(big, big, big), AT(0)), {"overflow"}},
      {devbuf_nchw(F32, big, big, 2, 2), {"overflow"}},
      {devbuf_ncxhwx(F32, 1, 2, 2, 3, 0), {"0"}},
      {devbuf_row_interleaved(F32, 4, 3, 4, 11), {"11"}},
      {devbuf_band_storage(F32, 5, 5, 1, 2, 3), {"3"}},
      {devbuf_band_storage(F32, 5, 5, -1, 2, 9), {"-1"}},
      {devbuf_packed_storage(F32, 5, DEVBUF_FULL), {""}},
      {devbuf_packed_storage(F32, 4 * big, DEVBUF_UPPER), {"overflow"}},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    devbuf_buffer *buffer = NULL;
    assert_refused(devbuf_alloc(device, cases[i].layout, &buffer), DEVBUF_INVALID,
                   cases[i].words[0]);
    if (cases[i].words[1]) assert_contains(devbuf_error(), cases[i].words[1]);
    assert_null(buffer);
    assert_int_equal(devbuf_validate(cases[i].layout), DEVBUF_INVALID);
    assert_int_equal(devbuf_count(cases[i].layout), -1);
    assert_int_equal(devbuf_capacity_bytes(cases[i].layout), -1);
  }
}

TEST(every_operation_accepts_an_empty_buffer) {
  static const int64_t shapes[][3] = {{0, 4, 4}, {3, 0, 4}, {3, 4, 0}};
  for (int i = 0; i < COUNT(shapes); i++) {
    note("shape %d", i);
    const devbuf_layout layout =
        devbuf_strided_batch(F32, shapes[i][1], shapes[i][2], 4, 16, shapes[i][0]);
    devbuf_buffer *a = make_blank(layout), *clone;
    const devbuf_view view = devbuf_view_of(a), other = blank_view(layout);
    devbuf_rng rng = {.seed = 1};
    assert_ok(devbuf_fill(view, devbuf_normal(0, 1), &rng));
    assert_int_equal(rng.fills, 1);
    assert_ok(devbuf_copy(other, view));
    assert_ok(devbuf_copy(devbuf_wrap_host(NULL, layout), view));
    const devbuf_report report = compare(other, view, devbuf_equal_values());
    assert_int_equal(report.verdict, DEVBUF_PASS);
    assert_int_equal(report.elements, 0);
    assert_ok(devbuf_digest_of(view, &(devbuf_digest){{0}}));
    assert_ok(devbuf_clone(device, view, NULL, &clone));
    devbuf_free(clone);
    assert_ok(devbuf_resize(a, layout));
  }
}

TEST(a_broadcast_at_a_negative_stride_puts_item_0_last) {
  const devbuf_view matrix = fixed_view(devbuf_column_major(F32, 4, 4, 4), devbuf_sequence(1, 1));
  const devbuf_buffer *batch = make_blank(devbuf_strided_batch(F32, 4, 4, 4, -16, 3));
  const devbuf_view view = devbuf_view_of(batch);
  assert_ok(devbuf_copy(view, matrix));
  assert_int_equal(devbuf_bytes(batch), 48 * sizeof(float));
  for (int item = 0; item < 3; item++) {
    assert_ok(devbuf_set(view, AT(item, 0, 0), &(double){-item}));
    assert_exactly(memory_of(batch)[32 - 16 * item], -item);
    assert_exactly(memory_of(batch)[32 - 16 * item + 1], 5);
    assert_exactly(memory_of(batch)[32 - 16 * item + 15], 16);
  }
}

TEST(items_may_interleave) {
  const devbuf_buffer *batch = make_blank(devbuf_strided_batch(F32, 4, 4, 12, 4, 3));
  assert_ok(devbuf_fill(devbuf_view_of(batch), devbuf_sequence(0, 1), NULL));
  const float *memory = memory_of(batch);
  for (int i = 0; i < 48; i++) {
    const int item = i / 16, row = i / 4 % 4, column = i % 4;
    assert_exactly(memory[item * 4 + row + column * 12], i);
  }
  assert_values(fixed_view(devbuf_strided_batch(F32, 1, 2, 2, 1, 2), devbuf_constant(3)), 3, 3, 3,
                3);
}

TEST(a_fill_at_stride_0_writes_the_values_of_item_0) {
  const devbuf_view batch =
      fixed_view(devbuf_strided_batch(F32, 4, 4, 4, 0, 3), devbuf_normal(0, 1));
  const double *want = values_of(fixed_view(devbuf_flat(F32, 16), devbuf_normal(0, 1)));
  for (int item = 0; item < 3; item++) assert_values_are(devbuf_select(batch, 0, item), want, 16);
}

TEST(a_view_whose_elements_overlap_can_be_read_but_not_written) {
  const devbuf_view data = fixed_view(devbuf_flat(F32, 4), devbuf_sequence(0, 1));
  const devbuf_view windows = devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, data.data,
                                          devbuf_strided(F32, 2, AT(3, 2), AT(1, 1)));
  assert_refused(devbuf_fill(windows, devbuf_constant(9), NULL), DEVBUF_INVALID, "overlap");
  assert_values(windows, 0, 1, 1, 2, 2, 3);
}

TEST(a_negative_increment_reads_from_the_far_end) {
  devbuf_buffer *x = make_blank(devbuf_vector(F32, 3, -2));
  const float host[] = {10, 11, 12, 13, 14};
  assert_ok(devbuf_upload(x, 0, host, sizeof host));
  assert_values(devbuf_view_of(x), 14, 12, 10);
  assert_values(devbuf_wrap_host(host + 4, devbuf_vector(F32, 3, -2)), 14, 12, 10);
}

TEST(the_blas_pointer_is_the_lowest_address_of_item_0) {
  const devbuf_buffer *batch = make_blank(devbuf_batch(devbuf_vector(F32, 3, -2), -10, 2));
  void *pointer;
  assert_ok(devbuf_blas_pointer(devbuf_view_of(batch), &pointer));
  assert_ptr_equal(pointer, (float *)devbuf_data(batch) - 4);

  const devbuf_buffer *band = make_blank(devbuf_band_storage(F32, 5, 5, 1, 2, 4));
  assert_ok(devbuf_blas_pointer(devbuf_view_of(band), &pointer));
  assert_ptr_equal(pointer, devbuf_data(band));
  assert_ok(devbuf_set(devbuf_view_of(band), AT(0, 0), &(double){7}));
  assert_exactly(memory_of(band)[2], 7);
}

TEST(nibbles_pack_low_first_and_leave_the_spare_one_alone) {
  devbuf_buffer *bytes = make_blank(devbuf_flat(DEVBUF_U8, 2));
  assert_ok(devbuf_upload(bytes, 0, "\xFF\xAF", 2));
  const devbuf_layout nibbles = devbuf_flat(DEVBUF_S4, 3);
  assert_int_equal(devbuf_capacity_bytes(nibbles), 2);
  assert_ok(devbuf_copy(devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, devbuf_data(bytes), nibbles),
                        devbuf_wrap_host((const int8_t[]){1, -2, 3}, devbuf_flat(DEVBUF_S8, 3))));
  assert_memory_equal(bytes_of(bytes), "\xE1\xA3", 2);
}

TEST(a_packed_item_may_start_inside_a_byte) {
  const devbuf_buffer *batch = make_with(devbuf_strided_batch(DEVBUF_S4, 3, 3, 3, DEVBUF_PACKED, 2),
                                         (devbuf_options){.fill = devbuf_constant(1)});
  const devbuf_view second = devbuf_select(devbuf_view_of(batch), 0, 1);
  assert_ok(devbuf_fill(second, devbuf_constant(2), NULL));
  assert_memory_equal(bytes_of(batch), "\x11\x11\x11\x11\x21\x22\x22\x22\x22", 9);
  void *pointer = NULL;
  assert_refused(devbuf_blas_pointer(second, &pointer), DEVBUF_INVALID, "byte");
  assert_null(pointer);
}
