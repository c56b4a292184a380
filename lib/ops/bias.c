/* Judges a bias: values that are too large or too small on the whole, though each is within its
 * tolerance. */
#include "compare.h"

#include "runtime/staging.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TELLING_DEVIATIONS = 5, SAMPLE = 1024, VARIETY = 100 };

/* Kernels keep intermediate results in 16 bits, but not in fewer. */
static bool may_round_twice(devbuf_type type) {
  return devbuf_format_of(type).bits >= 16;
}

/* Truncation gives a bias of about a third of rtol. A second rounding can give almost a quarter. */
static bool has_large_bias(const devbuf_report *r) {
  return fabs(r->bias) > r->tolerance.rtol / (may_round_twice(r->got_type) ? 4 : 6);
}

bool is_biased(const devbuf_report *r) {
  if (!has_large_bias(r)) return false;
  const double by_chance = r->max_want * sqrt(r->error_squares.medium) / r->want_squares.medium;
  return fabs(r->bias) > TELLING_DEVIATIONS * by_chance;
}

static int by_bytes(const void *a, const void *b) {
  return memcmp(a, b, sizeof(double));
}

/* Whether a sample repeats a few nonzero magnitudes, as results of small integers do. */
static devbuf_status lacks_variety(devbuf_view view, bool *lacks) {
  devbuf_chunks chunks = devbuf_chunks_of(view.layout, SAMPLE);
  devbuf_next_chunk(&chunks);
  double values[SAMPLE] = {0};
  const devbuf_view sample = devbuf_chunk(devbuf_real(view), &chunks);
  const devbuf_view copy =
      devbuf_wrap_host(values, devbuf_strided(DEVBUF_F64, chunks.rank, chunks.extent, NULL));
  TRY(transfer(&copy, &sample, false));
  int count = 0;
  for (int i = 0; i < SAMPLE; i++)
    if (values[i] != 0) values[count++] = fabs(values[i]);
  qsort(values, (size_t)count, sizeof *values, by_bytes);
  int distinct = 1;
  for (int i = 1; i < count; i++) distinct += by_bytes(&values[i - 1], &values[i]) != 0;
  *lacks = distinct < LESSER(VARIETY, count / 2);
  return DEVBUF_OK;
}

/* On a few values, the errors of a second rounding do not cancel. */
devbuf_status excuse_bias(const devbuf_report *r, devbuf_view want, bool *excused) {
  *excused = false;
  if (!has_large_bias(r) || !may_round_twice(r->got_type)) return DEVBUF_OK;
  return lacks_variety(want, excused);
}
