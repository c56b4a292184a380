/* Turns a matrix product into jobs. */
#include "element/reference/product.h"
#include "evaluation.h"
#include "model.h"
#include "runtime/runner.h"

/* A GPU wants about this many elements to work on, in tiles with sides of at least the second. */
enum { ELEMENTS_TO_FILL = 1 << 20, LEAST_SIDE = 16, LEAST_SPLIT_TERMS = 128, MOST_SPLITS = 2048 };

static int splits_for(const product_job *job) {
  const double elements = (double)job->lines.count * (double)round_up(job->rows, LEAST_SIDE) *
                          (double)round_up(job->columns, LEAST_SIDE);
  const int64_t most = LESSER(job->lines.length / LEAST_SPLIT_TERMS, MOST_SPLITS);
  return (int)fmax(fmin(ELEMENTS_TO_FILL / elements, (double)most), 1);
}

/* A kernel on a matrix unit may have errors of an eighth of a rounding for each term. From so many
 * terms on, that is far more than a careful sum in floats has. */
enum { LEAST_NARROW_TERMS = 512 };

static bool may_be_narrow(const evaluation *e, const node *n, const accumulator *a) {
  return e->only_screens && a->truncation > 0 && a->precision.unit >= 0x1p-24 &&
         fmin(n->terms, a->depth) >= LEAST_NARROW_TERMS;
}

/* Shorter lines share cache lines with their neighbours, and longer ones would crowd memory. */
enum { LEAST_GATHERED_TERMS = 64, MOST_GATHERED_TERMS = 1 << 20 };

static bool lies_in_packets(const located *at, const box *b, int inner) {
  const source s = aim(*at, b, inner);
  bool aligned = s.along == 1 && s.format.bits >= 16 && b->extent[inner] % PACKET_TERMS == 0 &&
                 ((uintptr_t)s.data / (s.format.bits / 8) + s.offset) % PACKET_TERMS == 0;
  for (int axis = 0; axis < b->rank; axis++)
    aligned &= axis == inner || b->extent[axis] == 1 || at->stride[axis] % PACKET_TERMS == 0;
  return aligned;
}

/* Copies a factor so that its lines lie in packets. Every narrow type fits a bf16. */
static located gather_lines(evaluation *e, const located *at, const box *b, int inner) {
  const devbuf_type type = at->format.bits < 16 ? DEVBUF_BF16 : at->format.scalar;
  int64_t extent[DEVBUF_MAX_RANK], size = round_up(b->extent[inner], PACKET_TERMS);
  located copy = {.format = devbuf_format_of(type)};
  for (int axis = b->rank; axis--;) {
    extent[axis] = axis == inner || at->stride[axis] ? b->extent[axis] : 1;
    copy.stride[axis] = axis == inner ? 1 : extent[axis] > 1 ? size : 0;
    copy.offset -= b->origin[axis] * copy.stride[axis];
    if (axis != inner) size *= extent[axis];
  }
  void *place = take_scratch(e, (double)size * copy.format.bits / 8);
  copy_located(e,
               devbuf_wrap(e->runner, DEVBUF_DEVICE_MEMORY, place,
                           devbuf_strided(type, b->rank, extent, copy.stride)),
               at, b);
  copy.data = place;
  return copy;
}

static bool is_worth_gathering(const product_job *job, const located *at, const box *b, int inner) {
  const int64_t terms = b->extent[inner];
  if (!at->data || at->plane || terms < LEAST_GATHERED_TERMS || terms > MOST_GATHERED_TERMS)
    return false;
  return llabs(at->stride[inner]) > 1 ||
         (job->may_be_narrow && at->format.bits <= 16 && !lies_in_packets(at, b, inner));
}

/* Locates factor 0 or 1 of a product, and profiles its lines. */
static source prepare_factor(evaluation *e, const part *p, const node *n, int side,
                             product_job *product) {
  const int inner = p->box.rank - 1 - side, outer = p->box.rank - 2 + side;
  const devbuf_type multiplier = claims_of(e, p).multiplier;
  const part lines = along(p, inner, terms_of(p, n));
  const devbuf_ref factor =
      multiplier ? devbuf_rounded(n->operand[side], multiplier) : n->operand[side];
  const line_profile *profiles =
      side ? NULL
           : store_with_profiles(e, &(part){factor, p->claims, lines.box}, &product->accumulator);
  located at = locate_broadcast(e, &lines, factor);
  if (is_worth_gathering(product, &at, &lines.box, inner))
    at = gather_lines(e, &at, &lines.box, inner);
  product->profiles[side] =
      profiles ? profiles : profile_lines(e, at, &lines.box, inner, &product->accumulator);

  box items = lines.box;
  items.extent[outer] = 1;
  product->lines = lines_of(&items, inner);
  source s = aim(at, &items, inner);
  s.across = at.stride[outer];
  return s;
}

located locate_product(evaluation *e, const part *p, const node *n) {
  const devbuf_claims claims = claims_of(e, p);
  product_job job = {.rows = p->box.extent[n->rank - 2],
                     .columns = p->box.extent[n->rank - 1],
                     .accumulator = accumulator_for(n, &claims)};
  job.may_be_narrow = is_gpu(e->runner) && may_be_narrow(e, n, &job.accumulator);
  for (int side = 0; side < 2; side++) job.factor[side] = prepare_factor(e, p, n, side, &job);
  job.result = take_planes(e, &p->box, true);
  job.splits = is_gpu(e->runner) ? splits_for(&job) : 1;
  if (job.splits > 1)
    job.partials = take_scratch(e, (double)job.result.plane * job.splits * sizeof(rough_sums));
  e->work += (double)count_of(p->box.rank, p->box.extent) * ((double)terms_of(p, n) / 16 + 2);
  if (is_working(e)) e->status = submit(e->runner, &(any_job){JOB_PRODUCT, .product = &job}, 1);
  return locate_planes(job.result, &p->box);
}
