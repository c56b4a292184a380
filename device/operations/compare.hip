/* The first pass of a comparison. */
#include "judging.h"

/* For formats that fit a float. */
template <int WIDTH, devbuf_type TYPE, int VIEWS = 2> struct Screen : judging<WIDTH, TYPE, VIEWS> {
  static constexpr int PACKETS = VIEWS > 2 || (TYPE && WIDTH == 8) ? 2 : WIDTH / 8, ROUNDS = 8,
                       RESIDENT = TYPE || VIEWS > 2 ? 3 : 2;
  screen *parts = nullptr;

  explicit Screen(const compare_job &job) : judging<WIDTH, TYPE, VIEWS>(job) {}
  DEVICE screen start() const { return {}; }
  DEVICE bool gives_up(const screen &s) const { return s.suspect; }
  DEVICE void finish(const screen &s) const { merger<screen, merge_screen>::store(s, parts); }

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
                       PACKETS = TYPE        ? WIDTH / 16
                                 : VIEWS > 2 ? 1
                                             : 2,
                       ROUNDS = 16, RESIDENT = WIDTH == 64 ? 2 : 3;
  totals *parts = nullptr;

  explicit WideScreen(const compare_job &job) : judging<WIDTH, TYPE, VIEWS>(job) {}
  DEVICE totals start() const { return {}; }
  DEVICE bool gives_up(const totals &t) const { return t.suspect; }
  DEVICE void finish(const totals &t) const { merger<totals, merge_totals>::store(t, parts); }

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

static void add_part(totals *sum, const criterion &c, const screen &part) {
  add_screen(sum, &c, &part);
}
static void add_part(totals *sum, const criterion &, const totals &part) {
  merge_totals(sum, &part);
}

/* Walks the views with an operation of either width. */
template <class Op, class Walk>
static devbuf_status screen_with(queue *q, const compare_job &job, totals *sum, Walk walk) {
  Op op(job);
  int blocks = 0;
  TRY(find_room(q, MAX_PARTS, &op.parts));
  TRY(walk(op, &blocks));
  merge_at_wait(q, op.parts, blocks,
                [sum, c = job.criterion](const auto &part) { add_part(sum, c, part); });
  return DEVBUF_OK;
}

template <class Op>
static devbuf_status screen_runs(queue *q, const compare_job &job, totals *sum) {
  return screen_with<Op>(
      q, job, sum, [&](const Op &op, int *blocks) { return walk_runs(q, job.space, op, blocks); });
}

template <class Op>
static devbuf_status screen_tiles(queue *q, const compare_job &job, totals *sum) {
  return screen_with<Op>(q, job, sum, [&](const Op &op, int *blocks) {
    return walk_tiles(q, job.space, op, all_views(job.space), blocks);
  });
}

static devbuf_status first_pass(queue *q, const compare_job &job, totals *sum) {
  constexpr devbuf_type ANY = DEVBUF_NO_TYPE;
  const space &walk = job.space;
  const bool bounded = walk.points.views > 2;
  if (!has_walker(walk)) {
    sum->suspect = true;
    return DEVBUF_OK;
  }
  if (!suits_runs(walk))
    return job.wide || bounded ? screen_tiles<WideScreen<64, ANY, 3>>(q, job, sum)
                               : screen_tiles<Screen<32, ANY>>(q, job, sum);
  if (bounded)
    return job.wide ? screen_runs<WideScreen<64, ANY, 3>>(q, job, sum)
                    : screen_runs<Screen<32, ANY, 3>>(q, job, sum);

  devbuf_status status = DEVBUF_OK;
  const auto typed = [&](auto width, auto type) {
    if constexpr (type == DEVBUF_F64 || type == DEVBUF_S32)
      status = screen_runs<WideScreen<width, type>>(q, job, sum);
    else
      status = screen_runs<Screen<width, type>>(q, job, sum);
  };
  if (with_hot_type<DEVBUF_F64, DEVBUF_S32, DEVBUF_E4M3, DEVBUF_E5M2, DEVBUF_S8>(common_type(job),
                                                                                 typed))
    return status;
  return with_lane_width(walk, job.wide, [&](auto width) {
    if constexpr (width == 64)
      return screen_runs<WideScreen<64, ANY>>(q, job, sum);
    else
      return screen_runs<Screen<width, ANY>>(q, job, sum);
  });
}

devbuf_status gpu_compare(queue *q, const compare_job *job, findings *found) {
  return job->exact ? gpu_tally(q, *job, found) : first_pass(q, *job, &found->tally.totals);
}
