#include "operands.h"

#include "base/status.h"
#include "buffer/access.h"

/* Beyond this K, |A| * |B| is bounded group by group, for an eighth of the arithmetic. */
enum { LONGEST_SHORT_SUM = 2048 };

/* Gives scalars and vectors the axes that they lack. */
static devbuf_view as_matrices(devbuf_view view, int rank, bool row_vector) {
  for (int axis = rank; axis < 2; axis++) {
    view.layout.extent[view.layout.rank] = 1;
    view.layout.stride[view.layout.rank++] = 0;
  }
  return rank == 1 && row_vector ? devbuf_transpose(view) : view;
}

static int64_t rows(const devbuf_view *view) {
  return view->layout.extent[view->layout.rank - 2];
}

static int64_t columns(const devbuf_view *view) {
  return view->layout.extent[view->layout.rank - 1];
}

static matrices matrices_of(devbuf_view view, bool conjugate) {
  const devbuf_layout *layout = &view.layout;
  const int last = layout->rank - 1;
  bool regular = layout->rank <= 3 && !has_tables(&view) && !layout->stored.limited;
  for (int axis = 0; axis <= last; axis++)
    regular &= is_even_axis(layout, axis) && !layout->start[axis];
  return (matrices){
      .view = view,
      .format = devbuf_format_of(layout->type),
      .conjugate = conjugate,
      .even = is_even_axis(layout, last),
      .column_major = imaxabs(layout->stride[last - 1]) < imaxabs(layout->stride[last]),
      .regular = regular,
      .item_stride = layout->stride[0],
      .row_stride = layout->stride[last - 1],
      .column_stride = layout->stride[last],
      .columns = layout->extent[last],
  };
}

matrices transposed_matrices(const matrices *of) {
  return matrices_of(devbuf_transpose(of->view), of->conjugate);
}

matrices result_matrices(const gemm_call *call, devbuf_view view) {
  return matrices_of(as_matrices(view, call->item_rank, call->row_vector), false);
}

static devbuf_status check_operand(const char *name, devbuf_view *view, bool complex_result) {
  const devbuf_status status = check_live_view(view);
  if (status) return FAIL(status, "%s: %s", name, devbuf_error());
  REQUIRE(complex_result || devbuf_format_of(view->layout.type).parts == 1,
          "%s is %s, but the result is real", name, devbuf_type_name(view->layout.type));
  return DEVBUF_OK;
}

/* Repeats an operand to the shape (D's leading extents, height, width). */
static devbuf_status spread(const char *name, devbuf_view view, devbuf_layout d, int64_t height,
                            int64_t width, bool conjugate, matrices *spread_out) {
  d.extent[d.rank - 2] = height;
  d.extent[d.rank - 1] = width;
  view = devbuf_broadcast(view, d.rank, d.extent);
  if (check_view(&view))
    return FAIL(DEVBUF_INVALID, "%s does not suit the result: %s", name, devbuf_error());
  *spread_out = matrices_of(view, conjugate);
  return DEVBUF_OK;
}

/* Derives the job's sizes from its factors. */
static void count_work(gemm_job *job) {
  const devbuf_layout *a = &job->factor[0].view.layout;
  job->lines[0] = rows(&job->factor[0].view);
  job->lines[1] = rows(&job->factor[1].view) << job->paired;
  job->items = 1;
  for (int axis = a->rank - 2; axis--;) {
    job->items_per_step[axis] = divisor_of(job->items);
    if (__builtin_mul_overflow(job->items, a->extent[axis], &job->items))
      job->items = 0; /* empty */
  }
}

