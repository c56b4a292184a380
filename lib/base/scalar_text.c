/* A scalar as the shortest text that reads back as it. */
#include "float_mode.h"
#include "status.h"

#include <devbuf/codec.h>
#include <devbuf/compare.h>

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

char *devbuf_scalar_text(devbuf_type type, uint64_t code, char *text) {
  USE_DEFAULT_FLOAT_MODE();
  const devbuf_format f = devbuf_format_of(type);
  const double value = devbuf_decode(f, code);
  if (!devbuf_is_float(f)) {
    snprintf(text, DEVBUF_SCALAR_TEXT, f.sign ? "%" PRId64 : "%" PRIu64, devbuf_extend(f, code));
    return text;
  }
  const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), users = uselocale(plain);
  /* Whole numbers keep their digits: 448 would also read back from 4.5e+02. */
  int digits = fabs(value) >= 1 && fabs(value) < 1e7 ? (int)log10(fabs(value)) + 1 : 1;
  do snprintf(text, DEVBUF_SCALAR_TEXT, "%.*g", digits, value != value ? (double)NAN : value);
  while (isfinite(value) &&
         devbuf_decode(f, devbuf_encode(f, strtod(text, NULL), false)) != value && ++digits <= 17);
  uselocale(users);
  freelocale(plain);
  return text;
}
