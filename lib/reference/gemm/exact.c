/* Data on which a correct kernel makes no error. See "Exact data" in docs/gemm.md. */
#include "operands.h"

#include "base/float_mode.h"
#include "ops/ops.h"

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

/* The fills are listed first, so that they can be claimed from the generator all at once. */
typedef struct fill_list {
  int count;
  devbuf_view view[4];
  devbuf_pattern pattern[4];
} fill_list;

static void add_fill(fill_list *fills, devbuf_view view, devbuf_pattern pattern) {
  fills->view[fills->count] = view;
  fills->pattern[fills->count++] = pattern;
}

/* Both factors alternate in sign, so the terms of an element share a sign, and the second half of
 * B is negated. Partial sums then grow as far as they can, while the result stays small. */
static void add_cancelling(fill_list *fills, devbuf_view a, devbuf_view b, int64_t top) {
  const int axis = b.layout.rank - 2;
  const int64_t k = b.layout.extent[axis], half = k / 2;
  devbuf_pattern rising = devbuf_integer(1, top);
  devbuf_pattern falling = half % 2 ? rising : devbuf_integer(-top, -1);
  rising.alternate = falling.alternate = true;
  add_fill(fills, a, rising);
  add_fill(fills, devbuf_slice(b, axis, 0, half, 1), rising);
  add_fill(fills, devbuf_slice(b, axis, half, k - half, 1), falling);
}

/* The sizes that decide how large the values may be. */
typedef struct sizes {
  double k;
  double weight, c_weight; /* what one k and C add to a result, if every value is 1 */
  bool cancels;            /* terms have both signs */
} sizes;

/* The size of a result so many deviations above the mean, if `terms` products of values up to `top`
 * are summed. With one sign and a top of 1, the values are 0 and 1. */
static double result_size(sizes s, double terms, double top, double deviations) {
  const double mean = s.cancels ? 0 : top > 1 ? (top + 1) * (top + 1) / 4 : 0.25;
  return s.weight * (terms * mean + deviations * sqrt(terms)) + s.c_weight * top;
}

/* Beyond this, results saturate; or those of one sign, whose deviation is about the root of their
 * mean, all round to the same few values. */
static double telling_result(sizes s, devbuf_format output) {
  const double whole = largest_whole(output);
  return fmin(highest_value(output), s.cancels ? INFINITY : 4 * whole * whole);
}

static sizes sizes_of(const devbuf_gemm *gemm, const gemm_job *job) {
  const devbuf_format a = format_of(gemm->a), b = format_of(gemm->b);
  return (sizes){(double)job->factor[0].columns,
                 fmax(alpha_magnitude(gemm), scalar_grain(gemm)) * a.parts * b.parts,
                 job->has_c ? beta_magnitude(gemm) * format_of(gemm->c).parts : 0,
                 a.sign || b.sign};
}

/* Finds the total magnitude under which no sum rounds. */
static devbuf_status find_limit(const devbuf_gemm *gemm, const gemm_job *job, double *limit) {
  const sizes s = sizes_of(gemm, job);
  *limit = job->model.exact_below;
  if (gemm->accumulator && !devbuf_is_float(devbuf_format_of(gemm->accumulator)))
    *limit = fmin(*limit, largest_whole(devbuf_format_of(gemm->accumulator)));
  REQUIRE(2 * (s.weight + s.c_weight) < *limit,
          "no data is exact with alpha (%g, %g) and beta (%g, %g) in this accumulator; use short "
          "binary fractions, such as 1, -2 or 0.5",
          gemm->alpha, gemm->alpha_imaginary, gemm->beta, gemm->beta_imaginary);
  return DEVBUF_OK;
}

static devbuf_status plan_exact(const devbuf_gemm *gemm, const gemm_job *job, fill_list *fills) {
  const error_model *model = &job->model;
  const devbuf_format a = format_of(gemm->a), b = format_of(gemm->b), output = model->output;
  const double grain = scalar_grain(gemm);
  const sizes s = sizes_of(gemm, job);
  double limit;
  TRY(find_limit(gemm, job, &limit));
  REQUIRE(s.weight + s.c_weight <= highest_value(output) &&
              (output.sign || s.cancels || gemm->alpha >= 0),
          "with alpha %g and beta %g, the results would all saturate %s", gemm->alpha, gemm->beta,
          devbuf_type_name(output.scalar));

  /* The largest values for which every partial sum is exact and D holds the likely results. */
  const double top_of_types = fmin(fmin(largest_whole(a), largest_whole(b)), model->largest_whole);
  const double top_of_sums = floor(sqrt((limit - grain) / (s.weight * s.k + s.c_weight + grain)));
  const double spread = a.sign && b.sign ? 2 * sqrt(s.k) : s.k;
  const double room = largest_whole(output) * (devbuf_is_float(output) ? grain : 1);
  const double top_of_result = floor(sqrt(room / (s.weight * fmax(spread, 1) + s.c_weight)));
  double top = fmin(fmin(top_of_types, top_of_sums), fmax(top_of_result, 2));

  /* If even a sum of ones would round, only some of B's are kept. So too if half of the results
   * would not tell, and then so few that nearly all do. */
  double kept = top < 1 ? fmin((limit - s.c_weight) / (2 * s.weight * s.k), 1) : 1;
  top = fmax(top, 1);
  const double telling = telling_result(s, output), median = s.cancels ? 0.67 : 0;
  if (top_of_result < 2 && result_size(s, kept * s.k, top, median) > telling)
    for (top = 1; kept * s.k >= 2 && result_size(s, kept * s.k, top, 2) > telling;) kept /= 2;

  if (job->has_c) add_fill(fills, gemm->c, whole_numbers(gemm->c, top));
  const bool matrices_only = item_rank(&gemm->a.layout) == 2 && item_rank(&gemm->b.layout) == 2;
  if (top >= 2 && a.sign && b.sign && matrices_only) {
    add_cancelling(fills, gemm->a, gemm->b, (int64_t)top);
    return DEVBUF_OK;
  }
  devbuf_pattern second = whole_numbers(gemm->b, top);
  second.sparsity = 1 - kept;
  add_fill(fills, gemm->a, whole_numbers(gemm->a, top));
  add_fill(fills, gemm->b, second);
  return DEVBUF_OK;
}

