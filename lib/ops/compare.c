/* Runs a comparison: a fast screen, and an exact pass if the screen is in any doubt. */
#include "compare.h"

#include "job/plan.h"
#include "runtime/pool.h"

#include <devbuf/chunk.h>

#include <string.h>

enum { STAGE_BYTES = 7 << 20 };

typedef struct comparison {
  devbuf_device *runner;
  int views;
  devbuf_view view[MAX_VIEWS];
  devbuf_shard shard;
  compare_job job;
  tally tally;
  uint32_t map[MAP_WORDS];
} comparison;

/* Takes over the totals of a first pass over `count` scalars, unless they leave any doubt. */
static bool accepts_screen(comparison *c, const totals *t, int64_t count) {
  if (t->suspect || (count && may_hold_poison(&c->job.criterion, t))) return false;
  merge_totals(&c->tally.totals, t);
  return true;
}

static devbuf_status run_pass(comparison *c, tally *sum) {
  findings found = {empty_tally()};
  TRY(run_job(c->runner, (any_job){JOB_COMPARE, .compare = &c->job, .result.findings = &found}));
  merge_tally(sum, &found.tally);
  for (int word = 0; word < MAP_WORDS; word++) c->map[word] |= found.map[word];
  return DEVBUF_OK;
}

static devbuf_status compare_reachable(comparison *c, const devbuf_view *views, int count,
                                       const devbuf_shard *shard) {
  compare_job *job = &c->job;
  make_points(&job->space.points, views, count, shard);
  const devbuf_band band = job->geometry.band;
  make_plan(&job->space, NO_INDEX, band);
  if (job->space.planned) {
    tally screened = empty_tally();
    job->exact = false;
    TRY(run_pass(c, &screened));
    if (accepts_screen(c, &screened.totals, job->space.points.count)) return DEVBUF_OK;
    make_plan(&job->space, WHOLE_INDEX, band);
  }
  job->exact = true;
  return run_pass(c, &c->tally);
}

static devbuf_status take_stages(const comparison *c, int64_t elements, devbuf_memory memory,
                                 block *stages) {
  for (int v = 0; v < c->views; v++) {
    stages[v] = (block){.bytes = ceil_div(elements * devbuf_type_bits(c->view[v].layout.type), 8),
                        .memory = memory};
    if (!can_read(c->runner, &c->view[v])) TRY(take_block(c->runner, &stages[v]));
  }
  return DEVBUF_OK;
}

/* Replaces each view that has a stage by its copy there. */
static devbuf_status fill_stages(const comparison *c, const block *stages, devbuf_view *views) {
  for (int v = 0; v < c->views; v++) {
    if (!stages[v].base) continue;
    const devbuf_view copy = devbuf_wrap(c->runner, stages[v].memory, stages[v].base,
                                         devbuf_packed_like(views[v].layout, views[v].layout.type));
    TRY(transfer(&copy, &views[v], false));
    views[v] = copy;
  }
  return DEVBUF_OK;
}

static devbuf_status compare_in_chunks(comparison *c, const block *stages, int64_t elements) {
  devbuf_chunks chunks = devbuf_chunks_of(c->view[0].layout, elements);
  while (devbuf_next_chunk(&chunks)) {
    devbuf_view views[MAX_VIEWS];
    devbuf_shard shard = c->shard;
    for (int axis = 0; axis < chunks.rank; axis++) shard.origin[axis] += chunks.shard.origin[axis];
    for (int v = 0; v < c->views; v++) views[v] = devbuf_chunk(c->view[v], &chunks);
    TRY(fill_stages(c, stages, views));
    TRY(compare_reachable(c, views, c->views, &shard));
  }
  return DEVBUF_OK;
}

/* Where the norm of an item is too large, so is the relative error of some of its elements. */
static devbuf_status locate_in_item(comparison *c, int64_t item) {
  devbuf_view views[2] = {c->view[0], c->view[1]};
  devbuf_shard shard = c->shard;
  for (int axis = views[0].layout.rank - item_rank(&views[0].layout); axis--;
       item /= c->view[0].layout.extent[axis]) {
    const int64_t i = item % c->view[0].layout.extent[axis];
    shard.origin[axis] += i;
    for (int v = 0; v < 2; v++) views[v] = devbuf_slice(views[v], axis, i, 1, 1);
  }
  const tally before = c->tally;
  const criterion norm = c->job.criterion;
  const devbuf_tolerance each = {.rtol = norm.rtol, .equal_nan = norm.equal_nan};
  TRY(make_criterion(&c->job.criterion, views[0].layout.type, views[1].layout.type, &each));
  TRY(compare_reachable(c, views, 2, &shard));
  c->job.criterion = norm;
  c->tally.totals = before.totals;
  c->tally.nans = before.nans;
  c->tally.infinities = before.infinities;
  c->tally.both_poison = before.both_poison;
  return DEVBUF_OK;
}

