/* Fills, copies and digests of random views, against the model. */
#include "model/storage.h"

/* Values beyond a narrow type must come out the same in every view too. */
static devbuf_pattern overflowing(devbuf_pattern pattern) {
  pattern.may_overflow = true;
  return pattern;
}

static devbuf_pattern random_base(devbuf_type type, int rank) {
  const exact_format *f = exact_format_of(type);
  const bool integer = f->specials == INTEGER;
  const double top = (double)fminl(f->largest, 100), bottom = f->has_sign ? -top : 1;
  switch (random_between(0, 15)) {
  case 0: return devbuf_poison();
  case 1: return devbuf_constant(1);
  case 2: return devbuf_constant_bits(type == DEVBUF_BOOL ? 1 : random_word() >> (64 - f->bits));
  case 3: return overflowing(rank < 2 ? devbuf_constant(0) : devbuf_diagonal(1, 0));
  case 4: return overflowing(devbuf_sequence(1, integer ? 1 : 0.125));
  case 5: return !f->has_sign ? devbuf_constant(1) : one_in(2) ? devbuf_sine() : devbuf_cosine();
  case 6:
  case 7: return devbuf_random_bits();
  case 8:
  case 9: return devbuf_integer(f->has_sign ? -1 : integer ? 0 : 1, (int64_t)fmin(top, 2));
  case 10:
  case 11: return f->has_sign ? overflowing(devbuf_normal(0.25, 1)) : devbuf_random_bits();
  case 12:
    if (integer && f->bits >= 4 && type != DEVBUF_BOOL) return devbuf_sparse_metadata(2);
    return devbuf_uniform(bottom, 1);
  default: return devbuf_uniform(integer && !f->has_sign ? 0 : bottom, top);
  }
}

static bool is_distribution(devbuf_base base) {
  return base == DEVBUF_BASE_UNIFORM || base == DEVBUF_BASE_INTEGER || base == DEVBUF_BASE_NORMAL;
}

static devbuf_pattern random_pattern(devbuf_type type, const shape *s, bool banded) {
  const exact_format *f = exact_format_of(type);
  devbuf_pattern p = random_base(type, s->rank);
  const bool drawn = is_distribution(p.base);
  if (drawn && f->has_sign && one_in(3)) {
    p.quantum = one_in(3) ? 0.5 : 0;
    p.no_zeros = one_in(3);
    p.alternate = one_in(3);
    p.sparsity = one_in(3) ? 0.3 : 0;
    if (f->specials == INFINITY_AND_NAN && one_in(2))
      p.nans = p.infinities = p.subnormals = p.signed_zeros = 0.05;
  } else if (drawn && f->has_sign && s->rank >= 2 && one_in(2)) {
    const bool square = s->extent[s->rank - 1] == s->extent[s->rank - 2];
    p.symmetry = square ? (devbuf_symmetry)ONE_OF(EVERY_SYMMETRY) : DEVBUF_GENERAL;
    p.triangle = banded ? DEVBUF_FULL : (devbuf_triangle)ONE_OF(EVERY_TRIANGLE);
    p.unit_diagonal = one_in(3);
    p.write_implied = one_in(2);
    p.dominant = !banded && square && f->bits >= 32 && f->specials != INTEGER && one_in(2);
    if (!banded && one_in(3)) p.band = (devbuf_band){true, 5, p.symmetry ? 5 : 2};
  }
  note_more("\n  base %d (%g, %g, %" PRId64 ", %" PRId64 "), quantum %g, no zeros %d, alternate %d,"
            " sparsity %g, specials %g, symmetry %d, triangle %d, band %d, unit %d, dominant %d,"
            " implied %d",
            p.base, p.a, p.b, p.low, p.high, p.quantum, p.no_zeros, p.alternate, p.sparsity, p.nans,
            p.symmetry, p.triangle, p.band.limited, p.unit_diagonal, p.dominant, p.write_implied);
  return p;
}

static devbuf_pattern plain_draws(devbuf_type type) {
  devbuf_pattern p = {0};
  while (!is_distribution(p.base) && p.base != DEVBUF_BASE_RANDOM_BITS &&
         p.base != DEVBUF_BASE_SPARSE_2_4)
    p = random_base(type, 0);
  note_more("\n  base %d", p.base);
  return p;
}

