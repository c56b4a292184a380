/* Times each row through the public API: the call and its synchronisation, as a median. */
#include "bench.h"

#include <dlfcn.h>
#include <errno.h>
#include <getopt.h>
#include <libgen.h>
#include <limits.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: devbuf-bench [OPTION]... [REGEX]\n"
    "Times the rows whose names match REGEX, and the rows that they are held against.\n"
    "  --device NAME  as devbuf_open takes it\n"
    "  --sizes LIST   bytes an operand; by default 64K,16M,1G, or 64K,16M on the CPU\n"
    "  --no-peers     only devbuf and the ceilings\n"
    "  --scaling      rates from 1G to 40G against the first size, and extra device memory\n"
    "  --csv FILE     write the results there too\n"
    "  --list         print the names of the rows\n"
    "Exits with 1 if a row fails or gives a wrong result. A missed target is only reported.\n";

enum { MOST_SIZES = 8, MOST_PEERS = 64, MOST_RUNS = 201, SECONDS_A_GPU_ROW = 20 };

static struct {
  const char *device, *sizes;
  bool no_peers, scaling, list;
  regex_t filter;
  FILE *csv;
} options;

/* Shared with the process that measures, so that another can go on after a crash or a GPU fault. */
static struct ledger {
  devbuf_device_info device;
  int count, misses;
  result results[4096];
} * ledger;

static const goal no_goals[GOALS];
static const row *rows;
static devbuf_device *device;
static bool on_gpu;
static int64_t free_at_start;
static const peer *peers[MOST_PEERS];
static int peer_count;

static _Noreturn void quit(const char *what, const char *cause) {
  fprintf(stderr, "devbuf-bench: %s: %s\n", what, cause);
  exit(2);
}

/* ---- Timing ---- */

static const char *run(trial *t) {
  return t->peer ? t->peer->run(&t->job) : t->row->operation->run(t);
}

/* After one untimed call: as many as fit in 10 ms, and five unless they are very slow. */
static const char *time_runs(trial *t, double *median) {
  double seconds[MOST_RUNS], total = 0;
  int n = 0;
  t->job.first = true;
  const char *cause = devbuf_synchronize(device) ? devbuf_error() : run(t);
  t->job.first = false;
  const double patience = t->peer || !on_gpu ? 1 : 0.1;
  while (!cause && n < MOST_RUNS && total < (n < 5 ? patience : 0.01)) {
    const double start = now();
    cause = run(t);
    const double elapsed = now() - start;
    seconds[n++] = t->own_seconds > 0 ? t->own_seconds : elapsed;
    total += elapsed;
  }
  if (cause) return cause;
  *median = median_of(seconds, n);
  return NULL;
}

static devbuf_usage memory_usage(void) {
  devbuf_usage usage_now = {0};
  devbuf_memory_usage(device, &usage_now);
  return usage_now;
}

static void measure(result *r, const peer *by) {
  const operation *steps = r->row->operation;
  trial t = {device, r->row, by, r->size, .job = {.gpu = devbuf_info(device)->index, .seed = 7}};
  if (options.scaling) devbuf_trim(device);
  const devbuf_usage before = memory_usage();
  if (r->size * (r->row->b.type ? 2 : 1) > (before.free + before.pooled) / 10 * 9) {
    r->state = SKIPPED;
    strcpy(r->cause, "too little memory");
    return;
  }

  alarm(on_gpu ? SECONDS_A_GPU_ROW : 0);
  const char *cause = steps->prepare(&t);
  /* For a moment after gigabytes are released, the GPU has less bandwidth to give. */
  if (options.scaling && on_gpu) usleep(300000);
  if (!cause) cause = time_runs(&t, &r->seconds);
  if (options.scaling && on_gpu) {
    const devbuf_usage after = memory_usage();
    const int64_t extra = free_at_start - after.free - after.live;
    r->extra = extra > 0 ? extra : 0;
  }
  if (!cause) cause = steps->verify(&t);
  if (cause) snprintf(r->cause, sizeof r->cause, "%s", cause);
  devbuf_free(t.a);
  devbuf_free(t.b);
  devbuf_free(t.spare);
  if (devbuf_check(device, NULL) && !*r->cause)
    snprintf(r->cause, sizeof r->cause, "%s", devbuf_error());
  if (devbuf_synchronize(device)) exit(1); /* the GPU needs a new process */
  alarm(0);
  r->moved = t.moved;
  r->state = *r->cause ? FAILED : TIMED;
}

/* ---- Results and their references ---- */

static const result *result_of(const row *which, const peer *by, int64_t size, const goal *goals);

static double rate(const result *r) {
  return r && r->state == TIMED ? (double)r->moved / r->seconds : 0;
}

