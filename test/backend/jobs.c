/* Holds a backend's lists of small jobs against plain models, and its queue to backend.h.
 * The argument is a module; without one, the CPU is tested. */
#include "cpu/cpu.h"
#include "job/plan.h"
#include "support.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define TEXT(name) #name
#define NAME_OF(macro) TEXT(macro)

enum { WORDS = 1 << 18, BITS = 64 * WORDS };

static const backend *tested;
static queue *q;
static any64 *memory, *twin; /* the backend's own */
static any64 *host;          /* pinned */
static uint64_t model[WORDS], model_twin[WORDS];

static uint64_t random_word(void) {
  static uint64_t counter;
  const philox_block made = philox_at((random_stream){1, 0}, counter++);
  return made.word[0] | (uint64_t)made.word[1] << 32;
}

static int64_t below(int64_t limit) {
  return (int64_t)(random_word() % (uint64_t)limit);
}

static void submit(const any_job *jobs, int64_t count) {
  assert_ok(tested->submit(q, jobs, count));
}

static void finish(void) {
  assert_ok(tested->wait(q, THE_STREAM));
}

static zone stretch(int64_t start, int64_t length) {
  return (zone){.base = memory, .start = start, .length = length, .count = {1, 1}};
}

static void copy_words(any64 *to, const any64 *from) {
  const zone all = {.base = to, .twin = from, .length = BITS, .count = {1, 1}};
  submit(&(any_job){JOB_PAINT, .zone = &all}, 1);
  finish();
}

static void upload(any64 *to, const uint64_t *from) {
  memcpy(host, from, sizeof model);
  copy_words(to, host);
}

static void assert_memory_is_model(void) {
  copy_words(host, memory);
  assert_true(memcmp(host, model, sizeof model) == 0);
}

static int scramble(void **state) {
  (void)state;
  for (int k = 0; k < WORDS; k++) model[k] = random_word(), model_twin[k] = random_word();
  upload(memory, model);
  upload(twin, model_twin);
  return 0;
}

/* A zone within `room` bits from `start`, whose runs may be of any length and alignment. */
static zone random_zone(int64_t start, int64_t room) {
  zone z = stretch(start + below(room / 4), 0);
  const int64_t unit = below(2) ? 1 : 64;
  room -= z.start - start;
  z.length = 1 + below(((room - 1) >> below(20)) + 1);
  for (int64_t axis = 0, span = z.length; axis < 2; axis++) {
    z.stride[axis] = round_up(span + below(200), unit);
    z.count[axis] = 1 + below(((room - span) / z.stride[axis] >> below(8)) + 1);
    span += (z.count[axis] - 1) * z.stride[axis];
  }
  z.pattern = random_word();
  z.twin = below(2) ? twin : NULL;
  z.is_margin = below(2);
  z.lead = (int)below(8);
  return z;
}

static int64_t start_of(const zone *z, int64_t run) {
  return z->start + run % z->count[0] * z->stride[0] + run / z->count[0] * z->stride[1];
}

static bool differs(const zone *z, int64_t bit) {
  return (model[bit / 64] ^ (z->twin ? model_twin[bit / 64] : z->pattern)) >> bit % 64 & 1;
}

static void flip(int64_t bit) {
  model[bit / 64] ^= UINT64_C(1) << bit % 64;
}

static void paint_model(const zone *z) {
  for (int64_t run = 0; run < z->count[0] * z->count[1]; run++)
    for (int64_t bit = start_of(z, run), end = bit + z->length; bit < end; bit++)
      if (differs(z, bit)) flip(bit);
}

static changes scan_model(const zone *z) {
  changes found = {0, 0};
  for (int64_t run = 0; run < z->count[0] * z->count[1]; run++) {
    int64_t bit = start_of(z, run), end = bit + z->length, counted = -1;
    if (z->is_margin) {
      bit = bit % 8 <= z->lead ? bit - bit % 8 : round_up(bit, 8);
      end -= end % 8;
    }
    for (; bit < end; bit++) {
      if (bit / 8 == counted || !differs(z, bit)) continue;
      counted = bit / 8;
      if (!found.bytes++) found.first = counted;
    }
  }
  return found;
}

/* Many short runs, of which several touch a word. */
static zone dense_zone(int64_t start, int64_t room) {
  zone z = random_zone(start, room);
  z.length = 1 + below(40);
  z.stride[0] = z.length + below(40);
  z.count[0] = 2 + below(3);
  z.stride[1] = z.count[0] * z.stride[0] + below(40);
  z.count[1] = room / 2 / z.stride[1];
  return z;
}

