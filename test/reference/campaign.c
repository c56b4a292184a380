/* Measures the verdict on the default device, or on DEVBUF_TEST_DEVICE.
 *
 *   reference-campaign RUNS [FIRST]   judges right kernels, each from its own seed; none may fail
 *   reference-campaign table          prints the smallest faults that are caught, for the manual */
#include "kernels.h"

#include <stdio.h>
#include <stdlib.h>

/* From 1 to 2^bits, with every order of magnitude alike. */
static int64_t draw_size(uint64_t *state, int bits) {
  return 1 + draw(state, INT64_C(1) << draw(state, bits + 1));
}

static run draw_run(const kernel *k, uint64_t seed) {
  static const devbuf_type types[] = {DEVBUF_F32, DEVBUF_F32, DEVBUF_BF16, DEVBUF_F16, DEVBUF_F64};
  uint64_t state = seed;
  run r = {.type = types[draw(&state, COUNT(types))]};
  r.output = r.type != DEVBUF_F64 && draw(&state, 4) == 0 ? DEVBUF_F32 : r.type;
  r.data = (data_kind)draw(&state, DATA_KINDS);
  r.order = (sum_order)draw(&state, SUM_ORDERS);
  r.fused = draw(&state, 2);
  r.variant = (unsigned)draw(&state, 256);
  const bool square = !strcmp(k->name, "trsm");
  r.terms = draw_size(&state, square ? 7 : !k->sums ? 10 : k->dimensions == 2 ? 17 : 12);
  /* Long sums get few rows, so that a run takes about a millisecond. */
  const int spare = 14 - (int)log2((double)r.terms),
            each = spare < 0 ? 0 : spare / (k->dimensions - 1);
  r.rows = draw_size(&state, each < 7 ? each : 7);
  r.columns = draw_size(&state, each < 6 ? each : 6);
  r.random = draw_word(&state);
  return r;
}

static int hunt_false_alarms(uint64_t first, uint64_t runs) {
  int64_t verdicts[3] = {0}, undecided_random = 0;
  for (uint64_t seed = first; seed < first + runs; seed++) {
    const kernel *k = &kernels[seed % (uint64_t)kernel_count];
    const run r = draw_run(k, seed);
    const devbuf_report report = try_kernel(k->name, r);
    verdicts[report.verdict]++;
    undecided_random += report.verdict == DEVBUF_INCONCLUSIVE && r.data <= SIGNED_UNIFORM;
    if (report.verdict == DEVBUF_FAIL || runs == 1)
      printf("run %" PRIu64 ": %s of %s, %" PRId64 " rows, %" PRId64 " terms, %" PRId64
             " columns, data %d, order %d, fused %d, variant %#x\n%s",
             seed, k->name, devbuf_type_name(r.type), r.rows, r.terms, r.columns, r.data, r.order,
             r.fused, r.variant, text_of(&report));
    release_all();
  }
  printf("%" PRId64 " passed, %" PRId64 " failed, %" PRId64 " inconclusive (%" PRId64
         " on zero-mean random data)\n",
         verdicts[DEVBUF_PASS], verdicts[DEVBUF_FAIL], verdicts[DEVBUF_INCONCLUSIVE],
         undecided_random);
  /* A model that decided nothing would raise no alarm either. */
  return verdicts[DEVBUF_FAIL] || verdicts[DEVBUF_PASS] < (int64_t)(runs * 9 / 10);
}

/* With each of three seeds. */
static bool is_caught(const char *name, run r) {
  bool caught = true;
  for (r.random = 1; r.random <= 3 && caught; r.random++) {
    caught = try_kernel(name, r).verdict == DEVBUF_FAIL;
    release_all();
  }
  return caught;
}

static void print_least_scale(const char *name, run r) {
  static const double digits[] = {1, 2, 3, 5};
  int low = 0, high = 28; /* from 1e-7 to 1 */
  while (low < high) {
    const int middle = (low + high) / 2;
    r.scale_error = digits[middle % 4] * pow(10, (int)(middle / 4) - 7);
    if (is_caught(name, r))
      high = middle;
    else
      low = middle + 1;
  }
  printf(" %.0fe%d |", digits[low % 4], low / 4 - 7);
}

static void print_fewest_terms(const char *name, run r) {
  for (r.dropped = 1; r.dropped < r.terms && !is_caught(name, r);) r.dropped *= 2;
  printf(" %" PRId64 " |", r.dropped);
}

static void print_table(void) {
  puts("| kernel | terms | scale, f32 | scale, bf16 | dropped, f32 | dropped, bf16 "
       "|\n|---|--:|--:|--:|--:|--:|");
  for (const kernel *k = kernels; k < kernels + kernel_count; k++) {
    if (!strcmp(k->name, "top_k")) continue;
    const bool square = !strcmp(k->name, "trsm"), heavy = !strcmp(k->name, "attention");
    for (int large = 0; large <= k->sums; large++) {
      run r = {.terms = !large ? 256 : square ? 1024 : heavy ? 4096 : 65536, .order = BLOCKED};
      r.rows = heavy ? 64 : large ? 8 : 32;
      r.columns = heavy ? 64 : large ? 8 : 32;
      printf("| %s | %" PRId64 " |", k->name, r.terms);
      FOR_EACH(devbuf_type, type, DEVBUF_F32, DEVBUF_BF16)
        r.type = type, print_least_scale(k->name, r);
      FOR_EACH(devbuf_type, type, DEVBUF_F32, DEVBUF_BF16) {
        r.type = type;
        if (k->sums)
          print_fewest_terms(k->name, r);
        else
          printf(" |");
      }
      putchar('\n');
      fflush(stdout);
    }
  }
}

int main(int argc, char **argv) {
  if (argc < 2) return fprintf(stderr, "usage: %s RUNS [FIRST], or %s table\n", *argv, *argv), 2;
  restart_device();
  int failed = 0;
  if (!strcmp(argv[1], "table"))
    print_table();
  else
    failed =
        hunt_false_alarms(argc > 2 ? strtoull(argv[2], NULL, 10) : 0, strtoull(argv[1], NULL, 10));
  close_scene();
  return failed;
}
