#include "walk.h"

/* The first pass, for formats that fit a float. */
template <int WIDTH, devbuf_type TYPE> struct Screen : operation<WIDTH, 2> {
  static constexpr int CHUNKS = WIDTH / 8, ROUNDS = 8, RESIDENT = TYPE ? 3 : 2,
                       RESULT_BYTES = sizeof(screen);
  criterion c;
  screen *results;

  Screen(const compare_job &job, char *to)
      : operation<WIDTH, 2>(job.space.sites), c(job.criterion), results((screen *)to) {}
  DEVICE int bits(int v) const { return TYPE ? WIDTH : this->view_bits[v]; }
  DEVICE screen start() const { return {}; }
  DEVICE bool gives_up(const screen &s) const { return s.suspect; }
  DEVICE void finish(const screen &s) const { merger<screen, merge_screen>::store(s, results); }

  /* Lanes that are not valid hold zeros, which match. */
  template <int N, class Indices>
  DEVICE void apply(screen &s, uint32_t (&codes)[2][N], Indices, uint32_t) const {
    constexpr int STEP = 8; /* more would not fit the registers */
    const devbuf_format hot = devbuf_format_of(TYPE);
    uint32_t values[2][STEP];
    EACH_LANE(k, N / STEP)
    screen_lanes(&c, TYPE ? hot : c.got, TYPE ? hot : c.want, TYPE ? hot : c.coarser, &s,
                 codes[0] + k * STEP, codes[1] + k * STEP, values[0], values[1], STEP);
  }
};

/* The same for wide formats and bounds. */
template <> struct Screen<64, DEVBUF_NO_TYPE> : operation<64, MAX_VIEWS> {
  static constexpr int CHUNKS = 4, RESIDENT = 2, RESULT_BYTES = sizeof(totals);
  criterion c;
  totals *results;

  Screen(const compare_job &job, char *to)
      : operation(job.space.sites), c(job.criterion), results((totals *)to) {}
  DEVICE totals start() const { return {}; }
  DEVICE bool gives_up(const totals &t) const { return t.suspect; }
  DEVICE void finish(const totals &t) const { merger<totals, merge_totals>::store(t, results); }

  template <int N, class Indices>
  DEVICE void apply(totals &t, uint64_t (&codes)[MAX_VIEWS][N], Indices, uint32_t valid) const {
    constexpr int STEP = LESSER(N, 4);
    double values[MAX_VIEWS][STEP];
    EACH_LANE(k, N / STEP)
    screen_wide_lanes(&c, &t, codes[0] + k * STEP, codes[1] + k * STEP, codes[2] + k * STEP,
                      values[0], values[1], values[2], STEP);
    /* Lanes that are not valid hold code 0, which ue8m0 does not read as zero. */
    t.suspect |=
        valid != ALL_LANES<N> && (c.got.scalar == DEVBUF_UE8M0 || c.want.scalar == DEVBUF_UE8M0);
  }
};

template <int WIDTH> using AnyScreen = Screen<WIDTH, DEVBUF_NO_TYPE>;

/* The second pass. It screens each chunk again, and tallies those in doubt. */
struct Tally : operation<64, MAX_VIEWS> {
  static constexpr bool INDEXED = true;
  static constexpr int LANES = 4, CHUNKS = 1, ROUNDS = 16, RESIDENT = 2,
                       RESULT_BYTES = sizeof(tally);
  criterion c;
  geometry g;
  bool wide;
  tally *results;
  uint32_t *map;

  Tally(const compare_job &job, const gpu_context &gpu)
      : operation(job.space.sites), c(job.criterion), g(job.geometry), wide(job.wide),
        results((tally *)gpu.results), map(gpu.map) {}

  static DEVICE uint32_t *block_map() {
    __shared__ uint32_t words[MAP_WORDS];
    return words;
  }
  DEVICE tally start() const {
    for (int word = threadIdx.x; word < MAP_WORDS; word += BLOCK_THREADS) block_map()[word] = 0;
    __syncthreads();
    return empty_tally();
  }
  DEVICE void finish(const tally &t) const {
    __syncthreads();
    for (int word = threadIdx.x; word < MAP_WORDS; word += BLOCK_THREADS)
      if (block_map()[word]) atomicOr(&map[word], block_map()[word]);
    merger<tally, merge_tally>::store(t, results);
  }

