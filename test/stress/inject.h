/* Makes the library's allocations and backend calls fail. The linker's --wrap puts these between
 * the library's objects and what they call, so none of it is in the product. */
#ifndef TEST_INJECT_H
#define TEST_INJECT_H

#include <devbuf/status.h>

/* Fails the nth call from now, and, if `lasting`, every later one. */
void inject(int nth, bool lasting);

/* Stops, and gives a bit for each status that a call was made to fail with. */
unsigned stop_injecting(void);

/* The GPU has no more memory of these kinds: a bit for each devbuf_memory. */
void exhaust_memory(unsigned kinds);

int64_t outstanding_allocations(void);

#endif
