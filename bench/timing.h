/* The clock and the median, for every benchmark in C and C++. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

#include <stdlib.h>
#include <time.h>

/* In seconds. */
static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Sorts the times. */
static inline double median_of(double *times, int count) {
  qsort(times, (size_t)count, sizeof *times, by_value);
  return (times[count / 2] + times[(count - 1) / 2]) / 2;
}

#endif
