/* Devices: names, streams, memories and the pool. */
#include "runner.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static int list_devices(devbuf_device_info *devices, int capacity) {
  const int count = devbuf_enumerate(devices, capacity);
  assert_between(count, 1, capacity);
  return count;
}

TEST(enumeration_lists_this_device_and_ends_with_the_cpu) {
  devbuf_device_info devices[64];
  const int count = list_devices(devices, COUNT(devices));
  assert_int_equal(devbuf_enumerate(NULL, 0), count);
  assert_string_equal(devices[count - 1].name, "cpu");
  assert_int_equal(devices[count - 1].vendor, DEVBUF_CPU);
  int found = 0;
  for (int i = 0; i < count; i++) found += strcmp(devices[i].name, devbuf_info(device)->name) == 0;
  assert_int_equal(found, 1);
  assert_true(devbuf_info(device)->model[0]);
  assert_string_equal(devbuf_info(NULL)->name, "cpu");
}

TEST(a_device_that_is_missing_or_misspelt_is_an_error) {
  static const struct {
    const char *name;
    devbuf_status status;
  } cases[] = {{"amd:99", DEVBUF_UNAVAILABLE}, {"nvidia:99", DEVBUF_UNAVAILABLE},
               {"gpu:99", DEVBUF_UNAVAILABLE}, {"tpu", DEVBUF_INVALID},
               {"amd:-1", DEVBUF_INVALID},     {"nvidia:0x", DEVBUF_INVALID},
               {"cpus", DEVBUF_INVALID}};
  for (int i = 0; i < COUNT(cases); i++) {
    note("%s", cases[i].name);
    devbuf_device *opened = device;
    assert_refused(devbuf_open(cases[i].name, &opened), cases[i].status, cases[i].name);
    assert_ptr_equal(opened, device);
  }
}

TEST(the_name_gpu_never_gives_the_cpu) {
  devbuf_device *gpu = NULL;
  if (devbuf_open("gpu", &gpu) == DEVBUF_OK)
    assert_int_not_equal(devbuf_info(gpu)->vendor, DEVBUF_CPU);
  else
    assert_int_equal(devbuf_info(device)->vendor, DEVBUF_CPU);
  assert_ok(devbuf_close(gpu));
}

/* Opens a device, and seeds a generator, while one variable has another value. */
static devbuf_status open_under(const char *variable, const char *value, const char *name,
                                devbuf_device **opened, devbuf_rng *rng) {
  char before[64];
  const char *old = getenv(variable);
  snprintf(before, sizeof before, "%s", old ? old : "");
  setenv(variable, value, 1);
  *rng = devbuf_seed(1);
  const devbuf_status status = devbuf_open(name, opened);
  if (old)
    setenv(variable, before, 1);
  else
    unsetenv(variable);
  return status;
}

TEST(the_environment_salts_every_generator) {
  devbuf_device *opened = NULL;
  devbuf_rng rng;
  assert_refused(open_under("DEVBUF_SEED", "12abc", "cpu", &opened, &rng), DEVBUF_INVALID, "12abc");
  assert_ok(open_under("DEVBUF_SEED", "77", "cpu", &opened, &rng));
  assert_ok(devbuf_close(opened));
  assert_int_equal(rng.seed, 1);
  assert_int_equal(rng.salt, 77);
}

TEST(the_environment_decides_only_when_no_name_is_given) {
  devbuf_device *opened = NULL;
  devbuf_rng rng;
  assert_refused(open_under("DEVBUF_DEVICE", "amd:99", NULL, &opened, &rng), DEVBUF_UNAVAILABLE,
                 "amd:99");
  assert_ok(open_under("DEVBUF_DEVICE", "amd:99", "cpu", &opened, &rng));
  assert_ok(devbuf_close(opened));
  assert_ok(open_under("DEVBUF_DEVICE", devbuf_info(device)->name, NULL, &opened, &rng));
  assert_string_equal(devbuf_info(opened)->name, devbuf_info(device)->name);
  assert_ok(devbuf_close(opened));
}

