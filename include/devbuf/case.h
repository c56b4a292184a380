/* Cases: a whole test of one kernel. docs/cases.md explains the trials and what they find.
 *
 *   devbuf_case *c = devbuf_case_open(gpu, 42);
 *   devbuf_buffer *x = devbuf_input(c, rows, devbuf_normal(0, 1));
 *   devbuf_buffer *y = devbuf_output(c, rows);
 *   devbuf_want(y, devbuf_softmax(devbuf_value(x), -1));
 *   while (devbuf_next_trial(c)) softmax<<<37, 256>>>(devbuf_data(x), devbuf_data(y));
 *   assert_devbuf_ok(devbuf_case_close(c));
 *
 * A case owns its buffers and its generator. Its first error stays with it: later calls do nothing,
 * buffers come out NULL, no trial runs, and closing reports it. One thread at a time uses a case.
 */
#ifndef DEVBUF_CASE_H
#define DEVBUF_CASE_H

#include <devbuf/gemm.h>
#include <devbuf/reference.h>

DEVBUF_BEGIN

typedef struct devbuf_case devbuf_case;

/* Zero means the default for every member. */
typedef struct devbuf_case_options {
  const char *name; /* copied; names its dumps, in place of the fixture's test */
  int trials;       /* 3, or 4 with a workspace; DEVBUF_TRIALS overrides it */
  bool same_bits;   /* every trial must give the same bits */
  uint64_t reserved[8];
} devbuf_case_options;

/* The seed is salted as by devbuf_seed. `options` may be NULL. */
DEVBUF_API devbuf_case *devbuf_case_open(devbuf_device *device, uint64_t seed);
DEVBUF_API devbuf_case *devbuf_case_open_with(devbuf_device *device, uint64_t seed,
                                              const devbuf_case_options *options);

/* Frees all of the case, and gives DEVBUF_OK only for a pass. A wrong or inconclusive output gives
 * DEVBUF_FAILED, and a stray write DEVBUF_DAMAGED, with the report in devbuf_error(). Closing the
 * device closes its cases in the same way. */
DEVBUF_API devbuf_status devbuf_case_close(devbuf_case *c);

/* Ends the trials and gives what closing will, but frees nothing: the buffers may still be read. */
DEVBUF_API devbuf_status devbuf_case_finish(devbuf_case *c);

/* NULL, or the report on the first output whose values did not pass. It lasts as long as the case.
 */
DEVBUF_API const devbuf_report *devbuf_case_report(const devbuf_case *c);

/* The first error so far. */
DEVBUF_API devbuf_status devbuf_case_status(const devbuf_case *c);

/* NULL, or a sentence on what the trials could not vary. A failure's report has it too. */
DEVBUF_API const char *devbuf_case_limits(const devbuf_case *c);

/* For fills of your own. */
DEVBUF_API devbuf_rng *devbuf_case_rng(devbuf_case *c);

/* ---- Buffers. Until the first trial you may write to them with any call. ---- */

typedef enum devbuf_role {
  DEVBUF_INPUT = 0,    /* holds its data, and must stay unchanged */
  DEVBUF_OUTPUT = 1,   /* starts poisoned, and must become what is wanted */
  DEVBUF_IN_OUT = 2,   /* starts with its data; what is not wanted must stay unchanged */
  DEVBUF_WORKSPACE = 3 /* starts poisoned, and may end in any state */
} devbuf_role;

DEVBUF_API devbuf_buffer *devbuf_input(devbuf_case *c, devbuf_layout layout,
                                       devbuf_pattern pattern);
DEVBUF_API devbuf_buffer *devbuf_output(devbuf_case *c, devbuf_layout layout);
DEVBUF_API devbuf_buffer *devbuf_in_out(devbuf_case *c, devbuf_layout layout,
                                        devbuf_pattern pattern);
DEVBUF_API devbuf_buffer *devbuf_workspace(devbuf_case *c, int64_t bytes);

/* With a copy of your own data, and its strides. */
DEVBUF_API devbuf_buffer *devbuf_input_from(devbuf_case *c, devbuf_view data);
DEVBUF_API devbuf_buffer *devbuf_in_out_from(devbuf_case *c, devbuf_view data);

/* Any role, with any options. If they name no generator, the case's serves. */
DEVBUF_API devbuf_buffer *devbuf_case_buffer(devbuf_case *c, devbuf_role role, devbuf_layout layout,
                                             const devbuf_options *options);

/* Item i of a batch uses only its first rows[i] coordinates of axis 1. The rest is padding, which
 * references read as zeros. `rows` is a host array, and is copied. */
DEVBUF_API void devbuf_set_rows(devbuf_buffer *buffer, const int64_t *rows);

/* The buffer will not move, so an address from before the trials stays right in all of them. */
DEVBUF_API void devbuf_keep_in_place(devbuf_buffer *buffer);

/* ---- What is wanted. Say one of these of each output and in-out, before the first trial ends. The
 * case's buffers are read as they were before the kernel. ---- */

DEVBUF_API void devbuf_want(devbuf_buffer *buffer, devbuf_ref reference);
/* The view's memory must last until the case is closed. */
DEVBUF_API void devbuf_want_close(devbuf_buffer *buffer, devbuf_view view,
                                  devbuf_tolerance tolerance);
/* The GEMM's D is the buffer, or a view of all of it. Its C may be the same. */
DEVBUF_API void devbuf_want_gemm(devbuf_buffer *buffer, const devbuf_gemm *gemm);
/* Only its guards and padding are checked. */
DEVBUF_API void devbuf_want_anything(devbuf_buffer *buffer);

/* For a reference that runs on the host, such as a CPU BLAS. Each gives the BLAS pointer of a host
 * copy that has the buffer's strides and its data from before the kernel, or NULL after an error.
 * What you leave in the second is wanted of the buffer; call it before the first trial. The items
 * of a pointer table lie at the batch stride of the buffer's view. */
DEVBUF_API const void *devbuf_host_operand(devbuf_buffer *buffer);
DEVBUF_API void *devbuf_want_from_host(devbuf_buffer *buffer, devbuf_tolerance tolerance);

/* ---- Trials ---- */

/* Judges the last trial, and prepares the next if there is one. Launch the kernel once for each
 * true, and ask for the buffers' addresses each time, since they move. After a failure it may ask
 * for a few more trials, to find the cause. */
DEVBUF_API bool devbuf_next_trial(devbuf_case *c);

/* For fixtures: the test that runs on this device, which names the dumps of its cases. The strings
 * must last until the device is closed. */
DEVBUF_API void devbuf_set_site(devbuf_device *device, devbuf_site site);

DEVBUF_END
#endif
