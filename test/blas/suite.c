/* Tests a BLAS library's batched GEMM, with no tolerance anywhere. Every family of cases runs, in
 * all trials, for each precision of the library, each pair of transposes and each kind of data that
 * can decide it. On the CPU one case in SAMPLE runs, unless the argument is --all. */
#include "blas.h"
#include "support.h"

#include <devbuf/case.h>

#include <stdio.h>
#include <stdlib.h>

enum { SAMPLE = 17, DRAWS = 8 };

typedef struct choices {
  int count, value[20];
} choices;
#define ONE_OF(...)                                                                                \
  {                                                                                                \
    sizeof((int[]){__VA_ARGS__}) / sizeof(int), {                                                  \
      __VA_ARGS__                                                                                  \
    }                                                                                              \
  }
#define SMALL ONE_OF(1, 2, 3, 15, 16, 17, 31, 32, 33)
#define EDGES ONE_OF(1, 2, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129)
#define LARGE ONE_OF(511, 512, 513)
#define NONE_OR_SOME ONE_OF(0, 5, 16)
#define FEW ONE_OF(1, 2, 3)

typedef struct family {
  const char *statement;
  int rounds;
  choices m, n, k, batch;
  bool padded, tables, shared_a, shared_b, no_alpha, no_beta;
} family;

static family families[] = {
    {"sizes around the edges of tiles", 12, EDGES, EDGES, EDGES, FEW},
    {"sizes around 512", 2, LARGE, LARGE, LARGE, ONE_OF(1)},
    {"tall matrices", 2, LARGE, SMALL, EDGES, FEW},
    {"wide matrices", 2, SMALL, LARGE, EDGES, FEW},
    {"odd leading dimensions and strides", 8, EDGES, EDGES, EDGES, FEW, .padded = true},
    {"batches through pointer tables", 6, EDGES, EDGES, EDGES, FEW, .tables = true},
    {"pointer tables with odd leading dimensions", 2, EDGES, EDGES, EDGES, FEW, true, true},
    {"large batches of small matrices", 2, SMALL, SMALL, SMALL, ONE_OF(255, 1000)},
    {"one A for the whole batch, at stride 0", 2, EDGES, EDGES, EDGES, ONE_OF(4), .shared_a = true},
    {"one B for the whole batch, at stride 0", 2, EDGES, EDGES, EDGES, ONE_OF(4), .shared_b = true},
    {"empty sizes", 4, NONE_OR_SOME, NONE_OR_SOME, NONE_OR_SOME, ONE_OF(0, 1, 2, 3), true},
    {"beta = 0 ignores NaNs in C", 4, EDGES, EDGES, EDGES, FEW, .no_beta = true},
    {"alpha = 0 only scales C", 1, EDGES, EDGES, EDGES, FEW, .no_alpha = true},
    {"K up to 4,097", 3, EDGES, SMALL, ONE_OF(1023, 2048, 4095, 4096, 4097), FEW},
    {"K up to 65,536", 2, SMALL, SMALL, ONE_OF(16385, 65535, 65536), ONE_OF(1, 2)},
};

typedef enum data { EXACT, SIGNED, SAME_SIGN, DATA_END } data;

/* Alpha and beta. Integers take the first WHOLE rows, and exact data the first DYADIC. */
enum { WHOLE = 3, DYADIC = 4 };
static const double scalars[][4] = {
    {1, 0, 0, 0}, {1, 0, 1, 0}, {2, -1, -3, 1}, {-0.5, 1, 0.25, -1}, {0.3, 0.7, 1.7, -0.1},
};

typedef struct problem {
  const family *family;
  blas_precision precision;
  data data;
  char operation[2];
  int m, n, k, batch;
  const double *scalars;
} problem;

static devbuf_device *device;
static uint64_t next_seed;
static int sample = 1, passed;

/* The top bits of a linear congruential generator; the table of cases is the same in every run. */
static int pick(uint64_t *state, int count) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (int)((*state >> 33) % (uint64_t)count);
}

static int pick_from(uint64_t *state, const choices *from) {
  return from->value[pick(state, from->count)];
}

static int64_t round_up(int64_t value, int multiple) {
  return multiple ? (value + multiple - 1) / multiple * multiple : value;
}

/* What a routine reads as a batch of rows x columns matrices after `operation`. */
static devbuf_buffer *add_operand(devbuf_case *c, const problem *p, devbuf_role role,
                                  const char *name, int rows, int columns, char operation,
                                  bool shared) {
  const bool factor = role == DEVBUF_INPUT, padded = p->family->padded;
  const int multiple = factor ? p->precision.word : 0;
  const int height = operation == 'N' ? rows : columns, width = rows + columns - height;
  const int64_t ld = round_up(padded ? (height + 1) | 1 : height + !height, multiple);
  const int64_t stride = shared ? 0 : round_up(ld * width + (padded ? 5 : 0), multiple);
  const devbuf_type type = factor ? p->precision.input : p->precision.output;
  const devbuf_options options = {.name = name, .pointer_table = p->family->tables};
  return devbuf_case_buffer(
      c, role, devbuf_strided_batch(type, height, width, ld, stride, p->batch), &options);
}

