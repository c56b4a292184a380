/* Turns a matrix product into jobs. */
#include "element/reference/product.h"
#include "evaluation.h"
#include "model.h"
#include "runtime/runner.h"

/* A GPU wants about this many elements to work on. */
enum { ELEMENTS_TO_FILL = 1 << 20, LEAST_SPLIT_TERMS = 128, MOST_SPLITS = 2048 };

static int splits_for(const product_job *job) {
  const double elements = (double)job->lines.count * (double)round_up(job->rows, SMALL_TILE) *
                          (double)round_up(job->columns, SMALL_TILE);
  const int64_t most = LESSER(job->lines.length / LEAST_SPLIT_TERMS, MOST_SPLITS);
  return (int)fmax(fmin(ELEMENTS_TO_FILL / elements, (double)most), 1);
}

/* Where a factor lies, in the axes of the product, with its terms along `inner`. */
typedef struct factor {
  located at;
  struct box box;
  int inner, outer;
  const line_profile *profiles; /* if they were made as it was stored */
} factor;

/* `adding` is NULL if no profiles are wanted. */
static factor locate_factor(evaluation *e, const part *p, const node *n, int side,
                            const accumulator *adding) {
  const int inner = p->box.rank - 1 - side;
  const devbuf_type multiplier = claims_of(e, p).multiplier;
  const part lines = along(p, inner, terms_of(p, n));
  const devbuf_ref x = multiplier ? devbuf_rounded(n->operand[side], multiplier) : n->operand[side];
  const line_profile *profiles =
      adding && !side ? store_with_profiles(e, &(part){x, p->claims, lines.box}, adding) : NULL;
  return (factor){locate_broadcast(e, &lines, x), lines.box, inner, p->box.rank - 2 + side,
                  profiles};
}

static void set_factor(product_job *job, int side, const factor *f) {
  box items = f->box;
  items.extent[f->outer] = 1;
  job->lines = lines_of(&items, f->inner);
  job->factor[side] = aim(f->at, &items, f->inner);
  job->factor[side].across = f->at.stride[f->outer];
}

/* ---- Copies that are quicker to read ---- */

/* Shorter lines are not worth a copy, and longer ones would crowd memory. */
enum { LEAST_GATHERED_TERMS = 32, MOST_GATHERED_TERMS = 1 << 20 };

static bool can_gather(const product_job *job, int side) {
  return job->factor[side].data && !has_errors(job, side) &&
         !is_long_integer(job->factor[side].format) && job->lines.length >= LEAST_GATHERED_TERMS &&
         job->lines.length <= MOST_GATHERED_TERMS;
}

/* A type with packets that holds every value of the format. */
static devbuf_type holder_of(devbuf_format f) {
  if (f.scalar == DEVBUF_F16) return DEVBUF_F16;
  if (f.scalar == DEVBUF_BF16 || f.bits <= 8) return DEVBUF_BF16;
  return devbuf_fits_f32(f) ? DEVBUF_F32 : DEVBUF_F64;
}

static devbuf_type holder_of_both(const product_job *job) {
  const devbuf_type a = holder_of(job->factor[0].format), b = holder_of(job->factor[1].format);
  return a == b ? a : a == DEVBUF_F64 || b == DEVBUF_F64 ? DEVBUF_F64 : DEVBUF_F32;
}

/* The type of the copy that a factor should have, if any. A GPU's small tiles and all screens read
 * any order well. */
static devbuf_type type_to_gather(const evaluation *e, const product_job *job, int side) {
  if (!can_gather(job, side)) return DEVBUF_NO_TYPE;
  if (is_gpu(e->runner) && suits_large_tiles(job) && can_gather(job, !side))
    return lies_in_packets(job, side, holder_of_both(job)) ? DEVBUF_NO_TYPE : holder_of_both(job);
  const bool scattered = llabs(job->factor[side].along) > 1 && !is_screen(job);
  return scattered ? holder_of(job->factor[side].format) : DEVBUF_NO_TYPE;
}

/* Copies a factor so that its lines lie in packets. */
static located gather_lines(evaluation *e, const factor *f, devbuf_type type) {
  const box *b = &f->box;
  located copy = {.format = devbuf_format_of(type)};
  int64_t extent[DEVBUF_MAX_RANK];
  int64_t size = round_up(b->extent[f->inner], PACKET_BITS / copy.format.bits);
  for (int axis = b->rank; axis--;) {
    extent[axis] = axis == f->inner || f->at.stride[axis] ? b->extent[axis] : 1;
    copy.stride[axis] = axis == f->inner ? 1 : extent[axis] > 1 ? size : 0;
    copy.offset -= b->origin[axis] * copy.stride[axis];
    if (axis != f->inner) size *= extent[axis];
  }
  void *place = take_scratch(e, (double)size * copy.format.bits / 8);
  const devbuf_layout layout = devbuf_strided(type, b->rank, extent, copy.stride);
  copy_located(e, devbuf_wrap(e->runner, DEVBUF_DEVICE_MEMORY, place, layout), &f->at, b);
  copy.data = place;
  return copy;
}

/* ---- The job ---- */

static bool can_screen(const accumulator *a, int64_t terms) {
  return a->precision.unit > 0 && a->splits == 0 && terms <= INT32_MAX;
}

static void plan_screen(evaluation *e, product_job *job) {
  const int64_t of_a = job->lines.count * job->rows, of_b = job->lines.count * job->columns;
  job->surveys[0] = take_scratch(e, (double)(of_a + of_b) * sizeof(line_survey));
  if (is_working(e)) job->surveys[1] = job->surveys[0] + of_a;
  e->has_screened = true;
}

located locate_product(evaluation *e, const part *p, const node *n) {
  const devbuf_claims claims = claims_of(e, p);
  product_job job = {.rows = p->box.extent[n->rank - 2],
                     .columns = p->box.extent[n->rank - 1],
                     .accumulator = accumulator_for(n, &claims)};
  const bool screens = e->may_screen && can_screen(&job.accumulator, terms_of(p, n));
  factor factors[2];
  for (int side = 0; side < 2; side++) {
    factors[side] = locate_factor(e, p, n, side, screens ? NULL : &job.accumulator);
    set_factor(&job, side, &factors[side]);
  }
  if (screens) plan_screen(e, &job);
  for (int side = 0; side < 2; side++) {
    factor *f = &factors[side];
    const devbuf_type type = type_to_gather(e, &job, side);
    if (type) f->at = gather_lines(e, f, type);
    set_factor(&job, side, f);
    if (screens)
      e->work += (double)count_of(f->box.rank, f->box.extent);
    else
      job.profiles[side] =
          f->profiles ? f->profiles : profile_lines(e, f->at, &f->box, f->inner, &job.accumulator);
  }
  job.result = take_planes(e, &p->box, true);
  job.splits = is_gpu(e->runner) ? splits_for(&job) : 1;
  if (job.splits > 1)
    job.partials = take_scratch(e, (double)job.result.plane * job.splits * sizeof(rough_sums));
  e->work += (double)count_of(p->box.rank, p->box.extent) * ((double)terms_of(p, n) / 16 + 2);
  if (is_working(e)) e->status = submit(e->runner, &(any_job){JOB_PRODUCT, .product = &job}, 1);
  return locate_planes(job.result, &p->box);
}
