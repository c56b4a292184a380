/* Small plain fills and their margins, in batches. A launch costs more than such a fill, so one
 * plain kernel for every type and order beats several quick ones. */
#include "zones.h"

enum { BATCH_FILLS = 5, BATCH_ZONES = 12, SMALL_RANK = 3, SMALL_SCALARS = 1 << 18 };

/* A thread takes WIDE_LANES scalars of a row. */
struct small_fill {
  sampler s;
  void *data;
  int length;                  /* of a row */
  uint32_t threads;            /* for all rows */
  uint32_t extent[SMALL_RANK]; /* in threads */
  int64_t position, stride[SMALL_RANK];
  int64_t index, index_stride[SMALL_RANK];
};

/* Its jobs are the fills, then the zones. */
struct fill_batch {
  int fills, zones, first_block[BATCH_FILLS + BATCH_ZONES + 1];
  small_fill fill[BATCH_FILLS];
  struct zone zone[BATCH_ZONES];
};

static DEVICE void fill_lanes(const small_fill &f, uint32_t thread) {
  const uint32_t row = thread / f.extent[0], item = row / f.extent[1];
  const uint32_t at[SMALL_RANK] = {(thread - row * f.extent[0]) * WIDE_LANES,
                                   row - item * f.extent[1], item};
  int64_t position = f.position, first_index = f.index, indices[WIDE_LANES];
  EACH_LANE(axis, SMALL_RANK) {
    position += at[axis] * f.stride[axis];
    first_index += at[axis] * f.index_stride[axis];
  }
  const int last = LESSER(f.length - (int)at[0], WIDE_LANES) - 1;
  EACH_LANE(j, WIDE_LANES) indices[j] = first_index + LESSER(j, last) * f.index_stride[0];
  uint64_t codes[WIDE_LANES];
  sample_at(&f.s, indices, codes, WIDE_LANES);
  EACH_LANE(j, WIDE_LANES)
    if (j <= last) store_code(f.data, position + j * f.stride[0], f.s.format.bits, codes[j]);
}

static __global__ BOUNDS(BATCH_RESIDENT) void fills_kernel(const fill_batch arguments) {
  const fill_batch &batch = in_place(arguments);
  const batch_place mine = place_in_batch(batch.first_block, batch.fills + batch.zones);
  if (mine.job >= batch.fills) {
    paint_tiles(batch.zone[mine.job - batch.fills], mine);
    return;
  }
  const small_fill &f = batch.fill[mine.job];
  for (uint32_t thread = mine.first * BLOCK_THREADS + threadIdx.x; thread < f.threads;
       thread += mine.step * BLOCK_THREADS)
    fill_lanes(f, thread);
}

static bool is_small_fill(const any_job &j) {
  if (j.kind != JOB_FILL) return false;
  const space &walk = j.fill->space;
  return j.fill->plain && walk.planned && walk.points.count <= SMALL_SCALARS &&
         walk.plan.rank <= SMALL_RANK && !walk.plan.tabled && !walk.plan.band.limited;
}

static small_fill small_fill_of(const fill_job &job) {
  const plan &p = job.space.plan;
  small_fill f = {job.recipe.sampler, p.of[0].data, (int)p.extent[0], 1, {1, 1, 1}};
  f.position = p.of[0].offset;
  f.index = p.of[INDEX].offset;
  for (int axis = 0; axis < p.rank; axis++) {
    f.extent[axis] = (uint32_t)ceil_div(p.extent[axis], axis ? 1 : WIDE_LANES);
    f.threads *= f.extent[axis];
    f.stride[axis] = p.of[0].stride[axis];
    f.index_stride[axis] = p.of[INDEX].stride[axis];
  }
  return f;
}

devbuf_status gpu_fills(queue *q, const any_job *jobs, int64_t left, int *taken) {
  if (left < 2 || !is_small_fill(jobs[0]) || !is_small_fill(jobs[1]))
    return gpu_fill(q, jobs[0].fill);
  fill_batch batch = {};
  for (const any_job *j = jobs; j < jobs + LESSER(left, BATCH_FILLS); j++) {
    if (!is_small_fill(*j) || batch.zones + j->fill->zones > BATCH_ZONES) break;
    batch.fill[batch.fills++] = small_fill_of(*j->fill);
    for (int z = 0; z < j->fill->zones; z++) batch.zone[batch.zones++] = j->fill->zone[z];
  }
  *taken = batch.fills;
  const int count = batch.fills + batch.zones;
  const auto tiles_of = [&](int j) {
    return j < batch.fills ? ceil_div(batch.fill[j].threads, BLOCK_THREADS)
                           : zone_tiles(&batch.zone[j - batch.fills]);
  };
  deal_blocks(q, count, tiles_of, batch.first_block);
  return launch(q, fills_kernel, batch.first_block[count], BLOCK_THREADS, batch);
}
