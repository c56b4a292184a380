/* Quantising and dequantising. A team of threads takes a block, and each thread some of its runs.
 */
#include "walkers/walk.h"

#include "element/scaling.h"

static DEVICE uint64_t address_of(const matrices_at &m, run_place r) {
  return (uint64_t)m.data * 8 + position_of_run(&m, r) * m.format.bits;
}

static DEVICE uint32_t lanes_of(run_place r) {
  return (uint32_t)((UINT64_C(1) << r.length) - 1);
}

template <int MAX_BITS>
static DEVICE void load_run(const matrices_at &m, run_place r, uint32_t *lanes) {
  fetched<MAX_BITS, RUN_LANES, 1> run;
  run.fetch(address_of(m, r), m.stride[COLUMNS] * m.format.bits, 0, m.format.bits,
            r.length == RUN_LANES, lanes_of(r));
  run.unpack(lanes);
}

template <int MAX_BITS>
static DEVICE void store_run(const matrices_at &m, run_place r, uint32_t *lanes) {
  store_packets<MAX_BITS, RUN_LANES, 1>(address_of(m, r), m.stride[COLUMNS] * m.format.bits, 0,
                                        m.format.bits, r.length == RUN_LANES, lanes_of(r), lanes);
}

static DEVICE uint32_t largest_of_team(uint32_t own, int team) {
  __shared__ uint32_t largest[BLOCK_THREADS];
  __syncthreads();
  largest[threadIdx.x] = 0;
  __syncthreads();
  atomicMax(&largest[team], own);
  __syncthreads();
  return largest[team];
}

template <bool DECODES>
static __global__ BOUNDS(4) void scaling_kernel(const scaling_job arguments, int team_bits) {
  const scaling_job *job = &in_place(arguments);
  const int teams = BLOCK_THREADS >> team_bits, size = 1 << team_bits;
  const int team = threadIdx.x >> team_bits, member = threadIdx.x & (size - 1);
  for (int64_t first = (int64_t)blockIdx.x * teams; first < job->blocks;
       first += (int64_t)gridDim.x * teams) {
    const bool is_idle = first + team >= job->blocks;
    const block_place b = place_of_block(job, first + team);
    const int64_t runs = is_idle ? 0 : job->runs;
    uint32_t lanes[RUN_LANES], largest = 0;
    if (!DECODES && job->fits) {
      for (int64_t n = member; n < runs; n += size) {
        load_run<32>(job->plain, place_of_run(job, b, n), lanes);
        decode_lanes(job->plain.format, lanes, RUN_LANES);
        largest = largest_magnitude(largest, lanes);
      }
      if (team_bits) largest = largest_of_team(largest, team);
    }
    if (is_idle) continue;
    const float factor = factor_of_block(job, b, largest, member == 0);
    for (int64_t n = member; n < runs && (DECODES || job->encodes); n += size) {
      const run_place r = place_of_run(job, b, n);
      if (DECODES) {
        load_run<8>(job->values, r, lanes);
        dequantize_run(job, factor, lanes);
        store_run<32>(job->plain, r, lanes);
        continue;
      }
      if (!job->fits || runs > size) {
        load_run<32>(job->plain, r, lanes);
        decode_lanes(job->plain.format, lanes, RUN_LANES);
      }
      quantize_run(job, factor, lanes);
      store_run<8>(job->values, r, lanes);
    }
  }
}

devbuf_status gpu_scaling(queue *q, const scaling_job *job) {
  int team_bits = 0;
  while (!job->down_first && 1 << team_bits < LESSER(job->runs, BLOCK_THREADS)) team_bits++;
  return launch(q, job->decodes ? scaling_kernel<true> : scaling_kernel<false>,
                ceil_div(job->blocks << team_bits, BLOCK_THREADS), BLOCK_THREADS, *job, team_bits);
}
