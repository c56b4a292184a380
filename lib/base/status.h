/* How the library fails. */
#ifndef BASE_STATUS_H
#define BASE_STATUS_H

#include <devbuf/status.h>

#include <inttypes.h>

enum { ERROR_TEXT = 16384 };

/* Sets this thread's message. Its arguments may include devbuf_error(). */
void set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The message, for those who clean up after a failure with calls that may fail too. */
typedef struct saved_error {
  char text[ERROR_TEXT];
} saved_error;
saved_error save_error(void);

/* Sets the message and gives the status: return FAIL(DEVBUF_INVALID, "..."). */
#define FAIL(status, ...) (set_error(__VA_ARGS__), (status))

#define TRY(call)                                                                                  \
  do {                                                                                             \
    const devbuf_status tried = (call);                                                            \
    if (tried != DEVBUF_OK) return tried;                                                          \
  } while (0)

#define REQUIRE(condition, ...)                                                                    \
  do {                                                                                             \
    if (!(condition)) return FAIL(DEVBUF_INVALID, __VA_ARGS__);                                    \
  } while (0)

#define REQUIRE_POINTER(pointer) REQUIRE(pointer, "the argument `" #pointer "` is NULL")

#endif