TEST(closing_names_the_buffers_that_leaked) {
  devbuf_device *handle = open_test_device();
  devbuf_buffer *buffer;
  assert_ok(devbuf_alloc_with(handle, devbuf_flat(DEVBUF_F32, 10),
                              &(devbuf_options){.name = "forgotten"}, &buffer));
  assert_refused(devbuf_close(handle), DEVBUF_INVALID, "forgotten");
}

TEST(work_stays_in_order_across_a_change_of_stream) {
  /* HIP and CUDA both give this handle to the calling thread's own stream. */
  void *const per_thread = (void *)2; // NOLINT(performance-no-int-to-ptr)
  void *const other = devbuf_info(device)->vendor == DEVBUF_CPU ? NULL : per_thread;
  const devbuf_layout layout = devbuf_flat(DEVBUF_S32, 1 << 20);
  const devbuf_view a = blank_view(layout), b = blank_view(layout);
  assert_null(devbuf_stream(device));
  for (int round = 0; round < 4; round++) {
    void *const stream = round % 2 ? NULL : other;
    assert_ok(devbuf_fill(a, devbuf_sequence(round, 1), NULL));
    assert_ok(devbuf_set_stream(device, stream));
    assert_ptr_equal(devbuf_stream(device), stream);
    assert_ok(devbuf_copy(b, a));
    assert_values(devbuf_slice(b, 0, (1 << 20) - 1, 1, 1), (1 << 20) - 1 + round);
  }
  assert_ok(devbuf_synchronize(device));
}

/* Nothing synchronises between a call and the host's own reads. */
TEST(each_kind_of_memory_holds_the_same_fill) {
  const devbuf_layout layout = devbuf_column_major(DEVBUF_F32, 70, 50, 73);
  const devbuf_view want = fixed_view(layout, devbuf_uniform(-1, 1));
  const double *values = values_of(want);
  FOR_EACH(devbuf_memory, memory, EVERY_MEMORY) {
    note("memory %d", memory);
    devbuf_buffer *buffer = make_with(layout, (devbuf_options){.memory = memory});
    const devbuf_view view = devbuf_view_of(buffer);
    assert_int_equal(view.memory, memory);
    assert_ok(devbuf_fill(view, devbuf_uniform(-1, 1), &(devbuf_rng){.seed = 1}));
    float *data = devbuf_data(buffer);
    if (memory != DEVBUF_DEVICE_MEMORY) assert_exactly(data[69 + 49 * 73], values[70 * 50 - 1]);
    assert_int_equal(compare(view, want, devbuf_equal_bits()).verdict, DEVBUF_PASS);
    if (memory == DEVBUF_DEVICE_MEMORY) continue;

    data[3 + 2 * 73] = 9;
    assert_int_equal(compare(view, want, devbuf_equal_bits()).first[0].index, 3 * 50 + 2);
    assert_ok(devbuf_copy(view, want));
    assert_exactly(data[3 + 2 * 73], values[3 * 50 + 2]);

    const devbuf_buffer *nibbles = make_with(
        devbuf_flat(DEVBUF_U4, 4), (devbuf_options){.memory = memory, .fill = devbuf_constant(1)});
    assert_ok(
        devbuf_fill(devbuf_slice(devbuf_view_of(nibbles), 0, 1, 2, 1), devbuf_constant(7), NULL));
    assert_memory_equal(devbuf_data(nibbles), "\x71\x17", 2);
  }
}

TEST(usage_follows_the_buffers_of_one_handle) {
  const int64_t bytes = 1 << 20;
  devbuf_buffer *buffer = make_blank(devbuf_flat(DEVBUF_U8, bytes));
  const devbuf_usage held = usage_of(device);
  assert_int_equal(held.buffers, 1);
  assert_between(held.live, bytes + 2 * 4096L, 2 * bytes);
  assert_between(held.free, 1, held.total);
  assert_int_equal(usage_of(second_handle()).live, 0);

  devbuf_free(buffer);
  assert_int_equal(usage_of(device).buffers, 0);
  assert_int_equal(usage_of(device).live, 0);
  assert_ok(devbuf_trim(device));
  assert_int_equal(usage_of(device).pooled, 0);
}

