#include "walkers.h"

#include <limits.h>
#include <string.h>

/* In scalars. Smaller fills follow the pattern's definition, which tests hold the passes to. */
enum { LEAST_FOR_PASSES = 8192 };

/* Room for a tile's draws, with the rest of the Philox blocks at both ends. */
typedef struct draws {
  _Alignas(64) philox_block made[TILE_LANES / 2 + 16];
} draws;

/* Generates the Philox blocks that hold `count` draws from `first`, and gives the place of that
 * one. */
ELEMENT devbuf_place generate(const sampler *s, int64_t first, int64_t count, draws *d) {
  const int64_t per_counter = 128 / s->draw_bits << s->stretched, skip = first % per_counter;
  const int64_t counters = ceil_div(skip + count, per_counter);
  philox_blocks(s->stream, (uint64_t)(first / per_counter), counters, d->made);
  for (int64_t b = s->stretched ? counters : 0; b--;) {
    d->made[2 * b + 1] = philox_times(d->made[b], STRETCH_FACTOR);
    d->made[2 * b] = d->made[b];
  }
  return (devbuf_place){d->made, skip};
}

VECTORISED static void draw_tile(const sampler *s, const tile *t, lanes *to) {
  const plan *p = t->tiling->plan;
  draws d;
  int64_t first = t->place[INDEX].position, span = 1;
  for (int axis = 0; axis < p->rank; axis++) {
    const int64_t reach = (t->extent[axis] - 1) * p->of[INDEX].stride[axis];
    first += LESSER(reach, 0);
    span += llabs(reach);
  }
  if (span <= TILE_LANES) {
    tile drawn = *t;
    drawn.place[INDEX] = generate(s, first, span, &d);
    drawn.place[INDEX].position += t->place[INDEX].position - first;
    gather(&drawn, INDEX, s->draw_bits, to, s->wide);
    return;
  }
  rows r = first_row(t, INDEX);
  do {
    const bool run = llabs(r.step) == 1;
    const int64_t back = r.step < 0 ? r.length - 1 : 0;
    const devbuf_place at =
        run ? generate(s, r.position - back, r.length, &d) : (devbuf_place){NULL, 0};
    for (int j = 0, lane = r.lane; j < r.length; j++, lane += r.lane_step) {
      const uint64_t draw = run ? load_code(at.base, at.position + back + j * r.step, s->draw_bits)
                                : draw_at(s, s->draw_bits, r.position + j * r.step);
      if (s->wide)
        to->wide[lane] = draw;
      else
        to->narrow[lane] = (uint32_t)draw;
    }
  } while (next_row(&r));
}

VECTORISED static void sample_tile(sampler s, const tile *t, lanes *l) {
  const int n = t->count;
  if (s.draw_bits) {
    draw_tile(&s, t, l);
    if (s.wide) {
      sample_wide_lanes(&s, l->wide, n);
    } else {
      tag_draws(s.draw_bits, l->narrow, n);
      sample_lanes(&s, l->narrow, n);
    }
    return;
  }
  /* The parts of a complex element are neighbours in the lanes. */
  const int first = (int)(t->place[INDEX].position & 1);
  const uint64_t even = s.code[first], odd = s.code[!first];
  if (s.wide)
    EACH_LANE(j, n) l->wide[j] = j & 1 ? odd : even;
  else
    EACH_LANE(j, n) l->narrow[j] = (uint32_t)(j & 1 ? odd : even);
}

/* For `n` lanes of one matrix row, of which the first lies `from_diagonal` scalars from it. */
ELEMENT void overlay_run(const overlay *o, devbuf_format f, lanes *l, bool wide, int first, int n,
                         int from_diagonal) {
  const int low = o->banded ? o->low : INT_MIN, high = o->banded ? o->high : INT_MAX;
  const uint32_t signs = o->signs >> (from_diagonal & 3);
  const uint64_t outside = o->outside;
  if (!o->banded) from_diagonal = 0;
  EACH_LANE(j, n) {
    uint64_t code = wide ? l->wide[first + j] : l->narrow[first + j];
    code = signs >> (j & 3) & 1 ? negated(f, code) : code;
    code = from_diagonal + j < low || from_diagonal + j >= high ? outside : code;
    if (wide)
      l->wide[first + j] = code;
    else
      l->narrow[first + j] = (uint32_t)code;
  }
}

