/* From a devbuf_gemm to the job that a backend runs. */
#ifndef LIB_GEMM_PLAN_H
#define LIB_GEMM_PLAN_H

#include "model.h"

typedef struct product_plan {
  product_job job;
  int item_rank;   /* of D: 2 for matrices, 1 for vectors, 0 for scalars */
  bool row_vector; /* D's last axis is then the columns, not the rows */
} product_plan;

/* Checks the call, for a result that has the shape of `d`. The job has no want and no bound yet. */
devbuf_status plan_product(const devbuf_gemm *gemm, devbuf_view d, product_plan *product);

/* A view of D's shape as the job sees it. */
matrices result_matrices(const product_plan *product, devbuf_view view);

/* Limits the job to `count` coordinates of one of D's axes. */
void slice_product(product_plan *product, int axis, int64_t start, int64_t count);

#endif
