/* Arithmetic as kernels do it. */
#include "kernels.h"

double kept(const run *r, double value) {
  return r->type == DEVBUF_F64 ? value : (double)(float)value;
}

typedef struct terms {
  const run *r;
  const double *a, *b;
  int64_t a_step, b_step;
} terms;

static double add_run(const terms *t, double sum, int64_t first, int64_t end, int64_t step) {
  for (int64_t k = first; k < end; k += step) {
    const double a = t->a[k * t->a_step], b = t->b ? t->b[k * t->b_step] : 1;
    sum = kept(t->r, t->r->fused ? fma(a, b, sum) : sum + kept(t->r, a * b));
  }
  return sum;
}

static double add_halves(const terms *t, int64_t first, int64_t end) {
  if (end - first <= 2) return add_run(t, 0, first, end, 1);
  const int64_t middle = (first + end) / 2;
  return kept(t->r, add_halves(t, first, middle) + add_halves(t, middle, end));
}

double sum_of(const run *r, double start, const double *a, int64_t a_step, const double *b,
              int64_t b_step, int64_t count) {
  enum { LANES = 8, BLOCK = 48 };
  const terms t = {r, a, b, a_step, b_step};
  const int64_t n = count > r->dropped ? count - r->dropped : 0;
  if (r->order == SEQUENTIAL) return add_run(&t, start, 0, n, 1);
  if (r->order == PAIRWISE) return kept(r, start + add_halves(&t, 0, n));
  for (int64_t k = 0; r->order == STRIDED && k < LANES; k++)
    start = kept(r, start + add_run(&t, 0, k, n, LANES));
  for (int64_t k = 0; r->order == BLOCKED && k < n; k += BLOCK)
    start = kept(r, start + add_run(&t, 0, k, k + BLOCK < n ? k + BLOCK : n, 1));
  return start;
}

/* GPUs have an instruction for the power of two. */
double exp_of(const run *r, double x) {
  return kept(r, r->fused ? exp2(kept(r, x * kept(r, M_LOG2E))) : exp(x));
}

double gelu_of(const run *r, double x) {
  return kept(r, x / 2 * kept(r, 1 + kept(r, erf(kept(r, x * kept(r, M_SQRT1_2))))));
}
