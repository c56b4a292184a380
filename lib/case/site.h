/* The name that a place in a test gives its dumps: FILE-LINE-TEST. */
#ifndef CASE_SITE_H
#define CASE_SITE_H

#include <devbuf/expect.h>

#include <stdio.h>
#include <string.h>

typedef struct site_name {
  char text[1024];
} site_name;

static inline site_name name_of_site(const devbuf_site *site) {
  const char *file = site->file ? site->file : "test", *slash = strrchr(file, '/');
  site_name name;
  snprintf(name.text, sizeof name.text, "%s-%d%s%s", slash ? slash + 1 : file, site->line,
           site->test ? "-" : "", site->test ? site->test : "");
  return name;
}

#endif
