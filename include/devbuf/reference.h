/* References that know their own error. docs/references.md explains the model and its limits.
 *
 * A reference is a lazy expression. Building one does no work, and calls nest:
 *
 *   devbuf_judge(y, devbuf_add(devbuf_matmul(devbuf_value(a), devbuf_value(b)), bias), &report);
 *
 * One that was made from bad arguments carries the problem to its first use. There is nothing to
 * free: a reference lasts until a buffer that it reads is freed, and building the same one again
 * takes no more memory. Operands broadcast by NumPy's rules. A negative axis counts from the end.
 */
#ifndef DEVBUF_REFERENCE_H
#define DEVBUF_REFERENCE_H

#include <devbuf/buffer.h>
#include <devbuf/expect.h>

DEVBUF_BEGIN

/* A handle, to be copied freely. Its members are private. A zeroed one stands for no reference. */
typedef struct devbuf_ref {
  uint64_t id, bits;
} devbuf_ref;

/* ---- Operands. Their elements are read when the reference is judged or evaluated. ---- */

DEVBUF_API devbuf_ref devbuf_value(const devbuf_buffer *buffer);
DEVBUF_API devbuf_ref devbuf_value_of(devbuf_view view);
/* What the kernel wrote, for references that verify an answer in place of computing one. No other
 * operand may overlap the view that is judged. */
DEVBUF_API devbuf_ref devbuf_result_of(devbuf_view view);
DEVBUF_API devbuf_ref devbuf_number(double value);
/* Each element's coordinate along an axis of `like`. The other axes have extent 1. */
DEVBUF_API devbuf_ref devbuf_coordinate(devbuf_ref like, int axis);
/* As a branch of devbuf_where: these elements are not judged, and need not be written. */
DEVBUF_API devbuf_ref devbuf_anything(void);

/* Ends a reference and all that were built on it. Only those that read nothing but wrapped memory
 * need this, since devbuf cannot see that memory go. */
DEVBUF_API void devbuf_forget(devbuf_ref x);

/* ---- Element by element. The first six take complex operands too. ---- */

