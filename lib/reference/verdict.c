/* Judges a kernel's output by a reference, or writes the reference out. */

#include "base/float_mode.h"
#include "buffer/access.h"
#include "evaluation.h"
#include "model.h"

#include <string.h>

/* A tile is this square where the output has room, and else as many elements in another shape. */
enum { TILE_SIDE = 64, TILE_ELEMENTS = TILE_SIDE * TILE_SIDE, MOST_SLOTS = 1024 };

static int long_axes(int rank, const int64_t *extent, int64_t *kept) {
  int count = 0;
  for (int axis = 0; axis < rank; axis++)
    if (extent[axis] != 1) kept[count++] = extent[axis];
  return count;
}

/* Gives the reference the view's shape, and as many parts. */
static devbuf_status fit_to_view(devbuf_ref *x, devbuf_view *view) {
  const devbuf_layout *layout = &view->layout;
  TRY(check_ref(*x));
  TRY(check_live_view(view));
  const node n = look_up(*x);
  int64_t own[DEVBUF_MAX_RANK] = {0}, wanted[DEVBUF_MAX_RANK] = {0};
  const bool alike =
      long_axes(n.rank, n.extent, own) == long_axes(layout->rank, layout->extent, wanted) &&
      !memcmp(own, wanted, sizeof own);
  REQUIRE(alike || !n.rank, "the output has the shape %s, and the reference %s", SHAPE(*layout),
          SHAPE(n));
  const bool complex_view = devbuf_format_of(layout->type).parts == 2;
  REQUIRE(complex_view || n.kind != NODE_COMPLEX, "the reference is complex, and %s is not",
          devbuf_type_name(layout->type));
  *x = (n.rank ? devbuf_reshaped : devbuf_broadcast_to)(*x, layout->rank, layout->extent);
  if (complex_view) *x = devbuf_complex(devbuf_real_part(*x), devbuf_imaginary_part(*x));
  return check_ref(*x);
}

static devbuf_ref part_of_ref(devbuf_ref x, int k) {
  return k ? devbuf_imaginary_part(x) : devbuf_real_part(x);
}

static devbuf_view part_of_view(devbuf_view view, int k) {
  return k ? devbuf_imaginary(view) : devbuf_real(view);
}

/* The extent of a matrix axis, 0 for the rows and 1 for the columns, at any rank. */
static int64_t matrix_extent(int rank, const int64_t *extent, int k) {
  return rank + k >= 2 ? extent[rank + k - 2] : 1;
}

typedef struct judging {
  devbuf_view got;
  devbuf_ref want;
  int64_t tile[2];
  devbuf_report report;
  fit_sums sums;
  devbuf_model_findings findings;
  fit_totals *totals; /* MOST_SLOTS of them */
} judging;

static judge_part plan_tiles(const judging *j, const box *piece, const devbuf_layout *layout) {
  const int rank = piece->rank;
  const int64_t rows = matrix_extent(rank, piece->extent, 0);
  const int64_t columns = matrix_extent(rank, piece->extent, 1);
  judge_part p = {.lattice = lattice_of(layout->type),
                  .truncates = look_up(j->want).truncates,
                  .band = layout->stored,
                  .rows = rows,
                  .tile_rows = j->tile[0],
                  .tile_columns = j->tile[1],
                  .down = ceil_div(rows, j->tile[0]),
                  .across = ceil_div(columns, j->tile[1]),
                  .parts = devbuf_format_of(layout->type).parts};
  p.tiles = count_of(rank, piece->extent) / (rows * columns) * p.down * p.across;
  p.slots = LESSER(p.tiles, MOST_SLOTS);
  if (p.band.limited) {
    const int64_t shift = layout->start[rank - 2] - layout->start[rank - 1];
    p.band.below -= shift;
    p.band.above += shift;
  }
  return p;
}

