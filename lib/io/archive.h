/* Zip archives, whose members can be read at any offset in bounded memory. */
#ifndef IO_ARCHIVE_H
#define IO_ARCHIVE_H

#include "file.h"

typedef struct archive archive;

typedef struct archive_member {
  const char *name; /* in UTF-8 */
  int64_t bytes;
  uint32_t checksum;
} archive_member;

/* May take over *stream, and then sets it to NULL. The caller closes *opened even after a failure,
 * unless it is NULL. */
devbuf_status archive_open(FILE **stream, int64_t file_bytes, archive **opened);
void archive_close(archive *a);

int archive_count(const archive *a);
const archive_member *archive_member_at(const archive *a, int index);

/* The read that takes a member's last byte verifies its checksum. Threads may share an archive. */
devbuf_status archive_read(archive *a, int index, int64_t offset, void *data, int64_t bytes);

#endif