/* One pass, unless some values are extreme or not finite. */
static devbuf_status compare_items(comparison *c, item_norms *norms) {
  norm_result result;
  TRY(measure_items(c->runner, c->view, &c->shard, &c->job, false, &result));
  if (!accepts_screen(c, &result.totals, layout_count(&c->view[0].layout))) {
    TRY(compare_reachable(c, c->view, 2, &c->shard));
    if (c->tally.totals.max_abs == 0) return DEVBUF_OK;
    TRY(measure_items(c->runner, c->view, &c->shard, &c->job, true, &result));
  }
  *norms = result.items;
  return DEVBUF_OK;
}

static devbuf_status compare_norms(comparison *c, const block *stages, devbuf_report *report) {
  TRY(fill_stages(c, stages, c->view));
  item_norms norms = {0};
  if (is_single_frobenius(report)) {
    TRY(compare_reachable(c, c->view, 2, &c->shard));
    norms.worst_error = norm_ratio(&c->tally.totals.error, &c->tally.totals.want, true);
    norms.failed = norms.worst_error > c->job.criterion.rtol;
  } else {
    TRY(compare_items(c, &norms));
  }
  report->norm_error = norms.worst_error;
  report->failed_items = norms.failed;
  /* A shard cannot know whether the whole fails, so it names no elements. */
  const bool whole =
      !is_single_frobenius(report) ||
      layout_count(&c->view[0].layout) == report->map.extent[1] * report->map.extent[2];
  return norms.failed && whole && !c->tally.mismatches ? locate_in_item(c, norms.worst) : DEVBUF_OK;
}

static devbuf_status run(comparison *c, devbuf_report *report) {
  const int64_t count = layout_count(&c->view[0].layout);
  int staged_bits = 0;
  for (int v = 0; v < c->views; v++)
    if (!can_read(c->runner, &c->view[v])) staged_bits += devbuf_type_bits(c->view[v].layout.type);
  TRY(begin_operation(c->runner, c->view, c->views));
  /* Norms need whole items at once, so their stage is in the host's memory. */
  const bool norm = is_norm(c->job.criterion.rule);
  const int64_t elements =
      norm || !staged_bits ? count : LESSER(count, STAGE_BYTES * INT64_C(8) / staged_bits);
  block stages[MAX_VIEWS] = {{0}};
  devbuf_status status =
      take_stages(c, elements, norm ? DEVBUF_PINNED_MEMORY : DEVBUF_DEVICE_MEMORY, stages);
  if (!status)
    status = norm ? compare_norms(c, stages, report) : compare_in_chunks(c, stages, elements);
  for (int v = 0; v < c->views; v++) give_block(c->runner, &stages[v]);
  return status;
}

static devbuf_status read_code(devbuf_view view, const devbuf_mismatch *m,
                               const devbuf_shard *shard, uint64_t *code, double *value) {
  for (int axis = 0; axis < view.layout.rank; axis++)
    view = devbuf_slice(view, axis, m->at[axis] - shard->origin[axis], 1, 1);
  view = m->imaginary ? devbuf_imaginary(view) : devbuf_real(view);
  const devbuf_view host = devbuf_wrap_host(
      code, devbuf_strided(view.layout.type, view.layout.rank, view.layout.extent, NULL));
  *code = 0;
  TRY(transfer(&host, &view, false));
  *value = devbuf_decode(devbuf_format_of(view.layout.type), *code);
  return DEVBUF_OK;
}

static devbuf_status describe(const comparison *c, const devbuf_view *views, int64_t index,
                              devbuf_mismatch *m) {
  const criterion *rule = &c->job.criterion;
  *m = (devbuf_mismatch){.index = index, .imaginary = index % rule->got.parts};
  index /= rule->got.parts;
  for (int axis = views[0].layout.rank; axis--; index /= c->shard.whole[axis])
    m->at[axis] = index % c->shard.whole[axis];
  TRY(read_code(views[0], m, &c->shard, &m->got_code, &m->got));
  TRY(read_code(views[1], m, &c->shard, &m->want_code, &m->want));
  totals unused = {0};
  m->error = judge_pair(rule, &unused, m->got_code, m->want_code, 0).error;
  return DEVBUF_OK;
}

static devbuf_status fill_report(const comparison *c, const devbuf_view *views, devbuf_report *r) {
  const tally *t = &c->tally;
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
  conclude(r);
  if (!t->mismatches) return DEVBUF_OK;
  memcpy(r->low, t->low, sizeof r->low);
  memcpy(r->high, t->high, sizeof r->high);
  memcpy(r->map.cells, c->map, sizeof r->map.cells);
  memcpy(r->map.items, c->map + DEVBUF_MAP_SIZE * MAP_LINE, sizeof r->map.items);
  for (; r->listed < LESSER(t->mismatches, DEVBUF_LISTED_MISMATCHES); r->listed++)
    TRY(describe(c, views, t->first[r->listed], &r->first[r->listed]));
  return describe(c, views, t->worst, &r->worst);
}