/* A shape that is a little larger along some axes, and a place for the smaller one in it. */
static devbuf_shard random_whole(const shape *s, shape *whole) {
  devbuf_shard shard = {{0}};
  *whole = *s;
  for (int axis = 0; axis < s->rank; axis++) {
    if (one_in(s->rank > 3 ? 4 : 2)) {
      shard.origin[axis] = s->extent[axis] < 16 ? ONE_OF(0, 1, 2) : ONE_OF(0, 1, 3, 16);
      whole->extent[axis] += shard.origin[axis] + ONE_OF(0, 0, 1);
    }
    shard.whole[axis] = whole->extent[axis];
  }
  note_list("whole", shard.whole, s->rank);
  note_list("origin", shard.origin, s->rank);
  return shard;
}

/* The values themselves are tested in patterns.c. Here a packed fill on the CPU stands for them. */
static void check_fill(devbuf_type type, shape s, bool plain) {
  const operand got = random_operand("view", type, &s, false);
  const bool banded = got.view.layout.stored.limited, sharded = !banded && one_in(4);
  shape whole = s;
  const devbuf_shard shard = sharded ? random_whole(&s, &whole) : (devbuf_shard){{0}};
  const devbuf_pattern pattern = plain ? plain_draws(type) : random_pattern(type, &whole, banded);

  const operand want = dense_operand(type, &whole);
  devbuf_rng rng = {random_word(), 0, random_word() % 1000}, twin = rng;
  assert_ok(devbuf_fill(want.view, pattern, &twin));
  memory_to_model(&want);
  for (int64_t i = 0; i < got.count; i++) {
    int64_t at[DEVBUF_MAX_RANK];
    coordinates_of(&s, i, at);
    for (int axis = 0; axis < s.rank; axis++) at[axis] += shard.origin[axis];
    for (int part = 0; part < got.parts; part++)
      set_code(&got, i * got.parts + part, code_at(&want, index_of(&whole, at) * got.parts + part));
  }

  assert_ok(sharded ? devbuf_fill_shard(got.view, &shard, pattern, &rng)
                    : devbuf_fill(got.view, pattern, &rng));
  assert_memory_matches_model(&got);
  assert_int_equal(rng.fills, twin.fills);
}

static void fill_property(void) {
  const devbuf_type type = random_type();
  check_fill(type, random_shape(), false);
}

TEST(property_a_fill_gives_any_view_the_bits_of_a_packed_cpu_fill) {
  run_trials(fill_property);
}

/* GPUs have kernels for draws with no modifier, by width, order and alignment. */
static void plain_fill_property(void) {
  const int64_t rows = 8 * random_between(3, 12), extra = one_in(4) ? random_between(1, 7) : 0;
  shape s = {3, {0, rows + extra, random_between(24, 100)}};
  s.extent[0] = random_between(1, 3);
  if (one_in(4)) s.extent[0] = 1, s.extent[random_between(1, 2)] += 8 * random_between(10, 30);
  s.tidy = !one_in(3);
  s.column_major = !one_in(3);
  note_list("shape", s.extent, s.rank);
  check_fill(random_type(), s, true);
}

TEST(property_plain_draws_reach_matrices_of_either_order_and_any_alignment) {
  run_trials(plain_fill_property);
}

enum { PALETTE = 509 };

/* Moderate values and arbitrary codes, but no NaN, whose payload a conversion need not keep. */
static uint64_t random_code(devbuf_type type) {
  const uint64_t code = random_word() >> (64 - exact_format_of(type)->bits);
  const long double value =
      one_in(4) ? exact_decode(type, code) : ldexpl(random_between(-(1 << 30), 1 << 30), -26);
  return exact_encode(type, isnan(value) ? 1 : value, !isinf(value));
}

static shape broadcast_source(shape s) {
  for (int axis = 0; axis < s.rank; axis++)
    if (one_in(2)) s.extent[axis] = 1;
  if (s.rank && s.extent[0] == 1 && one_in(2))
    memmove(s.extent, s.extent + 1, (size_t)--s.rank * sizeof *s.extent);
  note_list("broadcast from", s.extent, s.rank);
  return s;
}

static int64_t source_index(const shape *to, const shape *from, int64_t index) {
  int64_t at[DEVBUF_MAX_RANK];
  coordinates_of(to, index, at);
  int64_t *trailing = at + to->rank - from->rank;
  for (int axis = 0; axis < from->rank; axis++) trailing[axis] %= from->extent[axis];
  return index_of(from, trailing);
}

