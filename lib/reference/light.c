/* Turns a job into a screen: a quicker one, whose errors are no greater. */
#include "element/reference/light.h"
#include "evaluation.h"

/* Shorter lines would leave most lanes idle. */
enum { LEAST_LIGHT_LINE = 8 };

static bool fits_floats(const source *s) {
  const devbuf_type type = s->format.scalar;
  return type == DEVBUF_BF16 || type == DEVBUF_F16 || type == DEVBUF_F32;
}

bool has_light_floats(const source *s, int64_t stride) {
  return s->data && fits_floats(s) && llabs(stride) < MOST_LIGHT_STRIDE;
}

static bool has_lanes(const source *s) {
  return s->data && s->along && llabs(s->along) < MOST_LIGHT_STRIDE && !s->keeps_notes &&
         (fits_floats(s) || s->format.scalar == DEVBUF_F64);
}

/* Whether the kernel computes the step with no more bits than a float has. */
static bool is_coarse(const chain_step *s) {
  return s->precision.unit >= FLT_EPSILON / 2;
}

static bool is_light_step(const chain *c, const chain_step *s) {
  const bool shared = s->other >= 0 && !c->source[s->other].along;
  if (s->holds[0] || (s->holds[1] && !shared)) return false;
  if (is_arithmetic(s) && s->precision.unit > 0)
    return s->other < 0 ? s->op == OP_MULTIPLY : shared || has_lanes(&c->source[s->other]);
  if (s->op == OP_WHERE)
    return shared && has_lanes(&c->source[s->third]) && !c->source[s->third].plane;
  if (s->op == OP_EXP) return is_coarse(s);
  return s->op == OP_APPROXIMATE || s->op == OP_NEGATE || s->op == OP_ABS ||
         (s->op == OP_ROUNDED && s->rounds);
}

static bool is_light_stage(const reference_job *job) {
  const judge_part *p = &job->judge;
  switch (job->stage) {
  case STAGE_MAP: return job->result.plane && job->chain.steps;
  case STAGE_FOLD: return job->fold.maximum ? job->fold.exact : job->screens;
  case STAGE_JUDGE:
    return has_lanes(&p->got) && fits_floats(&p->got) && !p->partial && !p->truncates;
  default: return false;
  }
}

static chain_kind kind_of_chain(const reference_job *job) {
  const chain *c = &job->chain;
  if (job->lines.length < LEAST_LIGHT_LINE || !has_lanes(&c->source[0]) || !is_light_stage(job))
    return ANY_CHAIN;
  bool wide = job->stage == STAGE_MAP || (job->stage == STAGE_FOLD && job->fold.terms.data);
  for (const chain_step *s = c->step; s < c->step + c->steps; s++) {
    if (!is_light_step(c, s)) return ANY_CHAIN;
    wide |= s->op == OP_WHERE || s->op == OP_ROUNDED || !is_coarse(s);
  }
  for (const source *s = c->source; s < c->source + c->sources; s++)
    wide |= s->along && !fits_floats(s);
  return wide ? WIDE_LIGHT_CHAIN : NARROW_LIGHT_CHAIN;
}

static double share_of(const chain_step *s) {
  switch (s->op) {
  case OP_APPROXIMATE: return 2 * s->amount * s->precision.unit;
  case OP_EXP: return 4 * s->precision.unit;
  default: return s->precision.unit;
  }
}

/* Steps among a float's subnormals count as none. */
light_output light_output_for(const lattice *l, double tiny) {
  return (light_output){(float)l->epsilon,
                        l->least_step < FLT_MIN ? 0 : (float)(l->least_step / l->epsilon),
                        (float)tiny};
}

static light_output light_output_of(const reference_job *job) {
  const chain *c = &job->chain;
  const chain_step *last = c->steps ? &c->step[c->steps - 1] : NULL;
  const bool flushes = last && (is_arithmetic(last) || last->op == OP_EXP);
  return light_output_for(&job->judge.lattice, flushes ? last->precision.tiny : 0);
}

bool make_screen(reference_job *job) {
  const fold_part *f = &job->fold;
  chain *c = &job->chain;
  job->screens = job->stage == STAGE_FOLD && !f->maximum && !f->profiles &&
                 job->accumulator.precision.unit > 0;
  job->kind = kind_of_chain(job);
  if (job->kind == ANY_CHAIN) return job->screens;
  for (chain_step *s = c->step; s < c->step + c->steps; s++)
    s->share = (float)(share_of(s) * UNDERSTATED);
  if (job->stage == STAGE_JUDGE) job->judge.light = light_output_of(job);
  return true;
}
