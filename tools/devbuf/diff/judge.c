/* Comparing two tensors in files, chunk by chunk. */
#include "diff.h"

#include <string.h>

enum { NORM_WINDOW_BYTES = 32 << 20 };

/* A norm needs whole items, except that the Frobenius norm of a single one adds up. Its chunks are
 * large, because the elements that it blames are those of each chunk's worst item. */
static devbuf_chunks chunks_of_job(const comparison *job, devbuf_layout got, devbuf_layout want) {
  if (job->deviation.file)
    return devbuf_chunks_of(got, INT64_MAX); /* its verdict is on the whole */
  const devbuf_rule rule = job->record.tolerance.rule;
  if (rule != DEVBUF_RULE_FROBENIUS && rule != DEVBUF_RULE_ONE_NORM &&
      rule != DEVBUF_RULE_INFINITY_NORM)
    return chunks_for(got, want);
  int64_t item = 1;
  for (int axis = got.rank > 2 ? got.rank - 2 : job->record.batched; axis < got.rank; axis++)
    item *= got.extent[axis];
  const int64_t large = elements_in(NORM_WINDOW_BYTES, got.type, want.type);
  const bool adds_up = rule == DEVBUF_RULE_FROBENIUS && item == devbuf_count(got);
  return devbuf_chunks_of(got, item > large && !adds_up ? item : large);
}

/* Gives a chunk the tensor's band, whose diagonal is not the chunk's own. */
static void limit_to_band(devbuf_layout *chunk, devbuf_band band, const devbuf_shard *shard) {
  if (!band.limited || chunk->rank < 2) return;
  const int64_t shift = shard->origin[chunk->rank - 2] - shard->origin[chunk->rank - 1];
  chunk->stored = (devbuf_band){true, band.below - shift, band.above + shift};
  chunk->curve_axis = chunk->rank - 1;
}

static devbuf_status judge_by_reference(const devbuf_record *record, devbuf_view got,
                                        devbuf_view want, devbuf_view deviation, devbuf_view drift,
                                        devbuf_report *report) {
  const devbuf_ref estimate =
      devbuf_with_error(devbuf_value_of(want), devbuf_value_of(deviation), devbuf_value_of(drift));
  const devbuf_claims claims = {.truncates = record->truncates,
                                .meant = record->tolerance.trust == DEVBUF_TRUST_MEANT};
  return devbuf_judge(got, devbuf_claiming(estimate, claims), report);
}

static devbuf_status compare(devbuf_device *device, const comparison *job, devbuf_report *report) {
  scan s = {device, chunks_of_job(job, tensor_of(job->got)->layout, tensor_of(job->want)->layout)};
  devbuf_view *got = add_source(&s, job->got);
  const devbuf_view *want = add_source(&s, job->want);
  const devbuf_view *bound = job->bound.file ? add_source(&s, job->bound) : NULL;
  const devbuf_view *deviation = job->deviation.file ? add_source(&s, job->deviation) : NULL;
  const devbuf_view *drift = deviation ? add_source(&s, job->drift) : NULL;
  devbuf_tolerance tolerance = job->record.tolerance;
  *report = (devbuf_report){0};
  while (next_chunk(&s)) {
    got->layout.batched = job->record.batched;
    limit_to_band(&got->layout, job->record.stored, &s.chunks.shard);
    if (deviation) {
      s.status = judge_by_reference(&job->record, *got, *want, *deviation, *drift, report);
      continue;
    }
    if (bound) tolerance.bound = *bound;
    devbuf_report part;
    s.status = devbuf_compare_shard(*got, *want, &s.chunks.shard, tolerance, &part);
    if (s.status == DEVBUF_OK) s.status = devbuf_report_merge(report, &part);
  }
  report->has_seed = job->record.has_seed;
  report->seed = job->record.seed;
  report->salt = job->record.salt;
  return s.status;
}

static bool same_shape(operand left, operand right, outcome *o) {
  const devbuf_layout *a = &tensor_of(left)->layout, *b = &tensor_of(right)->layout;
  if (a->rank == b->rank && memcmp(a->extent, b->extent, (size_t)a->rank * sizeof *a->extent) == 0)
    return true;
  GIVE_REASON(o, "the shapes differ: %s against %s", SHAPE(a->rank, a->extent),
              SHAPE(b->rank, b->extent));
  return false;
}

bool judge(tally *t, comparison job, outcome *o) {
  *o = (outcome){devbuf_file_path(job.got.file), tensor_of(job.got)->name, job.record.device,
                 DEVBUF_FAIL};
  if (!same_shape(job.got, job.want, o) || (job.bound.file && !same_shape(job.got, job.bound, o)) ||
      (job.deviation.file &&
       !(same_shape(job.got, job.deviation, o) && same_shape(job.got, job.drift, o))))
    return true;
  if (compare(t->device, &job, &o->report) != DEVBUF_OK) {
    TROUBLE_WITH(t, "cannot compare \"%s\" of %s: %s", o->name, o->file, devbuf_error());
    return false;
  }
  o->compared = true;
  o->verdict = o->report.verdict;
  return true;
}

comparison with_options(comparison job, const options *given) {
  devbuf_tolerance *tolerance = &job.record.tolerance;
  const devbuf_tolerance recorded = *tolerance;
  if (given->has_rule) {
    *tolerance = given->tolerance;
    tolerance->triangle = recorded.triangle;
    job.bound.file = job.deviation.file = NULL;
  }
  tolerance->equal_nan = recorded.equal_nan || given->tolerance.equal_nan;
  tolerance->trust = given->meant ? DEVBUF_TRUST_MEANT : recorded.trust;
  return job;
}
