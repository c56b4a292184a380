/* What a test may ask of the simulated runtime, beyond HIP. docs/simulator.md has the switches. */
#ifndef TEST_SIMULATOR_H
#define TEST_SIMULATOR_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The nth call from now of that name does nothing and returns the hipError_t; if `lasting`, so does
 * each later one. The name may have wildcards, and NULL stands for every call. */
void sim_fail(const char *call, int nth, int error, bool lasting);

/* Gives the number of calls that were made to fail. */
int sim_stop_failing(void);

/* How often the process has made that call, or, for NULL, any call. */
long sim_calls(const char *call);

/* The kernels and copies that are queued and have not run. */
long sim_pending(void);

#ifdef __cplusplus
}
#endif

#endif
