/* Verifies a GEMM on whole numbers without computing it. Each column gets a random weight r, and
 * each row of alpha * A * (B * r) + beta * C * r - D * r must come to zero modulo 2^96. Errors
 * are below 2^54, so a row that has any does so with a chance of at most 2^-43. */
#ifndef ELEMENT_GEMM_CHECKSUM_H
#define ELEMENT_GEMM_CHECKSUM_H

#include "fill/philox.h"
#include "gemm.h"

/* Only the low CHECKSUM_BITS count. */
typedef unsigned __int128 checksum;
enum { CHECKSUM_BITS = 96 };

/* A CPU's threads share memory as a GPU's do. */
#ifdef DEVICE_CODE
#define FETCH_AND_ADD atomicAdd
#else
#define FETCH_AND_ADD(to, more) __atomic_fetch_add(to, more, __ATOMIC_RELAXED)
#endif

typedef enum checksum_outcome {
  CHECKSUMS_MADE,
  OPERANDS_NOT_WHOLE, /* or so large that the reference would round */
  TOO_MUCH_ROUNDED    /* or too much of D is no possible result */
} checksum_outcome;

/* What a report says of a D that matches. */
typedef struct result_sizes {
  double largest, squares;
} result_sizes;

/* The items and the rows from `low` to `high` hold all whose checksums are not zero. */
typedef struct gemm_blame {
  checksum_outcome outcome;
  int64_t low[2], high[2];
} gemm_blame;

/* An element of D that may have been rounded is left out of its checksum, and recomputed. */
typedef struct rounded_element {
  int64_t item, row, column;
} rounded_element;

typedef struct checksum_state {
  unsigned outcome; /* work stops once it is set */
  unsigned rounded;
} checksum_state;

typedef struct checksum_memory {
  checksum_state *state;
  rounded_element *rounded;
  unsigned most_rounded;
  checksum *weights, *sums; /* the sums begin with the rows' own, for each part of D */
  int64_t weight_count, sum_count;
} checksum_memory;

/* What a job finds. A backend need not measure D. */
typedef struct gemm_findings {
  gemm_blame blame;
  bool is_measured;
  result_sizes sizes;
} gemm_findings;

/* One pass over one part of a matrix: sums[item][row] += factor * the row's weighted sum. */
typedef struct weighing {
  matrices of;
  divisor items_per_step[DEVBUF_MAX_RANK];
  int part;
  int64_t items, rows;
  double grain,
      scale;    /* each element should be a multiple of the one, whose inverse is the other */
  double limit; /* and fewer grains than this */
  bool is_result;
  bool is_strided; /* its rows are evenly strided too, and alike in all items */
  int64_t factor;
  const checksum *weights;
  int64_t weights_per_item; /* 0 if the items share them */
  checksum *sums;
} weighing;

/* A complex GEMM takes each part of B, of A for each of those and of D, of C likewise, and of D. */
enum { MOST_WEIGHINGS = 2 + 8 + 4 + 2 };

typedef struct gemm_checksum_job {
  gemm_job gemm; /* with D for `want` */
  double scale;  /* makes alpha and beta whole */
  random_stream stream;
  checksum_memory memory;
  int count;
  weighing weighings[MOST_WEIGHINGS];
} gemm_checksum_job;

DEVBUF_INLINE gemm_blame no_blame(void) {
  const gemm_blame none = {CHECKSUMS_MADE, {INT64_MAX, INT64_MAX}, {-1, -1}};
  return none;
}

DEVBUF_INLINE void merge_blame(gemm_blame *blame, const gemm_blame *more) {
  blame->outcome = GREATER(blame->outcome, more->outcome);
  for (int k = 0; k < 2; k++) {
    blame->low[k] = LESSER(blame->low[k], more->low[k]);
    blame->high[k] = GREATER(blame->high[k], more->high[k]);
  }
}

DEVBUF_INLINE void merge_sizes(result_sizes *sizes, const result_sizes *more) {
  sizes->largest = GREATER(sizes->largest, more->largest);
  sizes->squares += more->squares;
}

