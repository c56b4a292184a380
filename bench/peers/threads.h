/* Host work on as many threads as devbuf's CPU backend has. */
#ifndef BENCH_THREADS_H
#define BENCH_THREADS_H

#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct share {
  void (*work)(const void *context, int64_t start, int64_t count);
  const void *context;
  int64_t start, count;
} share;

static inline void *do_share(void *argument) {
  const share *mine = (const share *)argument;
  mine->work(mine->context, mine->start, mine->count);
  return NULL;
}

static inline void in_threads(void (*work)(const void *, int64_t, int64_t), const void *context,
                              int64_t count) {
  enum { MOST = 256, LEAST_SHARE = 1 << 19 };
  cpu_set_t cores;
  const char *asked = getenv("DEVBUF_THREADS");
  int64_t n = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
  if (asked) n = strtol(asked, NULL, 10);
  if (n > count / LEAST_SHARE) n = count / LEAST_SHARE;
  n = n < 1 ? 1 : n > MOST ? (int64_t)MOST : n;

  pthread_t threads[MOST];
  share shares[MOST];
  int started = 0;
  for (int i = 0; i < n; i++) {
    const share mine = {work, context, count * i / n, count * (i + 1) / n - count * i / n};
    shares[i] = mine;
    if (i == n - 1 || pthread_create(&threads[started], NULL, do_share, &shares[i]))
      do_share(&shares[i]);
    else
      started++;
  }
  while (started) pthread_join(threads[--started], NULL);
}

#endif
