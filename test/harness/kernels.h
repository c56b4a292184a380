/* The gallery's kernels. Each is right when given NO_BUG. They run on the null stream. */
#ifndef TEST_KERNELS_H
#define TEST_KERNELS_H

#include <devbuf/status.h>

DEVBUF_BEGIN

typedef enum bug {
  NO_BUG,
  NOT_LAUNCHED,
  RAGGED_TILE_DROPPED,
  ROWS_UNCHECKED,
  COLUMNS_UNCHECKED,
  M_FOR_INPUT_LD,
  M_FOR_OUTPUT_LD,
  ONLY_ITEM_0,
  STRIDE_OF_B_IGNORED,
  OPERANDS_SWAPPED,
  TILE_TRANSPOSED,
  LAST_TERM_DROPPED,
  HALF_ACCUMULATOR,
  OUTPUT_READ_AT_BETA_0,
  PADDING_TIMES_ZERO,
  INPUT_AS_SCRATCH,
  ONE_TOO_FAR,
  ONE_TOO_EARLY,
  TAIL_DROPPED,
  TAIL_ROUNDED_UP,
  SIGN_OF_INCREMENT_IGNORED,
  PREFETCH_PAST_END,
  HALO_BEFORE_START,
  OFFSET_WRAPS,
  MAXIMUM_NOT_SUBTRACTED,
  WRONG_FP8_DIALECT,
  NOT_SATURATED,
  NIBBLES_SWAPPED,
  SIGN_NOT_EXTENDED,

  /* Of ../case/lucky_kernels.h. */
  READS_TOO_FAR,
  RUNS_TO_LD,
  STARTS_FROM_OUTPUT,
  SCRATCH_TIMES_ZERO,
  WRITES_BOTH_TRIANGLES,
  LAST_UNWRITTEN,
  ONLY_CLEARS,
  ONLY_SETS,
  STORES_FAR_AWAY,
  SHARED_NOT_CLEARED,
  CARRY_LOST
} bug;

bool launch_on(int device_index);

/* A stream that keeps no order with the null stream. NULL on the CPU. */
void *side_stream(void);

/* Not of the gallery: changes the bits of `mask` in each byte. */
void launch_flip(void *address, int64_t bytes, uint8_t mask);

/* Nor is this: copies bytes, in memory of any kind that the device can reach. */
void launch_bytes(void *to, const void *from, int64_t bytes);

/* c = a * b + beta * c, for batches of square column-major f16 matrices. */
typedef struct gemm_arguments {
  uint16_t *a, *b, *c;
  int n, ld, stride, batch;
  float beta;
} gemm_arguments;
void launch_gemm(bug fault, gemm_arguments g);

/* y = alpha * x + y, with BLAS's increment for x. */
void launch_axpy(bug fault, int n, float alpha, const float *x, int increment, float *y);
/* y = alpha * x, four elements a thread. */
void launch_scale(bug fault, int n, float alpha, const float *x, float *y);
void launch_copy(bug fault, int n, const float *x, float *y);
/* The same on any stream, at once or after some milliseconds. */
void launch_copy_on(void *stream, bool late, bug fault, int n, const float *x, float *y);
/* y[i] = x[i] - x[i - 1], and y[0] = x[0]. */
void launch_difference(bug fault, int n, const float *x, float *y);
void launch_softmax(bug fault, int rows, int columns, const float *x, float *y);
/* Row 0 of a column-major f16 matrix becomes 1. */
void launch_set_row(bug fault, int columns, int64_t ld, uint16_t *y);
/* From f32 to e4m3, saturating. */
void launch_quantize(bug fault, int n, const float *x, uint8_t *y);
/* From s8 to s4, and back. */
void launch_pack(bug fault, int n, const int8_t *x, uint8_t *y);
void launch_unpack(bug fault, int n, const uint8_t *x, int8_t *y);

DEVBUF_END
#endif
