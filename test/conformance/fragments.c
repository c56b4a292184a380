/* The headers for kernels, on the host. docs/examples/fragments.hip runs them on a GPU. */
#undef NDEBUG
#include "model/model.h"

#include <devbuf/batch.h>
#include <devbuf/fragment.h>

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef DEVBUF_FRAGMENT(float, 32) tile;
typedef DEVBUF_FRAGMENT_ALIGNED(float, 2, 8) pair;

TEST(a_fragment_is_aligned_and_no_larger_than_that_needs) {
  typedef DEVBUF_FRAGMENT(uint8_t, 31) odd;
  typedef DEVBUF_FRAGMENT_ALIGNED(uint8_t, 3, 1) tight;
  assert_int_equal(_Alignof(odd), 16);
  assert_int_equal(sizeof(tight), 3);
  assert_int_equal(_Alignof(pair), 8);

  odd row[3];
  memset(row, 0xFF, sizeof row);
  DEVBUF_FRAGMENT_CLEAR(row[1]);
  assert_int_equal(sizeof row, 3 * 32);
  assert_int_equal(DEVBUF_FRAGMENT_COUNT(row[1]), 31);
  for (int i = 0; i < 3 * 32; i++)
    if (i != 63) assert_int_equal(((const uint8_t *)row)[i], i / 32 == 1 ? 0 : 0xFF);
}

TEST(a_grid_addresses_wide_accesses_from_its_offset) {
  tile t;
  int next = 0;
  while (next < 32) DEVBUF_FRAGMENT_AT(t, next++) = -1;
  const devbuf_grid grid = {2, 1, 3, 2, .offset = 4};
  for (int i = 0; i < 12; i++)
    DEVBUF_FRAGMENT_ACCESS(pair, t, grid, i / 6, 0, i / 2 % 3, i % 2) =
        (pair){{(float)(2 * i), (float)(2 * i + 1)}};
  for (int i = 0; i < 32; i++) assert_exactly(t.at[i], i < 4 || i >= 28 ? -1 : i - 4);

  const tile frozen = t;
  const devbuf_grid tall = {2, 4, 1, 2};
  assert_exactly(DEVBUF_FRAGMENT_ACCESS(pair, frozen, tall, 1, 2, 0, 1).at[1], 23);
}

static void misuse(int number) {
  tile t = {{0}};
  const devbuf_grid grid = {1, 2, 2, 4}, late = {1, 2, 2, 4, 2}, askew = {1, 1, 1, 1, 1};
  const devbuf_view doubles = devbuf_wrap_host(&t, devbuf_flat(DEVBUF_F64, 16));
  switch (number) {
  case 0:
    DEVBUF_FRAGMENT_ACCESS(pair, t, grid, 0, 1, 1, 3).at[1] = DEVBUF_FRAGMENT_AT(t, 31);
    break;
  case 1: DEVBUF_FRAGMENT_AT(t, number + 31) = 1; break;
  case 2: DEVBUF_FRAGMENT_AT(t, number - 3) = 1; break;
  case 3: DEVBUF_FRAGMENT_ACCESS(pair, t, grid, 0, 0, 2, 0).at[0] = 1; break;
  case 4: DEVBUF_FRAGMENT_ACCESS(pair, t, late, 0, 1, 1, 3).at[0] = 1; break;
  case 5: DEVBUF_FRAGMENT_ACCESS(pair, t, askew, 0, 0, 0, 0).at[0] = 1; break;
  default: DEVBUF_FRAGMENT_LOAD(t, &doubles, 0, AT(0));
  }
}

TEST(a_bad_index_asserts) {
  for (int number = 0; number <= 6; number++) {
    note("misuse %d, of which 0 is none", number);
    const pid_t pid = fork();
    if (pid == 0) {
      setrlimit(RLIMIT_CORE, &(struct rlimit){0});
      close(STDERR_FILENO);
      misuse(number);
      _exit(0);
    }
    int status;
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(WIFSIGNALED(status) ? WTERMSIG(status) : status, number ? SIGABRT : 0);
  }
}

/* The index of the element `steps` along the axis, or -1 if the operand stores none there. */
static int64_t index_along(const operand *o, const shape *s, const int64_t *origin, int axis,
                           int steps) {
  int64_t at[DEVBUF_MAX_RANK];
  memcpy(at, origin, sizeof at);
  at[axis] += steps;
  if (at[axis] < 0 || at[axis] >= s->extent[axis]) return -1;
  return is_stored(o, index_of(s, at)) ? index_of(s, at) : -1;
}