ELEMENT checksum_outcome outcome_so_far(const checksum_memory *m) {
#ifdef DEVICE_CODE
  return (checksum_outcome) * (volatile unsigned *)&m->state->outcome;
#else
  return __atomic_load_n(&m->state->outcome, __ATOMIC_RELAXED);
#endif
}

ELEMENT void give_up(const checksum_memory *m, checksum_outcome why) {
#ifdef DEVICE_CODE
  m->state->outcome = why;
#else
  __atomic_store_n(&m->state->outcome, why, __ATOMIC_RELAXED);
#endif
}

/* The halves are added apart. Whoever makes the lower one wrap carries. */
ELEMENT void add_to_checksum(checksum *sum, checksum more) {
  unsigned long long *half = (unsigned long long *)sum;
  const unsigned long long low = (uint64_t)more, high = (uint64_t)(more >> 64);
  const unsigned long long before = FETCH_AND_ADD(&half[0], low);
  FETCH_AND_ADD(&half[1], high + (before + low < before));
}

/* For each n up to the greater of the two counts. */
ELEMENT void prepare_checksums(const checksum_memory *m, random_stream stream, int64_t n) {
  if (n == 0) m->state->outcome = CHECKSUMS_MADE, m->state->rounded = 0;
  if (n < m->sum_count) m->sums[n] = 0;
  if (n >= m->weight_count) return;
  const philox_block drawn = philox_at(stream, (uint64_t)n);
  checksum weight = 0;
  EACH_LANE(k, 4) weight = weight << 32 | drawn.word[k];
  m->weights[n] = weight;
}

/* ---- Weighing ---- */

/* A thread takes a band of neighbouring rows, a square patch at a time. */
#ifdef DEVICE_CODE
enum { PATCH = 4 };
#else
enum { PATCH = 16 };
#endif

/* Adding these leaves a whole number below 2^51 in the low bits of a double, and one below the
 * limit in those of a float, with a bias. */
#define WHOLE_NUMBER_SHIFTER 0x1.8p52
#define SMALL_NUMBER_SHIFTER 0x1.8p23F
#define SMALL_NUMBER_LIMIT 0x1p22

/* Floats of up to 32 bits are weighed only below this, where they hold every whole number. */
#define NARROW_FLOAT_LIMIT 0x1p24

typedef struct weighed_band {
  int64_t item, first;
  matrix_row row[PATCH]; /* those past the last repeat it */
  checksum sum[PATCH];
  checksum weights; /* of the terms that came with the bias of a float */
} weighed_band;

ELEMENT void start_band(const weighing *w, int64_t item, int64_t first, weighed_band *band) {
  band->item = item;
  band->first = first;
  band->weights = 0;
  EACH_LANE(i, PATCH) {
    band->row[i] = row_of(w->items_per_step, &w->of, item, LESSER(first + i, w->rows - 1));
    band->row[i].position += w->part;
    band->sum[i] = 0;
  }
}

ELEMENT void load_patch(int bits, const weighed_band *band, const int64_t *offset,
                        uint64_t *codes) {
  EACH_LANE(i, PATCH)
    EACH_LANE(j, PATCH)
      codes[i * PATCH + j] = load_code(band->row[i].base, band->row[i].position + offset[j], bits);
}

ELEMENT void read_doubles(devbuf_format f, const weighed_band *band, const int64_t *offset,
                          double *values) {
  uint64_t codes[PATCH * PATCH];
  if (f.bits == 64)
    load_patch(64, band, offset, codes);
  else
    load_patch(32, band, offset, codes);
  EACH_LANE(n, PATCH * PATCH) {
    const uint64_t whole = devbuf_extend(f, codes[n]);
    values[n] = devbuf_is_float(f) ? devbuf_bits_f64(codes[n])
                : f.sign           ? (double)(int64_t)whole
                                   : (double)whole;
  }
}

