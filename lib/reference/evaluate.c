/* Turns a part of an expression into jobs. Elementwise steps join the chain of the job that uses
 * them, rearrangements only change strides, and the rest is stored once for each piece. */
#include "evaluation.h"
#include "model.h"
#include "runtime/handle.h"

#include <string.h>

static located locate(evaluation *e, const part *p);

static double box_count(const box *b) {
  return (double)count_of(b->rank, b->extent);
}

devbuf_claims claims_of(const evaluation *e, const part *p) {
  devbuf_claims claims = p->claims.id ? look_up(p->claims).claims : (devbuf_claims){0};
  if (!claims.arithmetic) claims.arithmetic = e->arithmetic;
  return claims;
}

/* ---- Addresses ---- */

located locate_view(const devbuf_view *view, const box *b) {
  const devbuf_layout *layout = &view->layout;
  located at = {view->data, devbuf_format_of(layout->type), .offset = layout->offset};
  for (int axis = 0; axis < b->rank; axis++) {
    at.stride[axis] = layout->stride[axis];
    at.offset += (layout->start[axis] - b->origin[axis]) * at.stride[axis];
  }
  return at;
}

located locate_planes(planes p, const box *b) {
  located at = {p.data, devbuf_format_of(p.in_floats ? DEVBUF_F32 : DEVBUF_F64), p.plane};
  int64_t stride = 1;
  for (int axis = b->rank; axis--; stride *= b->extent[axis]) {
    at.stride[axis] = stride;
    at.offset -= b->origin[axis] * stride;
  }
  return at;
}

planes take_planes(evaluation *e, const box *b, bool with_errors) {
  return (planes){take_scratch(e, box_count(b) * sizeof(double) * (with_errors ? 3 : 1)),
                  with_errors ? count_of(b->rank, b->extent) : 0};
}

planes take_floats(evaluation *e, const box *b) {
  return (planes){take_scratch(e, box_count(b) * sizeof(float)), .in_floats = true};
}

static bool counts_lines(const box *b, int k, int axis) {
  return k != axis && b->extent[k] > 1;
}

line_set lines_of(const box *b, int axis) {
  line_set lines = {.count = 1, .length = axis < 0 ? 1 : b->extent[axis]};
  for (int k = b->rank; k--;) {
    if (!counts_lines(b, k, axis)) continue;
    lines.extent[lines.rank++] = divisor_of(b->extent[k]);
    lines.count *= b->extent[k];
  }
  return lines;
}

source aim(located where, const box *b, int axis) {
  source s = where;
  s.along = axis < 0 ? 0 : where.stride[axis];
  for (int k = b->rank, used = 0; k--;) {
    s.offset += b->origin[k] * where.stride[k];
    if (counts_lines(b, k, axis)) s.stride[used++] = where.stride[k];
  }
  return s;
}

located locate_broadcast(evaluation *e, const part *p, devbuf_ref input) {
  const node n = look_up(input);
  const int added = p->box.rank - n.rank;
  part own = {input, p->claims, {n.rank}};
  for (int axis = 0; axis < n.rank; axis++) {
    own.box.origin[axis] = n.extent[axis] == 1 ? 0 : p->box.origin[added + axis];
    own.box.extent[axis] = n.extent[axis] == 1 ? 1 : p->box.extent[added + axis];
  }
  located at = locate(e, &own);
  for (int axis = p->box.rank; axis--;)
    at.stride[axis] = axis >= added && n.extent[axis - added] != 1 ? at.stride[axis - added] : 0;
  return at;
}

part along(const part *p, int axis, int64_t extent) {
  part whole = *p;
  whole.box.origin[axis] = 0;
  whole.box.extent[axis] = extent;
  return whole;
}

int64_t terms_of(evaluation *e, const part *p, const node *n) {
  const node terms = look_up(n->operand[0]);
  const int axis = n->kind == NODE_PRODUCT ? terms.rank - 1 : n->axis, row = p->box.rank - 2;
  if (!terms.causal) return terms.extent[axis];
  e->skips_terms = true;
  const int64_t seen = p->box.origin[row] + p->box.extent[row] + terms.diagonal;
  return LESSER(GREATER(seen, 1), terms.extent[axis]);
}

/* ---- What the piece has made already ---- */

