/* The reference GEMM: how its factors are read, and how sums become a result and its bound.
 *
 * A backend does only real arithmetic. For each line of A and each line of B it forms, in order and
 * from zero, sum = fma(a, b, sum) over the terms, and magnitude = fma(|a|, |b|, magnitude) over the
 * terms too or, in a long sum, over the sizes of their groups. In a complex GEMM every k gives
 * two terms, (re, im) on A's side, and every column of B gives two adjacent lines, (re, -im) and
 * (im, re), one for each part of D. */
#ifndef ELEMENT_GEMM_H
#define ELEMENT_GEMM_H

#include "access.h"
#include "lanes.h"

#include <devbuf/view.h>

/* Keeps a loop with a long body from being unrolled. */
#ifdef DEVICE_CODE
#define ROLLED _Pragma("unroll 1")
#else
#define ROLLED
#endif

/* What a correct kernel may do. See "The bound" in docs/gemm.md. */
typedef struct error_model {
  double relative, absolute; /* the allowance is relative * total magnitude + absolute */
  double exact_below;        /* under this total magnitude, whole numbers allow no error */
  double largest_whole;      /* the multiplier holds every whole number up to this */
  bool integer;              /* A, B, C, alpha and beta are real integers */
  bool truncates;
  double early_relative,
      early_absolute; /* if not 0, alpha * A * B may be rounded before C is added */
  devbuf_format output;
} error_model;

typedef struct matrices {
  devbuf_view view; /* (..., row, column); the rows of a factor are its lines, so B is transposed */
  devbuf_format format;
  bool conjugate;
  bool even;         /* the columns are evenly strided */
  bool column_major; /* neighbouring rows are closer in memory than neighbouring columns */
  bool regular;      /* a row is at item * item_stride + row * row_stride, and is stored whole */
  int64_t item_stride, row_stride, column_stride, columns;
} matrices;

typedef struct gemm_job {
  matrices factor[2], c, want, bound; /* of one rank, and with the same leading extents */
  bool has_c, has_bound, long_sum;
  int paired; /* 1 if the GEMM is complex, else 0 */
  int64_t items, lines[2], terms;
  divisor items_per_step[DEVBUF_MAX_RANK]; /* of each leading axis */
  double alpha[2], beta[2];
  error_model model;
} gemm_job;

/* A row of a matrix. Positions count scalars. Columns outside [begin, end) read as zero. */
typedef struct matrix_row {
  void *base;
  int64_t position, stride, begin, end;
  bool negated;
} matrix_row;

ELEMENT matrix_row row_of(const divisor *items_per_step, const matrices *of, int64_t item,
                          int64_t row) {
  const devbuf_view *view = &of->view;
  const devbuf_layout *layout = &view->layout;
  if (of->regular) {
    const int64_t at = layout->offset + item * of->item_stride + row * of->row_stride;
    const matrix_row r = {view->data, at * of->format.parts, of->column_stride, 0, of->columns};
    return r;
  }
  const int last = layout->rank - 1;
  int64_t first = 0, position = layout->offset;
  ROLLED for (int axis = 0; axis < last; axis++) {
    int64_t coordinate = row;
    if (axis < last - 1) {
      coordinate = item;
      item = divide(&coordinate, items_per_step[axis]);
    }
    if (axis == 0) first = coordinate;
    position +=
        devbuf_axis_position(layout, axis, devbuf_item_stride(view, first, axis), coordinate);
  }
  matrix_row r = {view->data,           position, devbuf_item_stride(view, first, last), 0,
                  layout->extent[last], false};
  if (view->tables.pointers) r.base = view->tables.pointers[first * view->tables.step];
  if (of->even) r.position += layout->start[last] * r.stride;
  r.position *= of->format.parts;
  if (layout->stored.limited) {
    const int64_t diagonal = row + layout->start[last - 1] - layout->start[last];
    r.begin = GREATER(diagonal - layout->stored.below, 0);
    r.end = LESSER(diagonal + layout->stored.above, r.end - 1) + 1;
  }
  return r;
}

ELEMENT bool row_stores(const matrix_row *row, int64_t column) {
  return column >= row->begin && column < row->end;
}

