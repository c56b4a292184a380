/* A whole pattern at one index: the base, then the modifiers, then the matrix structure. */
#ifndef ELEMENT_PATTERN_H
#define ELEMENT_PATTERN_H

#include "sample.h"
#include "space.h"

enum { SPRINKLE_NAN, SPRINKLE_INFINITY, SPRINKLE_SUBNORMAL, SPRINKLE_ZERO, SPRINKLES };

/* A devbuf_pattern, checked and worked out for one tensor. Probabilities are out of 2^32. */
typedef struct recipe {
  struct sampler sampler;
  double a, b;
  double quantum, low, high; /* quantised values stay within [low, high] */
  double nonzero;            /* the magnitude that replaces a zero, or 0 */
  bool alternate;
  uint64_t sparsity, sprinkle[SPRINKLES]; /* the sprinkles are cumulative */

  devbuf_symmetry symmetry;
  bool placed; /* a scalar's row and column matter */
  divisor rows, columns;
  devbuf_band nonzeros, referenced; /* of the logical matrix, and of it what BLAS reads */
  bool unit_diagonal, write_implied;
  double diagonal_base, diagonal_factor; /* a dominant diagonal is base + factor * |x| */
  double shrink;                         /* scales the rest, under a dominant unit diagonal */
} recipe;

/* sin(i) for an integer of any size; `quarter_turns` = 1 gives the cosine. */
ELEMENT double sine_of_index(uint64_t i, uint64_t quarter_turns) {
  /* 2^128 / (2 pi), so that the product is the angle as a fraction of a turn. */
  const uint64_t turn = i * UINT64_C(0x28BE60DB9391054A) +
                        multiply_high(i, UINT64_C(0x7F09D5F47D4D3770)) + (quarter_turns << 62);
  const bool far_side = (turn + (UINT64_C(1) << 62)) >> 63;
  const double x =
      (double)(int64_t)(far_side ? (UINT64_C(1) << 63) - turn : turn) * 0x1.921fb54442d18p-62;
  double sum = 1;
  for (int k = 22; k; k -= 2) sum = 1 - sum * (x * x) / (k * (k + 1));
  return LESSER(1.0, GREATER(-1.0, x * sum));
}

ELEMENT uint64_t base_code(const recipe *r, int64_t index, bool on_diagonal) {
  const sampler *s = &r->sampler;
  const int part = (int)index & (s->format.parts - 1);
  const int64_t i = index >> (s->format.parts - 1);
  if (s->draw_bits) return sample_draw(s, draw_at(s, s->draw_bits, index));
  if (s->base <= DEVBUF_BASE_BITS) return part ? s->code[1] : s->code[0];
  if (part) return 0;
  const double value = s->base == DEVBUF_BASE_SEQUENCE ? fma((double)i, r->b, r->a)
                       : s->base == DEVBUF_BASE_DIAGONAL
                           ? (on_diagonal ? r->a : r->b)
                           : sine_of_index((uint64_t)i, s->base == DEVBUF_BASE_COSINE);
  return devbuf_encode(s->format, value, false);
}

ELEMENT uint64_t negated(devbuf_format f, uint64_t code) {
  if (!devbuf_is_float(f)) return code == f.sign ? f.largest : (0 - code) & low_bits(f.bits);
  const bool keeps = f.kind == DEVBUF_KIND_FNUZ ? !(code & ~f.sign) : devbuf_is_marked(f, code);
  return keeps ? code : code ^ f.sign;
}

ELEMENT uint64_t sprinkled(const recipe *r, random_block dice, uint64_t code) {
  const devbuf_format f = r->sampler.format;
  const uint64_t sign = dice.word[1] & 1 ? f.sign : 0;
  const uint64_t fraction = (uint64_t)dice.word[2] << 32 | dice.word[1];
  if (dice.word[0] < r->sprinkle[SPRINKLE_NAN]) return f.nan;
  if (dice.word[0] < r->sprinkle[SPRINKLE_INFINITY])
    return sign | (f.largest + (UINT64_C(1) << f.unused));
  if (dice.word[0] < r->sprinkle[SPRINKLE_SUBNORMAL])
    return sign | (1 + multiply_high(fraction, low_bits(f.mantissa))) << f.unused;
  return dice.word[0] < r->sprinkle[SPRINKLE_ZERO] ? sign : code;
}

ELEMENT uint64_t modified_code(const recipe *r, int64_t index, int64_t row, int64_t column) {
  const devbuf_format f = r->sampler.format;
  const random_stream stream = {r->sampler.stream.key, r->sampler.stream.subsequence + 1};
  uint64_t code = base_code(r, index, row == column);
  const double value = r->quantum != 0 ? devbuf_decode(f, code) : 0;
  if (fabs(value) < r->quantum * 0x1p52) {
    const double rounded = rint(value / r->quantum) * r->quantum + 0.0;
    code = devbuf_encode(f, LESSER(r->high, GREATER(r->low, rounded)), true);
  }
  random_block dice = {{0}};
  const bool replace = r->nonzero != 0 && devbuf_decode(f, code) == 0;
  if (replace || r->sparsity || r->sprinkle[SPRINKLE_ZERO])
    dice = philox_block(stream, (uint64_t)index);
  if (replace) {
    const bool up = r->low > -r->nonzero || (r->high >= r->nonzero && dice.word[1] & 2);
    code = devbuf_encode(f, up ? r->nonzero : -r->nonzero, true);
  }
  if (r->alternate && (row + column) & 1) code = negated(f, code);
  if (r->sparsity) {
    const bool imaginary = index & (f.parts - 1); /* shares the real part's fate */
    if ((imaginary ? philox_block(stream, (uint64_t)index - 1) : dice).word[3] < r->sparsity)
      code = 0;
  }
  return sprinkled(r, dice, code);
}

ELEMENT uint64_t pattern_code(const recipe *r, int64_t index) {
  const devbuf_format f = r->sampler.format;
  int64_t rest = index >> (f.parts - 1);
  const int64_t column = r->placed ? divide(&rest, r->columns) : 0,
                row = r->placed ? divide(&rest, r->rows) : 0;
  const bool imaginary = index & (f.parts - 1), diagonal = row == column;
  const bool unit = diagonal && r->unit_diagonal;
  if (!r->write_implied && (unit || !devbuf_in_band(r->referenced, row, column))) return f.poison;
  if (unit && !imaginary) return devbuf_encode(f, 1, true);
  if (unit || !devbuf_in_band(r->nonzeros, row, column)) return 0;
  if (diagonal && imaginary && r->symmetry == DEVBUF_HERMITIAN) return 0;

  /* The lower triangle of a symmetric matrix takes the upper one's values. */
  const bool mirrored = r->symmetry != DEVBUF_GENERAL && row > column;
  const int64_t shift = mirrored ? (column - row) * (r->columns.value - 1) * f.parts : 0;
  uint64_t code = modified_code(r, index + shift, row, column);
  if (diagonal && !imaginary && r->diagonal_base != 0)
    code = devbuf_encode(f, fma(fabs(devbuf_decode(f, code)), r->diagonal_factor, r->diagonal_base),
                         true);
  if (r->shrink != 0) code = devbuf_encode(f, devbuf_decode(f, code) * r->shrink, false);
  return mirrored && imaginary && r->symmetry == DEVBUF_HERMITIAN ? negated(f, code) : code;
}

ELEMENT void fill_site(const recipe *r, const sites *s, int64_t n) {
  const site at = site_of(s, n);
  if (at.place[0].base) store_site(s, &at, pattern_code(r, at.index));
}

#endif
