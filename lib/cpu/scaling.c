#include "element/scaling.h"
#include "cpu.h"

enum { RUN_GRAIN = 4096 };

/* Whether a run of narrow codes fills whole bytes, eight codes at a time. */
static bool fills_bytes(const matrices_at *m, run_place r, int64_t position) {
  const int bits = m->format.bits;
  return bits < 8 && r.length == RUN_LANES && m->stride[COLUMNS] == 1 && position * bits % 8 == 0;
}

/* Lanes past the run's end are zero. */
ELEMENT void load_run(const matrices_at *m, run_place r, uint32_t *lanes) {
  const int64_t position = position_of_run(m, r), step = m->stride[COLUMNS];
  const int bits = m->format.bits;
  const bool is_dense = r.length == RUN_LANES && step == 1;
  if (is_dense && bits == 32)
    EACH_LANE(j, RUN_LANES) lanes[j] = (uint32_t)load_code(m->data, position + j, 32);
  else if (is_dense && bits == 16)
    EACH_LANE(j, RUN_LANES) lanes[j] = (uint32_t)load_code(m->data, position + j, 16);
  else
    EACH_LANE(j, RUN_LANES)
      lanes[j] = j < r.length ? (uint32_t)load_code(m->data, position + j * step, bits) : 0;
}

ELEMENT void store_run(const matrices_at *m, run_place r, const uint32_t *lanes) {
  const int64_t position = position_of_run(m, r);
  const int bits = m->format.bits;
  if (!fills_bytes(m, r, position)) {
    EACH_LANE(j, r.length) store_code(m->data, position + j * m->stride[COLUMNS], bits, lanes[j]);
    return;
  }
  uint8_t *byte = (uint8_t *)m->data + position * bits / 8;
  for (const uint32_t *eight = lanes; eight < lanes + RUN_LANES; eight += 8) {
    uint64_t packed = 0;
    EACH_LANE(j, 8) packed |= (uint64_t)eight[j] << j * bits;
    EACH_LANE(k, bits) *byte++ = (uint8_t)(packed >> 8 * k);
  }
}

ELEMENT void load_floats(const scaling_job *job, run_place r, uint32_t *lanes) {
  load_run(&job->plain, r, lanes);
  decode_lanes(job->plain.format, lanes, RUN_LANES);
}

ELEMENT void scale_block(const scaling_job *job, block_place b) {
  uint32_t lanes[RUN_LANES], largest = 0;
  for (int64_t n = 0; job->fits && n < job->runs; n++) {
    load_floats(job, place_of_run(job, b, n), lanes);
    largest = largest_magnitude(largest, lanes);
  }
  const float factor = factor_of_block(job, b, largest, true);
  for (int64_t n = 0; job->encodes && n < job->runs; n++) {
    const run_place r = place_of_run(job, b, n);
    load_floats(job, r, lanes);
    quantize_run(job, factor, lanes);
    store_run(&job->values, r, lanes);
  }
  for (int64_t n = 0; job->decodes && n < job->runs; n++) {
    const run_place r = place_of_run(job, b, n);
    load_run(&job->values, r, lanes);
    dequantize_run(job, factor, lanes);
    store_run(&job->plain, r, lanes);
  }
}

VECTORISED static void scale_blocks(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const scaling_job job = *(const scaling_job *)argument; /* a copy, which no store can alias */
  for (int64_t n = begin; n < end; n++) scale_block(&job, place_of_block(&job, n));
}

void cpu_scaling(const scaling_job *job) {
  in_parallel(job->blocks, ceil_div(RUN_GRAIN, job->runs), scale_blocks, (void *)job);
}