ELEMENT int64_t column_position(const matrices *of, const matrix_row *row, int64_t column) {
  const devbuf_layout *layout = &of->view.layout;
  const int64_t elements =
      of->even ? column * row->stride
               : devbuf_axis_position(layout, layout->rank - 1, row->stride, column);
  return row->position + elements * of->format.parts;
}

ELEMENT uint64_t row_code(const matrices *of, const matrix_row *row, int64_t column, int part) {
  return load_code(row->base, column_position(of, row, column) + part, of->format.bits);
}

ELEMENT double row_value(const matrices *of, const matrix_row *row, int64_t column, int part) {
  if (part >= of->format.parts || !row_stores(row, column)) return 0;
  return devbuf_decode(of->format, row_code(of, row, column, part));
}

/* ---- Reading the factors ---- */

/* The even or the odd terms of a line of A (side 0) or of B (side 1); in a real GEMM, any. */
ELEMENT matrix_row line_of(const gemm_job *job, int side, int64_t item, int64_t line, int odd) {
  const matrices *of = &job->factor[side];
  const int line_part = side & job->paired & (int)line, part = (odd & job->paired) ^ line_part;
  if (!job->terms || item >= job->items || line >= job->lines[side] || part >= of->format.parts) {
    const matrix_row zeros = {NULL, 0, 0, 0, 0, false};
    return zeros;
  }
  matrix_row row = row_of(job->items_per_step, of, item, line >> (side & job->paired));
  row.position += part;
  row.negated = part && of->conjugate != (side && !line_part);
  return row;
}

/* A slab is SLAB terms of a line. Its even terms are one group and its odd terms another, and the
 * sizes of the two follow it. A group's size is its largest magnitude on A's side and the sum of
 * its magnitudes on B's, so a product of sizes is at least the sum of the GROUP products. */
enum { GROUP = 8, SLAB = 2 * GROUP, SLAB_ROWS = SLAB + 2 };

/* Reads the even or the odd groups of a line. */
typedef struct group_reader {
  matrix_row line;
  int odd;
  devbuf_type plain; /* the scalar type, if `first` and `step` can stand for the line */
  const char *first; /* the group of slab 0 */
  int64_t step;      /* bytes from one of its terms to the next */
  bool in_one_run;   /* a slab is an aligned run of 16-bit scalars */
  bool whole;        /* so is every term so far */
} group_reader;

ELEMENT group_reader reader_of(const gemm_job *job, int side, int64_t item, int64_t line, int odd) {
  const matrices *of = &job->factor[side];
  group_reader r = {line_of(job, side, item, line, odd), odd, DEVBUF_NO_TYPE, NULL, 0, false, true};
  if (!of->even || r.line.begin || r.line.end << job->paired < job->terms || !r.line.base) return r;
  const int64_t bytes = of->format.bits / 8;
  r.plain = of->format.scalar;
  r.first = (const char *)r.line.base + column_position(of, &r.line, odd >> job->paired) * bytes;
  r.step = 2 * r.line.stride * bytes * of->format.parts >> job->paired;
  r.in_one_run = !job->paired && bytes == 2 && r.step == 4 && (uintptr_t)r.first % 16 == 2U * odd;
  return r;
}

typedef struct __attribute__((aligned(16), may_alias)) term_pairs {
  uint32_t pair[GROUP];
} term_pairs;

ELEMENT void read_plain(devbuf_type type, const group_reader *r, int64_t slab, double *values) {
  const devbuf_format f = devbuf_format_of(type);
  const char *at = r->first + slab * GROUP * r->step;
  uint64_t codes[GROUP]; /* all loads are under way before the first is needed */
  if (f.bits == 16 && r->in_one_run) {
    const term_pairs pairs = *(const term_pairs *)(at - 2 * r->odd);
    EACH_LANE(j, GROUP) codes[j] = pairs.pair[j] >> 16 * r->odd & 0xFFFF;
  } else {
    EACH_LANE(j, GROUP) codes[j] = load_code(at + j * r->step, 0, f.bits);
  }
  EACH_LANE(j, GROUP) {
    values[j] = type == DEVBUF_F16    ? (double)f16_value((uint32_t)codes[j])
                : type == DEVBUF_BF16 ? (double)devbuf_bits_f32((uint32_t)codes[j] << 16)
                                      : devbuf_decode(f, codes[j]);
  }
}

/* No less than the largest magnitude, and equal to it for values of at most 21 bits. Comparing only
 * the high words keeps this off a GPU's f64 units. */
