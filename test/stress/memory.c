/* Long runs, exhausted memory and very large views. */
#include "runner.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define MIB (INT64_C(1) << 20)

static int64_t address_space(void) {
  char line[128];
  FILE *file = fopen("/proc/self/statm", "r");
  assert_non_null(file);
  assert_non_null(fgets(line, sizeof line, file));
  fclose(file);
  return strtoll(line, NULL, 10) * sysconf(_SC_PAGESIZE);
}

static void cycle(uint64_t *random, int count) {
  static const devbuf_type types[] = {DEVBUF_F16, DEVBUF_F32, DEVBUF_S8};
  for (int i = 0; i < count; i++) {
    const int64_t n = 1 + draw(random, INT64_C(2) << draw(random, i % 500 ? 12 : 21));
    const devbuf_layout layout = devbuf_flat(types[i % COUNT(types)], n);
    devbuf_rng first = devbuf_seed(i), second = first;
    devbuf_buffer *x, *y;
    assert_ok(devbuf_alloc_filled(device, layout, devbuf_integer(1, 9), &first, &x));
    assert_ok(devbuf_alloc(device, layout, &y));
    assert_ok(devbuf_fill(devbuf_view_of(y), devbuf_integer(1, 9), &second));
    assert_int_equal(compare(devbuf_view_of(y), devbuf_view_of(x), devbuf_equal_values()).verdict,
                     DEVBUF_PASS);
    devbuf_free(x);
    devbuf_free(y);
  }
}

/* Nothing here checks or trims between the cycles, as a user's loop need not. */
static void memory_stays_flat_over_100000_cycles(void **state) {
  (void)state;
  uint64_t random = 8;
  cycle(&random, 10000);
  assert_ok(devbuf_trim(device));
  const devbuf_usage before = usage_of(device);
  const size_t heap = mallinfo2().uordblks;
  const int64_t space = address_space();

  for (int i = 0; i < 9; i++) {
    cycle(&random, 10000);
    assert_between(usage_of(device).pooled, 0, 256 * MIB); /* of some 5 GiB that pass through */
  }
  assert_ok(devbuf_trim(device));
  const devbuf_usage after = usage_of(device);
  assert_true(after.live == 0 && after.pooled == 0 && after.buffers == 0);
  assert_between(mallinfo2().uordblks, 0, heap + (on_gpu() ? 4 * MIB : MIB / 4));
  if (on_gpu()) assert_between(after.free, before.free - 64 * MIB, after.total);
  /* A sanitizer, which holds freed memory back, leaves the C library's heap unused. */
  if (heap && !on_gpu()) assert_between(address_space(), 0, space + 256 * MIB);
}

static void an_impossible_allocation_is_refused(void **state) {
  (void)state;
  devbuf_buffer *x = make("x", devbuf_flat(DEVBUF_U8, 9), devbuf_constant(1)), *y = x;
  const devbuf_layout vast = devbuf_flat(DEVBUF_U8, INT64_C(1) << 50);
  assert_refused(devbuf_alloc(device, vast, &y), DEVBUF_OUT_OF_MEMORY, "memory");
  assert_ptr_equal(y, x);
  assert_int_equal(devbuf_realloc(x, vast), DEVBUF_OUT_OF_MEMORY);
  const devbuf_view ones = make_view(devbuf_flat(DEVBUF_U8, 9), devbuf_constant(1));
  assert_int_equal(compare(devbuf_view_of(x), ones, devbuf_equal_bits()).verdict, DEVBUF_PASS);
}

static void set_last(devbuf_view bytes, double value) {
  assert_ok(devbuf_set(bytes, (int64_t[]){bytes.layout.extent[0] - 1}, &value));
}

static void huge_mismatch_past_2_to_the_31(void **state) {
  (void)state;
  const int64_t count = 2048 * MIB + 1;
  const devbuf_view got = make_view(devbuf_flat(DEVBUF_U8, count), devbuf_constant(1));
  const devbuf_view want = make_view(got.layout, devbuf_constant(1));
  set_last(got, 2);
  const devbuf_report report = compare(got, want, devbuf_equal_values());
  assert_int_equal(report.mismatches, 1);
  assert_int_equal(report.first[0].at[0], 2147483648);
}

