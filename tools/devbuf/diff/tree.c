/* Comparing directories. Every file under them is judged, or named as skipped. */
#include "diff.h"

#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

/* The files under a directory, with those of one name together. */
typedef struct listing {
  const char *root;
  namesake *files;
  int count;
} listing;

static bool holds_tensors(const char *path) {
  return has_extension(path, ".safetensors") || has_extension(path, ".npy") ||
         has_extension(path, ".npz");
}

/* Standard output is for outcomes alone when they are JSON. */
static void tell_skipped(const tally *t, const char *path) {
  FILE *stream = t->given->json ? stderr : stdout;
  print_text(stream, path);
  fputs(": skipped\n", stream);
}

/* ---- Listing ---- */

/* Logs and the like differ between any two runs. */
static bool is_excluded(const options *given, const char *name) {
  static const char *const usual[] = {"*.log", "*.xml", "*.md", ".git*", ".DS_Store"};
  for (int i = 0; i < COUNT(usual); i++)
    if (!holds_tensors(name) && fnmatch(usual[i], name, 0) == 0) return true;
  for (int i = 0; i < given->exclusion_count; i++)
    if (fnmatch(given->exclusions[i], name, 0) == 0) return true;
  return false;
}

/* Takes a mark and a number off the end of the first `length` characters, if they are there. */
static int without_number(const char *path, int length, char mark) {
  int start = length;
  while (start > 0 && path[start - 1] >= '0' && path[start - 1] <= '9') start--;
  return start > 0 && start < length && path[start - 1] == mark ? start - 1 : length;
}

static bool is_dump(const char *path) {
  devbuf_file *file = NULL;
  const bool dump = devbuf_file_open(path, &file) == DEVBUF_OK && devbuf_is_dump(file);
  devbuf_file_close(file);
  return dump;
}

/* A failing case leaves its kernel's inputs beside its dumps, with nothing to hold them against. */
static bool holds_operands(const char *path) {
  devbuf_file *file = NULL;
  const bool operands =
      devbuf_file_open(path, &file) == DEVBUF_OK && metadata_of(file, "devbuf.operands");
  devbuf_file_close(file);
  return operands;
}

/* Any other tensor file is trouble in a directory of dumps. An archive never holds one. */
static bool may_be_dump(const char *path) {
  return holds_tensors(path) && !has_extension(path, ".npz") && !holds_operands(path);
}

static void add_file(listing *list, const char *path) {
  const char *inner = path + strlen(list->root), *extension = "";
  inner += *inner == '/';
  int length = (int)strlen(inner);
  if (has_extension(path, ".safetensors") && strpbrk(inner, "~@") && is_dump(path)) {
    extension = strrchr(inner, '.');
    length = without_number(inner, without_number(inner, (int)(extension - inner), '@'), '~');
  }
  namesake file = {strdup(path)};
  list->files = reallocarray(list->files, (size_t)list->count + 1, sizeof file);
  if (!file.path || !list->files || asprintf(&file.name, "%.*s%s", length, inner, extension) < 0)
    DIE("out of memory");
  list->files[list->count++] = file;
}

static int by_name_and_number(const void *left, const void *right) {
  const namesake *a = left, *b = right;
  const int order = strcmp(a->name, b->name);
  return order ? order : strverscmp(a->path, b->path);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
  return strcmp((*a)->fts_name, (*b)->fts_name);
}

static listing list_files(tally *t, char *root) {
  listing list = {root};
  FTS *tree = fts_open((char *[]){root, NULL}, FTS_LOGICAL, by_name);
  if (!tree) DIE("cannot read %s: %m", root);
  for (FTSENT *entry; (entry = fts_read(tree));) {
    const int kind = entry->fts_info;
    const char *path = entry->fts_path;
    if (kind == FTS_DP || kind == FTS_DC) continue;
    if (entry->fts_level > 0 && is_excluded(t->given, entry->fts_name)) {
      tell_skipped(t, path);
      fts_set(tree, entry, FTS_SKIP);
    } else if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) {
      TROUBLE_WITH(t, "cannot read %s: %s", path, strerror(entry->fts_errno));
    } else if (fnmatch(".devbuf-*.tmp", entry->fts_name, 0) == 0) {
      TROUBLE_WITH(t, "%s is a file that devbuf did not finish, so a result is missing", path);
    } else if (kind == FTS_F) {
      add_file(&list, path);
    } else if (kind != FTS_D) {
      TROUBLE_WITH(t, "%s is not a regular file, nor a link to one", path);
    }
  }
  fts_close(tree);
  if (list.count) qsort(list.files, (size_t)list.count, sizeof *list.files, by_name_and_number);
  return list;
}

