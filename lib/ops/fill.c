#include "job/plan.h"
#include "ops.h"

/* Whether the sampler is the whole recipe. */
static bool is_plain(const recipe *r, devbuf_band stored) {
  const bool modified = r->quantum != (double)r->sampler.quantum || r->nonzero != 0 ||
                        r->alternate || r->sparsity || r->sprinkle[SPRINKLES - 1];
  const bool structured = r->symmetry || !band_covers(r->referenced, stored) || r->unit_diagonal ||
                          r->diagonal_base != 0;
  return is_sampled(&r->sampler) && !modified && !structured;
}

void plan_fill(fill_job *job, const devbuf_view *view, const devbuf_shard *shard, const zone *zones,
               int count) {
  job->zones = count;
  for (int z = 0; z < count; z++) job->zone[z] = zones[z];
  devbuf_view once = *view;
  for (int axis = 0; axis < view->layout.rank; axis++)
    if (repeats(view, axis)) once.layout.extent[axis] = 1;
  make_points(&job->space.points, &once, 1, shard);
  const devbuf_band stored = stored_band(&view->layout, shard);
  job->plain = is_plain(&job->recipe, stored);
  const bool is_constant = job->plain && !job->recipe.sampler.draw_bits;
  make_plan(&job->space, is_constant ? PARITY_INDEX : WHOLE_INDEX, stored);
}

devbuf_status run_fill(const devbuf_view *view, fill_job *job, const devbuf_shard *shard,
                       const zone *zones, int64_t count) {
  devbuf_device *runner = runner_for(view, 1);
  const bool empty = !layout_count(&view->layout), paints_apart = empty || count > FILL_ZONES;
  TRY(begin_operation(runner, view, 1));
  if (paints_apart) TRY(paint_zones(runner, zones, count));
  if (!empty) {
    plan_fill(job, view, shard, zones, paints_apart ? 0 : (int)count);
    TRY(submit(runner, &(any_job){JOB_FILL, .fill = job}, 1));
  }
  return end_operation(runner, view, 1);
}
