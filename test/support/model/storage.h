/* Random layouts, with each element's position by the formula that defines the layout. */
#ifndef TEST_MODEL_STORAGE_H
#define TEST_MODEL_STORAGE_H

#include "model.h"

typedef enum scheme {
  STRIDED,
  ROW_INTERLEAVED,
  COLUMN_INTERLEAVED,
  BAND,
  PACKED_UPPER,
  PACKED_LOWER,
  NCXHWX,
  CXRSKX
} scheme;

typedef struct storage {
  devbuf_layout layout;
  shape shape;
  scheme scheme;
  int strided_axes; /* the leading axes; the scheme places the others */
  int64_t stride[DEVBUF_MAX_RANK];
  int64_t k, ld, below, above;
  int64_t low, high; /* every position is in [low, high) */
} storage;

/* One that can hold the shape. */
scheme random_scheme(const shape *s);
storage random_storage(devbuf_type type, const shape *of, scheme how);

/* In elements from the storage's pointer, or NOT_STORED. */
int64_t position_in(const storage *s, const int64_t *at);

#endif
