/* Tensors that need more than one pass of a capped grid, and indices beyond 32 bits. */
#include "runner.h"

static void assert_one_mismatch(devbuf_view got, devbuf_view want, const int64_t *at) {
  const devbuf_report report = compare(got, want, devbuf_equal_values());
  assert_int_equal(report.elements, devbuf_count(got.layout));
  assert_int_equal(report.mismatches, 1);
  assert_memory_equal(report.first[0].at, at, sizeof report.first[0].at);
  assert_memory_equal(report.worst.at, at, sizeof report.worst.at);
}

TEST(huge_fills_copies_and_comparisons_agree_with_the_cpu_on_every_path) {
  const struct {
    devbuf_layout layout;
    devbuf_pattern pattern;
  } cases[] = {
      {devbuf_strided(DEVBUF_F16, 3, AT(3, 2048, 4096), NULL), devbuf_uniform(-1, 1)},
      {devbuf_strided(DEVBUF_F32, 3, AT(3, 2047, 2049), NULL), devbuf_normal(0, 1)},
      {devbuf_strided_batch(DEVBUF_BF16, 2048, 2048, 2056, DEVBUF_PACKED, 3), devbuf_normal(0, 1)},
      {devbuf_strided_batch(DEVBUF_F32, 4096, 2764, 4096, DEVBUF_PACKED, 3), devbuf_uniform(-1, 1)},
      {devbuf_strided_batch(DEVBUF_E4M3, 2001, 1999, 2003, DEVBUF_PACKED, 3),
       devbuf_uniform(-1, 1)},
      {devbuf_strided_batch(DEVBUF_F16, 1001, 777, 1003, DEVBUF_PACKED, 3), devbuf_uniform(-1, 1)},
      {devbuf_strided_batch(DEVBUF_F32, 128, 100, 129, DEVBUF_PACKED, 1500), devbuf_uniform(-1, 1)},
      {devbuf_strided_batch(DEVBUF_F64, 501, 333, 503, DEVBUF_PACKED, 3), devbuf_normal(0, 1)},
      {devbuf_strided_batch(DEVBUF_F32, 3, 3, 3, 10, 1000000), devbuf_integer(-3, 3)},
      {devbuf_batch(devbuf_row_interleaved(DEVBUF_S4, 999, 999, 4, DEVBUF_PACKED), DEVBUF_PACKED,
                    3),
       devbuf_integer(-3, 3)},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    const devbuf_layout *layout = &cases[i].layout;
    const devbuf_layout dense = devbuf_strided(layout->type, 3, layout->extent, NULL);
    const devbuf_view view = fixed_view(*layout, cases[i].pattern);
    const devbuf_buffer *want = make_on(
        cpu_handle(), dense, (devbuf_options){.fill = cases[i].pattern, .rng = &(devbuf_rng){1}});
    const devbuf_buffer *copy = make_with(dense, (devbuf_options){.fill = devbuf_constant(0)});
    assert_ok(devbuf_copy(devbuf_view_of(copy), view));
    assert_int_equal(memcmp(bytes_of(copy), devbuf_data(want), (size_t)devbuf_bytes(want) - 1), 0);
    assert_same_bits(view, devbuf_view_of(want));

    const int64_t *last = AT(layout->extent[0] - 1, layout->extent[1] - 1, layout->extent[2] - 2);
    assert_ok(devbuf_set(view, last, &(double){7}));
    assert_one_mismatch(view, fixed_view(*layout, cases[i].pattern), last);
    assert_one_mismatch(view, devbuf_view_of(copy), last);
    assert_one_mismatch(view, devbuf_wrap_host(devbuf_data(want), dense), last);
    release_all();
  }
}

/* Large enough for a GPU to stage it in several chunks, each way. */
TEST(large_copies_between_host_and_device_convert_and_transpose) {
  const int64_t m = 1501, n = 1003;
  const devbuf_layout layouts[] = {devbuf_column_major(DEVBUF_F16, m, n, m + 2),
                                   devbuf_row_major(DEVBUF_F32, m, n, n),
                                   devbuf_row_major(DEVBUF_S4, m, n, n + 2)};
  const devbuf_view host = devbuf_wrap_host(scratch(m * n, sizeof(float)), layouts[1]);
  assert_ok(devbuf_fill(host, devbuf_integer(-8, 7), &(devbuf_rng){1}));
  for (int i = 0; i < COUNT(layouts); i++) {
    note("layout %d", i);
    const devbuf_view view = devbuf_view_of(make_blank(layouts[i]));
    const devbuf_view back = devbuf_wrap_host(scratch(m * n, sizeof(float)), layouts[1]);
    assert_ok(devbuf_copy(view, host));
    assert_ok(devbuf_copy(back, view));
    assert_int_equal(memcmp(back.data, host.data, (size_t)(m * n) * sizeof(float)), 0);
    assert_ok(
        devbuf_set(view, AT(m - 2, 7), &(double){((float *)host.data)[(m - 2) * n + 7] == 0}));
    assert_one_mismatch(view, host, AT(m - 2, 7));
  }
}

