#include "gpu.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

void sim::die(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("simulator: ", stderr);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  abort();
}

std::string sim::setting(const char *name, const char *otherwise) {
  const char *value = getenv(name);
  return value && *value ? value : otherwise;
}
