/* The file tests run in a directory of their own, on the test device. */
#ifndef TEST_FILE_SCRATCH_H
#define TEST_FILE_SCRATCH_H

#include "support.h"

extern devbuf_device *device;

/* The setup and the teardown of a group. */
int enter_scratch(void **state);
int leave_scratch(void **state);

#define TEST(name) static void name(void **state __attribute__((unused)))

devbuf_buffer *filled(devbuf_layout layout, devbuf_pattern pattern);

void write_bytes(const char *path, const void *data, size_t size);
/* Up to 4 KiB, followed by a NUL, until the next call. */
const char *contents(const char *path);
int count_files(const char *pattern);

#endif
