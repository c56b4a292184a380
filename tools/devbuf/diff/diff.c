/* devbuf diff: which tensor is held against which. */
#include "diff.h"

#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct tally {
  const options *given;
  devbuf_device *device;
  int64_t verdicts[DEVBUF_PASS + 1];
  bool trouble, has_mismatches;
  devbuf_map map; /* of the first tensor with mismatches, else of the last one */
} tally;

static bool succeeds(tally *t, devbuf_status status) {
  if (status != DEVBUF_OK) complain("%s", devbuf_error());
  t->trouble |= status != DEVBUF_OK;
  return status == DEVBUF_OK;
}

static void tell(tally *t, const outcome *o) {
  t->verdicts[o->report ? o->report->verdict : DEVBUF_FAIL]++;
  if (o->report && !t->has_mismatches) {
    t->map = o->report->map;
    t->has_mismatches = o->report->mismatches > 0;
  }
  (t->given->json ? print_outcome_as_json : print_outcome)(o);
}

static void tell_missing(tally *t, const char *file, const char *name, const char *from) {
  char reason[PATH_MAX + 16];
  snprintf(reason, sizeof reason, "missing from %s", from);
  tell(t, &(outcome){file, name, .reason = reason});
}

static bool same_shape(operand left, operand right, char *reason, size_t size) {
  const devbuf_layout *a = &tensor_of(left)->layout, *b = &tensor_of(right)->layout;
  if (a->rank == b->rank && memcmp(a->extent, b->extent, (size_t)a->rank * sizeof *a->extent) == 0)
    return true;
  snprintf(reason, size, "the shapes differ: %s against %s", SHAPE(a->rank, a->extent),
           SHAPE(b->rank, b->extent));
  return false;
}

/* The command line overrides a recorded rule, but not the part of the matrix that it covers. */
static void diff_tensors(tally *t, comparison job) {
  devbuf_tolerance *tolerance = &job.record.tolerance;
  const devbuf_tolerance recorded = *tolerance;
  if (t->given->has_rule) {
    *tolerance = t->given->tolerance;
    tolerance->triangle = recorded.triangle;
    job.bound.file = NULL;
  }
  tolerance->equal_nan = recorded.equal_nan || t->given->tolerance.equal_nan;

  char reason[512];
  devbuf_report report;
  outcome o = {devbuf_file_path(job.got.file), tensor_of(job.got)->name, .reason = reason,
               .recorded_device = job.record.device};
  if (same_shape(job.got, job.want, reason, sizeof reason) &&
      (!job.bound.file || same_shape(job.got, job.bound, reason, sizeof reason))) {
    if (judge(t->device, &job, &report) != DEVBUF_OK) {
      complain("cannot compare \"%s\" of %s: %s", o.name, o.file, devbuf_error());
      t->trouble = true;
      return;
    }
    o.report = &report;
  }
  tell(t, &o);
}

/* One dump is repeated. Of two, the outputs are compared, under the second one's tolerance. */
static void diff_dumps(tally *t, const devbuf_file *a, const devbuf_file *b) {
  devbuf_record first, second;
  const devbuf_file *reference = b ? b : a;
  if (!succeeds(t, devbuf_read_record(a, &first)) ||
      !succeeds(t, devbuf_read_record(reference, &second)))
    return;
  if (first.seed != second.seed || first.salt != second.salt)
    complain("note: %s and %s were made with different seeds", devbuf_file_path(a),
             devbuf_file_path(b));
  comparison job = {{a, first.got},
                    {reference, b ? second.got : second.want},
                    {second.bound < 0 ? NULL : reference, second.bound},
                    second};
  job.record.device = first.device;
  job.record.seed = first.seed;
  job.record.salt = first.salt;
  diff_tensors(t, job);
}

static bool has(const devbuf_file *file, const char *name, int *index) {
  return devbuf_file_find(file, name, index) == DEVBUF_OK;
}

/* A file with a single tensor offers it under any name. */
static void diff_chosen(tally *t, const devbuf_file *a, const devbuf_file *b, const char *name) {
  comparison job = {{a}, {b}};
  const bool in_a = has(a, name, &job.got.index), in_b = has(b, name, &job.want.index);
  if (!in_a && !in_b) {
    succeeds(t, DEVBUF_INVALID);
  } else if ((in_a || devbuf_file_count(a) == 1) && (in_b || devbuf_file_count(b) == 1)) {
    diff_tensors(t, job);
  } else {
    tell_missing(t, devbuf_file_path(in_a ? a : b), name, devbuf_file_path(in_a ? b : a));
  }
}

