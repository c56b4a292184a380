/* devbuf's own operations neither raise a false alarm nor erase damage. */
#include "harness.h"

enum { BYTES = 2 * (2 * 40 + 8 * 4) };

static devbuf_layout padded(devbuf_type type) {
  return devbuf_strided_batch(type, 6, 4, 8, 40, 3);
}

static void fill(devbuf_buffer *y) {
  assert_ok(devbuf_fill(devbuf_view_of(y), devbuf_sequence(5, 1), NULL));
}

static void fill_part(devbuf_buffer *y) {
  assert_ok(devbuf_fill(devbuf_select(devbuf_view_of(y), 0, 0), devbuf_poison(), NULL));
}

static void copy(devbuf_buffer *y) {
  assert_ok(devbuf_copy(devbuf_view_of(y), make_view(padded(DEVBUF_F32), devbuf_normal(0, 1))));
}

static void copy_alike(devbuf_buffer *y) {
  assert_ok(devbuf_copy(devbuf_view_of(y), make_view(padded(DEVBUF_F16), devbuf_normal(0, 1))));
}

static void set_one(devbuf_buffer *y) {
  set(devbuf_view_of(y), AT(0, 0, 0), 9);
}

static void upload(devbuf_buffer *y) {
  assert_ok(devbuf_upload(y, 0, (char[BYTES]){0}, BYTES));
}

static void upload_part(devbuf_buffer *y) {
  assert_ok(devbuf_upload(y, 1, (char[9]){0}, 9));
}

/* Over the padding of its columns, and then the gap after it too. */
static void upload_item(devbuf_buffer *y) {
  assert_ok(devbuf_upload(y, 0, (char[64]){0}, 64));
  assert_ok(devbuf_upload(y, 0, (char[80]){0}, 80));
}

static void copy_some_bytes(devbuf_buffer *y) {
  assert_ok(devbuf_copy_bytes(y, 1, make("x", padded(DEVBUF_F16), devbuf_constant(2)), 1, 70));
}

static void copy_bytes(devbuf_buffer *y) {
  assert_ok(devbuf_copy_bytes(y, 0, make("x", padded(DEVBUF_F16), devbuf_constant(2)), 0, BYTES));
}

static void clone(devbuf_buffer *y) {
  devbuf_buffer *twin;
  assert_ok(devbuf_clone(device, devbuf_view_of(y), NULL, &twin));
}

static void freeze(devbuf_buffer *y) {
  assert_ok(devbuf_freeze(y));
}

static void thaw(devbuf_buffer *y) {
  assert_ok(devbuf_thaw(y));
}

static void resize(devbuf_buffer *y) {
  assert_ok(devbuf_resize(y, devbuf_flat(DEVBUF_F32, 7)));
}

static void grow(devbuf_buffer *y) {
  assert_ok(devbuf_realloc(y, devbuf_flat(DEVBUF_F32, 100000)));
}

static void recycle(devbuf_buffer *y) {
  devbuf_free(y);
  make("successor", padded(DEVBUF_F16), devbuf_constant(3));
}

#define OPERATION(name)                                                                            \
  { #name "_keeps_the_record_true", name }

static const struct {
  const char *name;
  void (*run)(devbuf_buffer *);
} operations[] = {OPERATION(fill),        OPERATION(fill_part),   OPERATION(copy),
                  OPERATION(copy_alike),  OPERATION(set_one),     OPERATION(upload),
                  OPERATION(upload_part), OPERATION(upload_item), OPERATION(copy_some_bytes),
                  OPERATION(copy_bytes),  OPERATION(clone),       OPERATION(freeze),
                  OPERATION(thaw),        OPERATION(resize),      OPERATION(grow),
                  OPERATION(recycle)};

TEST_EACH(operation, operations) {
  static const struct {
    devbuf_region region;
    int64_t offset, bytes;
  } strays[] = {{.bytes = 0},
                {DEVBUF_FRONT_GUARD, -2, 2},
                {DEVBUF_REAR_GUARD, BYTES, 2},
                {DEVBUF_PADDING, 6 * 2, 2},
                {DEVBUF_ITEM_GAP, 33 * 2, 2},
                {DEVBUF_FROZEN, 0, 2}};
  for (int frozen = 0; frozen < 2; frozen++)
    for (int i = 0; i < COUNT(strays); i++) {
      if (!frozen && strays[i].region == DEVBUF_FROZEN) continue;
      devbuf_buffer *y = make("y", padded(DEVBUF_F16), devbuf_constant(1));
      if (frozen) freeze(y);
      if (strays[i].bytes) stray_write(y, strays[i].offset, strays[i].bytes);
      operation->run(y);
      if (strays[i].bytes) {
        const devbuf_damage damage = only_damage("y", strays[i].region);
        assert_int_equal(damage.offset, strays[i].offset);
        assert_int_equal(damage.bytes, strays[i].bytes);
      }
      assert_intact();
    }
}

TEST(a_frozen_buffer_stays_frozen_after_a_fill) {
  devbuf_buffer *y = make("y", padded(DEVBUF_F16), devbuf_constant(1));
  freeze(y);
  fill(y);
  stray_write(y, 2, 2);
  assert_at(only_damage("y", DEVBUF_FROZEN).at, 0, 1, 0);
}

TEST(no_type_raises_a_false_alarm) {
  FOR_EACH_TYPE(type) {
    const devbuf_layout layout = devbuf_strided_batch(type, 37, 5, 39, -201, 3);
    devbuf_buffer *x = make(devbuf_type_name(type), layout, devbuf_random_bits());
    devbuf_buffer *y =
        make_with(layout, (devbuf_options){devbuf_type_name(type), .pointer_table = true});
    freeze(y);
    assert_ok(devbuf_copy(devbuf_view_of(y), devbuf_view_of(x)));
    assert_ok(devbuf_fill(block_of(devbuf_view_of(x), 1, 36, 1, 3), devbuf_constant(1), NULL));
    assert_ok(devbuf_copy_bytes(x, 1, make(NULL, layout, devbuf_constant(1)), 1, 60));
    assert_ok(devbuf_upload(x, 0, scratch(devbuf_bytes(x), 1), devbuf_bytes(x)));
    assert_intact();
  }
}
