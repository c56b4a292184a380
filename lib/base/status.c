#include "status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[4096];

void set_error(const char *format, ...) {
  char text[sizeof message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message, text, strlen(text) + 1);
}

const char *devbuf_error(void) {
  return message;
}

const char *devbuf_status_name(devbuf_status status) {
  static const char *const names[] = {"ok",          "invalid",       "unsupported",
                                      "unavailable", "out of memory", "device lost",
                                      "I/O error",   "damaged"};
  return (unsigned)status <= DEVBUF_DAMAGED ? names[status] : "unknown status";
}

const char *devbuf_version(void) {
  return DEVBUF_VERSION;
}
