/* Plans the checksums of a GEMM. See "Checksums" in docs/gemm.md. */
#include "checksum.h"
#include "operands.h"

#include "ops/ops.h"
#include "runtime/pool.h"
#include "shape/view.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

/* Recomputing one element costs about as much as this many in a whole product. */
enum { ELEMENTS_PER_ROUNDED = 512, MOST_ROUNDED = 1 << 20, MOST_BYTES = 768 << 20 };

/* Operands, sums and results are kept below this, where a double holds them with room to spare. */
#define LARGEST_WHOLE 0x1p51

static bool is_shared_by_items(const matrices *of) {
  bool shared = !has_tables(&of->view);
  for (int axis = 0; axis < of->view.layout.rank - 2; axis++)
    shared &= of->view.layout.extent[axis] == 1 || repeats(&of->view, axis);
  return shared;
}

static void add_weighing(gemm_checksum_job *job, weighing w, int part, int64_t factor,
                         checksum *sums) {
  if (!factor) return;
  const devbuf_layout *layout = &w.of.view.layout;
  memcpy(w.items_per_step, job->gemm.items_per_step, sizeof w.items_per_step);
  w.rows = layout->extent[layout->rank - 2];
  w.is_strided = w.of.even && is_even_axis(layout, layout->rank - 2) && !has_tables(&w.of.view);
  if (devbuf_is_float(w.of.format) && w.of.format.bits <= 32)
    w.limit = fmin(w.limit, NARROW_FLOAT_LIMIT);
  w.part = part;
  w.factor = factor;
  w.sums = sums;
  job->weighings[job->count++] = w;
}

/* Adds a pass for each part of D that a complex scalar times i^turns sends this part to. */
static void add_multiple(gemm_checksum_job *job, const weighing *w, int part, const double *scalar,
                         int turns) {
  const int64_t lines = job->gemm.items * job->gemm.lines[0];
  for (int k = 0; k <= job->gemm.paired; k++) {
    const int quarter = (turns + k) % 4;
    add_weighing(job, *w, part, (int64_t)(scalar[k] * job->scale) * (quarter < 2 ? 1 : -1),
                 job->memory.sums + quarter % 2 * lines);
  }
}

/* From here on, D's type may have rounded or saturated a multiple of 1 / scale. */
static double limit_of_result(devbuf_format f, double scale) {
  const double digits = devbuf_is_float(f) ? ldexp(1, f.mantissa + 1) : INFINITY;
  return fmin(fmin(digits, highest_value(f) * scale), LARGEST_WHOLE);
}

/* `b` is B's pass, and `largest` is the limit for A and B. */
static void list_weighings(gemm_checksum_job *job, weighing b, double largest) {
  const gemm_job *g = &job->gemm;
  const checksum_memory *m = &job->memory;
  const int64_t lines = g->items * g->lines[0], k = g->factor[0].columns;
  checksum *weighted_b = m->sums + (lines << g->paired);
  b.weights = m->weights;
  for (int part = 0; part < b.of.format.parts; part++)
    add_weighing(job, b, part, part && b.of.conjugate ? -1 : 1, weighted_b + part * b.items * k);

  weighing a = {g->factor[0], .items = g->items, .grain = 1,
                .scale = 1,   .limit = largest,  .weights_per_item = b.items > 1 ? k : 0};
  for (int other = 0; other < b.of.format.parts; other++) {
    a.weights = weighted_b + other * b.items * k;
    for (int part = 0; part < a.of.format.parts; part++)
      add_multiple(job, &a, part, g->alpha, other + part * (a.of.conjugate ? 3 : 1));
  }

  const weighing c = {
      g->c,       .items = g->items,     .grain = 1,
      .scale = 1, .weights = m->weights, .limit = fmin(largest * largest, LARGEST_WHOLE)};
  for (int part = 0; g->has_c && part < c.of.format.parts; part++)
    add_multiple(job, &c, part, g->beta, part);

  /* D comes last, so that it is not held against operands that are not whole. */
  const weighing d = {g->want,
                      .items = g->items,
                      .grain = 1 / job->scale,
                      .scale = job->scale,
                      .is_result = true,
                      .weights = m->weights,
                      .limit = limit_of_result(g->want.format, job->scale)};
  for (int part = 0; part <= g->paired; part++)
    add_weighing(job, d, part, -1, m->sums + part * lines);
}

static bool stores_everything(const gemm_job *job) {
  return !job->factor[0].view.layout.stored.limited && !job->factor[1].view.layout.stored.limited &&
         !job->c.view.layout.stored.limited && !job->want.view.layout.stored.limited;
}

devbuf_status blame_rows(devbuf_device *runner, const devbuf_gemm *gemm, const gemm_job *g,
                         gemm_findings *found) {
  *found = (gemm_findings){no_blame()};
  gemm_checksum_job job; /* large, so its members are set one by one */
  job.gemm = *g;
  job.scale = 1 / scalar_grain(gemm);
  job.count = 0;
  /* Up to here the reference is exact, and so equal to what the checksums stand for. */
  const double weight = alpha_magnitude(gemm) * (double)(g->terms << g->paired) +
                        beta_magnitude(gemm) * (1 + g->paired);
  const double largest = ceil(sqrt(0x1p53 / (weight * job.scale)));
  if (!(largest >= 2 && job.scale < 0x1p100 && job.scale > 0x1p-100)) {
    found->blame.outcome = OPERANDS_NOT_WHOLE;
    return DEVBUF_OK;
  }

  const weighing b = {transposed_matrices(&g->factor[1]), .grain = 1, .scale = 1, .limit = largest,
                      .items = is_shared_by_items(&g->factor[1]) ? 1 : g->items};
  const double lines = (double)g->items * (double)g->lines[0], columns = (double)g->want.columns;
  const double sums = lines * (1 + g->paired) + (double)b.items * (double)g->terms;
  const double rounded = g->paired ? 0 : fmin(lines * columns / ELEMENTS_PER_ROUNDED, MOST_ROUNDED);
  const double bytes = (columns + sums + 1) * sizeof(checksum) + rounded * sizeof(rounded_element);
  if (bytes > MOST_BYTES || !stores_everything(g)) return DEVBUF_UNSUPPORTED;

  /* The weights are drawn after the kernel has run, and from nothing that it could know. */
  if (getentropy(&job.stream, sizeof job.stream))
    return FAIL(DEVBUF_IO, "no random bits for the checksums of a GEMM: %s", strerror(errno));
  allocation scratch = {.bytes = (int64_t)bytes, .memory = DEVBUF_DEVICE_MEMORY};
  TRY(take_memory(runner, &scratch));
  checksum_memory *m = &job.memory;
  *m = (checksum_memory){.state = (checksum_state *)scratch.base,
                         .most_rounded = (unsigned)rounded,
                         .weights = (checksum *)scratch.base + 1,
                         .weight_count = (int64_t)columns,
                         .sum_count = (int64_t)sums};
  m->sums = m->weights + m->weight_count;
  m->rounded = (rounded_element *)(m->sums + m->sum_count);
  list_weighings(&job, b, largest);
  const devbuf_status status = run_jobs(
      runner, &(any_job){JOB_GEMM_CHECKSUM, .gemm_checksum = &job, .result.gemm = found}, 1);
  give_memory(runner, &scratch);
  return status;
}
