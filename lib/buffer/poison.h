/* What memory holds where a kernel must not look. */
#ifndef BUFFER_POISON_H
#define BUFFER_POISON_H

#include <devbuf/fill.h>

/* NaN exposes a product with zero. The next two expose maxima, minima and clamps, which ignore NaN
 * or write it back. Zeros are what a wrong kernel most often gets away with. */
typedef enum poison_kind {
  POISON_PLAIN, /* outside cases: as NaN, but with no NaN in margins of 8-bit floats */
  POISON_NAN,
  POISON_LARGE,
  POISON_NEGATIVE,
  POISON_ZERO
} poison_kind;

/* For the elements of an output. Between them, the kinds give each bit of an integer both values.
 */
devbuf_pattern element_poison(devbuf_type type, poison_kind kind);

/* For memory that a kernel may read as any type. */
uint64_t any_type_word(poison_kind kind);
devbuf_pattern any_type_poison(devbuf_type type, poison_kind kind);

/* For guards and padding. It differs with the tag, so that a kernel which copies one buffer's
 * margin into another's is seen. */
uint64_t margin_poison(devbuf_type type, poison_kind kind, int tag, bool finite);

#endif
