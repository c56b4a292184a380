/* Dumps: a comparison in one safetensors file, which `devbuf diff` repeats on any machine. */
#ifndef DEVBUF_DUMP_H
#define DEVBUF_DUMP_H

#include <devbuf/compare.h>
#include <devbuf/file.h>
#include <devbuf/reference.h>

DEVBUF_BEGIN

/* Saves the comparison that gave `report` in the directory DEVBUF_DUMP_DIR, if that is set and the
 * verdict is not a pass; with DEVBUF_DUMP=all, whatever the verdict. The file is named after
 * `name`, which may hold any bytes, and gets a number if the name has been used: no dump replaces
 * another. `path` receives the file's path as from snprintf, and is empty if nothing was written.
 */
DEVBUF_API devbuf_status devbuf_dump(devbuf_view got, devbuf_view want, const devbuf_report *report,
                                     const char *name, char *path, size_t path_size);

/* The same after devbuf_judge. If a file is written, the whole reference is made in host memory. */
DEVBUF_API devbuf_status devbuf_dump_reference(devbuf_view got, devbuf_ref want,
                                               const devbuf_report *report, const char *name,
                                               char *path, size_t path_size);

/* What a dump records besides the elements. */
typedef struct devbuf_record {
  int got, want, bound; /* indices of tensors; `bound` is -1 under every other rule */
  devbuf_verdict verdict;
  devbuf_tolerance tolerance; /* without its view; its trust is never DEVBUF_TRUST_AUTO */
  bool batched;               /* as in the layouts that were compared */
  devbuf_band stored;         /* the diagonals that both of them stored */
  bool has_seed;
  uint64_t seed, salt;
  const char *device;   /* lasts until the file is closed */
  int deviation, drift; /* tensors for devbuf_with_error if a reference judged; else -1 */
  bool truncates;       /* the claim */
  uint64_t reserved[6];
} devbuf_record;

DEVBUF_API bool devbuf_is_dump(const devbuf_file *file);
DEVBUF_API devbuf_status devbuf_read_record(const devbuf_file *dump, devbuf_record *record);

DEVBUF_END
#endif
