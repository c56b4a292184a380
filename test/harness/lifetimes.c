/* Views, buffers and tables that are no longer, or never were, what they claim. */
#include "harness.h"

#include <devbuf/gemm.h>

#include <stdio.h>

static devbuf_layout square(void) {
  return devbuf_row_major(DEVBUF_F32, 8, 8, 8);
}

/* No call that reads or writes it goes ahead. */
static void assert_unusable(devbuf_view bad, const char *words) {
  const devbuf_layout layout = devbuf_strided(DEVBUF_F32, bad.layout.rank, bad.layout.extent, NULL);
  const devbuf_view good = make_view(layout, devbuf_uniform(1, 2)), other = twin_of(good);
  devbuf_report report;
  devbuf_buffer *clone;
  assert_refused(devbuf_compare(good, bad, devbuf_equal_values(), &report), DEVBUF_INVALID, words);
  const devbuf_status statuses[] = {
      devbuf_compare(bad, good, devbuf_equal_values(), &report),
      devbuf_compare(good, other, devbuf_within_bound(bad), &report),
      devbuf_copy(good, bad),
      devbuf_copy(bad, good),
      devbuf_fill(bad, devbuf_constant(1), NULL),
      devbuf_get(bad, AT(1), &(double){0}),
      devbuf_set(bad, AT(1), &(double){0}),
      devbuf_digest_of(bad, &(devbuf_digest){{0}}),
      devbuf_clone(device, bad, NULL, &clone),
      devbuf_gemm_check(&(devbuf_gemm){1, 0, bad, other, .d = good}, &report),
      devbuf_gemm_check(&(devbuf_gemm){1, 0, good, other, .d = bad}, &report),
      devbuf_gemm_reference(&(devbuf_gemm){1, 0, good, other}, bad, NULL),
      devbuf_gemm_fill_exact(&(devbuf_gemm){1, 0, other, bad, .d = good}, scene_rng()),
  };
  for (int i = 0; i < COUNT(statuses); i++)
    if (statuses[i] != DEVBUF_INVALID)
      fail_msg("call %d gives %s", i, devbuf_status_name(statuses[i]));
}

TEST(a_view_of_a_freed_buffer_is_refused) {
  FOR_EACH(devbuf_memory, memory, EVERY_MEMORY) {
    note("memory %d", memory);
    const devbuf_options options = {.memory = memory, .fill = devbuf_uniform(1, 2)};
    devbuf_buffer *reference = make_with(square(), options);
    const devbuf_view stale = devbuf_view_of(reference), turned = devbuf_transpose(stale);
    devbuf_free(reference);
    const devbuf_view successor = devbuf_view_of(make_with(square(), options));
    assert_unusable(stale, "freed");
    assert_unusable(turned, "freed");
    assert_unusable(block_of(stale, 2, 4, 2, 4), "freed");
    assert_int_equal(devbuf_blas_pointer(stale, &(void *){0}), DEVBUF_INVALID);
    assert_matches(twin_of(successor), successor, devbuf_equal_bits());
  }
}

TEST(a_view_stays_refused_however_many_buffers_follow) {
  devbuf_buffer *x =
      make_with(devbuf_batch(square(), 64, 3), (devbuf_options){.pointer_table = true});
  const devbuf_view batch = devbuf_view_of(x), item = devbuf_select(batch, 0, 1);
  devbuf_free(x);
  for (int i = 0; i < 300; i++) devbuf_free(make_blank(square()));
  assert_ok(devbuf_trim(device));
  assert_unusable(batch, "freed");
  assert_unusable(item, "freed");
  assert_int_equal(devbuf_digest_of(devbuf_select(batch, 0, 2), &(devbuf_digest){{0}}),
                   DEVBUF_INVALID);
}

TEST(a_view_from_before_a_move_is_refused) {
  devbuf_buffer *x = make("x", square(), devbuf_constant(1));
  const devbuf_view before = devbuf_view_of(x);
  assert_ok(devbuf_realloc(x, devbuf_flat(DEVBUF_F32, 100000)));
  assert_unusable(before, "moved");
  assert_ok(devbuf_fill(devbuf_view_of(x), devbuf_constant(1), NULL));
}

TEST(a_view_that_outlives_its_handle_is_refused) {
  devbuf_device *handle = open_test_device();
  const devbuf_view view = devbuf_view_of(make_on(handle, square(), (devbuf_options){0}));
  assert_int_equal(devbuf_close(handle), DEVBUF_INVALID);
  assert_unusable(view, "freed");
}

TEST(a_null_entry_of_a_host_table_is_refused) {
  FOR_EACH(devbuf_memory, memory, DEVBUF_HOST_MEMORY, DEVBUF_PINNED_MEMORY) {
    note("memory %d", memory);
    const devbuf_options options = {.memory = memory, .fill = devbuf_constant(1)};
    void **table = devbuf_data(make_with(devbuf_flat(DEVBUF_U64, 3), options));
    for (int i = 0; i < 3; i++) table[i] = devbuf_data(make_with(square(), options));
    const devbuf_view batch =
        devbuf_wrap_table(memory == DEVBUF_HOST_MEMORY ? NULL : device, memory, table, 3, square());
    assert_matches(batch, make_view(devbuf_batch(square(), 64, 3), devbuf_constant(1)),
                   devbuf_equal_bits());
    table[1] = NULL;
    assert_unusable(batch, "NULL");
    assert_ok(devbuf_fill(devbuf_slice(batch, 0, 0, 2, 2), devbuf_constant(2), NULL));
  }
}