/* A table's axis must stay the first, and a band cannot repeat its rows or columns. */
static bool can_broadcast(const devbuf_view *view, const shape *to) {
  const devbuf_layout *from = &view->layout;
  if (view->tables.pointers && from->rank < to->rank) return false;
  for (int back = 1; back <= from->rank; back++) {
    const int axis = from->rank - back;
    const bool uneven =
        (from->stored.limited && back <= 2) || (view->tables.strides[axis] && from->start[axis]);
    if (uneven && from->extent[axis] != to->extent[to->rank - back]) return false;
  }
  return true;
}

static void check_copy(shape s, shape source) {
  const devbuf_type from_type = random_type();
  devbuf_type to_type = one_in(2) ? from_type : random_type();
  if (exact_format_of(from_type)->parts > exact_format_of(to_type)->parts)
    to_type =
        (devbuf_type)ONE_OF(DEVBUF_CF16, DEVBUF_CBF16, DEVBUF_CTF32, DEVBUF_CF32, DEVBUF_CF64);
  const bool saturate = one_in(4);

  note_more(" saturate %d", saturate);
  const operand from = random_operand("from", from_type, &source, false);
  const operand to = random_operand("to", to_type, &s, false);

  /* Entries that are not stored have the first colour, and missing imaginary parts the last. */
  uint64_t before[PALETTE], after[PALETTE + 1] = {0};
  for (int i = 0; i < PALETTE; i++) {
    before[i] = i ? random_code(from_type) : 0;
    const long double value = exact_decode(from_type, before[i]);
    after[i] = exact_encode(to_type, value, saturate);
    if (isnan(exact_decode(to_type, after[i])))
      after[i] = devbuf_encode(devbuf_format_of(to_type), (double)value, saturate);
  }
  int *colour = scratch(from.count * 2, sizeof *colour);
  for (int64_t i = 0; i < from.count * 2; i++) {
    const int64_t scalar = i / 2 * from.parts + i % 2;
    const bool present = i % 2 < from.parts && is_stored(&from, scalar);
    colour[i] = present ? (int)random_between(0, PALETTE - 1) : i % 2 < from.parts ? 0 : PALETTE;
    if (present) set_code(&from, scalar, before[colour[i]]);
  }
  model_to_memory(&from);
  for (int64_t i = 0; i < to.count; i++)
    for (int part = 0; part < to.parts; part++)
      set_code(&to, i * to.parts + part, after[colour[2 * source_index(&s, &source, i) + part]]);

  const devbuf_status status = devbuf_copy_with(to.view, from.view, saturate ? DEVBUF_SATURATE : 0);
  if (!can_broadcast(&from.view, &s)) {
    assert_refused(status, DEVBUF_INVALID, "cannot be copied");
    return;
  }
  assert_ok(status);
  assert_memory_matches_model(&to);
  assert_memory_matches_model(&from);
}

static void copy_property(void) {
  const shape s = random_shape();
  check_copy(s, one_in(6) ? broadcast_source(s) : s);
}

/* Up to a few tiles of a GPU each way. */
static void transposition_property(void) {
  const int64_t longer = random_between(24, 300), shorter = random_between(24, 40);
  shape s = {2, {longer, shorter}, .tidy = one_in(3)};
  if (one_in(2)) s.extent[0] = shorter, s.extent[1] = longer;
  note_list("shape", s.extent, s.rank);
  shape source = s;
  s.column_major = one_in(2);
  source.column_major = !s.column_major;
  check_copy(s, source);
}

TEST(property_a_copy_transposes_between_any_types_and_alignments) {
  run_trials(transposition_property);
}

TEST(property_a_copy_converts_each_element_and_touches_nothing_else) {
  run_trials(copy_property);
}

static devbuf_digest digest_of_halves(devbuf_view view, const shape *s) {
  const int axis = (int)random_between(0, s->rank - 1);
  const int64_t cuts[] = {0, random_between(0, s->extent[axis]), s->extent[axis]};
  note_more("\n  halves: axis %d at %" PRId64, axis, cuts[1]);
  devbuf_shard shard = {{0}};
  memcpy(shard.whole, s->extent, sizeof shard.whole);
  devbuf_digest halves[2];
  for (int i = 0; i < 2; i++) {
    shard.origin[axis] = cuts[i];
    assert_ok(devbuf_digest_shard(devbuf_slice(view, axis, cuts[i], cuts[i + 1] - cuts[i], 1),
                                  &shard, &halves[i]));
  }
  return devbuf_digest_add(halves[0], halves[1]);
}

