/* An operand is a parent tensor in random memory, cut down to the wanted shape by random views. */
#include "storage.h"

enum { MARGIN_BYTES = 256 };

/* Axis i of the operand is axis order[i] of the parent, whose coordinates start and step so. */
typedef struct cut {
  shape parent;
  int order[DEVBUF_MAX_RANK];
  int64_t start[DEVBUF_MAX_RANK], step[DEVBUF_MAX_RANK];
  int part; /* -1, or the part of a complex parent */
} cut;

/* A parent whose first axis goes through a table: item i lies in slot[i], and all its strides are
 * scale[i] times the storage's. Without a table there is one item. */
typedef struct items {
  bool table, scaled;
  int64_t count;
  int *slot, *scale;
  int64_t slot_bytes, first_byte;
} items;

static devbuf_type complex_of(devbuf_type type) {
  switch (type) {
  case DEVBUF_F64: return DEVBUF_CF64;
  case DEVBUF_F32: return DEVBUF_CF32;
  case DEVBUF_F16: return DEVBUF_CF16;
  default: return DEVBUF_NO_TYPE;
  }
}

/* Only evenly strided axes can step, and only strided parents can take any order of axes. */
static cut random_cut(devbuf_type type, const shape *s, scheme how, bool table, bool scaled) {
  cut c = {.parent = *s, .part = -1};
  const int rank = s->rank;
  const bool even = how == STRIDED, packed = how == PACKED_UPPER || how == PACKED_LOWER;
  for (int i = 0; i < rank; i++) c.order[i] = i;
  if (!s->tidy && one_in(4)) {
    if (even) {
      shuffle(c.order + table, rank - table);
    } else {
      c.order[rank - 2] = rank - 1;
      c.order[rank - 1] = rank - 2;
    }
  }
  const bool sliced = !s->tidy && one_in(3);
  for (int i = 0; i < rank; i++) {
    const int axis = c.order[i];
    const bool slice = sliced && one_in(rank > 4 ? 4 : 2) && s->extent[i] > 0;
    const int64_t step = slice && even && (!scaled || axis == 0) ? ONE_OF(1, 1, 2, -1, -2) : 1;
    const int64_t before = slice ? random_between(0, 3) : 0, after = slice ? ONE_OF(0, 1) : 0;
    const int64_t reach = (s->extent[i] - 1) * (step < 0 ? -step : step);
    c.parent.extent[axis] = before + reach + 1 + after;
    c.start[axis] = step < 0 ? before + reach : before;
    c.step[axis] = step;
  }
  if (packed) {
    int64_t *e = c.parent.extent + rank - 2;
    e[0] = e[1] = e[0] > e[1] ? e[0] : e[1];
  }
  if (!s->tidy && complex_of(type) && one_in(10)) c.part = (int)random_between(0, 1);
  return c;
}

static devbuf_view apply_cut(devbuf_view view, const cut *c, const shape *s) {
  int64_t order[DEVBUF_MAX_RANK] = {0};
  for (int i = 0; i < s->rank; i++) {
    const int axis = c->order[i];
    order[i] = axis;
    if (c->parent.extent[axis] != s->extent[i] || c->step[axis] != 1)
      view = devbuf_slice(view, axis, c->start[axis], s->extent[i], c->step[axis]);
  }
  note_list("starts", c->start, s->rank);
  note_list("steps", c->step, s->rank);
  note_list("order", order, s->rank);
  view = devbuf_permute(view, c->order);
  if (c->part < 0) return view;
  note_more(" part %d", c->part);
  return c->part ? devbuf_imaginary(view) : devbuf_real(view);
}

static items random_items(const storage *store, int64_t count, bool table, bool scaled,
                          int scalar_bits) {
  items all = {table, scaled, count, scratch(count, sizeof(int)), scratch(count, sizeof(int))};
  const int most = all.scaled ? 2 : 1, scalar_bytes = (scalar_bits + 7) / 8;
  for (int i = 0; i < count; i++) {
    all.slot[i] = i;
    all.scale[i] = (int)random_between(1, most);
  }
  shuffle(all.slot, (int)count);
  const int64_t bits = devbuf_type_bits(store->layout.type);
  const int64_t before = (-store->low * most * bits + 127) / 128 * 16;
  const int64_t after = (store->high * most * bits + 127) / 128 * 16;
  const bool aligned = store->shape.tidy || one_in(2);
  all.first_byte = MARGIN_BYTES + before + (aligned ? 0 : random_between(1, 15) * scalar_bytes);
  all.slot_bytes = before + after + (aligned ? 0 : scalar_bytes);
  note_more(" at byte %" PRId64, all.first_byte);
  if (table) note_more(" table of %" PRId64 "%s", count, all.scaled ? " with strides" : "");
  return all;
}

