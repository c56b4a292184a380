/* The stages of a screen whose chain is light. What depends only on the line is worked out once,
 * and kept in shared memory after the room for merging. */
#include "reference_teams.h"

#include "element/reference/light_judge.h"

/* Narrow lanes take half the registers. */
template <bool WIDE> static constexpr int LANES = WIDE ? (int)CHAIN_LANES : (int)LIGHT_LANES;

/* The lanes of member `member` among `width` threads, which share the places from `first` on. They
 * lie side by side where they can be loaded in packets. Else they lie apart, so that neighbouring
 * threads read neighbouring elements. */
template <int N>
static DEVICE lane_places places_of(int64_t line, int64_t first, int member, int width, int64_t end,
                                    bool packed) {
  return places_of_lanes(line, first + member * (packed ? N : 1), packed ? 1 : width, end, N);
}

static bool lies_in_packets(const reference_job &job, const source &s) {
  const int each = sizeof(uint4) * 8 / s.format.bits;
  bool packed = s.along == 1 && s.format.bits < 64 &&
                ((uintptr_t)s.data / (s.format.bits / 8) + s.offset) % each == 0;
  for (int axis = 0; axis < job.lines.rank; axis++) packed &= s.stride[axis] % each == 0;
  return packed;
}

static DEVICE void foresee(const source &s, uint64_t line, int64_t place) {
  prefetch(line + place * s.along * (s.format.bits / 8));
}

/* ---- Folding and storing: a team takes a line ---- */

template <bool WIDE>
static __global__ BOUNDS(RESIDENT) void light_line_kernel(const reference_job argument,
                                                          const teams team, const bool packed) {
  constexpr int N = LANES<WIDE>, AHEAD = 3;
  const reference_job &job = in_place(argument);
  const fold_part &f = job.fold;
  const bool stores = WIDE && job.stage == STAGE_MAP, maximum = f.maximum;
  const planes to = stores ? job.result : f.terms;
  const int member = threadIdx.x & (team.size - 1), slot = threadIdx.x / team.size;
  const int stretch = team.size * N;
  line_operand *own =
      (line_operand *)((light_sums *)shared_room() + team.threads()) + slot * operands_in(&job);
  const int64_t count = count_shares(job, team.on_cuts);

  for (int64_t first = (int64_t)blockIdx.x * team.in_block; first < count;
       first += (int64_t)gridDim.x * team.in_block) {
    const int64_t wanted = first + slot, share = LESSER(wanted, count - 1);
    const int64_t line = team.on_cuts ? share / f.cuts : share;
    const int64_t begin = team.on_cuts ? (share - line * f.cuts) * f.cut_length : 0;
    const int64_t end =
        team.on_cuts ? LESSER(begin + f.cut_length, job.lines.length) : job.lines.length;
    const source &lead = job.chain.source[0];
    const uint64_t address = address_of_line(&job, &lead, line);
    NOT_UNROLLED for (int k = 0; k < AHEAD; k++) {
      const int64_t place = begin + k * stretch + member * N;
      if (place < end) foresee(lead, address, place);
    }
    if (!member) find_operands(&job, line, own);
    __syncthreads();

    light_sums t = empty_light_sums(maximum);
    NOT_UNROLLED for (int64_t place = begin; place < end && wanted == share; place += stretch) {
      const lane_places at = places_of<N>(line, place, member, team.size, end, packed);
      if (!at.count) break;
      const int64_t ahead = place + AHEAD * stretch + member * N;
      if (ahead < end) foresee(lead, own[0].address, ahead);
      if (!WIDE && is_plain_maximum(&job)) {
        add_plain_maximum(&job, own, at, &t, N);
        continue;
      }
      light_lanes x;
      run_light_chain(&job.chain, own, at, WIDE, &x, N);
      if (WIDE && to.data) store_light_lanes(&job, to, at, &x, CHAIN_LANES);
      if (!stores) fold_light_lanes(&f, &t, &x, at.count, WIDE, N);
    }
    merge_over_team(t, stores ? 1 : team.size, [=](light_sums *into, const light_sums *more) {
      merge_light_sums(into, more, maximum);
    });
    if (stores || member || wanted != share) continue;
    const line_totals totals = totals_of_light(&t);
    if (team.on_cuts)
      f.of_cuts[share] = totals;
    else
      finish_line(&job, line, &totals, NULL);
  }
}

