/* A kernel that quantises a batch of f16 matrices to e4m3, and the test of it. The matrices have a
 * pointer and a leading dimension each, and rows that are no whole number of fragments. */
#include <hip/hip_runtime.h>

#include <devbuf/batch.h>
#include <devbuf/devbuf.h>
#include <devbuf/fragment.h>

#include <stdio.h>
#include <stdlib.h>

enum { ITEMS = 5, ROWS = 37, COLUMNS = 1003, WIDTH = 16, THREADS = 64 };

typedef DEVBUF_FRAGMENT(uint16_t, WIDTH) halves;
typedef DEVBUF_FRAGMENT(uint8_t, WIDTH) bytes;
typedef DEVBUF_FRAGMENT_ALIGNED(uint16_t, 2, 4) half_pair;
typedef DEVBUF_FRAGMENT_ALIGNED(uint8_t, 2, 2) byte_pair;

static __device__ uint8_t to_e4m3(uint16_t code) {
  const float value = devbuf_decode_small(devbuf_format_of(DEVBUF_F16), code);
  return (uint8_t)devbuf_encode_small(devbuf_format_of(DEVBUF_E4M3), value, true);
}

static __device__ bytes quantise_fragment(const halves &in) {
  const devbuf_grid pairs = {1, 1, 2, WIDTH / 4, 0};
  bytes out;
  for (int w = 0; w < pairs.w; w++)
    for (int c = 0; c < pairs.c; c++) {
      const half_pair pair = DEVBUF_FRAGMENT_ACCESS(half_pair, in, pairs, 0, 0, w, c);
      DEVBUF_FRAGMENT_ACCESS(byte_pair, out, pairs, 0, 0, w,
                             c) = {{to_e4m3(pair.at[0]), to_e4m3(pair.at[1])}};
    }
  return out;
}

/* A block takes one row of every item. */
static __global__ void quantise(devbuf_view to, devbuf_view from) {
  for (devbuf_iterator it = devbuf_iterator_at(&from, 0); devbuf_iterator_valid(it);
       it = devbuf_iterator_step(it, 1)) {
    const devbuf_view x = devbuf_iterator_item(it), y = devbuf_item(&to, it.index);
    for (int64_t column = WIDTH * threadIdx.x; column < x.layout.extent[1];
         column += WIDTH * THREADS) {
      const int64_t origin[DEVBUF_MAX_RANK] = {blockIdx.x, column};
      halves in;
      DEVBUF_FRAGMENT_LOAD(in, &x, 1, origin);
      const bytes out = quantise_fragment(in);
      DEVBUF_FRAGMENT_STORE(out, &y, 1, origin);
    }
  }
}

static void check(devbuf_status status) {
  if (status == DEVBUF_OK) return;
  fprintf(stderr, "%s\n", devbuf_error());
  exit(1);
}

static void check(hipError_t error) {
  if (error == hipSuccess) return;
  fprintf(stderr, "%s\n", hipGetErrorString(error));
  exit(1);
}

static devbuf_layout matrices(devbuf_type type, int64_t ld) {
  return devbuf_batch(devbuf_row_major(type, ROWS, COLUMNS, ld), DEVBUF_PACKED, ITEMS);
}

static devbuf_verdict test_quantise(devbuf_device *gpu, hipStream_t stream) {
  devbuf_rng rng = devbuf_seed(1);
  const int64_t lds[ITEMS] = {1003, 1008, 1024, 1005, 2000};
  devbuf_options scattered = {};
  scattered.fill = devbuf_normal(0, 200);
  scattered.rng = &rng;
  scattered.pointer_table = true;
  scattered.item_strides[1] = lds;

  devbuf_buffer *x, *y, *want;
  check(devbuf_alloc_with(gpu, matrices(DEVBUF_F16, COLUMNS), &scattered, &x));
  check(devbuf_alloc(gpu, matrices(DEVBUF_E4M3, 1008), &y));
  check(devbuf_alloc(gpu, matrices(DEVBUF_E4M3, COLUMNS), &want));

  quantise<<<ROWS, THREADS, 0, stream>>>(devbuf_view_of(y), devbuf_view_of(x));
  check(hipGetLastError());
  check(devbuf_copy_with(devbuf_view_of(want), devbuf_view_of(x), DEVBUF_SATURATE));

  devbuf_report report;
  char text[DEVBUF_REPORT_TEXT];
  check(devbuf_compare(devbuf_view_of(y), devbuf_view_of(want), devbuf_equal_bits(), &report));
  devbuf_report_text(&report, text, sizeof text);
  puts(text);
  devbuf_free(x);
  devbuf_free(y);
  devbuf_free(want);
  return report.verdict;
}

/* The argument names a GPU of the vendor that this was compiled for. */
int main(int argc, char **argv) {
  int count = 0;
  if (hipGetDeviceCount(&count) != hipSuccess || count == 0) return 77;
  devbuf_device *gpu;
  check(devbuf_open(argc > 1 ? argv[1] : "gpu", &gpu));
  check(hipSetDevice(devbuf_info(gpu)->index));

  hipStream_t stream;
  check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  check(devbuf_set_stream(gpu, stream));
  const devbuf_verdict verdict = test_quantise(gpu, stream);
  check(devbuf_close(gpu)); /* fails if the kernel wrote past the end of a row */
  check(hipStreamDestroy(stream));
  return verdict != DEVBUF_PASS;
}