static int64_t byte_of_item(const items *all, int64_t item) {
  return all->first_byte + all->slot[item] * all->slot_bytes;
}

/* Where an operand lies. A view of plain host memory has no device, but a buffer still holds it. */
typedef struct home {
  const char *name;
  devbuf_device *owner;
  devbuf_memory memory;
  bool plain;
} home;

static home random_home(bool on_cpu) {
  const home homes[] = {{"the device", device},
                        {"plain host memory", cpu_handle(), DEVBUF_HOST_MEMORY, true},
                        {"plain host memory", cpu_handle(), DEVBUF_HOST_MEMORY, true},
                        {"pinned memory", device, DEVBUF_PINNED_MEMORY},
                        {"the device's host memory", device, DEVBUF_HOST_MEMORY},
                        {"a second handle", second_handle()},
                        {"the CPU", cpu_handle()}};
  if (on_cpu) return homes[COUNT(homes) - 1];
  return homes[one_in(3) ? random_between(1, COUNT(homes) - 1) : 0];
}

static devbuf_buffer *bytes_at(const home *h, const void *bytes, int64_t size) {
  devbuf_buffer *buffer =
      make_on(h->owner, devbuf_flat(DEVBUF_U8, size), (devbuf_options){.memory = h->memory});
  assert_ok(devbuf_upload(buffer, 0, bytes, size));
  return buffer;
}

static devbuf_view wrap_parent(const home *h, char *base, const storage *store, const items *all) {
  devbuf_device *owner = h->plain ? NULL : h->owner;
  if (!all->table) return devbuf_wrap(owner, h->memory, base + all->first_byte, store->layout);

  void **pointers = scratch(all->count, sizeof *pointers);
  for (int64_t i = 0; i < all->count; i++) pointers[i] = base + byte_of_item(all, i);
  pointers = devbuf_data(bytes_at(h, pointers, all->count * (int64_t)sizeof *pointers));
  devbuf_view view = devbuf_wrap_table(owner, h->memory, pointers, all->count, store->layout);

  const int width = (int)ONE_OF(4, 8);
  for (int axis = 0; all->scaled && axis < store->shape.rank; axis++) {
    uint8_t *table = scratch(all->count, (size_t)width);
    for (int64_t i = 0; i < all->count; i++)
      write_bits(table, i * width * 8, width * 8, (uint64_t)(store->stride[axis] * all->scale[i]));
    const void *strides = devbuf_data(bytes_at(h, table, all->count * width));
    view = devbuf_with_item_strides(view, axis + 1, strides, width);
  }
  return view;
}

static operand blank_operand(devbuf_type type, const shape *s) {
  const exact_format *f = exact_format_of(type);
  return (operand){.type = type,
                   .bits = f->bits,
                   .parts = f->parts,
                   .count = count_of(s),
                   .bit = scratch(count_of(s), sizeof(int64_t))};
}

static void give_memory(operand *o, const home *h, int64_t size) {
  o->size = (size + 7) / 8 * 8;
  uint64_t *words = scratch(o->size / 8, sizeof *words);
  for (int64_t i = 0; i < o->size / 8; i++) words[i] = random_word();
  o->bytes = (uint8_t *)words;
  o->memory = bytes_at(h, o->bytes, o->size);
}

static void locate_elements(operand *o, const shape *s, const cut *c, const storage *store,
                            const items *all) {
  const int64_t element_bits = (int64_t)o->bits * (c->part < 0 ? o->parts : 2);
  for (int64_t index = 0; index < o->count; index++) {
    int64_t at[DEVBUF_MAX_RANK], parent[DEVBUF_MAX_RANK + 1] = {0};
    coordinates_of(s, index, at);
    for (int i = 0; i < s->rank; i++)
      parent[c->order[i]] = c->start[c->order[i]] + at[i] * c->step[c->order[i]];
    const int64_t item = all->table ? parent[0] : 0;
    const int64_t position = position_in(store, parent + all->table);
    o->bit[index] = position == NOT_STORED
                        ? NOT_STORED
                        : 8 * byte_of_item(all, item) + position * all->scale[item] * element_bits +
                              (c->part > 0 ? o->bits : 0);
  }
}