/* Keeps a tile if it is the worst so far, in the coordinates of the whole. */
static void rank_tile(judging *j, const reference_job *job, const box *piece, const fit_totals *t) {
  devbuf_model_findings *f = &j->findings;
  if (strain_of(&t->worst) <= strain_of(&f->tile)) return;
  const judged_tile tile = judged_tile_of(job, t->tile);
  const int rank = piece->rank;
  int64_t rest = tile.item, item = 0, weight = 1;
  for (int axis = GREATER(rank - 2, 0); axis--; weight *= j->got.layout.extent[axis]) {
    item += (piece->origin[axis] + rest % piece->extent[axis]) * weight;
    rest /= piece->extent[axis];
  }
  f->tile = t->worst;
  f->tile_item = item;
  f->tile_row = tile.row + (rank > 1 ? piece->origin[rank - 2] : 0);
  f->tile_column = tile.column + (rank > 0 ? piece->origin[rank - 1] : 0);
}

static void collect_totals(evaluation *e, judging *j, const reference_job *job, const box *piece,
                           devbuf_view slots) {
  copy_view(e, devbuf_wrap_host(j->totals, slots.layout), slots);
  for (int64_t slot = 0; is_working(e) && slot < job->judge.slots; slot++) {
    merge_fit_sums(&j->sums, &j->totals[slot].sums);
    rank_tile(j, job, piece, &j->totals[slot]);
  }
}

/* The test of each element is an ordinary comparison, which gives the report its values and map. */
static devbuf_status compare_piece(judging *j, devbuf_view got, devbuf_view want, devbuf_view bound,
                                   const box *piece) {
  devbuf_shard shard;
  memcpy(shard.whole, j->got.layout.extent, sizeof shard.whole);
  memcpy(shard.origin, piece->origin, sizeof shard.origin);
  devbuf_tolerance tolerance = devbuf_within_bound(bound);
  tolerance.equal_nan = true;
  tolerance.trust = look_up(j->want).meant ? DEVBUF_TRUST_MEANT : DEVBUF_TRUST_WRITTEN;
  got.layout.batched = j->got.layout.batched;
  devbuf_report report;
  TRY(compare_views(got, want, &shard, &tolerance, &report));
  return devbuf_report_merge(&j->report, &report);
}

static void judge_piece(evaluation *e, const box *piece, void *argument) {
  judging *j = argument;
  const devbuf_view original = view_of_box(j->got, piece);
  devbuf_view got = original;
  if (!is_plain(e, &got) || has_unjudged(j->want)) {
    got = scratch_view(e, got.layout.type, piece);
    copy_view(e, got, original);
  }
  judge_part p = plan_tiles(j, piece, &original.layout);
  const devbuf_view want = scratch_view(e, p.parts == 2 ? DEVBUF_CF64 : DEVBUF_F64, piece);
  const devbuf_view bound = scratch_view(e, DEVBUF_F64, piece);
  const devbuf_view slots =
      scratch_view(e, DEVBUF_U8, &(box){1, {0}, {p.slots * (int64_t)sizeof(fit_totals)}});
  p.want = want.data;
  p.bound = bound.data;
  p.totals = slots.data;
  for (; p.part < p.parts; p.part++) {
    const devbuf_view scalars = part_of_view(got, p.part);
    reference_job job;
    prepare_job(e, &job, STAGE_JUDGE, &(part){part_of_ref(j->want, p.part), no_ref, *piece},
                piece->rank - 1);
    job.judge = p;
    job.judge.got = aim(locate_view(&scalars, piece), piece, piece->rank - 1);
    start_job(e, &job, (double)layout_count(&got.layout) * (job.chain.steps + 4));
    collect_totals(e, j, &job, piece, slots);
  }
  if (is_working(e)) e->status = compare_piece(j, got, want, bound, piece);
}

static void conclude_model(judging *j) {
  const devbuf_layout *layout = &j->got.layout;
  const double columns = (double)matrix_extent(layout->rank, layout->extent, 1);
  const double parts = devbuf_format_of(layout->type).parts;
  devbuf_report *r = &j->report;
  r->tolerance.bound = (devbuf_view){0}; /* it lay in scratch memory */
  r->elements -= (int64_t)j->sums.skipped;
  r->model = j->findings;
  r->model.used = true;
  r->model.may_truncate = look_up(j->want).truncates;
  r->model.whole =
      fit_of(&j->sums, parts * (double)layout_count(layout) / columns, parts * columns);
  r->model.unjudged = (int64_t)j->sums.unjudged;
  r->model.truncated =
      r->mismatches > r->never_written && j->sums.untruncated == 0 && !r->model.may_truncate;
  if (model_fails(&r->model)) {
    r->verdict = DEVBUF_FAIL;
    r->doubt = DEVBUF_DOUBT_NONE;
  } else if (r->verdict != DEVBUF_FAIL &&
             (r->model.unjudged || (j->sums.skipped && !r->elements))) {
    r->verdict = DEVBUF_INCONCLUSIVE;
    r->doubt = DEVBUF_DOUBT_UNBOUNDED;
  }
}

