/* The parts of devbuf selftest. */
#ifndef SELFTEST_H
#define SELFTEST_H

#include "../command.h"

enum { MOST_SUMS = 128 };

typedef struct pin {
  const char *name;
  devbuf_digest digest;
} pin;

typedef struct selftest {
  devbuf_device *device, *cpu;
  pin sums[MOST_SUMS]; /* of the CPU's digests, by type and by pattern, so that a change is located
                        */
  int sum_count;
} selftest;

void add_to_sum(selftest *t, const char *name, devbuf_digest digest);

/* One line of the output. */
typedef struct section {
  int64_t cases, failures;
} section;

/* Counts a case. Gives true if it failed and is among the first few, which the caller describes. */
bool must_describe(section *s, bool passed);

/* These hold the device against the CPU. */
void test_fills(section *s, selftest *t);
void test_copies(section *s, selftest *t);
void test_comparisons(section *s, selftest *t);
void test_guards(section *s, selftest *t);

/* These hold the device's f16 and bf16 conversions against the codec. */
void test_widening(section *s, selftest *t);
void test_rounding_boundaries(section *s, selftest *t);
void test_every_float(section *s, selftest *t);

#endif
