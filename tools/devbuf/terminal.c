/* Escaping, colour, progress and complaints. */
#include "command.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

static bool is_terminal(FILE *stream) {
  const char *kind = getenv("TERM");
  return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

/* Controls, and the marks that reorder the text around them. */
static bool is_unsafe(wchar_t c) {
  return iswcntrl((wint_t)c) || (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
}

static void print_escaped(FILE *stream, const char *text, bool json) {
  for (size_t left = strlen(text), used; left; text += used, left -= used) {
    wchar_t c;
    used = mbrtowc(&c, text, left, &(mbstate_t){0});
    if (used > left || c > 0x10FFFF) {
      used = 1;
      fprintf(stream, json ? "\\\\x%02x" : "\\x%02x", (unsigned char)*text);
    } else if (is_unsafe(c)) {
      fprintf(stream, "\\u%04x", (unsigned)c);
    } else {
      if (c == '\\' || (json && c == '"')) fputc('\\', stream);
      fwrite(text, 1, used, stream);
    }
  }
}

void print_text(FILE *stream, const char *text) {
  print_escaped(stream, text, false);
}

void print_json_string(const char *text) {
  putchar('"');
  print_escaped(stdout, text, true);
  putchar('"');
}

void reword(char *text, const char *phrase, const char *replacement) {
  char *found = strstr(text, phrase);
  if (!found) return;
  const char *rest = found + strlen(phrase);
  memmove(mempcpy(found, replacement, strlen(replacement)), rest, strlen(rest) + 1);
}

shape_text shape_as_text(int rank, const int64_t *extent) {
  shape_text shape = {"["};
  char *end = shape.text + 1;
  for (int axis = 0; axis < rank; axis++)
    end += sprintf(end, "%s%" PRId64, axis ? ", " : "", extent[axis]);
  *end = ']';
  return shape;
}

void print_digest(devbuf_digest digest) {
  printf("%016" PRIx64 "%016" PRIx64, digest.word[0], digest.word[1]);
}

void print_verdict(devbuf_verdict verdict) {
  static const int colours[] = {[DEVBUF_FAIL] = 31, [DEVBUF_INCONCLUSIVE] = 33, [DEVBUF_PASS] = 32};
  const char *plain = getenv("NO_COLOR");
  if (is_terminal(stdout) && !(plain && *plain))
    printf("\033[1;%dm%s\033[0m", colours[verdict], devbuf_verdict_name(verdict));
  else
    fputs(devbuf_verdict_name(verdict), stdout);
}

void show_progress(int64_t done, int64_t total) {
  enum { WIDTH = 40 };
  static double due; /* when to draw next; 0 between jobs */
  static bool drawn;
  if (done >= total) {
    if (drawn) fputs("\r\033[K", stderr);
    due = drawn = 0;
    return;
  }
  struct timespec clock;
  clock_gettime(CLOCK_MONOTONIC, &clock);
  const double now = (double)clock.tv_sec + 1e-9 * (double)clock.tv_nsec;
  if (due == 0) due = now + 0.25;
  if (now < due) return;
  due = now + 0.1;
  drawn = is_terminal(stderr);
  if (!drawn) return;
  const double share = (double)done / (double)total;
  char bar[WIDTH + 1] = "";
  memset(bar, '#', (size_t)(share * WIDTH));
  fprintf(stderr, "\r[%-*s] %2d%%", WIDTH, bar, (int)(share * 100));
}

void complain(const char *format, ...) {
  char text[MESSAGE_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  show_progress(0, 0);
  fflush(stdout);
  fputs("devbuf: ", stderr);
  print_text(stderr, text);
  fputc('\n', stderr);
}

void leave(result status) {
  if (fflush(stdout) == 0 && !ferror(stdout)) exit((int)status);
  complain("cannot write the output: %m");
  exit(TROUBLE);
}

void must(devbuf_status status) {
  if (status == DEVBUF_OK) return;
  char message[MESSAGE_BYTES];
  snprintf(message, sizeof message, "%s", devbuf_error());
  reword(message, "set the pattern's may_overflow", "add --may-overflow");
  DIE("%s", message);
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) DIE("out of memory");
  return memory;
}
