/* What the assertions of every test framework are made of. */
#ifndef DEVBUF_EXPECT_H
#define DEVBUF_EXPECT_H

#include <devbuf/compare.h>

DEVBUF_BEGIN

/* Where an assertion stands. Any string may be NULL. */
typedef struct devbuf_site {
  const char *file;
  int line;
  const char *test;       /* the running test's name */
  const char *got, *want; /* the two views, as the source spells them */
} devbuf_site;

/* Compares, and dumps both views as <devbuf/dump.h> says. Gives NULL for a pass. Anything else,
 * a call that was refused or a dump that could not be written included, gives a message whose first
 * line stands alone. It is valid until this thread's next call. The dump is named FILE-LINE-TEST.
 */
DEVBUF_API const char *devbuf_expect(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance,
                                     devbuf_site site);

DEVBUF_END
#endif
