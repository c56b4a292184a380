/* Quantising and dequantising. A thread takes a panel in strips, each one block high. */
#include "element/scaling.h"
#include "cpu.h"

/* A row is taken in runs of this many. */
enum { RUN_LANES = 256, PANEL_GRAIN = 4 };

/* ---- Runs ---- */

ELEMENT void load_run(const matrices_at *m, int64_t position, uint32_t *lanes, int n) {
  const int bits = m->format.bits;
  if (bits == 32)
    EACH_LANE(j, n) lanes[j] = (uint32_t)load_code(m->data, position + j, 32);
  else if (bits == 16)
    EACH_LANE(j, n) lanes[j] = (uint32_t)load_code(m->data, position + j, 16);
  else if (bits == 8)
    EACH_LANE(j, n) lanes[j] = (uint32_t)load_code(m->data, position + j, 8);
  else
    EACH_LANE(j, n) lanes[j] = (uint32_t)load_code(m->data, position + j, bits);
  decode_lanes(m->format, lanes, n);
}

ELEMENT void store_run(const matrices_at *m, int64_t position, const uint32_t *lanes, int n) {
  const int bits = m->format.bits;
  if (bits == 32) {
    EACH_LANE(j, n) store_code(m->data, position + j, 32, lanes[j]);
  } else if (bits == 16) {
    EACH_LANE(j, n) store_code(m->data, position + j, 16, lanes[j]);
  } else if (bits == 8) {
    EACH_LANE(j, n) store_code(m->data, position + j, 8, lanes[j]);
  } else {
    /* Eight narrow codes that start on a byte fill whole bytes, which need no atomics. */
    int done = 0;
    for (; position * bits % 8 == 0 && done + 8 <= n; done += 8) {
      uint8_t *byte = (uint8_t *)m->data + (position + done) * bits / 8;
      uint64_t eight = 0;
      EACH_LANE(j, 8) eight |= (uint64_t)lanes[done + j] << j * bits;
      EACH_LANE(k, bits) byte[k] = (uint8_t)(eight >> 8 * k);
    }
    for (; done < n; done++) store_code(m->data, position + done, bits, lanes[done]);
  }
}

/* ---- Strips ---- */

typedef struct strip {
  int64_t rows, columns;
  int64_t plain, values; /* the positions of its first element */
} strip;

ELEMENT int64_t position_in(const matrices_at *m, int64_t corner, int64_t row, int64_t column) {
  return corner + row * m->stride[ROWS] + column;
}

/* The end of a block, among `n` lanes that start at a column. */
ELEMENT int end_of_block(const scaling_job *job, int64_t block, int64_t column, int n) {
  return (int)LESSER((block + 1) * job->block[COLUMNS] - column, n);
}

ELEMENT void measure_blocks(const scaling_job *job, const strip *s, uint32_t *of_blocks) {
  for (int64_t column = 0; column < s->columns; column += RUN_LANES) {
    const int n = (int)LESSER(s->columns - column, RUN_LANES);
    uint32_t lanes[RUN_LANES], of_columns[RUN_LANES] = {0};
    for (int64_t row = 0; row < s->rows; row++) {
      load_run(&job->plain, position_in(&job->plain, s->plain, row, column), lanes, n);
      EACH_LANE(j, n) of_columns[j] = GREATER(of_columns[j], lanes[j] & 0x7FFFFFFF);
    }
    for (int64_t j = 0, block = column / job->block[COLUMNS]; j < n; block++) {
      uint32_t largest = of_blocks[block];
      for (const int end = end_of_block(job, block, column, n); j < end; j++)
        largest = GREATER(largest, of_columns[j]);
      of_blocks[block] = largest;
    }
  }
}

ELEMENT void convert_run(const scaling_job *job, int64_t plain, int64_t values,
                         const float *factors, int n) {
  uint32_t lanes[RUN_LANES];
  if (job->decodes) {
    load_run(&job->values, values, lanes, n);
    EACH_LANE(j, n) lanes[j] = scaled_up(lanes[j], factors[j]);
    encode_lanes(job->plain.format, lanes, n, false);
    store_run(&job->plain, plain, lanes, n);
  } else {
    load_run(&job->plain, plain, lanes, n);
    EACH_LANE(j, n) lanes[j] = value_code(&job->coder, lanes[j], factors[j]);
    store_run(&job->values, values, lanes, n);
  }
}

ELEMENT void convert_blocks(const scaling_job *job, const strip *s, const float *of_blocks) {
  for (int64_t column = 0; column < s->columns; column += RUN_LANES) {
    const int n = (int)LESSER(s->columns - column, RUN_LANES);
    float of_columns[RUN_LANES];
    for (int64_t j = 0, block = column / job->block[COLUMNS]; j < n; block++)
      for (const int end = end_of_block(job, block, column, n); j < end; j++)
        of_columns[j] = of_blocks[block];
    for (int64_t row = 0; row < s->rows; row++)
      convert_run(job, position_in(&job->plain, s->plain, row, column),
                  position_in(&job->values, s->values, row, column), of_columns, n);
  }
}

ELEMENT void scale_strip(const scaling_job *job, const panel *p, int block_row) {
  const int64_t row = block_row * job->block[ROWS];
  const strip s = {LESSER(job->block[ROWS], p->rows - row), p->columns,
                   position_in(&job->plain, corner_of(&job->plain, p), row, 0),
                   position_in(&job->values, corner_of(&job->values, p), row, 0)};
  const int blocks = (int)ceil_div(p->columns, job->block[COLUMNS]);
  uint32_t largest[PANEL_BLOCKS];
  float factors[PANEL_BLOCKS];
  EACH_LANE(b, blocks) largest[b] = 0;
  if (job->fits) measure_blocks(job, &s, largest);
  const devbuf_format f = job->scales.format;
  const float global = global_of(job, p->item);
  EACH_LANE(b, blocks) {
    const int64_t position = position_of_row(job, p, block_row) + position_of_column(job, p, b);
    const uint32_t code =
        job->fits ? fit_scale(job, f, largest[b], global) : load_scale(job, f, position);
    if (job->fits) store_code(job->scales.data, position, f.bits, code);
    factors[b] = factor_of(f, code, global);
  }
  if (job->encodes || job->decodes) convert_blocks(job, &s, factors);
}

VECTORISED static void scale_panels(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const scaling_job job = *(const scaling_job *)argument; /* a copy, which no store can alias */
  for (int64_t n = begin; n < end; n++) {
    const panel p = panel_at(&job, (int)n);
    for (int row = 0; row * job.block[ROWS] < p.rows; row++) scale_strip(&job, &p, row);
  }
}

void cpu_scaling(const scaling_job *job) {
  in_parallel(job->panels, PANEL_GRAIN, scale_panels, (void *)job);
}
