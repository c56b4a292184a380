/* The CPU's two walkers. Each spreads its work over threads, and calls an operation's functions
 * with the operation's own `work` and the thread's number, which is below MAX_THREADS. Each returns
 * how many threads there were. Merging their results in order makes sums the same each time. */
#ifndef CPU_WALKERS_H
#define CPU_WALKERS_H

#include "element/reduction.h"
#include "tiles.h"

/* Begins a struct that each thread has one of, so that no two share a cache line. */
#define PER_THREAD _Alignas(64)

/* A function that returns false stops its thread. */
typedef struct space_operation {
  bool (*tile)(void *work, const tile *t, int thread);
  bool (*point)(void *work, int64_t n, int thread);
  void (*start)(void *work, int thread); /* may be NULL */
  bool by_index; /* tiles are long in the index too, and their lanes are in its order */
  bool costly;   /* a scalar of a tile costs about as much as a point */
} space_operation;

/* In tiles if the space has a plan, and else point by point. */
int walk_space(const space *s, const space_operation *op, void *work);

/* A thread is given a segment for each line of a share, and is then told that the share is done. */
typedef struct line_operation {
  void (*reduce)(void *work, segment part, int thread);
  void (*store)(void *work, int64_t share, int thread);
} line_operation;

int walk_lines(const reduction *r, const line_operation *op, void *work);

#endif
