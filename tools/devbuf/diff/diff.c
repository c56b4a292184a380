/* devbuf diff: which tensor is held against which. */
#include "diff.h"

#include <string.h>
#include <sys/stat.h>

bool succeeds(tally *t, devbuf_status status) {
  if (status != DEVBUF_OK) TROUBLE_WITH(t, "%s", devbuf_error());
  return status == DEVBUF_OK;
}

static void keep_map(tally *t, const outcome *o) {
  if (!o->compared || t->has_mismatches) return;
  t->has_map = true;
  t->map = o->report.map;
  t->has_mismatches = o->report.mismatches > 0;
}

void tell(tally *t, const outcome *o) {
  t->passed += o->verdict == DEVBUF_PASS;
  t->failed += o->verdict == DEVBUF_FAIL;
  t->inconclusive += o->verdict == DEVBUF_INCONCLUSIVE;
  keep_map(t, o);
  for (int i = 0; o->runs && i < 2; i++) keep_map(t, &o->runs[i]);
  (t->given->json ? print_outcome_as_json : print_outcome)(o);
}

void tell_missing(tally *t, const char *file, const char *name, const char *from) {
  outcome o = {file, name, .verdict = DEVBUF_FAIL};
  GIVE_REASON(&o, "missing from %s", from);
  tell(t, &o);
}

/* A plain file does not say who wrote its elements. */
static void diff_tensors(tally *t, operand got, operand want) {
  const comparison job = {got, want, .record.tolerance.trust = DEVBUF_TRUST_NOTHING};
  outcome o;
  if (judge(t, with_options(job, t->given), &o)) tell(t, &o);
}

static bool has(const devbuf_file *file, const char *name, int *index) {
  return devbuf_file_find(file, name, index) == DEVBUF_OK;
}

/* A file with a single tensor offers it under any name. */
static void diff_chosen(tally *t, const devbuf_file *a, const devbuf_file *b, const char *name) {
  operand got = {a}, want = {b};
  const bool in_a = has(a, name, &got.index), in_b = has(b, name, &want.index);
  if (!in_a && !in_b) {
    succeeds(t, DEVBUF_INVALID);
  } else if ((in_a || devbuf_file_count(a) == 1) && (in_b || devbuf_file_count(b) == 1)) {
    diff_tensors(t, got, want);
  } else {
    tell_missing(t, devbuf_file_path(in_a ? a : b), name, devbuf_file_path(in_a ? b : a));
  }
}

static void diff_by_name(tally *t, const devbuf_file *a, const devbuf_file *b) {
  int other;
  for (int i = 0; i < devbuf_file_count(a); i++) {
    const char *name = devbuf_file_tensor(a, i)->name;
    if (has(b, name, &other))
      diff_tensors(t, (operand){a, i}, (operand){b, other});
    else
      tell_missing(t, devbuf_file_path(a), name, devbuf_file_path(b));
  }
  for (int i = 0; i < devbuf_file_count(b); i++) {
    const char *name = devbuf_file_tensor(b, i)->name;
    if (!has(a, name, &other)) tell_missing(t, devbuf_file_path(b), name, devbuf_file_path(a));
  }
}

/* The members of two archives that are no tensors must still be alike, as their checksums tell. */
static void diff_skipped_members(tally *t, const devbuf_file *a, const devbuf_file *b) {
  note_skipped_members(t->given, a);
  note_skipped_members(t->given, b);
  if (!has_extension(devbuf_file_path(a), ".npz") || !has_extension(devbuf_file_path(b), ".npz"))
    return;
  for (int side = 0; side < 2; side++) {
    const devbuf_file *own = side ? b : a, *other = side ? a : b;
    for (const char *const *pair = devbuf_file_metadata(own); *pair; pair += 2) {
      const char *name = skipped_member(*pair), *theirs = metadata_of(other, *pair);
      outcome o = {devbuf_file_path(own), name, .verdict = DEVBUF_FAIL};
      GIVE_REASON(&o, "it is no tensor, and its bytes differ");
      if (!theirs)
        tell_missing(t, o.file, name, devbuf_file_path(other));
      else if (side == 0 && strcmp(pair[1], theirs) != 0)
        tell(t, &o);
    }
  }
}

static void diff_open_files(tally *t, const devbuf_file *a, const devbuf_file *b) {
  const char *name = t->given->tensor;
  if (b && !name) diff_skipped_members(t, a, b);
  if (!b && !devbuf_is_dump(a)) {
    TROUBLE_WITH(t, "%s is not a dump, so diff needs a second file", devbuf_file_path(a));
  } else if (!b) {
    diff_dump(t, a);
  } else if (!name && devbuf_is_dump(a) && devbuf_is_dump(b)) {
    diff_dumps(t, a, b);
  } else if (name || (devbuf_file_count(a) == 1 && devbuf_file_count(b) == 1)) {
    diff_chosen(t, a, b, name);
  } else {
    diff_by_name(t, a, b);
  }
}

/* Else it is trouble. */
static bool are_apart(tally *t, const char *got, const char *want) {
  struct stat a, b;
  const bool same = want && stat(got, &a) == 0 && stat(want, &b) == 0 && a.st_dev == b.st_dev &&
                    a.st_ino == b.st_ino;
  if (same)
    TROUBLE_WITH(t, "%s and %s are the same %s, so a match would prove nothing", got, want,
                 S_ISDIR(a.st_mode) ? "directory" : "file");
  return !same;
}

void diff_files(tally *t, const char *got, const char *want) {
  if (!are_apart(t, got, want)) return;
  devbuf_file *files[2] = {NULL};
  if (want ? open_inputs(t->given, (const char *[]){got, want}, files)
           : open_input(t->given, got, files)) {
    if (!t->in_directories) refuse_unused_hints(t->given);
    diff_open_files(t, files[0], files[1]);
  } else {
    t->trouble = true;
  }
  devbuf_file_close(files[0]);
  devbuf_file_close(files[1]);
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
  tally t = {given, device, .in_directories = is_directory(got)};
  if (!t.in_directories)
    diff_files(&t, got, want);
  else if (are_apart(&t, got, want))
    diff_trees(&t, got, want);

  const int64_t total = t.passed + t.failed + t.inconclusive;
  if (total == 0 && !t.trouble) DIE("there is no tensor to compare in %s", got);
  if (!t.trouble) refuse_unused_hints(given);
  if (total > 1 && !given->json)
    printf("%" PRId64 " passed, %" PRId64 " failed, %" PRId64 " inconclusive\n", t.passed, t.failed,
           t.inconclusive);
  if (given->png && t.has_map) write_map(given->png, &t.map);
  return t.trouble ? TROUBLE : t.passed < total ? DIFFERENT : SUCCESS;
}
