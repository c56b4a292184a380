/* Fails each allocation and each backend call of each operation in turn. The operation must give
 * that status, keep its arguments, work when tried again, lose no damage and leak nothing. */
#include "inject.h"
#include "runner.h"

#include <devbuf/gemm.h>

#include <stdlib.h>

/* What an operation works on, and what it gives. */
typedef struct scene {
  devbuf_device *device;
  devbuf_buffer *x, *y, *frozen, *table, *made;
  devbuf_rng rng;
  devbuf_report report;
  devbuf_digest digest;
  int64_t damaged;
  double host[3 * 20 * 30];
} scene;

static devbuf_layout matrices(devbuf_type type) {
  return devbuf_strided_batch(type, 20, 30, 24, 800, 3);
}

static devbuf_view host_view(scene *s) {
  return devbuf_wrap_host(s->host, devbuf_strided(DEVBUF_F64, 3, (int64_t[]){3, 20, 30}, NULL));
}

static devbuf_status allocate(scene *s, devbuf_options options, devbuf_buffer **buffer) {
  options.fill = devbuf_uniform(1, 2);
  options.rng = &s->rng;
  return devbuf_alloc_with(s->device, matrices(DEVBUF_F16), &options, buffer);
}

static devbuf_status compare_x(scene *s, devbuf_view want, devbuf_tolerance tolerance) {
  return devbuf_compare(devbuf_view_of(s->x), want, tolerance, &s->report);
}

static devbuf_status multiply(scene *s) {
  const devbuf_gemm gemm = {.alpha = 1,
                            .a = devbuf_view_of(s->x),
                            .b = devbuf_transpose(devbuf_view_of(s->table)),
                            .d = devbuf_slice(devbuf_view_of(s->y), 2, 0, 20, 1)};
  return devbuf_gemm_check(&gemm, &s->report);
}

static devbuf_status check(scene *s) {
  devbuf_damage_report report;
  const devbuf_status status = devbuf_check(s->device, &report);
  if (status != DEVBUF_DAMAGED) return status;
  s->damaged += report.count;
  return DEVBUF_OK;
}

#define V(buffer) devbuf_view_of(s->buffer)
#define OPERATIONS(X)                                                                              \
  X(allocating, allocate(s, (devbuf_options){0}, &s->made))                                        \
  X(allocating_a_table, allocate(s, (devbuf_options){.pointer_table = true}, &s->made))            \
  X(allocating_pinned, allocate(s, (devbuf_options){.memory = DEVBUF_PINNED_MEMORY}, &s->made))    \
  X(cloning, devbuf_clone(s->device, V(table), NULL, &s->made))                                    \
  X(resizing, devbuf_resize(s->y, devbuf_row_major(DEVBUF_F32, 5, 5, 7)))                          \
  X(reallocating, devbuf_realloc(s->frozen, matrices(DEVBUF_F64)))                                 \
  X(filling, devbuf_fill(V(table), devbuf_normal(0, 1), &s->rng))                                  \
  X(filling_the_frozen, devbuf_fill(V(frozen), devbuf_normal(0, 1), &s->rng))                      \
  X(setting_in_the_frozen, devbuf_set(V(frozen), (int64_t[]){1, 2, 3}, &(double){4}))              \
  X(copying, devbuf_copy(V(y), V(table)))                                                          \
  X(copying_in, devbuf_copy(V(y), host_view(s)))                                                   \
  X(copying_out, devbuf_copy(host_view(s), V(table)))                                              \
  X(getting, devbuf_get(V(table), (int64_t[]){2, 3, 4}, s->host))                                  \
  X(uploading, devbuf_upload(s->y, 1600, s->host, 1600))                                           \
  X(downloading, devbuf_download(s->host, s->x, 0, 40))                                            \
  X(copying_bytes, devbuf_copy_bytes(s->y, 0, s->x, 0, 3000))                                      \
  X(comparing, compare_x(s, V(table), devbuf_equal_values()))                                      \
  X(comparing_with_the_host, compare_x(s, host_view(s), devbuf_within_bound(V(y))))                \
  X(comparing_norms, compare_x(s, host_view(s), devbuf_within_norm(DEVBUF_RULE_ONE_NORM, 0.01)))   \
  X(multiplying, multiply(s))                                                                      \
  X(hashing, devbuf_digest_of(V(table), &s->digest))                                               \
  X(freezing, devbuf_freeze(s->table))                                                             \
  X(freezing_the_exposed, devbuf_freeze(s->y))                                                     \
  X(thawing, devbuf_thaw(s->frozen))                                                               \
  X(checking, check(s))                                                                            \
  X(trimming, devbuf_trim(s->device))

#define DEFINE(name, call)                                                                         \
  static devbuf_status name(scene *s) {                                                            \
    return call;                                                                                   \
  }
OPERATIONS(DEFINE)
typedef devbuf_status operation(scene *s);

