#include "exact.h"

#include <assert.h>
#include <float.h>
#include <math.h>

static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every 64-bit integer");

#define F64 true, INFINITY_AND_NAN, DBL_MAX, 11, 52, 1023
#define F32 true, INFINITY_AND_NAN, FLT_MAX, 8, 23, 127
#define TF32 true, INFINITY_AND_NAN, 0x1.FFCp127, 8, 10, 127
#define BF16 true, INFINITY_AND_NAN, 0x1.FEp127, 8, 7, 127
#define F16 true, INFINITY_AND_NAN, 65504, 5, 10, 15

static const exact_format formats[DEVBUF_TYPE_END] = {
    [DEVBUF_F64] = {64, 1, F64},
    [DEVBUF_F32] = {32, 1, F32},
    [DEVBUF_TF32] = {32, 1, TF32},
    [DEVBUF_BF16] = {16, 1, BF16},
    [DEVBUF_F16] = {16, 1, F16},
    [DEVBUF_E5M2] = {8, 1, true, INFINITY_AND_NAN, 57344, 5, 2, 15},
    [DEVBUF_E4M3] = {8, 1, true, NAN_AT_TOP, 448, 4, 3, 7},
    [DEVBUF_E5M2FNUZ] = {8, 1, true, NAN_FOR_MINUS_ZERO, 57344, 5, 2, 16},
    [DEVBUF_E4M3FNUZ] = {8, 1, true, NAN_FOR_MINUS_ZERO, 240, 4, 3, 8},
    [DEVBUF_UE4M3] = {8, 1, false, NAN_AT_TOP, 448, 4, 3, 7},
    [DEVBUF_UE8M0] = {8, 1, false, NAN_AT_TOP, 0x1p127, 8, 0, 127},
    [DEVBUF_E3M2] = {6, 1, true, NO_SPECIALS, 28, 3, 2, 3},
    [DEVBUF_E2M3] = {6, 1, true, NO_SPECIALS, 7.5, 2, 3, 1},
    [DEVBUF_E2M1] = {4, 1, true, NO_SPECIALS, 6, 2, 1, 1},
    [DEVBUF_S2] = {2, 1, true, INTEGER, 1},
    [DEVBUF_S4] = {4, 1, true, INTEGER, 7},
    [DEVBUF_S8] = {8, 1, true, INTEGER, INT8_MAX},
    [DEVBUF_S16] = {16, 1, true, INTEGER, INT16_MAX},
    [DEVBUF_S32] = {32, 1, true, INTEGER, INT32_MAX},
    [DEVBUF_S64] = {64, 1, true, INTEGER, INT64_MAX},
    [DEVBUF_U2] = {2, 1, false, INTEGER, 3},
    [DEVBUF_U4] = {4, 1, false, INTEGER, 15},
    [DEVBUF_U8] = {8, 1, false, INTEGER, UINT8_MAX},
    [DEVBUF_U16] = {16, 1, false, INTEGER, UINT16_MAX},
    [DEVBUF_U32] = {32, 1, false, INTEGER, UINT32_MAX},
    [DEVBUF_U64] = {64, 1, false, INTEGER, UINT64_MAX},
    [DEVBUF_B1] = {1, 1, false, INTEGER, 1},
    [DEVBUF_BOOL] = {8, 1, false, INTEGER, 1},
    [DEVBUF_CF16] = {16, 2, F16},
    [DEVBUF_CBF16] = {16, 2, BF16},
    [DEVBUF_CTF32] = {32, 2, TF32},
    [DEVBUF_CF32] = {32, 2, F32},
    [DEVBUF_CF64] = {64, 2, F64},
};

const exact_format *exact_format_of(devbuf_type type) {
  return &formats[type];
}

bool exact_has_nan(devbuf_type type) {
  return formats[type].specials < NO_SPECIALS;
}

