/* Turns a matrix product into jobs. */
#include "element/reference/product.h"
#include "evaluation.h"
#include "model.h"
#include "runtime/runner.h"

/* Locates factor 0 or 1 of a product, and profiles its lines. */
static source prepare_factor(evaluation *e, const part *p, const node *n, int side,
                             product_job *product) {
  const int inner = p->box.rank - 1 - side, outer = p->box.rank - 2 + side;
  const devbuf_type multiplier = claims_of(e, p).multiplier;
  const part lines = along(p, inner, terms_of(p, n));
  const devbuf_ref factor = n->operand[side];
  const located at =
      locate_broadcast(e, &lines, multiplier ? devbuf_rounded(factor, multiplier) : factor);
  product->profiles[side] = profile_lines(e, at, &lines.box, inner, &product->accumulator);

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
  for (int side = 0; side < 2; side++) job.factor[side] = prepare_factor(e, p, n, side, &job);
  job.result = take_planes(e, &p->box, true);
  e->work += (double)count_of(p->box.rank, p->box.extent) * ((double)terms_of(p, n) / 16 + 2);
  if (is_working(e)) e->status = submit(e->runner, &(any_job){JOB_PRODUCT, .product = &job}, 1);
  return locate_planes(job.result, &p->box);
}