static void huge_views_of_more_than_2_to_the_32_elements(void **state) {
  (void)state;
  if (!on_gpu()) skip();
  const int64_t n = 65600, count = n * n;
  const devbuf_pattern pattern = devbuf_integer(0, 63);
  devbuf_rng rng = devbuf_seed(32), replay = rng;
  const devbuf_view x = devbuf_view_of(make_with(devbuf_row_major(DEVBUF_U8, n, n, n),
                                                 (devbuf_options){.fill = pattern, .rng = &rng}));
  devbuf_buffer *transposed =
      make("y", devbuf_column_major(DEVBUF_U8, n, n, n + 16), devbuf_poison());
  const devbuf_view y = devbuf_view_of(transposed), flat = devbuf_reshape(x, 1, &count);
  assert_int_equal(compare(y, x, devbuf_equal_values()).never_written, count);

  /* The host fills the last row alone, and so needs no large index but the shard's. */
  static uint8_t row[65600];
  const devbuf_view last = devbuf_wrap_host(row, devbuf_row_major(DEVBUF_U8, 1, n, n));
  assert_ok(devbuf_fill_shard(last, &(devbuf_shard){{n, n}, {n - 1, 0}}, pattern, &replay));
  assert_ok(devbuf_copy(y, x));
  assert_int_equal(compare(devbuf_slice(y, 0, n - 1, 1, 1), last, devbuf_equal_bits()).verdict,
                   DEVBUF_PASS);

  devbuf_digest of_x, of_y;
  assert_ok(devbuf_digest_of(x, &of_x));
  assert_ok(devbuf_digest_of(y, &of_y));
  assert_memory_equal(&of_x, &of_y, sizeof of_x);

  set_last(flat, 200);
  const devbuf_report report = compare(x, y, devbuf_equal_values());
  assert_int_equal(report.elements, count);
  assert_int_equal(report.mismatches, 1);
  assert_int_equal(report.first[0].index, count - 1);
  assert_ok(devbuf_digest_of(x, &of_x));
  assert_memory_not_equal(&of_x, &of_y, sizeof of_x);
}

/* Gives the bytes that it held when it was refused. */
static int64_t exhaust(int64_t piece) {
  enum { MOST = 256 };
  devbuf_buffer *held[MOST];
  int count = 0;
  devbuf_status status;
  while ((status = devbuf_alloc(device, devbuf_flat(DEVBUF_U8, piece), &held[count])) == DEVBUF_OK)
    assert_true(++count < MOST);
  assert_int_equal(status, DEVBUF_OUT_OF_MEMORY);
  assert_int_equal(usage_of(device).pooled, 0);
  assert_int_equal(usage_of(device).buffers, count);
  for (int i = 0; i < count; i++) devbuf_free(held[i]);
  return count * piece;
}

/* On the CPU a limit stands in for the end of memory. It stays, so this test comes last. */
static void huge_exhaustion_is_recovered_from(void **state) {
  (void)state;
  uint64_t random = 9;
  cycle(&random, 10);
  assert_ok(devbuf_trim(device)); /* the pool would add to the room */
  const int64_t room = on_gpu() ? usage_of(device).free : 1024 * MIB;
  const rlim_t limit = address_space() + room;
  if (!on_gpu()) assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}), 0);
  for (int pieces = 64; pieces >= 16; pieces /= 2)
    assert_between(exhaust(room / pieces), room / 4 * 3, room + room / 8);
  cycle(&random, 100);
}

int main(int argc, char **argv) {
  start_tests(argc, argv);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(memory_stays_flat_over_100000_cycles),
      cmocka_unit_test(an_impossible_allocation_is_refused),
      cmocka_unit_test(huge_mismatch_past_2_to_the_31),
      cmocka_unit_test(huge_views_of_more_than_2_to_the_32_elements),
      cmocka_unit_test(huge_exhaustion_is_recovered_from),
  };
  return finish_tests(RUN_GROUP(tests));
}
