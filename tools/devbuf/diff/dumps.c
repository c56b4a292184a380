/* Repeating the comparison of one dump, and holding two runs against each other. */
#include "diff.h"

#include <string.h>

static bool read_comparison(tally *t, const devbuf_file *dump, comparison *job) {
  devbuf_record record;
  if (!succeeds(t, devbuf_read_record(dump, &record))) return false;
  *job = (comparison){{dump, record.got},
                      {dump, record.want},
                      {record.bound < 0 ? NULL : dump, record.bound},
                      record,
                      {record.deviation < 0 ? NULL : dump, record.deviation},
                      {dump, record.drift}};
  return true;
}

/* A failure must not turn into a pass because its dump was converted, or holds only a shard. */
static bool repeat(tally *t, comparison job, outcome *o) {
  if (t->given->meant) job.record.tolerance.trust = DEVBUF_TRUST_MEANT;
  if (!judge(t, job, o)) return false;
  const bool excused = t->given->meant && job.record.verdict == DEVBUF_INCONCLUSIVE;
  if (o->verdict == DEVBUF_PASS && job.record.verdict != DEVBUF_PASS && !excused) {
    o->verdict = job.record.verdict;
    o->compared = false;
    GIVE_REASON(o, "the dump records this verdict, though the tensors that it holds match");
  }
  return true;
}

void diff_dump(tally *t, const devbuf_file *dump) {
  const options *given = t->given;
  comparison job;
  outcome o;
  if (!read_comparison(t, dump, &job)) return;
  const bool overridden = given->has_rule || given->tolerance.equal_nan;
  if (overridden ? judge(t, with_options(job, given), &o) : repeat(t, job, &o)) tell(t, &o);
}

/* The first run's output against the second's. Whether a match proves anything is for each run's
 * own comparison to say. */
static comparison between_outputs(const comparison *runs) {
  comparison job = runs[1];
  job.got = runs[0].got;
  job.want = runs[1].got;
  job.deviation.file = NULL;
  job.record.tolerance.trust = DEVBUF_TRUST_MEANT;
  job.record.device = runs[0].record.device;
  job.record.has_seed = runs[0].record.has_seed;
  job.record.seed = runs[0].record.seed;
  job.record.salt = runs[0].record.salt;
  return job;
}

/* Two right outputs may lie on either side of their reference, twice the tolerance apart. */
static bool one_reference_admits_both(tally *t, const comparison *runs) {
  for (int i = 0; i < 2; i++) {
    comparison crossed = runs[i];
    crossed.got = runs[1 - i].got;
    outcome o;
    if (judge(t, crossed, &o) && o.verdict == DEVBUF_PASS) return true;
  }
  return false;
}

/* Leaves only the distance of the outputs. */
static void forgive_mismatches(outcome *o) {
  devbuf_report *r = &o->report;
  r->mismatches = r->failed_items = 0;
  r->bias = 0;
  r->doubt = DEVBUF_DOUBT_NONE;
  memset(r->map.cells, 0, sizeof r->map.cells);
  memset(r->map.items, 0, sizeof r->map.items);
  o->verdict = DEVBUF_PASS;
}

static void blame_runs(outcome *o) {
  const devbuf_verdict first = o->runs[0].verdict, second = o->runs[1].verdict;
  if (o->verdict != DEVBUF_FAIL)
    o->verdict = first == DEVBUF_FAIL || second == DEVBUF_FAIL ? DEVBUF_FAIL : DEVBUF_INCONCLUSIVE;
  if (!o->compared) return;
  GIVE_REASON(o, "%s",
              first == DEVBUF_PASS    ? "the second run does not pass"
              : second == DEVBUF_PASS ? "the first run does not pass"
                                      : "neither run passes");
}

static bool have_different_seeds(const devbuf_record *a, const devbuf_record *b) {
  return a->salt != b->salt || (a->has_seed && b->has_seed && a->seed != b->seed);
}

void diff_dumps(tally *t, const devbuf_file *a, const devbuf_file *b) {
  comparison jobs[2];
  outcome runs[2], o;
  if (!read_comparison(t, a, &jobs[0]) || !read_comparison(t, b, &jobs[1])) return;
  if (have_different_seeds(&jobs[0].record, &jobs[1].record))
    complain("note: %s and %s were made with different seeds", devbuf_file_path(a),
             devbuf_file_path(b));
  if (!repeat(t, jobs[0], &runs[0]) || !repeat(t, jobs[1], &runs[1]) ||
      !judge(t, with_options(between_outputs(jobs), t->given), &o))
    return;
  o.runs = runs;
  if (runs[0].verdict != DEVBUF_PASS || runs[1].verdict != DEVBUF_PASS) {
    blame_runs(&o);
  } else if (o.compared && o.verdict != DEVBUF_PASS && !t->given->has_rule) {
    const bool agree = one_reference_admits_both(t, jobs);
    if (agree) forgive_mismatches(&o);
    GIVE_REASON(&o, "%s",
                agree ? "both runs match the reference"
                      : "each run passes, but their references differ");
  }
  tell(t, &o);
}
