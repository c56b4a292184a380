#include "text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

void append_text(text *t, const char *format, ...) {
  const size_t room = t->length < t->size ? t->size - t->length : 0;
  va_list arguments;
  va_start(arguments, format);
  t->length += (size_t)vsnprintf(room ? t->data + t->length : NULL, room, format, arguments);
  va_end(arguments);
}

void append_quoted(text *t, const char *name) {
  append_text(t, "\"");
  for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
    if (c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0)
      append_text(t, "\\u%04X", *++c);
    else
      append_text(t,
                  *c < ' ' || *c == 0x7F    ? "\\x%02X"
                  : *c == '"' || *c == '\\' ? "\\%c"
                                            : "%c",
                  *c);
  }
  append_text(t, "\"");
}

void append_seed(text *t, const uint64_t *seed, uint64_t salt) {
  if (seed) append_text(t, "seed %" PRIu64 ", ", *seed);
  append_text(t, "DEVBUF_SEED=%" PRIu64, salt);
}