/* Its dense matrix has 10^12 entries, so this ends only if the work follows what is stored. */
TEST(a_long_narrow_band_costs_only_its_diagonals) {
  const int64_t n = 1000000;
  const devbuf_layout band = devbuf_band_storage(DEVBUF_F32, n, n, 1, 2, 5);
  const devbuf_view view = fixed_view(band, devbuf_uniform(-1, 1));
  const devbuf_view want = devbuf_view_of(
      make_on(cpu_handle(), band,
              (devbuf_options){.fill = devbuf_uniform(-1, 1), .rng = &(devbuf_rng){1}}));
  assert_same_bits(view, want);

  const devbuf_view copy = blank_view(band);
  assert_ok(devbuf_copy(copy, view));
  assert_ok(devbuf_set(copy, AT(n - 3, n - 1), &(double){7}));
  const devbuf_report report = compare(copy, view, devbuf_equal_values());
  assert_int_equal(report.elements, 4 * n - 4);
  assert_int_equal(report.mismatches, 1);
  assert_int_equal(report.first[0].index, (n - 3) * n + n - 1);
}

static void need_free_bytes(int64_t bytes) {
  if (usage_of(device).free < bytes) skip();
}

TEST(huge_indices_reach_past_31_bits) {
  const int64_t last = INT64_C(1) << 31;
  need_free_bytes(last + last / 4);
  const devbuf_view got = fixed_view(devbuf_flat(DEVBUF_U8, last + 1), devbuf_constant(1));
  const devbuf_view one = fixed_view(devbuf_flat(DEVBUF_U8, 1), devbuf_constant(1));
  assert_ok(devbuf_set(got, AT(last), &(double){2}));
  assert_one_mismatch(got, devbuf_broadcast(one, 1, AT(last + 1)), AT(last));

  assert_ok(devbuf_fill(got, devbuf_random_bits(), &(devbuf_rng){1}));
  const devbuf_view tail =
      devbuf_view_of(make_on(cpu_handle(), devbuf_flat(DEVBUF_U8, 100), (devbuf_options){0}));
  assert_ok(devbuf_fill_shard(tail, &(devbuf_shard){{last + 1}, {last - 99}}, devbuf_random_bits(),
                              &(devbuf_rng){1}));
  assert_values_are(devbuf_slice(got, 0, last - 99, 100, 1), values_of(tail), 100);
}

TEST(huge_offsets_that_wrap_at_32_bits_leave_an_element_never_written) {
  const int64_t ld = INT64_C(1) << 31;
  need_free_bytes(2 * ld + ld / 2);
  /* Without the padding after the last column, which would double the memory. */
  const devbuf_view got =
      devbuf_view_of(make_blank(devbuf_strided(DEVBUF_F16, 2, AT(1, 2), AT(1, ld))));
  for (int64_t column = 0; column < 2; column++) {
    char *wrapped = (char *)got.data + (uint32_t)(column * ld * 2);
    assert_ok(
        devbuf_fill(devbuf_wrap(device, DEVBUF_DEVICE_MEMORY, wrapped, devbuf_flat(DEVBUF_F16, 1)),
                    devbuf_constant(1), NULL));
  }
  const devbuf_view want = fixed_view(devbuf_row_major(DEVBUF_F16, 1, 2, 2), devbuf_constant(1));
  assert_one_mismatch(got, want, AT(0, 1));
  assert_int_equal(compare(got, want, devbuf_equal_values()).never_written, 1);
}

/* A shard reaches any index without the memory for the whole. */
TEST(indices_beyond_32_bits_give_the_same_bits_as_on_the_cpu) {
  const int64_t far = INT64_C(1) << 36;
  const devbuf_layout layouts[] = {devbuf_row_major(DEVBUF_F16, 64, 128, 128),
                                   devbuf_column_major(DEVBUF_F32, 64, 128, 64),
                                   devbuf_column_major(DEVBUF_F64, 65, 67, 69)};
  const devbuf_shard shard = {{128, far + 256}, {32, far}}, near = {{128, far + 256}, {32, 0}};
  for (int i = 0; i < COUNT(layouts); i++) {
    note("layout %d", i);
    const devbuf_view got = devbuf_view_of(make_blank(layouts[i]));
    const devbuf_view want = devbuf_view_of(make_on(cpu_handle(), layouts[i], (devbuf_options){0}));
    assert_ok(devbuf_fill_shard(got, &shard, devbuf_uniform(1, 2), &(devbuf_rng){1}));
    assert_ok(devbuf_fill_shard(want, &shard, devbuf_uniform(1, 2), &(devbuf_rng){1}));
    assert_values_are(got, values_of(want), devbuf_count(layouts[i]));

    devbuf_digest digests[2];
    assert_ok(devbuf_digest_shard(got, &shard, &digests[0]));
    assert_ok(devbuf_digest_shard(want, &shard, &digests[1]));
    assert_memory_equal(&digests[0], &digests[1], sizeof *digests);

    assert_ok(devbuf_fill_shard(got, &near, devbuf_uniform(1, 2), &(devbuf_rng){1}));
    devbuf_report report;
    assert_ok(devbuf_compare_shard(got, want, &shard, devbuf_equal_values(), &report));
    assert_true(report.mismatches > report.elements * 99 / 100);
    assert_between(report.first[0].index, 32 * (far + 256) + far, 33 * (far + 256));
  }
}