ELEMENT double group_top(const double *values) {
  uint32_t high = 0, low = 0;
  EACH_LANE(j, GROUP) {
    const uint64_t bits = devbuf_f64_bits(values[j]);
    high = GREATER(high, (uint32_t)(bits >> 32) & 0x7FFFFFFF);
    low |= (uint32_t)bits;
  }
  return devbuf_bits_f64((uint64_t)high << 32 | low);
}

ELEMENT double group_total(const double *values) {
  double total = 0;
  EACH_LANE(j, GROUP / 2) total += fabs(values[2 * j]) + fabs(values[2 * j + 1]);
  return total;
}

/* Writes a group and its size into a slab whose rows are `pitch` apart. Past the end, zeros. */
ELEMENT void read_group(const gemm_job *job, int side, group_reader *r, int64_t slab, double *to,
                        int pitch) {
  double values[GROUP];
  to += r->odd * pitch;
  const devbuf_type type = slab < job->terms / SLAB ? r->plain : DEVBUF_NO_TYPE;
  if (type == DEVBUF_F16) {
    read_plain(DEVBUF_F16, r, slab, values);
  } else if (type == DEVBUF_F32) {
    read_plain(DEVBUF_F32, r, slab, values);
  } else if (type == DEVBUF_F64) {
    read_plain(DEVBUF_F64, r, slab, values);
  } else if (type == DEVBUF_BF16) {
    read_plain(DEVBUF_BF16, r, slab, values);
  } else if (type == DEVBUF_S8) {
    read_plain(DEVBUF_S8, r, slab, values);
  } else {
    ROLLED for (int j = 0; j < GROUP; j++) {
      const int64_t k = (slab * SLAB + 2 * j + r->odd) >> job->paired;
      to[2 * j * pitch] = row_value(&job->factor[side], &r->line, k, 0);
    }
    EACH_LANE(j, GROUP) values[j] = to[2 * j * pitch];
  }

  EACH_LANE(j, GROUP) to[2 * j * pitch] = values[j];
  if (r->line.negated)
    EACH_LANE(j, GROUP) to[2 * j * pitch] = -values[j];
  if (job->long_sum) to[SLAB * pitch] = side ? group_total(values) : group_top(values);
  if (!r->whole) return;
  EACH_LANE(j, GROUP) {
    r->whole &= rint(values[j]) == values[j] && fabs(values[j]) <= job->model.largest_whole;
  }
}

/* ---- Writing the result ---- */

/* The sums for one element of D. A real one has zeros for its imaginary part. */
typedef struct gemm_sums {
  double part[2], magnitude;
  bool whole; /* so is every value in its row of A and its column of B */
} gemm_sums;

/* Formats with no infinity saturate, as kernels do. A NaN that the format lacks is never met. */
ELEMENT uint64_t result_code(devbuf_format f, double value) {
  if (value != value && !f.nan) return f.poison;
  return devbuf_encode(f, value + 0.0, f.kind != DEVBUF_KIND_IEEE); /* the sum makes -0 into +0 */
}

/* How far from `stored` a kernel's element lies, if it was `value` before its last rounding. */
ELEMENT double reach(const error_model *model, double value, double stored) {
  const devbuf_format f = model->output;
  const uint64_t code = devbuf_encode(f, value, true);
  const double nearest = devbuf_decode(f, code), distance = fabs(nearest - stored);
  if (!model->truncates || !(fabs(nearest) > fabs(value))) return distance;
  const double truncated =
      devbuf_is_float(f) ? devbuf_decode(f, code - (UINT64_C(1) << f.unused)) : trunc(value);
  return GREATER(distance, fabs(truncated - stored));
}

ELEMENT __int128 integer_at(const matrices *of, const matrix_row *row, int64_t column) {
  if (!row_stores(row, column)) return 0;
  const uint64_t value = devbuf_extend(of->format, row_code(of, row, column, 0));
  return of->format.sign ? (__int128)(int64_t)value : (__int128)value;
}