static const located *recall(const evaluation *e, const part *p) {
  for (int i = e->known_count; i--;) {
    const known_part *k = &e->known[i];
    const box *b = &k->part.box;
    bool holds = same_ref(k->part.ref, p->ref) && same_ref(k->part.claims, p->claims);
    for (int axis = 0; holds && axis < b->rank; axis++)
      holds = b->origin[axis] <= p->box.origin[axis] &&
              b->origin[axis] + b->extent[axis] >= p->box.origin[axis] + p->box.extent[axis];
    if (holds && (k->on_top == e->on_top || !look_up(p->ref).has_rounding)) return &k->where;
  }
  return NULL;
}

located remember(evaluation *e, const part *p, located where) {
  if (make_room(e, (void **)&e->known, e->known_count, &e->known_room, sizeof *e->known))
    e->known[e->known_count++] = (known_part){*p, where, e->on_top};
  return where;
}

/* ---- Chains ---- */

static int add_source(chain *c, located where) {
  c->source[c->sources] = where;
  return c->sources++;
}

bool fills_shape(devbuf_ref input, const node *n) {
  const node x = look_up(input);
  return x.rank == n->rank && !memcmp(x.extent, n->extent, (size_t)n->rank * sizeof *n->extent);
}

/* How much is saved by running a chain through this operand in place of storing or repeating it. */
static int saving_of(devbuf_ref input, const node *n) {
  const node x = look_up(input);
  if (!fills_shape(input, n)) return 0;
  return 1 + (x.kind == NODE_STEP || x.kind == NODE_CLAIM ? x.depth : 0);
}

static located locate_other(evaluation *e, const part *p, const node *n, devbuf_ref other) {
  if (n->op != OP_GATHER) return locate_broadcast(e, p, other);
  const part whole = along(p, n->axis, (int64_t)n->amount);
  located at = locate_broadcast(e, &whole, other);
  at.across = at.stride[n->axis];
  at.stride[n->axis] = 0;
  return at;
}

static devbuf_ref unfold(evaluation *e, const node *widened) {
  e->has_screened |= e->may_screen;
  return e->may_screen ? widened->operand[0] : widened->widen(widened);
}

/* Later steps will need this many of the chain's steps and sources. */
static void build_chain(evaluation *e, chain *c, const part *p, int steps, int sources) {
  const node n = look_up(p->ref);
  if (n.kind == NODE_CLAIM) {
    build_chain(e, c, &(part){n.operand[0], p->ref, p->box}, steps, sources);
    return;
  }
  if (n.kind == NODE_WIDENED) {
    build_chain(e, c, &(part){unfold(e, &n), p->claims, p->box}, steps, sources);
    return;
  }
  if (n.kind != NODE_STEP || recall(e, p) || steps == CHAIN_STEPS ||
      sources + NODE_OPERANDS > CHAIN_SOURCES) {
    add_source(c, locate(e, p));
    return;
  }
  const devbuf_claims claims = claims_of(e, p);
  const bool swapped =
      n.op != OP_GATHER && saving_of(n.operand[1], &n) > saving_of(n.operand[0], &n);
  chain_step s = step_for(&n, swapped, &claims);
  s.on_top = e->on_top && !claims.truncates;
  if (n.exact) s.holds[0] = s.holds[1] = false;
  const devbuf_ref running = n.operand[s.swapped], other = n.operand[!s.swapped];
  /* A screen need not ask whether the kernel can hold a product that it has made. */
  if (e->may_screen && s.holds[0] && look_up(running).kind == NODE_PRODUCT)
    s.holds[0] = false, e->has_screened = true;
  const bool loads = other.id && (n.op == OP_GATHER || !same_ref(other, running));

  /* These come first, so that the rest of the chain can use what they store. */
  const located second = loads ? locate_other(e, p, &n, other) : (located){0};
  const located third = n.op == OP_WHERE ? locate_broadcast(e, p, n.operand[2]) : (located){0};
  if (fills_shape(running, &n))
    build_chain(e, c, &(part){running, p->claims, p->box}, steps + 1,
                sources + loads + (n.op == OP_WHERE));
  else
    add_source(c, locate_broadcast(e, p, running));
  if (loads) s.other = add_source(c, second);
  if (n.op == OP_WHERE) s.third = add_source(c, third);
  if ((n.op == OP_ADD || n.op == OP_SUBTRACT) && s.amount > 0) {
    c->source[0].keeps_notes |= !c->steps;
    if (loads) c->source[s.other].keeps_notes = true;
  }
  append_step(c, s);
}