/* What the pools hold is not in use. */
static int64_t allocations_in_use(void) {
  static const char *const names[] = {"cpu", "amd"};
  for (int i = 0; i < COUNT(names); i++) {
    devbuf_device *handle;
    assert_ok(devbuf_open(names[i], &handle));
    assert_ok(devbuf_trim(handle));
    assert_ok(devbuf_close(handle));
  }
  return outstanding_allocations();
}

/* Two buffers have damage that no check has seen, and one of them is freed. */
static void set_scene(scene *s, const char *device_name) {
  *s = (scene){.rng = devbuf_seed(5)};
  devbuf_buffer *gone;
  assert_ok(devbuf_open(device_name, &s->device));
  devbuf_buffer **plain[] = {&s->x, &s->y, &s->frozen, &gone};
  for (int i = 0; i < COUNT(plain); i++) assert_ok(allocate(s, (devbuf_options){0}, plain[i]));
  assert_ok(allocate(s, (devbuf_options){.pointer_table = true}, &s->table));
  assert_ok(devbuf_freeze(s->frozen));
  ((char *)devbuf_data(gone))[-1] ^= 1;
  ((char *)devbuf_data(s->y))[-1] ^= 1;
  devbuf_free(gone);
}

/* Sums up all that a user could see, and closes the scene. */
static uint64_t end_scene(scene *s) {
  assert_ok(check(s));
  uint64_t sum = s->rng.fills + (s->report.mismatches << 8) + s->digest.word[0];
  devbuf_digest digest;
  enum { SEEN = 6 }; /* the last stands for the host's array */
  devbuf_buffer *buffers[SEEN] = {s->x, s->y, s->frozen, s->table, s->made};
  for (int i = 0; i < SEEN; i++) {
    assert_ok(devbuf_digest_of(buffers[i] ? devbuf_view_of(buffers[i]) : host_view(s), &digest));
    sum = sum * 31 + digest.word[0];
    devbuf_free(buffers[i]);
  }
  assert_ok(devbuf_close(s->device));
  return sum;
}

/* Gives false once the operation makes fewer than `nth` calls. */
static bool survives(operation *operate, const char *device_name, int nth, bool lasting,
                     uint64_t sum) {
  static scene s, before;
  const int64_t allocations = allocations_in_use();
  set_scene(&s, device_name);
  before = s;
  inject(nth, lasting);
  const devbuf_status status = operate(&s);
  const unsigned injected = stop_injecting();

  const char *problem = NULL;
  if (status && !(injected >> status & 1)) problem = "gives the wrong status";
  if (!status && injected >> DEVBUF_DEVICE_LOST) problem = "hides a lost device";
  if (status && memcmp(&s, &before, offsetof(scene, host)) != 0) problem = "changes an argument";
  if (status && operate(&s) != DEVBUF_OK) problem = "fails when tried again";
  if (end_scene(&s) != sum) problem = "changes the result";
  if (s.damaged < 2) problem = "loses damage";
  /* A real device stays lost, and one that comes back may err on the side of an alarm. */
  if (s.damaged > 2 && !(injected >> DEVBUF_DEVICE_LOST)) problem = "invents damage";
  if (allocations_in_use() != allocations) problem = "leaks";
  if (problem)
    fail_msg("on %s, a %s failure of call %d (%#x) %s", device_name, lasting ? "lasting" : "single",
             nth, injected, problem);
  return injected;
}

static void survives_each_failure(void **state) {
  static const char *const devices[] = {"cpu", "amd"};
  static scene undisturbed;
  operation *operate = (operation *)*state;
  int failures = 0;
  for (int i = 0; i < COUNT(devices); i++) {
    set_scene(&undisturbed, devices[i]);
    assert_ok(operate(&undisturbed));
    const uint64_t sum = end_scene(&undisturbed);
    for (int lasting = 0; lasting < 2; lasting++)
      for (int nth = 1; survives(operate, devices[i], nth, lasting, sum); nth++) failures++;
  }
  print_message("%d failures\n", failures);
  assert_true(failures > 0);
}

static void freeing_and_closing_release_everything(void **state) {
  (void)state;
  static scene s;
  const int64_t allocations = allocations_in_use();
  for (unsigned injected = 1, nth = 1; injected; nth++) {
    set_scene(&s, "amd");
    inject((int)nth, true);
    devbuf_free(s.frozen);
    const devbuf_status status = devbuf_close(s.device);
    injected = stop_injecting();
    assert_true(status == DEVBUF_DAMAGED || injected >> status & 1);
    assert_int_equal(allocations_in_use(), allocations);
  }
}

