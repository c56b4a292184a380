/* Surveys the lines of a product's factors, for a screen. */
#include "runtime/gpu.h"

#include "element/reference/product.h"

/* A team of neighbouring threads takes a stretch of a line, so many turns long. */
enum { MOST_TURNS = 4 };

struct survey_shape {
  int side, team, turns;
  divisor lines, lines_per_item;
};

/* A block's teams take neighbouring lines, and start over if there are few. Their findings meet in
 * shared memory first, since there may be many stretches to a line. */
static __global__ void __launch_bounds__(BLOCK_THREADS)
    survey_kernel(const product_job argument, const survey_shape shape, const int64_t stretches) {
  __shared__ line_survey shared[BLOCK_THREADS];
  const product_job &job = in_place(argument);
  const source &s = job.factor[shape.side];
  const unsigned teams = BLOCK_THREADS / shape.team, team = threadIdx.x / shape.team;
  const unsigned slot = team % (unsigned)LESSER(shape.lines.value, teams);
  const int member = threadIdx.x % shape.team, width = shape.team * CHAIN_LANES;

  for (int64_t first = (int64_t)blockIdx.x * teams; first < stretches;
       first += (int64_t)gridDim.x * teams) {
    shared[threadIdx.x] = {};
    __syncthreads();
    int64_t stretch = first + team;
    const int64_t line = divide(&stretch, shape.lines);
    int64_t item = line;
    const int64_t own = divide(&item, shape.lines_per_item);
    const int64_t start = start_of_factor(&job, shape.side, item, own);
    line_survey found = {};
    NOT_UNROLLED for (int turn = 0; turn < shape.turns; turn++) {
      const lane_places at = places_before(0, (stretch * shape.turns + turn) * width + member,
                                           shape.team, job.lines.length);
      if (at.count) survey_lanes(&found, &s, start, at, CHAIN_LANES);
    }
    if (found.zeros) atomicAdd(&shared[slot].zeros, found.zeros);
    atomicMax(&shared[slot].fineness, found.fineness);
    __syncthreads();
    if (!member && slot == team) {
      line_survey *to = &job.surveys[shape.side][line];
      if (shared[slot].zeros) atomicAdd(&to->zeros, shared[slot].zeros);
      atomicMax(&to->fineness, shared[slot].fineness);
    }
    __syncthreads();
  }
}

devbuf_status gpu_survey(queue *q, const product_job *job) {
  const int64_t length = job->lines.length, all = job->lines.count * (job->rows + job->columns);
  HIP_TRY(hipMemsetAsync(job->surveys[0], 0, all * sizeof(line_survey), stream_of(q)));
  for (int side = 0; side < 2; side++) {
    const int64_t each = lines_of_factor(job, side), lines = job->lines.count * each;
    int team = 1;
    while (!lies_across(job, side) && team < 32 && team * 2 * CHAIN_LANES < length) team *= 2;
    const int turns = (int)LESSER(ceil_div(length, team * CHAIN_LANES), MOST_TURNS);
    const int64_t stretches = lines * ceil_div(length, team * CHAIN_LANES * turns);
    TRY(launch(q, survey_kernel, ceil_div(stretches * team, BLOCK_THREADS), BLOCK_THREADS, *job,
               {side, team, turns, divisor_of(lines), divisor_of(each)}, stretches));
  }
  return DEVBUF_OK;
}
