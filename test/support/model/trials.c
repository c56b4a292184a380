/* Seeded trials, and the random types and shapes that they draw. */
#include "model.h"

#include <stdlib.h>

enum { DEFAULT_TRIALS = 500 };

static uint64_t state;

uint64_t random_word(void) {
  return draw_word(&state);
}

int64_t random_between(int64_t low, int64_t high) {
  return low + draw(&state, high - low + 1);
}

bool one_in(int count) {
  return random_between(1, count) == 1;
}

void shuffle(int *values, int count) {
  for (int i = count - 1; i > 0; i--) {
    const int other = (int)random_between(0, i), value = values[other];
    values[other] = values[i];
    values[i] = value;
  }
}

void run_trials(void (*property)(void)) {
  const char *only = getenv("DEVBUF_TEST_TRIAL"), *trials = getenv("DEVBUF_TEST_TRIALS");
  const long first = only ? strtol(only, NULL, 10) : 0;
  const long count = only ? 1 : trials ? strtol(trials, NULL, 10) : DEFAULT_TRIALS;
  assert_true(count > 0);
  for (long trial = first; trial < first + count; trial++) {
    state = (uint64_t)trial;
    note("DEVBUF_TEST_TRIAL=%ld", trial);
    property();
    release_all();
  }
}

/* The types with kernels of their own come up most. */
devbuf_type random_type(void) {
  if (one_in(2)) return (devbuf_type)ONE_OF(DEVBUF_F32, DEVBUF_F16, DEVBUF_BF16);
  return (devbuf_type)random_between(1, DEVBUF_TYPE_END - 1);
}

static shape shape_of(int rank, int64_t items, int64_t rows, int64_t columns) {
  const int64_t extent[] = {items, rows, columns};
  shape s = {.rank = rank};
  memcpy(s.extent, extent + 3 - rank, (size_t)rank * sizeof *extent);
  return s;
}

static int64_t near_a_tile(void) {
  return ONE_OF(32, 64, 64, 128) + ONE_OF(-1, 0, 0, 1, 8, 13);
}

static shape small_shape(int rank, int64_t longest) {
  shape s = {.rank = rank};
  for (int axis = 0; axis < rank; axis++) s.extent[axis] = random_between(1, longest);
  return s;
}

static shape draw_shape(void) {
  const int rank = (int)random_between(2, 3);
  const int64_t items = random_between(1, 3), tile = near_a_tile(), other = near_a_tile();
  const int64_t few = random_between(1, 5), other_few = random_between(1, 5);
  const int64_t many = random_between(300, 2500), whole = ONE_OF(16, 32, 64, 80, 128, 192);
  switch (random_between(0, 11)) {
  case 0: return small_shape((int)random_between(0, DEVBUF_MAX_RANK), 3);
  case 1: return small_shape((int)random_between(1, 3), 20);
  case 2: return small_shape(4, 12);
  case 3: return shape_of(1, 0, 0, 4096 * few + ONE_OF(-1, 0, 1, 16, 1000));
  case 4: return shape_of(3, many, few, other_few);
  case 5: return shape_of(rank, items, many, few);
  case 6: return shape_of(rank, items, few, many);
  case 7: return shape_of(rank, items, tile, tile);
  case 8: return shape_of(rank, items, tile, other);
  case 9: return shape_of(3, other, 8 * few, 4 * other_few);
  default: return shape_of(rank, items, whole, one_in(2) ? other : 16 * few);
  }
}

shape random_shape(void) {
  shape s = one_in(100) ? shape_of(3, 2, 256 + near_a_tile(), 256) : draw_shape();
  if (s.rank && one_in(60)) s.extent[random_between(0, s.rank - 1)] = 0;
  s.tidy = one_in(3);
  note_list("shape", s.extent, s.rank);
  return s;
}

int64_t count_of(const shape *s) {
  int64_t count = 1;
  for (int axis = 0; axis < s->rank; axis++) count *= s->extent[axis];
  return count;
}

void coordinates_of(const shape *s, int64_t index, int64_t *at) {
  for (int axis = s->rank - 1; axis >= 0; axis--) {
    at[axis] = index % s->extent[axis];
    index /= s->extent[axis];
  }
}

int64_t index_of(const shape *s, const int64_t *at) {
  int64_t index = 0;
  for (int axis = 0; axis < s->rank; axis++) index = index * s->extent[axis] + at[axis];
  return index;
}

void note_list(const char *name, const int64_t *values, int count) {
  note_more(" %s (", name);
  for (int i = 0; i < count; i++) note_more("%s%" PRId64, i ? ", " : "", values[i]);
  note_more(")");
}
