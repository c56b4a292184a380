/* What devbuf keeps for a case. Its buffers live on a handle of its own, so one check covers them
 * all and closing that frees them. */
#ifndef CASE_STATE_H
#define CASE_STATE_H

#include "base/text.h"
#include "buffer/moving.h"

#include <devbuf/case.h>

typedef struct want {
  enum { WANTS_UNSAID, WANTS_ANYTHING, WANTS_REFERENCE, WANTS_VIEW, WANTS_GEMM } kind;
  devbuf_ref reference;
  devbuf_view view;
  devbuf_tolerance tolerance;
  devbuf_gemm gemm;
} want;

/* A buffer of a case. */
typedef struct member {
  struct member *next;
  devbuf_case *of;
  devbuf_role role;
  buffer_state *buffer;
  bool moves; /* the test asks for its address in the trials */
  bool stays; /* the test has said that it must not move */
  want want;

  bool has_passed;
  devbuf_digest passed;        /* results with this digest need no second look */
  devbuf_buffer *first_result; /* if all trials must give the same bits */
  devbuf_buffer *row_counts;   /* on the device, to broadcast over the items */
  devbuf_buffer *on_host;      /* for devbuf_host_operand */
} member;

/* What a right kernel cannot depend on. */
typedef struct setting {
  poison_kind poison;
  spot spot;
} setting;

typedef enum factor { NO_FACTOR, MARGINS, CONTENTS, SHARED_MEMORY, PLACEMENT, ALL_FACTORS } factor;

/* A setting, with perhaps one factor of one member as in another. */
typedef struct conditions {
  setting usual, other;
  factor factor;
  member *member;
} conditions;

static inline setting setting_of(const conditions *now, factor which, const member *m) {
  const bool differs = now->factor == ALL_FACTORS ||
                       (now->factor == which && (which == SHARED_MEMORY || now->member == m));
  return differs ? now->other : now->usual;
}

/* The search for the cause of a failure. */
typedef struct search {
  conditions suspect;
  bool tries_suspect; /* else its usual setting alone, which should pass */
  int confirmations;
} search;

struct devbuf_case {
  devbuf_case *next; /* of all that are open */
  devbuf_device *parent, *device;
  devbuf_rng rng;
  devbuf_site site;
  char name[128];
  bool same_bits;
  member *members;
  int count_by_role[4];

  int trials, trial; /* the second counts from 1, and stays at the one that failed */
  bool is_running, is_searching, is_finished, has_report;
  conditions now;
  search search;
  devbuf_digest results; /* of all that the trial gave */

  const member *wrong; /* whose value failed first */
  devbuf_status status;
  char limits[512];
  char message[ERROR_TEXT];
  devbuf_report report;
};

static inline bool has_result(const member *m) {
  return m->role == DEVBUF_OUTPUT || m->role == DEVBUF_IN_OUT;
}

/* ---- case.c ---- */

bool is_open(const devbuf_case *c);

/* Whether the case is open and has had no error. */
bool is_usable(const devbuf_case *c);

/* Keeps the first failure, with this thread's message. Returns whether there has been none. */
bool keep_status(devbuf_case *c, devbuf_status status);

/* The open cases, for a signal handler, which can take no lock. */
const devbuf_case *first_open_case(void);

/* ---- trial.c ---- */

/* Ends the trials of a case that is being closed. */
void end_trials(devbuf_case *c);

/* Gives each input its data again, where it lies. */
devbuf_status restore_inputs(devbuf_case *c);

/* ---- judge.c ---- */

/* DEVBUF_FAILED or DEVBUF_DAMAGED unless the trial that has just run passes. If it is one of the
 * case's own, and not of a search, that comes with the report and any dumps. */
devbuf_status judge_trial(devbuf_case *c);

/* ---- unchanged.c ---- */

/* The part of an in-out that is not wanted must have its first bits. */
devbuf_status check_unwanted_part(const member *m);

/* The part that is wanted must have the bits that it had after the first trial. */
devbuf_status check_same_bits(member *m);

/* ---- blame.c ---- */

void start_search(devbuf_case *c, setting harmless);

/* Takes the outcome of the search's last trial. Either sets the conditions of another, or completes
 * the case's message and returns false. */
bool continue_search(devbuf_case *c, bool passed);

/* The number and the conditions of the trial, as a line of a report. */
void append_trial(text *t, const devbuf_case *c);

/* ---- faults.c ---- */

/* The same, and where each buffer lies. */
void append_scene(text *t, const devbuf_case *c);

/* Between these, a signal that ends the process first leaves the scene of each running trial. */
void watch_for_faults(void);
void stop_watching_for_faults(void);

#endif
