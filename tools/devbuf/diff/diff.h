/* The parts of devbuf diff. */
#ifndef DIFF_H
#define DIFF_H

#include "../command.h"

typedef struct outcome {
  const char *file, *name;
  const char *recorded_device; /* NULL unless `got` is from a dump */
  devbuf_verdict verdict;
  char reason[1024]; /* for the verdict; empty if the report gives it */
  bool compared;     /* there is a report */
  devbuf_report report;
  const struct outcome *runs; /* NULL, or for two dumps each one's own comparison */
} outcome;

#define GIVE_REASON(o, ...) snprintf((o)->reason, sizeof(o)->reason, __VA_ARGS__)

/* What the command has found so far. */
typedef struct tally {
  const options *given;
  devbuf_device *device;
  int64_t passed, failed, inconclusive;
  bool in_directories, trouble, has_map, has_mismatches;
  devbuf_map map; /* of the first tensor with mismatches, else of the last one */
} tally;

/* ---- diff.c: which tensor is held against which ---- */

/* `want` is NULL for one dump. */
void diff_files(tally *t, const char *got, const char *want);

void tell(tally *t, const outcome *o);
void tell_missing(tally *t, const char *file, const char *name, const char *from);
#define TROUBLE_WITH(t, ...) (complain(__VA_ARGS__), (t)->trouble = true)
/* Else it is trouble, with the library's message. */
bool succeeds(tally *t, devbuf_status status);

/* ---- tree.c: which file is held against which ---- */

/* `want` is NULL for one directory of dumps. */
void diff_trees(tally *t, char *got, char *want);

/* ---- partners.c: which dump of one name is held against which ---- */

typedef struct namesake {
  char *path;
  char *name; /* the path within its directory, less the numbers that set dumps apart */
  const struct namesake *partner;
} namesake;

/* Gives partners to as many as it can. */
void find_partners(namesake *a, int a_count, namesake *b, int b_count);

/* ---- dumps.c ---- */

void diff_dump(tally *t, const devbuf_file *dump);
void diff_dumps(tally *t, const devbuf_file *a, const devbuf_file *b);

/* ---- judge.c ---- */

typedef struct comparison {
  operand got, want, bound; /* the bound's file may be NULL */
  devbuf_record record;     /* the tolerance, and what else a dump remembers */
  operand deviation, drift; /* of a reference, if their file is not NULL; they replace the rule */
} comparison;

/* The command line overrides a recorded rule, but not the part of the matrix that it covers. */
comparison with_options(comparison job, const options *given);

/* False if there was trouble. */
bool judge(tally *t, comparison job, outcome *o);

/* ---- outcome.c ---- */

void print_outcome(const outcome *o);
void print_outcome_as_json(const outcome *o);
void write_map(const char *path, const devbuf_map *map);

#endif
