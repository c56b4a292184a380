/* What the assertions of every framework do: judge, dump, and word the message. */
#include <devbuf/expect.h>

#include "io/dump.h"
#include "reference/gemm/gemm.h"
#include "site.h"

#include <devbuf/dump.h>

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

typedef struct assertion {
  devbuf_site site;
  devbuf_view got;
  devbuf_report report;
  char dump_path[PATH_MAX];
} assertion;

static devbuf_status dump(assertion *a, devbuf_view want) {
  return devbuf_dump(a->got, want, &a->report, name_of_site(&a->site).text, a->dump_path,
                     sizeof a->dump_path);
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

static void start_message(const devbuf_site *site) {
  message[0] = '\0';
  append("%.200s against %.200s: ", site->got ? site->got : "got",
         site->want ? site->want : "want");
}

static const char *refusal(const assertion *a, devbuf_status status) {
  start_message(&a->site);
  return append("%s: %s", devbuf_status_name(status), devbuf_error());
}

/* The report comes first, so that trouble with the dump never hides it. */
static const char *outcome(const assertion *a, devbuf_status dumped) {
  if (!dumped && a->report.verdict == DEVBUF_PASS) return NULL;
  char text[DEVBUF_REPORT_TEXT];
  devbuf_report_text(&a->report, text, sizeof text);
  start_message(&a->site);
  append("%s", text);
  if (dumped) return append("\n  not dumped: %s", devbuf_error());
  return append("%s%s", *a->dump_path ? "\n  dumped to " : "", a->dump_path);
}

const char *devbuf_expect(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance,
                          devbuf_site site) {
  assertion a = {site, got};
  const devbuf_status compared = devbuf_compare(got, want, tolerance, &a.report);
  return compared ? refusal(&a, compared) : outcome(&a, dump(&a, want));
}

const char *devbuf_expect_reference(devbuf_view got, devbuf_ref want, devbuf_site site) {
  assertion a = {site, got};
  const devbuf_status judged = devbuf_judge(got, want, &a.report);
  if (judged) return refusal(&a, judged);
  return outcome(&a, devbuf_dump_reference(got, want, &a.report, name_of_site(&site).text,
                                           a.dump_path, sizeof a.dump_path));
}

static devbuf_status dump_gemm(devbuf_view want, devbuf_view bound, void *argument) {
  assertion *a = argument;
  a->report.tolerance.bound = bound;
  return dump(a, want);
}

static devbuf_status dump_expression(devbuf_view d, devbuf_ref want, void *argument) {
  assertion *a = argument;
  return devbuf_dump_reference(d, want, &a->report, name_of_site(&a->site).text, a->dump_path,
                               sizeof a->dump_path);
}

const char *devbuf_expect_gemm(const devbuf_gemm *gemm, devbuf_site site) {
  if (!site.got) site.got = "D";
  if (!site.want) site.want = "the reference GEMM";
  assertion a = {site};
  const devbuf_status checked = devbuf_gemm_check(gemm, &a.report);
  if (checked) return refusal(&a, checked);
  a.got = gemm->d;
  if (a.report.model.used && dump_is_wanted(a.report.verdict))
    return outcome(&a, with_expression(gemm, ANY_KERNEL, dump_expression, &a));
  /* Only a dump that is written needs the whole reference. Any other just takes its number. */
  return outcome(&a, dump_is_wanted(a.report.verdict) ? with_whole_reference(gemm, dump_gemm, &a)
                                                      : dump(&a, gemm->d));
}
