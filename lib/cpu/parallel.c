/* A pool of threads. OpenMP would hang in a forked child, and test frameworks fork. */
#include "cpu.h"

#include "base/float_mode.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

typedef struct team {
  pthread_mutex_t lock;
  pthread_cond_t posted, finished;
  int workers;
  bool busy;
  range_work *work;
  void *argument;
  int64_t count;
  int shares, started, done;
} team;

#define IDLE_TEAM                                                                                  \
  {                                                                                                \
    .lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER,                         \
    .finished = PTHREAD_COND_INITIALIZER                                                           \
  }
static team the_team = IDLE_TEAM;

static void forget_team(void) {
  the_team = (team)IDLE_TEAM;
}

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, forget_team);
}

int cpu_threads(void) {
  const char *text = getenv("DEVBUF_THREADS");
  long threads = text ? strtol(text, NULL, 10) : 0;
  cpu_set_t cores;
  if (threads < 1)
    threads = sched_getaffinity(0, sizeof cores, &cores) ? MAX_THREADS : CPU_COUNT(&cores);
  return (int)LESSER(threads, MAX_THREADS);
}

static void run_range(range_work *work, void *argument, int64_t begin, int64_t end, int share) {
  USE_DEFAULT_FLOAT_MODE();
  work(argument, begin, end, share);
}

/* Takes shares until none is left. The lock is held before and after. */
static void help(team *t) {
  while (t->started < t->shares) {
    const int share = t->started++;
    const int64_t each = ceil_div(t->count, t->shares);
    pthread_mutex_unlock(&t->lock);
    run_range(t->work, t->argument, LESSER(share * each, t->count),
              LESSER((share + 1) * each, t->count), share);
    pthread_mutex_lock(&t->lock);
    if (++t->done == t->shares) pthread_cond_signal(&t->finished);
  }
}

static void *serve(void *argument) {
  team *t = argument;
  pthread_mutex_lock(&t->lock);
  for (;; pthread_cond_wait(&t->posted, &t->lock)) help(t);
  return NULL;
}

int in_parallel(int64_t count, int64_t grain, range_work *work, void *argument) {
  team *t = &the_team;
  const int threads = count < 2 * grain ? 1 : cpu_threads(),
            shares = (int)LESSER(count / grain, threads);
  if (shares > 1) pthread_mutex_lock(&t->lock);
  /* If another caller has the team, the cores are in use anyway. */
  if (shares <= 1 || t->busy) {
    if (shares > 1) pthread_mutex_unlock(&t->lock);
    run_range(work, argument, 0, count, 0);
    return 1;
  }
  for (pthread_t thread; t->workers < shares - 1 && !pthread_create(&thread, NULL, serve, t);
       t->workers++)
    pthread_detach(thread);
  t->busy = true;
  t->work = work;
  t->argument = argument;
  t->count = count;
  t->shares = shares;
  t->started = t->done = 0;
  pthread_cond_broadcast(&t->posted);
  help(t);
  while (t->done < shares) pthread_cond_wait(&t->finished, &t->lock);
  t->busy = false;
  pthread_mutex_unlock(&t->lock);
  return shares;
}
