/* Dumps: a comparison in one safetensors file, which `devbuf diff` repeats on any machine. */
#ifndef DEVBUF_DUMP_H
#define DEVBUF_DUMP_H

#include <devbuf/compare.h>

DEVBUF_BEGIN

/* Saves the comparison that gave `report` in the directory DEVBUF_DUMP_DIR, if that is set and the
 * verdict is not a pass; with DEVBUF_DUMP=all, whatever the verdict. The file is named after
 * `name`, which may hold any bytes; a name that this process has used before gets a number. `path`
 * receives the file's path as from snprintf, and is empty if nothing was written. */
DEVBUF_API devbuf_status devbuf_dump(devbuf_view got, devbuf_view want, const devbuf_report *report,
                                     const char *name, char *path, size_t path_size);

DEVBUF_END
#endif