/* Gives the bits of floats. */
ELEMENT void read_floats(devbuf_format f, const weighed_band *band, const int64_t *offset,
                         uint32_t *lanes) {
  uint64_t codes[PATCH * PATCH];
  if (f.bits == 16)
    load_patch(16, band, offset, codes);
  else if (f.bits == 32)
    load_patch(32, band, offset, codes);
  else
    load_patch(LESSER(f.bits, 8), band, offset, codes);
  EACH_LANE(n, PATCH * PATCH) lanes[n] = (uint32_t)codes[n];
  decode_lanes(f, lanes, PATCH * PATCH);
}

ELEMENT bool can_be_weighed(const weighing *w, double value) {
  const double whole = fma(value, w->scale, WHOLE_NUMBER_SHIFTER) - WHOLE_NUMBER_SHIFTER;
  return (whole * w->grain == value) & (fabs(whole) < w->limit);
}

/* Gives false if there is no point in going on. */
ELEMENT bool set_aside(const weighing *w, const checksum_memory *m, rounded_element at) {
  if (at.row >= w->rows || at.column >= w->of.columns) return true;
  if (outcome_so_far(m)) return false;
  const unsigned place = w->is_result ? FETCH_AND_ADD(&m->state->rounded, 1U) : m->most_rounded;
  if (place < m->most_rounded)
    m->rounded[place] = at;
  else
    give_up(m, w->is_result ? TOO_MUCH_ROUNDED : OPERANDS_NOT_WHOLE);
  return place < m->most_rounded;
}

/* The usual patch, of small whole numbers. Gives false, and adds nothing, for any other. */
ELEMENT bool weigh_small(const weighing *w, weighed_band *band, const uint32_t *lanes,
                         const checksum *weight) {
  const float scale = (float)w->scale, grain = (float)w->grain;
  const float limit = (float)LESSER(w->limit, SMALL_NUMBER_LIMIT);
  uint32_t biased[PATCH * PATCH];
  int unfit = 0;
  EACH_LANE(n, PATCH * PATCH) {
    const float value = devbuf_bits_f32(lanes[n]),
                shifted = fmaf(value, scale, SMALL_NUMBER_SHIFTER);
    const float whole = shifted - SMALL_NUMBER_SHIFTER;
    unfit |= !(whole * grain == value) | !(fabsf(whole) < limit);
    biased[n] = devbuf_f32_bits(shifted);
  }
  if (unfit) return false;
  EACH_LANE(j, PATCH) {
    band->weights += weight[j];
    EACH_LANE(i, PATCH) band->sum[i] += weight[j] * biased[i * PATCH + j];
  }
  return true;
}

/* The columns of the patch are first, first + gap and so on. */
ELEMENT bool weigh_any(const weighing *w, const checksum_memory *m, weighed_band *band,
                       const double *values, const checksum *weight, int64_t first, int64_t gap) {
  EACH_LANE(i, PATCH) {
    uint32_t aside = 0;
    EACH_LANE(j, PATCH) {
      const bool fit = can_be_weighed(w, values[i * PATCH + j]);
      const double shifted = fma(fit ? values[i * PATCH + j] : 0, w->scale, WHOLE_NUMBER_SHIFTER);
      band->sum[i] += weight[j] * (checksum)(int64_t)(devbuf_f64_bits(shifted) -
                                                      devbuf_f64_bits(WHOLE_NUMBER_SHIFTER));
      aside |= (uint32_t)!fit << j;
    }
    ROLLED for (; aside; aside &= aside - 1) {
      const rounded_element at = {band->item, band->first + i,
                                  first + count_bits(~aside & (aside - 1)) * gap};
      if (!set_aside(w, m, at)) return false;
    }
  }
  return true;
}