/* Paints zones that lie side by side, damages some bits, and scans and hashes the zones. */
static void check_list(int64_t count, int64_t room, zone (*make_zone)(int64_t, int64_t)) {
  struct entry {
    struct zone zone;
    changes found;
    devbuf_digest sum;
  } *entries = calloc((size_t)count, sizeof *entries);
  any_job *jobs = calloc(2 * (size_t)count, sizeof *jobs);
  for (int64_t k = 0; k < count; k++) {
    entries[k].zone = make_zone(k * room, room);
    jobs[k] = (any_job){JOB_PAINT, .zone = &entries[k].zone};
    paint_model(&entries[k].zone);
  }
  submit(jobs, count);
  assert_memory_is_model();

  for (int64_t k = below(room / 100 + 2) * count >> below(8); k--;) flip(below(count * room));
  upload(memory, model);
  for (int64_t k = 0; k < count; k++) {
    struct entry *e = &entries[k];
    jobs[2 * k] = (any_job){JOB_SCAN, .zone = &e->zone, .result.changes = &e->found};
    jobs[2 * k + 1] = (any_job){JOB_CHECKSUM, .zone = &e->zone, .result.hash = &e->sum};
  }
  submit(jobs, 2 * count);
  finish();
  for (struct entry *e = entries; e < entries + count; e++) {
    const changes want = scan_model(&e->zone);
    assert_int_equal(e->found.bytes, want.bytes);
    if (want.bytes) assert_int_equal(e->found.first, want.first);
    devbuf_digest on_cpu = {{0, 0}};
    e->zone.base = model;
    cpu_checksum(&e->zone, &on_cpu);
    assert_memory_equal(&e->sum, &on_cpu, sizeof on_cpu);
  }
  free(jobs);
  free(entries);
}

static void short_lists_match_the_model(void **state) {
  (void)state;
  for (int count = 1; count < 20; count++)
    check_list(count, BITS / count >> count % 3 * 2, random_zone);
}

static void a_list_too_long_for_the_arena_matches_the_model(void **state) {
  (void)state;
  check_list(12000, 101, random_zone);
}

static void zones_of_many_short_runs_match_the_model(void **state) {
  (void)state;
  check_list(1, BITS / 4, dense_zone);
  check_list(12, BITS / 12, dense_zone);
}

static void a_scan_sees_the_paint_before_it_and_not_the_paint_after(void **state) {
  (void)state;
  zone ones = stretch(3, BITS - 7), zeros = ones;
  ones.pattern = UINT64_MAX;
  changes before = {0, 0}, after = {0, 0};
  const any_job jobs[] = {{JOB_PAINT, .zone = &ones},
                          {JOB_SCAN, .zone = &ones, .result.changes = &before},
                          {JOB_PAINT, .zone = &zeros},
                          {JOB_SCAN, .zone = &ones, .result.changes = &after}};
  submit(jobs, COUNT(jobs));
  ones = zeros = (zone){0}; /* what a job reads need not last */
  finish();
  finish(); /* which must not deliver again */
  assert_int_equal(before.bytes, 0);
  assert_int_equal(after.bytes, BITS / 8);
}

static devbuf_digest checksum_of_model(const zone *z) {
  devbuf_digest sum = {{0, 0}};
  upload(memory, model);
  submit(&(any_job){JOB_CHECKSUM, .zone = z, .result.hash = &sum}, 1);
  finish();
  return sum;
}

static bool checksum_is(const zone *z, devbuf_digest sum) {
  const devbuf_digest now = checksum_of_model(z);
  return memcmp(&now, &sum, sizeof sum) == 0;
}

static void a_checksum_sees_the_bits_of_its_zone_and_no_others(void **state) {
  (void)state;
  const zone z = stretch(69, 500000);
  const devbuf_digest sum = checksum_of_model(&z);
  const int64_t end = z.start + z.length;
  const int64_t bits[] = {z.start - 1, z.start, 128, 200031, 200063, end - 1, end};
  for (int k = 0; k < COUNT(bits); k++) {
    flip(bits[k]);
    assert_int_equal(checksum_is(&z, sum), bits[k] < z.start || bits[k] >= end);
    flip(bits[k]);
  }
}

/* Sparse data, and swaps that would cancel if the keys stepped evenly. */
static void a_checksum_sees_the_order_of_words(void **state) {
  (void)state;
  const zone z = stretch(0, 64 * 64);
  for (int k = 0; k < 20; k++) {
    const uint64_t value = k % 2 ? UINT64_C(1) << 63 : 1;
    memset(model, 0, sizeof model);
    model[k] = model[k + 3] = value;
    const devbuf_digest sum = checksum_of_model(&z);
    model[k] = model[k + 3] = 0;
    model[k + 1] = model[k + 2] = value;
    assert_false(checksum_is(&z, sum));
  }
}

