/* The names of dumps: NAME[~USE][@COPY].safetensors.
 *
 * USE counts a name's uses in one process, passes included, so that it is the same in every run.
 * COPY sets apart processes that reach the same use: forked children, ranks and later runs. */
#include "dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_LIMIT = 200, LONGEST_ENDING = 32 };

/* Leaves only characters that every file system and shell takes. A long name ends in its hash. */
static void escape(const char *name, char *escaped, size_t size) {
  uint64_t hash = UINT64_C(0xCBF29CE484222325);
  size_t length = 0;
  for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
    const bool plain = (*c >= '0' && *c <= '9') || ((*c | 32) >= 'a' && (*c | 32) <= 'z') ||
                       *c == '_' || (length && (*c == '.' || *c == '-'));
    hash = (hash ^ *c) * UINT64_C(0x100000001B3);
    if (length <= NAME_LIMIT)
      length += (size_t)snprintf(escaped + length, size - length, plain ? "%c" : "%%%02X", *c);
  }
  if (length > NAME_LIMIT)
    snprintf(escaped + NAME_LIMIT - 17, size - (NAME_LIMIT - 17), "+%016" PRIx64, hash);
}

static pthread_mutex_t uses_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_uses(void) {
  pthread_mutex_lock(&uses_lock);
}

static void unlock_uses(void) {
  pthread_mutex_unlock(&uses_lock);
}

/* A child must not inherit the lock from a thread that it does not have. */
__attribute__((constructor)) static void hold_uses_across_forks(void) {
  pthread_atfork(lock_uses, unlock_uses, unlock_uses);
}

/* How often this process has used the name, this time included; 0 if there is no memory. */
static int64_t count_use(const char *escaped) {
  static json_t *uses;
  lock_uses();
  if (!uses) uses = json_object();
  const int64_t count = json_integer_value(json_object_get(uses, escaped)) + 1;
  const int failed = json_object_set_new(uses, escaped, json_integer(count));
  unlock_uses();
  return failed ? 0 : count;
}

devbuf_status name_dump(const char *directory, const char *name, dump_name *chosen) {
  char escaped[NAME_LIMIT + 4], suffix[24] = "";
  escape(name, escaped, sizeof escaped);
  const int64_t use = count_use(escaped);
  REQUIRE_MEMORY(use);
  if (use > 1) snprintf(suffix, sizeof suffix, "~%" PRId64, use);
  chosen->copy = 0;
  chosen->stem_length = snprintf(chosen->path, PATH_MAX, "%s/%s%s", directory, escaped, suffix);
  REQUIRE(chosen->stem_length < PATH_MAX - LONGEST_ENDING, "DEVBUF_DUMP_DIR is too long");
  return DEVBUF_OK;
}

static devbuf_status make_directories(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
      return FAIL(DEVBUF_IO, "cannot make the directory %s for dumps: %m", path);
    *slash = '/';
  }
  return DEVBUF_OK;
}

static void skip_taken_names(dump_name *name) {
  char *ending = name->path + name->stem_length;
  struct stat taken;
  do {
    if (++name->copy == 1)
      snprintf(ending, LONGEST_ENDING, ".safetensors");
    else
      snprintf(ending, LONGEST_ENDING, "@%d.safetensors", name->copy);
  } while (lstat(name->path, &taken) == 0);
}

devbuf_status find_room_for_dump(dump_name *name) {
  TRY(make_directories(name->path));
  skip_taken_names(name);
  return DEVBUF_OK;
}

/* The name is claimed with an empty file, since the file systems of clusters have no rename that
 * refuses to replace, and others have no links. */
devbuf_status commit_dump(devbuf_file *file, dump_name *name) {
  TRY(file_finish(file));
  int claim;
  while ((claim = open(name->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0) {
    if (errno != EEXIST) return FAIL(DEVBUF_IO, "cannot create: %m");
    skip_taken_names(name);
  }
  close(claim);
  const devbuf_status status = file_rename(file, name->path);
  if (status != DEVBUF_OK) unlink(name->path);
  return status;
}
