/* The dump format, which docs/formats.md specifies. */
#include "dump.h"

#include "file.h"
#include "runtime/runner.h"

#include <devbuf/codec.h>

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define VERSION_KEY "devbuf.dump"
#define VERSION "1"
enum { NAME_LIMIT = 200 };

static const char *const tensor_names[] = {"got", "want", "bound"};
static const char *const booleans[] = {"false", "true", NULL};
static const char *const triangles[] = {"full", "upper", "lower", NULL};
static const char *const rules[] = {"close",     "bits",     "ulp",           "relative", "bound",
                                    "frobenius", "one_norm", "infinity_norm", NULL};

/* ---- Naming ---- */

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

/* How often this process has used the name, this time included; 0 if there is no memory. */
static int64_t count_use(const char *escaped) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static json_t *uses;
  pthread_mutex_lock(&lock);
  if (!uses) uses = json_object();
  const int64_t count = json_integer_value(json_object_get(uses, escaped)) + 1;
  const int failed = json_object_set_new(uses, escaped, json_integer(count));
  pthread_mutex_unlock(&lock);
  return failed ? 0 : count;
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

static devbuf_status choose_path(const char *directory, const char *name, char *path) {
  char escaped[NAME_LIMIT + 4], suffix[24] = "";
  escape(name, escaped, sizeof escaped);
  const int64_t use = count_use(escaped);
  REQUIRE_MEMORY(use);
  if (use > 1) snprintf(suffix, sizeof suffix, "~%" PRId64, use);
  REQUIRE(snprintf(path, PATH_MAX, "%s/%s%s.safetensors", directory, escaped, suffix) < PATH_MAX,
          "DEVBUF_DUMP_DIR is too long");
  return DEVBUF_OK;
}

/* ---- Writing ---- */

#define NUMBER(type, code) devbuf_scalar_text(type, (uint64_t)(code), (char[DEVBUF_SCALAR_TEXT]){0})

static devbuf_status save(const char *path, devbuf_view got, devbuf_view want,
                          const devbuf_report *report) {
  const devbuf_tolerance *tolerance = &report->tolerance;
  REQUIRE((unsigned)tolerance->rule <= DEVBUF_RULE_INFINITY_NORM &&
              (unsigned)tolerance->triangle <= DEVBUF_LOWER,
          "the report is not one that a comparison made");
  TRY(check_view(&got));
  TRY(check_view(&want));
  REQUIRE(same_shape(&got.layout, &want.layout), "the shapes of the views differ");
  devbuf_view views[3] = {got, want};
  devbuf_band band;
  TRY(effective_band(views, 2, &(devbuf_shard){{0}}, DEVBUF_FULL, &band));
  const char *const metadata[][2] = {
      {VERSION_KEY, VERSION},
      {"verdict", devbuf_verdict_name(report->verdict)},
      {"device", report->device},
      {"seed", NUMBER(DEVBUF_U64, report->seed)},
      {"salt", NUMBER(DEVBUF_U64, report->salt)},
      {"rule", rules[tolerance->rule]},
      {"atol", NUMBER(DEVBUF_F64, devbuf_f64_bits(tolerance->atol))},
      {"rtol", NUMBER(DEVBUF_F64, devbuf_f64_bits(tolerance->rtol))},
      {"ulps", NUMBER(DEVBUF_U64, tolerance->ulps)},
      {"equal_nan", booleans[tolerance->equal_nan]},
      {"triangle", triangles[tolerance->triangle]},
      {"batched", booleans[got.layout.batched || want.layout.batched]},
      {band.limited ? "below" : NULL, NUMBER(DEVBUF_S64, band.below)},
      {"above", NUMBER(DEVBUF_S64, band.above)},
      {NULL}};
  const bool bounded = tolerance->rule == DEVBUF_RULE_BOUND;
  if (bounded) views[2] = devbuf_broadcast(tolerance->bound, got.layout.rank, got.layout.extent);
  return devbuf_save_all(path, 2 + bounded, tensor_names, views, (const char *const *)metadata);
}

bool dump_is_wanted(devbuf_verdict verdict) {
  const char *directory = getenv("DEVBUF_DUMP_DIR"), *which = getenv("DEVBUF_DUMP");
  if (!directory || !*directory) return false;
  return which && *which ? strcmp(which, "all") == 0 : verdict != DEVBUF_PASS;
}

