/* No result or text depends on how the caller rounds, flushes or traps, and its mode is kept. */
#include "harness.h"

#include <devbuf/gemm.h>

#include <fenv.h>
#include <stdio.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
static void flush_subnormals(void) {
  const unsigned results = 0x8000, operands = 0x40;
  _mm_setcsr(_mm_getcsr() | results | operands);
}
#elif defined(__aarch64__)
static void flush_subnormals(void) {
  uint64_t control;
  __asm__ volatile("mrs %0, fpcr" : "=r"(control));
  __asm__ volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
}
#else
static void flush_subnormals(void) {
  skip();
}
#endif

static void round_up(void) {
  fesetround(FE_UPWARD);
}

static void round_down(void) {
  fesetround(FE_DOWNWARD);
}

static void trap(void) {
  if (feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INEXACT) < 0)
    skip();
}

/* ---- Work that writes down its results. It does no arithmetic on floats of its own. ---- */

static void write_bytes(FILE *out, const void *bytes, size_t size) {
  for (size_t i = 0; i < size; i++) fprintf(out, "%02X", ((const uint8_t *)bytes)[i]);
  fputc('\n', out);
}

static void write_view(FILE *out, const char *what, devbuf_status status, devbuf_view view) {
  devbuf_digest digest;
  fprintf(out, "%s %s %s ", what, devbuf_type_name(view.layout.type), status ? devbuf_error() : "");
  assert_ok(devbuf_digest_of(view, &digest));
  write_bytes(out, &digest, sizeof digest);
}

static void fill_and_convert(FILE *out, devbuf_type type, devbuf_memory memory) {
  devbuf_pattern patterns[] = {devbuf_uniform(0, 1),        devbuf_uniform(0.3, 1.1),
                               devbuf_uniform(0, 1e-39),    devbuf_uniform(0, 1e-310),
                               devbuf_normal(1, 0.3),       devbuf_constant(0.7),
                               devbuf_constant(1e-40),      devbuf_constant(NAN),
                               devbuf_sequence(0.1, 0.003), devbuf_sine(),
                               devbuf_integer(0, 1),        devbuf_uniform(0, 1)};
  patterns[COUNT(patterns) - 1].sparsity = 0.3;
  const devbuf_view x =
      devbuf_view_of(make_with(devbuf_flat(type, 300), (devbuf_options){.memory = memory}));
  for (int i = 0; i < COUNT(patterns); i++) {
    fprintf(out, "pattern %d ", i);
    write_view(out, "fill", devbuf_fill(x, patterns[i], &(devbuf_rng){.seed = 1}), x);
  }
  const devbuf_view codes = fixed_view(devbuf_flat(DEVBUF_F32, 300), devbuf_random_bits());
  write_view(out, "copy", devbuf_copy_with(x, codes, DEVBUF_NAN_TO_ZERO), x);
  write_view(out, "set", devbuf_set(x, AT(1), (double[]){0.7, 1e-40}), x);

  double value[2] = {0};
  char digits[DEVBUF_SCALAR_TEXT];
  const uint64_t least = UINT64_C(1) << devbuf_format_of(type).unused;
  assert_ok(devbuf_fill(x, devbuf_constant_bits(least), NULL));
  assert_ok(devbuf_get(x, AT(2), value));
  write_bytes(out, value, sizeof value);
  fprintf(out, "%s\n", devbuf_scalar_text(type, least, digits));
  const devbuf_tolerance tolerance = devbuf_tolerance_for(type);
  write_bytes(out, &tolerance.atol, sizeof tolerance.atol);
  write_bytes(out, &tolerance.rtol, sizeof tolerance.rtol);
}

