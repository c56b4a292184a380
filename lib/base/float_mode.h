/* A caller may flush subnormals, round another way or trap, and no result may depend on that. */
#ifndef BASE_FLOAT_MODE_H
#define BASE_FLOAT_MODE_H

#include <fenv.h>

static inline femode_t enter_default_float_mode(void) {
  femode_t callers;
  fegetmode(&callers);
  fesetmode(FE_DFL_MODE);
  return callers;
}

static inline void restore_float_mode(const femode_t *callers) {
  fesetmode(callers);
}

/* Holds until the end of the enclosing block. Each public call that computes with floats, or
 * prints or parses them, begins with it. */
#define USE_DEFAULT_FLOAT_MODE()                                                                   \
  __attribute__((cleanup(restore_float_mode), unused)) const femode_t callers_float_mode =         \
      enter_default_float_mode()

#endif
