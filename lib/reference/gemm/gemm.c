/* The reference, and the check that makes it a piece at a time. */
#include "operands.h"

#include "runtime/pool.h"
#include "runtime/runner.h"

#include <devbuf/chunk.h>

#include <stdlib.h>

/* A piece is about square, in whole tiles, so that each operand is read as seldom as can be. */
enum { PIECE_BYTES = 14 << 20, PIECE_ROWS = 1024, PIECE_TILE = 64 };

enum { A, B, C, WANT, BOUND, VIEWS };
static const char *const names[VIEWS] = {"A", "B", "C", "the result", "the bound"};

/* Lists the job's views. One that it lacks is stood in for by A. */
static void list_views(const gemm_job *job, devbuf_view *views) {
  views[A] = job->factor[0].view;
  views[B] = job->factor[1].view;
  views[C] = job->has_c ? job->c.view : views[A];
  views[WANT] = job->want.view;
  views[BOUND] = job->has_bound ? job->bound.view : views[A];
}

static devbuf_status find_runner(const devbuf_view *views, int count, devbuf_device **runner) {
  *runner = runner_for(views, count);
  for (int v = 0; v < count; v++)
    REQUIRE(v == WANT ? can_write(*runner, &views[v]) : can_read(*runner, &views[v]),
            "%s is in memory that %s cannot use; devbuf_clone puts a copy on a device", names[v],
            (*runner)->info.name);
  return DEVBUF_OK;
}

static void aim(gemm_plan *product, devbuf_view want, const devbuf_view *bound) {
  product->job.want = result_matrices(product, want);
  product->job.has_bound = bound;
  if (bound) product->job.bound = result_matrices(product, *bound);
}

static devbuf_status run(devbuf_device *runner, const gemm_job *job) {
  devbuf_view views[VIEWS];
  list_views(job, views);
  TRY(begin_operation(runner, views, VIEWS));
  TRY(run_job(runner, (any_job){JOB_GEMM, .gemm = job}));
  return end_operation(runner, views, VIEWS);
}

static devbuf_status overlap(const devbuf_view *a, const devbuf_view *b, bool *found) {
  *found = false;
  const bool may =
      layout_count(&a->layout) && layout_count(&b->layout) && host_can_see(a) == host_can_see(b);
  return may ? views_overlap(a, b, found) : DEVBUF_OK;
}

static devbuf_status check_output(const gemm_job *job, const devbuf_view *views, int output) {
  const devbuf_view *view = &views[output];
  for (int axis = 0; axis < view->layout.rank; axis++)
    REQUIRE(!repeats(view, axis), "axis %d of %s has stride 0", axis, names[output]);
  for (int v = 0; v < output; v++) {
    bool found;
    if (v == C && (!job->has_c || (output == WANT && same_places(view, &views[C])))) continue;
    TRY(overlap(view, &views[v], &found));
    REQUIRE(!found, "%s overlaps %s", names[output], names[v]);
  }
  return DEVBUF_OK;
}

static devbuf_status run_watched(devbuf_device *runner, const gemm_job *job) {
  if (!job->has_bound) return run(runner, job);
  bool watched;
  TRY(before_write(&job->bound.view, &watched));
  return after_write(&job->bound.view, watched, run(runner, job));
}

devbuf_status devbuf_gemm_reference(const devbuf_gemm *gemm, devbuf_view want,
                                    const devbuf_view *bound) {
  REQUIRE_POINTER(gemm);
  gemm_plan product;
  TRY(plan_gemm(gemm, want, &product));
  TRY(check_writable_view(&want));
  if (bound) {
    const devbuf_layout *layout = &bound->layout;
    TRY(check_writable_view(bound));
    REQUIRE(layout->type == DEVBUF_F32 || layout->type == DEVBUF_F64,
            "the bound must be f32 or f64, not %s", devbuf_type_name(layout->type));
    REQUIRE(same_shape(layout, &want.layout), "the bound has the shape %s, and the result %s",
            TUPLE(layout->rank, layout->extent), TUPLE(want.layout.rank, want.layout.extent));
  }
  if (!layout_count(&want.layout)) return DEVBUF_OK;

  aim(&product, want, bound);
  devbuf_view views[VIEWS];
  list_views(&product.job, views);
  devbuf_device *runner;
  TRY(find_runner(views, VIEWS, &runner));
  TRY(check_output(&product.job, views, WANT));
  if (bound) TRY(check_output(&product.job, views, BOUND));
  bool watched;
  TRY(before_write(&want, &watched));
  return after_write(&want, watched, run_watched(runner, &product.job));
}

/* A check under way. Its block holds the reference and the bound for one piece of D. */
typedef struct check {
  gemm_plan product;
  devbuf_device *runner;
  devbuf_view d;
  devbuf_type bound_type;
  block scratch;
} check;

static devbuf_status start_check(const devbuf_gemm *gemm, check *c) {
  REQUIRE_POINTER(gemm);
  *c = (check){.d = gemm->d};
  TRY(plan_gemm(gemm, gemm->d, &c->product));
  c->bound_type = devbuf_fits_f32(c->product.job.model.output) ? DEVBUF_F32 : DEVBUF_F64;
  devbuf_view views[VIEWS];
  list_views(&c->product.job, views);
  for (int v = A; v <= (c->product.job.has_c ? C : B); v++) {
    bool found;
    TRY(overlap(&gemm->d, &views[v], &found));
    REQUIRE(!found,
            "D overlaps %s, which the kernel has therefore changed; give a copy of %s that "
            "was made before it ran",
            names[v], names[v]);
  }
  return find_runner(views, WANT, &c->runner);
}