  template <int N>
  DEVICE bool passes_screen(tally &t, const uint64_t (&codes)[MAX_VIEWS][N], uint32_t valid) const {
    uint32_t narrow[2][N], values[2][N];
    EACH_LANE(j, N) narrow[0][j] = (uint32_t)codes[0][j], narrow[1][j] = (uint32_t)codes[1][j];
    screen s = {};
    screen_lanes(&c, c.got, c.want, c.coarser, &s, narrow[0], narrow[1], values[0], values[1], N);
    const totals screened = totals_of_screen(&c, &s);
    if (screened.suspect || may_be_poison(&c, &screened, __popc(valid))) return false;
    merge_totals(&t.totals, &screened);
    return true;
  }

  template <int N, class Indices>
  DEVICE void apply(tally &t, uint64_t (&codes)[MAX_VIEWS][N], Indices indices,
                    uint32_t valid) const {
    if (!wide && passes_screen(t, codes, valid)) return;
#pragma unroll 1
    for (int j = 0; j < N; j++)
      if (valid >> j & 1)
        tally_pair(&c, &g, &t, block_map(), indices[j], codes[0][j], codes[1][j], codes[2][j]);
  }
  DEVICE void visit(tally &t, const sites *s, int64_t n) const {
    tally_site(&c, &g, &t, block_map(), s, n);
  }
};

static unsigned all_views(const space &walk) {
  return (1U << walk.sites.views) - 1;
}

static devbuf_status first_pass(gpu_context *gpu, const compare_job &job, totals *sum) {
  const criterion &c = job.criterion;
  const bool runs = suits_runs(job.space);
  int blocks = 0;
  devbuf_status status = DEVBUF_OK;
  const auto run_hot = [&](auto width, auto type) {
    status = walk_runs(gpu, job.space, Screen<width, type>(job, gpu->results), &blocks);
  };
  if (!runs || job.wide || c.got.scalar != c.want.scalar || !with_hot_type(c.got.scalar, run_hot))
    status = walk_plan<AnyScreen>(gpu, job.space, job.wide, runs, all_views(job.space), &blocks,
                                  job, gpu->results);
  TRY(status);
  TRY(gpu_synchronize(gpu));
  for (int b = 0; b < blocks; b++) {
    const totals part = job.wide ? ((const totals *)gpu->results)[b]
                                 : totals_of_screen(&c, (const screen *)gpu->results + b);
    merge_totals(sum, &part);
  }
  return DEVBUF_OK;
}

static devbuf_status second_pass(gpu_context *gpu, const compare_job &job, tally *sum,
                                 uint32_t *map) {
  const Tally op(job, *gpu);
  const space &walk = job.space;
  uint32_t marks[MAP_WORDS];
  int blocks;
  HIP_TRY(hipMemsetAsync(gpu->map, 0, sizeof marks, stream_of(gpu)));
  TRY(!walk.planned      ? walk_sites(gpu, walk, op, &blocks)
      : suits_runs(walk) ? walk_runs(gpu, walk, op, &blocks)
                         : walk_tiles(gpu, walk, op, all_views(walk), &blocks));
  HIP_TRY(hipMemcpyAsync(marks, gpu->map, sizeof marks, hipMemcpyDeviceToHost, stream_of(gpu)));
  TRY(gpu_synchronize(gpu));
  for (int b = 0; b < blocks; b++) merge_tally(sum, &op.results[b]);
  for (int word = 0; word < MAP_WORDS; word++) map[word] |= marks[word];
  return DEVBUF_OK;
}

devbuf_status gpu_compare(backend_context *context, const compare_job *job, tally *result,
                          uint32_t *map) {
  return job->exact ? second_pass(gpu_of(context), *job, result, map)
                    : first_pass(gpu_of(context), *job, &result->totals);
}
