/* What the tests of cases share. */
#ifndef TEST_CASE_H
#define TEST_CASE_H

#include "../harness/harness.h"
#include "lucky_kernels.h"

#include <devbuf/case.h>
#include <devbuf/formulas.h>

#define assert_passes(c) assert_ok(devbuf_case_close(c))
#define assert_ends(c, status, words) assert_refused(devbuf_case_close(c), status, words)

/* A case that copies f32 from x to y. Nothing has been said about y. */
typedef struct copy_case {
  devbuf_case *c;
  devbuf_buffer *x, *y;
  int count;
} copy_case;

static inline copy_case open_copy(int count, devbuf_case_options options) {
  devbuf_case *c = devbuf_case_open_with(device, 1, &options);
  const devbuf_layout layout = devbuf_flat(DEVBUF_F32, count);
  devbuf_buffer *x = devbuf_input(c, layout, devbuf_uniform(-1, 1));
  return (copy_case){c, x, devbuf_output(c, layout), count};
}

/* The same, with y wanted to be x. */
static inline copy_case wanted_copy(devbuf_case_options options) {
  const copy_case t = open_copy(101, options);
  devbuf_want(t.y, devbuf_value(t.x));
  return t;
}

/* Gives the number of launches. */
static inline int run_copy(copy_case t, bug fault) {
  int launches = 0;
  for (; devbuf_next_trial(t.c); launches++)
    launch_copy(fault, t.count, devbuf_data(t.x), devbuf_data(t.y));
  return launches;
}

#endif
