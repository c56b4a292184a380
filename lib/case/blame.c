/* Finds the condition to blame for a failure. From a setting that passes, it changes one factor at
 * a time to that of the failing trial. A suspect must then fail and the setting pass several times
 * each, or else chance is at work. */
#include "state.h"

#include <string.h>

enum { CONFIRMATIONS = 9 };

static const char *poison_name(poison_kind poison) {
  return poison == POISON_LARGE      ? "very large values"
         : poison == POISON_NEGATIVE ? "very negative values"
         : poison == POISON_ZERO     ? "zeros"
                                     : "NaNs";
}

/* Not every type has NaNs or negative values. A workspace's poison is meant for any type. */
static const char *poison_of_factor(const conditions *now) {
  const poison_kind poison = now->other.poison;
  const member *m = now->member;
  if (!m || m->role == DEVBUF_WORKSPACE) return poison_name(poison);
  const devbuf_format f = devbuf_format_of(m->buffer->at.view.layout.type);
  return poison == POISON_NAN && !f.nan         ? "arbitrary values"
         : poison == POISON_NEGATIVE && !f.sign ? "very small values"
                                                : poison_name(poison);
}

static const char *spot_name(spot where) {
  return where == AT_START ? "starts against unmapped memory"
         : where == AT_END ? "ends against unmapped memory"
                           : "lies across a 4 GiB line";
}

/* The condition that a factor stands for. */
static void append_factor(text *t, const conditions *now) {
  const char *poison = poison_of_factor(now);
  const quoted_name name = now->member ? quote_name(now->member->buffer) : (quoted_name){""};
  if (now->factor == MARGINS)
    append_text(t, "the padding and guards of %s hold %s", name.text, poison);
  else if (now->factor == CONTENTS)
    append_text(t, "%s starts with %s", name.text, poison);
  else if (now->factor == SHARED_MEMORY)
    append_text(t, "shared memory starts with %s", poison);
  else if (now->factor == PLACEMENT)
    append_text(t, "%s %s", name.text, spot_name(now->other.spot));
  else
    append_text(t, "all poison is %s and each buffer %s", poison, spot_name(now->other.spot));
}

void append_trial(text *t, const devbuf_case *c) {
  const setting usual = c->now.usual;
  append_text(t, "\n  trial   %d of %d%s: the poison is %s, and each buffer %s", c->trial,
              c->trials, c->is_searching ? ", varied to find the cause" : "",
              poison_name(usual.poison), spot_name(usual.spot));
  if (c->now.factor) append_text(t, ", but "), append_factor(t, &c->now);
}

static const char *cause_of(const conditions *suspect) {
  switch (suspect->factor) {
  case MARGINS: return "the kernel reads them";
  case SHARED_MEMORY: return "the kernel reads it before writing it";
  case PLACEMENT: return "the kernel depends on its address, or the test keeps an earlier one";
  case CONTENTS:
    return suspect->member->role == DEVBUF_WORKSPACE
               ? "the kernel reads it before writing it"
               : "the kernel reads it before writing it, or leaves some of it unwritten";
  default: return "no one of these is enough";
  }
}

/* Puts a first line before the failure's report. With no suspect, it is chance. */
static bool give_blame(devbuf_case *c, const conditions *suspect) {
  char report[sizeof c->message];
  memcpy(report, c->message, sizeof report);
  text t = {c->message, sizeof c->message, 0};
  append_text(&t, "%s is wrong only ", QUOTED_NAME(c->wrong->buffer));
  if (suspect) {
    append_text(&t, "when ");
    append_factor(&t, suspect);
    append_text(&t, ": %s", cause_of(suspect));
  } else {
    append_text(&t, "on some runs under the same conditions: look for a race, or for state that "
                    "one launch leaves to the next");
  }
  append_text(&t, "\n%s", report);
  return false;
}

static bool applies(const devbuf_case *c, const conditions *suspect) {
  const member *m = suspect->member;
  const bool poison_differs = suspect->usual.poison != suspect->other.poison;
  switch (suspect->factor) {
  case MARGINS: return m && poison_differs;
  case CONTENTS: return m && poison_differs && m->role != DEVBUF_INPUT && m->role != DEVBUF_IN_OUT;
  case SHARED_MEMORY: return !m && poison_differs && is_gpu(c->device);
  case PLACEMENT: return m && m->moves && suspect->usual.spot != suspect->other.spot;
  case ALL_FACTORS: return !m;
  default: return false;
  }
}

/* Each factor for no member in particular, then for each one. Returns false after the last. */
static bool next_suspect(const devbuf_case *c, conditions *suspect) {
  while (suspect->factor != ALL_FACTORS) {
    suspect->member = suspect->member ? suspect->member->next : c->members;
    if (!suspect->member) suspect->factor++;
    if (applies(c, suspect)) return true;
  }
  return false;
}

static bool try_next(devbuf_case *c, bool suspect) {
  search *s = &c->search;
  s->tries_suspect = suspect;
  c->now = suspect ? s->suspect : (conditions){s->suspect.usual};
  return true;
}

void start_search(devbuf_case *c, setting harmless) {
  c->search = (search){{harmless, c->now.usual}};
  try_next(c, false);
}

/* The Thue-Morse sequence, which no bug that shows on every nth launch can follow. */
static bool is_suspects_turn(int confirmations) {
  return !__builtin_parity((unsigned)confirmations);
}

bool continue_search(devbuf_case *c, bool passed) {
  search *s = &c->search;
  const bool just_begun = s->suspect.factor == NO_FACTOR;
  if (just_begun && !passed && c->trial == 1) return false; /* it has never passed */
  if (passed && !s->confirmations)
    return next_suspect(c, &s->suspect) ? try_next(c, true) : give_blame(c, NULL);
  if (passed == s->tries_suspect) return give_blame(c, NULL);
  if (++s->confirmations == CONFIRMATIONS) return give_blame(c, &s->suspect);
  return try_next(c, is_suspects_turn(s->confirmations));
}
