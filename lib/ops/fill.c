#include "job/plan.h"
#include "runtime/runner.h"

static _Thread_local devbuf_rng latest;

devbuf_rng latest_rng(void) {
  return latest.fills ? latest : devbuf_seed(0);
}

void advance_rng(const devbuf_pattern *pattern, devbuf_rng *rng) {
  if (!is_random(pattern)) return;
  rng->fills++;
  latest = *rng;
}

/* Whether the sampler is the whole recipe. */
static bool is_plain(const recipe *r, devbuf_band stored) {
  const bool sampled = r->sampler.draw_bits || r->sampler.base <= DEVBUF_BASE_BITS;
  const bool modified = r->quantum != (double)r->sampler.quantum || r->nonzero != 0 ||
                        r->alternate || r->sparsity || r->sprinkle[SPRINKLES - 1];
  const bool structured = r->symmetry || !band_covers(r->referenced, stored) || r->unit_diagonal ||
                          r->diagonal_base != 0;
  return sampled && !modified && !structured;
}

devbuf_status run_fill(const devbuf_view *view, fill_job *job, const devbuf_shard *shard,
                       const zone *zones, int64_t count) {
  devbuf_device *runner = runner_for(view, 1);
  const bool empty = !layout_count(&view->layout);
  TRY(begin_operation(runner, view, 1));
  job->zones = empty || count > FILL_ZONES ? 0 : (int)count;
  for (int z = 0; z < job->zones; z++) job->zone[z] = zones[z];
  for (int64_t z = job->zones; z < count; z++)
    TRY(run_job(runner, (any_job){JOB_PAINT, .zone = &zones[z]}));
  if (!empty) {
    devbuf_view once = *view;
    for (int axis = 0; axis < view->layout.rank; axis++)
      if (repeats(view, axis)) once.layout.extent[axis] = 1;
    make_points(&job->space.points, &once, 1, shard);
    const devbuf_band stored = stored_band(&view->layout, shard);
    job->plain = is_plain(&job->recipe, stored);
    make_plan(&job->space,
              job->plain && !job->recipe.sampler.draw_bits ? PARITY_INDEX : WHOLE_INDEX, stored);
    TRY(run_job(runner, (any_job){JOB_FILL, .fill = job}));
  }
  return end_operation(runner, view, 1);
}

devbuf_status devbuf_fill_shard(devbuf_view view, const devbuf_shard *shard, devbuf_pattern pattern,
                                devbuf_rng *rng) {
  devbuf_shard place;
  fill_job job;
  TRY(check_writable_view(&view));
  TRY(resolve_shard(&view.layout, shard, &place));
  TRY(prepare_fill(&job, &view.layout, &place, &pattern, rng));
  bool watched;
  TRY(before_write(&view, &watched));
  TRY(after_write(&view, watched, run_fill(&view, &job, &place, NULL, 0)));
  advance_rng(&pattern, rng);
  return DEVBUF_OK;
}

devbuf_status devbuf_fill(devbuf_view view, devbuf_pattern pattern, devbuf_rng *rng) {
  return devbuf_fill_shard(view, NULL, pattern, rng);
}
