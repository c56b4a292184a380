/* From findings to a report and its verdict, and the merging of reports. */
#include "compare.h"

#include "base/float_mode.h"
#include "element/compare/spread.h"
#include "shape/coverage.h"

#include <string.h>

static int listed_in(const tally *t) {
  return (int)LESSER(t->mismatches, DEVBUF_LISTED_MISMATCHES);
}

/* Leaves *pair alone unless the findings name the index. */
static void look_up_pair(const findings *f, int64_t index, code_pair *pair) {
  for (int k = 0; k < listed_in(&f->tally); k++)
    if (f->tally.first[k] == index) *pair = f->first[k];
}

void merge_findings(findings *all, const findings *more) {
  if (!more->tally.mismatches) {
    merge_tally(&all->tally, &more->tally);
    return;
  }
  const findings before = *all;
  merge_tally(&all->tally, &more->tally);
  for (int k = 0; k < listed_in(&all->tally); k++) {
    look_up_pair(&before, all->tally.first[k], &all->first[k]);
    look_up_pair(more, all->tally.first[k], &all->first[k]);
  }
  if (all->tally.worst == more->tally.worst) all->worst = more->worst;
  for (int word = 0; word < MAP_WORDS; word++) all->map[word] |= more->map[word];
}

static devbuf_mismatch describe(const devbuf_report *r, const criterion *c, int64_t index,
                                code_pair codes) {
  totals unused = {0};
  devbuf_mismatch m = {.index = index,
                       .imaginary = index % c->got.parts,
                       .got = devbuf_decode(c->got, codes.got),
                       .want = devbuf_decode(c->want, codes.want),
                       .got_code = codes.got,
                       .want_code = codes.want,
                       .error = judge_pair(c, &unused, codes.got, codes.want, 0).error};
  index /= c->got.parts;
  for (int axis = r->rank; axis--; index /= r->extent[axis]) m.at[axis] = index % r->extent[axis];
  return m;
}

static void write_findings(devbuf_report *r, const criterion *c, const findings *found) {
  const tally *t = &found->tally;
  r->mismatches = t->mismatches;
  r->nans = t->nans;
  r->infinities = t->infinities;
  r->never_written = t->never_written;
  r->both_poison = t->both_poison;
  r->max_abs_error = t->totals.max_abs;
  r->max_rel_error = t->totals.max_rel;
  r->max_ulp = t->totals.max_ulp;
  r->max_want = t->totals.max_want;
  r->error_squares = t->totals.error;
  r->want_squares = t->totals.want;
  r->zeros_fail = t->totals.zeros_fail;
  const double squares = r->want_squares.medium;
  r->bias = !t->mismatches && squares > 0 ? t->totals.bias / squares : 0;
  if (!t->mismatches) return;
  memcpy(r->low, t->low, sizeof r->low);
  memcpy(r->high, t->high, sizeof r->high);
  memcpy(r->map.cells, found->map, sizeof r->map.cells);
  memcpy(r->map.items, found->map + DEVBUF_MAP_SIZE * MAP_LINE, sizeof r->map.items);
  r->listed = listed_in(t);
  for (int k = 0; k < r->listed; k++) r->first[k] = describe(r, c, t->first[k], found->first[k]);
  r->worst = describe(r, c, t->worst, found->worst);
}

/* The inverse of write_findings. */
static findings findings_of(const devbuf_report *r) {
  findings found = {empty_tally()};
  tally *t = &found.tally;
  t->mismatches = r->mismatches;
  t->nans = r->nans;
  t->infinities = r->infinities;
  t->never_written = r->never_written;
  t->both_poison = r->both_poison;
  t->totals = (totals){.max_abs = r->max_abs_error,
                       .max_rel = r->max_rel_error,
                       .max_ulp = r->max_ulp,
                       .max_want = r->max_want,
                       .error = r->error_squares,
                       .want = r->want_squares,
                       .zeros_fail = r->zeros_fail,
                       .bias = r->bias * r->want_squares.medium};
  if (!r->mismatches) return found;
  memcpy(t->low, r->low, sizeof r->low);
  memcpy(t->high, r->high, sizeof r->high);
  memcpy(found.map, r->map.cells, sizeof r->map.cells);
  memcpy(found.map + DEVBUF_MAP_SIZE * MAP_LINE, r->map.items, sizeof r->map.items);
  for (int k = 0; k < listed_in(t); k++) {
    t->first[k] = r->first[k].index;
    found.first[k] = (code_pair){r->first[k].got_code, r->first[k].want_code};
  }
  t->worst = r->worst.index;
  t->worst_error = r->worst.error;
  found.worst = (code_pair){r->worst.got_code, r->worst.want_code};
  return found;
}

