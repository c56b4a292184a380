/* Eight threads at once. Each must get what it gets alone, and ThreadSanitizer must stay quiet. */
#include "runner.h"

#include <devbuf/expect.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 8, ROUNDS = 24 };

typedef struct worker {
  int index;
  bool own_handle;
  devbuf_view shared; /* every thread reads it */
  devbuf_digest sum;
  char problem[1024];
} worker;

/* cmocka's assertions belong to the main thread. */
#define NEED(condition)                                                                            \
  do {                                                                                             \
    if (condition) break;                                                                          \
    snprintf(self->problem, sizeof self->problem, "%s: %s", #condition, devbuf_error());           \
    return false;                                                                                  \
  } while (0)
#define NEED_OK(call) NEED((call) == DEVBUF_OK)

static bool one_round(worker *self, devbuf_device *handle, devbuf_rng *rng, int round) {
  /* The last size is enough for the CPU's own threads to join in. */
  const int64_t m = round % 8 == 7 ? 700 : 20 + 7 * self->index + round, n = m + 1;
  devbuf_buffer *x, *y;
  NEED_OK(devbuf_alloc_filled(handle, devbuf_row_major(DEVBUF_F16, m, n, n + round % 2),
                              devbuf_normal(0, 1), rng, &x));
  NEED_OK(devbuf_alloc(handle, devbuf_column_major(DEVBUF_F32, m, n, m + 3), &y));
  NEED_OK(devbuf_freeze(y));
  NEED_OK(devbuf_set_name(y, "y"));
  const devbuf_view got = devbuf_view_of(y), want = devbuf_view_of(x);
  NEED_OK(devbuf_copy(got, want));
  NEED(!devbuf_expect(got, want, devbuf_equal_values(), (devbuf_site){__FILE__, __LINE__}));

  devbuf_report report;
  NEED_OK(devbuf_set(got, (int64_t[]){self->index, round}, (double[]){99}));
  NEED_OK(devbuf_compare(got, want, devbuf_equal_values(), &report));
  NEED(report.mismatches == 1 && report.first[0].index == self->index * n + round);
  NEED(report.seed == rng->seed);

  devbuf_digest digest;
  NEED_OK(devbuf_digest_of(round % 4 ? got : self->shared, &digest));
  self->sum = devbuf_digest_add(self->sum, digest);

  char mine[16];
  snprintf(mine, sizeof mine, "%d", -1000 - self->index);
  NEED(devbuf_resize(y, devbuf_flat(DEVBUF_F32, -1000 - self->index)) == DEVBUF_INVALID);
  NEED_OK(devbuf_realloc(y, devbuf_flat(DEVBUF_F32, 1000 * round)));
  if (round % 3 == self->index % 3) NEED_OK(devbuf_check(handle, NULL));
  if (round % 11 == self->index) NEED_OK(devbuf_trim(handle));
  NEED(strstr(devbuf_error(), mine));
  devbuf_free(x);
  devbuf_free(y);
  return true;
}

static bool all_rounds(worker *self) {
  devbuf_device *handle = device;
  devbuf_rng rng = devbuf_seed(100 + self->index);
  if (self->own_handle) NEED_OK(devbuf_open(devbuf_info(device)->name, &handle));
  for (int round = 0; round < ROUNDS; round++)
    if (!one_round(self, handle, &rng, round)) return false;
  if (self->own_handle) NEED_OK(devbuf_close(handle));
  return true;
}

static void *work(void *self) {
  all_rounds(self);
  return NULL;
}

static void race(bool own_handles) {
  static worker together[THREADS];
  pthread_t threads[THREADS];
  const devbuf_view shared = make_view(devbuf_flat(DEVBUF_F32, 100000), devbuf_uniform(0, 1));
  assert_ok(devbuf_synchronize(device));
  setenv("DEVBUF_DUMP_DIR", make_scratch(), 1); /* so that the threads share a count of visits */
  for (int i = 0; i < THREADS; i++) {
    together[i] = (worker){i, own_handles, shared};
    assert_int_equal(pthread_create(&threads[i], NULL, work, &together[i]), 0);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) {
    assert_string_equal(together[i].problem, "");
    worker alone = {i, false, shared};
    assert_true(all_rounds(&alone));
    assert_memory_equal(&together[i].sum, &alone.sum, sizeof alone.sum);
  }
}

static void threads_share_a_handle(void **state) {
  (void)state;
  race(false);
}

static void threads_have_their_own_handles(void **state) {
  (void)state;
  race(true);
}

int main(int argc, char **argv) {
  start_tests(argc, argv);
  const struct CMUnitTest tests[] = {cmocka_unit_test(threads_share_a_handle),
                                     cmocka_unit_test(threads_have_their_own_handles)};
  return finish_tests(RUN_GROUP(tests));
}
