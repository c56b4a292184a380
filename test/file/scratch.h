/* Each file test runs in a directory of its own. */
#ifndef TEST_FILE_SCRATCH_H
#define TEST_FILE_SCRATCH_H

#include "runner.h"

devbuf_buffer *filled(devbuf_layout layout, devbuf_pattern pattern);

void write_bytes(const char *path, const void *data, size_t size);
/* Up to 4 KiB, followed by a NUL, until the next call. */
const char *contents(const char *path);
int count_files(const char *pattern);

#endif
