/* Tests this machine's strided-batched GEMM, and then a broken one. */
#include "blas.h"

#include <devbuf/case.h>

#include <stdio.h>
#include <stdlib.h>

#define OR_EXIT(call) ((call) == DEVBUF_OK ? (void)0 : quit(devbuf_error()))

static void quit(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(EXIT_FAILURE);
}

/* Works in tiles of 64 rows. In the last, partial tile its loop over k ends one step early. */
static const char *broken_gemm(const devbuf_gemm *gemm) {
  const int64_t m = gemm->a.layout.extent[1], k = gemm->a.layout.extent[2];
  const char *trouble = NULL;
  for (int64_t row = 0; row < m && !trouble; row += 64) {
    const int64_t rows = m - row < 64 ? m - row : 64, steps = rows < 64 ? k - 1 : k;
    devbuf_gemm tile = *gemm;
    tile.a = devbuf_slice(devbuf_slice(gemm->a, 1, row, rows, 1), 2, 0, steps, 1);
    tile.b = devbuf_slice(gemm->b, 1, 0, steps, 1);
    tile.c = tile.d = devbuf_slice(gemm->d, 1, row, rows, 1);
    trouble = blas_gemm(&tile);
  }
  return trouble;
}

/* C = 2 A B - C, with the buffers where they now lie. */
static devbuf_gemm gemm_of(devbuf_buffer *a, devbuf_buffer *b, devbuf_buffer *c) {
  return (devbuf_gemm){.alpha = 2,
                       .beta = -1,
                       .a = devbuf_view_of(a),
                       .b = devbuf_view_of(b),
                       .c = devbuf_view_of(c),
                       .d = devbuf_view_of(c),
                       .accumulator = DEVBUF_F32};
}

static devbuf_layout matrices(int64_t rows, int64_t columns, int64_t ld) {
  return devbuf_strided_batch(DEVBUF_F32, rows, columns, ld, DEVBUF_PACKED, 3);
}

static devbuf_status test(devbuf_device *device, const char *(*kernel)(const devbuf_gemm *)) {
  enum { M = 200, N = 150, K = 4096, LD = 203 };
  devbuf_case *test_case = devbuf_case_open(device, 42);
  devbuf_buffer *a = devbuf_input(test_case, matrices(M, K, LD), devbuf_poison());
  devbuf_buffer *b = devbuf_input(test_case, matrices(K, N, K), devbuf_poison());
  devbuf_buffer *c = devbuf_in_out(test_case, matrices(M, N, LD), devbuf_poison());
  OR_EXIT(devbuf_case_status(test_case));

  const devbuf_gemm gemm = gemm_of(a, b, c);
  OR_EXIT(devbuf_gemm_fill_exact(&gemm, devbuf_case_rng(test_case)));
  devbuf_want_gemm(c, &gemm); /* no tolerance to choose */

  while (devbuf_next_trial(test_case)) {
    const devbuf_gemm call = gemm_of(a, b, c);
    const char *trouble = kernel(&call);
    if (trouble) quit(trouble);
  }

  const devbuf_status status = devbuf_case_close(test_case);
  printf("%s\n\n",
         status ? devbuf_error() : "pass: right in every trial, and nothing else was written");
  return status;
}

int main(void) {
  devbuf_device *device;
  OR_EXIT(devbuf_open(NULL, &device));
  const devbuf_device_info *info = devbuf_info(device);
  if (info->vendor != blas.vendor) { /* another build of this program has the device's BLAS */
    OR_EXIT(devbuf_close(device));
    return 77;
  }
  const char *trouble = blas.open ? blas.open(info->index) : NULL;
  if (trouble) quit(trouble);

  printf("%s on %s (%s):\n", blas.name, info->name, info->model);
  const bool passed = test(device, blas_gemm) == DEVBUF_OK;
  printf("A broken GEMM, which drops one term of 4096 in its last rows:\n");
  const bool caught = test(device, broken_gemm) == DEVBUF_FAILED;
  printf("%s %s, and the broken GEMM was %s.\n", blas.name, passed ? "passed" : "FAILED",
         caught ? "caught" : "MISSED");

  if (blas.close) blas.close();
  OR_EXIT(devbuf_close(device));
  return passed && caught ? EXIT_SUCCESS : EXIT_FAILURE;
}