TEST(a_second_free_is_reported_once_and_frees_nothing_else) {
  devbuf_buffer *x = make("twice", square(), devbuf_constant(1));
  devbuf_free(x);
  const devbuf_view successor = make_view(square(), devbuf_constant(2));
  devbuf_free(x);
  assert_refused(devbuf_check(device, NULL), DEVBUF_INVALID, "twice");
  assert_intact();
  assert_matches(successor, make_view(square(), devbuf_constant(2)), devbuf_equal_bits());
}

TEST(closing_reports_a_second_free) {
  FOR_EACH(int, frees, 1, 2) {
    devbuf_device *handle = open_test_device();
    devbuf_buffer *x = make_on(handle, square(), (devbuf_options){0});
    for (int i = 0; i < frees; i++) devbuf_free(x);
    assert_intact();
    assert_int_equal(devbuf_close(handle), frees == 1 ? DEVBUF_OK : DEVBUF_INVALID);
  }
}

TEST(a_free_after_closing_does_nothing) {
  devbuf_device *handle = open_test_device();
  devbuf_buffer *x = make_on(handle, square(), (devbuf_options){0});
  assert_int_equal(devbuf_close(handle), DEVBUF_INVALID);
  const devbuf_view successor = devbuf_view_of(
      make_on(second_handle(), square(), (devbuf_options){.fill = devbuf_constant(2)}));
  devbuf_free(x);
  devbuf_free(x);
  assert_matches(successor, make_view(square(), devbuf_constant(2)), devbuf_equal_bits());
}

TEST(calls_on_a_freed_buffer_are_errors) {
  devbuf_buffer *x = make_blank(square());
  devbuf_free(x);
  devbuf_buffer *live = make_blank(square());
  float value = 0;
  const devbuf_status statuses[] = {devbuf_resize(x, square()),
                                    devbuf_realloc(x, square()),
                                    devbuf_set_name(x, "x"),
                                    devbuf_freeze(x),
                                    devbuf_thaw(x),
                                    devbuf_upload(x, 0, &value, 4),
                                    devbuf_download(&value, x, 0, 4),
                                    devbuf_copy_bytes(x, 0, live, 0, 4),
                                    devbuf_copy_bytes(live, 0, x, 0, 4),
                                    devbuf_fill(devbuf_view_of(x), devbuf_constant(1), NULL)};
  for (int i = 0; i < COUNT(statuses); i++) {
    note("call %d", i);
    assert_int_equal(statuses[i], DEVBUF_INVALID);
  }
  assert_null(devbuf_data(x));
  assert_null(devbuf_pointer_table(x));
}

/* ---- Stores far from a buffer in host memory ---- */

/* Zeroes floats from one end of the buffer on, as far as $FLOATS says; backward if it is negative.
 */
TEST(child_runs_far_past_a_buffer) {
  const char *floats = getenv("FLOATS");
  const long count = floats ? strtol(floats, NULL, 10) : 0;
  const devbuf_options host = {.memory = on_gpu() ? DEVBUF_HOST_MEMORY : DEVBUF_DEVICE_MEMORY};
  make_with(square(), host);
  volatile float *y = devbuf_data(make_with(square(), host));
  make_with(square(), host);
  puts("storing");
  fflush(stdout);
  for (long i = 0; i < labs(count); i++) y[count > 0 ? 64 + i : -1 - i] = 0;
  puts("stored");
  fflush(stdout);
  assert_int_equal(devbuf_check(device, NULL), count ? DEVBUF_DAMAGED : DEVBUF_OK);
}

TEST(fault_or_damage_follows_a_long_overrun) {
  static child run;
  FOR_EACH(long, floats, 0, 12288, -12288, 1000000) {
    run_child(&run, "FLOATS=%ld \"$self\" child_runs_far_past_a_buffer", floats);
    assert_contains(run.output, "storing");
    const bool faulted_at_the_store = floats && !strstr(run.output, "stored");
    if (run.status != 0 && !faulted_at_the_store) fail_msg("%ld floats:\n%s", floats, run.output);
  }
}

static long mapping_limit(void) {
  char text[32] = "";
  FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
  if (file && !fgets(text, sizeof text, file)) text[0] = '\0';
  if (file) fclose(file);
  return strtol(text, NULL, 10);
}

/* Gives the status of the first allocation that fails. */
static devbuf_status allocate_many(long count, devbuf_guard_page page) {
  const devbuf_options options = {.guard_bytes = 16, .guard_page = page};
  devbuf_status status = DEVBUF_OK;
  for (long i = 0; i < count && !status; i++) {
    devbuf_buffer *x;
    status = devbuf_alloc_with(device, devbuf_flat(DEVBUF_U8, 1), &options, &x);
  }
  return status;
}

TEST(huge_count_of_guard_pages_names_the_limit_on_mappings) {
  const long limit = mapping_limit();
  if (on_gpu() || limit < 1 || limit > 300000) skip();
  assert_refused(allocate_many(limit, DEVBUF_PAGE_AFTER), DEVBUF_OUT_OF_MEMORY, "max_map_count");
}

TEST(huge_count_of_plain_buffers_is_not_limited_by_mappings) {
  if (on_gpu()) skip();
  assert_ok(allocate_many(70000, DEVBUF_PAGE_NONE));
}
