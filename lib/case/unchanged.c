/* Comparisons of bits, which unlike those of values let poison match itself. */
#include "state.h"

#include "reference/graph/graph.h"
#include "runtime/staging.h"

/* The same bits as a type in which every code is a number. */
static devbuf_view as_codes(devbuf_view view, int part) {
  view = part ? devbuf_imaginary(view) : devbuf_real(view);
  switch (devbuf_type_bits(view.layout.type)) {
  case 64: return devbuf_reinterpret(view, DEVBUF_U64);
  case 32: return devbuf_reinterpret(view, DEVBUF_U32);
  case 16: return devbuf_reinterpret(view, DEVBUF_U16);
  case 8: return devbuf_reinterpret(view, DEVBUF_U8);
  default: return view;
  }
}

typedef struct differences {
  int64_t count, first[DEVBUF_MAX_RANK];
} differences;

static devbuf_status find_differences(devbuf_view got, devbuf_view before, devbuf_tolerance which,
                                      differences *found) {
  which.trust = DEVBUF_TRUST_MEANT;
  for (int part = 0; part < devbuf_format_of(got.layout.type).parts; part++) {
    devbuf_report report;
    TRY(devbuf_compare(as_codes(got, part), as_codes(before, part), which, &report));
    for (int axis = 0; !found->count && axis < report.rank; axis++)
      found->first[axis] = report.first[0].at[axis];
    found->count += report.mismatches;
  }
  return DEVBUF_OK;
}

/* The strict triangle opposite another is a whole triangle of the matrix less one row or column. */
static devbuf_status differ_off_triangle(devbuf_view got, devbuf_view before,
                                         devbuf_triangle triangle, differences *found) {
  const int axis = got.layout.rank - (triangle == DEVBUF_LOWER ? 1 : 2);
  const int64_t rest = got.layout.extent[axis] - 1;
  if (rest <= 0) return DEVBUF_OK;
  const devbuf_tolerance opposite = {
      .rule = DEVBUF_RULE_BITS, .triangle = triangle == DEVBUF_LOWER ? DEVBUF_UPPER : DEVBUF_LOWER};
  TRY(find_differences(devbuf_slice(got, axis, 1, rest, 1), devbuf_slice(before, axis, 1, rest, 1),
                       opposite, found));
  found->first[axis]++;
  return DEVBUF_OK;
}

/* A bound of one byte for each element, zero or infinite, picks those that count. */
static devbuf_status differ_where(devbuf_view got, devbuf_view before, devbuf_ref unjudged,
                                  bool in_unjudged, differences *found) {
  const devbuf_ref none = devbuf_number(0), any = devbuf_number(INFINITY);
  const devbuf_ref bound =
      devbuf_where(unjudged, in_unjudged ? none : any, in_unjudged ? any : none);
  staging s = {got.device, devbuf_chunks_of(got.layout, INT64_MAX)};
  const stage *mask = add_stage(&s, got.memory, devbuf_packed_like(got.layout, DEVBUF_E5M2));
  while (next_staged(&s)) {
    const devbuf_view view = stage_view(&s, mask);
    s.status = devbuf_evaluate(bound, view, NULL, NULL);
    if (!s.status) s.status = find_differences(got, before, devbuf_within_bound(view), found);
  }
  return end_staging(&s);
}

static bool has_mask(const want *w) {
  return w->kind == WANTS_REFERENCE && has_unjudged(w->reference);
}

static devbuf_status report_any(const member *m, const differences *found, const char *which) {
  if (!found->count) return DEVBUF_OK;
  return FAIL(DEVBUF_FAILED, "%s has %" PRId64 " value%s %s, the first at %s",
              QUOTED_NAME(m->buffer), found->count, found->count == 1 ? "" : "s", which,
              TUPLE(m->buffer->at.view.layout.rank, found->first));
}

devbuf_status check_unwanted_part(const member *m) {
  const want *w = &m->want;
  if (!has_mask(w) && !w->tolerance.triangle) return DEVBUF_OK;
  const devbuf_view got = m->buffer->at.view, before = view_before_kernel(got);
  differences found = {0};
  if (has_mask(w)) TRY(differ_where(got, before, unjudged_of(w->reference), true, &found));
  if (w->tolerance.triangle) TRY(differ_off_triangle(got, before, w->tolerance.triangle, &found));
  return report_any(m, &found, "changed in the part that is not wanted");
}

devbuf_status check_same_bits(member *m) {
  const devbuf_view got = m->buffer->at.view;
  if (!m->first_result) return devbuf_clone(m->of->device, got, NULL, &m->first_result);
  const devbuf_view before = devbuf_view_of(m->first_result);
  const want *w = &m->want;
  const devbuf_tolerance wanted = {.rule = DEVBUF_RULE_BITS, .triangle = w->tolerance.triangle};
  differences found = {0};
  TRY(has_mask(w) ? differ_where(got, before, unjudged_of(w->reference), false, &found)
                  : find_differences(got, before, wanted, &found));
  return report_any(m, &found, "with other bits than after the first trial");
}
