/* One source for hipcc, nvcc and the host's compiler. */
#include "launch.hpp"

#include "kernels.h"

#include <devbuf/codec.h>

enum { TILE = 16 };

DEVICE_FUNCTION float widen(uint16_t half) {
  return devbuf_decode_small(devbuf_format_of(DEVBUF_F16), half);
}

DEVICE_FUNCTION uint16_t narrow(float value) {
  return devbuf_encode_small(devbuf_format_of(DEVBUF_F16), value, false);
}

/* A load that the compiler must keep, although its value may be dropped. */
DEVICE_FUNCTION float load(const float *address) {
  return *static_cast<const volatile float *>(address);
}

bool launch_on(int device_index) {
  return use_device(device_index);
}

void *side_stream(void) {
  static void *const stream = create_side_stream();
  return stream;
}

KERNEL void flip(uint8_t *address, int64_t bytes, uint8_t mask) {
  if (thread_index() < bytes) address[thread_index()] ^= mask;
}

void launch_flip(void *address, int64_t bytes, uint8_t mask) {
  launch(flip, static_cast<int>(bytes), static_cast<uint8_t *>(address), bytes, mask);
}

KERNEL void copy_bytes(uint8_t *to, const uint8_t *from, int64_t bytes) {
  if (thread_index() < bytes) to[thread_index()] = from[thread_index()];
}

void launch_bytes(void *to, const void *from, int64_t bytes) {
  launch(copy_bytes, static_cast<int>(bytes), static_cast<uint8_t *>(to),
         static_cast<const uint8_t *>(from), bytes);
}

DEVICE_FUNCTION float dot(bug fault, const gemm_arguments &g, int item, int row, int column) {
  const uint16_t *a = (fault == OPERANDS_SWAPPED ? g.b : g.a) + item * g.stride;
  const uint16_t *b = (fault == OPERANDS_SWAPPED ? g.a : g.b);
  if (fault != STRIDE_OF_B_IGNORED) b += item * g.stride;
  const int lda = fault == M_FOR_INPUT_LD ? g.n : g.ld;
  const int terms = fault == LAST_TERM_DROPPED    ? g.n - 1
                    : fault == PADDING_TIMES_ZERO ? (g.n + 7) / 8 * 8
                                                  : g.n;
  float sum = 0;
  for (int k = 0; k < terms; k++) {
    sum += (k < g.n ? widen(a[k * lda + row]) : 0) * widen(b[column * g.ld + k]);
    if (fault == HALF_ACCUMULATOR) sum = widen(narrow(sum));
  }
  return sum;
}

/* A block computes one tile of one item. */
KERNEL void gemm(bug fault, gemm_arguments g, int tiles) {
  const int lane = thread_index() % BLOCK, tile = thread_index() / BLOCK;
  const int item = tile / (tiles * tiles), top = tile % tiles * TILE;
  const int left = tile / tiles % tiles * TILE;
  const int row = top + lane % TILE, column = left + lane / TILE;
  if (row >= g.n && fault != ROWS_UNCHECKED) return;
  if (column >= g.n && fault != COLUMNS_UNCHECKED) return;

  float sum = fault == TILE_TRANSPOSED && top == TILE && left == 2 * TILE
                  ? dot(fault, g, item, top + lane / TILE, left + lane % TILE)
                  : dot(fault, g, item, row, column);
  uint16_t *c = g.c + item * g.stride + column * (fault == M_FOR_OUTPUT_LD ? g.n : g.ld) + row;
  if (g.beta != 0 || fault == OUTPUT_READ_AT_BETA_0) sum += g.beta * widen(*c);
  *c = narrow(sum);
}

void launch_gemm(bug fault, gemm_arguments g) {
  const int tiles = fault == RAGGED_TILE_DROPPED ? g.n / TILE : (g.n + TILE - 1) / TILE;
  const int items = fault == ONLY_ITEM_0 ? 1 : g.batch;
  if (fault != NOT_LAUNCHED) launch(gemm, items * tiles * tiles * BLOCK, fault, g, tiles);
}

DEVICE_FUNCTION bool is_past(bug fault, int i, int n) {
  return fault == ONE_TOO_FAR ? i > n : i >= n;
}

KERNEL void axpy(bug fault, int n, float alpha, const float *x, int increment, float *y) {
  const int i = thread_index();
  if (is_past(fault, i, n)) return;
  if (fault == SIGN_OF_INCREMENT_IGNORED && increment < 0) increment = -increment;
  y[i] += alpha * x[(increment < 0 ? i - (n - 1) : i) * increment];
}

void launch_axpy(bug fault, int n, float alpha, const float *x, int increment, float *y) {
  launch(axpy, n, fault, n, alpha, x, increment, y);
}