static void free_listing(listing *list) {
  for (int i = 0; i < list->count; i++) {
    free(list->files[i].path);
    free(list->files[i].name);
  }
  free(list->files);
}

/* ---- Comparing ---- */

/* The offset of the first byte that differs or that one stream lacks, or -1. */
static int64_t first_difference(FILE *a, FILE *b) {
  static char bytes[2][1 << 16];
  for (int64_t offset = 0;; offset += (int64_t)sizeof *bytes) {
    const size_t in_a = fread(bytes[0], 1, sizeof *bytes, a);
    const size_t in_b = fread(bytes[1], 1, sizeof *bytes, b);
    if (in_a != in_b || memcmp(bytes[0], bytes[1], in_a) != 0) {
      size_t i = 0;
      while (i < in_a && i < in_b && bytes[0][i] == bytes[1][i]) i++;
      return offset + (int64_t)i;
    }
    if (in_a < sizeof *bytes) return -1;
  }
}

static void diff_bytes(tally *t, const char *got, const char *want) {
  FILE *a = fopen(got, "rb"), *b = a ? fopen(want, "rb") : NULL;
  const int64_t offset = b ? first_difference(a, b) : -1;
  if (!b || ferror(a) || ferror(b)) {
    TROUBLE_WITH(t, "cannot read %s: %m", !a || ferror(a) ? got : want);
  } else if (offset >= 0) {
    outcome o = {got, .verdict = DEVBUF_FAIL};
    GIVE_REASON(&o,
                "the files differ from byte %" PRId64 " on; --dtype and --shape compare raw dumps "
                "by value, and --exclude skips a file",
                offset);
    tell(t, &o);
  }
  if (a) fclose(a);
  if (b) fclose(b);
}

/* How many files from the one at `first` on have this name. */
static int count_namesakes(const listing *list, int first, const char *name) {
  int end = first;
  while (end < list->count && strcmp(list->files[end].name, name) == 0) end++;
  return end - first;
}

static void diff_listings(tally *t, const listing *got, const listing *want) {
  for (int i = 0, j = 0; i < got->count || j < want->count;) {
    const bool got_leads =
        j == want->count || (i < got->count && strcmp(got->files[i].name, want->files[j].name) < 0);
    const char *name = got_leads ? got->files[i].name : want->files[j].name;
    const int in_got = count_namesakes(got, i, name), in_want = count_namesakes(want, j, name);
    if (in_got && in_want) find_partners(&got->files[i], in_got, &want->files[j], in_want);
    for (const int end = i + in_got; i < end; i++) {
      const namesake *file = &got->files[i];
      if (!file->partner)
        tell_missing(t, file->path, NULL, want->root);
      else
        (holds_tensors(file->path) || t->given->rank >= 0 ? diff_files : diff_bytes)(
            t, file->path, file->partner->path);
    }
    for (const int end = j + in_want; j < end; j++)
      if (!want->files[j].partner) tell_missing(t, want->files[j].path, NULL, got->root);
  }
}

void diff_trees(tally *t, char *got, char *want) {
  listing a = list_files(t, got);
  if (want) {
    listing b = list_files(t, want);
    diff_listings(t, &a, &b);
    free_listing(&b);
  } else {
    for (int i = 0; i < a.count; i++)
      if (may_be_dump(a.files[i].path))
        diff_files(t, a.files[i].path, NULL);
      else
        tell_skipped(t, a.files[i].path);
  }
  free_listing(&a);
}