template <bool WIDE> static devbuf_status start_lines(queue *q, const reference_job &job) {
  /* Long shares would leave much of the GPU idle at the end. */
  enum { MOST_EACH = 512, LEAST_TEAM = 2, LEAST_TEAM_APART = 16 };
  const bool stores = job.stage == STAGE_MAP, on_cuts = !stores && job.fold.of_cuts;
  const bool packed = !stores && !job.fold.terms.data && lies_in_packets(job, job.chain.source[0]);
  const int64_t count = count_shares(job, on_cuts);
  const int64_t length = on_cuts ? job.fold.cut_length : job.lines.length;
  const int64_t least = LESSER(length / LANES<WIDE>, packed ? LEAST_TEAM : LEAST_TEAM_APART);
  const teams team =
      plan_teams(q, count, length, GREATER(length / MOST_EACH, least), LANES<WIDE>, on_cuts);
  const size_t bytes = team.threads() * sizeof(light_sums) +
                       team.in_block * operands_in(&job) * sizeof(line_operand);
  return launch_with_shared(q, light_line_kernel<WIDE>, ceil_div(count, team.in_block),
                            team.threads(), (int)bytes, job, team, packed);
}

/* ---- Judging: a block takes a tile, and of that a band of rows at a time ---- */

enum { BAND = SMALL_BLOCK, WAITING_TILES = 32 };

struct judge_shape {
  int threads;
  bool packed;
};

/* A few lanes are screened at a time, so that little is kept for those that stray. */
template <bool WIDE>
static DEVICE void judge_light_lanes(const reference_job &job, const line_operand *own,
                                     lane_places at, light_totals *seen, light_fit *fit) {
  constexpr int N = LANES<WIDE>, FEW = 4;
  light_lanes x;
  float got[N], error[N];
  run_light_chain(&job.chain, own, at, WIDE, &x, N);
  meet_light_output(&job, own, at, &x, seen, got, error, WIDE, N);
  EACH_LANE(k, N / FEW) {
    const int j = k * FEW;
    screen_light_errors(job.judge.light, seen, fit,
                        {got + j, error + j, x.deviation + j, x.drift + j}, WIDE, FEW);
  }
}

/* Asks for the middle and the end of a row's part of a tile, and with `all` for what it shares. */
static DEVICE void foresee_row(const reference_job &job, int64_t line, int64_t column, bool all) {
  const chain &c = job.chain;
  const int64_t columns = LESSER(job.judge.tile_columns, job.lines.length - column);
  NOT_UNROLLED for (int k = all ? c.sources - 1 : 0; k >= -1; k--) {
    const source &s = k < 0 ? job.judge.got : c.source[k];
    if (!s.data) continue;
    const uint64_t address = address_of_line(&job, &s, line);
    foresee(s, address, column + columns / 2 - (columns > 1));
    foresee(s, address + s.plane * sizeof(double), column + columns - 1);
    if (s.plane) foresee(s, address + 2 * s.plane * sizeof(double), column);
  }
}

/* A tile's fit takes long divisions, so several are finished at once, each by a thread. */
static DEVICE void finish_tiles(const reference_job &job, const light_fit *fits, int64_t first,
                                int count, judge_totals *found) {
  judge_totals *each = (judge_totals *)shared_room();
  __syncthreads();
  if (threadIdx.x < count) {
    each[threadIdx.x] = empty_judge_totals();
    finish_light_tile(&job, &each[threadIdx.x], &fits[threadIdx.x],
                      judged_tile_of(&job, first + threadIdx.x));
  }
  NOT_UNROLLED for (int left = count; left > 1; left -= left / 2) {
    __syncthreads();
    if (threadIdx.x < left / 2)
      merge_judge_totals(&each[threadIdx.x], &each[left - 1 - threadIdx.x]);
  }
  if (threadIdx.x == 0) merge_judge_totals(found, &each[0]);
}

static __host__ DEVICE size_t room_to_merge(int threads) {
  static_assert(sizeof(plain_totals) >= sizeof(light_fit), "room");
  return GREATER(threads * sizeof(plain_totals), WAITING_TILES * sizeof(judge_totals));
}

