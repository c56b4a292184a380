/* The selftest of fills, digests, copies, comparisons and guard zones. */
#include "selftest.h"

#include <string.h>

enum { SEED = 2027, ITEMS = 3, SMALL = 24, LARGE = 211 };

static devbuf_digest digest_of(devbuf_view view) {
  devbuf_digest digest;
  must(devbuf_digest_of(view, &digest));
  return digest;
}

/* One case: the bits of `got`, as the CPU reads them, and its digest, as the device computes it. */
static void expect_same(section *s, selftest *t, devbuf_view got, devbuf_view want,
                        const char *what, const char *how) {
  devbuf_buffer *copy;
  const devbuf_layout *layout = &got.layout;
  must(devbuf_alloc(t->cpu, devbuf_strided(layout->type, layout->rank, layout->extent, NULL),
                    &copy));
  must(devbuf_copy(devbuf_view_of(copy), got));
  const devbuf_digest right = digest_of(want), read = digest_of(devbuf_view_of(copy));
  const devbuf_digest computed = digest_of(got);
  const bool same_bits = memcmp(&read, &right, sizeof right) == 0;
  if (must_describe(s, same_bits && memcmp(&computed, &right, sizeof right) == 0)) {
    printf("  %s, %s, %s: %s\n", devbuf_type_name(layout->type), what, how,
           same_bits ? "the elements are right, but their digest is not" : "the elements differ");
    devbuf_report report;
    char text[DEVBUF_REPORT_TEXT] = "";
    must(devbuf_compare(devbuf_view_of(copy), want, devbuf_equal_bits(), &report));
    if (!same_bits) devbuf_report_text(&report, text, sizeof text);
    fputs(text, stdout);
  }
  devbuf_free(copy);
}

/* ---- Fills ---- */

static void test_layouts(section *s, selftest *t, devbuf_type type, int64_t n, const char *name,
                         devbuf_pattern pattern) {
  pattern.may_overflow = true; /* clamping must agree too */
  const int64_t extent[] = {ITEMS, n, n};
  const devbuf_layout c_order = devbuf_strided(type, 3, extent, NULL);
#define BATCH(item) devbuf_batch(item, DEVBUF_PACKED, ITEMS)
  const struct {
    const char *name;
    devbuf_layout layout;
    devbuf_options options;
  } cases[] = {
      {"row-major", c_order},
      {"misaligned", c_order, {.misalignment = (devbuf_format_of(type).bits + 7) / 8}},
      {"column-major with padding", devbuf_strided_batch(type, n, n, n + 3, n * (n + 4), ITEMS)},
      {"negative strides", devbuf_strided(type, 3, extent, (int64_t[]){-n * n, n, -1})},
      {"interleaved items", devbuf_strided(type, 3, extent, (int64_t[]){1, n * ITEMS, ITEMS})},
      {"interleaved rows", BATCH(devbuf_row_interleaved(type, n, n, 4, DEVBUF_PACKED))},
      {"pointer table", c_order, {.pointer_table = true}},
      {"band storage", BATCH(devbuf_band_storage(type, n, n, 2, 2, 6))},
      {"packed storage", BATCH(devbuf_packed_storage(type, n, DEVBUF_LOWER))},
  };
#undef BATCH
  devbuf_buffer *want = NULL, *got;
  for (int i = 0; i < COUNT(cases); i++) {
    if (i == 0 || cases[i].layout.stored.limited) { /* every dense layout holds the same tensor */
      devbuf_free(want);
      want = NULL;
      const devbuf_status status =
          devbuf_alloc_filled(t->cpu, cases[i].layout, pattern, &(devbuf_rng){SEED}, &want);
      if (status != DEVBUF_INVALID) must(status); /* the pins know which ones are refused */
      const devbuf_digest digest = want ? digest_of(devbuf_view_of(want)) : (devbuf_digest){{0}};
      add_to_sum(t, devbuf_type_name(type), digest);
      add_to_sum(t, name, digest);
    }
    if (!want) continue;
    devbuf_options how = cases[i].options;
    how.fill = pattern;
    how.rng = &(devbuf_rng){SEED};
    if (devbuf_alloc_with(t->device, cases[i].layout, &how, &got) != DEVBUF_OK)
      DIE("%s, %s, %s: %s", devbuf_type_name(type), name, cases[i].name, devbuf_error());
    expect_same(s, t, devbuf_view_of(got), devbuf_view_of(want), name, cases[i].name);
    devbuf_free(got);
  }
  devbuf_free(want);
}

