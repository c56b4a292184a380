/* A whole pattern: the base, then the modifiers, then the matrix structure. */
#ifndef ELEMENT_FILL_PATTERN_H
#define ELEMENT_FILL_PATTERN_H

#include "element/space.h"
#include "sample.h"

enum { SPRINKLE_NAN, SPRINKLE_INFINITY, SPRINKLE_SUBNORMAL, SPRINKLE_ZERO, SPRINKLES };

/* A devbuf_pattern, checked and worked out for one tensor. Probabilities are out of 2^32. */
typedef struct recipe {
  struct sampler sampler;
  double a, b;
  double quantum, low, high; /* quantised values stay within [low, high] */
  double nonzero;            /* the magnitude that replaces a zero, or 0 */
  uint64_t nonzero_codes[2]; /* with a minus and a plus; twice the same if only one is in range */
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

/* The angle within +-pi/2 that has the sine of i, an integer of any size. With `quarter_turns` = 1
 * it has the cosine. */
ELEMENT double angle_of_index(uint64_t i, uint64_t quarter_turns) {
  /* 2^128 / (2 pi), so that the product is the angle as a fraction of a turn. */
  const uint64_t turn = i * UINT64_C(0x28BE60DB9391054A) +
                        multiply_high(i, UINT64_C(0x7F09D5F47D4D3770)) + (quarter_turns << 62);
  const bool far_side = (turn + (UINT64_C(1) << 62)) >> 63;
  return (double)(int64_t)(far_side ? (UINT64_C(1) << 63) - turn : turn) * 0x1.921fb54442d18p-62;
}

/* x / d to the last bit for a small whole d, and much quicker if that is a constant. The inner fma
 * is the exact remainder. */
ELEMENT double divided(double x, double d) {
  const double reciprocal = 1 / d, quotient = x * reciprocal;
  return fma(fma(-quotient, d, x), reciprocal, quotient);
}

/* A term at a time for all lanes, since each term waits for the one before. */
ELEMENT void sine_of_angles(double *x, int n) {
  double sum[WIDE_LANES];
  EACH_LANE(j, n) sum[j] = 1;
  UNROLL
  for (int k = 22; k; k -= 2)
    EACH_LANE(j, n) sum[j] = 1 - divided(sum[j] * (x[j] * x[j]), k * (k + 1));
  EACH_LANE(j, n) x[j] = LESSER(1.0, GREATER(-1.0, x[j] * sum[j]));
}

/* Where some scalars lie in the whole tensor, and which index gives each its value. */
typedef struct pattern_places {
  int64_t index[WIDE_LANES], row[WIDE_LANES], column[WIDE_LANES];
} pattern_places;

ELEMENT void compute_bases(const recipe *r, const pattern_places *at, uint64_t *codes, int n) {
  const devbuf_format f = r->sampler.format;
  const devbuf_base base = r->sampler.base;
  const int imaginary = f.parts - 1;
  double values[WIDE_LANES];
  if (base == DEVBUF_BASE_SEQUENCE) {
    EACH_LANE(j, n) values[j] = fma((double)(at->index[j] >> imaginary), r->b, r->a);
  } else if (base == DEVBUF_BASE_DIAGONAL) {
    EACH_LANE(j, n) values[j] = at->row[j] == at->column[j] ? r->a : r->b;
  } else {
    EACH_LANE(j, n)
      values[j] = angle_of_index((uint64_t)at->index[j] >> imaginary, base == DEVBUF_BASE_COSINE);
    sine_of_angles(values, n);
  }
  if (f.scalar == DEVBUF_F32)
    EACH_LANE(j, n) codes[j] = devbuf_encode(devbuf_format_of(DEVBUF_F32), values[j], false);
  else if (f.scalar == DEVBUF_F16)
    EACH_LANE(j, n) codes[j] = devbuf_encode(devbuf_format_of(DEVBUF_F16), values[j], false);
  else
    EACH_LANE(j, n) codes[j] = devbuf_encode(f, values[j], false);
  if (imaginary)
    EACH_LANE(j, n) codes[j] = at->index[j] & 1 ? 0 : codes[j];
}

ELEMENT uint64_t negated(devbuf_format f, uint64_t code) {
  if (!devbuf_is_float(f)) return code == f.sign ? f.largest : (0 - code) & low_bits(f.bits);
  const bool keeps = f.kind == DEVBUF_KIND_FNUZ ? !(code & ~f.sign) : devbuf_is_marked(f, code);
  return keeps ? code : code ^ f.sign;
}

/* For dice that have chosen some sprinkle. */
ELEMENT uint64_t sprinkled(const recipe *r, philox_block dice) {
  const devbuf_format f = r->sampler.format;
  const uint64_t sign = dice.word[1] & 1 ? f.sign : 0;
  const uint64_t fraction = (uint64_t)dice.word[2] << 32 | dice.word[1];
  if (dice.word[0] < r->sprinkle[SPRINKLE_NAN]) return f.nan;
  if (dice.word[0] < r->sprinkle[SPRINKLE_INFINITY])
    return sign | (f.largest + (UINT64_C(1) << f.unused));
  if (dice.word[0] < r->sprinkle[SPRINKLE_SUBNORMAL])
    return sign | (1 + multiply_high(fraction, low_bits(f.mantissa))) << f.unused;
  return sign;
}

ELEMENT random_stream dice_stream(const recipe *r) {
  const random_stream stream = {r->sampler.stream.key, r->sampler.stream.subsequence + 1};
  return stream;
}

ELEMENT philox_block dice_at(const recipe *r, int64_t index) {
  return philox_at(dice_stream(r), (uint64_t)index);
}

ELEMENT uint64_t quantised(const recipe *r, uint64_t code) {
  const double value = devbuf_decode(r->sampler.format, code);
  if (!(fabs(value) < r->quantum * 0x1p52)) return code;
  const double rounded = rint(value / r->quantum) * r->quantum + 0.0;
  return devbuf_encode(r->sampler.format, LESSER(r->high, GREATER(r->low, rounded)), true);
}

ELEMENT void replace_zeros(const recipe *r, const int64_t *index, uint64_t *codes, int n) {
  const devbuf_format f = r->sampler.format;
  if (r->nonzero == 0 || f.scalar == DEVBUF_UE8M0) return;
  const uint64_t sign = devbuf_is_float(f) && f.kind != DEVBUF_KIND_FNUZ ? f.sign : 0;
  const uint64_t magnitude = ~(sign | ((UINT64_C(1) << f.unused) - 1));
  EACH_LANE(j, n)
    if (!(codes[j] & magnitude))
      codes[j] = dice_at(r, index[j]).word[1] & 2 ? r->nonzero_codes[1] : r->nonzero_codes[0];
}

/* `ready` is NULL, or has the dice of lanes whose indices run on from that of a real part. */
ELEMENT void roll_dice(const recipe *r, const int64_t *index, const philox_block *ready,
                       uint64_t *codes, int n) {
  const int real_part = -r->sampler.format.parts;
  if (r->sparsity) /* an imaginary part shares the real part's fate */
    EACH_LANE(j, n) {
      const philox_block dice = ready ? ready[j & real_part] : dice_at(r, index[j] & real_part);
      codes[j] &= 0 - (uint64_t)(dice.word[3] >= r->sparsity); /* a branch could not be foretold */
    }
  if (r->sprinkle[SPRINKLES - 1])
    EACH_LANE(j, n) {
      const philox_block dice = ready ? ready[j] : dice_at(r, index[j]);
      if (dice.word[0] < r->sprinkle[SPRINKLES - 1]) codes[j] = sprinkled(r, dice);
    }
}

ELEMENT void modify_lanes(const recipe *r, const pattern_places *at, uint64_t *codes, int n) {
  const devbuf_format f = r->sampler.format;
  if (r->quantum != (double)r->sampler.quantum)
    EACH_LANE(j, n) codes[j] = quantised(r, codes[j]);
  replace_zeros(r, at->index, codes, n);
  if (r->alternate)
    EACH_LANE(j, n) codes[j] = (at->row[j] + at->column[j]) & 1 ? negated(f, codes[j]) : codes[j];
  roll_dice(r, at->index, NULL, codes, n);
}

ELEMENT uint64_t diagonal_code(const recipe *r, uint64_t code, bool imaginary) {
  const devbuf_format f = r->sampler.format;
  if (r->unit_diagonal)
    return !r->write_implied ? f.poison : imaginary ? 0 : devbuf_encode(f, 1, true);
  if (imaginary) return r->symmetry == DEVBUF_HERMITIAN ? 0 : code;
  if (r->diagonal_base == 0) return code;
  return devbuf_encode(f, fma(fabs(devbuf_decode(f, code)), r->diagonal_factor, r->diagonal_base),
                       true);
}

ELEMENT void structure_lanes(const recipe *r, const pattern_places *at, uint64_t *codes, int n) {
  const devbuf_format f = r->sampler.format;
  const bool conjugates = r->symmetry == DEVBUF_HERMITIAN && f.parts > 1;
  if (r->shrink != 0)
    EACH_LANE(j, n) codes[j] = devbuf_encode(f, devbuf_decode(f, codes[j]) * r->shrink, false);
  if (conjugates)
    EACH_LANE(j, n)
      if (at->row[j] > at->column[j] && at->index[j] & 1) codes[j] = negated(f, codes[j]);
  EACH_LANE(j, n)
    if (at->row[j] == at->column[j])
      codes[j] = diagonal_code(r, codes[j], at->index[j] & (f.parts - 1));
  if (!r->referenced.limited) return;
  const devbuf_band written = r->write_implied ? r->nonzeros : r->referenced;
  const uint64_t outside = r->write_implied ? 0 : f.poison;
  EACH_LANE(j, n)
    codes[j] = devbuf_in_band(written, at->row[j], at->column[j]) ? codes[j] : outside;
}

/* From indices to codes, in place, for at most WIDE_LANES. */
ELEMENT void pattern_lanes(const recipe *r, uint64_t *lanes, int n) {
  const sampler *s = &r->sampler;
  const int parts = s->format.parts;
  pattern_places at;
  EACH_LANE(j, n) at.index[j] = (int64_t)lanes[j], at.row[j] = at.column[j] = 0;
  if (r->placed)
    EACH_LANE(j, n) {
      int64_t rest = at.index[j] >> (parts - 1);
      at.column[j] = divide(&rest, r->columns);
      at.row[j] = rest < r->rows.value ? rest : divide(&rest, r->rows);
    }
  if (r->symmetry != DEVBUF_GENERAL) /* the lower triangle takes the upper one's values */
    EACH_LANE(j, n)
      at.index[j] += LESSER(at.column[j] - at.row[j], 0) * ((r->columns.value - 1) * parts);

  if (is_sampled(s))
    sample_at(s, at.index, lanes, n);
  else
    compute_bases(r, &at, lanes, n);
  modify_lanes(r, &at, lanes, n);
  if (r->placed) structure_lanes(r, &at, lanes, n);
}

ELEMENT void fill_point(const recipe *r, const points *s, int64_t n) {
  const point at = point_of(s, n);
  if (!at.place[0].base) return;
  uint64_t lane = (uint64_t)at.index;
  pattern_lanes(r, &lane, 1);
  store_point(s, &at, lane);
}

#endif