template <bool WIDE>
static __global__ BOUNDS(RESIDENT) void light_judge_kernel(const reference_job argument,
                                                           const judge_shape shape,
                                                           judge_totals *parts) {
  constexpr int N = LANES<WIDE>;
  __shared__ judge_totals found;   /* for thread 0 */
  __shared__ judged_tile tiles[2]; /* this one and the next, by turns */
  __shared__ light_fit waiting[WAITING_TILES];
  const reference_job &job = in_place(argument);
  const int threads = shape.threads, each = operands_in(&job);
  line_operand *operands = (line_operand *)((char *)shared_room() + room_to_merge(threads));
  light_totals seen = empty_light_totals();
  if (threadIdx.x == 0) found = empty_judge_totals();

  const int64_t begin = job.judge.tiles * blockIdx.x / gridDim.x;
  const int count = (int)(job.judge.tiles * (blockIdx.x + 1) / gridDim.x - begin);
  if (threadIdx.x == 0) tiles[0] = judged_tile_of(&job, begin);
  __syncthreads();
  for (int done = 0; done < count; done++) {
    const judged_tile t = tiles[done % 2];
    const unsigned width = (t.columns + N - 1) / N;
    const unsigned rows_on = threads / width, members_on = threads % width;
    const judged_tile &next = tiles[(done + 1) % 2];
    if (threadIdx.x == 0) tiles[(done + 1) % 2] = tile_after(&job, t);
    light_fit fit = {};
    NOT_UNROLLED for (int top = 0; top < t.rows; top += BAND) {
      const unsigned rows = LESSER(t.rows - top, (int)BAND);
      if (top) __syncthreads();
      const bool has_rows = done && t.column && t.rows <= BAND;
      if (threadIdx.x < rows && !has_rows)
        find_operands(&job, t.line + top + threadIdx.x, operands + threadIdx.x * each);
      __syncthreads();
      if (done + 1 < count && threadIdx.x < BAND && top + (int)threadIdx.x < next.rows)
        foresee_row(job, next.line + top + threadIdx.x, next.column, !next.column);
      unsigned member = threadIdx.x % width;
      NOT_UNROLLED for (unsigned slot = threadIdx.x / width; slot < rows; slot += rows_on) {
        const lane_places at = places_of<N>(t.line + top + slot, t.column, member, width,
                                            t.column + t.columns, shape.packed);
        judge_light_lanes<WIDE>(job, operands + slot * each, at, &seen, &fit);
        member += members_on;
        if (member >= width) member -= width, slot++;
      }
    }
    merge_over_team(fit, threads,
                    [](light_fit *into, const light_fit *more) { merge_light_fit(into, more); });
    const int before = done % WAITING_TILES;
    if (threadIdx.x == 0) waiting[before] = fit;
    if (before == WAITING_TILES - 1 || done == count - 1)
      finish_tiles(job, waiting, begin + done - before, before + 1, &found);
  }

  plain_totals plain = plain_of_light(&seen);
  merge_over_team(plain, threads, [](plain_totals *into, const plain_totals *more) {
    merge_plain_totals(into, more);
  });
  if (threadIdx.x == 0) merge_plain_totals(&found.plain, &plain);
  store_part(found, parts + blockIdx.x);
}

template <bool WIDE> static devbuf_status start_judge(queue *q, const reference_job &job) {
  const judge_shape shape = {threads_to_judge(q, job), lies_in_packets(job, job.chain.source[0])};
  const size_t bytes =
      room_to_merge(shape.threads) + BAND * operands_in(&job) * sizeof(line_operand);
  return launch_judge(q, light_judge_kernel<WIDE>, job, shape, (int)bytes);
}

template <bool WIDE> static devbuf_status start(queue *q, const reference_job &job) {
  return job.stage == STAGE_JUDGE ? start_judge<WIDE>(q, job) : start_lines<WIDE>(q, job);
}

devbuf_status gpu_light_reference(queue *q, const reference_job &job) {
  return job.kind == NARROW_LIGHT_CHAIN ? start<false>(q, job) : start<true>(q, job);
}
