/* The parts of devbuf diff: diff.c pairs tensors, judge.c compares, outcome.c tells. */
#ifndef DIFF_H
#define DIFF_H

#include "../command.h"

typedef struct operand {
  const devbuf_file *file;
  int index;
} operand;

typedef struct comparison {
  operand got, want, bound; /* the bound's file may be NULL */
  devbuf_record record;     /* the tolerance, and what else a dump remembers */
} comparison;

static inline const devbuf_tensor *tensor_of(operand o) {
  return devbuf_file_tensor(o.file, o.index);
}

/* The tensors must have one shape. */
devbuf_status judge(devbuf_device *device, const comparison *job, devbuf_report *report);

typedef struct outcome {
  const char *file, *name;
  const devbuf_report *report; /* NULL if the tensors could not be compared, */
  const char *reason;          /* and then why */
  const char *recorded_device; /* NULL unless `got` is from a dump */
} outcome;

void print_outcome(const outcome *o);
void print_outcome_as_json(const outcome *o);
void write_map(const char *path, const devbuf_map *map);

#endif
