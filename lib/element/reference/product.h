/* The matrix product of two factors that may have errors of their own. */
#ifndef ELEMENT_REFERENCE_PRODUCT_H
#define ELEMENT_REFERENCE_PRODUCT_H

#include "chain.h"
#include "sum.h"

typedef struct product_job {
  line_set lines; /* a line is an item of the batch, and as long as a sum */
  source factor[2];
  int64_t rows, columns;
  const line_profile *profiles[2]; /* of each item's rows of A and columns of B */
  planes result;
  struct accumulator accumulator;
} product_job;

ELEMENT bool has_errors(const product_job *job, int factor) {
  return job->factor[factor].plane;
}

ELEMENT void finish_product(const product_job *job, int64_t item, int64_t row, int64_t column,
                            term_sums sums) {
  if (has_errors(job, 0) && has_errors(job, 1)) sums.variance *= 2; /* they may be related */
  const line_profile a = job->profiles[0][item * job->rows + row],
                     b = job->profiles[1][item * job->columns + column];
  store_estimate(job->result, (item * job->rows + row) * job->columns + column,
                 finish_sum(&job->accumulator, &sums, &a, &b));
}

#endif
