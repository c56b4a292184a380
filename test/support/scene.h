/* A test's handles, buffers and generator, and assertions about them. What a test does not free
 * lasts until release_all or the end of the test. */
#ifndef TEST_SCENE_H
#define TEST_SCENE_H

#include "support.h"

#include <inttypes.h>
#include <math.h>

#define AT(...) ((const int64_t[DEVBUF_MAX_RANK]){__VA_ARGS__})

#define FOR_EACH_TYPE(type) for (devbuf_type type = 1; (type) < DEVBUF_TYPE_END; (type)++)

/* Declares `name`, and gives it each of the values in turn. */
#define FOR_EACH(type, name, ...)                                                                  \
  for (type name##_all[] = {__VA_ARGS__}, *name##_at = name##_all, name;                           \
       name##_at < name##_all + COUNT(name##_all) && ((name) = *name##_at, true); name##_at++)

#define EVERY_NORM DEVBUF_RULE_FROBENIUS, DEVBUF_RULE_ONE_NORM, DEVBUF_RULE_INFINITY_NORM
#define EVERY_MEMORY                                                                               \
  DEVBUF_DEVICE_MEMORY, DEVBUF_PINNED_MEMORY, DEVBUF_MANAGED_MEMORY, DEVBUF_HOST_MEMORY
#define EVERY_TRIANGLE DEVBUF_FULL, DEVBUF_UPPER, DEVBUF_LOWER
#define EVERY_SYMMETRY DEVBUF_GENERAL, DEVBUF_SYMMETRIC, DEVBUF_HERMITIAN

/* ---- Handles ---- */

/* The device under test. A test that closes it sets it to NULL. */
extern devbuf_device *device;
/* Another handle on that device, and one on the CPU. */
devbuf_device *second_handle(void);
devbuf_device *cpu_handle(void);
bool on_gpu(void);

/* Starts afresh with each test. */
devbuf_rng *scene_rng(void);

/* No handle has damage. */
void assert_intact(void);
/* Asserts that, frees everything and opens `device` anew. */
void release_all(void);
/* The same with a fresh generator, as at the start of a test. */
void restart_device(void);
void close_scene(void);

/* ---- Memory. Random patterns draw from scene_rng unless the options name another. ---- */

void *scratch(int64_t count, size_t size); /* zeroed host memory */
devbuf_buffer *make_on(devbuf_device *owner, devbuf_layout layout, devbuf_options options);
devbuf_buffer *make_with(devbuf_layout layout, devbuf_options options);
devbuf_buffer *make(const char *name, devbuf_layout layout, devbuf_pattern pattern);
devbuf_buffer *make_blank(devbuf_layout layout);
devbuf_view make_view(devbuf_layout layout, devbuf_pattern pattern);
devbuf_view blank_view(devbuf_layout layout);
/* As make_view, but with the same data in every call and every run. */
devbuf_view fixed_view(devbuf_layout layout, devbuf_pattern pattern);
/* A new buffer on the device with the view's elements. */
devbuf_view twin_of(devbuf_view view);

/* ---- Results ---- */

/* The view's scalars in C order. */
double *values_of(devbuf_view view);
uint8_t *bytes_of(const devbuf_buffer *buffer);
devbuf_report compare(devbuf_view got, devbuf_view want, devbuf_tolerance tolerance);
/* Lasts until the next call. */
const char *text_of(const devbuf_report *report);

#define assert_verdict(report, expected)                                                           \
  do {                                                                                             \
    const devbuf_report judged = (report);                                                         \
    if (judged.verdict != (expected))                                                              \
      fail_msg("not %s:\n%s", devbuf_verdict_name(expected), text_of(&judged));                    \
  } while (0)
#define assert_doubt(report, expected)                                                             \
  do {                                                                                             \
    const devbuf_report doubted = (report);                                                        \
    if (doubted.verdict != DEVBUF_INCONCLUSIVE || doubted.doubt != (expected))                     \
      fail_msg("not inconclusive for %s:\n%s", #expected, text_of(&doubted));                      \
  } while (0)
#define assert_matches(got, want, ...) assert_verdict(compare(got, want, __VA_ARGS__), DEVBUF_PASS)

/* NaN equals NaN. */
void assert_values_are(devbuf_view view, const double *want, int64_t count);
#define assert_values(view, ...)                                                                   \
  assert_values_are(view, (const double[]){__VA_ARGS__}, COUNT(((const double[]){__VA_ARGS__})))

#define assert_near(got, want, margin)                                                             \
  do {                                                                                             \
    const double near_got = (double)(got), near_want = (double)(want);                             \
    if (near_got != near_want && !(fabs(near_got - near_want) <= (margin)))                        \
      fail_msg("%s is %.17g, not %.17g +- %g", #got, near_got, near_want, (double)(margin));       \
  } while (0)
#define assert_exactly(got, want) assert_near(got, want, 0)

#define assert_lacks(text, words)                                                                  \
  do {                                                                                             \
    if (strstr(text, words)) fail_msg("\"%s\" is in:\n%s", words, text);                           \
  } while (0)

/* ---- A small generator that owes nothing to devbuf's ---- */

uint64_t draw_word(uint64_t *state);
/* A number in [0, limit). */
int64_t draw(uint64_t *state, int64_t limit);

#endif