static uint64_t ones(int count) {
  return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

static uint64_t sign_bit(const exact_format *f) {
  return f->has_sign ? ones(f->bits - 1) + 1 : 0;
}

/* tf32 lies in the top of its word. */
static int spare_bits(const exact_format *f) {
  return f->has_sign ? f->bits - 1 - f->exponent - f->mantissa : 0;
}

long double exact_decode(devbuf_type type, uint64_t code) {
  const exact_format *f = &formats[type];
  const uint64_t sign = code & sign_bit(f);
  if (type == DEVBUF_BOOL) return code != 0;
  if (f->specials == INTEGER) return (long double)(code - sign) - (long double)sign;
  if (f->specials == NAN_FOR_MINUS_ZERO && code == sign_bit(f)) return NAN;

  const uint64_t fields = (code - sign) >> spare_bits(f), fraction = fields & ones(f->mantissa);
  const int exponent = (int)(fields >> f->mantissa);
  long double size =
      exponent == 0 && type != DEVBUF_UE8M0
          ? ldexpl(fraction, 1 - f->bias - f->mantissa)
          : ldexpl(fraction + ones(f->mantissa) + 1, exponent - f->bias - f->mantissa);
  if (size > f->largest) size = f->specials == INFINITY_AND_NAN && !fraction ? INFINITY : NAN;
  return sign ? -size : size;
}

static uint64_t nan_code(const exact_format *f) {
  if (f->specials == NAN_FOR_MINUS_ZERO) return sign_bit(f);
  return f->specials < NO_SPECIALS ? ones(f->exponent + f->mantissa) << spare_bits(f) : 0;
}

static uint64_t encode_integer(const exact_format *f, long double value) {
  const long double smallest = f->has_sign ? -f->largest - 1 : 0;
  const long double whole = fminl(fmaxl(rintl(value), smallest), f->largest);
  return (whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole) & ones(f->bits);
}

/* The exponent and mantissa fields of the value nearest to a finite size, with no upper limit.
 * Ties go to an even count of steps, which is always up in a format with no mantissa. */
static uint64_t nearest_fields(const exact_format *f, long double size, long double *rounded) {
  const int lowest = f->mantissa ? 1 - f->bias : -f->bias;
  const int exponent = size < ldexpl(1, lowest) ? lowest : ilogbl(size);
  const long double steps = fmaxl(rintl(ldexpl(size, f->mantissa - exponent)), !f->mantissa);
  *rounded = ldexpl(steps, exponent - f->mantissa);
  return ((uint64_t)(exponent - lowest) << f->mantissa) + (uint64_t)steps - !f->mantissa;
}

uint64_t exact_encode(devbuf_type type, long double value, bool saturate) {
  const exact_format *f = &formats[type];
  if (isnan(value)) return nan_code(f);
  if (type == DEVBUF_BOOL) return value != 0;
  if (f->specials == INTEGER) return encode_integer(f, value);
  if (!f->has_sign && (value < 0 || (value == 0 && type == DEVBUF_UE8M0)))
    return saturate ? 0 : nan_code(f);

  long double rounded = INFINITY;
  uint64_t fields = isinf(value) ? 0 : nearest_fields(f, fabsl(value), &rounded);
  if (rounded > f->largest) {
    if (saturate || f->specials == NO_SPECIALS)
      fields = nearest_fields(f, f->largest, &rounded);
    else if (f->specials == INFINITY_AND_NAN)
      fields = ones(f->exponent) << f->mantissa;
    else
      return nan_code(f);
  }
  const bool negative = signbit(value) && (fields || f->specials != NAN_FOR_MINUS_ZERO);
  return fields << spare_bits(f) | (negative ? sign_bit(f) : 0);
}

bool exact_same(devbuf_type type, uint64_t a, uint64_t b) {
  return a == b || (isnan(exact_decode(type, a)) && isnan(exact_decode(type, b)));
}

uint64_t read_bits(const uint8_t *bytes, int64_t at, int count) {
  uint64_t code = 0;
  const int step = count < 8 ? 1 : 8;
  for (int i = 0; i < count; i += step)
    code |= (bytes[(at + i) / 8] >> (at + i) % 8 & ones(step)) << i;
  return code;
}

void write_bits(uint8_t *bytes, int64_t at, int count, uint64_t code) {
  const int step = count < 8 ? 1 : 8;
  for (int i = 0; i < count; i += step) {
    uint8_t *byte = &bytes[(at + i) / 8];
    const int shift = (int)((at + i) % 8);
    *byte = (uint8_t)((*byte & ~(ones(step) << shift)) | (code >> i & ones(step)) << shift);
  }
}
