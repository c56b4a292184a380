#include <devbuf/expect.h>

#include <devbuf/dump.h>

#include "status.h"

#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SITE_NAME = 176 };

typedef struct visited_site {
  char name[SITE_NAME]; /* first, so that a name can be looked up as if it were a site */
  int64_t visits;
} visited_site;

static int by_name(const void *a, const void *b) {
  return strcmp(a, b);
}

/* Gives 0 if there is no memory to count in. */
static int64_t count_visit(const char *name) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static void *sites;
  visited_site *fresh = calloc(1, sizeof *fresh);
  if (!fresh) return 0;
  snprintf(fresh->name, sizeof fresh->name, "%s", name);
  pthread_mutex_lock(&lock);
  visited_site **known = tsearch(fresh, &sites, by_name);
  const int64_t visits = known ? ++(*known)->visits : 0;
  pthread_mutex_unlock(&lock);
  if (visits != 1) free(fresh);
  return visits;
}

/* Visits are counted by the shortened, plain name, so sites that share one still dump apart. */
static void name_site(devbuf_site site, char *name) {
  static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";
  const char *file = site.file ? site.file : "test", *slash = strrchr(file, '/');
  snprintf(name, SITE_NAME, "%.40s-%d%s%.120s", slash ? slash + 1 : file, site.line,
           site.test ? "-" : "", site.test ? site.test : "");
  for (char *c = name; *(c += strspn(c, plain));) *c = '_';
}

static devbuf_status dump(devbuf_view got, devbuf_view want, const devbuf_report *report,
                          devbuf_site site, char *path) {
  const char *directory = getenv("DEVBUF_DUMP_DIR");
  if (!directory || !*directory) return DEVBUF_OK;
  char stem[SITE_NAME], name[SITE_NAME + 24];
  name_site(site, stem);
  const int64_t visit = count_visit(stem);
  if (!visit) return FAIL(DEVBUF_OUT_OF_MEMORY, "out of host memory");
  snprintf(name, sizeof name, "%s-%" PRId64, stem, visit);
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
