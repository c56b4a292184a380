/* The first pass of a comparison. */
#include "judging.h"

/* For formats that fit a float. */
template <int WIDTH, devbuf_type TYPE, int VIEWS = 2> struct Screen : judging<WIDTH, TYPE, VIEWS> {
  static constexpr int CHUNKS = VIEWS > 2 || (TYPE && WIDTH == 8) ? 2 : WIDTH / 8, ROUNDS = 8,
                       RESIDENT = TYPE || VIEWS > 2 ? 3 : 2, RESULT_BYTES = sizeof(screen);
  screen *results;

  Screen(const compare_job &job, char *to)
      : judging<WIDTH, TYPE, VIEWS>(job), results((screen *)to) {}
  DEVICE screen start() const { return {}; }
  DEVICE bool gives_up(const screen &s) const { return s.suspect; }
  DEVICE void finish(const screen &s) const { merger<screen, merge_screen>::store(s, results); }

  /* Lanes that are not valid hold zeros, which match. */
  template <int N, class Indices>
  DEVICE void apply(screen &s, uint32_t (&codes)[VIEWS][N], Indices, uint32_t) const {
    constexpr int STEP = RESIDENT > 2 ? 8 : 16; /* more would not fit the registers */
    const criterion c = this->known();
    EACH_LANE(k, N / STEP)
      screen_lanes(&c, &s, codes[0] + k * STEP, codes[1] + k * STEP,
                   VIEWS > 2 ? codes[VIEWS - 1] + k * STEP : nullptr, STEP);
  }
};

template <int WIDTH, devbuf_type TYPE, int VIEWS = 2>
struct WideScreen : judging<WIDTH, TYPE, VIEWS> {
  static constexpr int LANES = TYPE ? 128 / WIDTH : 4,
                       CHUNKS = TYPE        ? WIDTH / 16
                                : VIEWS > 2 ? 1
                                            : 2,
                       ROUNDS = 16, RESIDENT = WIDTH == 64 ? 2 : 3, RESULT_BYTES = sizeof(totals);
  totals *results;

  WideScreen(const compare_job &job, char *to)
      : judging<WIDTH, TYPE, VIEWS>(job), results((totals *)to) {}
  DEVICE totals start() const { return {}; }
  DEVICE bool gives_up(const totals &t) const { return t.suspect; }
  DEVICE void finish(const totals &t) const { merger<totals, merge_totals>::store(t, results); }

  template <class Lane, int N, class Indices>
  DEVICE void apply(totals &t, Lane (&codes)[VIEWS][N], Indices, uint32_t valid) const {
    const criterion c = this->known();
    EACH_LANE(k, N / WIDE_LANES) {
      const wide_codes wide(codes, k * WIDE_LANES);
      screen_wide_lanes(&c, &t, wide.of[0], wide.of[1], wide.of[2], WIDE_LANES);
    }
    /* Lanes that are not valid hold code 0, which ue8m0 does not read as zero. */
    t.suspect |=
        valid != ALL_LANES<N> && (c.got.scalar == DEVBUF_UE8M0 || c.want.scalar == DEVBUF_UE8M0);
  }
};

/* Sets *wide if the results are totals, not screens. */
static devbuf_status launch_screen(gpu_queue *gpu, const compare_job &job, bool *wide,
                                   int *blocks) {
  constexpr devbuf_type ANY = DEVBUF_NO_TYPE;
  const space &walk = job.space;
  const bool bounded = walk.points.views > 2;
  char *to = gpu->results;
  const auto in_runs = [&](const auto &op) { return walk_runs(gpu, walk, op, blocks); };
  const auto in_tiles = [&](const auto &op) {
    return walk_tiles(gpu, walk, op, all_views(walk), blocks);
  };
  *wide = job.wide || (bounded && !suits_runs(walk));
  if (!suits_runs(walk))
    return *wide ? in_tiles(WideScreen<64, ANY, 3>(job, to)) : in_tiles(Screen<32, ANY>(job, to));
  if (bounded)
    return *wide ? in_runs(WideScreen<64, ANY, 3>(job, to)) : in_runs(Screen<32, ANY, 3>(job, to));

  devbuf_status status = DEVBUF_OK;
  const auto typed = [&](auto width, auto type) {
    if constexpr (type == DEVBUF_F64 || type == DEVBUF_S32)
      status = in_runs(WideScreen<width, type>(job, to));
    else
      status = in_runs(Screen<width, type>(job, to));
  };
  if (with_hot_type<DEVBUF_F64, DEVBUF_S32, DEVBUF_E4M3, DEVBUF_E5M2, DEVBUF_S8>(common_type(job),
                                                                                 typed))
    return status;
  return with_lane_width(walk, *wide, [&](auto width) {
    if constexpr (width == 64)
      return in_runs(WideScreen<64, ANY>(job, to));
    else
      return in_runs(Screen<width, ANY>(job, to));
  });
}

static devbuf_status first_pass(gpu_queue *gpu, const compare_job &job, totals *sum) {
  bool wide = false;
  int blocks = 0;
  sum->suspect |= !has_walker(job.space);
  if (sum->suspect) return DEVBUF_OK;
  TRY(launch_screen(gpu, job, &wide, &blocks));
  TRY(gpu_synchronize(gpu));
  for (int b = 0; b < blocks; b++) {
    const totals part = wide ? ((const totals *)gpu->results)[b]
                             : totals_of_screen(&job.criterion, (const screen *)gpu->results + b);
    merge_totals(sum, &part);
  }
  return DEVBUF_OK;
}

devbuf_status gpu_compare(queue *q, const compare_job *job, tally *result, uint32_t *map) {
  return job->exact ? gpu_tally(gpu_of(q), *job, result, map)
                    : first_pass(gpu_of(q), *job, &result->totals);
}