#define MOVE_AND_CHECK(fragment_type)                                                              \
  do {                                                                                             \
    fragment_type f;                                                                               \
    DEVBUF_FRAGMENT_LOAD(f, &o.view, axis, origin);                                                \
    for (int i = 0; i < DEVBUF_FRAGMENT_COUNT(f); i++) {                                           \
      const int64_t index = index_along(&o, &s, origin, axis, i);                                  \
      assert_int_equal(f.at[i], index < 0 ? 0 : code_at(&o, index));                               \
      f.at[i] = (uint16_t)random_word();                                                           \
      if (index >= 0) set_code(&o, index, f.at[i]);                                                \
    }                                                                                              \
    DEVBUF_FRAGMENT_STORE(f, &o.view, axis, origin);                                               \
  } while (0)

static void fragment_property(void) {
  typedef DEVBUF_FRAGMENT(uint16_t, 8) whole;
  typedef DEVBUF_FRAGMENT(uint16_t, 5) padded;
  const shape s = random_shape();
  if (!s.rank || !count_of(&s)) return;
  const operand o = random_operand("view", DEVBUF_F16, &s, true);
  for (int move = 0; move < 50; move++) {
    int64_t origin[DEVBUF_MAX_RANK] = {0};
    coordinates_of(&s, random_between(0, o.count - 1), origin);
    const int axis = (int)random_between(0, s.rank - 1);
    origin[axis] = one_in(2) ? origin[axis] / 8 * 8 : origin[axis] + random_between(-4, 4);
    MOVE_AND_CHECK(whole);
    MOVE_AND_CHECK(padded);
  }
  assert_memory_matches_model(&o);
}

TEST(property_a_fragment_moves_only_the_elements_that_a_view_stores) {
  run_trials(fragment_property);
}

static void iterator_property(void) {
  const shape s = random_shape();
  if (!s.rank || !count_of(&s)) return;
  const operand o = random_operand("view", random_type(), &s, true);
  if (o.view.layout.stored.limited && s.rank == 2) return; /* its rows are no batch */
  const int64_t index = random_between(0, o.count - 1);
  int64_t at[DEVBUF_MAX_RANK + 1] = {0};
  coordinates_of(&s, index, at);
  const devbuf_iterator iterator = devbuf_iterator_at(&o.view, at[0]);
  const char *memory = devbuf_data(o.memory);
  const int64_t bits = (int64_t)o.bits * o.parts, first = o.bit[at[0] * (o.count / s.extent[0])];
  if (first != NOT_STORED) {
    assert_ptr_equal(devbuf_iterator_pointer(iterator), first % 8 ? NULL : memory + first / 8);
    assert_int_equal(devbuf_iterator_offset(iterator) * bits,
                     o.view.tables.pointers ? 0 : first - o.bit[0]);
  }
  if (o.bit[index] == NOT_STORED) return;
  const devbuf_view item = devbuf_iterator_item(iterator);
  const devbuf_place place = devbuf_locate(&item, at + 1);
  assert_int_equal(8 * ((char *)place.base - memory) + place.position * bits, o.bit[index]);
}

TEST(property_an_iterator_finds_each_item_of_any_batch) {
  run_trials(iterator_property);
}

TEST(an_iterator_steps_either_way_and_subtracts) {
  float data[7 * 10] = {0};
  const devbuf_view batch =
      devbuf_wrap_host(data + 60, devbuf_batch(devbuf_flat(DEVBUF_F32, 3), -10, 7));
  const devbuf_iterator fifth = devbuf_iterator_at(&batch, 5);
  const devbuf_iterator third = devbuf_iterator_step(fifth, -2);
  assert_int_equal(third.index, 3);
  assert_int_equal(devbuf_iterator_offset(third), -30);
  assert_ptr_equal(devbuf_iterator_pointer(third), data + 30);
  assert_int_equal(devbuf_iterator_difference(third, fifth), -2);
  for (int step = -7; step < 4; step++)
    assert_int_equal(devbuf_iterator_valid(devbuf_iterator_step(fifth, step)),
                     step >= -5 && step <= 1);
}
