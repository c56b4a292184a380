/* The matrix product of two factors that may have errors of their own.
 *
 * Besides each sum of products, the error model needs the sums of their magnitudes and of their
 * squares, and of the errors that they bring. Those are matrix products too. */
#ifndef ELEMENT_REFERENCE_PRODUCT_H
#define ELEMENT_REFERENCE_PRODUCT_H

#include "chain.h"
#include "sum.h"

/* The sums of one element as a GPU makes them. All but the value are rounded up to a few digits,
 * and are those of lines that were scaled to one size. */
typedef struct rough_sums {
  double value;
  float magnitude, squares, variance, drift;
} rough_sums;

/* A factor is read fastest if its lines are made of aligned packets of so many terms. */
enum { PACKET_TERMS = 8 };

typedef struct product_job {
  line_set lines; /* a line is an item of the batch, and as long as a sum */
  source factor[2];
  int64_t rows, columns;
  const line_profile *profiles[2]; /* of each item's rows of A and columns of B */
  planes result;
  struct accumulator accumulator;
  bool may_be_narrow;   /* the values may be summed in floats, if their errors say so */
  int splits;           /* of each sum, if there are too few elements to fill a GPU */
  rough_sums *partials; /* for each split and element, unless there is one split */
} product_job;

DEVBUF_INLINE bool has_errors(const product_job *job, int factor) {
  return job->factor[factor].plane;
}

/* Where row `line` of A (side 0) or that column of B (side 1) begins. */
ELEMENT int64_t start_of_factor(const product_job *job, int side, int64_t item, int64_t line) {
  return start_of_line(&job->lines, &job->factor[side], item) + line * job->factor[side].across;
}

ELEMENT void finish_product(const product_job *job, int64_t element, term_sums sums,
                            const line_profile *row, const line_profile *column) {
  if (has_errors(job, 0) && has_errors(job, 1)) sums.variance *= 2; /* they may be related */
  store_estimate(job->result, element, finish_sum(&job->accumulator, &sums, row, column));
}

#endif
