/* Number formats: the public codecs and the device's conversions against exact arithmetic. */
#include "model/exact.h"
#include "runner.h"

#include <float.h>

/* Passes the codes through devbuf_convert, and through devbuf_copy on the device. */
static void check_conversion(devbuf_type from, devbuf_type to, const uint64_t *codes, int64_t count,
                             bool saturate) {
  note("%s to %s%s", devbuf_type_name(from), devbuf_type_name(to), saturate ? ", saturating" : "");
  const int from_bits = exact_format_of(from)->bits, to_bits = exact_format_of(to)->bits;
  devbuf_buffer *source = make_blank(devbuf_flat(from, count)),
                *target = make_blank(devbuf_flat(to, count));
  uint8_t *bytes = bytes_of(source);
  for (int64_t i = 0; i < count; i++) write_bits(bytes, i * from_bits, from_bits, codes[i]);
  assert_ok(devbuf_upload(source, 0, bytes, devbuf_bytes(source)));
  assert_ok(devbuf_copy_with(devbuf_view_of(target), devbuf_view_of(source),
                             DEVBUF_NAN_TO_ZERO | (saturate ? DEVBUF_SATURATE : 0)));
  bytes = bytes_of(target);

  const devbuf_format from_format = devbuf_format_of(from), to_format = devbuf_format_of(to);
  for (int64_t i = 0; i < count; i++) {
    const long double value = exact_decode(from, codes[i]);
    if (from == DEVBUF_BOOL && codes[i] == from_format.poison) continue; /* a mark, not a value */
    const uint64_t want = exact_encode(to, value, saturate);
    const uint64_t copied = read_bits(bytes, i * to_bits, to_bits);
    const uint64_t converted = devbuf_convert(from_format, to_format, codes[i], saturate);
    if (!exact_same(to, converted, want) || copied != converted)
      fail_msg("%#" PRIx64 " (%La) is %#" PRIx64 ", but the codec gives %#" PRIx64
               " and a copy %#" PRIx64,
               codes[i], value, want, converted, copied);
  }
}

static bool is_real(devbuf_type type) {
  return exact_format_of(type)->parts == 1;
}

static bool is_narrow(devbuf_type type) {
  return is_real(type) && exact_format_of(type)->bits <= 16;
}

static uint64_t *every_code(devbuf_type type, int64_t *count) {
  *count = INT64_C(1) << exact_format_of(type)->bits;
  uint64_t *codes = scratch(*count, sizeof *codes);
  for (int64_t i = 0; i < *count; i++) codes[i] = (uint64_t)i;
  return codes;
}

TEST(every_code_of_the_narrow_formats_decodes_exactly) {
  FOR_EACH_TYPE(type) {
    if (!is_narrow(type)) continue;
    int64_t count;
    const uint64_t *codes = every_code(type, &count);
    check_conversion(type, DEVBUF_F32, codes, count, false);
    check_conversion(type, DEVBUF_F64, codes, count, false);
  }
}

TEST(every_code_of_a_byte_or_less_converts_to_every_type) {
  FOR_EACH_TYPE(from) {
    if (exact_format_of(from)->bits > 8) continue;
    int64_t count;
    const uint64_t *codes = every_code(from, &count);
    FOR_EACH_TYPE(to) {
      if (to != from && is_real(to)) check_conversion(from, to, codes, count, (from + to) % 2);
    }
  }
}

TEST(every_code_of_the_16_bit_floats_converts_to_the_other_and_to_fp8) {
  int64_t count;
  const uint64_t *codes = every_code(DEVBUF_F16, &count);
  check_conversion(DEVBUF_F16, DEVBUF_BF16, codes, count, false);
  check_conversion(DEVBUF_BF16, DEVBUF_F16, codes, count, false);
  check_conversion(DEVBUF_F16, DEVBUF_E5M2, codes, count, false);
  check_conversion(DEVBUF_BF16, DEVBUF_E4M3, codes, count, true);
}

/* Adds the source's nearest code to the value, and its neighbour on each side. */
static int64_t add_neighbours(devbuf_type from, long double value, uint64_t *codes, int64_t count) {
  const uint64_t code = exact_encode(from, value, false);
  const uint64_t mask = UINT64_MAX >> (64 - exact_format_of(from)->bits);
  for (int side = -1; side <= 1; side++) codes[count++] = (code + (uint64_t)side) & mask;
  return count;
}

/* Every value of `to`, and the tie between each and the next, past the largest too. */
static void check_boundaries(devbuf_type from, devbuf_type to) {
  static const long double extremes[] = {0,       0x1p-1074L, 0x1p-150L, 0x1p-149L, 0x1p-128L, 0.5,
                                         FLT_MAX, 0x1p128L,   DBL_MAX,   INFINITY,  NAN};
  const exact_format *f = exact_format_of(to);
  const int shift = to == DEVBUF_TF32 ? 13 : 0;
  const int64_t all = INT64_C(1) << (f->bits - shift);
  /* tf32 has eight times the codes of any other, so it gets every 37th. */
  const int64_t step = to == DEVBUF_TF32 ? 37 : 1;
  uint64_t *codes = scratch(6 * (all + COUNT(extremes)), sizeof *codes);
  int64_t count = 0;
  for (int64_t code = 0; code < all; code += step) {
    const long double value = exact_decode(to, (uint64_t)code << shift);
    if (!isfinite(value)) continue;
    const int exponent = value == 0 ? INT32_MIN : ilogbl(value);
    const int lowest = f->mantissa ? 1 - f->bias : -f->bias;
    const long double gap = f->specials == INTEGER
                                ? 1
                                : ldexpl(1, (exponent > lowest ? exponent : lowest) - f->mantissa);
    codes[count++] = exact_encode(from, value, false);
    count = add_neighbours(from, value + copysignl(gap / 2, value), codes, count);
  }
  for (int i = 0; i < 2 * COUNT(extremes); i++)
    count = add_neighbours(from, i % 2 ? -extremes[i / 2] : extremes[i / 2], codes, count);
  check_conversion(from, to, codes, count, false);
  check_conversion(from, to, codes, count, true);
  release_all();
}

