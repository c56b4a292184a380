/* What assertions need to know about dumps. */
#ifndef IO_DUMP_H
#define IO_DUMP_H

#include <devbuf/dump.h>

/* Whether devbuf_dump would write a file for this verdict. If not, it does not read its views, but
 * must still be called: it counts the uses of a name, and refuses a bad DEVBUF_DUMP. */
bool dump_is_wanted(devbuf_verdict verdict);

#endif
