#include "lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void lock_process(void) {
  pthread_mutex_lock(&lock);
}

void unlock_process(void) {
  pthread_mutex_unlock(&lock);
}

/* Test frameworks fork, and the child must not inherit a lock that another thread holds. */
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(lock_process, unlock_process, unlock_process);
}