/* A chain that ends by dropping its errors need not load any, unless they decide a value. */
static void skip_unused_errors(chain *c) {
  if (!c->steps || c->step[c->steps - 1].op != OP_AS_EXACT) return;
  for (const chain_step *s = c->step; s < c->step + c->steps; s++)
    if (s->op == OP_GATHER || s->op == OP_SQRT || s->op == OP_LOWEST) return;
  for (int k = 0; k < c->sources; k++) c->source[k].plane = 0;
}

static void aim_job(reference_job *job, const box *b, int axis) {
  job->lines = lines_of(b, axis);
  for (int k = 0; k < job->chain.sources; k++)
    job->chain.source[k] = aim(job->chain.source[k], b, axis);
}

void prepare_job(evaluation *e, reference_job *job, reference_stage stage, const part *p,
                 int axis) {
  *job = (reference_job){stage};
  build_chain(e, &job->chain, p, 0, 0);
  skip_unused_errors(&job->chain);
  aim_job(job, &p->box, axis);
}

void prepare_top_job(evaluation *e, reference_job *job, reference_stage stage, const part *p) {
  e->on_top = true;
  prepare_job(e, job, stage, p, p->box.rank - 1);
  e->on_top = false;
}

static int last_long_axis(const box *b) {
  int axis = b->rank - 1;
  while (axis > 0 && b->extent[axis] == 1) axis--;
  return axis;
}

static planes store(evaluation *e, const part *p, bool with_errors, bool with_notes) {
  reference_job job;
  prepare_job(e, &job, STAGE_MAP, p, last_long_axis(&p->box));
  job.chain.source[0].keeps_notes |= with_notes && !job.chain.steps;
  job.result = take_planes(e, &p->box, with_errors);
  start_job(e, &job);
  return job.result;
}

planes store_part(evaluation *e, const part *p) {
  e->on_top = true;
  const planes stored = store(e, p, true, false);
  e->on_top = false;
  return stored;
}

static located store_in_holder(evaluation *e, const part *p, devbuf_type holder) {
  reference_job job;
  prepare_job(e, &job, STAGE_MAP, p, last_long_axis(&p->box));
  const devbuf_view stored = scratch_view(e, holder, &p->box);
  job.result.data = stored.data;
  job.holder = holder;
  start_job(e, &job);
  return locate_view(&stored, &p->box);
}

/* ---- The kinds of node ---- */

static located locate_leaf(evaluation *e, const part *p, const node *n) {
  if (n->is_result && e->supposed) return (located){.number = {*e->supposed}};
  const devbuf_view view = view_of_box(view_of_leaf(e, n), &p->box);
  if (e->status) return (located){0};
  if (is_plain(e, &view)) return locate_view(&view, &p->box);
  const devbuf_view copy = scratch_view(e, view.layout.type, &p->box);
  copy_view(e, copy, view);
  return locate_view(&copy, &p->box);
}

/* Cuts are long enough to be worth a team of threads, and just so many that all have one. */
static void start_fold(evaluation *e, reference_job *job) {
  enum { LEAST_CUT = 16384, MOST_SHARES = 2048, CUT_GRANULE = 8 /* keeps packets whole */ };
  const line_set *lines = &job->lines;
  fold_part *f = &job->fold;
  f->cuts = GREATER(LESSER(lines->length / LEAST_CUT, MOST_SHARES / lines->count), 1);
  f->cut_length = round_up(ceil_div(lines->length, f->cuts), CUT_GRANULE);
  if (f->cuts > 1)
    f->of_cuts = take_scratch(e, (double)(lines->count * f->cuts) * sizeof(line_totals));
  start_job(e, job);
}

