/* The reference product on the CPU: a tile at a time, from terms that are decoded once into cache.
 */
#include "cpu.h"

#include "element/gemm.h"

#include <string.h>

/* The sums of ROWS x COLUMNS elements stay in vector registers. */
enum { TILE = 64, ROWS = 4, COLUMNS = 8, TERMS_PER_THREAD = 1 << 19 };

enum { PITCH = TILE + 8 }; /* spreads the terms of a line over the sets of the cache */

typedef struct gemm_tile {
  int64_t item, first[2];
  int lines[2], padded[2];
  group_reader reader[2][TILE][2];
  _Alignas(64) double slabs[2][SLAB_ROWS][PITCH], sum[TILE][TILE], magnitude[TILE][TILE];
} gemm_tile;

ELEMENT void start_tile(const gemm_job *job, int64_t index, gemm_tile *t) {
  for (int side = 0; side < 2; side++) {
    const int64_t tiles = ceil_div(job->lines[side], TILE);
    t->first[side] = index % tiles * TILE;
    index /= tiles;
  }
  t->item = index;
  for (int side = 0; side < 2; side++) {
    t->lines[side] = (int)LESSER(job->lines[side] - t->first[side], TILE);
    t->padded[side] =
        (int)ceil_div(t->lines[side], side ? COLUMNS : ROWS) * (side ? COLUMNS : ROWS);
    for (int i = 0; i < t->padded[side]; i++)
      for (int odd = 0; odd < 2; odd++)
        t->reader[side][i][odd] = reader_of(job, side, t->item, t->first[side] + i, odd);
  }
  for (int i = 0; i < t->padded[0]; i++) {
    memset(t->sum[i], 0, t->padded[1] * sizeof(double));
    memset(t->magnitude[i], 0, t->padded[1] * sizeof(double));
  }
}

ELEMENT void read_slab(const gemm_job *job, int side, int64_t slab, gemm_tile *t) {
  for (int i = 0; i < t->padded[side]; i++)
    for (int odd = 0; odd < 2; odd++)
      read_group(job, side, &t->reader[side][i][odd], slab, &t->slabs[side][0][i], PITCH);
}

/* Adds the products of some rows of the slab, or of their magnitudes, to a patch of `to`. */
ELEMENT void add_patch(const double *a, const double *b, int count, bool magnitudes, double *to) {
  double sum[ROWS][COLUMNS];
  for (int i = 0; i < ROWS; i++) memcpy(sum[i], to + i * TILE, sizeof sum[i]);
  for (int k = 0; k < count; k++, a += PITCH, b += PITCH) {
#pragma GCC unroll 8
    for (int i = 0; i < ROWS; i++) {
#pragma omp simd
      for (int j = 0; j < COLUMNS; j++)
        sum[i][j] =
            magnitudes ? fma(fabs(a[i]), fabs(b[j]), sum[i][j]) : fma(a[i], b[j], sum[i][j]);
    }
  }
  for (int i = 0; i < ROWS; i++) memcpy(to + i * TILE, sum[i], sizeof sum[i]);
}

ELEMENT void add_slab(const gemm_job *job, gemm_tile *t) {
  for (int row = 0; row < t->padded[0]; row += ROWS) {
    for (int column = 0; column < t->padded[1]; column += COLUMNS) {
      const double *a = &t->slabs[0][0][row], *b = &t->slabs[1][0][column];
      add_patch(a, b, SLAB, false, &t->sum[row][column]);
      if (job->long_sum)
        add_patch(a + SLAB * PITCH, b + SLAB * PITCH, 2, false, &t->magnitude[row][column]);
      else
        add_patch(a, b, SLAB, true, &t->magnitude[row][column]);
    }
  }
}

ELEMENT bool is_whole(const gemm_tile *t, int side, int line) {
  return t->reader[side][line][0].whole && t->reader[side][line][1].whole;
}

ELEMENT void write_tile(const gemm_job *job, const gemm_tile *t) {
  for (int i = 0; i < t->lines[0]; i++) {
    const result_rows rows = result_rows_of(job, t->item, t->first[0] + i);
    for (int j = 0; j < t->lines[1]; j += 1 + job->paired) {
      gemm_sums sums = {{t->sum[i][j]}, t->magnitude[i][j], is_whole(t, 0, i) && is_whole(t, 1, j)};
      if (job->paired) {
        sums.part[1] = t->sum[i][j + 1];
        sums.magnitude += t->magnitude[i][j + 1];
      }
      write_result(job, &rows, (t->first[1] + j) >> job->paired, sums);
    }
  }
}

VECTORISED static void make_tiles(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const gemm_job *job = argument;
  gemm_tile t = {0};
  for (int64_t index = begin; index < end; index++) {
    start_tile(job, index, &t);
    for (int64_t slab = 0; slab * SLAB < job->terms; slab++) {
      read_slab(job, 0, slab, &t);
      read_slab(job, 1, slab, &t);
      add_slab(job, &t);
    }
    write_tile(job, &t);
  }
}

void cpu_gemm(const gemm_job *job) {
  const int64_t tiles = job->items * ceil_div(job->lines[0], TILE) * ceil_div(job->lines[1], TILE);
  const int64_t tile_terms = LESSER(job->lines[0], TILE) * LESSER(job->lines[1], TILE) *
                             (LESSER(job->terms, TERMS_PER_THREAD) + SLAB);
  in_parallel(tiles, ceil_div(TERMS_PER_THREAD, tile_terms), make_tiles, (void *)job);
}
