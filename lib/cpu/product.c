/* The matrix products of references on the CPU, in full. Each term is formed before it is squared,
 * so that its factors may be of any size. */
#include "element/reference/product.h"
#include "cpu.h"

#include <string.h>

/* A block of the product has so many rows and columns. The sums of a strip of one line of it stay
 * in registers. */
enum { SIDE = 32, STRIP = 16, PANEL_TERMS = 64 };

/* Some terms of a block's lines. The errors are there only if the factor has any. */
typedef struct panel {
  int lines;
  bool has_errors;
  WHOLE_VECTORS double value[PANEL_TERMS][SIDE], deviation[PANEL_TERMS][SIDE],
      drift[PANEL_TERMS][SIDE];
} panel;

typedef struct strip_sums {
  WHOLE_VECTORS double value[STRIP], magnitude[STRIP], squares[STRIP];
  double variance[STRIP], drift[STRIP];
} strip_sums;

ELEMENT void put_line(double (*plane)[SIDE], int line, const double *x, int terms) {
  for (int k = 0; k < terms; k++) plane[k][line] = x[k];
}

/* Lines past the last, to the end of its strip, repeat it if `padded`. */
ELEMENT void load_panel(const source *s, int64_t start, lane_places at, bool padded, panel *p) {
  estimates x;
  for (int line = 0; line < (padded ? round_up(p->lines, STRIP) : p->lines); line++) {
    if (line < p->lines) {
      lane_positions positions;
      find_positions(&positions, start + line * s->across, s->along, at, at.count);
      load_lanes(s, &positions, &x, at.count);
    }
    put_line(p->value, line, x.value, at.count);
    if (!p->has_errors) continue;
    put_line(p->deviation, line, x.deviation, at.count);
    put_line(p->drift, line, x.drift, at.count);
  }
}

/* Multiplies line i of x by the strip of y's lines that begins at `first`. */
ELEMENT void add_terms(strip_sums *to, const panel *x, int i, const panel *y, int first,
                       int terms) {
  double value[STRIP], magnitude[STRIP], squares[STRIP];
  EACH_LANE(j, STRIP) value[j] = magnitude[j] = squares[j] = 0;
  for (int k = 0; k < terms; k++) {
    const double a = x->value[k][i], *b = &y->value[k][first];
    REDUCING_LANES(omp simd)
    EACH_LANE(j, STRIP) {
      const double term = a * b[j];
      value[j] += term;
      magnitude[j] += fabs(term);
      squares[j] = fma(term, term, squares[j]);
    }
  }
  EACH_LANE(j, STRIP) {
    to->value[j] += value[j];
    to->magnitude[j] += magnitude[j];
    to->squares[j] += squares[j];
  }
}

/* Likewise for the errors that x brings, or else y. */
ELEMENT void add_errors(strip_sums *to, const panel *x, int i, const panel *y, int first, int terms,
                        bool of_x) {
  double variance[STRIP], drift[STRIP];
  EACH_LANE(j, STRIP) variance[j] = to->variance[j], drift[j] = to->drift[j];
  for (int k = 0; k < terms; k++) {
    REDUCING_LANES(omp simd)
    EACH_LANE(j, STRIP) {
      const panel *p = of_x ? x : y;
      const int line = of_x ? i : first + j;
      term_sums s = {.variance = variance[j], .drift = drift[j]};
      add_errors_of_factor(&s, estimate_of(0, p->deviation[k][line], p->drift[k][line]),
                           of_x ? y->value[k][first + j] : x->value[k][i]);
      variance[j] = s.variance, drift[j] = s.drift;
    }
  }
  EACH_LANE(j, STRIP) to->variance[j] = variance[j], to->drift[j] = drift[j];
}

/* `first` holds the block's first row and column. Strips run along its longer side. */
VECTORISED static void multiply_block(const product_job *job, int64_t item, const int64_t *first) {
  panel panels[2];
  for (int side = 0; side < 2; side++) {
    panels[side].lines = (int)LESSER((side ? job->columns : job->rows) - first[side], SIDE);
    panels[side].has_errors = has_errors(job, side);
  }
  const int longer = panels[1].lines >= panels[0].lines;
  const panel *x = &panels[!longer], *y = &panels[longer];
  strip_sums sums[SIDE][SIDE / STRIP];
  memset(sums, 0, (size_t)x->lines * sizeof *sums);

  for (int64_t done = 0; done < job->lines.length; done += PANEL_TERMS) {
    const lane_places at = {0, done, 1, (int)LESSER(job->lines.length - done, PANEL_TERMS)};
    for (int side = 0; side < 2; side++)
      load_panel(&job->factor[side], start_of_factor(job, side, item, first[side]), at,
                 side == longer, &panels[side]);
    for (int j = 0; j < y->lines; j += STRIP)
      for (int i = 0; i < x->lines; i++) {
        add_terms(&sums[i][j / STRIP], x, i, y, j, at.count);
        if (x->has_errors) add_errors(&sums[i][j / STRIP], x, i, y, j, at.count, true);
        if (y->has_errors) add_errors(&sums[i][j / STRIP], x, i, y, j, at.count, false);
      }
  }

  for (int row = 0; row < panels[0].lines; row++)
    for (int column = 0; column < panels[1].lines; column++) {
      const int across = longer ? column : row, j = across % STRIP;
      const strip_sums *s = &sums[longer ? row : column][across / STRIP];
      const int64_t line = item * job->rows + first[0] + row, own = first[1] + column;
      const int64_t other = item * job->columns + own, element = line * job->columns + own;
      const term_sums fine = {s->value[j], s->magnitude[j], s->squares[j], s->variance[j],
                              s->drift[j]};
      finish_product(job, element, fine, &job->profiles[0][line], &job->profiles[1][other]);
    }
}

static void product_range(void *argument, int64_t begin, int64_t end, int share) {
  (void)share;
  const product_job *job = argument;
  const int64_t down = ceil_div(job->rows, SIDE);
  const int64_t across = ceil_div(job->columns, SIDE);
  for (int64_t n = begin; n < end; n++)
    multiply_block(job, n / across / down,
                   (int64_t[]){n / across % down * SIDE, n % across * SIDE});
}

devbuf_status cpu_product(const product_job *job) {
  if (is_screen(job)) return cpu_screen_product(job);
  const int64_t blocks = ceil_div(job->rows, SIDE) * ceil_div(job->columns, SIDE);
  const int64_t each = job->lines.length * job->rows * job->columns / blocks;
  in_parallel(job->lines.count * blocks, ceil_div(1 << 17, GREATER(each, 1)), product_range,
              (void *)job);
  return DEVBUF_OK;
}