static devbuf_view view_after(char operation, const devbuf_buffer *buffer) {
  return operation == 'N' ? devbuf_view_of(buffer) : devbuf_transpose(devbuf_view_of(buffer));
}

static const double zero[2]; /* not -0, which cuBLAS does not take for zero */

static const double *beta_of(const problem *p) {
  return p->family->no_beta ? zero : p->scalars + 2;
}

typedef struct operands {
  devbuf_buffer *a, *b, *c;
} operands;

/* With beta = 0, C is an output, so a library that reads it finds poison. */
static operands add_operands(devbuf_case *c, const problem *p) {
  const devbuf_role role = beta_of(p)[0] == 0 ? DEVBUF_OUTPUT : DEVBUF_IN_OUT;
  operands o;
  o.a = add_operand(c, p, DEVBUF_INPUT, "A", p->m, p->k, p->operation[0], p->family->shared_a);
  o.b = add_operand(c, p, DEVBUF_INPUT, "B", p->k, p->n, p->operation[1], p->family->shared_b);
  o.c = add_operand(c, p, role, "C", p->m, p->n, 'N', false);
  assert_ok(devbuf_case_status(c));
  return o;
}

/* With the operands where they now lie. */
static devbuf_gemm gemm_of(const problem *p, operands o) {
  const bool is_complex = devbuf_format_of(p->precision.output).parts == 2;
  const double *alpha = p->family->no_alpha ? zero : p->scalars, *beta = beta_of(p);
  return (devbuf_gemm){
      .alpha = alpha[0],
      .beta = beta[0],
      .a = view_after(p->operation[0], o.a),
      .b = view_after(p->operation[1], o.b),
      .c = devbuf_view_of(o.c),
      .d = devbuf_view_of(o.c),
      .alpha_imaginary = is_complex ? alpha[1] : 0,
      .beta_imaginary = is_complex ? beta[1] : 0,
      .conjugate_a = p->operation[0] == 'C',
      .conjugate_b = p->operation[1] == 'C',
      .accumulator = p->precision.accumulator,
      .multiplier = p->precision.multiplier,
      .zero_alpha = p->family->no_alpha,
      /* Long sums of one sign are nearly equal. They test precision, and other data the rest. */
      .trust = p->data == SAME_SIGN ? DEVBUF_TRUST_MEANT : DEVBUF_TRUST_AUTO,
  };
}

static void fill_randomly(devbuf_view view, data kind, devbuf_rng *rng) {
  const devbuf_format f = devbuf_format_of(view.layout.type);
  devbuf_pattern pattern = devbuf_is_float(f) ? devbuf_uniform(kind == SIGNED ? -1 : 0, 1)
                                              : devbuf_integer(kind == SIGNED ? -128 : 0, 127);
  /* No subnormals, which the matrix units of some GPUs flush. */
  if (f.scalar == DEVBUF_F16) pattern.quantum = 0x1p-14;
  assert_ok(devbuf_fill(view, pattern, rng));
}

static void fill(const devbuf_gemm *gemm, data kind, devbuf_rng *rng) {
  if (kind == EXACT) {
    assert_ok(devbuf_gemm_fill_exact(gemm, rng));
    return;
  }
  fill_randomly(gemm->a, kind, rng);
  fill_randomly(gemm->b, kind, rng);
  if (gemm->beta != 0) fill_randomly(gemm->c, kind, rng);
}

static void fit_to_words(problem *p) {
  if (!p->precision.word) return;
  p->operation[0] = 'T';
  p->operation[1] = 'N';
  p->k = (int)round_up(p->k, p->precision.word);
}

/* Whether the bound, about K * epsilon * sum of |a||b|, is well under a typical result. */
static bool can_decide(const problem *p) {
  const devbuf_format f = devbuf_format_of(p->precision.accumulator);
  if (p->data == EXACT || !devbuf_is_float(f)) return true;
  const double terms = (double)p->k * f.parts;
  /* Long sums of one sign differ by less than a step of a narrow output. */
  const int output_bits = devbuf_format_of(p->precision.output).mantissa;
  if (p->data == SAME_SIGN && sqrt(terms) > ldexp(1, output_bits)) return false;
  const double rounding = p->precision.multiplier ? 2 * 0x1p-10 : 0;
  const double relative = ldexp(terms, -f.mantissa) + rounding;
  return relative * (p->data == SIGNED ? sqrt(terms) : 1) * f.parts < 0.125;
}