static void digest_property(void) {
  const devbuf_type type = random_type();
  const shape s = random_shape();
  const operand o = random_operand("view", type, &s, true), dense = dense_operand(type, &s);
  const int64_t scalars = o.count * o.parts;
  for (int64_t i = 0; i < scalars; i++) set_code(&dense, i, code_at(&o, i));
  model_to_memory(&dense);

  const devbuf_digest want = digest_of(dense.view), got = digest_of(o.view);
  assert_memory_equal(&got, &want, sizeof want);
  assert_memory_matches_model(&o);
  if (s.rank && scalars) {
    const devbuf_digest sum = digest_of_halves(o.view, &s);
    assert_memory_equal(&sum, &want, sizeof want);
  }

  const int64_t victim = scalars && one_in(2) ? random_between(0, scalars - 1) : scalars - 1;
  if (!scalars || !is_stored(&o, victim)) return;
  set_code(&o, victim, code_at(&o, victim) ^ UINT64_C(1) << random_between(0, o.bits - 1));
  model_to_memory(&o);
  const devbuf_digest changed = digest_of(o.view);
  assert_true(changed.word[0] != want.word[0] && changed.word[1] != want.word[1]);
}

TEST(property_a_digest_depends_on_every_bit_and_on_no_layout) {
  run_trials(digest_property);
}

static void clone_property(void) {
  const devbuf_type type = random_type();
  const shape s = random_shape();
  const operand o = random_operand("view", type, &s, true), dense = dense_operand(type, &s);
  for (int64_t i = 0; i < o.count * o.parts; i++) set_code(&dense, i, code_at(&o, i));

  devbuf_buffer *clone = NULL;
  const devbuf_status status = devbuf_clone(device, o.view, NULL, &clone);
  if (status == DEVBUF_INVALID && o.view.tables.pointers) {
    /* An allocated table takes no negative strides, and no item that starts inside a byte. */
    if (!strstr(devbuf_error(), "negative stride"))
      assert_contains(devbuf_error(), "inside a byte");
    return;
  }
  assert_ok(status);
  const devbuf_status copied = devbuf_copy(dense.view, devbuf_view_of(clone));
  devbuf_free(clone);
  assert_ok(copied);
  assert_memory_matches_model(&dense);
}

TEST(property_a_clone_holds_the_elements_between_intact_guards) {
  run_trials(clone_property);
}

/* An allocation writes elements, padding and guards together, by a path of its own. */
static void allocation_property(void) {
  const devbuf_type type = random_type();
  const shape s = random_shape();
  const storage store = random_storage(type, &s, random_scheme(&s));
  const int scalar_bytes = (exact_format_of(type)->bits + 7) / 8;
  devbuf_rng rng = {random_word()}, twin = rng;
  const devbuf_options options = {
      .fill = random_pattern(type, &s, store.layout.stored.limited),
      .rng = &rng,
      .misalignment = one_in(3) ? scalar_bytes * random_between(1, 15) : 0,
      .pointer_table = store.strided_axes >= 1 && s.rank >= 2 && s.extent[0] < 200 &&
                       (devbuf_type_bits(type) >= 8 || s.tidy) && one_in(4)};
  note_more(" %s, misalignment %" PRId64 ", table %d", devbuf_type_name(type), options.misalignment,
            options.pointer_table);
  const devbuf_buffer *buffer = make_with(store.layout, options);

  const operand want = dense_operand(type, &s);
  assert_ok(devbuf_fill(want.view, options.fill, &twin));
  memory_to_model(&want);
  for (int64_t i = 0; i < want.count * want.parts; i++) {
    int64_t at[DEVBUF_MAX_RANK + 1] = {0};
    coordinates_of(&s, i / want.parts, at);
    if (position_in(&store, at) == NOT_STORED) set_code(&want, i, 0);
  }
  assert_ok(devbuf_copy(want.view, devbuf_view_of(buffer)));
  assert_memory_matches_model(&want);
}

TEST(property_an_allocation_is_filled_between_intact_guards) {
  run_trials(allocation_property);
}