static void write_reports(FILE *out, devbuf_type type, devbuf_pattern pattern) {
  const devbuf_layout layout = devbuf_row_major(type, 9, 9, 9);
  const devbuf_view got = make_view(layout, pattern), want = make_view(layout, pattern);
  const devbuf_tolerance tolerances[] = {devbuf_equal_values(), devbuf_within(1e-41, 0.3),
                                         devbuf_within_ulps(3),
                                         devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 0.1),
                                         devbuf_within_norm(DEVBUF_RULE_ONE_NORM, 0.1)};
  for (int i = 0; i < COUNT(tolerances); i++) {
    const devbuf_report report = compare(got, want, tolerances[i]);
    devbuf_report total = {0};
    assert_ok(devbuf_report_merge(&total, &report));
    fputs(text_of(&report), out);
    write_bytes(out, &total.norm_error, sizeof total.norm_error);
  }
  const devbuf_gemm gemm = {0.3, 0, got, want, .d = blank_view(layout)};
  const devbuf_view bound = blank_view(devbuf_packed_like(layout, DEVBUF_F32));
  write_view(out, "product", devbuf_gemm_reference(&gemm, gemm.d, &bound), gemm.d);
  write_view(out, "bound", DEVBUF_OK, bound);
  const devbuf_gemm exact = {0.5, 0, got, want, .d = gemm.d};
  write_view(out, "exact", devbuf_gemm_fill_exact(&exact, scene_rng()), got);
  devbuf_report report;
  assert_ok(devbuf_gemm_check(&exact, &report));
  fputs(text_of(&report), out);
}

/* A frozen fill is made again to find what changed. */
static void write_damage(FILE *out) {
  devbuf_buffer *x = make("x", devbuf_flat(DEVBUF_E2M1, 300), devbuf_uniform(0, 1));
  assert_ok(devbuf_freeze(x));
  stray_write(x, 7, 1);
  assert_int_equal(only_damage("x", DEVBUF_FROZEN).bytes, 1);
  fprintf(out, "%s\n", devbuf_error());
}

static char *results(void) {
  char *text = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&text, &size);
  assert_non_null(out);
  restart_device();
  FOR_EACH_TYPE(type) {
    fill_and_convert(out, type, DEVBUF_DEVICE_MEMORY);
    if (on_gpu()) fill_and_convert(out, type, DEVBUF_HOST_MEMORY);
  }
  write_reports(out, DEVBUF_F16, devbuf_uniform(-1, 1));
  write_reports(out, DEVBUF_F32, devbuf_uniform(0, 1e-39));
  write_reports(out, DEVBUF_F64, devbuf_uniform(0, 1e-310));
  write_damage(out);
  /* Large enough for the CPU's own threads, which inherit a mode. */
  write_view(out, "large", DEVBUF_OK,
             make_view(devbuf_flat(DEVBUF_F32, on_gpu() ? 1 : 1 << 20), devbuf_uniform(0, 1e-38)));
  fclose(out);
  char *kept = memcpy(scratch((int64_t)size + 1, 1), text, size);
  free(text);
  return kept;
}

static const struct {
  const char *name;
  void (*enter)(void);
} modes[] = {{"flushing_subnormals_changes_no_result", flush_subnormals},
             {"rounding_up_changes_no_result", round_up},
             {"rounding_down_changes_no_result", round_down},
             {"trapping_changes_no_result", trap}};

TEST_EACH(mode, modes) {
  static char usual[1 << 18];
  assert_true(snprintf(usual, sizeof usual, "%s", results()) < (int)sizeof usual);

  femode_t before = {0}, after = {0};
  mode->enter();
  feclearexcept(FE_ALL_EXCEPT);
  fegetmode(&before);
  const char *unusual = results();
  feclearexcept(FE_ALL_EXCEPT);
  fegetmode(&after);
  fesetenv(FE_DFL_ENV);
  assert_memory_equal(&before, &after, sizeof after);

  for (const char *line = usual; *line;) {
    const int length = (int)strcspn(line, "\n") + 1;
    if (strncmp(line, unusual, length) != 0)
      fail_msg("%.*s became\n%.*s", length, line, length, unusual);
    line += length;
    unusual += length;
  }
}