/* Some layouts that a batch takes, and some that it does not. */
static devbuf_layout random_layout(devbuf_type type) {
  const int64_t m = 1 + below(40), n = 1 + below(40), pad = below(2) * 3;
  switch (below(5)) {
  case 0: return devbuf_row_major(type, m, n, n + pad);
  case 1: return devbuf_column_major(type, m, n, m + pad);
  case 2: {
    devbuf_layout reversed = devbuf_vector(type, m * n, -1 - pad);
    reversed.offset = m * n * (1 + pad);
    return reversed;
  }
  case 3: return devbuf_nchw(type, 2, 3, 5, n);
  default: return devbuf_packed_storage(type, n, DEVBUF_LOWER);
  }
}

/* Plans a fill of raw bits, or of a constant, with a margin before it. */
static void plan_fill(fill_job *job, any64 *base, int64_t word, devbuf_layout layout, int seed) {
  const devbuf_format f = devbuf_format_of(layout.type);
  const devbuf_view view = devbuf_wrap_host(base + word + 8, layout);
  const uint64_t code = (uint64_t)seed & low_bits(f.bits);
  *job = (fill_job){.plain = true, .zones = 1, .zone = {stretch(64 * word + 5, 400)}};
  job->zone[0].base = base;
  job->recipe.sampler = (sampler){.base = seed % 4 ? DEVBUF_BASE_RANDOM_BITS : DEVBUF_BASE_BITS,
                                  .format = f,
                                  .stream = {(uint64_t)seed, 0},
                                  .draw_bits = seed % 4 ? GREATER(f.bits, 16) : 0,
                                  .stretched = seed % 4 && f.bits < 16,
                                  .wide = f.bits == 64,
                                  .code = {code, f.parts > 1 ? code ^ 1 : code}};
  make_points(&job->space.points, &view, 1, NULL);
  make_plan(&job->space, seed % 4 ? WHOLE_INDEX : PARITY_INDEX, stored_band(&layout, NULL));
}

static void a_list_of_fills_gives_what_the_cpu_gives_for_each(void **state) {
  (void)state;
  enum { FILLS = 16 };
  const devbuf_type types[] = {DEVBUF_F64, DEVBUF_CF32, DEVBUF_F16, DEVBUF_S8, DEVBUF_E3M2};
  static fill_job fills[FILLS], alone;
  any_job jobs[FILLS];
  for (int round = 0; round < 5; round++) {
    for (int k = 0; k < FILLS; k++) {
      const devbuf_layout layout = random_layout(types[below(COUNT(types))]);
      const int seed = (int)below(1000);
      plan_fill(&fills[k], memory, k * WORDS / FILLS, layout, seed);
      jobs[k] = (any_job){JOB_FILL, .fill = &fills[k]};
      plan_fill(&alone, model, k * WORDS / FILLS, layout, seed);
      cpu_fill(&alone);
    }
    submit(jobs, FILLS);
    assert_memory_is_model();
  }
}

static void show_error(const char *message) {
  fprintf(stderr, "%s\n", message);
}

static const backend *load(const char *path) {
  void *library = dlopen(path, RTLD_NOW);
  if (library) return ((module_entry *)dlsym(library, NAME_OF(MODULE_ENTRY)))(show_error);
  show_error(dlerror());
  return NULL;
}

static any64 *take_words(devbuf_memory kind) {
  allocation taken = {.bytes = sizeof model, .memory = kind};
  if (tested->allocate(q, &taken)) exit(1);
  return (any64 *)taken.base;
}

int main(int argc, char **argv) {
  devbuf_device_info info = {0};
  int count = 0;
  tested = argc > 1 ? load(argv[1]) : &cpu_backend;
  if (tested && tested->enumerate(&info, 1, &count)) return 1;
  if (!count) return 77; /* the machine lacks the vendor's driver or GPU */
  if (tested->open(0, &q)) return 1;
  memory = take_words(DEVBUF_DEVICE_MEMORY);
  twin = take_words(DEVBUF_DEVICE_MEMORY);
  host = take_words(DEVBUF_PINNED_MEMORY);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_setup(short_lists_match_the_model, scramble),
      cmocka_unit_test_setup(a_list_too_long_for_the_arena_matches_the_model, scramble),
      cmocka_unit_test_setup(zones_of_many_short_runs_match_the_model, scramble),
      cmocka_unit_test(a_scan_sees_the_paint_before_it_and_not_the_paint_after),
      cmocka_unit_test_setup(a_checksum_sees_the_bits_of_its_zone_and_no_others, scramble),
      cmocka_unit_test(a_checksum_sees_the_order_of_words),
      cmocka_unit_test_setup(a_list_of_fills_gives_what_the_cpu_gives_for_each, scramble),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
