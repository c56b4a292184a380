/* The screen of a matrix product on the CPU. The values are one ordinary product of doubles, and
 * each of the other sums is one of floats, which take half the time.
 *
 * A thread takes a block of the result, and goes through its terms a panel at a time. One factor,
 * x, gives each multiplication a single number. The other, y, gives it a strip of lines. */
#include "base/status.h"
#include "cpu.h"
#include "element/reference/product.h"

#include <stdatomic.h>
#include <string.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

/* The lines of a block, of a strip, and the terms of a panel. A strip stays in the first cache. */
enum { BLOCK = 256, STRIP = 32, PANEL_TERMS = 128 };
enum { RUNS_AHEAD = 4 };
enum { PITCH = BLOCK + 16 }; /* spreads the rows of the sums over the sets of the cache */

/* The multiplications that make a thread worth starting. */
enum { PRODUCT_GRAIN = 1 << 20 };

/* In x the terms of a line lie together. In y, for each strip, the lines of a term do. */
typedef struct panel {
  WHOLE_VECTORS double value[BLOCK * PANEL_TERMS];
  float square[BLOCK * PANEL_TERMS], magnitude[BLOCK * PANEL_TERMS];
  float variance[BLOCK * PANEL_TERMS], drift[BLOCK * PANEL_TERMS];
  bool has_variance, has_drift;
  /* Of each line, over all its panels so far. */
  WHOLE_VECTORS double grain[BLOCK];
  lane_flag nonzeros[BLOCK];
} panel;

typedef struct block {
  int64_t item, first[2];
  int lines[2]; /* these two are for x and then y */
  int terms;    /* of the current panels */
  panel x, y;
  WHOLE_VECTORS double value[BLOCK * PITCH];
  float squares[BLOCK * PITCH], variance[BLOCK * PITCH], drift[BLOCK * PITCH];
} block;

typedef struct screening {
  const product_job *job;
  int side[2];       /* the factors that serve as x and y */
  int64_t height;    /* of a block, in lines of x */
  int64_t blocks[2]; /* of an item */
  atomic_bool lacks_memory;
} screening;

/* ---- Multiplying ---- */

/* The sums of 128 bytes of a few rows stay in registers. AVX-512 has room for eight rows. */
static int rows_in_registers(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return 8;
#endif
  return 2;
}

// NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type
#define DEFINE_MULTIPLY(real, multiply_add)                                                        \
  ELEMENT void multiply_rows_of_##real(real *to, const real *x, const real *y, int terms,          \
                                       int rows) {                                                 \
    enum { WIDTH = 128 / sizeof(real) };                                                           \
    real sum[8][WIDTH];                                                                            \
    EACH_LANE(i, rows)                                                                             \
      EACH_LANE(j, WIDTH) sum[i][j] = 0;                                                           \
    for (int k = 0; k < terms; k++, x++, y += STRIP) {                                             \
      _Pragma("GCC unroll 8") EACH_LANE(i, rows) {                                                 \
        _Pragma("omp simd") EACH_LANE(j, WIDTH) sum[i][j] =                                        \
            multiply_add(x[i * PANEL_TERMS], y[j], sum[i][j]);                                     \
      }                                                                                            \
    }                                                                                              \
    _Pragma("GCC unroll 8") EACH_LANE(i, rows) {                                                   \
      _Pragma("omp simd") EACH_LANE(j, WIDTH) to[i * PITCH + j] += sum[i][j];                      \
    }                                                                                              \
  }                                                                                                \
                                                                                                   \
  VECTORISED static void multiply_##real##s(const block *b, real *sums, const real *x,             \
                                            const real *y) {                                       \
    const int most = rows_in_registers();                                                          \
    for (int j = 0; j < b->lines[1]; j += 128 / sizeof(real))                                      \
      for (int i = 0, rows; i < b->lines[0]; i += rows) {                                          \
        real *to = sums + i * PITCH + j;                                                           \
        const real *from = x + i * PANEL_TERMS, *strip = y + place_in_y(j);                        \
        rows = b->lines[0] - i >= most ? most : LESSER(b->lines[0] - i, 2);                        \
        if (rows == 8)                                                                             \
          multiply_rows_of_##real(to, from, strip, b->terms, 8);                                   \
        else if (rows == 2)                                                                        \
          multiply_rows_of_##real(to, from, strip, b->terms, 2);                                   \
        else                                                                                       \
          multiply_rows_of_##real(to, from, strip, b->terms, 1);                                   \
      }                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

/* Of a line's first term. */
static int place_in_y(int line) {
  return line / STRIP * STRIP * PANEL_TERMS + line % STRIP;
}

DEFINE_MULTIPLY(double, fma)
DEFINE_MULTIPLY(float, fmaf)

/* Many x86 chips take a hundred times as long over a subnormal result. Flushing those only makes
 * the screen stricter. */
static void flush_subnormal_results(bool flushes) {
#ifdef __x86_64__
  _MM_SET_FLUSH_ZERO_MODE(flushes ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
#else
  (void)flushes;
#endif
}

static void multiply_panels(block *b) {
  const panel *x = &b->x, *y = &b->y;
  multiply_doubles(b, b->value, x->value, y->value);
  flush_subnormal_results(true);
  multiply_floats(b, b->squares, x->square, y->square);
  if (x->has_variance) multiply_floats(b, b->variance, x->variance, y->square);
  if (y->has_variance) multiply_floats(b, b->variance, x->square, y->variance);
  if (x->has_drift) multiply_floats(b, b->drift, x->drift, y->magnitude);
  if (y->has_drift) multiply_floats(b, b->drift, x->magnitude, y->drift);
  flush_subnormal_results(false);
}

/* ---- Loading ---- */

ELEMENT float normal_float(double size) {
  return size < (double)FLT_MIN ? 0 : (float)size;
}

/* For `n` lanes from `first` on. `step` is a constant where that matters. */
ELEMENT void put_lanes(const product_job *job, int side, panel *restrict p, int place, int step,
                       const estimates *restrict x, int first, int n) {
  const double *value = x->value + first, *deviation = x->deviation + first,
               *drift = x->drift + first;
  EACH_LANE(k, n) {
    p->value[place + k * step] = value[k];
    p->square[place + k * step] = normal_float(value[k] * value[k]);
  }
  if (has_errors(job, !side))
    EACH_LANE(k, n) p->magnitude[place + k * step] = normal_float(fabs(value[k]));
  if (!has_errors(job, side)) return;
  lane_flag has_variance = 0, has_drift = 0;
  EACH_LANE(k, n) {
    p->variance[place + k * step] = normal_float(deviation[k] * deviation[k]);
    p->drift[place + k * step] = normal_float(drift[k]);
    has_variance |= deviation[k] != 0;
    has_drift |= drift[k] != 0;
  }
  p->has_variance |= has_variance != 0;
  p->has_drift |= has_drift != 0;
}

ELEMENT void survey_line(panel *p, int line, const double *terms, int n) {
  double grain = p->grain[line];
  lane_flag nonzeros = p->nonzeros[line];
  REDUCING_LANES(omp simd reduction(min : grain) reduction(+ : nonzeros))
  EACH_LANE(k, n) {
    const double own = grain_of_value(terms[k]);
    grain = LESSER(grain, own), nonzeros += terms[k] != 0;
  }
  p->grain[line] = grain, p->nonzeros[line] = nonzeros;
}

ELEMENT void survey_term(panel *restrict p, const double *restrict of_lines, int n) {
  EACH_LANE(j, n) {
    const double own = grain_of_value(of_lines[j]);
    p->grain[j] = LESSER(p->grain[j], own), p->nonzeros[j] += of_lines[j] != 0;
  }
}

ELEMENT line_survey survey_of(const panel *p, int line) {
  return (line_survey){(uint32_t)p->nonzeros[line], fineness_of(p->grain[line])};
}

/* Lanes past the last line are never used, but must hold nothing that is slow to multiply. */
static void clear_last_strip(panel *y, int lines, int terms) {
  const int place = place_in_y(lines - lines % STRIP);
  float *const floats[] = {y->square, y->magnitude, y->variance, y->drift};
  memset(y->value + place, 0, (size_t)terms * STRIP * sizeof(double));
  for (int k = 0; k < 4; k++) memset(floats[k] + place, 0, (size_t)terms * STRIP * sizeof(float));
}

/* Runs are too short and too far apart for the processor to foresee them. */
ELEMENT void prefetch_run(const source *s, int64_t position, int n) {
  const int bits = s->format.bits;
  for (int plane = 0; plane < (s->plane ? 3 : 1); plane++) {
    const char *first = (const char *)s->data + (position + plane * s->plane) * bits / 8;
    for (int byte = 0; byte < n * bits / 8; byte += 64) __builtin_prefetch(first + byte);
  }
}

/* Reads a line at a time or a term at a time, whichever lies closer together. */
VECTORISED static void load_panel(const screening *s, block *b, bool is_y, int64_t first_term) {
  const product_job *job = s->job;
  const int side = s->side[is_y];
  const source *from = &job->factor[side];
  const int64_t start =
      start_of_factor(job, side, b->item, b->first[is_y]) + first_term * from->along;
  const bool by_terms = lies_across(job, side);
  const int runs = by_terms ? b->terms : b->lines[is_y], n = by_terms ? b->lines[is_y] : b->terms;
  panel *p = is_y ? &b->y : &b->x;
  p->has_variance = p->has_drift = false;
  const int64_t apart = by_terms ? from->along : from->across,
                step = by_terms ? from->across : from->along;
  for (int run = 0; run < runs; run++) {
    if (from->data && step == 1 && run + RUNS_AHEAD < runs)
      prefetch_run(from, start + (run + RUNS_AHEAD) * apart, n);
    lane_positions positions;
    estimates x;
    find_positions(&positions, start + run * apart, step, (lane_places){0, 0, 1, n}, n);
    load_lanes(from, &positions, &x, n);
    if (!job->only_values && by_terms) survey_term(p, x.value, n);
    if (!job->only_values && !by_terms) survey_line(p, run, x.value, n);
    if (is_y != by_terms) {
      put_lanes(job, side, p, is_y ? place_in_y(run) : run, is_y ? STRIP : PANEL_TERMS, &x, 0, n);
      continue;
    }
    for (int j = 0, most = is_y ? STRIP : n; j < n; j += most)
      put_lanes(job, side, p, is_y ? place_in_y(j) + run * STRIP : run * PANEL_TERMS, 1, &x, j,
                LESSER(n - j, most));
  }
}

/* ---- Blocks ---- */

static void clear_block(block *b) {
  EACH_LANE(i, b->lines[0]) b->x.grain[i] = UNBOUNDED, b->x.nonzeros[i] = 0;
  EACH_LANE(j, b->lines[1]) b->y.grain[j] = UNBOUNDED, b->y.nonzeros[j] = 0;
  const size_t width = (size_t)round_up(b->lines[1], STRIP);
  for (int place = 0; place < b->lines[0] * PITCH; place += PITCH) {
    memset(b->value + place, 0, width * sizeof(double));
    memset(b->squares + place, 0, width * sizeof(float));
    memset(b->variance + place, 0, width * sizeof(float));
    memset(b->drift + place, 0, width * sizeof(float));
  }
}

/* A smaller sum only makes the screen stricter. So the floats give up what their roundings may have
 * added, and the magnitudes are not summed at all: no sum of them is below the value, or below the
 * root of the squares. */
VECTORISED static void finish_block(const screening *s, const block *b) {
  const product_job job = *s->job; /* a copy, which no store can alias */
  const int64_t roundings = 2 * (PANEL_TERMS + job.lines.length / PANEL_TERMS);
  const float share = 1 / (1 + (float)roundings * FLT_EPSILON);
  int64_t step[2], corner = b->item * job.rows * job.columns;
  for (int k = 0; k < 2; k++) {
    step[k] = s->side[k] ? 1 : job.columns;
    corner += b->first[k] * step[k];
  }
  const int n = b->lines[1];
  for (int i = 0; i < b->lines[0]; i++) {
    const line_survey own = survey_of(&b->x, i);
    estimates x;
    EACH_LANE(j, n) {
      const int place = i * PITCH + j;
      const double value = b->value[place];
      const float size = fabsf((float)value) * share, squares = b->squares[place] * share;
      const rough_sums sums = {value, GREATER(size, sqrtf(squares)), squares,
                               b->variance[place] * share, b->drift[place] * share};
      set_lane(&x, j, screened_sum(&job, sums, own, survey_of(&b->y, j)));
    }
    const double *const made[] = {x.value, x.deviation, x.drift};
    for (int k = 0; k < (job.result.plane ? 3 : 1); k++) {
      double *to = job.result.data + k * job.result.plane + corner + i * step[0];
      if (step[1] == 1)
        memcpy(to, made[k], (size_t)n * sizeof *to);
      else
        EACH_LANE(j, n) to[j * step[1]] = made[k][j];
    }
  }
}

static void screen_block(const screening *s, int64_t index, block *b) {
  const int64_t length = s->job->lines.length;
  for (int k = 2; k--; index /= s->blocks[k]) {
    const int64_t most = k ? BLOCK : s->height;
    b->first[k] = index % s->blocks[k] * most;
    b->lines[k] = (int)LESSER(lines_of_factor(s->job, s->side[k]) - b->first[k], most);
  }
  b->item = index;
  clear_block(b);
  if (b->lines[1] % STRIP) clear_last_strip(&b->y, b->lines[1], (int)LESSER(length, PANEL_TERMS));
  for (int64_t done = 0; done < length; done += PANEL_TERMS) {
    b->terms = (int)LESSER(length - done, PANEL_TERMS);
    load_panel(s, b, false, done);
    load_panel(s, b, true, done);
    multiply_panels(b);
  }
  finish_block(s, b);
}

static void screen_range(void *argument, int64_t begin, int64_t end, int thread) {
  (void)thread;
  screening *s = argument;
  block *b = aligned_alloc(_Alignof(block), sizeof *b);
  if (!b) s->lacks_memory = true;
  for (int64_t index = begin; b && index < end; index++) screen_block(s, index, b);
  free(b);
}

/* ---- The job ---- */

devbuf_status cpu_screen_product(const product_job *job) {
  const int64_t items = job->lines.count, length = job->lines.length;
  /* Strips run along the rows of the result, unless those are too short to fill one. */
  const int y = job->columns >= LESSER(job->rows, STRIP);
  const int64_t down = lines_of_factor(job, !y), across = lines_of_factor(job, y);
  screening s = {job, {!y, y}, .blocks[1] = ceil_div(across, BLOCK)};
  /* Lower blocks load y more often, so they are only as low as gives every thread one. */
  const int64_t wanted = ceil_div(cpu_threads(), items * s.blocks[1]);
  s.height = round_up(ceil_div(down, GREATER(ceil_div(down, BLOCK), wanted)), 8);
  s.blocks[0] = ceil_div(down, s.height);
  const int64_t each = length * LESSER(down, s.height) * GREATER(LESSER(across, BLOCK), STRIP);
  in_parallel(items * s.blocks[0] * s.blocks[1], ceil_div(PRODUCT_GRAIN, each), screen_range, &s);
  return s.lacks_memory ? FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for a matrix product")
                        : DEVBUF_OK;
}