TEST(memory_from_the_pool_is_poisoned_again) {
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, 1000);
  const devbuf_view want = devbuf_view_of(make_on(cpu_handle(), layout, (devbuf_options){0}));
  for (int round = 0; round < 3; round++) {
    devbuf_buffer *buffer;
    assert_ok(devbuf_alloc(device, layout, &buffer));
    assert_ok(devbuf_fill(want, devbuf_constant(1), NULL));
    assert_int_equal(compare(devbuf_view_of(buffer), want, devbuf_equal_values()).never_written,
                     1000);
    assert_ok(devbuf_copy(devbuf_view_of(buffer), want));
    devbuf_free(buffer);
  }
}

TEST(exhausted_memory_changes_nothing_and_the_device_goes_on) {
  devbuf_buffer *const kept = make_blank(devbuf_flat(DEVBUF_F32, 2)), *buffer = kept;
  assert_ok(devbuf_fill(devbuf_view_of(kept), devbuf_constant(5), NULL));
  const devbuf_layout vast = devbuf_flat(DEVBUF_U8, INT64_C(1) << 50);
  devbuf_rng rng = {.seed = 1};
  assert_refused(devbuf_alloc_filled(device, vast, devbuf_random_bits(), &rng, &buffer),
                 DEVBUF_OUT_OF_MEMORY, "bytes");
  assert_int_equal(devbuf_realloc(kept, vast), DEVBUF_OUT_OF_MEMORY);
  assert_ptr_equal(buffer, kept);
  assert_int_equal(rng.fills, 0);
  assert_int_equal(usage_of(device).buffers, 1);
  assert_values(devbuf_view_of(kept), 5, 5);
}

static void *fail_to_open(void *unused) {
  devbuf_device *opened;
  devbuf_open("elsewhere", &opened);
  return unused;
}

TEST(each_thread_has_its_own_message) {
  devbuf_device *opened;
  assert_int_equal(devbuf_open("here", &opened), DEVBUF_INVALID);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, fail_to_open, NULL), 0);
  assert_int_equal(pthread_join(thread, NULL), 0);
  assert_null(strstr(devbuf_error(), "elsewhere"));
  assert_contains(devbuf_error(), "here");
}

TEST(a_null_argument_is_an_error) {
  devbuf_buffer *const buffer = make_blank(devbuf_flat(DEVBUF_F32, 4)), *other;
  const devbuf_view view = devbuf_view_of(buffer);
  double value = 0;
  const devbuf_status statuses[] = {
      devbuf_open("cpu", NULL),
      devbuf_memory_usage(device, NULL),
      devbuf_type_named(NULL, &(devbuf_type){0}),
      devbuf_alloc(device, view.layout, NULL),
      devbuf_alloc_filled(device, view.layout, devbuf_uniform(0, 1), NULL, &other),
      devbuf_clone(device, view, NULL, NULL),
      devbuf_resize(NULL, view.layout),
      devbuf_realloc(NULL, view.layout),
      devbuf_set_name(NULL, "x"),
      devbuf_upload(NULL, 0, &value, 4),
      devbuf_upload(buffer, 0, NULL, 4),
      devbuf_download(NULL, buffer, 0, 4),
      devbuf_copy_bytes(buffer, 0, NULL, 0, 4),
      devbuf_fill(devbuf_wrap_host(NULL, view.layout), devbuf_constant(1), NULL),
      devbuf_copy(view, devbuf_view_of(NULL)),
      devbuf_get(view, NULL, &value),
      devbuf_get(view, AT(0), NULL),
      devbuf_set(view, AT(0), NULL),
      devbuf_compare(view, twin_of(view), devbuf_equal_values(), NULL),
      devbuf_digest_of(view, NULL),
      devbuf_blas_pointer(view, NULL),
      devbuf_validate(devbuf_strided(DEVBUF_F32, 2, NULL, NULL)),
      devbuf_validate(devbuf_permute(view, NULL).layout),
  };
  for (int i = 0; i < COUNT(statuses); i++) {
    note("call %d", i);
    assert_int_equal(statuses[i], DEVBUF_INVALID);
  }
  devbuf_free(NULL);
  assert_ok(devbuf_close(NULL));
}
