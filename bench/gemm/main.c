/* usage: gemm-bench [SIZE]
 * Times the reference GEMM and its peers on the default device: SIZE cubed (4096), and batches of
 * small matrices with as many elements. Each peer's result is checked against the reference. */
#include "../timing.h"

#include <devbuf/devbuf.h>
#include <devbuf/gemm.h>

#include <stdio.h>
#include <stdlib.h>

#ifdef WITH_OPENBLAS
#include <cblas.h>
#endif

enum { RUNS = 5 };

static devbuf_device *device;
static devbuf_view bound;

static void require(bool ok, const char *why) {
  if (ok) return;
  fprintf(stderr, "%s\n", why ? why : devbuf_error());
  exit(EXIT_FAILURE);
}

#define OR_EXIT(call) require((call) == DEVBUF_OK, NULL)

static void reference(const devbuf_gemm *gemm) {
  OR_EXIT(devbuf_gemm_reference(gemm, gemm->d, &bound));
}

static void check(const devbuf_gemm *gemm) {
  devbuf_report report;
  OR_EXIT(devbuf_gemm_check(gemm, &report));
  require(report.verdict == DEVBUF_PASS, "a result is wrong");
}

void cutlass_reference(const devbuf_gemm *gemm);

#ifdef WITH_OPENBLAS
/* At its best: the device converts to f64, the memory is pinned, and there is no bound. */
static void host_dgemm(const devbuf_gemm *gemm) {
  const devbuf_view from[] = {gemm->a, gemm->b, gemm->c};
  const devbuf_options pinned = {.memory = DEVBUF_PINNED_MEMORY};
  const int n = (int)gemm->d.layout.extent[1];
  static devbuf_buffer *host[3];
  for (int i = 0; i < 3; i++) {
    if (!host[i]) OR_EXIT(devbuf_alloc_with(device, gemm->d.layout, &pinned, &host[i]));
    OR_EXIT(devbuf_copy(devbuf_view_of(host[i]), from[i]));
  }
  cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, n, n, n, gemm->alpha, devbuf_data(host[0]),
              n, devbuf_data(host[1]), n, gemm->beta, devbuf_data(host[2]), n);
  OR_EXIT(devbuf_copy(gemm->d, devbuf_view_of(host[2])));
}
#endif

static double now_when_idle(void) {
  OR_EXIT(devbuf_synchronize(device));
  return now();
}

/* Prints the median wall time, after a run that warms up. */
static void measure(const char *name, void (*way)(const devbuf_gemm *), const devbuf_gemm *gemm) {
  double seconds[RUNS];
  if (way != check) OR_EXIT(devbuf_fill(gemm->d, devbuf_poison(), NULL));
  way(gemm);
  for (int i = 0; i < RUNS; i++) {
    const double start = now_when_idle();
    way(gemm);
    seconds[i] = now_when_idle() - start;
  }
  check(gemm);
  const double median = median_of(seconds, RUNS);
  const devbuf_layout *a = &gemm->a.layout;
  const double terms = (double)devbuf_count(*a) * (double)a->extent[1];
  printf("%-5s %8lld x %4lld^3  %-28s %9.3f ms %9.1f G terms/s\n", devbuf_type_name(a->type),
         (long long)a->extent[0], (long long)a->extent[1], name, 1e3 * median,
         1e-9 * terms / median);
}

static void measure_shape(devbuf_type type, int64_t n, int64_t batch) {
  const devbuf_type types[] = {type, type, DEVBUF_F64, DEVBUF_F64, DEVBUF_F64};
  devbuf_rng rng = devbuf_seed(1);
  devbuf_buffer *buffers[5];
  devbuf_view views[5];
  for (int i = 0; i < 5; i++) {
    OR_EXIT(devbuf_alloc_filled(device, devbuf_strided_batch(types[i], n, n, n, n * n, batch),
                                devbuf_uniform(-1, 1), &rng, &buffers[i]));
    views[i] = devbuf_view_of(buffers[i]);
  }
  bound = views[4];
  const devbuf_gemm gemm = {
      1, 1, views[0], views[1], views[2], views[3], .accumulator = DEVBUF_F64};
  measure("reference and bound", reference, &gemm);
  measure("whole check", check, &gemm);
#ifdef WITH_CUTLASS
  if (batch == 1 && devbuf_info(device)->vendor == DEVBUF_NVIDIA)
    measure("CUTLASS's reference", cutlass_reference, &gemm);
#endif
#ifdef WITH_OPENBLAS
  if (batch == 1) measure("download, DGEMM, upload", host_dgemm, &gemm);
#endif
  for (int i = 0; i < 5; i++) devbuf_free(buffers[i]);
}

int main(int argc, char **argv) {
  char *end = "";
  const int64_t size = argc > 1 ? strtol(argv[1], &end, 10) : 4096;
  require(argc <= 2 && !*end && size > 0 && size <= 65536, "usage: gemm-bench [SIZE]");
  OR_EXIT(devbuf_open(NULL, &device));
  printf("%s: %s\n", devbuf_info(device)->name, devbuf_info(device)->model);
#ifdef WITH_OPENBLAS
  printf("host: %s, %d threads\n", openblas_get_config(), openblas_get_num_threads());
#endif
  measure_shape(DEVBUF_F16, size, 1);
  measure_shape(DEVBUF_F32, size, 1);
  measure_shape(DEVBUF_F64, size, 1);
  for (int64_t n = 256; n >= 4; n /= 2)
    if (2 * n <= size) measure_shape(DEVBUF_F16, n, size * size / (n * n));
  return EXIT_SUCCESS;
}
