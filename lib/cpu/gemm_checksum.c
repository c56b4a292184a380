/* The checksums of a GEMM on the CPU. */
#include "element/gemm_checksum.h"
#include "cpu.h"

/* The elements that make a thread worth starting. */
enum { GRAIN = 1 << 15 };

typedef struct pass {
  const weighing *weighing;
  const checksum_memory *memory;
} pass;

VECTORISED static void weigh_bands(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const pass *p = argument;
  const weighing w = *p->weighing;
  const int64_t bands = ceil_div(w.rows, PATCH);
  for (int64_t n = begin; n < end; n++) {
    weighed_band band;
    start_band(&w, n / bands, n % bands * PATCH, &band);
    for (int64_t column = 0; column < w.of.columns; column += PATCH)
      if (!weigh_patch(&w, p->memory, &band, column, 1)) return;
    for (int i = 0; i < PATCH; i++) add_to_row(&w, band.item, band.first + i, sum_of_row(&band, i));
  }
}

static void weigh_rounded_range(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const gemm_checksum_job *job = argument;
  for (const rounded_element *at = job->memory.rounded + begin; at < job->memory.rounded + end;
       at++)
    weigh_rounded(&job->gemm, &job->memory, job->scale, *at, sum_some_terms(&job->gemm, *at, 0, 1));
}

void cpu_gemm_checksum(const gemm_checksum_job *job, gemm_findings *found) {
  gemm_blame *blame = &found->blame;
  const gemm_job *gemm = &job->gemm;
  const checksum_memory *m = &job->memory;
  for (int64_t n = 0; n < GREATER(m->weight_count, m->sum_count); n++)
    prepare_checksums(m, job->stream, n);
  for (const weighing *w = job->weighings; w < job->weighings + job->count; w++) {
    in_parallel(w->items * ceil_div(w->rows, PATCH), ceil_div(GRAIN / PATCH, w->of.columns),
                weigh_bands, &(pass){w, m});
    blame->outcome = m->state->outcome;
    if (blame->outcome) return;
  }
  in_parallel(m->state->rounded, ceil_div(GRAIN, gemm->terms), weigh_rounded_range, (void *)job);
  const int64_t lines = gemm->items * gemm->lines[0];
  const divisor rows = divisor_of(gemm->lines[0]);
  for (int64_t line = 0; line < lines; line++)
    blame_line(m->sums, 1 + gemm->paired, lines, rows, line, blame);
}
