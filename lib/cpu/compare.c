#include "tally.h"
#include "walkers.h"

#include <string.h>

typedef struct comparing {
  const compare_job *job;
  uint32_t *map;
  struct {
    PER_THREAD tally sum;
    bool is_failing; /* most of its last tile was wrong, so a screen would be wasted */
  } of[MAX_THREADS];
} comparing;

enum { SCREEN_LANES = 512 };

VECTORISED static totals screen_tile(criterion c, lanes *codes, int n, bool wide) {
  totals t = {0};
  if (wide) {
    for (int j = 0; j < n; j += WIDE_LANES)
      screen_wide_lanes(&c, &t, codes[0].wide + j, codes[1].wide + j, codes[2].wide + j,
                        LESSER(n - j, WIDE_LANES));
    return t;
  }
  screen s = {0};
  for (int j = 0; j < n; j += SCREEN_LANES)
    screen_lanes(&c, &s, codes[0].narrow + j, codes[1].narrow + j,
                 c.rule == DEVBUF_RULE_BOUND ? codes[2].narrow + j : NULL,
                 LESSER(n - j, SCREEN_LANES));
  return totals_of_screen(&c, &s);
}

/* Whether both sides of a tile are plainly the same bytes, as they are in most exact tests. */
static bool has_equal_bytes(const compare_job *job, const tile *t) {
  const criterion *c = &job->criterion;
  const int size = c->got.bits / 8;
  if (job->wide || c->rule == DEVBUF_RULE_BOUND || c->got.scalar != c->want.scalar || !size)
    return false;
  rows got = first_row(t, 0), want = first_row(t, 1);
  do {
    if (got.step != 1 || want.step != 1 || got.length != want.length || got.lane != want.lane ||
        got.lane_step != want.lane_step ||
        memcmp((char *)t->place[0].base + got.position * size,
               (char *)t->place[1].base + want.position * size, (size_t)got.length * size) != 0)
      return false;
  } while (next_row(&got) && next_row(&want));
  return true;
}

/* Where there are no errors, only the sizes of the values are left to find. */
VECTORISED static totals screen_equal_tile(criterion c, uint32_t *want, int n) {
  float largest = 0, squares = 0;
  decode_lanes(c.want, want, n);
  REDUCING_LANES(omp simd reduction(max : largest) reduction(+ : squares))
  EACH_LANE(j, n) {
    const float size = fabsf(devbuf_bits_f32(want[j]));
    largest = MAXIMUM(largest, size);
    squares += size * size;
  }
  /* NaNs and infinities show in the sum. */
  const screen s = {.max_want = largest, .want = squares, .suspect = !(squares <= FLT_MAX)};
  return totals_of_screen(&c, &s);
}

static void gather_views(const compare_job *job, const tile *t, lanes *codes, bool wide) {
  const points *s = &job->space.points;
  for (int v = 0; v < s->views; v++) gather(t, v, s->bits[v], &codes[v], wide);
}

static totals screen_views(const compare_job *job, const tile *t, lanes *codes) {
  if (has_equal_bytes(job, t)) {
    gather(t, 1, job->criterion.want.bits, codes, false);
    return screen_equal_tile(job->criterion, codes->narrow, t->count);
  }
  gather_views(job, t, codes, job->wide);
  return screen_tile(job->criterion, codes, t->count, job->wide);
}

static bool compare_tile(void *argument, const tile *t, int thread) {
  comparing *work = argument;
  const compare_job *job = work->job;
  tally *sum = &work->of[thread].sum;
  lanes codes[MAX_VIEWS];
  bool *is_failing = &work->of[thread].is_failing;
  const totals screened = *is_failing ? (totals){.suspect = true} : screen_views(job, t, codes);
  if (!job->exact || !(screened.suspect || may_hold_poison(&job->criterion, &screened))) {
    merge_totals(&sum->totals, &screened);
    return job->exact || !sum->totals.suspect;
  }
  const int64_t before = sum->mismatches;
  gather_views(job, t, codes, true);
  tally_tile(job, t, codes, sum, work->map);
  *is_failing = sum->mismatches - before > t->count / 2;
  return true;
}

static bool compare_point(void *argument, int64_t n, int thread) {
  comparing *work = argument;
  const compare_job *job = work->job;
  tally *sum = &work->of[thread].sum;
  tally_point(&job->criterion, &job->geometry, sum, work->map, &job->space.points, n);
  return job->exact || !sum->totals.suspect;
}

static void start_tally(void *argument, int thread) {
  comparing *work = argument;
  work->of[thread].sum = empty_tally();
  work->of[thread].is_failing = false;
}

void cpu_compare(const compare_job *job, findings *found) {
  tally *result = &found->tally;
  comparing work;
  work.job = job;
  work.map = found->map;
  const space_operation op = {compare_tile, compare_point, start_tally};
  const int threads = walk_space(&job->space, &op, &work);
  for (int thread = 0; thread < threads; thread++) merge_tally(result, &work.of[thread].sum);
  for (int k = 0; k < LESSER(result->mismatches, DEVBUF_LISTED_MISMATCHES); k++)
    found->first[k] = pair_at(&job->space.points, result->first[k]);
  if (result->mismatches) found->worst = pair_at(&job->space.points, result->worst);
}
