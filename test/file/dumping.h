/* Making dumps, and running `devbuf diff` on them. */
#ifndef TEST_FILE_DUMPING_H
#define TEST_FILE_DUMPING_H

#include "scratch.h"

#include <limits.h>

/* Of the latest dump. */
extern char dump_path[PATH_MAX];

/* Each runs $DEVBUF_COMMAND and gives its exit status. The output is in the file "out". */
int run_command(char *const *words);
#define DEVBUF(...) run_command((char *[]){"devbuf", __VA_ARGS__, NULL})
#define DIFF(...) DEVBUF("diff", __VA_ARGS__)

void dump_into(const char *directory, const char *which);
devbuf_report dump(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance, const char *name);

/* Within 0.25, in host memory. It asserts nothing, so that threads and children can call it. */
bool try_dump_numbers(float got, float want, const char *name, char *path);
void dump_numbers(float got, float want, const char *name);

#endif