static located locate_fold(evaluation *e, const part *p, const node *n) {
  part terms = along(p, n->axis, terms_of(e, p, n));
  terms.ref = n->operand[0];
  const devbuf_claims claims = claims_of(e, p);
  reference_job job;
  prepare_job(e, &job, STAGE_FOLD, &terms, n->axis);
  job.fold = (fold_part){n->kind == NODE_MAX, n->exact, look_up(terms.ref).rounds};
  chain *c = &job.chain;
  if (n->exact && c->steps && c->step[c->steps - 1].op == OP_AS_EXACT)
    c->steps--; /* none is read */
  job.accumulator = accumulator_for(n, &claims);
  /* Only a screen has a sum without errors, and there a product will want its terms too.
   * Rounding them to floats is an error that the screen has left out of the kernel's. */
  if (n->kind == NODE_SUM && n->exact && c->steps && n->axis == n->rank - 1) {
    const bool rounded = job.fold.rounds && claims.arithmetic == DEVBUF_F32 && is_gpu(e->runner);
    job.fold.terms = rounded ? take_floats(e, &terms.box) : take_planes(e, &terms.box, false);
    remember(e, &terms, locate_planes(job.fold.terms, &terms.box));
  }
  job.result = take_planes(e, &p->box, !n->exact);
  start_fold(e, &job);
  return locate_planes(job.result, &p->box);
}

static const line_profile *start_profiles(evaluation *e, reference_job *job,
                                          const accumulator *adding) {
  job->accumulator = *adding;
  job->fold.profiles = take_scratch(e, (double)job->lines.count * sizeof(line_profile));
  start_fold(e, job);
  return job->fold.profiles;
}

const line_profile *profile_lines(evaluation *e, located at, const box *b, int axis,
                                  const accumulator *adding) {
  reference_job job = {STAGE_FOLD};
  add_source(&job.chain, at);
  aim_job(&job, b, axis);
  return start_profiles(e, &job, adding);
}

const line_profile *store_with_profiles(evaluation *e, const part *p, const accumulator *adding) {
  const node n = look_up(p->ref);
  if (n.kind != NODE_STEP || n.partial || n.holder || n.rank != p->box.rank || e->status ||
      recall(e, p))
    return NULL;
  for (int axis = 0; axis < n.rank; axis++)
    if (p->box.origin[axis] + p->box.extent[axis] > n.extent[axis]) return NULL;
  reference_job job;
  prepare_job(e, &job, STAGE_FOLD, p, n.rank - 1);
  job.fold.terms = take_planes(e, &p->box, !n.exact);
  remember(e, p, locate_planes(job.fold.terms, &p->box));
  return start_profiles(e, &job, adding);
}

static located locate_remap(evaluation *e, const part *p, const node *n) {
  const remap *m = &n->remap;
  part from = {n->operand[0], p->claims, {look_up(n->operand[0]).rank}};
  for (int k = 0; k < from.box.rank; k++) from.box.origin[k] = m->origin[k], from.box.extent[k] = 1;
  for (int axis = 0; axis < n->rank; axis++) {
    const int64_t span = (p->box.extent[axis] - 1) * m->step[axis];
    from.box.origin[m->from[axis]] += p->box.origin[axis] * m->step[axis] + LESSER(span, 0);
    from.box.extent[m->from[axis]] += llabs(span);
  }
  const located before = locate(e, &from);
  located at = before;
  for (int k = 0; k < from.box.rank; k++) at.offset += m->origin[k] * before.stride[k];
  for (int axis = 0; axis < n->rank; axis++)
    at.stride[axis] = m->step[axis] * before.stride[m->from[axis]];
  return at;
}

/* The smallest box of a shape that is contiguous in C order and holds these two indices. */
static void enclose(int64_t first, int64_t last, int rank, const int64_t *shape, int64_t *origin,
                    int64_t *extent) {
  int64_t inner = count_of(rank, shape);
  bool apart = false;
  for (int axis = 0; axis < rank; axis++, first %= inner, last %= inner) {
    inner /= shape[axis];
    origin[axis] = apart ? 0 : first / inner;
    extent[axis] = apart ? shape[axis] : last / inner - first / inner + 1;
    apart |= extent[axis] > 1;
  }
}

/* Axes of a reshape and of its operand that span the same elements. */
typedef struct axis_group {
  int begin, end, from_begin, from_end;
} axis_group;

static bool next_group(axis_group *g, const node *n, const node *from) {
  *g = (axis_group){g->end, g->end, g->from_end, g->from_end};
  if (g->end == n->rank && g->from_end == from->rank) return false;
  int64_t own = 1, other = 1;
  do {
    if (g->end < n->rank && (own <= other || g->from_end == from->rank))
      own *= n->extent[g->end++];
    else
      other *= from->extent[g->from_end++];
  } while (own != other);
  return true;
}

