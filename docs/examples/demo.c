/* Tests this machine's strided-batched GEMM, and then a broken one. */
#include "blas.h"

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
    tile.c = devbuf_slice(gemm->c, 1, row, rows, 1);
    tile.d = devbuf_slice(gemm->d, 1, row, rows, 1);
    trouble = blas_gemm(&tile);
  }
  return trouble;
}

static devbuf_verdict test(devbuf_device *device, const char *(*kernel)(const devbuf_gemm *)) {
  enum { M = 200, N = 150, K = 4096, LD = 203, BATCH = 3 };
  const devbuf_type type = DEVBUF_F32;
  devbuf_buffer *a, *b, *c, *d; /* poisoned, and between guard zones */
  OR_EXIT(devbuf_alloc(device, devbuf_strided_batch(type, M, K, LD, DEVBUF_PACKED, BATCH), &a));
  OR_EXIT(devbuf_alloc(device, devbuf_strided_batch(type, K, N, K, DEVBUF_PACKED, BATCH), &b));
  OR_EXIT(devbuf_alloc(device, devbuf_strided_batch(type, M, N, LD, DEVBUF_PACKED, BATCH), &c));
  OR_EXIT(devbuf_alloc(device, devbuf_view_of(c).layout, &d));

  const devbuf_gemm gemm = {.alpha = 2,
                            .beta = -1,
                            .a = devbuf_view_of(a),
                            .b = devbuf_view_of(b),
                            .c = devbuf_view_of(c),
                            .d = devbuf_view_of(d),
                            .accumulator = DEVBUF_F32};
  devbuf_rng rng = devbuf_seed(42);
  OR_EXIT(devbuf_gemm_fill_exact(&gemm, &rng));

  const char *trouble = kernel(&gemm);
  if (trouble) quit(trouble);

  devbuf_report report;
  OR_EXIT(devbuf_gemm_check(&gemm, &report)); /* no tolerance to choose */
  OR_EXIT(devbuf_check(device, NULL));        /* nothing was written out of bounds */

  char text[DEVBUF_REPORT_TEXT];
  devbuf_report_text(&report, text, sizeof text);
  puts(text);
  devbuf_free(a);
  devbuf_free(b);
  devbuf_free(c);
  devbuf_free(d);
  return report.verdict;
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
  const bool passed = test(device, blas_gemm) == DEVBUF_PASS;
  printf("A broken GEMM, which drops one term of 4096 in its last rows:\n");
  const bool caught = test(device, broken_gemm) == DEVBUF_FAIL;
  printf("%s %s, and the broken GEMM was %s.\n", blas.name, passed ? "passed" : "FAILED",
         caught ? "caught" : "MISSED");

  if (blas.close) blas.close();
  OR_EXIT(devbuf_close(device));
  return passed && caught ? EXIT_SUCCESS : EXIT_FAILURE;
}
