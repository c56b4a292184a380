/* A chain is a run of elementwise steps on one running value, so that nothing between them is
 * stored. Jobs run it along lines: one axis of a box, at each coordinate of the other axes. */
#ifndef ELEMENT_REFERENCE_CHAIN_H
#define ELEMENT_REFERENCE_CHAIN_H

#include "element/access.h"
#include "estimate.h"

#include <devbuf/layout.h>

enum { CHAIN_STEPS = 10, CHAIN_SOURCES = 10 };

#ifdef DEVICE_CODE
enum { CHAIN_LANES = 4 };
#define NOT_UNROLLED _Pragma("unroll 1")
#else
enum { CHAIN_LANES = 64 };
#define NOT_UNROLLED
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

/* The running value starts as source 0. */
typedef struct chain {
  int steps, sources;
  chain_step step[CHAIN_STEPS];
  struct source source[CHAIN_SOURCES];
} chain;

/* Packed doubles. Errors are dropped if `plane` is 0. */
typedef struct planes {
  double *data;
  int64_t plane;
} planes;

/* The elements of a line at first, first + gap and so on. Lanes past `last` repeat that one. */
typedef struct lane_places {
  int64_t line, first, gap, last;
} lane_places;

ELEMENT int64_t place_of_lane(lane_places at, int j) {
  return LESSER(at.first + j * at.gap, at.last);
}

ELEMENT bool lane_counts(lane_places at, int j) {
  return at.first + j * at.gap <= at.last;
}

ELEMENT int64_t start_of_line(const line_set *lines, const source *s, int64_t line) {
  int64_t position = s->offset;
  NOT_UNROLLED for (int axis = 0; axis < lines->rank; axis++) {
    const int64_t i = axis + 1 < lines->rank ? divide(&line, lines->extent[axis]) : line;
    position += i * s->stride[axis];
  }
  return position;
}

ELEMENT void load_estimates(const source *s, const int64_t *position, estimate *x, int n) {
  const devbuf_type type = s->format.scalar;
  const double *doubles = (const double *)s->data;
  if (!s->data) {
    EACH_LANE(j, n)
      x[j] = estimate_of(position[j] ? s->number.value + (double)position[j] : s->number.value, 0,
                         s->number.drift);
  } else if (s->plane) {
    EACH_LANE(j, n)
      x[j] = estimate_of(doubles[position[j]], doubles[position[j] + s->plane],
                         doubles[position[j] + 2 * s->plane]);
    if (!s->keeps_notes)
      EACH_LANE(j, n) x[j] = without_notes(x[j]);
  } else if (type == DEVBUF_F32 || type == DEVBUF_BF16) {
    EACH_LANE(j, n) {
      const uint64_t code = type == DEVBUF_F32 ? load_code(s->data, position[j], 32)
                                               : load_code(s->data, position[j], 16) << 16;
      x[j] = estimate_of((double)devbuf_bits_f32((uint32_t)code), 0, 0);
    }
  } else {
    EACH_LANE(j, n) {
      const double value =
          devbuf_decode(s->format, load_code(s->data, position[j], s->format.bits));
      const bool too_long = !devbuf_is_float(s->format) && fabs(value) >= 0x1p53;
      x[j] = estimate_of(value, too_long ? UNBOUNDED : 0, 0);
    }
  }
}

ELEMENT void store_estimate(planes to, int64_t position, estimate x) {
  to.data[position] = x.value;
  if (!to.plane) return;
  to.data[position + to.plane] = x.deviation;
  to.data[position + 2 * to.plane] = x.drift;
}

ELEMENT void locate_lanes(const line_set *lines, const source *s, lane_places at, int64_t *position,
                          int n) {
  const int64_t start = start_of_line(lines, s, at.line);
  EACH_LANE(j, n) position[j] = start + place_of_lane(at, j) * s->along;
}

ELEMENT void load_lanes(const line_set *lines, const source *s, lane_places at, estimate *x,
                        int n) {
  int64_t position[CHAIN_LANES];
  locate_lanes(lines, s, at, position, n);
  load_estimates(s, position, x, n);
}

ELEMENT bool is_index(const chain_step *s, estimate index) {
  return index.value >= 0 && index.value < s->amount && index.value == floor(index.value);
}

/* Loads a step's other operand. In a gather, the running value says from where. */
ELEMENT void load_other(const line_set *lines, const chain_step *s, const source *from,
                        lane_places at, const estimate *running, estimate *x, int n) {
  int64_t position[CHAIN_LANES];
  locate_lanes(lines, from, at, position, n);
  if (s->op == OP_GATHER)
    EACH_LANE(j, n)
      position[j] += is_index(s, running[j]) ? (int64_t)running[j].value * from->across : 0;
  load_estimates(from, position, x, n);
}

ELEMENT estimate gathered(const chain_step *s, estimate index, estimate x) {
  if (reach_of(index) > 0) return estimate_of(0, UNBOUNDED, 0);
  return is_index(s, index) ? x : estimate_of((double)NAN, 0, 0);
}

ELEMENT void run_chain(const chain *c, const line_set *lines, lane_places at, estimate *x, int n) {
  load_lanes(lines, &c->source[0], at, x, n);
  NOT_UNROLLED for (int k = 0; k < c->steps; k++) {
    const chain_step *s = &c->step[k];
    estimate y[CHAIN_LANES];
    if (s->other < 0)
      EACH_LANE(j, n) y[j] = x[j];
    else
      load_other(lines, s, &c->source[s->other], at, x, y, n);
    if (s->swapped)
      EACH_LANE(j, n) {
        const estimate running = x[j];
        x[j] = y[j];
        y[j] = running;
      }
    if (s->op == OP_WHERE) {
      estimate condition[CHAIN_LANES];
      load_lanes(lines, &c->source[s->third], at, condition, n);
      EACH_LANE(j, n) x[j] = choose_estimate(condition[j], x[j], y[j]);
    } else if (s->op == OP_GATHER) {
      EACH_LANE(j, n) x[j] = gathered(s, x[j], y[j]);
    } else {
      apply_step(s, x, y, n);
    }
  }
}

#endif
