/* The verdict on a kernel's output: the limit of each element, and sums from which the size and the
 * direction of the errors are judged, for each tile and for the whole. */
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
  double drift, deviation, steps;        /* the parts of what is expected, the last from rounding */
  double squares;                        /* of the random parts */
  double unjudged, skipped, untruncated; /* counts over all elements */
} fit_sums;

typedef struct fit_totals {
  fit_sums sums;
  devbuf_fit worst; /* of the tiles */
  int64_t tile;
} fit_totals;

/* What the comparison of elements is given. */
typedef struct element_limit {
  double want, bound;
  bool skipped;
  int bucket; /* or -1 */
} element_limit;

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
  s->unjudged += more->unjudged;
  s->skipped += more->skipped;
  s->untruncated += more->untruncated;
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
                            s->steps * s->steps * s->alike / s->count + s->squares);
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

ELEMENT void add_to_fit(fit_sums *s, estimate x, double got, double nearest, double step_size) {
  const double error = (got - x.value) * (x.value < 0 ? -1 : 1);
  const double spread = step_size * ROOT_OF_TWELFTH, noise = x.deviation + spread;
  const double weight = 1 / (noise + x.drift);
  const double beyond = fabs(error) - step_size / 2;
  const double excess = beyond > 0 ? beyond / (x.deviation + x.drift) : 0;
  s->count++;
  s->excess += excess * excess;
  s->error += error * weight;
  s->rounding += (fabs(nearest) - fabs(x.value)) * weight;
  s->size += fabs(x.value) * weight;
  s->drift += x.drift * weight;
  s->deviation += x.deviation * weight;
  s->steps += spread * weight;
  s->squares += noise * weight * noise * weight;
}

/* The kernel may write whatever a value within the estimate's reach rounds to, and break a tie
 * either way. `x` must be finite and bounded. */
ELEMENT element_limit limit_finite(const lattice *l, estimate x, double got, fit_sums *s) {
  const double reach = reach_of(x), nearest = nearest_on(l, x.value, 0);
  const double low = nearest_on(l, x.value - reach, -1), high = nearest_on(l, x.value + reach, 1);
  element_limit e = {x.value, GREATER(high - x.value, x.value - low), false, -1};
  if (high > l->largest || low < l->lowest) {
    const double beyond = confine(l, high > l->largest ? high : low);
    const bool must = low > l->largest || high < l->lowest;
    if (must || got == beyond || (got != got && beyond != beyond)) e.want = beyond, e.bound = 0;
    s->untruncated += is_bounded(got) != is_bounded(e.want);
    return e;
  }
  const double size = step_at(l, GREATER(fabs(low), fabs(high)));
  const double shortfall = fabs(x.value) - fabs(got);
  s->untruncated += !(shortfall >= -reach && shortfall < size + reach && got * x.value >= 0);
  if (reach < 0x1p-1000 || x.value == 0 || !is_bounded(got)) return e;
  add_to_fit(s, x, got, nearest, size);
  e.bucket = (int)(devbuf_f64_bits(x.value) >> 44) & (BUCKETS - 1);
  return e;
}

ELEMENT element_limit limit_element(const lattice *l, bool truncates, estimate x, double got,
                                    fit_sums *s) {
  element_limit e = {x.value, 0, false, -1};
  if (!is_bounded(x.deviation)) {
    s->unjudged++;
    e.want = got;
    e.bound = is_bounded(got) ? fabs(got) * 0x1p-52 : 0; /* a long integer was rounded */
  } else if (!is_bounded(x.drift)) {
    s->skipped++;
    e.want = 0, e.skipped = true;
  } else if (!is_bounded(x.value)) {
    e.want = confine(l, x.value);
    s->untruncated += is_bounded(got) != is_bounded(e.want);
  } else {
    if (truncates && (reach_of(x) > 0 || nearest_on(l, x.value, 0) != x.value))
      x.drift += step_at(l, x.value) / 2;
    e = limit_finite(l, x, got, s);
  }
  return e;
}

#endif
