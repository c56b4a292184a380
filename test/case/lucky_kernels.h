/* Kernels whose bugs show only with some data around them. Each is right when given NO_BUG. */
#ifndef TEST_LUCKY_KERNELS_H
#define TEST_LUCKY_KERNELS_H

#include "../harness/kernels.h"

DEVBUF_BEGIN

typedef struct rows {
  int count, length, ld;
} rows;

void launch_amax(bug fault, int n, const float *x, float *y);
void launch_row_max(bug fault, rows shape, const float *x, float *y);
/* Of e4m3. */
void launch_row_sum(bug fault, rows shape, const uint8_t *x, float *y);
/* y = the sum of x, through partial sums of 64 in a workspace of PARTIALS floats. */
enum { PARTIALS = 32 };
void launch_split_sum(bug fault, int n, const float *x, void *workspace, float *y);
void launch_relu_in_place(bug fault, rows shape, float *y);
/* The lower triangle of c += a * a', all row-major and packed. */
void launch_syrk(bug fault, int n, int k, const float *a, float *c);
/* From s8 to packed codes of 1, 2 or 4 bits. */
void launch_narrow(bug fault, int n, int bits, const int8_t *x, uint8_t *y);
/* y = x, with addresses that the kernel works out in two halves. */
void launch_scatter(bug fault, int n, const float *x, float *y);
/* The sum of at most 256 values, in shared memory. On the CPU it does nothing. */
void launch_block_sum(bug fault, int n, const float *x, float *y);

DEVBUF_END
#endif
