/* The verdict of a report, and the merging of two. */
#include "compare.h"

#include <string.h>

/* Each rule is monotonic in |want|, so the largest decides whether zeros would have passed. */
static bool zeros_would_pass(const devbuf_report *r) {
  const devbuf_tolerance *t = &r->tolerance;
  criterion c;
  if (r->max_want == 0 || r->zeros_fail || t->rule == DEVBUF_RULE_BITS ||
      make_criterion(&c, r->got_type, r->want_type, t))
    return false;
  if (t->rule == DEVBUF_RULE_BOUND) return true;
  if (is_norm(t->rule)) return t->rtol >= 1;
  const number zero = {0, 0, 0}, want = {devbuf_encode(c.want, r->max_want, true), r->max_want, 0};
  return within_rule(&c, zero, want, difference_of(zero, want),
                     ulp_distance(&c, zero, want, r->max_want), 0);
}

void conclude(devbuf_report *r) {
  if (!is_norm(r->tolerance.rule) || is_single_frobenius(r))
    r->norm_error = norm_ratio(&r->error_squares, &r->want_squares, true);
  if (is_single_frobenius(r))
    r->failed_items =
        r->norm_error > r->tolerance.rtol || (r->tolerance.rtol == 0 && r->max_abs_error > 0);
  const bool all_poison = r->elements && r->both_poison == r->elements;
  r->verdict = r->mismatches || r->failed_items    ? DEVBUF_FAIL
               : all_poison || zeros_would_pass(r) ? DEVBUF_INCONCLUSIVE
                                                   : DEVBUF_PASS;
}

static void merge_mismatches(devbuf_report *total, const devbuf_report *part) {
  const bool first = !total->mismatches;
  if (first || part->worst.error > total->worst.error ||
      (part->worst.error == total->worst.error && part->worst.index < total->worst.index))
    total->worst = part->worst;
  for (int k = 0; k < 3; k++) {
    total->low[k] = first ? part->low[k] : LESSER(total->low[k], part->low[k]);
    total->high[k] = first ? part->high[k] : GREATER(total->high[k], part->high[k]);
  }
  for (int i = 0; i < part->listed; i++) {
    int k = total->listed;
    for (; k && total->first[k - 1].index > part->first[i].index; k--)
      if (k < DEVBUF_LISTED_MISMATCHES) total->first[k] = total->first[k - 1];
    if (k < DEVBUF_LISTED_MISMATCHES) total->first[k] = part->first[i];
    total->listed = LESSER(total->listed + 1, DEVBUF_LISTED_MISMATCHES);
  }
  for (int word = 0; word < MAP_LINE; word++) {
    total->map.items[word] |= part->map.items[word];
    for (int line = 0; line < DEVBUF_MAP_SIZE; line++)
      total->map.cells[line][word] |= part->map.cells[line][word];
  }
}

devbuf_status devbuf_report_merge(devbuf_report *total, const devbuf_report *part) {
  REQUIRE_POINTER(total);
  REQUIRE_POINTER(part);
  if (!part->got_type) return DEVBUF_OK;
  if (!total->got_type) {
    *total = *part;
    return DEVBUF_OK;
  }
  const devbuf_tolerance *a = &total->tolerance, *b = &part->tolerance;
  REQUIRE(total->rank == part->rank && !memcmp(total->extent, part->extent, sizeof total->extent) &&
              total->got_type == part->got_type && total->want_type == part->want_type &&
              a->rule == b->rule && a->atol == b->atol && a->rtol == b->rtol && a->ulps == b->ulps,
          "the reports are of different comparisons: %s %s and %s %s, or their tolerances",
          devbuf_type_name(total->got_type), TUPLE(total->rank, total->extent),
          devbuf_type_name(part->got_type), TUPLE(part->rank, part->extent));
  if (part->mismatches) merge_mismatches(total, part);
  total->elements += part->elements;
  total->mismatches += part->mismatches;
  total->nans += part->nans;
  total->infinities += part->infinities;
  total->never_written += part->never_written;
  total->both_poison += part->both_poison;
  total->failed_items += part->failed_items;
  total->max_abs_error = fmax(total->max_abs_error, part->max_abs_error);
  total->max_rel_error = fmax(total->max_rel_error, part->max_rel_error);
  total->max_ulp = GREATER(total->max_ulp, part->max_ulp);
  total->max_want = fmax(total->max_want, part->max_want);
  total->norm_error = fmax(total->norm_error, part->norm_error);
  total->zeros_fail |= part->zeros_fail;
  merge_ranged(&total->error_squares, &part->error_squares);
  merge_ranged(&total->want_squares, &part->want_squares);
  conclude(total);
  return DEVBUF_OK;
}

const char *devbuf_verdict_name(devbuf_verdict verdict) {
  return verdict == DEVBUF_PASS ? "pass" : verdict == DEVBUF_INCONCLUSIVE ? "inconclusive" : "fail";
}
