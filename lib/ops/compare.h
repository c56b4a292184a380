/* The parts of a comparison. */
#ifndef OPS_COMPARE_H
#define OPS_COMPARE_H

#include "runtime/runner.h"

static inline bool is_norm(devbuf_rule rule) {
  return rule >= DEVBUF_RULE_FROBENIUS && rule <= DEVBUF_RULE_INFINITY_NORM;
}

/* This norm comes from the sums of any comparison, so its shards may be of any shape. */
static inline bool is_single_frobenius(const devbuf_report *r) {
  return r->tolerance.rule == DEVBUF_RULE_FROBENIUS && r->map.extent[0] == 1;
}

/* How many of the last axes make up one batch item. */
static inline int item_rank(const devbuf_layout *layout) {
  return LESSER(layout->rank - (layout->batched && layout->rank), 2);
}

devbuf_status make_criterion(criterion *c, devbuf_type got, devbuf_type want,
                             const devbuf_tolerance *tolerance);

/* The quotient of two sums, or of their roots. 0 / 0 is 0. */
double norm_ratio(const devbuf_squares *error, const devbuf_squares *want, bool squared);

/* Takes the norms of each item of two views that the runner can read. Unless `exact`, it also makes
 * the totals of a first pass, and the norms hold only if those are not suspect. */
devbuf_status measure_items(devbuf_device *runner, const devbuf_view *views,
                            const devbuf_shard *shard, const compare_job *comparison, bool exact,
                            norm_result *result);

/* Works out the norm error and the verdict from the rest. */
void conclude(devbuf_report *report);

#endif