/* Sums an element again, for integers that are too large for f64. Gives the code for `want`. */
ELEMENT uint64_t wide_result(const gemm_job *job, int64_t item, int64_t row, int64_t column) {
  const matrix_row a = line_of(job, 0, item, row, 0), b = line_of(job, 1, item, column, 0);
  __int128 sum = 0;
  ROLLED for (int64_t k = 0; k < job->terms; k++) {
    sum += integer_at(&job->factor[0], &a, k) * integer_at(&job->factor[1], &b, k);
  }
  sum *= (int64_t)job->alpha[0];
  if (job->has_c) {
    const matrix_row c = row_of(job->items_per_step, &job->c, item, row);
    sum += integer_at(&job->c, &c, column) * (int64_t)job->beta[0];
  }
  const devbuf_format to = job->want.format;
  const int64_t high = (int64_t)(sum >> 64);
  if (high != 0 && (high != -1 || (int64_t)sum >= 0))
    return result_code(to, (double)high * 0x1p64 + (double)(uint64_t)sum);
  return devbuf_convert(devbuf_format_of(high ? DEVBUF_S64 : DEVBUF_U64), to, (uint64_t)sum,
                        to.kind != DEVBUF_KIND_IEEE);
}

ELEMENT void store_bound(const matrices *of, const matrix_row *row, int64_t column, double bound) {
  const float narrow = (float)bound;
  const uint64_t code = of->format.bits == 64 ? devbuf_f64_bits(bound)
                                              : devbuf_f32_bits(narrow) + ((double)narrow < bound);
  if (row_stores(row, column))
    store_code(row->base, column_position(of, row, column), of->format.bits, code);
}

/* The rows of C, want and bound that one row of D needs. */
typedef struct result_rows {
  int64_t item, row;
  matrix_row c, want, bound;
} result_rows;

ELEMENT result_rows result_rows_of(const gemm_job *job, int64_t item, int64_t row) {
  result_rows rows = {
      item, row, {NULL}, row_of(job->items_per_step, &job->want, item, row), {NULL}};
  if (job->has_c) rows.c = row_of(job->items_per_step, &job->c, item, row);
  if (job->has_bound) rows.bound = row_of(job->items_per_step, &job->bound, item, row);
  return rows;
}

ELEMENT void write_result(const gemm_job *job, const result_rows *rows, int64_t column,
                          gemm_sums sums) {
  const error_model *model = &job->model;
  const devbuf_format f = job->want.format;
  if (!row_stores(&rows->want, column)) return;

  const double *alpha = job->alpha, *beta = job->beta;
  const double c_real = row_value(&job->c, &rows->c, column, 0);
  const double c_imaginary = row_value(&job->c, &rows->c, column, 1);
  const double total = (fabs(alpha[0]) + fabs(alpha[1])) * sums.magnitude +
                       (fabs(beta[0]) + fabs(beta[1])) * (fabs(c_real) + fabs(c_imaginary));
  const bool wide = model->integer && total >= 0x1p53 && total < 0x1p126;
  const bool exact = sums.whole && rint(c_real) == c_real && rint(c_imaginary) == c_imaginary &&
                     total < model->exact_below;
  const double allowance = exact ? 0 : model->relative * total + model->absolute;

  double bound = 0;
  ROLLED for (int part = 0; part < f.parts; part++) {
    double value =
        fma(alpha[0], part ? sums.part[1] : sums.part[0], beta[0] * (part ? c_imaginary : c_real));
    if (job->paired)
      value += fma(alpha[1], part ? sums.part[0] : -sums.part[1],
                   beta[1] * (part ? c_real : -c_imaginary));
    const uint64_t code =
        wide ? wide_result(job, rows->item, rows->row, column) : result_code(f, value);
    store_code(rows->want.base, column_position(&job->want, &rows->want, column) + part, f.bits,
               code);

    const double stored = devbuf_decode(f, code);
    if (!job->has_bound || !(fabs(stored) < (double)INFINITY)) continue;
    if (wide && f.scalar == model->output.scalar && !devbuf_is_float(f)) continue;
    double slack = allowance;
    if (model->early_relative != 0) {
      const double early = value - (part ? c_imaginary : c_real);
      slack += exact ? reach(model, early, early)
                     : model->early_relative * (fabs(early) + allowance) + model->early_absolute;
    }
    ROLLED for (int side = -1; side <= 1; side += 2) {
      const double distance = reach(model, value + side * slack, stored);
      bound = GREATER(bound, distance);
    }
  }
  if (job->has_bound) store_bound(&job->bound, &rows->bound, column, bound);
}

#endif