void conclude(devbuf_report *r, const criterion *c, const findings *found) {
  write_findings(r, c, found);
  if (!is_norm(c->rule) || is_single_frobenius(r))
    r->norm_error = norm_ratio(&r->error_squares, &r->want_squares, true);
  if (is_single_frobenius(r))
    r->failed_items = r->norm_error > c->rtol || (c->rtol == 0 && r->max_abs_error > 0);
  const bool fails = r->mismatches || r->failed_items || is_biased(r);
  r->doubt = fails ? DEVBUF_DOUBT_NONE : find_doubt(r, c);
  r->verdict = fails ? DEVBUF_FAIL : r->doubt ? DEVBUF_INCONCLUSIVE : DEVBUF_PASS;
}

static bool same_comparison(const devbuf_report *x, const devbuf_report *y) {
  const devbuf_tolerance *a = &x->tolerance, *b = &y->tolerance;
  const bool same_atol = a->atol == b->atol || (a->scaled_atol > 0 && b->scaled_atol > 0);
  return x->rank == y->rank && !memcmp(x->extent, y->extent, sizeof x->extent) &&
         x->got_type == y->got_type && x->want_type == y->want_type && a->rule == b->rule &&
         same_atol && a->limits_bias == b->limits_bias && a->rtol == b->rtol &&
         a->ulps == b->ulps && a->equal_nan == b->equal_nan && a->triangle == b->triangle;
}

/* Of two resolved ones. */
static devbuf_trust lesser_trust(devbuf_trust a, devbuf_trust b) {
  if (a == b) return a;
  const bool nothing = a == DEVBUF_TRUST_NOTHING || b == DEVBUF_TRUST_NOTHING;
  return nothing ? DEVBUF_TRUST_NOTHING : DEVBUF_TRUST_WRITTEN;
}

static devbuf_status add_part(devbuf_report *total, const devbuf_report *part) {
  REQUIRE(same_comparison(total, part),
          "the reports are of different comparisons: %s %s and %s %s, or their tolerances",
          devbuf_type_name(total->got_type), TUPLE(total->rank, total->extent),
          devbuf_type_name(part->got_type), TUPLE(part->rank, part->extent));
  if (part->max_want > total->max_want) { /* the whole is scaled as its largest part is */
    total->tolerance.atol = part->tolerance.atol;
    total->tolerance.scaled_atol = part->tolerance.scaled_atol;
  }
  criterion c;
  TRY(make_criterion(&c, total->got_type, total->want_type, &total->tolerance));
  findings all = findings_of(total);
  const findings more = findings_of(part);
  merge_findings(&all, &more);
  total->shard_shift = 0;
  total->elements += part->elements;
  total->failed_items += part->failed_items;
  total->norm_error = fmax(total->norm_error, part->norm_error);
  total->coverage = add_coverage(total->coverage, part->coverage);
  total->has_seed &= part->has_seed && part->seed == total->seed && part->salt == total->salt;
  total->tolerance.trust = lesser_trust(total->tolerance.trust, part->tolerance.trust);
  total->varies |= part->varies;
  for (int k = 0; k < 2; k++) merge_spread(&total->spread[k], &part->spread[k]);
  conclude(total, &c, &all);
  return DEVBUF_OK;
}

devbuf_status devbuf_report_merge(devbuf_report *total, const devbuf_report *part) {
  REQUIRE_POINTER(total);
  REQUIRE_POINTER(part);
  REQUIRE(!total->model.used && !part->model.used,
          "a verdict by a reference is on a whole tensor, and cannot be merged");
  USE_DEFAULT_FLOAT_MODE();
  if (!total->got_type)
    *total = *part;
  else if (part->got_type)
    TRY(add_part(total, part));
  if (total->verdict != DEVBUF_FAIL &&
      total->coverage != coverage_of(total->rank, NULL, total->extent)) {
    total->verdict = DEVBUF_INCONCLUSIVE;
    total->doubt = DEVBUF_DOUBT_COVERAGE;
  }
  return DEVBUF_OK;
}

const char *devbuf_verdict_name(devbuf_verdict verdict) {
  return verdict == DEVBUF_PASS ? "pass" : verdict == DEVBUF_INCONCLUSIVE ? "inconclusive" : "fail";
}