void test_fills(section *s, selftest *t) {
#define UNIFORM(...)                                                                               \
  { DEVBUF_BASE_UNIFORM, -1, 1, __VA_ARGS__ }
  const struct {
    const char *name;
    devbuf_pattern pattern;
    bool large; /* also in a shape that takes many blocks and threads */
  } cases[] = {
      {"uniform", devbuf_uniform(-1, 1), true},
      {"normal", devbuf_normal(0, 1), true},
      {"positive uniform", devbuf_uniform(0.5, 3)},
      {"small integers", devbuf_integer(0, 1)},
      {"signed integers", devbuf_integer(-100, 100)},
      {"wide integers", devbuf_integer(INT64_MIN, INT64_MAX)},
      {"random bits", devbuf_random_bits()},
      {"2:4 metadata", devbuf_sparse_metadata(2)},
      {"1:2 metadata", devbuf_sparse_metadata(1)},
      {"poison", devbuf_poison()},
      {"constant", devbuf_constant(1)},
      {"constant bits", devbuf_constant_bits(1)},
      {"sequence", devbuf_sequence(0, 0.000732421875)},
      {"sine", devbuf_sine()},
      {"cosine", devbuf_cosine()},
      {"identity", devbuf_diagonal(1, 0)},
      {"quantised", UNIFORM(.quantum = 0.25, .no_zeros = true, .alternate = true)},
      {"sparse", UNIFORM(.sparsity = 0.5, .signed_zeros = 0.1)},
      {"NaNs", UNIFORM(.nans = 0.1)},
      {"infinities and subnormals", UNIFORM(.infinities = 0.1, .subnormals = 0.1)},
      {"symmetric", UNIFORM(.symmetry = DEVBUF_SYMMETRIC)},
      {"Hermitian", UNIFORM(.symmetry = DEVBUF_HERMITIAN, .triangle = DEVBUF_LOWER)},
      {"unit triangle", UNIFORM(.triangle = DEVBUF_LOWER, .unit_diagonal = true, .dominant = true)},
      {"dominant band", UNIFORM(.band = {true, 2, 1}, .dominant = true, .write_implied = true)},
  };
#undef UNIFORM
  for (devbuf_type type = 1; type < DEVBUF_TYPE_END; type++) {
    show_progress(type - 1, DEVBUF_TYPE_END);
    const bool common = type == DEVBUF_F32 || type == DEVBUF_F16 || type == DEVBUF_BF16 ||
                        type == DEVBUF_E4M3 || type == DEVBUF_E2M1;
    for (int i = 0; i < COUNT(cases); i++) {
      test_layouts(s, t, type, SMALL, cases[i].name, cases[i].pattern);
      if (common && cases[i].large)
        test_layouts(s, t, type, LARGE, cases[i].name, cases[i].pattern);
    }
  }
}

/* ---- Copies and comparisons: each runs on the CPU, and then on the device ---- */

static devbuf_buffer *random_bits(devbuf_device *device, devbuf_type type, int64_t n) {
  devbuf_buffer *buffer;
  must(devbuf_alloc_filled(device, devbuf_row_major(type, n, n, DEVBUF_PACKED),
                           devbuf_random_bits(), &(devbuf_rng){SEED}, &buffer));
  return buffer;
}

static devbuf_buffer *converted(devbuf_device *device, devbuf_type from, devbuf_type to,
                                bool transposing) {
  devbuf_buffer *source = random_bits(device, from, SMALL), *target;
  const devbuf_view view = devbuf_view_of(source);
  must(devbuf_alloc(device, devbuf_packed_like(view.layout, to), &target));
  must(devbuf_copy_with(devbuf_view_of(target), transposing ? devbuf_transpose(view) : view,
                        DEVBUF_NAN_TO_ZERO | (transposing ? DEVBUF_SATURATE : 0)));
  devbuf_free(source);
  return target;
}