devbuf_status plan_gemm(devbuf_gemm *gemm, devbuf_view *result, gemm_call *call) {
  *call = (gemm_call){.job.has_c = beta_magnitude(gemm) != 0};
  gemm_job *job = &call->job;
  job->paired = devbuf_format_of(result->layout.type).parts - 1;
  REQUIRE(alpha_magnitude(gemm) != 0 || gemm->zero_alpha,
          "alpha is 0, so A and B would not count; set it, or set zero_alpha if that is meant");
  TRY(check_operand("the result", result, true));
  devbuf_view d = *result;
  TRY(check_operand("A", &gemm->a, job->paired));
  TRY(check_operand("B", &gemm->b, job->paired));
  REQUIRE(!job->has_c || gemm->c.layout.type || gemm->c.layout.problem,
          "beta is not 0, but C was not given");
  if (job->has_c) TRY(check_operand("C", &gemm->c, job->paired));
  REQUIRE(job->paired || (gemm->alpha_imaginary == 0 && gemm->beta_imaginary == 0),
          "alpha or beta is complex, but the result is %s", devbuf_type_name(d.layout.type));

  const devbuf_view a = as_matrices(gemm->a, item_rank(&gemm->a.layout), true);
  const devbuf_view b = as_matrices(gemm->b, item_rank(&gemm->b.layout), false);
  const int64_t m = rows(&a), k = columns(&a), n = columns(&b);
  call->item_rank = item_rank(&d.layout);
  call->row_vector = n != 1;
  d = as_matrices(d, call->item_rank, call->row_vector);
  REQUIRE(rows(&b) == k && rows(&d) == m && columns(&d) == n,
          "the shapes do not agree: A is %" PRId64 " x %" PRId64 ", B is %" PRId64 " x %" PRId64
          " and the result is %" PRId64 " x %" PRId64,
          m, k, rows(&b), n, rows(&d), columns(&d));
  REQUIRE(k <= INT64_MAX / 4 && n <= INT64_MAX / 4,
          "n = %" PRId64 " and k = %" PRId64 " must be below 2^61", n, k);

  TRY(spread("A", a, d.layout, m, k, gemm->conjugate_a, &job->factor[0]));
  TRY(spread("B", devbuf_transpose(b), d.layout, n, k, gemm->conjugate_b, &job->factor[1]));
  if (job->has_c) {
    const devbuf_view c = as_matrices(gemm->c, item_rank(&gemm->c.layout), call->row_vector);
    TRY(spread("C", c, d.layout, m, n, false, &job->c));
  }
  count_work(job);
  job->terms = alpha_magnitude(gemm) == 0 ? 0 : k << job->paired;
  job->long_sum = k > LONGEST_SHORT_SUM;
  job->alpha[0] = gemm->alpha;
  job->alpha[1] = gemm->alpha_imaginary;
  job->beta[0] = gemm->beta;
  job->beta[1] = gemm->beta_imaginary;

  const devbuf_type output = gemm->d.layout.type ? gemm->d.layout.type : d.layout.type;
  REQUIRE(devbuf_format_of(output).scalar, "D's type %d is not a type", (int)output);
  return model_errors(gemm, output, job->terms, &job->model);
}

static void slice(matrices *of, int axis, int64_t start, int64_t count) {
  *of = matrices_of(devbuf_slice(of->view, axis, start, count, 1), of->conjugate);
}

void slice_gemm(gemm_call *call, int axis, int64_t start, int64_t count) {
  gemm_job *job = &call->job;
  const int row_axis = job->factor[0].view.layout.rank - 2;
  if (axis == row_axis && call->item_rank == 1 && call->row_vector) axis++;
  if (axis <= row_axis) slice(&job->factor[0], axis, start, count);
  if (axis != row_axis) slice(&job->factor[1], LESSER(axis, row_axis), start, count);
  if (job->has_c) slice(&job->c, axis, start, count);
  count_work(job);
}

gemm_job transposed_job(const gemm_job *job) {
  gemm_job other = *job;
  other.factor[0] = job->factor[1];
  other.factor[1] = job->factor[0];
  if (job->has_c) other.c = transposed_matrices(&job->c);
  other.want = transposed_matrices(&job->want);
  count_work(&other);
  return other;
}
