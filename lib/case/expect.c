#include <devbuf/expect.h>

#include <devbuf/dump.h>

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static devbuf_status dump(devbuf_view got, devbuf_view want, const devbuf_report *report,
                          devbuf_site site, char *path) {
  const char *file = site.file ? site.file : "test", *slash = strrchr(file, '/');
  char name[1024];
  snprintf(name, sizeof name, "%s-%d%s%s", slash ? slash + 1 : file, site.line,
           site.test ? "-" : "", site.test ? site.test : "");
  return devbuf_dump(got, want, report, name, path, PATH_MAX);
}

static _Thread_local char message[DEVBUF_REPORT_TEXT + 2 * PATH_MAX];

__attribute__((format(printf, 1, 2))) static const char *append(const char *format, ...) {
  size_t used = strlen(message);
  if (used && message[used - 1] == '\n') used--;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, sizeof message - used, format, arguments);
  va_end(arguments);
  return message;
}

const char *devbuf_expect(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance,
                          devbuf_site site) {
  devbuf_report report;
  char path[PATH_MAX] = "", text[DEVBUF_REPORT_TEXT];
  const devbuf_status compared = devbuf_compare(got, want, tolerance, &report);
  const devbuf_status dumped = compared ? DEVBUF_OK : dump(got, want, &report, site, path);
  if (!compared && !dumped && report.verdict == DEVBUF_PASS) return NULL;

  message[0] = '\0';
  append("%.200s against %.200s: ", site.got ? site.got : "got", site.want ? site.want : "want");
  if (compared) return append("%s: %s", devbuf_status_name(compared), devbuf_error());
  devbuf_report_text(&report, text, sizeof text);
  append("%s", text);
  if (dumped) return append("\n  not dumped: %s", devbuf_error());
  return append("%s%s", *path ? "\n  dumped to " : "", path);
}