/* The scalars of a view that lie within the band. */
static int64_t count_compared(const comparison *c) {
  const devbuf_layout *layout = &c->view[0].layout;
  const devbuf_band band = c->job.geometry.band;
  const int64_t all = layout_count(layout) * c->job.criterion.got.parts;
  if (!band.limited || !all) return all;
  const int64_t rows = layout->extent[layout->rank - 2], columns = layout->extent[layout->rank - 1];
  const int64_t shift = c->shard.origin[layout->rank - 2] - c->shard.origin[layout->rank - 1];
  int64_t inside = 0;
  for (int64_t row = shift; row < shift + rows; row++) {
    const int64_t first = band.below >= row ? 0 : row - band.below;
    const int64_t last = band.above >= columns - row ? columns - 1 : row + band.above;
    inside += GREATER(last - first + 1, 0);
  }
  return all / (rows * columns) * inside;
}

static void start_report(comparison *c, const devbuf_tolerance *tolerance, devbuf_report *r) {
  const devbuf_layout *layout = &c->view[0].layout;
  const devbuf_rng rng = latest_rng();
  *r = (devbuf_report){.seed = rng.seed,
                       .salt = rng.salt,
                       .got_type = layout->type,
                       .want_type = c->view[1].layout.type,
                       .rank = layout->rank,
                       .tolerance = *tolerance,
                       .elements = count_compared(c),
                       .map.extent = {1, 1, 1}};
  memcpy(r->device, c->runner->info.name, sizeof r->device);
  for (int axis = 0; axis < r->rank; axis++) {
    r->extent[axis] = c->shard.whole[axis];
    r->map.extent[axis < r->rank - item_rank(layout) ? 0 : 3 - r->rank + axis] *= r->extent[axis];
  }
  geometry *g = &c->job.geometry;
  g->parts = c->job.criterion.got.parts;
  g->rows = divisor_of(r->map.extent[1]);
  g->columns = divisor_of(r->map.extent[2]);
  for (int k = 0; k < 3; k++) {
    while ((r->map.extent[k] - 1) >> r->map.shift[k] >= DEVBUF_MAP_SIZE) r->map.shift[k]++;
    g->shift[k] = r->map.shift[k];
  }
}

static devbuf_status check_views(comparison *c, const devbuf_tolerance *tolerance) {
  const devbuf_layout *got = &c->view[0].layout, *want = &c->view[1].layout;
  TRY(check_view(&c->view[0]));
  TRY(check_view(&c->view[1]));
  REQUIRE(same_shape(got, want), "the shapes %s and %s differ", TUPLE(got->rank, got->extent),
          TUPLE(want->rank, want->extent));
  c->view[0].layout.batched = c->view[1].layout.batched = got->batched || want->batched;
  if (tolerance->rule != DEVBUF_RULE_BOUND) return DEVBUF_OK;
  c->view[c->views++] = devbuf_broadcast(tolerance->bound, got->rank, got->extent);
  REQUIRE(!check_view(&c->view[2]), "the bound: %s", devbuf_error());
  REQUIRE(devbuf_format_of(c->view[2].layout.type).parts == 1,
          "a bound must be of a real type, not %s", devbuf_type_name(c->view[2].layout.type));
  return DEVBUF_OK;
}

devbuf_status devbuf_compare_shard(devbuf_view got, devbuf_view want, const devbuf_shard *shard,
                                   devbuf_tolerance tolerance, devbuf_report *report) {
  REQUIRE_POINTER(report);
  comparison c = {.views = 2, .view = {got, want}, .tally = empty_tally()};
  criterion *rule = &c.job.criterion;
  TRY(check_views(&c, &tolerance));
  TRY(resolve_shard(&got.layout, shard, &c.shard));
  TRY(make_criterion(rule, got.layout.type, want.layout.type, &tolerance));
  TRY(effective_band(c.view, 2, &c.shard, tolerance.triangle, &c.job.geometry.band));
  for (int v = 0; v < c.views; v++)
    c.job.wide |= !devbuf_fits_f32(devbuf_format_of(c.view[v].layout.type)) ||
                  c.view[v].layout.type == DEVBUF_UE8M0;
  c.runner = runner_for(c.view, c.views);

  devbuf_report result;
  start_report(&c, &tolerance, &result);
  const int rank = got.layout.rank;
  for (int axis = rank - item_rank(&c.view[0].layout); axis < rank; axis++)
    if (is_norm(rule->rule) && !is_single_frobenius(&result) &&
        got.layout.extent[axis] != c.shard.whole[axis])
      return FAIL(DEVBUF_UNSUPPORTED,
                  "under this norm a shard must hold whole items, and %s of %s does not",
                  TUPLE(rank, got.layout.extent), TUPLE(rank, c.shard.whole));
  if (layout_count(&got.layout)) TRY(run(&c, &result));
  TRY(fill_report(&c, (devbuf_view[]){got, want}, &result));
  *report = result;
  return DEVBUF_OK;
}

devbuf_status devbuf_compare(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance,
                             devbuf_report *report) {
  return devbuf_compare_shard(got, want, NULL, tolerance, report);
}