void test_copies(section *s, selftest *t) {
  for (devbuf_type from = 1; from < DEVBUF_TYPE_END; from++)
    for (devbuf_type to = 1; to < DEVBUF_TYPE_END; to++)
      for (int transposing = 0; transposing < 2; transposing++) {
        if (devbuf_format_of(from).parts > devbuf_format_of(to).parts) continue;
        devbuf_buffer *want = converted(t->cpu, from, to, transposing);
        devbuf_buffer *got = converted(t->device, from, to, transposing);
        add_to_sum(t, "copies", digest_of(devbuf_view_of(want)));
        expect_same(s, t, devbuf_view_of(got), devbuf_view_of(want),
                    transposing ? "transposed and saturated from" : "converted from",
                    devbuf_type_name(from));
        devbuf_free(got);
        devbuf_free(want);
      }
}

/* Random bits against a copy in which every seventh row is others. Gives a digest of the results
 * that must be the same everywhere. */
static devbuf_digest compared(devbuf_device *device, devbuf_type type, devbuf_tolerance tolerance,
                              devbuf_report *r) {
  devbuf_buffer *got = random_bits(device, type, 72), *want = random_bits(device, type, 72);
  must(devbuf_fill(devbuf_slice(devbuf_view_of(got), 0, 30, 3, 7), devbuf_random_bits(),
                   &(devbuf_rng){SEED + 1}));
  must(devbuf_compare(devbuf_view_of(got), devbuf_view_of(want), tolerance, r));
  devbuf_free(got);
  devbuf_free(want);
  const int64_t results[] = {r->verdict,        r->elements,    r->mismatches,
                             r->nans,           r->infinities,  r->never_written,
                             r->first[0].index, r->worst.index, (int64_t)r->max_ulp};
  return digest_of(devbuf_wrap_host(results, devbuf_flat(DEVBUF_S64, COUNT(results))));
}

void test_comparisons(section *s, selftest *t) {
  const devbuf_tolerance tolerances[] = {devbuf_equal_bits(),
                                         devbuf_within_ulps(3),
                                         devbuf_within_relative(0.05, 1.0 / 256),
                                         {.atol = 0.5, .rtol = 0.25, .equal_nan = true},
                                         {.triangle = DEVBUF_UPPER}};
  for (devbuf_type type = 1; type < DEVBUF_TYPE_END; type++)
    for (int i = 0; i < COUNT(tolerances); i++) {
      devbuf_report reports[2];
      const devbuf_digest want = compared(t->cpu, type, tolerances[i], &reports[0]);
      const devbuf_digest got = compared(t->device, type, tolerances[i], &reports[1]);
      add_to_sum(t, "comparisons", want);
      if (!must_describe(s, memcmp(&got, &want, sizeof got) == 0)) continue;
      char texts[2][DEVBUF_REPORT_TEXT];
      for (int side = 0; side < 2; side++)
        devbuf_report_text(&reports[side], texts[side], sizeof texts[side]);
      printf("  these reports should agree:\n%s%s", texts[0], texts[1]);
    }
}

/* ---- Guard zones ---- */

void test_guards(section *s, selftest *t) {
  if (must_describe(s, devbuf_check(t->device, NULL) == DEVBUF_OK)) puts(devbuf_error());
  devbuf_buffer *buffer;
  must(devbuf_alloc_with(t->device, devbuf_flat(DEVBUF_F32, 10),
                         &(devbuf_options){.guard_page = DEVBUF_PAGE_NONE}, &buffer));
  devbuf_view overrun = devbuf_view_of(buffer);
  overrun.layout = devbuf_flat(DEVBUF_F32, 11);
  must(devbuf_fill(overrun, devbuf_constant(1), NULL));
  devbuf_damage_report damage;
  if (must_describe(s, devbuf_check(t->device, &damage) == DEVBUF_DAMAGED &&
                           damage.listed[0].region == DEVBUF_REAR_GUARD))
    puts("  a write to element 10 of 10 was not reported in the rear guard");
  devbuf_free(buffer);
}