static const char *describe(const problem *p) {
  static const char *const kinds[] = {"exact", "signed", "same-sign"};
  static char text[256];
  snprintf(text, sizeof text,
           "%s %s to %s in %s%s, %c%c, m %d, n %d, k %d, batch %d, "
           "alpha %g, beta %g, %s data",
           blas.name, devbuf_type_name(p->precision.input), devbuf_type_name(p->precision.output),
           devbuf_type_name(p->precision.accumulator), p->precision.multiplier ? " (tf32)" : "",
           p->operation[0], p->operation[1], p->m, p->n, p->k, p->batch,
           p->family->no_alpha ? 0 : p->scalars[0], beta_of(p)[0], kinds[p->data]);
  return text;
}

/* Runs the library without the last `dropped` terms. Gives NULL, or what is wrong. */
static const char *run_once(const problem *p, int dropped) {
  devbuf_case *c = devbuf_case_open(device, next_seed++);
  const operands o = add_operands(c, p);
  const devbuf_gemm gemm = gemm_of(p, o);
  fill(&gemm, p->data, devbuf_case_rng(c));
  devbuf_want_gemm(o.c, &gemm);

  const char *trouble = NULL;
  while (!trouble && devbuf_next_trial(c)) {
    devbuf_gemm call = gemm_of(p, o);
    call.a.layout.extent[2] -= dropped;
    call.b.layout.extent[1] -= dropped;
    trouble = blas_gemm(&call);
  }
  const devbuf_status status = devbuf_case_close(c);
  return trouble ? trouble : status ? devbuf_error() : NULL;
}

/* A lone element can fall so near zero that it proves nothing. It is then drawn again. */
static const char *run(const problem *p, int dropped) {
  const char *trouble = run_once(p, dropped);
  for (int draw = 1; draw < DRAWS && trouble && strstr(trouble, "inconclusive: "); draw++)
    trouble = run_once(p, dropped);
  return trouble;
}

static void run_family(void **state) {
  const family *f = *state;
  uint64_t picks = (uint64_t)(f - families);
  int cases = 0, failures = 0;
  for (const blas_precision *precision = blas.precisions; precision->input; precision++) {
    const devbuf_format input = devbuf_format_of(precision->input);
    const int operations = 1 + input.parts;
    for (int i = 0; i < f->rounds * operations * operations * DATA_END; i++) {
      problem p = {f, *precision, (data)(i % DATA_END)};
      p.operation[0] = "NTC"[i / DATA_END % operations];
      p.operation[1] = "NTC"[i / DATA_END / operations % operations];
      p.m = pick_from(&picks, &f->m);
      p.n = pick_from(&picks, &f->n);
      p.k = pick_from(&picks, &f->k);
      p.batch = pick_from(&picks, &f->batch);
      p.scalars = scalars[pick(&picks, !devbuf_is_float(input) ? WHOLE
                                       : p.data == EXACT       ? DYADIC
                                                               : COUNT(scalars))];
      fit_to_words(&p);
      if (!can_decide(&p) || cases++ % sample) continue;
      const char *trouble = run(&p, 0);
      if (trouble) fprintf(stderr, "%s: %s\n", describe(&p), trouble);
      failures += trouble != NULL;
      passed += trouble == NULL;
    }
  }
  assert_int_not_equal(cases, 0);
  assert_int_equal(failures, 0);
}

static void one_dropped_term_is_caught_in_every_precision(void **state) {
  (void)state;
  for (const blas_precision *precision = blas.precisions; precision->input; precision++) {
    for (int k = 4096; k <= 65536; k *= 16) {
      /* Data for an f16 accumulator is sparse, so it takes many columns to meet every k. */
      const int n = precision->accumulator == DEVBUF_F16 ? 1024 : 16;
      const problem p = {families, *precision, EXACT, "TN", 16, n, k, 1, scalars[0]};
      const char *trouble = run(&p, precision->word ? precision->word : 1);
      if (!trouble || !strstr(trouble, "mismatch"))
        fail_msg("%s: %s", describe(&p), trouble ? trouble : "passed");
    }
  }
}

int main(int argc, char **argv) {
  device = open_test_device();
  const devbuf_device_info *info = devbuf_info(device);
  const char *trouble = info->vendor != blas.vendor ? "it needs another device"
                        : blas.open                 ? blas.open(info->index)
                                                    : NULL;
  if (trouble) {
    fprintf(stderr, "%s does not start on %s: %s\n", blas.name, info->name, trouble);
    devbuf_close(device);
    return EXIT_FAILURE;
  }
  if (info->vendor == DEVBUF_CPU && !(argc > 1 && strcmp(argv[1], "--all") == 0)) sample = SAMPLE;

  struct CMUnitTest tests[COUNT(families) + 1] = {
      cmocka_unit_test(one_dropped_term_is_caught_in_every_precision)};
  for (int i = 0; i < COUNT(families); i++)
    tests[i + 1] =
        (struct CMUnitTest){families[i].statement, run_family, .initial_state = &families[i]};
  const int failures = cmocka_run_group_tests_name(blas.name, tests, NULL, NULL);
  printf("%d cases passed against %s on %s\n", passed, blas.name, info->name);
  if (blas.close) blas.close();
  return devbuf_close(device) || failures;
}
