/* Text that is built up in a fixed array, and counted in full even where it is cut short. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stddef.h>
#include <stdint.h>

typedef struct text {
  char *data;
  size_t size, length;
} text;

void append_text(text *t, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* In quotes, with control characters escaped, so that a user's name cannot drive a terminal. */
void append_quoted(text *t, const char *name);

/* What a user needs in order to replay a run. `seed` is NULL if it is not known. */
void append_seed(text *t, const uint64_t *seed, uint64_t salt);

#endif
