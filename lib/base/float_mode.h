/* A caller may flush subnormals, round another way or trap, and no result may depend on that. */
#ifndef BASE_FLOAT_MODE_H
#define BASE_FLOAT_MODE_H

#include <fenv.h>

typedef struct float_mode {
  femode_t mode;
  int traps;
} float_mode;

static inline float_mode enter_default_float_mode(void) {
  float_mode callers = {.traps = fegetexcept()};
  fegetmode(&callers.mode);
  fesetmode(FE_DFL_MODE);
  return callers;
}

/* A flag that was raised meanwhile would spring its trap as soon as that is set again. */
static inline void restore_float_mode(const float_mode *callers) {
  if (callers->traps) feclearexcept(callers->traps);
  fesetmode(&callers->mode);
}

/* Holds until the end of the enclosing block. Each public call that computes with floats, or
 * prints or parses them, begins with it. */
#define USE_DEFAULT_FLOAT_MODE()                                                                   \
  __attribute__((cleanup(restore_float_mode), unused)) const float_mode callers_float_mode =       \
      enter_default_float_mode()

#endif