TEST(every_rounding_boundary_is_right_from_f32_and_f64) {
  FOR_EACH_TYPE(type) {
    if (!is_narrow(type) && type != DEVBUF_TF32) continue;
    check_boundaries(DEVBUF_F32, type);
    check_boundaries(DEVBUF_F64, type);
  }
}

/* Around each power of two, and around the first ties above it in bf16, f16, f32 and f64. */
TEST(wide_values_round_once_into_every_type) {
  static const devbuf_type sources[] = {DEVBUF_F64, DEVBUF_F32, DEVBUF_S32,
                                        DEVBUF_U32, DEVBUF_S64, DEVBUF_U64};
  static const long double factors[] = {
      1, 1 + 0x1p-8L, 1 + 0x1p-11L, 1 + 0x1p-24L, 1 + 0x3p-24L, 1 + 0x1p-53L, 2 - 0x1p-24L};
  static const int powers[] = {-150, -149, -127, -126, 0, 15, 24, 30, 31, 32, 53, 62, 63, 64, 127};
  for (int i = 0; i < COUNT(sources); i++) {
    uint64_t codes[6 * COUNT(powers) * COUNT(factors)];
    int64_t count = 0;
    for (int j = 0; j < COUNT(powers) * COUNT(factors); j++) {
      const long double value = ldexpl(factors[j % COUNT(factors)], powers[j / COUNT(factors)]);
      count = add_neighbours(sources[i], value, codes, count);
      count = add_neighbours(sources[i], -value, codes, count);
    }
    FOR_EACH_TYPE(to) {
      if (to == sources[i] || !is_real(to)) continue;
      check_conversion(sources[i], to, codes, count, false);
      check_conversion(sources[i], to, codes, count, true);
    }
  }
}

TEST(the_same_byte_differs_between_the_fp8_families) {
  const uint8_t codes[] = {0x38, 0x80};
  devbuf_buffer *buffer = make_blank(devbuf_flat(DEVBUF_E4M3, 2));
  assert_ok(devbuf_upload(buffer, 0, codes, 2));
  assert_values(devbuf_view_of(buffer), 1, 0);
  assert_true(signbit(values_of(devbuf_view_of(buffer))[1]));
  assert_values(devbuf_reinterpret(devbuf_view_of(buffer), DEVBUF_E4M3FNUZ), 0.5, NAN);
}

TEST(a_nan_into_a_type_that_has_none_is_never_silent) {
  const devbuf_view from = fixed_view(devbuf_flat(DEVBUF_F32, 5000), devbuf_constant(1));
  assert_ok(devbuf_set(from, AT(4321), &(double){NAN}));
  FOR_EACH_TYPE(type) {
    if (exact_has_nan(type)) continue;
    note("%s", devbuf_type_name(type));
    const devbuf_view to = fixed_view(devbuf_flat(type, 5000), devbuf_constant(0));
    assert_refused(devbuf_copy(to, from), DEVBUF_INVALID, "NaN");
    assert_refused(devbuf_set(to, AT(0), &(double){NAN}), DEVBUF_INVALID, "NaN");
    assert_values_are(to, scratch(5000, sizeof(double)), 5000);
    assert_ok(devbuf_copy_with(to, from, DEVBUF_NAN_TO_ZERO));
    assert_values(devbuf_slice(to, 0, 4320, 3, 1), 1, 0, 1);
  }
}

TEST(types_go_by_short_and_long_names) {
  static const struct {
    const char *name;
    devbuf_type type;
  } names[] = {{"uint8", DEVBUF_U8},       {"float8_e4m3fn", DEVBUF_E4M3},
               {"bfloat16", DEVBUF_BF16},  {"float8_e8m0fnu", DEVBUF_UE8M0},
               {"complex64", DEVBUF_CF32}, {"float4_e2m1fn", DEVBUF_E2M1},
               {"int4", DEVBUF_S4},        {"e5m2fnuz", DEVBUF_E5M2FNUZ}};
  devbuf_type found;
  for (int i = 0; i < COUNT(names); i++) {
    assert_ok(devbuf_type_named(names[i].name, &found));
    assert_int_equal(found, names[i].type);
  }
  FOR_EACH_TYPE(type) {
    assert_ok(devbuf_type_named(devbuf_type_name(type), &found));
    assert_int_equal(found, type);
    assert_int_equal(devbuf_type_bits(type),
                     exact_format_of(type)->bits * exact_format_of(type)->parts);
  }
  assert_refused(devbuf_type_named("float7", &found), DEVBUF_INVALID, "float7");
  assert_int_equal(found, DEVBUF_CF64);
}
