/* Threads may share a generator, and a report names the seed behind its data. */
#include "harness.h"

#include <devbuf/gemm.h>

#include <pthread.h>

enum { THREADS = 4, FILLS = 12 };

static devbuf_layout operand(void) {
  return devbuf_flat(DEVBUF_F32, 4000);
}

/* Long enough that the threads' fills overlap. */
static devbuf_layout long_operand(void) {
  return devbuf_flat(DEVBUF_F32, on_gpu() ? 4000 : 200000);
}

typedef struct filler {
  devbuf_device *handle;
  devbuf_rng *rng;
  pthread_barrier_t *start;
  devbuf_buffer *buffers[FILLS];
  bool failed;
} filler;

static void *fill_all(void *argument) {
  filler *f = argument;
  for (int i = 0; i < FILLS; i++) {
    pthread_barrier_wait(f->start);
    f->failed |= i % 2 ? devbuf_alloc_filled(f->handle, long_operand(), devbuf_normal(0, 1), f->rng,
                                             &f->buffers[i])
                       : devbuf_fill(devbuf_view_of(f->buffers[i]), devbuf_normal(0, 1), f->rng);
  }
  return NULL;
}

/* Between them they draw just what one thread would, so no two operands are alike. */
TEST(threads_that_share_a_generator_get_different_data) {
  devbuf_rng shared = devbuf_seed(3), alone = shared;
  pthread_barrier_t start;
  pthread_t threads[THREADS];
  filler fillers[THREADS];
  pthread_barrier_init(&start, NULL, THREADS);
  for (int t = 0; t < THREADS; t++) {
    fillers[t] = (filler){t % 2 ? device : second_handle(), &shared, &start};
    for (int i = 0; i < FILLS; i += 2)
      fillers[t].buffers[i] = make_on(fillers[t].handle, long_operand(), (devbuf_options){0});
  }
  for (int t = 0; t < THREADS; t++)
    assert_int_equal(pthread_create(&threads[t], NULL, fill_all, &fillers[t]), 0);
  for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
  pthread_barrier_destroy(&start);

  devbuf_digest together = {{0}}, expected = {{0}};
  const devbuf_view x = blank_view(long_operand());
  for (int i = 0; i < THREADS * FILLS; i++) {
    assert_false(fillers[i / FILLS].failed);
    together = devbuf_digest_add(together,
                                 digest_of(devbuf_view_of(fillers[i / FILLS].buffers[i % FILLS])));
    assert_ok(devbuf_fill(x, devbuf_normal(0, 1), &alone));
    expected = devbuf_digest_add(expected, digest_of(x));
  }
  assert_int_equal(shared.fills, alone.fills);
  assert_memory_equal(&together, &expected, sizeof expected);
}

static devbuf_view seeded(devbuf_device *owner, uint64_t seed) {
  devbuf_rng rng = {.seed = seed, .salt = seed + 1};
  return devbuf_view_of(
      make_on(owner, operand(), (devbuf_options){.fill = devbuf_uniform(1, 9), .rng = &rng}));
}

/* A seed of 0 stands for none. */
static void assert_seed(devbuf_view got, devbuf_view want, uint64_t seed) {
  const devbuf_report report = compare(got, want, devbuf_equal_values());
  if (!seed) {
    assert_lacks(text_of(&report), "seed ");
    assert_false(report.has_seed);
    return;
  }
  assert_int_equal(report.seed, seed);
  assert_int_equal(report.salt, seed + 1);
  assert_true(report.has_seed);
}

TEST(a_report_names_the_generator_that_filled_its_data) {
  const devbuf_view first = seeded(device, 111), second = seeded(device, 222);
  const devbuf_view zeros = make_view(operand(), devbuf_constant(0));
  assert_seed(zeros, first, 111);
  assert_seed(first, zeros, 111);
  assert_seed(zeros, second, 222);
  assert_seed(devbuf_slice(zeros, 0, 0, 9, 1), devbuf_slice(first, 0, 5, 9, 2), 111);
  const devbuf_report report = compare(zeros, first, devbuf_equal_values());
  assert_contains(text_of(&report), "seed 111");
}

TEST(copies_carry_their_seed) {
  const devbuf_view first = seeded(second_handle(), 111), copy = seeded(device, 222);
  const devbuf_view zeros = make_view(operand(), devbuf_constant(0));
  seeded(device, 333);
  assert_ok(devbuf_copy(copy, first));
  assert_seed(zeros, copy, 111);
  assert_seed(zeros, twin_of(first), 111);
}

TEST(a_kernels_output_has_the_seed_of_the_only_generator_in_use) {
  const devbuf_view x = seeded(device, 111), y = written_by_kernel(x), z = written_by_kernel(x);
  seeded(second_handle(), 333);
  assert_seed(y, z, 111);
  seeded(device, 222);
  assert_seed(y, z, 0);
}

TEST(a_generator_is_forgotten_once_the_handle_has_no_buffers) {
  devbuf_free(make("earlier", operand(), devbuf_uniform(1, 9)));
  const devbuf_view x = seeded(device, 111);
  assert_seed(written_by_kernel(x), written_by_kernel(x), 111);
}

TEST(data_that_no_generator_made_has_no_seed) {
  seeded(second_handle(), 111);
  assert_seed(make_view(operand(), devbuf_constant(0)), make_view(operand(), devbuf_sine()), 0);
  assert_seed(devbuf_wrap_host(scratch(4000, 4), operand()),
              devbuf_wrap_host(scratch(4000, 4), operand()), 0);
}

TEST(a_gemm_report_names_the_generator_of_its_operands) {
  const devbuf_gemm gemm = {1, 0, seeded(device, 111), seeded(device, 111),
                            .d = make_view(devbuf_flat(DEVBUF_F32, 1), devbuf_constant(0))};
  seeded(device, 222);
  devbuf_report report;
  assert_ok(devbuf_gemm_check(&gemm, &report));
  assert_int_equal(report.seed, 111);
  assert_true(report.has_seed);
}

TEST(a_damage_report_names_no_seed_of_another_handle) {
  devbuf_buffer *y = make("y", operand(), devbuf_constant(0));
  seeded(device, 111);
  seeded(second_handle(), 222);
  stray_write(y, -4, 4);
  only_damage("y", DEVBUF_FRONT_GUARD);
  assert_contains(devbuf_error(), "seed 111");
}
