/* References need no freeing, and must neither dangle nor pile up. */
#include "kernels.h"
#include "runner.h"

#include <malloc.h>
#include <pthread.h>

static devbuf_buffer *ones(void) {
  devbuf_buffer *x = NULL;
  devbuf_alloc_filled(device, devbuf_flat(DEVBUF_F32, 4), devbuf_constant(1), NULL, &x);
  return x;
}

TEST(operands_are_read_when_the_reference_is_used) {
  const devbuf_view x = make_view(devbuf_flat(DEVBUF_F32, 2), devbuf_constant(1));
  const devbuf_ref total = devbuf_sum(devbuf_value_of(x), 0);
  assert_evaluates(total, 2);
  assert_ok(devbuf_fill(x, devbuf_constant(3), NULL));
  assert_evaluates(total, 6);
}

TEST(a_reference_to_a_freed_buffer_is_refused) {
  devbuf_buffer *x = ones();
  const devbuf_ref twice = devbuf_add(devbuf_value(x), devbuf_value(x));
  devbuf_free(x);
  devbuf_report report;
  const devbuf_view y = make_view(devbuf_flat(DEVBUF_F32, 4), devbuf_constant(2));
  assert_refused(devbuf_judge(y, twice, &report), DEVBUF_INVALID, "freed");
}

TEST(forgetting_ends_what_was_built_on_a_reference_and_nothing_else) {
  const devbuf_ref a = devbuf_value_of(devbuf_wrap_host(VALUES(1), devbuf_flat(DEVBUF_F64, 1)));
  const devbuf_ref b = devbuf_value_of(devbuf_wrap_host(VALUES(2), devbuf_flat(DEVBUF_F64, 1)));
  const devbuf_ref both = devbuf_add(a, b), alone = devbuf_neg(b);
  devbuf_forget(a);
  devbuf_layout shape;
  assert_refused(devbuf_shape_of(both, &shape), DEVBUF_INVALID, "forgotten");
  assert_evaluates(alone, -2);
  devbuf_forget(b);
}

static void build_many(const devbuf_buffer *weights, int count) {
  for (int k = 0; k < count; k++) {
    devbuf_buffer *x = ones();
    devbuf_layout shape;
    const devbuf_ref scaled = devbuf_mul(devbuf_value(x), devbuf_gelu(devbuf_value(weights)));
    assert_ok(devbuf_shape_of(devbuf_rms_norm(scaled, 0, k), &shape));
    devbuf_free(x);
  }
  assert_intact();
}

TEST(large_numbers_of_references_on_one_handle_do_not_pile_up) {
  devbuf_buffer *weights = ones();
  build_many(weights, 1000);
  const size_t before = mallinfo2().uordblks;
  build_many(weights, 2000); /* 16 MB of nodes, if they stayed */
  assert_true(mallinfo2().uordblks < before + (2 << 20));
  devbuf_free(weights);
}

static void *judge_often(void *passes) {
  for (int k = 0; k < 20; k++) {
    devbuf_buffer *x = ones(), *y = ones();
    devbuf_report report;
    const devbuf_ref want = devbuf_mul(devbuf_softmax(devbuf_value(x), 0), NUMBER(4));
    *(int *)passes +=
        !devbuf_judge(devbuf_view_of(y), want, &report) && report.verdict == DEVBUF_PASS;
    devbuf_free(x);
    devbuf_free(y);
  }
  return NULL;
}

TEST(threads_build_and_judge_at_once) {
  pthread_t threads[3];
  int passes[3] = {0};
  for (int k = 0; k < 3; k++)
    assert_int_equal(pthread_create(&threads[k], NULL, judge_often, &passes[k]), 0);
  for (int k = 0; k < 3; k++) pthread_join(threads[k], NULL);
  assert_int_equal(passes[0] + passes[1] + passes[2], 60);
}
