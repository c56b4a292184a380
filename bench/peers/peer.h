/* A peer does the work of one row its own way, on packed memory. Each file of this directory is a
 * module, so that one benchmark starts on any machine. */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include <devbuf/status.h>

DEVBUF_BEGIN

/* What the constant fill writes in every byte. */
#define PEER_BYTE 0x3C

typedef struct peer_job {
  int gpu;              /* as hipSetDevice takes it */
  void *a, *b;          /* output and input, or result and reference */
  int64_t count, bytes; /* of each */
  double atol, rtol;
  uint64_t seed;
  bool first; /* the untimed call, in which a whole test case makes its reference ready */
  bool equal; /* the answer of a comparison */
} peer_job;

typedef struct peer {
  const char *row, *name;
  /* Returns when the work is done, with NULL or the cause of a failure. */
  const char *(*run)(peer_job *job);
} peer;

/* Ends with an empty entry. Not const, because hipcc would then copy it to the device. */
DEVBUF_API extern peer bench_peers[];

DEVBUF_END
#endif
