/* Copies between any two views: upload, download, conversion, transposition and broadcast. */
#ifndef DEVBUF_COPY_H
#define DEVBUF_COPY_H

#include <devbuf/view.h>

DEVBUF_BEGIN

typedef enum devbuf_copy_flags {
  DEVBUF_SATURATE = 1,   /* overflow and infinity give the largest finite value */
  DEVBUF_NAN_TO_ZERO = 2 /* without it, a NaN into a type that has none is an error */
} devbuf_copy_flags;

/* `from` is broadcast to the shape of `to`, and converted as <devbuf/codec.h> says. Refused: views
 * that overlap without being identical, different values into an axis of stride 0, and complex
 * into real. */
DEVBUF_API devbuf_status devbuf_copy(devbuf_view to, devbuf_view from);
DEVBUF_API devbuf_status devbuf_copy_with(devbuf_view to, devbuf_view from, unsigned flags);

/* One element. `value` is one double, or two for a complex type. Setting one that the type
 * cannot hold is an error. */
DEVBUF_API devbuf_status devbuf_get(devbuf_view view, const int64_t *at, double *value);
DEVBUF_API devbuf_status devbuf_set(devbuf_view view, const int64_t *at, const double *value);

DEVBUF_END
#endif
