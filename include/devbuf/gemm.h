/* A reference for D = alpha * A * B + beta * C, with an error bound that follows from the types.
 * docs/gemm.md derives the bound and says which data to use when. */
#ifndef DEVBUF_GEMM_H
#define DEVBUF_GEMM_H

#include <devbuf/expect.h>
#include <devbuf/fill.h>

DEVBUF_BEGIN

/* One call of the kernel under test. Zero is the default for every member after `d`. */
typedef struct devbuf_gemm {
  /* Alpha = 0 needs `zero_alpha`, and the elements of A and B are then not read. With beta = 0, `c`
   * may be left zeroed. */
  double alpha, beta;

  /* (..., m, k), (..., k, n) and twice (..., m, n), of any types and layouts; A, B and C are
   * broadcast over D's leading axes. A vector, or a batch of them, is a row as A and a column as B.
   * D is what the kernel wrote. If the kernel works in place, `c` is a copy made before it ran. */
  devbuf_view a, b, c, d;

  double alpha_imaginary, beta_imaginary;
  bool conjugate_a, conjugate_b;

  /* What the kernel claims. By default it accumulates exactly if A and B are integers, in f64 if
   * either is f64, and else in f32; it multiplies A and B as they are; and it rounds to nearest. */
  devbuf_type accumulator;
  devbuf_type multiplier; /* A and B are first rounded to this type, such as tf32 */
  bool truncates;         /* D may be rounded toward zero */
  double scale; /* if set, only the worst case is checked, with this factor on its allowance */

  bool zero_alpha;    /* alpha may be 0, and was not just left out */
  devbuf_trust trust; /* DEVBUF_TRUST_MEANT lets a saturated or nearly constant product pass */

  /* As in devbuf_claims. devbuf_gemm_reference and devbuf_gemm_fill_exact ignore these. */
  int accumulator_bits;
  devbuf_type partial;
  int splits;
  uint64_t reserved[14];
} devbuf_gemm;

/* Holds D to the worst case and then, unless it matches to the last bit, to the error that
 * <devbuf/reference.h> expects. There is no tolerance to choose. */
DEVBUF_API devbuf_status devbuf_gemm_check(const devbuf_gemm *gemm, devbuf_report *report);

/* The same as an assertion: a message and a dump, as from devbuf_expect. */
DEVBUF_API const char *devbuf_expect_gemm(const devbuf_gemm *gemm, devbuf_site site);

/* Fills A, B and, unless beta is 0, C with small integers whose every partial sum is exact in the
 * claimed accumulator, so that the check allows no error. Of `d` it uses only the type and shape.
 * Alpha and beta must be short binary fractions, such as 1, -2 or 0.5. */
DEVBUF_API devbuf_status devbuf_gemm_fill_exact(const devbuf_gemm *gemm, devbuf_rng *rng);

/* The same, but so that D is sure to show any one term that is dropped or repeated, among those
 * from `*term` up to where it is then moved. The other rows of B are zero, and so is C. Start from
 * 0, and run and check the kernel after each call until `*term` is k. */
DEVBUF_API devbuf_status devbuf_gemm_fill_terms(const devbuf_gemm *gemm, int64_t *term,
                                                devbuf_rng *rng);

/* Writes the product to `want`, which may be C: summed in f64 in order of k, or exactly for
 * integers, with the same bits on every device. `bound`, which may be NULL, is an f32 or f64 view
 * of the same shape. It gets the furthest that a correct kernel's element can be from want's, for
 * devbuf_within_bound. Of `d` only the type is used; if it is left zeroed, want's is. */
DEVBUF_API devbuf_status devbuf_gemm_reference(const devbuf_gemm *gemm, devbuf_view want,
                                               const devbuf_view *bound);

DEVBUF_END
#endif