devbuf_status devbuf_dump(devbuf_view got, devbuf_view want, const devbuf_report *report,
                          const char *name, char *path, size_t path_size) {
  if (path && path_size) *path = '\0';
  REQUIRE_POINTER(report);
  REQUIRE(name && *name, "a dump needs a name");
  const char *directory = getenv("DEVBUF_DUMP_DIR"), *which = getenv("DEVBUF_DUMP");
  const bool all = which && *which, anywhere = directory && *directory;
  REQUIRE(!all || strcmp(which, "all") == 0, "DEVBUF_DUMP is \"%s\"; it must be all, or unset",
          which);
  REQUIRE(!all || anywhere, "DEVBUF_DUMP=all needs DEVBUF_DUMP_DIR");
  if (!anywhere) return DEVBUF_OK;
  char chosen[PATH_MAX];
  TRY(choose_path(directory, name, chosen)); /* passes count too, so that every run agrees */
  if (!dump_is_wanted(report->verdict)) return DEVBUF_OK;
  TRY(make_directories(chosen));
  TRY(save(chosen, got, want, report));
  if (path) snprintf(path, path_size, "%s", chosen);
  return DEVBUF_OK;
}

/* ---- Reading. A field that is missing or bad leaves its key in `bad`. ---- */

typedef struct fields {
  const json_t *metadata;
  const char *bad;
} fields;

static const char *text_field(fields *f, const char *key) {
  const char *text = json_string_value(json_object_get(f->metadata, key));
  if (!text) f->bad = key;
  return text ? text : "";
}

static int choice_field(fields *f, const char *key, const char *const *choices) {
  for (int i = 0; choices[i]; i++)
    if (strcmp(text_field(f, key), choices[i]) == 0) return i;
  f->bad = key;
  return 0;
}

static uint64_t integer_field(fields *f, const char *key) {
  const char *text = text_field(f, key);
  char *end;
  errno = 0;
  const uint64_t value = strtoull(text, &end, 10);
  if (errno || end == text || *end) f->bad = key;
  return value;
}

/* A slice may lie to one side of its band, so the number may be negative. */
static int64_t diagonal_field(fields *f, const char *key) {
  const int64_t value = (int64_t)integer_field(f, key);
  if (value < INT64_MIN / 2 || value > INT64_MAX / 2) f->bad = key;
  return value;
}

static double real_field(fields *f, const char *key) {
  const char *text = text_field(f, key);
  char *end;
  locale_t neutral = newlocale(LC_ALL_MASK, "C", NULL);
  const double value = strtod_l(text, &end, neutral);
  freelocale(neutral);
  if (end == text || *end) f->bad = key;
  return value;
}

bool devbuf_is_dump(const devbuf_file *file) {
  return file && json_object_get(file->metadata, VERSION_KEY);
}

devbuf_status devbuf_read_record(const devbuf_file *dump, devbuf_record *record) {
  REQUIRE_POINTER(dump);
  REQUIRE_POINTER(record);
  REQUIRE(devbuf_is_dump(dump), "%s is not a dump", dump->path);
  fields f = {dump->metadata};
  if (strcmp(text_field(&f, VERSION_KEY), VERSION) != 0)
    return FAIL(DEVBUF_UNSUPPORTED, "%s is a dump of version %s, and this devbuf reads " VERSION,
                dump->path, text_field(&f, VERSION_KEY));
  devbuf_record found = {.bound = -1};
  found.tolerance.rule = (devbuf_rule)choice_field(&f, "rule", rules);
  found.tolerance.atol = real_field(&f, "atol");
  found.tolerance.rtol = real_field(&f, "rtol");
  found.tolerance.ulps = integer_field(&f, "ulps");
  found.tolerance.equal_nan = choice_field(&f, "equal_nan", booleans);
  found.tolerance.triangle = (devbuf_triangle)choice_field(&f, "triangle", triangles);
  found.batched = choice_field(&f, "batched", booleans);
  if (json_object_get(f.metadata, "below"))
    found.stored = (devbuf_band){true, diagonal_field(&f, "below"), diagonal_field(&f, "above")};
  found.seed = integer_field(&f, "seed");
  found.salt = integer_field(&f, "salt");
  found.device = text_field(&f, "device");
  REQUIRE(!f.bad, "%s: the dump's \"%s\" is missing or malformed", dump->path, f.bad);

  TRY(devbuf_file_find(dump, tensor_names[0], &found.got));
  TRY(devbuf_file_find(dump, tensor_names[1], &found.want));
  if (found.tolerance.rule == DEVBUF_RULE_BOUND)
    TRY(devbuf_file_find(dump, tensor_names[2], &found.bound));
  *record = found;
  return DEVBUF_OK;
}
