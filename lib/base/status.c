#include "status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local saved_error message;

void set_error(const char *format, ...) {
  char text[sizeof message.text];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  memcpy(message.text, text, strlen(text) + 1);
}

saved_error save_error(void) {
  return message;
}

const char *devbuf_error(void) {
  return message.text;
}

const char *devbuf_status_name(devbuf_status status) {
  switch (status) {
  case DEVBUF_OK: return "ok";
  case DEVBUF_INVALID: return "invalid";
  case DEVBUF_UNSUPPORTED: return "unsupported";
  case DEVBUF_UNAVAILABLE: return "unavailable";
  case DEVBUF_OUT_OF_MEMORY: return "out of memory";
  case DEVBUF_DEVICE_LOST: return "device lost";
  case DEVBUF_IO: return "I/O error";
  case DEVBUF_DAMAGED: return "damaged";
  case DEVBUF_FAILED: return "failed";
  }
  return "unknown status";
}

const char *devbuf_version(void) {
  return DEVBUF_VERSION;
}
