/* From the types that a kernel claims to the errors that it may make. */
#ifndef REFERENCE_GEMM_MODEL_H
#define REFERENCE_GEMM_MODEL_H

#include "element/gemm.h"

#include <devbuf/gemm.h>

/* `output` is D's type, and `terms` the number of real products in one part of an element. */
devbuf_status model_errors(const devbuf_gemm *gemm, devbuf_type output, int64_t terms,
                           error_model *model);

/* The format holds every whole number up to this. */
double largest_whole(devbuf_format f);

/* The largest power of two that divides both parts of alpha and of beta. */
double scalar_grain(const devbuf_gemm *gemm);

static inline double alpha_magnitude(const devbuf_gemm *gemm) {
  return fabs(gemm->alpha) + fabs(gemm->alpha_imaginary);
}

static inline double beta_magnitude(const devbuf_gemm *gemm) {
  return fabs(gemm->beta) + fabs(gemm->beta_imaginary);
}

#endif