static void diff_by_name(tally *t, const devbuf_file *a, const devbuf_file *b) {
  int other;
  for (int i = 0; i < devbuf_file_count(a); i++) {
    const char *name = devbuf_file_tensor(a, i)->name;
    if (has(b, name, &other))
      diff_tensors(t, (comparison){{a, i}, {b, other}});
    else
      tell_missing(t, devbuf_file_path(a), name, devbuf_file_path(b));
  }
  for (int i = 0; i < devbuf_file_count(b); i++) {
    const char *name = devbuf_file_tensor(b, i)->name;
    if (!has(a, name, &other)) tell_missing(t, devbuf_file_path(b), name, devbuf_file_path(a));
  }
}

static void diff_open_files(tally *t, const devbuf_file *a, const devbuf_file *b) {
  const char *name = t->given->tensor;
  if (!b && !devbuf_is_dump(a)) {
    complain("%s is not a dump, so diff needs a second file", devbuf_file_path(a));
    t->trouble = true;
  } else if (!b || (!name && devbuf_is_dump(a) && devbuf_is_dump(b))) {
    diff_dumps(t, a, b);
  } else if (name || (devbuf_file_count(a) == 1 && devbuf_file_count(b) == 1)) {
    diff_chosen(t, a, b, name);
  } else {
    diff_by_name(t, a, b);
  }
}

static void diff_files(tally *t, const char *got, const char *want) {
  devbuf_file *a = NULL, *b = NULL;
  if (succeeds(t, devbuf_file_open(got, &a)) && (!want || succeeds(t, devbuf_file_open(want, &b))))
    diff_open_files(t, a, b);
  devbuf_file_close(a);
  devbuf_file_close(b);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Visits the tensor files under `root`. Those that `other` lacks fail; the rest are compared if
 * `compare` is set. */
static void diff_tree(tally *t, char *root, const char *other, bool compare) {
  FTS *tree = fts_open((char *[]){root, NULL}, FTS_LOGICAL, by_name);
  if (!tree) DIE("cannot read %s: %m", root);
  for (const FTSENT *entry; (entry = fts_read(tree));) {
    const char *path = entry->fts_path, *inner = path + strlen(root);
    if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR || entry->fts_info == FTS_NS) {
      complain("cannot read %s: %s", path, strerror(entry->fts_errno));
      t->trouble = true;
    } else if (!S_ISDIR(entry->fts_statp->st_mode) &&
               (has_extension(path, ".safetensors") || has_extension(path, ".npy"))) {
      char twin[2 * PATH_MAX];
      if (other) snprintf(twin, sizeof twin, "%s/%s", other, inner + (*inner == '/'));
      if (other && access(twin, F_OK) != 0)
        tell_missing(t, path, NULL, other);
      else if (compare)
        diff_files(t, path, other ? twin : NULL);
    }
  }
  fts_close(tree);
}

static bool is_directory(const char *path) {
  struct stat about;
  if (stat(path, &about) != 0) DIE("%s: cannot open: %m", path);
  return S_ISDIR(about.st_mode);
}

result run_diff(const options *given, devbuf_device *device) {
  char *got = given->operands[0], *want = given->operand_count > 1 ? given->operands[1] : NULL;
  if (given->png && !has_extension(given->png, ".png"))
    DIE("--png takes a name that ends in .png, not \"%s\"", given->png);
  if (given->tensor && !want) DIE("--tensor needs two files or directories");
  if (want && is_directory(got) != is_directory(want))
    DIE("of %s and %s, only one is a directory", got, want);
  tally t = {given, device};
  if (is_directory(got)) {
    diff_tree(&t, got, want, true);
    if (want) diff_tree(&t, want, got, false);
  } else {
    diff_files(&t, got, want);
  }

  const int64_t passed = t.verdicts[DEVBUF_PASS], failed = t.verdicts[DEVBUF_FAIL];
  const int64_t inconclusive = t.verdicts[DEVBUF_INCONCLUSIVE];
  const int64_t total = passed + failed + inconclusive;
  if (total == 0 && !t.trouble) DIE("there is no tensor to compare in %s", got);
  if (total > 1 && !given->json)
    printf("%" PRId64 " passed, %" PRId64 " failed, %" PRId64 " inconclusive\n", passed, failed,
           inconclusive);
  if (given->png && total) write_map(given->png, &t.map);
  return t.trouble ? TROUBLE : passed < total ? DIFFERENT : SUCCESS;
}
