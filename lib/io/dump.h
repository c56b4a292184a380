/* When and where dumps are written. */
#ifndef IO_DUMP_H
#define IO_DUMP_H

#include "file.h"

#include <devbuf/dump.h>

#include <limits.h>

/* Whether devbuf_dump would write a file for this verdict. If not, it does not read its views, but
 * must still be called: it counts the uses of a name, and refuses a bad DEVBUF_DUMP. */
bool dump_is_wanted(devbuf_verdict verdict);

/* Saves what a kernel was given, beside the dumps of its results. */
devbuf_status dump_operands(const char *name, int count, const char *const *names,
                            const devbuf_view *views, char *path, size_t path_size);

typedef struct dump_name {
  char path[PATH_MAX];
  int stem_length, copy;
} dump_name;

/* Counts one use of `name`, and touches no file. */
devbuf_status name_dump(const char *directory, const char *name, dump_name *chosen);

/* Makes the directory, and completes the path with an ending that no file has yet. */
devbuf_status find_room_for_dump(dump_name *name);

/* Never replaces a file: if another process took the path meanwhile, it moves on to the next. */
devbuf_status commit_dump(devbuf_file *file, dump_name *name);

#endif
