/* Where estimates lie, and how lanes of them are loaded. Jobs run along lines: one axis of a box,
 * at each coordinate of the other axes. */
#ifndef ELEMENT_REFERENCE_SOURCE_H
#define ELEMENT_REFERENCE_SOURCE_H

#include "element/compare/screen_wide.h"
#include "estimate.h"

#ifdef DEVICE_CODE
#ifdef __HIP__
enum { CHAIN_LANES = 4 }; /* with more, AMD's compiler runs out of registers */
#else
enum { CHAIN_LANES = 8 };
#endif
#define NOT_UNROLLED _Pragma("unroll 1")
#define WHOLE_VECTORS
typedef bool lane_flag;
#else
enum { CHAIN_LANES = WIDE_LANES };
#define NOT_UNROLLED
#define WHOLE_VECTORS _Alignas(64)
typedef int64_t lane_flag; /* a narrower type would double the vectors that a loop keeps */
#endif

/* The axes that count lines, fastest first. */
typedef struct line_set {
  int rank;
  divisor extent[DEVBUF_MAX_RANK];
  int64_t count, length;
} line_set;

/* Evenly strided elements. With no data, an element is `number` plus its position. */
typedef struct source {
  const void *data;
  devbuf_format format;
  int64_t plane;    /* if not 0, deviations and then drifts lie this many doubles further on */
  bool keeps_notes; /* see exact_sum */
  estimate number;
  int64_t offset, stride[DEVBUF_MAX_RANK]; /* for the axes of the line set */
  int64_t along;                           /* the stride within a line */
  int64_t across;                          /* of a gather's index, or between a factor's lines */
} source;

/* Packed doubles. Errors are dropped if `plane` is 0. */
typedef struct planes {
  double *data;
  int64_t plane;
  bool in_floats; /* a GPU's screen may keep values without errors so */
} planes;

typedef struct estimates {
  WHOLE_VECTORS double value[CHAIN_LANES], deviation[CHAIN_LANES], drift[CHAIN_LANES];
} estimates;

ELEMENT estimate lane_of(const estimates *x, int j) {
  return estimate_of(x->value[j], x->deviation[j], x->drift[j]);
}

ELEMENT void set_lane(estimates *x, int j, estimate to) {
  x->value[j] = to.value, x->deviation[j] = to.deviation, x->drift[j] = to.drift;
}

/* `count` elements of a line: at first, first + gap and so on, or on the CPU at listed places. A
 * GPU's further lanes repeat one of those. */
typedef struct lane_places {
  int64_t line, first;
  int gap, count;
  const int64_t *listed;
} lane_places;

/* For as many of n lanes as lie before `end`. */
ELEMENT lane_places places_of_lanes(int64_t line, int64_t first, int gap, int64_t end, int n) {
  lane_places at = {line, first, gap, n, NULL};
  if (first + (n - 1) * gap >= end)
    at.count = (int)((unsigned)GREATER(end - first + gap - 1, 0) / (unsigned)gap);
  return at;
}

ELEMENT lane_places places_before(int64_t line, int64_t first, int gap, int64_t end) {
  return places_of_lanes(line, first, gap, end, CHAIN_LANES);
}

typedef struct lane_positions {
  bool adjacent; /* only the first is then set, and a CPU loads whole vectors */
  int64_t of[CHAIN_LANES];
} lane_positions;

ELEMENT int64_t start_of_line(const line_set *lines, const source *s, int64_t line) {
  int64_t position = s->offset;
  int axis = 0;
  NOT_UNROLLED for (; axis + 1 < lines->rank; axis++) position +=
      divide(&line, lines->extent[axis]) * s->stride[axis];
  return position + line * s->stride[axis];
}

ELEMENT void list_positions(lane_positions *p, int64_t start, int64_t along, lane_places at,
                            int n) {
  const int64_t first = start + at.first * along, step = at.gap * along;
  p->adjacent = false;
  if (at.listed)
    EACH_LANE(j, n) p->of[j] = start + at.listed[j] * along;
  else if (at.count == n)
    EACH_LANE(j, n) p->of[j] = first + j * step;
  else
    EACH_LANE(j, n) p->of[j] = j < at.count ? first + j * step : first;
}

ELEMENT void find_positions(lane_positions *p, int64_t start, int64_t along, lane_places at,
                            int n) {
#ifndef DEVICE_CODE
  p->adjacent = !at.listed && at.gap * along == 1;
  p->of[0] = start + at.first * along;
  if (p->adjacent) return;
#endif
  list_positions(p, start, along, at, n);
}

