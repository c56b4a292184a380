/* The selftest of the f16 and bf16 conversions, for which a device may use its own hardware. */
#include "selftest.h"

#include <stdlib.h>

static const devbuf_type halves[] = {DEVBUF_F16, DEVBUF_BF16};

/* Only whether any of a float's low 12 bits is set can change how it rounds to 16 bits. */
enum { LOW_CODES = 1 << 12, HIGH_CODES = 1 << 20 };

static uint64_t by_codec(devbuf_type from, devbuf_type to, uint64_t code) {
  return devbuf_convert(devbuf_format_of(from), devbuf_format_of(to), code, false);
}

static void describe(devbuf_type from, devbuf_type to, uint64_t code, uint64_t got) {
  printf("  %s 0x%" PRIx64 " became %s 0x%" PRIx64 "; the codec gives 0x%" PRIx64 "\n",
         devbuf_type_name(from), code, devbuf_type_name(to), got, by_codec(from, to, code));
}

/* Codes travel as u32, whatever the width of their type. */
static devbuf_view as_codes(devbuf_buffer *buffer) {
  const devbuf_view view = devbuf_view_of(buffer);
  return devbuf_reinterpret(view,
                            devbuf_type_bits(view.layout.type) == 16 ? DEVBUF_U16 : DEVBUF_U32);
}

static void test_codes(section *s, devbuf_device *device, devbuf_type from, devbuf_type to,
                       int64_t count, uint32_t (*code_at)(uint32_t)) {
  uint32_t *codes = malloc((size_t)count * sizeof *codes);
  if (!codes) DIE("out of memory");
  for (uint32_t i = 0; i < count; i++) codes[i] = code_at(i);
  const devbuf_view on_host = devbuf_wrap_host(codes, devbuf_flat(DEVBUF_U32, count));
  devbuf_buffer *source, *target;
  must(devbuf_alloc(device, devbuf_flat(from, count), &source));
  must(devbuf_alloc(device, devbuf_flat(to, count), &target));
  must(devbuf_copy(as_codes(source), on_host));
  must(devbuf_copy(devbuf_view_of(target), devbuf_view_of(source)));
  must(devbuf_copy(on_host, as_codes(target)));
  for (uint32_t i = 0; i < count; i++)
    if (must_describe(s, codes[i] == by_codec(from, to, code_at(i))))
      describe(from, to, code_at(i), codes[i]);
  devbuf_free(source);
  devbuf_free(target);
  free(codes);
}

static uint32_t itself(uint32_t i) {
  return i;
}

/* Each tie and each representable value, and the floats on both sides of them. */
static uint32_t near_boundary(uint32_t i) {
  return i / 3 * LOW_CODES + i % 3 - 1;
}

void test_widening(section *s, selftest *t) {
  for (int i = 0; i < COUNT(halves); i++)
    test_codes(s, t->device, halves[i], DEVBUF_F32, 1 << 16, itself);
}

void test_rounding_boundaries(section *s, selftest *t) {
  for (int i = 0; i < COUNT(halves); i++)
    test_codes(s, t->device, DEVBUF_F32, halves[i], INT64_C(3) * HIGH_CODES, near_boundary);
}

/* A row of `floats` shares its high bits. Its first column is a boundary, tested above, and the
 * others must all give what the codec gives for one of them. */
static void test_rows(section *s, devbuf_buffer *floats, uint32_t first, devbuf_type type) {
  static uint16_t expected[HIGH_CODES];
  const devbuf_view source = devbuf_view_of(floats);
  const int64_t rows = source.layout.extent[0];
  for (uint32_t row = 0; row < rows; row++)
    expected[row] = (uint16_t)by_codec(DEVBUF_F32, type, first + row * LOW_CODES + 1);
  devbuf_buffer *got, *want;
  must(devbuf_alloc(source.device, devbuf_packed_like(source.layout, type), &got));
  must(
      devbuf_clone(source.device,
                   devbuf_wrap_host(expected, devbuf_row_major(DEVBUF_U16, rows, 1, DEVBUF_PACKED)),
                   NULL, &want));
  must(devbuf_copy(devbuf_view_of(got), source));
  const devbuf_view inner = devbuf_slice(as_codes(got), 1, 1, LOW_CODES - 1, 1);
  devbuf_report report;
  must(devbuf_compare(inner, devbuf_broadcast(devbuf_view_of(want), 2, inner.layout.extent),
                      devbuf_equal_values(), &report));
  /* The codec has the last word, because the mark of a never-written float differs from its row. */
  for (int i = 0; i < report.listed; i++) {
    const devbuf_mismatch *m = &report.first[i];
    const uint64_t code = first + (uint64_t)(m->at[0] * LOW_CODES + m->at[1] + 1);
    if (must_describe(s, m->got_code == by_codec(DEVBUF_F32, type, code)))
      describe(DEVBUF_F32, type, code, m->got_code);
  }
  s->cases += report.elements - report.listed;
  s->failures += report.mismatches - report.listed;
  devbuf_free(got);
  devbuf_free(want);
}

void test_every_float(section *s, selftest *t) {
  enum { ROWS = 4096 };
  devbuf_buffer *floats;
  must(devbuf_alloc(t->device, devbuf_row_major(DEVBUF_F32, ROWS, LOW_CODES, DEVBUF_PACKED),
                    &floats));
  for (uint32_t row = 0; row < HIGH_CODES; row += ROWS) {
    show_progress(row, HIGH_CODES);
    must(devbuf_fill(as_codes(floats), devbuf_sequence(row * LOW_CODES, 1), NULL));
    for (int i = 0; i < COUNT(halves); i++) test_rows(s, floats, row * LOW_CODES, halves[i]);
  }
  show_progress(0, 0);
  devbuf_free(floats);
}
