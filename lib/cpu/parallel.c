/* A pool of threads. OpenMP would hang in a forked child, and test frameworks fork. */
#include "cpu.h"

#include "base/float_mode.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

typedef struct workers {
  pthread_mutex_t lock;
  pthread_cond_t posted, finished;
  int threads;
  bool busy;
  range_work *work;
  void *argument;
  int64_t count;
  int ranges, started, done;
} workers;

#define NO_WORKERS                                                                                 \
  {                                                                                                \
    .lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER,                         \
    .finished = PTHREAD_COND_INITIALIZER                                                           \
  }
static workers the_workers = NO_WORKERS;

static void forget_workers(void) {
  the_workers = (workers)NO_WORKERS;
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_workers);
}

int cpu_threads(void) {
  const char *text = getenv("DEVBUF_THREADS");
  long threads = text ? strtol(text, NULL, 10) : 0;
  cpu_set_t cores;
  if (threads < 1)
    threads = sched_getaffinity(0, sizeof cores, &cores) ? MAX_THREADS : CPU_COUNT(&cores);
  return (int)LESSER(threads, MAX_THREADS);
}

static void run_range(range_work *work, void *argument, int64_t begin, int64_t end, int range) {
  USE_DEFAULT_FLOAT_MODE();
  work(argument, begin, end, range);
}

/* Takes ranges until none is left. The lock is held before and after. */
static void help(workers *w) {
  while (w->started < w->ranges) {
    const int range = w->started++;
    const int64_t each = ceil_div(w->count, w->ranges);
    pthread_mutex_unlock(&w->lock);
    run_range(w->work, w->argument, LESSER(range * each, w->count),
              LESSER((range + 1) * each, w->count), range);
    pthread_mutex_lock(&w->lock);
    if (++w->done == w->ranges) pthread_cond_signal(&w->finished);
  }
}

static void *serve(void *argument) {
  workers *w = argument;
  pthread_mutex_lock(&w->lock);
  for (;; pthread_cond_wait(&w->posted, &w->lock)) help(w);
  return NULL;
}

int in_parallel(int64_t count, int64_t grain, range_work *work, void *argument) {
  workers *w = &the_workers;
  const int threads = count < 2 * grain ? 1 : cpu_threads(),
            ranges = (int)LESSER(count / grain, threads);
  if (ranges > 1) pthread_mutex_lock(&w->lock);
  /* If another caller has the workers, the cores are in use anyway. */
  if (ranges <= 1 || w->busy) {
    if (ranges > 1) pthread_mutex_unlock(&w->lock);
    run_range(work, argument, 0, count, 0);
    return 1;
  }
  for (pthread_t thread; w->threads < ranges - 1 && !pthread_create(&thread, NULL, serve, w);
       w->threads++)
    pthread_detach(thread);
  w->busy = true;
  w->work = work;
  w->argument = argument;
  w->count = count;
  w->ranges = ranges;
  w->started = w->done = 0;
  pthread_cond_broadcast(&w->posted);
  help(w);
  while (w->done < ranges) pthread_cond_wait(&w->finished, &w->lock);
  w->busy = false;
  pthread_mutex_unlock(&w->lock);
  return ranges;
}
