/* The layouts of scales. */
#include "scaled_test.h"

typedef struct swizzle_case {
  const char *name;
  devbuf_layout (*make)(devbuf_type, int64_t, int64_t);
  int64_t (*position)(int64_t, int64_t, int64_t);
  int64_t m, n, capacity;
} swizzle_case;

#define OF_CUBLASLT devbuf_cublaslt_swizzled, cublaslt_position
#define OF_HIPBLASLT devbuf_hipblaslt_swizzled, hipblaslt_position

static const swizzle_case swizzles[] = {
    {"cublaslt_tiles_hold_40_by_5", OF_CUBLASLT, 40, 5, 1024},
    {"cublaslt_tiles_hold_one_scale", OF_CUBLASLT, 1, 1, 512},
    {"cublaslt_tiles_hold_whole_tiles", OF_CUBLASLT, 256, 8, 2048},
    {"cublaslt_tiles_hold_161_by_10", OF_CUBLASLT, 161, 10, 3072},
    {"hipblaslt_tiles_hold_40_by_5", OF_HIPBLASLT, 40, 5, 512},
    {"hipblaslt_tiles_hold_one_scale", OF_HIPBLASLT, 1, 1, 256},
    {"hipblaslt_tiles_hold_whole_tiles", OF_HIPBLASLT, 64, 16, 1024},
    {"hipblaslt_tiles_hold_83_by_19", OF_HIPBLASLT, 83, 19, 2304},
};

/* Stores a byte as a kernel would. */
static void store_byte(const devbuf_buffer *buffer, int64_t offset, uint8_t value) {
  const devbuf_layout one = devbuf_flat(DEVBUF_U8, 1);
  char *address = (char *)devbuf_data(buffer) + offset;
  assert_ok(devbuf_copy(devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, address, one),
                        devbuf_wrap_host(&value, one)));
}

TEST_EACH(row, swizzles) {
  const devbuf_layout item = row->make(DEVBUF_U8, row->m, row->n);
  const devbuf_layout layout = devbuf_batch(item, DEVBUF_PACKED, 2);
  assert_int_equal(devbuf_capacity(item), row->capacity);
  devbuf_buffer *scales = make("scales", layout, devbuf_integer(1, 255));
  const double *logical = values_of(devbuf_view_of(scales));
  uint8_t *expected = scratch(2 * row->capacity, 1);
  for (int64_t i = 0; i < 2 * row->m; i++)
    for (int64_t j = 0; j < row->n; j++)
      expected[i / row->m * row->capacity + row->position(i % row->m, j, row->n)] =
          (uint8_t)logical[i * row->n + j];
  assert_memory_equal(bytes_of(scales), expected, (size_t)(2 * row->capacity));

  /* Every byte that holds no scale is watched, and just once. */
  const devbuf_view bytes = devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, devbuf_data(scales),
                                        devbuf_flat(DEVBUF_U8, 2 * row->capacity));
  assert_ok(devbuf_fill(bytes, devbuf_constant(7), NULL));
  devbuf_damage_report damage;
  const int64_t unused = 2 * (row->capacity - row->m * row->n);
  assert_int_equal(devbuf_check(device, &damage), unused ? DEVBUF_DAMAGED : DEVBUF_OK);
  if (unused) assert_int_equal(damage.listed[0].bytes, unused);
}

TEST(a_write_to_the_padding_of_a_tile_has_its_coordinates) {
  devbuf_buffer *scales = make_blank(devbuf_cublaslt_swizzled(DEVBUF_UE8M0, 40, 5));
  store_byte(scales, cublaslt_position(41, 6, 5), 0);
  assert_intact();
  store_byte(scales, cublaslt_position(41, 6, 5), 127);
  assert_refused(devbuf_check(device, NULL), DEVBUF_DAMAGED, "padding");
  assert_contains(devbuf_error(), "coordinates (41, 6)");
}