/* Strides for the reshaped axes, if each group of the operand's box is evenly strided. */
static bool restride(located *at, const node *n, const node *from, const box *b) {
  const located before = *at;
  for (axis_group g = {0}; next_group(&g, n, from);) {
    int64_t unit = 0, run = 1, first = 0, inner = 1;
    for (int k = g.from_end; k-- > g.from_begin; run *= b->extent[k], inner *= from->extent[k]) {
      if (run == 1) unit = before.stride[k];
      if (b->extent[k] > 1 && before.stride[k] != unit * run) return false;
      at->offset += b->origin[k] * before.stride[k];
      first += b->origin[k] * inner;
    }
    at->offset -= first * unit;
    for (int axis = g.end; axis-- > g.begin; unit *= n->extent[axis]) at->stride[axis] = unit;
  }
  return true;
}

/* Values without errors keep their type. */
static located pack_values(evaluation *e, const located *at, const box *b) {
  const devbuf_view packed = scratch_view(e, at->format.scalar, b);
  copy_located(e, packed, at, b);
  return locate_view(&packed, b);
}

static located locate_reshape(evaluation *e, const part *p, const node *n) {
  const node shape = look_up(n->operand[0]);
  part from = {n->operand[0], p->claims, {shape.rank}};
  for (axis_group g = {0}; next_group(&g, n, &shape);) {
    int64_t first = 0, last = 0;
    for (int axis = g.begin; axis < g.end; axis++) {
      first = first * n->extent[axis] + p->box.origin[axis];
      last = last * n->extent[axis] + p->box.origin[axis] + p->box.extent[axis] - 1;
    }
    enclose(first, last, g.from_end - g.from_begin, shape.extent + g.from_begin,
            from.box.origin + g.from_begin, from.box.extent + g.from_begin);
  }
  const located before = locate(e, &from);
  located at = before;
  if (restride(&at, n, &shape, &from.box)) return at;
  at = before.data && !before.plane ? pack_values(e, &before, &from.box)
                                    : locate_planes(store(e, &from, !n->exact, true), &from.box);
  restride(&at, n, &shape, &from.box);
  return at;
}

/* What is shared is stored anyway, so its values need no copy. */
static bool is_exact_share(const node *n) {
  return n->op == OP_AS_EXACT && look_up(n->operand[0]).op == OP_SHARE;
}

static located locate_values(evaluation *e, const part *p) {
  located at = locate(e, p);
  at.plane = 0;
  return at;
}

static located locate_anew(evaluation *e, const part *p, const node *n) {
  located counted = {.number = {n->amount, 0, n->partial ? UNBOUNDED : 0}};
  switch (n->kind) {
  case NODE_NUMBER:
    if (n->axis != NO_AXIS) counted.stride[n->axis] = 1;
    return counted;
  case NODE_LEAF: return locate_leaf(e, p, n);
  case NODE_STEP:
    if (is_exact_share(n)) return locate_values(e, &(part){n->operand[0], p->claims, p->box});
    if (n->exact && n->holder) return store_in_holder(e, p, n->holder);
    return locate_planes(store(e, p, !n->exact, false), &p->box);
  case NODE_SUM:
  case NODE_MAX: return locate_fold(e, p, n);
  case NODE_PRODUCT: return locate_product(e, p, n, NULL);
  case NODE_REMAP: return locate_remap(e, p, n);
  case NODE_RESHAPE: return locate_reshape(e, p, n);
  case NODE_CLAIM: return locate(e, &(part){n->operand[0], p->ref, p->box});
  case NODE_WIDENED: return locate(e, &(part){unfold(e, n), p->claims, p->box});
  default: e->status = check_ref(p->ref); return counted;
  }
}

static located locate(evaluation *e, const part *p) {
  if (e->status) return (located){0};
  const located *known = recall(e, p);
  if (known) return *known;
  const node n = look_up(p->ref);
  const bool on_top = e->on_top;
  e->on_top &= n.kind != NODE_SUM && n.kind != NODE_PRODUCT;
  const located where = locate_anew(e, p, &n);
  e->on_top = on_top;
  return remember(e, p, where);
}