static int64_t aligned_bytes(int64_t elements, devbuf_type type) {
  return ceil_div(elements * devbuf_type_bits(type), 8 * 256) * 256;
}

static devbuf_status take_scratch(check *c, int64_t elements, devbuf_memory memory) {
  c->scratch = (block){.bytes = aligned_bytes(elements, c->d.layout.type) +
                                aligned_bytes(elements, c->bound_type) + 1,
                       .memory = memory};
  return take_block(c->runner, &c->scratch);
}

/* Lays the reference and the bound for a piece of this shape in the scratch block. */
static void place(const check *c, devbuf_layout shape, devbuf_view *want, devbuf_view *bound) {
  char *second = c->scratch.base + aligned_bytes(layout_count(&shape), shape.type);
  *want = devbuf_wrap(c->runner, c->scratch.memory, c->scratch.base,
                      devbuf_packed_like(shape, shape.type));
  *bound =
      devbuf_wrap(c->runner, c->scratch.memory, second, devbuf_packed_like(shape, c->bound_type));
}

static devbuf_chunks cut_into_pieces(const check *c) {
  const devbuf_layout *d = &c->d.layout;
  const int copies = can_read(c->runner, &c->d) ? 1 : 2; /* the comparison stages the other */
  const int64_t elements = PIECE_BYTES * INT64_C(8) /
                           (copies * devbuf_type_bits(d->type) + devbuf_type_bits(c->bound_type));
  devbuf_chunks chunks = devbuf_chunks_of(*d, elements);
  const int last = d->rank - 1;
  if (c->product.item_rank == 2 && chunks.step[last - 1] < d->extent[last - 1]) {
    const int64_t tall = GREATER(chunks.step[last - 1] / PIECE_TILE * PIECE_TILE, PIECE_ROWS);
    chunks.step[last - 1] = LESSER(tall, d->extent[last - 1]);
    const int64_t wide = elements / chunks.step[last - 1];
    chunks.step[last] = wide < d->extent[last] ? wide / PIECE_TILE * PIECE_TILE : d->extent[last];
  }
  return chunks;
}

static devbuf_status check_pieces(const check *c, devbuf_chunks *chunks, devbuf_report *total) {
  while (devbuf_next_chunk(chunks)) {
    const devbuf_view got = devbuf_chunk(c->d, chunks);
    devbuf_view want, bound;
    place(c, got.layout, &want, &bound);
    if (layout_count(&got.layout)) {
      gemm_plan piece = c->product;
      for (int axis = 0; axis < chunks->rank; axis++)
        slice_gemm(&piece, axis, chunks->shard.origin[axis], chunks->extent[axis]);
      aim(&piece, want, &bound);
      TRY(run(c->runner, &piece.job));
    }
    devbuf_report part;
    TRY(devbuf_compare_shard(got, want, &chunks->shard, devbuf_within_bound(bound), &part));
    TRY(devbuf_report_merge(total, &part));
  }
  return DEVBUF_OK;
}

devbuf_status devbuf_gemm_check(const devbuf_gemm *gemm, devbuf_report *report) {
  REQUIRE_POINTER(report);
  check c;
  TRY(start_check(gemm, &c));
  devbuf_chunks chunks = cut_into_pieces(&c);
  int64_t elements = layout_count(&c.d.layout) != 0;
  for (int axis = 0; axis < chunks.rank; axis++) elements *= chunks.step[axis];
  TRY(take_scratch(&c, elements, DEVBUF_DEVICE_MEMORY));
  devbuf_report total = {0};
  const devbuf_status status = check_pieces(&c, &chunks, &total);
  give_block(c.runner, &c.scratch);
  if (status) return status;
  total.tolerance.bound = (devbuf_view){0}; /* it lay in the scratch block */
  *report = total;
  return DEVBUF_OK;
}

/* Makes the whole reference, which a dump needs, in memory that does not crowd the GPU. */
static devbuf_status expect_whole(const devbuf_gemm *gemm, devbuf_site where,
                                  const char **message) {
  check c;
  TRY(start_check(gemm, &c));
  const bool packed = devbuf_type_bits(c.d.layout.type) < 8; /* see can_write */
  TRY(take_scratch(&c, layout_count(&c.d.layout),
                   packed ? DEVBUF_DEVICE_MEMORY : DEVBUF_PINNED_MEMORY));
  devbuf_view want, bound;
  place(&c, c.d.layout, &want, &bound);
  const devbuf_status status = devbuf_gemm_reference(gemm, want, &bound);
  if (!status) *message = devbuf_expect(c.d, want, devbuf_within_bound(bound), where);
  give_block(c.runner, &c.scratch);
  return status;
}

const char *devbuf_expect_gemm(const devbuf_gemm *gemm, devbuf_site where) {
  const char *directory = getenv("DEVBUF_DUMP_DIR"), *message = NULL;
  devbuf_report report;
  if (!(directory && *directory) && !devbuf_gemm_check(gemm, &report) &&
      report.verdict == DEVBUF_PASS)
    return NULL;
  if (!where.got) where.got = "D";
  if (!where.want) where.want = "the reference GEMM";
  return expect_whole(gemm, where, &message) ? devbuf_error() : message;
}
