/* A whole test case as a user writes it, run by each test framework. */
#ifndef BENCH_FIXTURE_H
#define BENCH_FIXTURE_H

#include "timing.h"

#include <devbuf/devbuf.h>

DEVBUF_BEGIN

typedef struct fixture_case {
  devbuf_pattern pattern;
  uint64_t seed;    /* C is the first fill of this seed */
  devbuf_view want; /* ready, on a handle that outlives the test */
  devbuf_tolerance tolerance;
  bool frozen;    /* A and B */
  bool pointers;  /* asks for the operands' addresses, as a launch does */
  int trials;     /* if not 0, it is written as a devbuf_case */
  double seconds; /* from before the fixture opens the device until it has closed it */
} fixture_case;

/* Each prints what its framework prints, and gives true if the test passed. */
bool run_in_cmocka(fixture_case *c);
bool run_in_gtest(fixture_case *c);

DEVBUF_END
#endif
