/* References for common kernels. Each is a short composition of the calls in <devbuf/reference.h>,
 * and its source in lib/reference/formulas/ is an example for your own. */
#ifndef DEVBUF_FORMULAS_H
#define DEVBUF_FORMULAS_H

#include <devbuf/reference.h>

DEVBUF_BEGIN

/* ---- Activations ---- */

DEVBUF_API devbuf_ref devbuf_relu(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_gelu(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_gelu_tanh(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_sigmoid(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_silu(devbuf_ref x);

/* ---- Along an axis, which is kept ---- */

DEVBUF_API devbuf_ref devbuf_min(devbuf_ref x, int axis);
DEVBUF_API devbuf_ref devbuf_mean(devbuf_ref x, int axis);
DEVBUF_API devbuf_ref devbuf_norm1(devbuf_ref x, int axis);
DEVBUF_API devbuf_ref devbuf_norm2(devbuf_ref x, int axis);
DEVBUF_API devbuf_ref devbuf_softmax(devbuf_ref x, int axis);
DEVBUF_API devbuf_ref devbuf_log_softmax(devbuf_ref x, int axis);
/* With no weight or bias: multiply and add them. */
DEVBUF_API devbuf_ref devbuf_rms_norm(devbuf_ref x, int axis, double epsilon);
DEVBUF_API devbuf_ref devbuf_layer_norm(devbuf_ref x, int axis, double epsilon);

/* ---- Attention ---- */

typedef enum devbuf_causal {
  DEVBUF_NOT_CAUSAL = 0,
  DEVBUF_CAUSAL = 1,         /* query i sees keys 0 to i */
  DEVBUF_CAUSAL_FROM_END = 2 /* the last query sees all keys, as in decoding with a cache */
} devbuf_causal;

/* Zero is the default for every member. */
typedef struct devbuf_attention_options {
  double scale; /* on the scores; one over the root of the head size */
  devbuf_causal causal;
  devbuf_ref mask; /* a query sees a key where this is not zero; broadcast to the scores */
  devbuf_ref bias; /* added to the scaled scores */
  /* Vectors with a length for each item of the first axis. Keys and values beyond theirs may hold
   * anything, and queries beyond theirs are not judged. */
  devbuf_ref query_lengths, key_lengths;
  devbuf_type weights;        /* the kernel may round softmax's result to this type; that of V */
  devbuf_type scaled_queries; /* it may scale the queries and round them to this type; none */
  uint64_t reserved[8];
} devbuf_attention_options;

/* (..., heads, queries, d), (..., groups, keys, d) and (..., groups, keys, e). Consecutive heads
 * share a group. A query that sees no key is not judged. `options` may be NULL. */
DEVBUF_API devbuf_ref devbuf_attention(devbuf_ref q, devbuf_ref k, devbuf_ref v,
                                       const devbuf_attention_options *options);

/* ---- Convolution ---- */

/* An entry for each spatial axis, in order. Zero is the default for every member. */
typedef struct devbuf_convolution_options {
  int64_t stride[3], dilation[3]; /* 1 */
  int64_t padding[3];             /* zeros at both ends */
  int64_t groups;                 /* 1 */
  uint64_t reserved[8];
} devbuf_convolution_options;

/* (N, H, W, C) with filters (K, R, S, C / groups) gives (N, P, Q, K), and likewise with one or
 * three spatial axes. The filters are not flipped. `options` may be NULL. */
DEVBUF_API devbuf_ref devbuf_convolution(devbuf_ref x, devbuf_ref filters,
                                         const devbuf_convolution_options *options);

/* ---- BLAS. Vectors lie along the last axis. If beta is the number 0, its operand is ignored. ----
 */

DEVBUF_API devbuf_ref devbuf_axpy(devbuf_ref alpha, devbuf_ref x, devbuf_ref y);
DEVBUF_API devbuf_ref devbuf_dot(devbuf_ref x, devbuf_ref y);
DEVBUF_API devbuf_ref devbuf_gemv(devbuf_ref alpha, devbuf_ref a, devbuf_ref x, devbuf_ref beta,
                                  devbuf_ref y);
/* alpha * a * b + beta * c. An epilogue is a further call on the result. If beta is the number 1,
 * the product may first be rounded to the type of a narrow `c`, as in cuBLAS. */
DEVBUF_API devbuf_ref devbuf_addmm(devbuf_ref alpha, devbuf_ref a, devbuf_ref b, devbuf_ref beta,
                                   devbuf_ref c);
/* One triangle of x, with its diagonal, and `other` in the rest. For syrk and herk, that is the
 * earlier C or devbuf_anything(). */
DEVBUF_API devbuf_ref devbuf_triangle_of(devbuf_ref x, devbuf_triangle triangle, devbuf_ref other);
/* What the solution of A X = alpha B must be, given the kernel's `x` from devbuf_result_of. Each
 * element is held to the residual of its own equation. */
DEVBUF_API devbuf_ref devbuf_trsm(devbuf_ref alpha, devbuf_ref a, devbuf_triangle triangle,
                                  bool unit_diagonal, devbuf_ref b, devbuf_ref x);

/* ---- Order ---- */

/* What the indices of the largest elements along an axis must be, from the largest down, given the
 * kernel's `indices` from devbuf_result_of. Ties may come in any order, as may values within each
 * other's error, and -1 stands for an index that is wrong. One index is argmax, and all are a sort;
 * negate x for the other direction. The values are devbuf_gather(x, axis, indices). */
DEVBUF_API devbuf_ref devbuf_top_indices(devbuf_ref x, int axis, devbuf_ref indices);

/* ---- For a kernel that the primitives cannot express ---- */

/* `precise`, where each element may be off by a multiple of the largest error of a baseline that
 * was computed in the kernel's own precision. */
DEVBUF_API devbuf_ref devbuf_like_baseline(devbuf_ref precise, devbuf_ref baseline,
                                           double multiple);

DEVBUF_END
#endif
