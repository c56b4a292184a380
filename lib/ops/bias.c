/* Finds values that are too large or too small on the whole, though each is within its tolerance.
 * Rounding to nearest can look like that on a few distinct values, so the reference is rounded to
 * the output's type first. */
#include "compare.h"

#include "runtime/staging.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { STAGE_ELEMENTS = 1 << 21, TELLING_DEVIATIONS = 5, SAMPLE = 1024, VARIETY = 100 };

/* Kernels keep intermediate results in 16 bits, but not in fewer. */
static bool may_round_twice(devbuf_type type) {
  return devbuf_format_of(type).bits >= 16;
}

/* In units of rtol, the errors of rounding to nearest have a relative norm of about 0.2, and those
 * of truncation 0.4. */
bool may_be_biased(const devbuf_report *r) {
  const devbuf_format got = devbuf_format_of(r->got_type), want = devbuf_format_of(r->want_type);
  const bool can_round_want = devbuf_is_float(got) && devbuf_is_float(want) && got.mantissa < 23 &&
                              got.mantissa <= want.mantissa;
  return r->tolerance.limits_bias && r->tolerance.rule == DEVBUF_RULE_CLOSE && can_round_want &&
         !r->mismatches && r->norm_error > r->tolerance.rtol / 4;
}

/* Truncation gives a bias of about a third of rtol. A second rounding can give almost a quarter. */
bool is_biased(const devbuf_report *r) {
  if (fabs(r->bias) <= r->tolerance.rtol / (may_round_twice(r->got_type) ? 4 : 6)) return false;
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

/* Adds the sum of (got - want) * want, which follows from three sums of squares. */
static devbuf_status add_products(devbuf_view got, devbuf_view want, const devbuf_shard *shard,
                                  devbuf_triangle triangle, double *sum) {
  const devbuf_tolerance equal = {.triangle = triangle, .trust = DEVBUF_TRUST_MEANT};
  devbuf_report forward, backward;
  TRY(compare_once(got, want, shard, &equal, &forward));
  if (!forward.mismatches) return DEVBUF_OK;
  TRY(compare_once(want, got, shard, &equal, &backward));
  *sum +=
      (backward.want_squares.medium - forward.want_squares.medium - forward.error_squares.medium) /
      2;
  return DEVBUF_OK;
}

devbuf_status measure_bias(devbuf_view got, devbuf_view want, const devbuf_shard *shard,
                           devbuf_report *r) {
  /* On a few values, the errors of a second rounding do not cancel. */
  bool is_repetitive = false;
  if (may_round_twice(got.layout.type)) TRY(lacks_variety(want, &is_repetitive));
  if (is_repetitive) return DEVBUF_OK;

  devbuf_shard whole;
  TRY(resolve_shard(&got.layout, shard, &whole));
  staging s = {runner_for((devbuf_view[]){got, want}, 2),
               devbuf_chunks_of(got.layout, STAGE_ELEMENTS)};
  const stage *room = add_stage(&s, DEVBUF_DEVICE_MEMORY, got.layout);
  double sum = 0;
  while (next_staged(&s)) {
    const devbuf_view exact = devbuf_chunk(want, &s.chunks);
    devbuf_view rounded = stage_view(&s, room);
    rounded.layout.stored = exact.layout.stored;
    const devbuf_shard part = shard_of_chunk(whole, &s.chunks);
    s.status = transfer(&rounded, &exact, true);
    if (!s.status)
      s.status =
          add_products(devbuf_chunk(got, &s.chunks), rounded, &part, r->tolerance.triangle, &sum);
  }
  TRY(end_staging(&s));
  r->bias = r->want_squares.medium > 0 ? sum / r->want_squares.medium : 0;
  return DEVBUF_OK;
}