DEVBUF_API devbuf_ref devbuf_add(devbuf_ref a, devbuf_ref b);
DEVBUF_API devbuf_ref devbuf_sub(devbuf_ref a, devbuf_ref b);
DEVBUF_API devbuf_ref devbuf_mul(devbuf_ref a, devbuf_ref b);
DEVBUF_API devbuf_ref devbuf_div(devbuf_ref a, devbuf_ref b);
DEVBUF_API devbuf_ref devbuf_neg(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_abs(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_sqrt(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_exp(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_log(devbuf_ref x);
/* log(1 + x) and exp(x) - 1, for a kernel that must keep their digits where x is small. */
DEVBUF_API devbuf_ref devbuf_log1p(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_expm1(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_tanh(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_erf(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_sin(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_cos(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_floor(devbuf_ref x);

DEVBUF_API devbuf_ref devbuf_complex(devbuf_ref real, devbuf_ref imaginary);
DEVBUF_API devbuf_ref devbuf_real_part(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_imaginary_part(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_conj(devbuf_ref x);

/* ---- Selection. Where errors could decide a comparison either way, both outcomes pass. ---- */

/* NaN if either is. */
DEVBUF_API devbuf_ref devbuf_maximum(devbuf_ref a, devbuf_ref b);
DEVBUF_API devbuf_ref devbuf_minimum(devbuf_ref a, devbuf_ref b);
/* 1 or 0. */
DEVBUF_API devbuf_ref devbuf_less(devbuf_ref a, devbuf_ref b);
DEVBUF_API devbuf_ref devbuf_less_equal(devbuf_ref a, devbuf_ref b);
DEVBUF_API devbuf_ref devbuf_equal(devbuf_ref a, devbuf_ref b);
/* `a` where the condition is not zero, else `b`. The other may hold anything, NaN included. */
DEVBUF_API devbuf_ref devbuf_where(devbuf_ref condition, devbuf_ref a, devbuf_ref b);

/* ---- Along an axis, which is kept with extent 1, and products ---- */

/* The kernel may add in any order. */
DEVBUF_API devbuf_ref devbuf_sum(devbuf_ref x, int axis);
DEVBUF_API devbuf_ref devbuf_max(devbuf_ref x, int axis);
/* (..., m, k) times (..., k, n). */
DEVBUF_API devbuf_ref devbuf_matmul(devbuf_ref a, devbuf_ref b);
/* Takes x's coordinate along `axis` from `indices`, of the same rank; the other axes broadcast. An
 * index outside the axis gives NaN. */
DEVBUF_API devbuf_ref devbuf_gather(devbuf_ref x, int axis, devbuf_ref indices);

/* ---- Rearranging, as for views ---- */

DEVBUF_API devbuf_ref devbuf_sliced(devbuf_ref x, int axis, int64_t start, int64_t count,
                                    int64_t step);
DEVBUF_API devbuf_ref devbuf_permuted(devbuf_ref x, const int *order);
DEVBUF_API devbuf_ref devbuf_transposed(devbuf_ref x);
DEVBUF_API devbuf_ref devbuf_reshaped(devbuf_ref x, int rank, const int64_t *extent);
DEVBUF_API devbuf_ref devbuf_broadcast_to(devbuf_ref x, int rank, const int64_t *extent);
/* Adds zeros at both ends of an axis. */
DEVBUF_API devbuf_ref devbuf_padded(devbuf_ref x, int axis, int64_t before, int64_t after);
/* Windows that start `step` apart along an axis, which then counts them. A new last axis holds each
 * window's `size` elements, which lie `dilation` apart. */
DEVBUF_API devbuf_ref devbuf_windows(devbuf_ref x, int axis, int64_t size, int64_t step,
                                     int64_t dilation);

/* ---- What the kernel does to its numbers ---- */

/* The kernel must round to this type here, to nearest. */
DEVBUF_API devbuf_ref devbuf_cast(devbuf_ref x, devbuf_type type);
/* The kernel may round to this float type here, or round a multiple of x. */
DEVBUF_API devbuf_ref devbuf_rounded(devbuf_ref x, devbuf_type type);
/* The kernel's x may be off by this many more ULP of its arithmetic. */
DEVBUF_API devbuf_ref devbuf_approximate(devbuf_ref x, double ulps);
/* The value of x with no error, for one whose error cancels, as the maximum's does in softmax. */
DEVBUF_API devbuf_ref devbuf_as_exact(devbuf_ref x);
/* The value of x with the errors that are given, as devbuf_evaluate writes them. */
DEVBUF_API devbuf_ref devbuf_with_error(devbuf_ref x, devbuf_ref deviation, devbuf_ref drift);

/* Zero is the default for every member. */
typedef struct devbuf_claims {
  devbuf_type arithmetic;  /* f64 if any operand is, else f32; integers are exact */
  devbuf_type accumulator; /* of sums and products; as the arithmetic */
  int accumulator_bits;    /* it keeps only this many significant bits, and may truncate */
  devbuf_type multiplier;  /* the factors of a matrix product are first rounded to this type */
  devbuf_type partial;     /* a sum is split, and its parts are rounded to and added in this type */
  int splits;              /* into at most this many parts */
  int64_t depth;           /* no term passes through more additions than this; any number */
  bool truncates;          /* the output may be rounded toward zero */
  bool meant;              /* the result is saturated, infinite or nearly constant on purpose */
  uint64_t reserved[8];
} devbuf_claims;

/* The claims hold for all of x, but for parts that make their own. */
DEVBUF_API devbuf_ref devbuf_claiming(devbuf_ref x, devbuf_claims claims);

/* ---- Using a reference ---- */

/* A packed layout of f64 or cf64 with the reference's shape, or the problem that it carries. */
DEVBUF_API devbuf_status devbuf_shape_of(devbuf_ref x, devbuf_layout *shape);

/* Judges what a kernel wrote. The shapes may differ in axes of extent 1, and a number fits any
 * shape. The work is done where the memory lies, a piece at a time. */
DEVBUF_API devbuf_status devbuf_judge(devbuf_view got, devbuf_ref want, devbuf_report *report);

/* The same as an assertion: a message and a dump, as from devbuf_expect. */
DEVBUF_API const char *devbuf_expect_reference(devbuf_view got, devbuf_ref want, devbuf_site site);

/* Writes the values, and the errors that a right kernel may have before it rounds its output: the
 * standard deviation of those that are random, and a bound on the rest. These two may be NULL. */
DEVBUF_API devbuf_status devbuf_evaluate(devbuf_ref x, devbuf_view value,
                                         const devbuf_view *deviation, const devbuf_view *drift);

DEVBUF_END
#endif
