/* Comparison of two views of one shape, with any types and layouts, on the device.
 *
 * Under every rule on values a NaN fails unless equal_nan is set, an infinity matches only itself,
 * and +0 equals -0. An element that is marked as never written fails under every rule. The parts of
 * a complex element are judged and counted separately. Entries that either view does not store are
 * skipped. */
#ifndef DEVBUF_COMPARE_H
#define DEVBUF_COMPARE_H

#include <devbuf/view.h>

DEVBUF_BEGIN

typedef enum devbuf_rule {
  DEVBUF_RULE_CLOSE = 0,     /* |got - want| <= atol + rtol * |want| */
  DEVBUF_RULE_BITS = 1,      /* equal bits, of one type */
  DEVBUF_RULE_ULP = 2,       /* at most `ulps` steps apart, in the coarser type */
  DEVBUF_RULE_RELATIVE = 3,  /* CUTLASS's rule, with rtol as its epsilon and atol as its floor */
  DEVBUF_RULE_BOUND = 4,     /* |got - want| <= the element of `bound` */
  DEVBUF_RULE_FROBENIUS = 5, /* norm(got - want) <= rtol * norm(want), for each batch item */
  DEVBUF_RULE_ONE_NORM = 6,
  DEVBUF_RULE_INFINITY_NORM = 7
} devbuf_rule;

/* What may be taken for granted about a reference. Each step removes reasons for an inconclusive
 * verdict, and none makes a mismatch pass. */
typedef enum devbuf_trust {
  DEVBUF_TRUST_AUTO = 0,    /* as far as devbuf saw who wrote it; a report has one of the others */
  DEVBUF_TRUST_NOTHING = 1, /* a value that equals the poison may never have been written */
  DEVBUF_TRUST_WRITTEN = 2, /* all of it was written */
  DEVBUF_TRUST_MEANT = 3    /* it is also saturated, infinite or nearly constant on purpose */
} devbuf_trust;

/* A zeroed tolerance means equal values. */
typedef struct devbuf_tolerance {
  devbuf_rule rule;
  double atol, rtol;
  uint64_t ulps;
  bool equal_nan;
  devbuf_triangle triangle; /* compare only this part of the last two axes */
  devbuf_view bound;        /* of a real type; broadcast to the shape */
  devbuf_trust trust;
  /* These two apply under DEVBUF_RULE_CLOSE, and devbuf_tolerance_for sets them. */
  bool limits_bias;   /* a float narrower than f32 must also be right on average */
  double scaled_atol; /* this much of atol shrinks with a reference that is all below 1/8 */
  uint64_t reserved[7];
} devbuf_tolerance;

/* Room for the rounding of a short computation that ends in this type, at any magnitude, but not
 * for a bias. It is exact for integers. */
DEVBUF_API devbuf_tolerance devbuf_tolerance_for(devbuf_type type);
/* rocBLAS's unit check: 4 ULP for f32 and f64, equal values for the rest, and NaN matches NaN. */
DEVBUF_API devbuf_tolerance devbuf_unit_tolerance(devbuf_type type);
DEVBUF_API devbuf_tolerance devbuf_equal_values(void);
DEVBUF_API devbuf_tolerance devbuf_equal_bits(void);
DEVBUF_API devbuf_tolerance devbuf_within(double atol, double rtol);
DEVBUF_API devbuf_tolerance devbuf_within_ulps(uint64_t ulps);
DEVBUF_API devbuf_tolerance devbuf_within_relative(double epsilon, double floor);
DEVBUF_API devbuf_tolerance devbuf_within_bound(devbuf_view bound);
DEVBUF_API devbuf_tolerance devbuf_within_norm(devbuf_rule norm, double rtol);

/* Inconclusive: the data matched, but that proves nothing. Only DEVBUF_PASS is success. */
typedef enum devbuf_verdict {
  DEVBUF_FAIL = 0,
  DEVBUF_INCONCLUSIVE = 1,
  DEVBUF_PASS = 2
} devbuf_verdict;

/* Why a match is inconclusive. */
typedef enum devbuf_doubt {
  DEVBUF_DOUBT_NONE = 0,
  DEVBUF_DOUBT_COVERAGE = 1,  /* the merged shards do not cover the tensor exactly once */
  DEVBUF_DOUBT_UNWRITTEN = 2, /* both sides are still poison, beyond what chance explains */
  DEVBUF_DOUBT_ZEROS = 3,     /* zeros would have matched a reference that is not zero */
  DEVBUF_DOUBT_SATURATED = 4, /* the values are all infinite, or at the limits of their type */
  DEVBUF_DOUBT_CONSTANT = 5,  /* one constant would have matched a reference that varies */
  DEVBUF_DOUBT_UNBOUNDED = 6, /* a right kernel could write anything in some elements */
  DEVBUF_DOUBT_LOOSE = 7      /* a reference allows errors far beyond the precision of its types */
} devbuf_doubt;

typedef struct devbuf_mismatch {
  int64_t index; /* in C order, counting scalars */
  int64_t at[DEVBUF_MAX_RANK];
  bool imaginary;
  double got, want;
  uint64_t got_code, want_code;
  double error; /* |got - want|; infinite if either is not finite */
} devbuf_mismatch;

