/* Fills. A value depends only on the generator, the pattern, the type and the element's C-order
 * index: never on strides, device or thread count. docs/random.md specifies the mapping. */
#ifndef DEVBUF_FILL_H
#define DEVBUF_FILL_H

#include <devbuf/view.h>

DEVBUF_BEGIN

/* Each random fill takes the next `fills`, so one generator never gives the same data twice.
 * Threads may share a generator, but the order of their fills is then not repeatable. */
typedef struct devbuf_rng {
  uint64_t seed, salt, fills;
} devbuf_rng;

/* Salted with DEVBUF_SEED. For data that must never vary, set only the `seed` member yourself. */
DEVBUF_API devbuf_rng devbuf_seed(uint64_t seed);

typedef enum devbuf_base {
  DEVBUF_BASE_POISON = 0,
  DEVBUF_BASE_CONSTANT = 1,
  DEVBUF_BASE_BITS = 2,
  DEVBUF_BASE_SEQUENCE = 3,
  DEVBUF_BASE_DIAGONAL = 4,
  DEVBUF_BASE_SINE = 5,
  DEVBUF_BASE_COSINE = 6,
  DEVBUF_BASE_UNIFORM = 7,
  DEVBUF_BASE_INTEGER = 8,
  DEVBUF_BASE_NORMAL = 9,
  DEVBUF_BASE_RANDOM_BITS = 10,
  DEVBUF_BASE_SPARSE_2_4 = 11,
  DEVBUF_BASE_SPARSE_1_2 = 12
} devbuf_base;

typedef enum devbuf_symmetry {
  DEVBUF_GENERAL = 0,
  DEVBUF_SYMMETRIC = 1,
  DEVBUF_HERMITIAN = 2
} devbuf_symmetry;

/* Make one with a constructor below, then set any modifiers and structure. */
typedef struct devbuf_pattern {
  devbuf_base base;
  double a, b;       /* the constructor's real arguments */
  int64_t low, high; /* its integer arguments */

  /* Modifiers, applied in this order. */
  double quantum;  /* round to multiples of this power of two */
  bool no_zeros;   /* a zero becomes +-quantum, +-1 for integers, else the least normal value */
  bool alternate;  /* negate where row + column is odd */
  double sparsity; /* the probability that an element becomes +0 */
  double nans, infinities, subnormals, signed_zeros; /* the probability of each, for each scalar */

  /* Structure, over the last two axes. Band and packed layouts imply their own `band`. */
  devbuf_symmetry symmetry;
  devbuf_triangle triangle; /* a general matrix is triangular; a symmetric one is stored there */
  devbuf_band band;
  bool unit_diagonal;
  bool dominant; /* each diagonal entry outweighs the rest of its row and of its column */
  /* Entries that BLAS must not read (the other triangle, off the band, a unit diagonal) are
   * poisoned. With write_implied they get the values that they stand for. */
  bool write_implied;

  /* Accepts a constant, a sequence, a wave or a normal distribution that the type cannot hold. Such
   * values are stored as <devbuf/codec.h> says, and normal ones saturate. */
  bool may_overflow;
  uint64_t reserved[8];
} devbuf_pattern;

/* Ranges include both ends. Values beyond the type's reach are an error. The two parts of a
 * complex element are drawn separately. */
DEVBUF_API devbuf_pattern devbuf_uniform(double low, double high);
DEVBUF_API devbuf_pattern devbuf_integer(int64_t low, int64_t high);
DEVBUF_API devbuf_pattern devbuf_normal(double mean, double sigma);
/* Any code but the mark of an element that was never written. */
DEVBUF_API devbuf_pattern devbuf_random_bits(void);
/* Metadata for 2:4 (kept = 2) or 1:2 (kept = 1) structured sparsity, in an integer type. */
DEVBUF_API devbuf_pattern devbuf_sparse_metadata(int kept);

DEVBUF_API devbuf_pattern devbuf_poison(void);
DEVBUF_API devbuf_pattern devbuf_constant(double value);
DEVBUF_API devbuf_pattern devbuf_complex_constant(double real, double imaginary);
/* This code in every scalar. */
DEVBUF_API devbuf_pattern devbuf_constant_bits(uint64_t code);
/* start + step * i, sin(i) and cos(i) of the C-order index i. Imaginary parts are zero. */
DEVBUF_API devbuf_pattern devbuf_sequence(double start, double step);
DEVBUF_API devbuf_pattern devbuf_sine(void);
DEVBUF_API devbuf_pattern devbuf_cosine(void);
/* devbuf_diagonal(1, 0) is the identity. */
DEVBUF_API devbuf_pattern devbuf_diagonal(double on, double off);

/* `rng` may be NULL for a pattern that draws nothing. An axis of stride 0 is written once, as its
 * index 0. */
DEVBUF_API devbuf_status devbuf_fill(devbuf_view view, devbuf_pattern pattern, devbuf_rng *rng);

/* Gives the view what a fill of the whole tensor would put there. */
DEVBUF_API devbuf_status devbuf_fill_shard(devbuf_view view, const devbuf_shard *shard,
                                           devbuf_pattern pattern, devbuf_rng *rng);

DEVBUF_END
#endif
