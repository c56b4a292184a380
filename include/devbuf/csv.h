/* A view as comma-separated text. */
#ifndef DEVBUF_CSV_H
#define DEVBUF_CSV_H

#include <devbuf/view.h>

#include <stdio.h>

DEVBUF_BEGIN

/* Writes a line for each row of every item, or for each element of a vector, and flushes. Numbers
 * have the fewest digits that read back exactly; a complex one looks like 1.5-2j. */
DEVBUF_API devbuf_status devbuf_write_csv(FILE *stream, devbuf_view view);

DEVBUF_END
#endif
