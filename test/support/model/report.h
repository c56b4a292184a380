/* The report of a comparison, as one plain loop over the models of its operands makes it. */
#ifndef TEST_MODEL_REPORT_H
#define TEST_MODEL_REPORT_H

#include "model.h"

typedef struct comparison {
  shape shape;
  operand got, want, bound;
  devbuf_tolerance tolerance;
} comparison;

/* Under the close, relative and bound rules. */
devbuf_report naive_report(const comparison *c);

/* The largest error may differ by `slack` of itself, for data whose arithmetic is not exact. */
void assert_same_report(const devbuf_report *got, const devbuf_report *want, double slack);

/* A code's place among the values of its type. */
int64_t ordinal(devbuf_type type, uint64_t code);
bool is_relatively_close(long double x, long double y, long double epsilon, long double floor);

#endif
