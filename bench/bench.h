/* The benchmark is a table of rows (rows.c). A row names an operation (operations.c) on operands
 * of some shape (shapes.c), and the goals that its time is held against (main.c, results.c). */
#ifndef BENCH_H
#define BENCH_H

#include "peers/peer.h"

#include <devbuf/devbuf.h>

#include <stdio.h>

#define KIB INT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* The logical extents, which all operands of a row share. */
typedef enum geometry {
  FLAT,
  MATRIX,
  SQUARE,
  ODD_MATRIX,
  TALL,
  BATCH,
  SMALL_ITEMS,
  TINY_ITEMS,
  IMAGES
} geometry;

typedef enum storage {
  ROWS,
  COLUMNS,
  ROWS_ODD_LD,
  COLUMNS_ODD_LD,
  HALF_PADDING,
  MISALIGNED,
  REVERSED,
  EVERY_OTHER,
  POINTER_TABLE,
  INTERLEAVED,
  NCHW,
  NC32HW32,
  BAND,
  PACKED_TRIANGLE
} storage;

typedef struct operand {
  devbuf_type type;
  storage storage;
  devbuf_memory memory;
} operand;

/* How the result of a comparison row differs from its reference. */
typedef enum likeness { NEAR, EXACT, ONE_WRONG, ALL_WRONG, NEVER_WRITTEN } likeness;

#define DEVBUF "devbuf"
#define FASTEST_PEER ""

/* At least `ratio` times the rate at which `row` is done by devbuf, or by the fastest peer whose
 * name contains `by`. Without `row`, the row itself. */
typedef struct goal {
  const char *label, *row, *by;
  double ratio;       /* on a GPU, at the large size; 0 for a reference that is only shown */
  double small_ratio; /* if set, the target under 16 MiB, and `ratio` holds from there on */
  int64_t size;       /* of the reference, if not the row's own */
} goal;

#define GOALS 2

typedef struct trial trial;

/* Each step returns NULL, or the cause of its failure. Only `run` is timed. */
typedef struct operation {
  const char *(*prepare)(trial *t), *(*run)(trial *t), *(*verify)(trial *t);
} operation;

extern const operation filling, allocating, copying, comparing, digesting, checking, test_case;

typedef struct row {
  char name[64];
  const operation *operation;
  geometry geometry;
  operand a, b; /* output and input, or result and reference */
  devbuf_pattern pattern;
  likeness likeness;
  devbuf_rule rule;
  devbuf_triangle triangle; /* that is compared */
  unsigned copy_flags;
  bool frozen;
  bool scales;   /* part of --scaling */
  int64_t limit; /* larger sizes are cut down to this */
  goal goals[GOALS];
} row;

/* Ends with an empty row. */
const row *make_rows(void);

/* One row at one size, done by devbuf or by a peer. */
struct trial {
  devbuf_device *device;
  const row *row;
  const peer *peer;
  int64_t size;  /* bytes of the widest operand */
  int64_t moved; /* bytes that must move; set by `prepare` */
  devbuf_buffer *a, *b, *spare;
  devbuf_view a_view, b_view;
  devbuf_tolerance tolerance;
  devbuf_report report;
  devbuf_digest digest;
  peer_job job;
};

/* Allocates a poisoned operand of the trial's shape. */
devbuf_status allocate(const trial *t, operand kind, devbuf_buffer **buffer);

typedef struct result {
  const devbuf_device_info *device;
  const row *row;
  int64_t size;
  char by[32];
  enum { RUNNING, TIMED, SKIPPED, FAILED } state;
  double seconds;
  int64_t moved;
  int64_t extra; /* device memory in use beyond the operands, or -1 if not measured */
  char cause[256];
} result;

/* A goal with its reference found. A target of 0 means none. */
typedef struct standing {
  const char *label;
  double ratio, target;
} standing;

void print_headings(const devbuf_device_info *device, FILE *csv);
/* Returns how many targets the result misses. */
int print_result(const result *r, const standing *standings, int count, FILE *csv);

#endif
