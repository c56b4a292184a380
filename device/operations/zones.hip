/* Painting, scanning and hashing zones, in batches. The screen of a small comparison may join the
 * scans, so that one launch judges a trial. */
#include "walkers/small.h"
#include "zones.h"

enum { MOST_JOBS = 4096, SHORT_BATCH = 16 };

struct zone_job {
  job_kind kind;
  struct zone zone;
  void *result; /* for the host */
};

/* One block's part of a result. */
union zone_part {
  changes changed;
  devbuf_digest sum;
};
static_assert(sizeof(changes) == sizeof(devbuf_digest), "each kind sees an array of its own parts");

struct small_screen {
  struct criterion criterion;
  small_walk walk;
  screen *parts; /* counted from the launch's first block */
};

/* A short batch travels in the kernel's arguments, which are quicker to read than the pinned memory
 * that holds a long one. */
struct short_batch {
  using held_job = const zone_job &;
  zone_part *parts;
  int count, first_block[SHORT_BATCH + 1];
  small_screen screening; /* for a job of kind JOB_COMPARE */
  zone_job job[SHORT_BATCH];
};

struct long_batch {
  using held_job = const zone_job; /* a copy, so that it crosses the bus once */
  zone_part *parts;
  int count;
  const int *first_block;
  const zone_job *job;
};

/* Lanes past the end of a row hold zeros, which match. */
static DEVICE void screen_tiles(const small_screen &job, batch_place mine) {
  const criterion &c = job.criterion;
  screen found = {};
  walk_small(job.walk, mine, [&](const auto &positions, int lanes) {
    uint32_t codes[2][WIDE_LANES];
    EACH_LANE(v, 2)
      EACH_LANE(j, WIDE_LANES)
        codes[v][j] = load_code(job.walk.of[v].data, positions[v][j], v ? c.want.bits : c.got.bits);
    EACH_LANE(j, WIDE_LANES)
      if (j >= lanes) codes[0][j] = codes[1][j] = 0;
    screen_lanes(&c, &found, codes[0], codes[1], nullptr, WIDE_LANES);
  });
  merger<screen, merge_screen>::store(found, job.parts);
}

template <class Batch>
static __global__ BOUNDS(BATCH_RESIDENT) void zones_kernel(const Batch arguments) {
  const Batch &batch = in_place(arguments);
  const batch_place mine = place_in_batch(batch.first_block, batch.count);
  typename Batch::held_job job = batch.job[mine.job];
  if (job.kind == JOB_PAINT) {
    paint_tiles(job.zone, mine);
  } else if (job.kind == JOB_SCAN) {
    changes found = scan_tiles(job.zone, mine);
    if (__syncthreads_or(found.bytes != 0))
      found = block_reduce<BLOCK_THREADS>(found, merger<changes, merge_changes>());
    store_part(found, &batch.parts[blockIdx.x].changed);
  } else if (job.kind == JOB_CHECKSUM) {
    merger<devbuf_digest, merge_hash>::store(checksum_tiles(job.zone, mine), &batch.parts->sum);
  } else if constexpr (std::is_same_v<Batch, short_batch>) {
    screen_tiles(batch.screening, mine);
  }
}

static void deliver(const zone_job &job, const zone_part &part) {
  if (job.kind == JOB_SCAN) merge_changes((changes *)job.result, &part.changed);
  if (job.kind == JOB_CHECKSUM) merge_hash((devbuf_digest *)job.result, &part.sum);
}

/* Jobs that read may depend on the paints beside them, and the other way round. */
static bool share_launch(job_kind first, job_kind next) {
  return first == JOB_PAINT ? next == JOB_PAINT : next == JOB_SCAN || next == JOB_CHECKSUM;
}

static bool is_small_screen(const any_job &j) {
  return j.kind == JOB_COMPARE && !j.compare->exact && !j.compare->wide &&
         j.compare->space.points.views == 2 && is_small(j.compare->space);
}

devbuf_status gpu_zones(queue *q, const any_job *jobs, int64_t left, int *taken) {
  int zones = 0;
  while (zones < LESSER(left, MOST_JOBS) && share_launch(jobs[0].kind, jobs[zones].kind)) zones++;
  const bool screens = jobs[0].kind != JOB_PAINT && zones < LESSER(left, SHORT_BATCH) &&
                       is_small_screen(jobs[zones]);
  const int count = *taken = zones + screens, most_blocks = resident_blocks(q) + count;

  const int64_t job_bytes = count * sizeof(zone_job);
  char *room;
  zone_part *parts;
  TRY(find_room(q, job_bytes + (count + 1) * sizeof(int), &room));
  TRY(find_mailbox(q, most_blocks * ceil_div(sizeof(screen), sizeof *parts), &parts));
  zone_job *const job = (zone_job *)room;
  int *const first_block = (int *)(room + job_bytes);

  for (int j = 0; j < zones; j++) job[j] = {jobs[j].kind, *jobs[j].zone, jobs[j].result.any};
  small_screen screening = {};
  if (screens) {
    const compare_job *comparison = jobs[zones].compare;
    job[zones] = {JOB_COMPARE, {}, &jobs[zones].result.findings->tally.totals};
    screening = {comparison->criterion, small_walk_of(comparison->space.plan, 1)};
  }
  const auto tiles_of = [&](int j) {
    return j < zones ? zone_tiles(&job[j].zone) : small_tiles(screening.walk);
  };
  deal_blocks(resident_blocks(q), count, tiles_of, first_block);
  const int blocks = first_block[count];
  screening.parts = (screen *)(parts + first_block[zones]) - first_block[zones];

  if (count > SHORT_BATCH) {
    TRY(launch(q, zones_kernel<long_batch>, blocks, BLOCK_THREADS,
               {parts, count, first_block, job}));
  } else {
    short_batch batch = {parts, count, {}, screening};
    memcpy(batch.first_block, first_block, (count + 1) * sizeof(int));
    memcpy(batch.job, job, job_bytes);
    TRY(launch(q, zones_kernel<short_batch>, blocks, BLOCK_THREADS, batch));
    if (jobs[0].kind == JOB_PAINT) return DEVBUF_OK; /* which leaves the room free */
  }
  take_room(q, first_block + count + 1);
  if (jobs[0].kind == JOB_PAINT) return DEVBUF_OK;
  deliver_at_wait(q, screening.parts + blocks, [=] {
    for (int j = 0; j < zones; j++)
      for (int block = first_block[j]; block < first_block[j + 1]; block++)
        deliver(job[j], parts[block]);
    for (int block = first_block[zones]; block < blocks; block++)
      add_screen((totals *)job[zones].result, &screening.criterion, &screening.parts[block]);
  });
  return DEVBUF_OK;
}