ELEMENT void overlay_rows(const overlay *o, devbuf_format f, const tile *t, lanes *l, bool wide) {
  rows r = first_row(t, INDEX);
  do {
    for (int j = 0, n; j < r.length; j += n) {
      int64_t item = r.position + j * r.step;
      const int64_t column = divide(&item, o->line), row = divide(&item, o->rows);
      n = r.step == 1 && r.lane_step == 1 ? (int)LESSER(r.length - j, o->line.value - column) : 1;
      overlay_run(o, f, l, wide, r.lane + j * r.lane_step, n, (int)(column - row * o->parts));
    }
  } while (next_row(&r));
}

/* Lays signs and bands over a tile's draws. The commonest formats are constants. */
VECTORISED static void overlay_tile(const overlay *o, const sampler *s, const tile *t, lanes *l) {
  if (s->wide && s->format.scalar == DEVBUF_F64)
    overlay_rows(o, devbuf_format_of(DEVBUF_F64), t, l, true);
  else if (!s->wide && s->format.scalar == DEVBUF_F32)
    overlay_rows(o, devbuf_format_of(DEVBUF_F32), t, l, false);
  else if (s->wide)
    overlay_rows(o, s->format, t, l, true);
  else
    overlay_rows(o, s->format, t, l, false);
}

VECTORISED static void pattern_tile(const recipe *r, const tile *t, lanes *l) {
  gather_indices(t, l);
  for (int j = 0; j < t->count; j += WIDE_LANES)
    pattern_lanes(r, l->wide + j, LESSER(t->count - j, WIDE_LANES));
}

static bool fill_tile(void *argument, const tile *t, int thread) {
  (void)thread;
  const fill_job *job = argument;
  const sampler *s = &job->recipe.sampler;
  lanes l;
  if (job->plain)
    sample_tile(*s, t, &l);
  else
    pattern_tile(&job->recipe, t, &l);
  if (job->overlay.active) overlay_tile(&job->overlay, s, t, &l);
  scatter(t, s->format.bits, &l, s->wide || !job->plain);
  return true;
}

static bool fill_nth_point(void *argument, int64_t n, int thread) {
  (void)thread;
  const fill_job *job = argument;
  fill_point(&job->recipe, &job->space.points, n);
  return true;
}

/* Whether the fill gives every byte of one stretch the same value, as zeros do. */
static bool sets_bytes(const fill_job *job) {
  const sampler *s = &job->recipe.sampler;
  const plan *p = &job->space.plan;
  const int bits = s->format.bits;
  if (!job->plain || s->draw_bits || !job->space.planned || bits < 8) return false;
  const uint64_t repeated = (s->code[0] & 0xFF) * (low_bits(bits) / 0xFF);
  return s->code[0] == repeated && s->code[1] == repeated && p->rank == 1 && !p->tabled &&
         p->of[0].stride[0] == 1;
}

static void set_bytes(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const fill_job *job = argument;
  const sampler *s = &job->recipe.sampler;
  memset(operand_bytes(&job->space.plan.of[0], s->format.bits) + begin, (uint8_t)s->code[0],
         (size_t)(end - begin));
}

static void fill_space(const fill_job *job) {
  const space_operation op = {fill_tile, fill_nth_point, .by_index = true, .costly = !job->plain};
  if (sets_bytes(job))
    in_parallel(job->space.plan.extent[0] * (job->recipe.sampler.format.bits / 8), BYTE_GRAIN,
                set_bytes, (void *)job);
  else
    walk_space(&job->space, &op, (void *)job);
}

/* Dice take most of a pattern's time here, so a pass of their own would gain nothing. */
static bool suits_passes(const fill_job *job) {
  if (job->space.points.count < LEAST_FOR_PASSES) return false;
  for (int k = 0; k < job->passes; k++) {
    const fill_job *pass = &job->pass[k];
    if (!pass->space.planned || pass->amends || (pass->plain && pass->overlay.shrink != 0))
      return false;
  }
  return job->passes > 0;
}

void cpu_fill(const fill_job *job) {
  cpu_paint(job->zone, job->zones);
  if (suits_passes(job))
    for (int k = 0; k < job->passes; k++) fill_space(&job->pass[k]);
  else
    fill_space(job);
}
