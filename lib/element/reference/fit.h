/* Sums from which the size and the direction of a kernel's errors are judged, for each tile and for
 * the whole. */
#ifndef ELEMENT_REFERENCE_FIT_H
#define ELEMENT_REFERENCE_FIT_H

#include "estimate.h"

#include <devbuf/compare.h>

/* Values that agree in their leading bits may have come about in the same way, with the same error.
 * Counting them in buckets tells how many independent errors there are. */
enum { BUCKETS = 256 };

/* Over the elements that can have an error. Errors are in units of all that is expected of the
 * element, and positive away from zero. */
typedef struct fit_sums {
  double count;
  double alike;                 /* for each element, the share of its tile that is in its bucket */
  double excess;                /* squares of the error beyond the output's rounding */
  double error, rounding, size; /* got - want, the same for the nearest value, and |want| */
  double drift, deviation, steps; /* the parts of what is expected; the output's steps */
  double squares;                 /* of the random parts */
} fit_sums;

DEVBUF_INLINE void merge_fit_sums(fit_sums *s, const fit_sums *more) {
  s->count += more->count;
  s->alike += more->alike;
  s->excess += more->excess;
  s->error += more->error;
  s->rounding += more->rounding;
  s->size += more->size;
  s->drift += more->drift;
  s->deviation += more->deviation;
  s->steps += more->steps;
  s->squares += more->squares;
}

/* A whole row or column may share one error, so a matrix has no more than it has of either. */
DEVBUF_INLINE devbuf_fit fit_of(const fit_sums *s, double rows, double columns) {
  devbuf_fit fit = {0, 1, 0, 1};
  if (!(s->size > 0)) return fit;
  const double independent = GREATER(s->count / GREATER(GREATER(rows, columns), s->alike), 1);
  /* A mean of squared normals passes this limit with a chance below exp(-30). */
  const double tail = 30 / independent;
  fit.rms = sqrt(s->excess / s->count);
  fit.rms_limit = sqrt(1 + 2 * sqrt(tail) + 2 * tail);
  const double noise = sqrt(s->deviation * s->deviation / independent +
                            s->steps * s->steps / 12 * s->alike / s->count + s->squares);
  fit.scale = s->error / s->size;
  fit.scale_limit = (DEVIATIONS * noise + s->drift + fabs(s->rounding)) / s->size;
  return fit;
}

/* Above 1, a test has failed. */
DEVBUF_INLINE double strain_of(const devbuf_fit *fit) {
  if (!(fit->rms_limit > 0)) return 0;
  return GREATER(fit->rms / fit->rms_limit, fabs(fit->scale) / fit->scale_limit);
}

DEVBUF_INLINE bool model_fails(const devbuf_model_findings *m) {
  return strain_of(&m->whole) > 1 || strain_of(&m->tile) > 1;
}

#endif