/* A sum of squares in three ranges of magnitude, which neither overflows nor underflows. */
typedef struct devbuf_squares {
  double small, medium, large;
} devbuf_squares;

/* How the values of a reference vary, for one part of its elements. */
typedef struct devbuf_spread {
  double least, most, sum, squares;
  double floor, ceiling; /* the constants between these are within every element's bound */
} devbuf_spread;

#define DEVBUF_LISTED_MISMATCHES 4
#define DEVBUF_MAP_SIZE 128

/* Where mismatches lie, with the tensor seen as (item, row, column). A cell spans 2^shift
 * coordinates. Cell c of a line is bit c % 32 of word c / 32. */
typedef struct devbuf_map {
  int64_t extent[3];
  int shift[3];
  uint32_t items[DEVBUF_MAP_SIZE / 32];
  uint32_t cells[DEVBUF_MAP_SIZE][DEVBUF_MAP_SIZE / 32]; /* all items, laid over each other */
} devbuf_map;

/* Errors against those that a reference expects. A test fails if its figure is beyond its limit. */
typedef struct devbuf_fit {
  double rms, rms_limit;     /* of the error beyond the output's rounding, over the expected one */
  double scale, scale_limit; /* how much too large the values are on average; 0.01 is 1% */
} devbuf_fit;

/* What devbuf_judge finds besides the mismatches. */
typedef struct devbuf_model_findings {
  bool used;
  bool may_truncate; /* as the kernel claims */
  bool truncated;    /* there are mismatches, and rounding toward zero explains them all */
  int64_t unjudged;  /* values whose error has no bound */
  devbuf_fit whole, tile;
  int64_t tile_item, tile_row, tile_column; /* where the worst tile starts */
} devbuf_model_findings;

typedef struct devbuf_report {
  devbuf_verdict verdict;
  char device[32];
  devbuf_doubt doubt;
  bool has_seed;       /* one generator is known to be behind the data */
  uint64_t seed, salt; /* its seed, and DEVBUF_SEED */
  devbuf_type got_type, want_type;
  int rank;
  int64_t extent[DEVBUF_MAX_RANK];
  devbuf_tolerance tolerance;

  int64_t elements, mismatches;
  int64_t nans, infinities; /* in `got`, whether they match or not */
  int64_t never_written;    /* the mismatches where `got` is still poison */

  /* Over the pairs in which both are finite; the relative error leaves out want = 0. */
  double max_abs_error, max_rel_error;
  uint64_t max_ulp;
  double norm_error;    /* the worst item's under a norm rule, else Frobenius over everything */
  int64_t failed_items; /* under a norm rule; the mismatches are then those of the worst item */

  /* Set if there are mismatches. */
  int listed;
  devbuf_mismatch first[DEVBUF_LISTED_MISMATCHES], worst;
  int64_t low[3], high[3]; /* their bounding box, inclusive, as (item, row, column) */
  devbuf_map map;

  /* What merging needs. */
  devbuf_squares error_squares, want_squares;
  double max_want;
  int64_t both_poison;
  bool zeros_fail;
  bool varies; /* plainly too much for a constant; `spread` is then not measured */
  devbuf_spread spread[2];
  uint64_t coverage;

  devbuf_model_findings model;
  double bias; /* how much too large the values are on average, if the tolerance limits that */
  int64_t shard_shift; /* how far below the diagonal of the whole a shard begins */
  uint64_t reserved[17];
} devbuf_report;

/* A mismatch is a result, not an error. Either view may be in plain host memory. Views of the
 * same elements are refused. */
DEVBUF_API devbuf_status devbuf_compare(devbuf_view got, devbuf_view want,
                                        devbuf_tolerance tolerance, devbuf_report *report);

/* Compares part of a larger tensor, and reports in the coordinates of the whole. Under a norm rule
 * a shard must hold whole items, except for the Frobenius norm of a single item. */
DEVBUF_API devbuf_status devbuf_compare_shard(devbuf_view got, devbuf_view want,
                                              const devbuf_shard *shard, devbuf_tolerance tolerance,
                                              devbuf_report *report);

/* Adds the report of another shard of the same comparison. `total` may start zeroed, and does not
 * pass until its shards cover the whole exactly once. */
DEVBUF_API devbuf_status devbuf_report_merge(devbuf_report *total, const devbuf_report *part);

/* Writes the report as lines of text, as snprintf does. DEVBUF_REPORT_TEXT bytes always suffice. */
#define DEVBUF_REPORT_TEXT 8192
DEVBUF_API size_t devbuf_report_text(const devbuf_report *report, char *text, size_t size);

/* "pass", "fail" or "inconclusive". */
DEVBUF_API const char *devbuf_verdict_name(devbuf_verdict verdict);

/* Writes one scalar with the fewest digits that read back exactly, and returns `text`. */
#define DEVBUF_SCALAR_TEXT 32
DEVBUF_API char *devbuf_scalar_text(devbuf_type type, uint64_t code, char *text);

DEVBUF_END
#endif
