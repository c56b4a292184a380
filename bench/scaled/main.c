/* Times quantising and dequantising against a plain copy of f32, which runs at the memory's speed.
 *
 *   scaled-bench [ROWS COLUMNS]...
 *
 * A rate counts each byte of each view once. The results are then judged by a reference. */
#include "../timing.h"

#include <devbuf/devbuf.h>

#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 7 };

static devbuf_device *device;
static devbuf_buffer *buffers[8];
static int buffer_count;

static void must(devbuf_status status) {
  if (!status) return;
  fprintf(stderr, "scaled-bench: %s\n", devbuf_error());
  exit(1);
}

static devbuf_view new_view(devbuf_layout layout) {
  must(devbuf_alloc(device, layout, &buffers[buffer_count]));
  return devbuf_view_of(buffers[buffer_count++]);
}

static void free_views(void) {
  while (buffer_count) devbuf_free(buffers[--buffer_count]);
  must(devbuf_check(device, NULL));
}

/* ---- Timing ---- */

typedef struct operands {
  devbuf_view plain;
  devbuf_scaled scaled;
} operands;

static void quantize(const operands *o) {
  must(devbuf_quantize(o->scaled, o->plain));
}

static void dequantize(const operands *o) {
  must(devbuf_dequantize(o->plain, o->scaled));
}

static void copy(const operands *o) {
  must(devbuf_copy(o->scaled.values, o->plain));
  must(devbuf_synchronize(device));
}

static double median_seconds(void (*work)(const operands *), const operands *o) {
  double seconds[REPEATS];
  work(o);
  for (int i = 0; i < REPEATS; i++) {
    const double start = now();
    work(o);
    seconds[i] = now() - start;
  }
  return median_of(seconds, REPEATS);
}

/* In bytes a second, for a copy that moves this many. */
static double copy_rate(int64_t bytes) {
  const devbuf_layout half = devbuf_flat(DEVBUF_F32, bytes / 8);
  const operands o = {new_view(half), {new_view(half)}};
  must(devbuf_fill(o.plain, devbuf_uniform(-1, 1), &(devbuf_rng){1}));
  return (double)bytes / median_seconds(copy, &o);
}

/* ---- Rows ---- */

static void require_right(devbuf_view got, devbuf_ref want) {
  const char *failure = devbuf_expect_reference(got, want, (devbuf_site){0});
  if (!failure) return;
  fprintf(stderr, "scaled-bench: %s\n", failure);
  exit(1);
}

static void run_row(const char *name, devbuf_type plain, devbuf_type type, devbuf_scaling scaling,
                    int64_t m, int64_t n) {
  const devbuf_layout values = devbuf_row_major(type, m, n, DEVBUF_PACKED);
  operands o = {
      new_view(devbuf_packed_like(values, plain)),
      {new_view(values), new_view(devbuf_scale_layout(values, scaling)), .scaling = scaling}};
  if (scaling.global) o.scaled.global = new_view(devbuf_flat(DEVBUF_F32, 1));
  if (scaling.global) must(devbuf_fill(o.scaled.global, devbuf_constant(0.003), NULL));
  must(devbuf_fill(o.plain, devbuf_normal(0, 1), &(devbuf_rng){1}));

  const double down = median_seconds(quantize, &o);
  const devbuf_quantization want = devbuf_quantized(devbuf_value_of(o.plain), o.scaled);
  require_right(o.scaled.values, want.values);
  require_right(o.scaled.scales, want.scales);
  const double up = median_seconds(dequantize, &o);
  require_right(o.plain, devbuf_dequantized(o.scaled));

  const int64_t bytes = devbuf_capacity_bytes(o.plain.layout) + devbuf_capacity_bytes(values) +
                        devbuf_capacity_bytes(o.scaled.scales.layout);
  const double at_copy_speed = (double)bytes / copy_rate(bytes);
  printf("| %s | %s | %.0f | %.0f%% | %.0f | %.0f%% | %.0f |\n", name, devbuf_type_name(plain),
         down * 1e6, 100 * at_copy_speed / down, up * 1e6, 100 * at_copy_speed / up,
         (double)bytes / at_copy_speed * 1e-9);
  free_views();
}

static void run_shape(int64_t m, int64_t n) {
  const devbuf_scale_order order = DEVBUF_CUBLASLT_SCALES;
  const devbuf_type bf16 = DEVBUF_BF16, e4m3 = DEVBUF_E4M3, e2m1 = DEVBUF_E2M1;
  devbuf_scaling given = devbuf_nvfp4(order);
  given.global = DEVBUF_GLOBAL_GIVEN;
  printf("\n%lld x %lld on %s\n\n", (long long)m, (long long)n, devbuf_info(device)->model);
  puts("| kind | plain | quantise, us | of the copy | dequantise, us | of the copy | copy, GB/s |");
  puts("|---|---|--:|--:|--:|--:|--:|");
  run_row("MXFP8", bf16, e4m3, devbuf_mx(order), m, n);
  run_row("MXFP8", DEVBUF_F32, e4m3, devbuf_mx(order), m, n);
  run_row("MXFP6", bf16, DEVBUF_E2M3, devbuf_mx(DEVBUF_ROW_MAJOR_SCALES), m, n);
  run_row("MXFP4", bf16, e2m1, devbuf_mx(DEVBUF_HIPBLASLT_SCALES), m, n);
  run_row("MXFP4", DEVBUF_F32, e2m1, devbuf_mx(order), m, n);
  run_row("NVFP4, global scale given", bf16, e2m1, given, m, n);
  run_row("NVFP4, global scale fitted", bf16, e2m1, devbuf_nvfp4(order), m, n);
  run_row("e4m3, 1 x 128", bf16, e4m3, devbuf_per_block(1, 128, order), m, n);
  run_row("e4m3, 128 x 128", DEVBUF_F16, e4m3, devbuf_per_block(128, 128, order), m, n);
  run_row("e4m3fnuz, each row", bf16, DEVBUF_E4M3FNUZ, devbuf_per_row(), m, n);
  run_row("e4m3, each column", bf16, e4m3, devbuf_per_column(), m, n);
  run_row("e4m3, one scale", bf16, e4m3, devbuf_per_tensor(), m, n);
}

int main(int argc, char **argv) {
  if (argc % 2 == 0) {
    fputs("usage: scaled-bench [ROWS COLUMNS]...\n", stderr);
    return 2;
  }
  setvbuf(stdout, NULL, _IOLBF, 0);
  must(devbuf_open(NULL, &device));
  if (argc == 1) run_shape(16384, 16384);
  for (int i = 1; i < argc; i += 2)
    run_shape(strtoll(argv[i], NULL, 10), strtoll(argv[i + 1], NULL, 10));
  must(devbuf_close(device));
  return 0;
}
