/* The lock on small process-wide tables. Its holder takes no other lock and waits for nothing. */
#ifndef BASE_LOCK_H
#define BASE_LOCK_H

void lock_process(void);
void unlock_process(void);

#endif
