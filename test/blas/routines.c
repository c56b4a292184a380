/* Holds a BLAS library's other routines to their references, on seeded sizes and data. Each call is
 * made twice: as it should be, and with an alpha or a reference that is 1% off. */
#include "blas.h"
#include "runner.h"

enum { ROUNDS = 60 };

typedef struct problem {
  routine_call call;
  devbuf_type type;
  devbuf_pattern data;
  uint64_t random;
  devbuf_view before; /* what the result's memory holds at first */
  devbuf_view result;
} problem;

/* From 1 to 2^bits, with every order of magnitude alike. */
static int draw_size(problem *p, int bits) {
  return 1 + (int)draw(&p->random, INT64_C(1) << draw(&p->random, bits + 1));
}

static blas_operand operand_of(devbuf_view view) {
  blas_operand x = {.ld = (int)devbuf_leading_dimension(view.layout), .operation = 'N'};
  assert_ok(devbuf_blas_pointer(view, &x.data));
  return x;
}

static devbuf_view vector(problem *p, int count) {
  return make_view(devbuf_vector(p->type, count, count > 1 ? 1 + draw(&p->random, 2) : 1), p->data);
}

static devbuf_view matrix(problem *p, int rows, int columns, devbuf_pattern pattern) {
  return make_view(devbuf_column_major(p->type, rows, columns, rows + draw(&p->random, 3)),
                   pattern);
}

static devbuf_ref use(blas_operand *as, devbuf_view view) {
  *as = operand_of(view);
  return devbuf_value_of(view);
}

static devbuf_ref use_result(problem *p, devbuf_view before) {
  p->before = before;
  p->result = blank_view(before.layout);
  p->call.c = operand_of(p->result);
  return devbuf_value_of(before);
}

#define ALPHA devbuf_number(p->call.alpha)
#define BETA devbuf_number(p->call.beta)

static devbuf_ref dot(problem *p) {
  const int m = p->call.m = draw_size(p, 17);
  use_result(p, vector(p, 1));
  const devbuf_ref x = use(&p->call.a, vector(p, m));
  return devbuf_dot(x, use(&p->call.b, vector(p, m)));
}

static devbuf_ref nrm2(problem *p) {
  p->call.m = draw_size(p, 17);
  use_result(p, vector(p, 1));
  return devbuf_norm2(use(&p->call.a, vector(p, p->call.m)), 0);
}

static devbuf_ref gemv(problem *p) {
  const int rows = draw_size(p, 7), terms = draw_size(p, 12);
  const bool transposed = draw(&p->random, 2);
  p->call.m = transposed ? terms : rows;
  p->call.n = transposed ? rows : terms;
  const devbuf_ref a = use(&p->call.a, matrix(p, p->call.m, p->call.n, p->data));
  p->call.a.operation = transposed ? 'T' : 'N';
  const devbuf_ref x = use(&p->call.b, vector(p, terms)), y = use_result(p, vector(p, rows));
  return devbuf_gemv(ALPHA, transposed ? devbuf_transposed(a) : a, x, BETA, y);
}

static devbuf_triangle triangle_of(const problem *p) {
  return p->call.upper ? DEVBUF_UPPER : DEVBUF_LOWER;
}

static devbuf_ref syrk(problem *p) {
  const int m = p->call.m = draw_size(p, 6), n = p->call.n = draw_size(p, 11);
  const devbuf_ref a = use(&p->call.a, matrix(p, m, n, p->data));
  const devbuf_ref c = use_result(p, matrix(p, m, m, p->data));
  return devbuf_triangle_of(devbuf_addmm(ALPHA, a, devbuf_transposed(a), BETA, c), triangle_of(p),
                            c);
}

static devbuf_ref trsm(problem *p) {
  const int m = p->call.m = draw_size(p, 8), n = p->call.n = draw_size(p, 6);
  devbuf_pattern entries = p->call.unit_diagonal ? devbuf_uniform(-1.0 / m, 1.0 / m) : p->data;
  entries.triangle = triangle_of(p);
  entries.unit_diagonal = p->call.unit_diagonal;
  entries.dominant = !p->call.unit_diagonal;
  const devbuf_ref a = use(&p->call.a, matrix(p, m, m, entries));
  const devbuf_ref b = use_result(p, matrix(p, m, n, p->data));
  return devbuf_trsm(ALPHA, a, triangle_of(p), p->call.unit_diagonal, b,
                     devbuf_result_of(p->result));
}

static const struct {
  const char *name;
  blas_routine routine;
  devbuf_ref (*prepare)(problem *p);
} routines[] = {{"dot_is_right", BLAS_DOT, dot},
                {"nrm2_is_right", BLAS_NRM2, nrm2},
                {"gemv_is_right", BLAS_GEMV, gemv},
                {"syrk_is_right_and_keeps_the_other_triangle", BLAS_SYRK, syrk},
                {"trsm_leaves_a_small_residual", BLAS_TRSM, trsm}};

static devbuf_report run(const problem *p, devbuf_ref want) {
  devbuf_report report;
  assert_ok(devbuf_copy(p->result, p->before));
  assert_ok(devbuf_synchronize(device));
  const char *error = blas.routine(&p->call);
  if (error) fail_msg("%s: %s", blas.name, error);
  assert_ok(devbuf_judge(p->result, want, &report));
  return report;
}

static void open_library(void) {
  const char *error = blas.open ? blas.open(devbuf_info(device)->index) : NULL;
  if (error) fail_msg("%s: %s", blas.name, error);
}

TEST_EACH(row, routines) {
  const devbuf_pattern kinds[] = {devbuf_uniform(-1, 1), devbuf_uniform(0, 1),
                                  devbuf_constant(0.1)};
  int passed = 0, caught = 0;
  open_library();
  for (int round = 0; round < ROUNDS; round++) {
    problem p = {{row->routine, round % 2, round / 2 % 2, round / 4 % 2},
                 round % 2 ? DEVBUF_F64 : DEVBUF_F32,
                 kinds[round % 3],
                 (uint64_t)round};
    p.call.alpha = round % 5 ? 0.7 : 1;
    p.call.beta = round % 7 ? -1.3 : 0;
    const devbuf_ref want = row->prepare(&p);
    note("round %d: m %d, n %d", round, p.call.m, p.call.n);
    const devbuf_report report = run(&p, want);
    if (report.verdict == DEVBUF_FAIL) fail_msg("%s", text_of(&report));
    passed += report.verdict == DEVBUF_PASS;
    p.call.alpha *= 1.01;
    const bool has_alpha = row->routine != BLAS_DOT && row->routine != BLAS_NRM2;
    caught +=
        run(&p, has_alpha ? want : devbuf_mul(want, devbuf_number(1.01))).verdict == DEVBUF_FAIL;
    release_all();
  }
  if (blas.close) blas.close();
  assert_between(passed, ROUNDS - 2, ROUNDS);
  assert_between(caught, ROUNDS - 2, ROUNDS);
}