/* The fastest among those that `by` stands for, or NULL. */
// NOLINTNEXTLINE(misc-no-recursion): references lead to packed rows, and from there to peers
static const result *fastest(const char *name, const char *by, int64_t size) {
  const row *which = rows;
  while (which->operation && strcmp(which->name, name) != 0) which++;
  if (!which->operation) quit("no such row", name);
  if (!strcmp(by, DEVBUF)) return result_of(which, NULL, size, which->goals);
  const result *best = NULL;
  for (int i = 0; i < peer_count; i++) {
    if (strcmp(peers[i]->row, name) != 0 || !strstr(peers[i]->name, by)) continue;
    const result *r = result_of(which, peers[i], size, no_goals);
    if (rate(r) > rate(best)) best = r;
  }
  return best;
}

/* Small sizes show launch costs and caches, so most targets hold only at the large one. */
static double target_at(const goal *g, const result *r) {
  if (!on_gpu && !g->size) return 0;
  if (g->by_time || g->small_ratio > 0) return r->size < 16 * MIB ? g->small_ratio : g->ratio;
  return r->size >= 256 * MIB || r->size == r->row->limit ? g->ratio : 0;
}

/* Measures and prints it, after its references, unless that has been done. */
// NOLINTNEXTLINE(misc-no-recursion)
static const result *result_of(const row *which, const peer *by, int64_t size, const goal *goals) {
  const char *name = by ? by->name : DEVBUF;
  for (const result *r = ledger->results; r < ledger->results + ledger->count; r++)
    if (r->row == which && r->size == size && !strcmp(r->by, name)) return r;

  const result *references[GOALS] = {0};
  for (int i = 0; i < GOALS && goals[i].label; i++)
    references[i] = fastest(goals[i].row ? goals[i].row : which->name, goals[i].by,
                            goals[i].size ? goals[i].size : size);

  result *r = &ledger->results[ledger->count++];
  *r = (result){&ledger->device, which, size, .extra = -1};
  snprintf(r->by, sizeof r->by, "%s", name);
  measure(r, by);

  standing standings[GOALS];
  int count = 0;
  for (int i = 0; i < GOALS; i++) {
    if (!references[i] || references[i]->state != TIMED || r->state != TIMED) continue;
    const double ratio =
        goals[i].by_time ? references[i]->seconds / r->seconds : rate(r) / rate(references[i]);
    standings[count++] = (standing){goals[i].label, ratio, target_at(&goals[i], r)};
  }
  ledger->misses += print_result(r, standings, count, options.csv);
  return r;
}

/* ---- The process that measures ---- */

static void load_peers(const char *family) {
  const char *device_name = devbuf_info(device)->name;
  char self[PATH_MAX] = "", path[PATH_MAX + 64];
  if (!realpath("/proc/self/exe", self)) quit("/proc/self/exe", strerror(errno));
  snprintf(path, sizeof path, "%s/%s-%.*s.so", dirname(self), family,
           (int)strcspn(device_name, ":"), device_name);
  void *module = dlopen(path, RTLD_NOW);
  const peer *table = module ? dlsym(module, "bench_peers") : NULL;
  if (!table) fprintf(stderr, "devbuf-bench: going on without %s: %s\n", family, dlerror());
  while (table && table->row && peer_count < MOST_PEERS) peers[peer_count++] = table++;
}

