/* Quantising and dequantising plain views. */
#ifndef OPS_SCALING_H
#define OPS_SCALING_H

#include "element/scaling.h"
#include "ops.h"
#include "shape/scaled.h"

/* The rule for the scales of a resolved tensor, and for its global scale if that is fitted. */
scale_rule rule_of_scales(const devbuf_scaled *x);
devbuf_status rule_of_global(const devbuf_scaled *x, scale_rule *rule);

/* Memory that lasts until the end of an operation. */
typedef struct temporaries {
  devbuf_device *runner;
  int count;
  allocation memory[16];
} temporaries;

/* A view of new memory, packed in C order. */
devbuf_status take_temporary(temporaries *t, devbuf_type type, int rank, const int64_t *extent,
                             devbuf_view *view);

/* Waits for the runner, gives the memory back, and returns the first failure. */
devbuf_status end_temporaries(temporaries *t, devbuf_status status);

/* Whether the neighbours along an axis of a view of items, rows and columns are adjacent. */
bool runs_along(const devbuf_view *view, int axis);

/* The tensor is resolved and not empty. All views have three axes and no tables, and the runner can
 * reach them. They are evenly strided, but that the scales' matrices may be swizzled. The plain
 * view is a float of 16 or 32 bits. It and the values both run along ROWS, or both along COLUMNS.
 */
devbuf_status run_quantize(temporaries *t, const devbuf_scaled *to, const devbuf_view *from);
devbuf_status run_dequantize(temporaries *t, const devbuf_view *to, const devbuf_scaled *from);

#endif