TEST(views_of_swizzled_scales_keep_their_elements) {
  const devbuf_pattern codes = devbuf_integer(0, 255);
  const devbuf_view plain =
      fixed_view(devbuf_batch(packed_rows(DEVBUF_U8, 150, 11), DEVBUF_PACKED, 3), codes);
  FOR_EACH(devbuf_layout, item, devbuf_cublaslt_swizzled(DEVBUF_U8, 150, 11),
           devbuf_hipblaslt_swizzled(DEVBUF_U8, 150, 11)) {
    devbuf_view of[2] = {plain, fixed_view(devbuf_batch(item, DEVBUF_PACKED, 3), codes)};
    assert_matches(of[1], of[0], devbuf_equal_bits());
    for (int k = 0; k < 2; k++) of[k] = devbuf_transpose(devbuf_slice(of[k], 1, 37, 100, 1));
    assert_matches(twin_of(of[1]), of[0], devbuf_equal_bits());
    for (int k = 0; k < 2; k++) of[k] = devbuf_select(devbuf_select(of[k], 0, 2), 0, 6);
    assert_matches(of[1], of[0], devbuf_equal_bits());
    for (int k = 0; k < 2; k++)
      of[k] = devbuf_broadcast(devbuf_slice(of[k], 0, 99, 1, 1), 2, AT(2, 40));
    assert_matches(of[1], of[0], devbuf_equal_bits());
  }
}

TEST(swizzled_scales_refuse_what_needs_even_strides) {
  const devbuf_view scales = blank_view(devbuf_cublaslt_swizzled(DEVBUF_UE8M0, 128, 4));
  assert_refused(devbuf_validate(devbuf_reshape(scales, 1, AT(512)).layout), DEVBUF_INVALID,
                 "needs a copy");
  assert_refused(devbuf_validate(devbuf_slice(scales, 0, 0, 4, 2).layout), DEVBUF_INVALID,
                 "not evenly strided");
  assert_refused(devbuf_validate(devbuf_hipblaslt_swizzled(DEVBUF_CF32, 4, 4)), DEVBUF_INVALID,
                 "real elements");
  assert_refused(devbuf_validate(devbuf_cublaslt_swizzled(DEVBUF_UE8M0, INT64_MAX, INT64_MAX)),
                 DEVBUF_INVALID, "overflow");
}

static void assert_scales(devbuf_layout values, devbuf_scaling scaling, int64_t m, int64_t n,
                          int64_t down, int64_t across) {
  const devbuf_layout scales = devbuf_scale_layout(values, scaling);
  assert_ok(devbuf_validate(scales));
  assert_int_equal(scales.extent[0], m);
  assert_int_equal(scales.extent[1], n);
  assert_int_equal(scales.stride[0], down);
  assert_int_equal(scales.stride[1], across);
}

TEST(ragged_blocks_have_a_scale_and_vendors_their_orders) {
  const devbuf_layout rows = packed_rows(DEVBUF_E4M3, 200, 136);
  const devbuf_layout columns = devbuf_column_major(DEVBUF_E4M3, 136, 300, 144);
  assert_scales(rows, devbuf_mx(ROW_MAJOR), 200, 5, 5, 1);
  assert_scales(rows, devbuf_nvfp4(COLUMN_MAJOR), 200, 9, 1, 200);
  assert_scales(rows, devbuf_per_row(), 200, 1, 1, 1);
  assert_scales(rows, devbuf_per_column(), 1, 136, 136, 1);
  assert_int_equal(devbuf_scale_layout(rows, devbuf_per_tensor()).rank, 0);

  assert_scales(rows, devbuf_per_block(1, 128, CUBLASLT), 200, 2, 1, 200);
  assert_scales(columns, devbuf_per_block(128, 1, CUBLASLT), 2, 300, 300, 1);
  assert_scales(rows, devbuf_per_block(128, 128, CUBLASLT), 2, 2, 4, 1);
  assert_scales(columns, devbuf_per_block(128, 128, CUBLASLT), 2, 3, 1, 4);
  assert_scales(rows, devbuf_mx(CUBLASLT), 200, 5, 1024, 512);
  assert_scales(columns, (devbuf_scaling){{32, 1}, DEVBUF_UE8M0, HIPBLASLT}, 5, 300, 256, 256);
  assert_refused(devbuf_validate(devbuf_scale_layout(rows, devbuf_per_block(1, 128, HIPBLASLT))),
                 DEVBUF_INVALID, "8-bit scales");
}
