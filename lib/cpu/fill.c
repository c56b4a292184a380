#include "tiles.h"

typedef struct filling {
  const fill_job *job;
  tiling tiling;
} filling;

/* Room for a tile's draws, with the rest of the blocks at both ends. */
typedef struct draws {
  _Alignas(64) philox_block block[TILE_LANES / 2 + 16];
} draws;

/* Generates the blocks that hold `count` draws from `first`, and gives the place of that one. */
ELEMENT devbuf_place generate(const sampler *s, int64_t first, int64_t count, draws *d) {
  const int64_t per_block = 128 / s->draw_bits << s->stretched, skip = first % per_block;
  const int64_t blocks = ceil_div(skip + count, per_block);
  philox_blocks(s->stream, (uint64_t)(first / per_block), blocks, d->block);
  for (int64_t b = s->stretched ? blocks : 0; b--;) {
    d->block[2 * b + 1] = philox_times(d->block[b], STRETCH_FACTOR);
    d->block[2 * b] = d->block[b];
  }
  return (devbuf_place){d->block, skip};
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

VECTORISED static void pattern_tile(const recipe *r, const tile *t, lanes *l) {
  gather_indices(t, l);
  for (int j = 0; j < t->count; j += WIDE_LANES)
    pattern_lanes(r, l->wide + j, LESSER(t->count - j, WIDE_LANES));
}

static void fill_tiles(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const filling *f = argument;
  const sampler *s = &f->job->recipe.sampler;
  lanes l;
  for (int64_t n = begin; n < end; n++) {
    const tile t = tile_at(&f->tiling, n);
    if (!t.count) continue;
    if (f->job->plain)
      sample_tile(*s, &t, &l);
    else
      pattern_tile(&f->job->recipe, &t, &l);
    scatter(&t, s->format.bits, &l, s->wide || !f->job->plain);
  }
}

static void fill_points(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const fill_job *job = argument;
  for (int64_t n = begin; n < end; n++) fill_point(&job->recipe, &job->space.points, n);
}

void cpu_fill(const fill_job *job) {
  cpu_paint(job->zone, job->zones);
  if (!job->space.planned) {
    in_parallel(job->space.points.count, POINT_GRAIN, fill_points, (void *)job);
    return;
  }
  filling f = {job, tiling_of(&job->space.plan, 1 | 1U << INDEX, INDEX)};
  in_parallel(f.tiling.count, job->plain ? TILE_GRAIN : POINT_GRAIN / TILE_LANES, fill_tiles, &f);
}