static devbuf_status judge_all(judging *j) {
  const devbuf_layout *layout = &j->got.layout;
  if (!layout_count(layout))
    return compare_views(j->got, j->got, NULL, &(devbuf_tolerance){.trust = DEVBUF_TRUST_WRITTEN},
                         &j->report);
  const int64_t rows = matrix_extent(layout->rank, layout->extent, 0);
  const int64_t columns = matrix_extent(layout->rank, layout->extent, 1);
  j->tile[1] = LESSER(columns, TILE_ELEMENTS / LESSER(rows, TILE_SIDE));
  j->tile[0] = LESSER(rows, TILE_ELEMENTS / j->tile[1]);
  int64_t granule[DEVBUF_MAX_RANK];
  for (int axis = 0; axis < layout->rank; axis++)
    granule[axis] = axis < layout->rank - 2 ? 1 : j->tile[axis - layout->rank + 2];
  j->totals = malloc(MOST_SLOTS * sizeof *j->totals);
  if (!j->totals) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to judge by a reference");
  return evaluate_in_pieces(j->want, &j->got, granule, judge_piece, j, &j->report);
}

devbuf_status devbuf_judge(devbuf_view got, devbuf_ref want, devbuf_report *report) {
  REQUIRE_POINTER(report);
  USE_DEFAULT_FLOAT_MODE();
  TRY(fit_to_view(&want, &got));
  judging j = {got, want};
  const devbuf_status status = judge_all(&j);
  free(j.totals);
  TRY(status);
  conclude_model(&j);
  *report = j.report;
  return DEVBUF_OK;
}

/* ---- Writing a reference out ---- */

typedef struct outputs {
  devbuf_ref x;
  const devbuf_view *to[3]; /* the value, the deviation and the drift */
} outputs;

static void write_piece(evaluation *e, const box *piece, void *argument) {
  const outputs *w = argument;
  for (int k = 0; k <= is_complex(w->x); k++) {
    const planes stored = store_part(e, &(part){part_of_ref(w->x, k), no_ref, *piece});
    const devbuf_layout packed = devbuf_strided(DEVBUF_F64, piece->rank, piece->extent, NULL);
    for (int plane = 0; plane < 3 && is_working(e); plane++)
      if (w->to[plane])
        copy_view(e, part_of_view(view_of_box(*w->to[plane], piece), k),
                  devbuf_wrap(e->runner, DEVBUF_DEVICE_MEMORY, stored.data + plane * stored.plane,
                              packed));
  }
}

devbuf_status devbuf_evaluate(devbuf_ref x, devbuf_view value, const devbuf_view *deviation,
                              const devbuf_view *drift) {
  TRY(fit_to_view(&x, &value));
  devbuf_view errors[2];
  outputs w = {x, {&value, deviation, drift}};
  for (int plane = 1; plane < 3; plane++) {
    if (!w.to[plane]) continue;
    const devbuf_layout *layout = &w.to[plane]->layout;
    errors[plane - 1] = *w.to[plane];
    w.to[plane] = &errors[plane - 1];
    TRY(check_live_view(&errors[plane - 1]));
    REQUIRE(same_shape(layout, &value.layout) &&
                devbuf_format_of(layout->type).parts == 1 + is_complex(x),
            "errors of %s %s cannot go with values of %s %s", devbuf_type_name(layout->type),
            SHAPE(*layout), devbuf_type_name(value.layout.type), SHAPE(value.layout));
  }
  static const int64_t anywhere[DEVBUF_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
  return layout_count(&value.layout)
             ? evaluate_in_pieces(x, &value, anywhere, write_piece, &w, NULL)
             : DEVBUF_OK;
}