static int parse_sizes(const char *text, int64_t *sizes) {
  static const char units[] = "KMG";
  for (int count = 0; count < MOST_SIZES;) {
    char *end;
    const long number = strtol(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (!unit || number < 1 || number > KIB || (end[1] && end[1] != ',')) break;
    sizes[count] = number * (KIB << 10 * (unit - units));
    if (sizes[count++] < 64 * KIB) break;
    if (!end[1]) return count;
    text = end + 2;
  }
  quit(options.sizes, "--sizes takes up to 8 sizes from 64K on, such as 64K,16M,1G");
}

/* An idle GPU runs at a low clock. */
static void warm_up(void) {
  devbuf_buffer *buffer = NULL;
  devbuf_rng rng = {0};
  bool failed = devbuf_alloc(device, devbuf_flat(DEVBUF_F32, 16 * MIB), &buffer);
  for (const double start = now(); !failed && now() < start + 0.2;)
    failed = devbuf_fill(devbuf_view_of(buffer), devbuf_uniform(-1, 1), &rng) ||
             devbuf_synchronize(device);
  devbuf_free(buffer);
}

static bool is_selected(const row *r) {
  return !regexec(&options.filter, r->name, 0, NULL, 0) && (r->scales || !options.scaling);
}

static void measure_all(void) {
  if (devbuf_open(options.device, &device)) quit("no device", devbuf_error());
  unsetenv("DEVBUF_SEED"); /* cases must draw the data of the ready reference */
  unsetenv("DEVBUF_TRIALS");
  if (options.device) setenv("DEVBUF_DEVICE", options.device, 1); /* for the fixtures */
  const devbuf_device_info *info = devbuf_info(device);
  on_gpu = info->vendor != DEVBUF_CPU;
  free_at_start = memory_usage().free;
  if (!options.sizes && options.scaling) options.sizes = on_gpu ? "1G,4G,16G,32G,40G" : "256M,1G";
  if (!options.sizes) options.sizes = on_gpu ? "64K,16M,1G" : "64K,16M";
  int64_t sizes[MOST_SIZES];
  const int size_count = parse_sizes(options.sizes, sizes);

  if (!options.scaling) load_peers("ceilings");
  if (!options.scaling && !options.no_peers && on_gpu) {
    load_peers("rewritten");
    load_peers("rand");
    if (info->vendor == DEVBUF_NVIDIA) load_peers("cutlass");
  }
  if (!ledger->count) print_headings(info, options.csv);
  ledger->device = *info;
  if (on_gpu) warm_up();

  for (int i = 0; i < size_count; i++)
    for (const row *r = rows; r->operation; r++) {
      if (!is_selected(r) || (!on_gpu && r->a.memory != r->b.memory)) continue;
      const int64_t size = r->limit && sizes[i] > r->limit ? r->limit : sizes[i];
      const goal linear[GOALS] = {{"first size", NULL, DEVBUF, 0.9, 0.9, sizes[0]}};
      fastest(r->name, FASTEST_PEER, size);
      result_of(r, NULL, size, !options.scaling ? r->goals : size == sizes[0] ? no_goals : linear);
    }
  if (devbuf_close(device)) quit("closing the device", devbuf_error());
  exit(0);
}

/* ---- The process that watches ---- */

static void parse_options(int argc, char **argv) {
  static const struct option known[] = {
      {"device", required_argument, NULL, 'd'}, {"sizes", required_argument, NULL, 's'},
      {"csv", required_argument, NULL, 'c'},    {"no-peers", no_argument, NULL, 'n'},
      {"scaling", no_argument, NULL, 'g'},      {"list", no_argument, NULL, 'l'},
      {"help", no_argument, NULL, 'h'},         {0}};
  const char *csv = NULL;
  for (int key; (key = getopt_long(argc, argv, "h", known, NULL)) != -1;) switch (key) {
    case 'd': options.device = optarg; break;
    case 's': options.sizes = optarg; break;
    case 'c': csv = optarg; break;
    case 'n': options.no_peers = true; break;
    case 'g': options.scaling = true; break;
    case 'l': options.list = true; break;
    default: fputs(usage, key == 'h' ? stdout : stderr); exit(key == 'h' ? 0 : 2);
    }
  if (optind + 1 < argc) quit(argv[optind + 1], "one REGEX at most; join several with |");
  const char *pattern = optind < argc ? argv[optind] : ".";
  if (regcomp(&options.filter, pattern, REG_EXTENDED | REG_NOSUB))
    quit(pattern, "not a regular expression");
  const row *first = rows;
  while (first->operation && !is_selected(first)) first++;
  if (!first->operation) quit(pattern, "matches no row; see --list");
  if (options.sizes) parse_sizes(options.sizes, (int64_t[MOST_SIZES]){0});
  if (csv && !(options.csv = fopen(csv, "w"))) quit(csv, strerror(errno));
}

int main(int argc, char **argv) {
  rows = make_rows();
  parse_options(argc, argv);
  if (options.list) {
    for (const row *r = rows; r->operation; r++)
      if (is_selected(r)) puts(r->name);
    return 0;
  }
  ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (ledger == MAP_FAILED) quit("mmap", strerror(errno));

  const double start = now();
  for (int status;;) {
    const pid_t child = fork();
    if (!child) measure_all();
    if (child < 0 || waitpid(child, &status, 0) < 0) quit("fork", strerror(errno));
    if (!status) break;
    result *last = ledger->count ? &ledger->results[ledger->count - 1] : NULL;
    if (!last || last->state != RUNNING) {
      if (WIFSIGNALED(status)) quit("stopped", strsignal(WTERMSIG(status)));
      return 2;
    }
    last->state = FAILED;
    if (!*last->cause)
      snprintf(last->cause, sizeof last->cause, "%s",
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "the process ended");
    print_result(last, NULL, 0, options.csv);
  }

  int failures = 0;
  for (int i = 0; i < ledger->count; i++) failures += ledger->results[i].state == FAILED;
  printf("%d results in %.1f s: %d failed, %d targets missed\n", ledger->count, now() - start,
         failures, ledger->misses);
  if (options.csv && (ferror(options.csv) | fclose(options.csv))) quit("--csv", strerror(errno));
  return failures != 0;
}
