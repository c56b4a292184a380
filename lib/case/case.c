/* Opening and closing cases, and the devices that they are opened on. */
#include "state.h"

#include "base/lock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TRIALS = 1000000000, CLOSED_CASES_KEPT = 16 };

static devbuf_case *open_cases; /* under the process lock */

const devbuf_case *first_open_case(void) {
  return open_cases;
}

bool is_open(const devbuf_case *c) {
  lock_process();
  const devbuf_case *listed = open_cases;
  while (listed && listed != c) listed = listed->next;
  unlock_process();
  return listed;
}

bool is_usable(const devbuf_case *c) {
  return is_open(c) && !c->status;
}

bool keep_status(devbuf_case *c, devbuf_status status) {
  if (status && !c->status) {
    c->status = status;
    snprintf(c->message, sizeof c->message, "%s", devbuf_error());
  }
  return !c->status;
}

static devbuf_status count_trials(int asked, int *trials) {
  REQUIRE(asked >= 0, "a case cannot have %d trials", asked);
  *trials = asked; /* 0 leaves it to the first trial, when the buffers are known */
  const char *given = getenv("DEVBUF_TRIALS");
  if (!given || !*given) return DEVBUF_OK;
  char *end;
  const long count = strtol(given, &end, 10);
  REQUIRE(!*end && count >= 1 && count <= MOST_TRIALS,
          "DEVBUF_TRIALS is \"%.64s\", and must be a whole number from 1 to %d", given,
          MOST_TRIALS);
  *trials = (int)count;
  return DEVBUF_OK;
}

static devbuf_status start_case(devbuf_case *c, const devbuf_case_options *options) {
  ledger *parent;
  TRY(find_ledger(c->parent, &parent));
  c->site = parent->site;
  if (options->name) {
    snprintf(c->name, sizeof c->name, "%s", options->name);
    c->site.test = c->name;
  }
  c->same_bits = options->same_bits;
  TRY(count_trials(options->trials, &c->trials));
  TRY(devbuf_open(device_name(c->parent), &c->device));
  void *stream = devbuf_stream(c->parent);
  return stream ? devbuf_set_stream(c->device, stream) : DEVBUF_OK;
}

devbuf_case *devbuf_case_open_with(devbuf_device *device, uint64_t seed,
                                   const devbuf_case_options *options) {
  devbuf_case *c = malloc(sizeof *c);
  if (!c) return NULL;
  memset(c, 0, offsetof(devbuf_case, message));
  c->parent = device;
  c->rng = devbuf_seed(seed);
  keep_status(c, start_case(c, options ? options : &(devbuf_case_options){0}));
  lock_process();
  c->next = open_cases;
  open_cases = c;
  unlock_process();
  return c;
}

devbuf_case *devbuf_case_open(devbuf_device *device, uint64_t seed) {
  return devbuf_case_open_with(device, seed, NULL);
}

devbuf_status devbuf_case_status(const devbuf_case *c) {
  REQUIRE(is_open(c), "the case is NULL, for want of memory, or has been closed");
  return c->status ? FAIL(c->status, "%s", c->message) : DEVBUF_OK;
}

const char *devbuf_case_limits(const devbuf_case *c) {
  return is_open(c) && *c->limits ? c->limits : NULL;
}

devbuf_rng *devbuf_case_rng(devbuf_case *c) {
  return is_open(c) ? &c->rng : NULL;
}

/* Frees a case only after later ones, so that a stale pointer to it cannot name the next case. */
static void free_later(devbuf_case *c) {
  static devbuf_case *closed[CLOSED_CASES_KEPT];
  static int oldest;
  lock_process();
  free(closed[oldest]);
  closed[oldest] = c;
  oldest = (oldest + 1) % CLOSED_CASES_KEPT;
  unlock_process();
}

static void destroy_case(devbuf_case *c) {
  lock_process();
  devbuf_case **link = &open_cases;
  while (*link != c) link = &(*link)->next;
  *link = c->next;
  unlock_process();
  if (c->device) discard_handle(c->device);
  for (member *m = c->members, *next; m; m = next) {
    next = m->next;
    free(m);
  }
  free_later(c);
}

devbuf_status devbuf_case_finish(devbuf_case *c) {
  if (is_open(c)) end_trials(c), c->is_finished = true;
  return devbuf_case_status(c);
}

const devbuf_report *devbuf_case_report(const devbuf_case *c) {
  return is_open(c) && c->has_report ? &c->report : NULL;
}

devbuf_status devbuf_case_close(devbuf_case *c) {
  if (!is_open(c)) return devbuf_case_status(c);
  /* Kernels may have been launched on the buffers since the last trial was judged. */
  if (c->is_finished && c->device) wait_for_kernels(c->device);
  end_trials(c);
  const devbuf_status status = c->status;
  if (!status) {
    destroy_case(c);
    return DEVBUF_OK;
  }
  saved_error report;
  memcpy(report.text, c->message, sizeof report.text);
  destroy_case(c);
  return FAIL(status, "%s", report.text);
}

void devbuf_set_site(devbuf_device *device, devbuf_site site) {
  ledger *l;
  if (!find_ledger(device, &l)) l->site = site;
}

static devbuf_case *oldest_case_on(const devbuf_device *device) {
  devbuf_case *oldest = NULL;
  lock_process();
  for (devbuf_case *c = open_cases; c; c = c->next)
    if (c->parent == device) oldest = c;
  unlock_process();
  return oldest;
}

/* Fixtures skip a test that ran out of memory, so any other failure outranks that. */
static void add_outcome(devbuf_status *all, text *t, devbuf_status status) {
  if (!status) return;
  append_text(t, "%s%s", *all ? "\n" : "", devbuf_error());
  if (!*all || *all == DEVBUF_OUT_OF_MEMORY) *all = status;
}

devbuf_status devbuf_close(devbuf_device *device) {
  if (!device) return DEVBUF_OK;
  char message[ERROR_TEXT];
  text t = {message, sizeof message, 0};
  devbuf_status status = DEVBUF_OK;
  for (devbuf_case *c; (c = oldest_case_on(device));)
    add_outcome(&status, &t, devbuf_case_close(c));
  add_outcome(&status, &t, check_and_close(device));
  return status ? FAIL(status, "%s", message) : DEVBUF_OK;
}
