/* A whole test case: on one handle, and through each framework's fixture. */
#include "bench.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Operand b is the ready reference. */
static const char *prepare_case(trial *t) {
  STEP(make_operands(t));
  devbuf_free(t->a);
  t->a = NULL;
  /* Three fills, a comparison, and one read of each frozen input. */
  t->moved = (t->row->frozen ? 7 : 5) * t->job.bytes;
  /* A later trial fills only C again. */
  if (t->row->trials) t->moved += (t->row->trials - 1) * 5 * t->job.bytes;
  TRY(fill(t->b_view, nearly(t), t->job.seed));
  return NULL;
}

/* Allocates A, B, C and a reference, fills three, compares C, checks for damage and frees. */
static const char *run_case(trial *t) {
  devbuf_buffer *buffers[4] = {0};
  devbuf_status status = DEVBUF_OK;
  for (int i = 0; i < 3 && !status; i++) {
    devbuf_rng rng = {.seed = t->job.seed + 2 - i};
    status = devbuf_alloc_filled(t->device, t->b_view.layout, t->row->pattern, &rng, &buffers[i]);
  }
  const bool failed =
      status || devbuf_alloc(t->device, t->b_view.layout, &buffers[3]) ||
      devbuf_compare(devbuf_view_of(buffers[2]), t->b_view, t->tolerance, &t->report) ||
      devbuf_check(t->device, NULL);
  for (int i = 0; i < 4; i++) devbuf_free(buffers[i]);
  t->job.equal = t->report.verdict == DEVBUF_PASS;
  TRY(failed || devbuf_synchronize(t->device));
  return NULL;
}

static const char *verify_case(trial *t) {
  EXPECT(t->job.equal);
  t->job.seed += 3;
  return verify_difference(t);
}

const operation test_case = {prepare_case, run_case, verify_case};

/* Runs the framework with both standard streams in `log`. */
static bool passes_into(int log, const trial *t, fixture_case *c) {
  const int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
  dup2(log, STDOUT_FILENO);
  dup2(log, STDERR_FILENO);
  const bool passed = t->row->fixture(c);
  fflush(NULL);
  dup2(out, STDOUT_FILENO);
  dup2(err, STDERR_FILENO);
  close(out);
  close(err);
  return passed;
}

/* A mismatch is a result. A test that fails for another cause fails the row. */
static const char *run_fixture(trial *t) {
  const row *r = t->row;
  fixture_case c = {r->pattern, t->job.seed, t->b_view, t->tolerance,
                    r->frozen,  r->pointers, r->trials};
  const int log = memfd_create("test", 0);
  if (log < 0) return strerror(errno);
  t->job.equal = passes_into(log, t, &c);
  t->own_seconds = c.seconds;
  const ssize_t length = pread(log, t->message, sizeof t->message - 1, 0);
  close(log);
  t->message[length > 0 ? length : 0] = '\0';
  return t->job.equal || strstr(t->message, "values mismatch") ? NULL : t->message;
}

const operation fixture_test_case = {prepare_case, run_fixture, verify_case};
