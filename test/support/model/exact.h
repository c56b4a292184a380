/* The number formats by exact arithmetic, from their definitions. Shares nothing with the library's
 * codecs or its table of formats. A long double holds every value of every format. */
#ifndef TEST_MODEL_EXACT_H
#define TEST_MODEL_EXACT_H

#include <devbuf/type.h>

typedef enum specials {
  INFINITY_AND_NAN,
  NAN_AT_TOP,
  NAN_FOR_MINUS_ZERO,
  NO_SPECIALS,
  INTEGER
} specials;

typedef struct exact_format {
  int bits, parts;
  bool has_sign;
  specials specials;
  long double largest;
  int exponent, mantissa, bias;
} exact_format;

const exact_format *exact_format_of(devbuf_type type);
bool exact_has_nan(devbuf_type type);

/* A complex type stands for the type of its parts. */
long double exact_decode(devbuf_type type, uint64_t code);
uint64_t exact_encode(devbuf_type type, long double value, bool saturate);

/* Whether two codes are equal, or both are NaNs. */
bool exact_same(devbuf_type type, uint64_t a, uint64_t b);

/* `count` bits from bit `at`, lowest first. */
uint64_t read_bits(const uint8_t *bytes, int64_t at, int count);
void write_bits(uint8_t *bytes, int64_t at, int count, uint64_t code);

#endif