KERNEL void scale(bug fault, int n, float alpha, const float *x, float *y) {
  const int first = thread_index() * 4;
  if (fault == TAIL_DROPPED ? first + 4 > n : first >= n) return;
  for (int i = first; i < first + 4; i++)
    if (fault == TAIL_ROUNDED_UP || !is_past(fault, i, n)) y[i] = alpha * x[i];
}

void launch_scale(bug fault, int n, float alpha, const float *x, float *y) {
  launch(scale, (n + 3) / 4, fault, n, alpha, x, y);
}

KERNEL void copy(bug fault, int idle_loads, int n, const float *x, float *y) {
  const int i = thread_index() - (fault == ONE_TOO_EARLY);
  if (is_past(fault, i, n)) return;
  for (int k = 0; k < idle_loads; k++) load(x);
  if (fault == PREFETCH_PAST_END) load(&x[i + 1]);
  y[i] = x[i];
}

void launch_copy(bug fault, int n, const float *x, float *y) {
  launch_copy_on(nullptr, false, fault, n, x, y);
}

void launch_copy_on(void *stream, bool late, bug fault, int n, const float *x, float *y) {
  launch_in(stream, copy, n, fault, late ? 200000 : 0, n, x, y);
}

KERNEL void difference(bug fault, int n, const float *x, float *y) {
  const int i = thread_index();
  if (i >= n) return;
  const float before = i > 0 || fault == HALO_BEFORE_START ? load(&x[i - 1]) : 0;
  y[i] = i > 0 ? x[i] - before : x[i];
}

void launch_difference(bug fault, int n, const float *x, float *y) {
  launch(difference, n, fault, n, x, y);
}

/* A thread computes one row. */
KERNEL void softmax(bug fault, int rows, int columns, const float *x, float *y) {
  if (thread_index() >= rows) return;
  x += thread_index() * columns;
  y += thread_index() * columns;
  float *powers = fault == INPUT_AS_SCRATCH ? const_cast<float *>(x) : y;
  float largest = x[0], sum = 0;
  for (int j = 0; j < columns; j++) largest = fmaxf(largest, x[j]);
  if (fault == MAXIMUM_NOT_SUBTRACTED) largest = 0;
  for (int j = 0; j < columns; j++) sum += powers[j] = expf(x[j] - largest);
  for (int j = 0; j < columns; j++) y[j] = powers[j] / sum;
}

void launch_softmax(bug fault, int rows, int columns, const float *x, float *y) {
  launch(softmax, rows, fault, rows, columns, x, y);
}

KERNEL void set_row(bug fault, int columns, int64_t ld, uint16_t *y) {
  if (thread_index() >= columns) return;
  const uint64_t bytes = thread_index() * ld * sizeof *y;
  y[(fault == OFFSET_WRAPS ? static_cast<uint32_t>(bytes) : bytes) / sizeof *y] = narrow(1);
}

void launch_set_row(bug fault, int columns, int64_t ld, uint16_t *y) {
  launch(set_row, columns, fault, columns, ld, y);
}

KERNEL void quantize(bug fault, int n, const float *x, uint8_t *y) {
  const int i = thread_index();
  const devbuf_type type = fault == WRONG_FP8_DIALECT ? DEVBUF_E4M3FNUZ : DEVBUF_E4M3;
  if (i < n) y[i] = devbuf_encode_small(devbuf_format_of(type), x[i], fault != NOT_SATURATED);
}

void launch_quantize(bug fault, int n, const float *x, uint8_t *y) {
  launch(quantize, n, fault, n, x, y);
}

/* A thread writes one byte. */
KERNEL void pack(bug fault, int n, const int8_t *x, uint8_t *y) {
  const int i = 2 * thread_index();
  if (is_past(fault, thread_index(), (n + 1) / 2)) return;
  y[i / 2] = (i < n ? x[i] & 15 : 0) | (i + 1 < n ? x[i + 1] & 15 : 0) << 4;
}

void launch_pack(bug fault, int n, const int8_t *x, uint8_t *y) {
  launch(pack, (n + 1) / 2, fault, n, x, y);
}

KERNEL void unpack(bug fault, int n, const uint8_t *x, int8_t *y) {
  const int i = thread_index();
  if (i >= n) return;
  const int nibble = x[i / 2] >> 4 * ((i + (fault == NIBBLES_SWAPPED)) % 2) & 15;
  y[i] = fault == SIGN_NOT_EXTENDED ? nibble : (nibble ^ 8) - 8;
}

void launch_unpack(bug fault, int n, const uint8_t *x, int8_t *y) {
  launch(unpack, n, fault, n, x, y);
}
