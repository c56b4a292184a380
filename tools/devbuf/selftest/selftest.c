/* devbuf selftest: the device must agree with the CPU, and the CPU with the pinned digests. */
#include "selftest.h"

#include <string.h>
#include <sys/utsname.h>

static const pin pins[] = {
#include "pins.inc"
};

void add_to_sum(selftest *t, const char *name, devbuf_digest digest) {
  int i = 0;
  while (i < t->sum_count && strcmp(t->sums[i].name, name) != 0) i++;
  if (i == t->sum_count) t->sums[t->sum_count++].name = name;
  t->sums[i].digest = devbuf_digest_add(t->sums[i].digest, digest);
}

bool must_describe(section *s, bool passed) {
  enum { DESCRIBED = 10 };
  s->cases++;
  if (passed) return false;
  show_progress(0, 0);
  return ++s->failures <= DESCRIBED;
}

static void test_pins(section *s, selftest *t) {
  for (int i = 0; i < t->sum_count; i++) {
    const pin *sum = &t->sums[i];
    const devbuf_digest pinned = i < COUNT(pins) ? pins[i].digest : (devbuf_digest){{0}};
    if (!must_describe(s, memcmp(&sum->digest, &pinned, sizeof pinned) == 0)) continue;
    printf("  %s: the CPU gives ", sum->name);
    print_digest(sum->digest);
    fputs(", and the pin is ", stdout);
    print_digest(pinned);
    putchar('\n');
  }
}

static bool conclude(const section *s, const char *what) {
  show_progress(0, 0);
  const bool passed = s->failures == 0;
  print_verdict(passed ? DEVBUF_PASS : DEVBUF_FAIL);
  printf("  %s: %" PRId64 " of %" PRId64 " right\n", what, s->cases - s->failures, s->cases);
  fflush(stdout); /* a GPU fault may end the process */
  return passed;
}

static bool test_all(selftest *t, bool exhaustive) {
  struct utsname system;
  uname(&system);
  const devbuf_device_info *info = devbuf_info(t->device);
  printf("devbuf %s, compiler %s, %s %s %s\ndevice     %s: %s\nreference  cpu: %s\n",
         devbuf_version(), __VERSION__, system.sysname, system.release, system.machine, info->name,
         info->model, devbuf_info(t->cpu)->model);
  fflush(stdout);
  static const struct {
    void (*run)(section *, selftest *);
    const char *what;
  } sections[] = {{test_fills, "fills and digests of every type, pattern and layout"},
                  {test_copies, "copies between every two types"},
                  {test_comparisons, "comparisons"},
                  {test_guards, "guard zones"},
                  {test_pins, "pinned digests"},
                  {test_widening, "every f16 and bf16 to f32"},
                  {test_rounding_boundaries, "f32 to f16 and bf16 at every rounding boundary"},
                  {test_every_float, "f32 to f16 and bf16 everywhere between them"}};
  bool passed = true;
  for (int i = 0; i < COUNT(sections) - !exhaustive; i++) {
    section s = {0};
    sections[i].run(&s, t);
    passed &= conclude(&s, sections[i].what);
  }
  if (!passed) puts("Please put all of this output in a bug report.");
  return passed;
}

static void print_pins(selftest *t) {
  section s = {0};
  test_fills(&s, t);
  test_copies(&s, t);
  test_comparisons(&s, t);
  show_progress(0, 0);
  if (s.failures) DIE("the results disagree with each other, so they cannot be pinned");
  puts("/* Made by `devbuf selftest --pins`. A change here changes the data behind users' seeds. "
       "*/");
  for (int i = 0; i < t->sum_count; i++)
    printf("{\"%s\", {{0x%016" PRIx64 ", 0x%016" PRIx64 "}}},\n", t->sums[i].name,
           t->sums[i].digest.word[0], t->sums[i].digest.word[1]);
}

result run_selftest(const options *given, devbuf_device *device) {
  selftest t = {device};
  must(devbuf_open("cpu", &t.cpu));
  const bool is_gpu = devbuf_info(device)->vendor != DEVBUF_CPU;
  bool passed = true;
  if (given->pins)
    print_pins(&t);
  else
    passed = test_all(&t, given->exhaustive || (is_gpu && !given->quick));
  must(devbuf_close(t.cpu));
  return passed ? SUCCESS : DIFFERENT;
}