/* Closed handles are used again, so each round keeps its own open. */
static void opening_survives_each_failure(void **state) {
  (void)state;
  enum { ROUNDS = 16 };
  devbuf_device *handles[ROUNDS] = {0};
  int failures = 0;
  for (int i = 0; i < ROUNDS; i++) {
    inject(1 + i % 4, false);
    const devbuf_status status = devbuf_open("amd", &handles[i]);
    const unsigned injected = stop_injecting();
    assert_true(status ? injected >> status & 1 && !handles[i] : !injected);
    failures += status != DEVBUF_OK;
    if (status) assert_ok(devbuf_open("amd", &handles[i]));
  }
  assert_true(failures >= 3);
  for (int i = 0; i < ROUNDS; i++) assert_ok(devbuf_close(handles[i]));
}

static void a_freeze_without_memory_leaves_the_usage_as_it_was(void **state) {
  (void)state;
  devbuf_device *gpu;
  devbuf_buffer *x;
  assert_ok(devbuf_open("amd", &gpu));
  assert_ok(devbuf_alloc(gpu, matrices(DEVBUF_F32), &x));
  const int64_t live = usage_of(gpu).live;
  assert_ok(devbuf_trim(gpu));
  exhaust_memory(1U << DEVBUF_DEVICE_MEMORY);
  assert_int_equal(devbuf_freeze(x), DEVBUF_OUT_OF_MEMORY);
  exhaust_memory(0);
  assert_int_equal(usage_of(gpu).live, live);
  devbuf_free(x);
  assert_int_equal(usage_of(gpu).live, 0);
  assert_ok(devbuf_close(gpu));
}

/* With no room on the device it is located through pinned memory, and with none there it is still
 * reported. */
static void damage_to_generated_data_needs_no_memory_to_be_found(void **state) {
  (void)state;
  const unsigned on_device = 1U << DEVBUF_DEVICE_MEMORY, pinned = 1U << DEVBUF_PINNED_MEMORY;
  for (int anywhere = 0; anywhere < 2; anywhere++) {
    scene *s = &(scene){.rng = devbuf_seed(1)};
    assert_ok(devbuf_open("amd", &s->device));
    assert_ok(allocate(s, (devbuf_options){0}, &s->x));
    assert_ok(devbuf_trim(s->device));
    exhaust_memory(anywhere ? on_device | pinned : on_device);
    assert_ok(devbuf_freeze(s->x));
    assert_ok(devbuf_check(s->device, NULL));
    for (int round = 0; round < 2; round++) {
      devbuf_damage_report report;
      ((char *)devbuf_data(s->x))[6 + round] ^= 1;
      assert_int_equal(devbuf_check(s->device, &report), DEVBUF_DAMAGED);
      const bool located = !anywhere && !round;
      assert_int_equal(report.listed[0].region, DEVBUF_FROZEN);
      assert_int_equal(report.listed[0].bytes, located);
      assert_int_equal(report.listed[0].offset, located ? 6 : 0);
      assert_ok(devbuf_check(s->device, NULL));
    }
    exhaust_memory(0);
    devbuf_free(s->x);
    assert_ok(devbuf_close(s->device));
  }
}

static void a_wrong_gemm_is_reported_without_pinned_memory(void **state) {
  (void)state;
  static scene s;
  set_scene(&s, "amd");
  const devbuf_gemm gemm = {.alpha = 1,
                            .a = devbuf_view_of(s.x),
                            .b = devbuf_transpose(devbuf_view_of(s.frozen)),
                            .d = devbuf_slice(devbuf_view_of(s.y), 2, 0, 20, 1)};
  assert_ok(devbuf_trim(s.device));
  exhaust_memory(1U << DEVBUF_PINNED_MEMORY);
  assert_contains(devbuf_expect_gemm(&gemm, (devbuf_site){0}), "1200 of 1200 values mismatch");
  setenv("DEVBUF_DUMP_DIR", "never-made", 1);
  const char *message = devbuf_expect_gemm(&gemm, (devbuf_site){0});
  unsetenv("DEVBUF_DUMP_DIR");
  assert_contains(message, "1200 of 1200 values mismatch");
  assert_contains(message, "not dumped");
  exhaust_memory(0);
  end_scene(&s);
}

int main(int argc, char **argv) {
  setenv("DEVBUF_TEST_DEVICE", "cpu", 1);
  start_tests(argc, argv);
#define ENTRY(name, call)                                                                          \
  {#name "_survives_each_failure", survives_each_failure, .initial_state = (void *)(name)},
  const struct CMUnitTest tests[] = {
      OPERATIONS(ENTRY) cmocka_unit_test(freeing_and_closing_release_everything),
      cmocka_unit_test(opening_survives_each_failure),
      cmocka_unit_test(a_freeze_without_memory_leaves_the_usage_as_it_was),
      cmocka_unit_test(damage_to_generated_data_needs_no_memory_to_be_found),
      cmocka_unit_test(a_wrong_gemm_is_reported_without_pinned_memory)};
  return finish_tests(RUN_GROUP(tests));
}