/* ---- Data that shows every term of a stretch ---- */

/* No value is zero. Signs make the results differ where D can hold them, and else sizes do. */
static devbuf_pattern least_values(devbuf_view view, devbuf_format output) {
  const devbuf_format f = format_of(view);
  return f.sign && output.sign ? whole_numbers(view, 1)
                               : devbuf_integer(1, (int64_t)fmin(largest_whole(f), 2));
}

/* The stretch is so short that neither the accumulator nor D rounds any sum of its terms, even
 * with one term more. */
static devbuf_status plan_terms(const devbuf_gemm *gemm, const gemm_job *job, int64_t *term,
                                fill_list *fills) {
  const devbuf_format output = job->model.output;
  const int64_t k = job->factor[0].columns;
  REQUIRE(*term >= 0 && *term < k, "there is no term %" PRId64 " where k is %" PRId64, *term, k);
  double limit;
  TRY(find_limit(gemm, job, &limit));
  const double grain = scalar_grain(gemm);
  const double room =
      fmin(largest_whole(output) * (devbuf_is_float(output) ? grain : 1), highest_value(output));
  const double each = sizes_of(gemm, job).weight *
                      (format_of(gemm->a).sign && output.sign ? 1 : 2) *
                      (format_of(gemm->b).sign && output.sign ? 1 : 2);
  int64_t count = (int64_t)fmin(floor(fmin(room, limit) / each) - 1, (double)k);
  REQUIRE(count > 0 && job->terms &&
              devbuf_decode(output, devbuf_encode(output, grain, true)) == grain &&
              (output.sign || gemm->alpha > 0),
          "with alpha %g and beta %g, %s cannot show a single term", gemm->alpha, gemm->beta,
          devbuf_type_name(output.scalar));
  if (count % 2 == 0) count--; /* an odd number of signs does not add up to zero */

  const int64_t first = LESSER(*term, k - count);
  const int axis = gemm->b.layout.rank - GREATER(item_rank(&gemm->b.layout), 1);
  if (job->has_c) add_fill(fills, gemm->c, devbuf_constant(0));
  add_fill(fills, gemm->a, least_values(gemm->a, output));
  add_fill(fills, gemm->b, devbuf_constant(0));
  add_fill(fills, devbuf_slice(gemm->b, axis, first, count, 1), least_values(gemm->b, output));
  *term = first + count;
  return DEVBUF_OK;
}

/* ---- Filling ---- */

/* Shows the terms from `*term` on, if that is given. */
static devbuf_status fill_operands(const devbuf_gemm *gemm, int64_t *term, devbuf_rng *rng) {
  REQUIRE_POINTER(gemm);
  REQUIRE_POINTER(rng);
  USE_DEFAULT_FLOAT_MODE();
  gemm_call call;
  fill_list fills = {0};
  devbuf_gemm live = *gemm;
  TRY(plan_gemm(&live, &live.d, &call));
  TRY(check_writable_view(&live.a));
  TRY(check_writable_view(&live.b));
  TRY(term ? plan_terms(&live, &call.job, term, &fills) : plan_exact(&live, &call.job, &fills));

  const devbuf_rng claimed = claim_fills(rng, fills.count);
  devbuf_rng own = claimed;
  devbuf_status status = DEVBUF_OK;
  for (int i = 0; i < fills.count && !status; i++)
    status = devbuf_fill(fills.view[i], fills.pattern[i], &own);
  if (status) return_fills(rng, claimed, fills.count);
  return status;
}

devbuf_status devbuf_gemm_fill_exact(const devbuf_gemm *gemm, devbuf_rng *rng) {
  return fill_operands(gemm, NULL, rng);
}

devbuf_status devbuf_gemm_fill_terms(const devbuf_gemm *gemm, int64_t *term, devbuf_rng *rng) {
  REQUIRE_POINTER(term);
  int64_t next = *term;
  TRY(fill_operands(gemm, &next, rng));
  *term = next;
  return DEVBUF_OK;
}