/* These three are for a type that is a constant, and either f64 or fits a float. */
ELEMENT double value_of_code(devbuf_type type, uint64_t code) {
  if (type == DEVBUF_F64) return devbuf_bits_f64(code);
  uint32_t narrow = (uint32_t)code;
  decode_lanes(devbuf_format_of(type), &narrow, 1);
  return (double)devbuf_bits_f32(narrow);
}

ELEMENT double load_value(devbuf_type type, const void *data, int64_t position) {
  if (type == DEVBUF_F64) return ((const double *)data)[position];
  return value_of_code(type, load_code(data, position, devbuf_format_of(type).bits));
}

ELEMENT void load_as(devbuf_type type, const void *data, const lane_positions *p, double *x,
                     int n) {
  if (p->adjacent)
    EACH_LANE(j, n) x[j] = load_value(type, data, p->of[0] + j);
  else
    EACH_LANE(j, n) x[j] = load_value(type, data, p->of[j]);
}

ELEMENT int64_t position_of_lane(const lane_positions *p, int j) {
  return p->adjacent ? p->of[0] + j : p->of[j];
}

ELEMENT void load_values(const source *s, const lane_positions *p, double *x, int n) {
  const devbuf_type type = s->format.scalar;
  if (type == DEVBUF_BF16) {
    load_as(DEVBUF_BF16, s->data, p, x, n);
  } else if (type == DEVBUF_F64) {
    load_as(DEVBUF_F64, s->data, p, x, n);
  } else if (type == DEVBUF_F32) {
    load_as(DEVBUF_F32, s->data, p, x, n);
  } else if (type == DEVBUF_F16) {
    load_as(DEVBUF_F16, s->data, p, x, n);
  } else {
    uint64_t codes[CHAIN_LANES];
    EACH_LANE(j, n) codes[j] = load_code(s->data, position_of_lane(p, j), s->format.bits);
    EACH_LANE(k, (n + WIDE_LANES - 1) / WIDE_LANES)
      decode_wide_lanes(s->format, codes + k * WIDE_LANES, x + k * WIDE_LANES,
                        LESSER(n, WIDE_LANES));
  }
}

ELEMENT estimate number_at(const source *s, int64_t position) {
  return estimate_of(position ? s->number.value + (double)position : s->number.value, 0,
                     s->number.drift);
}

ELEMENT bool is_long_integer(devbuf_format f) {
  return f.bits == 64 && !devbuf_is_float(f);
}

ELEMENT estimate long_integer(double value) {
  return estimate_of(value, fabs(value) >= 0x1p53 ? UNBOUNDED : 0, 0);
}

ELEMENT void drop_notes(estimates *x, int n) {
  lane_flag any = 0;
  EACH_LANE(j, n) any |= x->deviation[j] < 0;
  if (any)
    EACH_LANE(j, n) set_lane(x, j, without_notes(lane_of(x, j)));
}

ELEMENT void load_lanes(const source *s, const lane_positions *p, estimates *x, int n) {
  const double *doubles = (const double *)s->data;
  if (!s->data) {
    EACH_LANE(j, n) set_lane(x, j, number_at(s, position_of_lane(p, j)));
  } else if (s->plane) {
    load_as(DEVBUF_F64, doubles, p, x->value, n);
    load_as(DEVBUF_F64, doubles + s->plane, p, x->deviation, n);
    load_as(DEVBUF_F64, doubles + 2 * s->plane, p, x->drift, n);
    if (!s->keeps_notes) drop_notes(x, n);
  } else {
    load_values(s, p, x->value, n);
    if (is_long_integer(s->format))
      EACH_LANE(j, n) set_lane(x, j, long_integer(x->value[j]));
    else
      EACH_LANE(j, n) x->deviation[j] = x->drift[j] = 0;
  }
}

ELEMENT estimate load_estimate(const source *s, int64_t position) {
  if (!s->data) return number_at(s, position);
  const double *at = (const double *)s->data + position;
  if (s->plane) {
    const estimate x = {at[0], at[s->plane], at[2 * s->plane]};
    return s->keeps_notes ? x : without_notes(x);
  }
  const double value = devbuf_decode(s->format, load_code(s->data, position, s->format.bits));
  return is_long_integer(s->format) ? long_integer(value) : estimate_of(value, 0, 0);
}

ELEMENT void load_estimates(const source *s, const int64_t *position, estimate *x, int n) {
  EACH_LANE(j, n) x[j] = load_estimate(s, position[j]);
}

ELEMENT void store_estimate(planes to, int64_t position, estimate x) {
  if (to.in_floats) {
    ((float *)to.data)[position] = (float)x.value;
    return;
  }
  to.data[position] = x.value;
  if (!to.plane) return;
  to.data[position + to.plane] = x.deviation;
  to.data[position + 2 * to.plane] = x.drift;
}

#endif
