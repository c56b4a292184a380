/* docs/reports.md shows real output. Each excerpt follows a line <!-- output: NAME -->, where NAME
 * is a kernel of the gallery or one of the scenes here. */
#include "harness.h"

#include <stdio.h>

static void say(char *text, devbuf_view got, devbuf_view want, devbuf_tolerance tolerance) {
  const devbuf_report report = compare(got, want, tolerance);
  devbuf_report_text(&report, text, DEVBUF_REPORT_TEXT);
}

static void produce(const char *name, char *text) {
  const devbuf_layout layout = devbuf_strided_batch(DEVBUF_F32, 8, 8, 8, 64, 4);
  if (strcmp(name, "inconclusive") == 0) {
    const devbuf_view want = make_view(layout, devbuf_uniform(0, 2.5e-6));
    say(text, make_view(layout, devbuf_constant(0)), want, devbuf_within(0.01, 0));
  } else if (strcmp(name, "norm") == 0) {
    const devbuf_view want = make_view(layout, devbuf_integer(1, 9));
    const devbuf_view got = make_view(layout, devbuf_poison());
    assert_ok(devbuf_copy(got, want));
    assert_ok(
        devbuf_fill(block_of(devbuf_select(got, 0, 2), 7, 1, 0, 8), devbuf_constant(0), NULL));
    say(text, got, want, devbuf_within_norm(DEVBUF_RULE_FROBENIUS, 1e-3));
  } else if (strcmp(name, "leak") == 0) {
    make("workspace", layout, devbuf_poison());
    make(NULL, layout, devbuf_poison());
    assert_int_equal(devbuf_close(device), DEVBUF_INVALID);
    device = NULL;
    snprintf(text, DEVBUF_REPORT_TEXT, "%s\n", devbuf_error());
  } else {
    const findings found = examine(name);
    snprintf(text, DEVBUF_REPORT_TEXT, "%.8000s%s", *found.damage ? found.damage : found.comparison,
             *found.damage ? "\n" : "");
  }
}

/* Prints what a stale excerpt should be. */
TEST(the_manual_shows_real_output) {
  static char page[32768], text[DEVBUF_REPORT_TEXT];
  const char *path = getenv("REPORTS_PAGE");
  if (on_gpu() || !path || devbuf_seed(0).salt || getenv("DEVBUF_GUARD_PAGES")) skip();
  FILE *file = fopen(path, "r");
  assert_non_null(file);
  page[fread(page, 1, sizeof page - 1, file)] = '\0';
  fclose(file);

  int excerpts = 0, stale = 0;
  for (const char *at = page; (at = strstr(at, "<!-- output: ")); excerpts++) {
    char name[64];
    int skipped = 0;
    assert_int_equal(sscanf(at, "<!-- output: %63s -->\n```text%n", name, &skipped), 1);
    assert_true(skipped > 0);
    at += skipped + 1;
    restart_device();
    produce(name, text);
    const size_t length = strcspn(at, "`");
    if (length == strlen(text) && strncmp(at, text, length) == 0) continue;
    printf("<!-- output: %s -->\n```text\n%s```\n", name, text);
    stale++;
  }
  assert_true(excerpts > 0);
  assert_int_equal(stale, 0);
}
