/* From a devbuf_gemm to the job that a backend runs. */
#ifndef REFERENCE_GEMM_OPERANDS_H
#define REFERENCE_GEMM_OPERANDS_H

#include "model.h"

typedef struct gemm_call {
  gemm_job job;
  int item_rank;   /* of D: 2 for matrices, 1 for vectors, 0 for scalars */
  bool row_vector; /* D's last axis is then the columns, not the rows */
} gemm_call;

/* Checks the call and the result, whose views follow any buffers that have moved. The job has no
 * want and no bound yet. */
devbuf_status plan_gemm(devbuf_gemm *gemm, devbuf_view *result, gemm_call *call);

/* A view of D's shape as the job sees it. */
matrices result_matrices(const gemm_call *call, devbuf_view view);

/* Limits the job to `count` coordinates of one of D's axes. */
void slice_gemm(gemm_call *call, int axis, int64_t start, int64_t count);

matrices transposed_matrices(const matrices *of);

/* The job that makes the transpose of `want`. It must have no bound. */
gemm_job transposed_job(const gemm_job *job);

#endif