static shape item_shape(shape s) {
  s.rank--;
  memmove(s.extent, s.extent + 1, (size_t)s.rank * sizeof *s.extent);
  return s;
}

operand random_operand(const char *name, devbuf_type type, const shape *s, bool on_cpu) {
  const home h = random_home(on_cpu);
  note_more("\n  %s: %s in %s,", name, devbuf_type_name(type), h.name);
  const bool table = s->rank >= 2 && s->extent[0] > 0 && one_in(6);
  const shape wanted = table ? item_shape(*s) : *s;
  const scheme how = random_scheme(&wanted);
  const bool scaled = table && how == STRIDED && one_in(2);
  const cut c = random_cut(type, s, how, table, scaled);
  const shape stored = table ? item_shape(c.parent) : c.parent;
  const storage store = random_storage(c.part < 0 ? type : complex_of(type), &stored, how);

  operand o = blank_operand(type, s);
  const items all = random_items(&store, table ? c.parent.extent[0] : 1, table, scaled, o.bits);
  give_memory(&o, &h, all.first_byte + all.count * all.slot_bytes + MARGIN_BYTES);
  o.view = apply_cut(wrap_parent(&h, devbuf_data(o.memory), &store, &all), &c, s);
  assert_ok(devbuf_validate(o.view.layout));
  locate_elements(&o, s, &c, &store, &all);
  return o;
}

operand dense_operand(devbuf_type type, const shape *s) {
  operand o = blank_operand(type, s);
  const int64_t bits = (int64_t)o.bits * o.parts;
  give_memory(&o, &(home){.owner = cpu_handle()}, o.count * bits / 8 + MARGIN_BYTES);
  o.view = devbuf_wrap(cpu_handle(), DEVBUF_DEVICE_MEMORY, devbuf_data(o.memory),
                       devbuf_strided(type, s->rank, s->extent, NULL));
  for (int64_t i = 0; i < o.count; i++) o.bit[i] = i * bits;
  return o;
}

operand snapshot_of(devbuf_view view) {
  shape s = {.rank = view.layout.rank};
  memcpy(s.extent, view.layout.extent, sizeof s.extent);
  const operand o = dense_operand(view.layout.type, &s);
  assert_ok(devbuf_copy(o.view, view));
  memory_to_model(&o);
  return o;
}

/* An element has one part or two, so a shift and a mask divide by their number. */
static int64_t bit_of(const operand *o, int64_t scalar) {
  return o->bit[scalar >> (o->parts - 1)] + (scalar & (o->parts - 1)) * o->bits;
}

bool is_stored(const operand *o, int64_t scalar) {
  return bit_of(o, scalar) >= 0;
}

uint64_t code_at(const operand *o, int64_t scalar) {
  return is_stored(o, scalar) ? read_bits(o->bytes, bit_of(o, scalar), o->bits) : 0;
}

void set_code(const operand *o, int64_t scalar, uint64_t code) {
  if (is_stored(o, scalar)) write_bits(o->bytes, bit_of(o, scalar), o->bits, code);
}

void model_to_memory(const operand *o) {
  assert_ok(devbuf_upload(o->memory, 0, o->bytes, o->size));
}

void memory_to_model(const operand *o) {
  assert_ok(devbuf_download(o->bytes, o->memory, 0, o->size));
}

void assert_memory_matches_model(const operand *o) {
  operand got = *o;
  got.bytes = bytes_of(o->memory);
  if (memcmp(got.bytes, o->bytes, (size_t)o->size) == 0) return;
  int64_t wrong = 0, first = 0;
  for (int64_t i = o->count * o->parts - 1; i >= 0; i--) {
    if (code_at(&got, i) == code_at(o, i)) continue;
    wrong++;
    first = i;
  }
  if (wrong)
    fail_msg("%" PRId64 " scalars are wrong; the first is %" PRId64 " in C order: %#" PRIx64
             ", not %#" PRIx64,
             wrong, first, code_at(&got, first), code_at(o, first));
  while (got.bytes[first] == o->bytes[first]) first++;
  fail_msg("byte %" PRId64 " of %" PRId64 " changed outside the view: %#x, not %#x", first, o->size,
           got.bytes[first], o->bytes[first]);
}
