/* Data on which a correct kernel makes no error. See "Exact data" in docs/gemm.md. */
#include "operands.h"

#include "base/status.h"
#include "ops/compare.h"

static devbuf_format format_of(devbuf_view view) {
  return devbuf_format_of(view.layout.type);
}

/* Whole numbers up to `top` in magnitude, with no zeros if there is any other choice. */
static devbuf_pattern whole_numbers(devbuf_view view, double top) {
  const devbuf_format f = format_of(view);
  const int64_t high = (int64_t)fmin(top, largest_whole(f));
  devbuf_pattern pattern = devbuf_integer(f.sign ? -high : high > 1, high);
  pattern.no_zeros = f.sign != 0;
  return pattern;
}

/* Both factors alternate in sign, so the terms of an element share a sign, and the second half of
 * B is negated. Partial sums then grow as far as they can, while the result stays small. */
static devbuf_status fill_cancelling(devbuf_view a, devbuf_view b, int axis, int64_t top,
                                     devbuf_rng *rng) {
  const int64_t k = b.layout.extent[axis], half = k / 2;
  devbuf_pattern rising = devbuf_integer(1, top);
  devbuf_pattern falling = half % 2 ? rising : devbuf_integer(-top, -1);
  rising.alternate = falling.alternate = true;
  TRY(devbuf_fill(a, rising, rng));
  TRY(devbuf_fill(devbuf_slice(b, axis, 0, half, 1), rising, rng));
  return devbuf_fill(devbuf_slice(b, axis, half, k - half, 1), falling, rng);
}

static devbuf_status fill_exact(const devbuf_gemm *gemm, const gemm_job *job, devbuf_rng *rng) {
  const error_model *model = &job->model;
  const devbuf_format a = format_of(gemm->a), b = format_of(gemm->b);
  const double k = (double)job->factor[0].view.layout.extent[job->factor[0].view.layout.rank - 1];
  const double grain = scalar_grain(gemm), alpha = fmax(alpha_magnitude(gemm), grain);
  const double weight = alpha * a.parts * b.parts; /* of one k, if every value is 1 */
  const double c_weight = job->has_c ? beta_magnitude(gemm) * format_of(gemm->c).parts : 0;

  double limit = model->exact_below;
  if (gemm->accumulator && !devbuf_is_float(devbuf_format_of(gemm->accumulator)))
    limit = fmin(limit, largest_whole(devbuf_format_of(gemm->accumulator)));
  REQUIRE(2 * (weight + c_weight) < limit,
          "no data is exact with alpha (%g, %g) and beta (%g, %g) in this accumulator; use short "
          "binary fractions, such as 1, -2 or 0.5",
          gemm->alpha, gemm->alpha_imaginary, gemm->beta, gemm->beta_imaginary);

  /* The largest values for which every partial sum is exact and D holds the likely results. */
  const double top_of_types = fmin(fmin(largest_whole(a), largest_whole(b)), model->largest_whole);
  const double top_of_sums = floor(sqrt((limit - grain) / (weight * k + c_weight + grain)));
  const double spread = a.sign && b.sign ? 2 * sqrt(k) : k;
  const double room = largest_whole(model->output) * (devbuf_is_float(model->output) ? grain : 1);
  const double top_of_result = floor(sqrt(room / (weight * fmax(spread, 1) + c_weight)));
  const double top = fmin(fmin(top_of_types, top_of_sums), fmax(top_of_result, 2));

  if (job->has_c) TRY(devbuf_fill(gemm->c, whole_numbers(gemm->c, fmax(top, 1)), rng));
  const bool matrices_only = item_rank(&gemm->a.layout) == 2 && item_rank(&gemm->b.layout) == 2;
  if (top >= 2 && a.sign && b.sign && matrices_only)
    return fill_cancelling(gemm->a, gemm->b, gemm->b.layout.rank - 2, (int64_t)top, rng);

  /* If even a sum of ones would round, only some of B's are kept. */
  devbuf_pattern second = whole_numbers(gemm->b, fmax(top, 1));
  if (top < 1) second.sparsity = fmax(1 - (limit - c_weight) / (2 * weight * k), 0);
  TRY(devbuf_fill(gemm->a, whole_numbers(gemm->a, fmax(top, 1)), rng));
  return devbuf_fill(gemm->b, second, rng);
}

devbuf_status devbuf_gemm_fill_exact(const devbuf_gemm *gemm, devbuf_rng *rng) {
  REQUIRE_POINTER(gemm);
  REQUIRE_POINTER(rng);
  gemm_plan product;
  TRY(plan_gemm(gemm, gemm->d, &product));
  TRY(check_writable_view(&gemm->a));
  TRY(check_writable_view(&gemm->b));
  devbuf_rng next = *rng;
  TRY(fill_exact(gemm, &product.job, &next));
  *rng = next;
  return DEVBUF_OK;
}