/* Takes the columns first, first + gap and so on. Gives false if there is no point in going on. */
ELEMENT bool weigh_patch(const weighing *w, const checksum_memory *m, weighed_band *band,
                         int64_t first, int64_t gap) {
  const devbuf_format f = w->of.format;
  const matrix_row origin = {NULL, 0, band->row[0].stride, 0, 0, false};
  const checksum *weights = w->weights + band->item * w->weights_per_item;
  int64_t offset[PATCH];
  checksum weight[PATCH];
  if (w->of.even && first + (PATCH - 1) * gap < w->of.columns) {
    const int64_t stride = origin.stride * f.parts;
    EACH_LANE(j, PATCH)
      offset[j] = first * stride + j * (gap * stride), weight[j] = weights[first + j * gap];
  } else {
    EACH_LANE(j, PATCH) {
      const int64_t column = LESSER(first + j * gap, w->of.columns - 1);
      offset[j] = column_position(&w->of, &origin, column);
      weight[j] = first + j * gap == column ? weights[column] : 0;
    }
  }
  double values[PATCH * PATCH];
  if (devbuf_fits_f32(f)) {
    uint32_t lanes[PATCH * PATCH];
    read_floats(f, band, offset, lanes);
    if (weigh_small(w, band, lanes, weight)) return true;
    EACH_LANE(n, PATCH * PATCH) values[n] = (double)devbuf_bits_f32(lanes[n]);
  } else {
    read_doubles(f, band, offset, values);
  }
  return weigh_any(w, m, band, values, weight, first, gap);
}

/* Other data mostly gives itself away at once, and then no pass need start. */
ELEMENT void probe_operand(const weighing *w, const checksum_memory *m) {
  const matrix_row row = row_of(w->items_per_step, &w->of, 0, 0);
  if (!can_be_weighed(w, row_value(&w->of, &row, 0, 0))) give_up(m, OPERANDS_NOT_WHOLE);
}

/* The weighted sum of a row so far, with the bias taken off. */
ELEMENT checksum sum_of_row(const weighed_band *band, int i) {
  return band->sum[i] - band->weights * devbuf_f32_bits(SMALL_NUMBER_SHIFTER);
}

ELEMENT void add_to_row(const weighing *w, int64_t item, int64_t row, checksum sum) {
  if (row < w->rows) add_to_checksum(&w->sums[item * w->rows + row], sum * (checksum)w->factor);
}

/* ---- Elements that may have been rounded; the GEMM is real ---- */

/* The sum of every gap-th term, which is exact in any order. */
ELEMENT double sum_some_terms(const gemm_job *job, rounded_element at, int64_t first, int64_t gap) {
  const matrices *a = &job->factor[0], *b = &job->factor[1];
  const matrix_row row = row_of(job->items_per_step, a, at.item, at.row);
  const matrix_row column = row_of(job->items_per_step, b, at.item, at.column);
  double sum = 0;
  for (int64_t k = first; k < job->terms; k += gap)
    sum = fma(row_value(a, &row, k, 0), row_value(b, &column, k, 0), sum);
  return sum;
}

/* Puts the exact value in the element's place if D holds it rounded, and else a wrong one. Whether
 * a value at the limit of its type proves anything is left to the comparison. */
ELEMENT void weigh_rounded(const gemm_job *job, const checksum_memory *m, double scale,
                           rounded_element at, double sum) {
  const result_rows rows = result_rows_of(job, at.item, at.row);
  const devbuf_format f = job->want.format;
  const double exact =
      job->alpha[0] * sum + job->beta[0] * row_value(&job->c, &rows.c, at.column, 0);
  const double got = row_value(&job->want, &rows.want, at.column, 0);
  const bool right =
      got == devbuf_decode(f, result_code(f, exact)) && fabs(got) < devbuf_decode(f, f.largest);
  const int64_t whole = (int64_t)(exact * scale) + !right;
  add_to_checksum(&m->sums[at.item * job->lines[0] + at.row],
                  m->weights[at.column] * (checksum)-whole);
}

/* ---- The verdict ---- */

/* `line` counts the rows of all items. */
ELEMENT void blame_line(const checksum *sums, int parts, int64_t lines, divisor rows, int64_t line,
                        gemm_blame *blame) {
  if (!((sums[line] | sums[(parts - 1) * lines + line]) << (128 - CHECKSUM_BITS))) return;
  const int64_t row = divide(&line, rows);
  const gemm_blame own = {CHECKSUMS_MADE, {line, row}, {line, row}};
  merge_blame(blame, &own);
}

#endif
