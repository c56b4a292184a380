/* Small kernels, each right or wrong in one way, with which the tests hold the simulator. */
#ifndef TEST_PROBES_H
#define TEST_PROBES_H

#include <hip/hip_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PROBE_THREADS = 256 };

/* *value = *value * 10 + digit, which records the order of launches. */
void append_digit(int *value, int digit, hipStream_t stream);

/* Each thread of three blocks writes its number at the next free place; order[0] counts them. */
void take_turns(int *order);

/* The first thread gets the last thread's number through shared memory, or the last the first's. */
void pass_number(int *number, int from, int to, bool with_barrier);

/* The sum of all threads' numbers, by shuffles in waves of that size, or for 0 of the true size. */
void sum_by_waves(int *sum, int wave_size);

void paint_shared(int value);
void read_unwritten_shared(int *value);
void read_shared_at(int *value, int index);
void split_at_barrier(int *values);
void split_at_shuffles(int *values);

enum { FUNCTIONS = 6 };
/* exp, log, erf, tanh, sqrt and cos of each x, from AMD's device libraries. */
void apply_functions(const double *x, double (*results)[FUNCTIONS], int count);

#ifdef __cplusplus
}
#endif

#endif
