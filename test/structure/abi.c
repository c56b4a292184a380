/* What a program that is already built relies on. A struct grows by taking from its reserved words,
 * and an enumeration by taking a new number. Any other change here needs a new soname. */
#include "runner.h"

#define STRUCT(name, size, member, offset)                                                         \
  { #name, sizeof(name), size, offsetof(name, member), offset }

TEST(structs_keep_their_sizes_and_offsets) {
  static const struct {
    const char *name;
    size_t size, released_size, offset, released_offset;
  } structs[] = {
      STRUCT(devbuf_layout, 296, problem, 272),
      STRUCT(devbuf_view, 424, lease, 408),
      STRUCT(devbuf_shard, 128, origin, 64),
      STRUCT(devbuf_rng, 24, fills, 16),
      STRUCT(devbuf_pattern, 200, may_overflow, 131),
      STRUCT(devbuf_options, 392, item_strides, 264),
      STRUCT(devbuf_device_info, 872, problem, 296),
      STRUCT(devbuf_usage, 72, buffers, 32),
      STRUCT(devbuf_damage, 256, at, 160),
      STRUCT(devbuf_damage_report, 4136, listed, 8),
      STRUCT(devbuf_tolerance, 536, trust, 464),
      STRUCT(devbuf_mismatch, 120, error, 112),
      STRUCT(devbuf_report, 3952, coverage, 3688),
      STRUCT(devbuf_gemm, 1888, trust, 1756),
      STRUCT(devbuf_site, 40, want, 32),
      STRUCT(devbuf_chunks, 264, started, 260),
      STRUCT(devbuf_tensor, 304, layout, 8),
      STRUCT(devbuf_hints, 160, name, 88),
      STRUCT(devbuf_record, 680, device, 608),
      STRUCT(devbuf_scaling, 64, global, 28),
      STRUCT(devbuf_scaled, 1336, scaling, 1272),
  };
  for (int i = 0; i < COUNT(structs); i++) {
    note("%s", structs[i].name);
    assert_int_equal(structs[i].size, structs[i].released_size);
    assert_int_equal(structs[i].offset, structs[i].released_offset);
  }
}

static void count_from_zero(const char *names, const int *numbers, int count) {
  note("%s", names);
  for (int i = 0; i < count; i++) assert_int_equal(numbers[i], i);
}

#define NUMBERED_FROM_ZERO(...)                                                                    \
  count_from_zero(#__VA_ARGS__, (int[]){__VA_ARGS__}, COUNT(((int[]){__VA_ARGS__})))

TEST(enumerators_keep_their_numbers) {
  NUMBERED_FROM_ZERO(DEVBUF_OK, DEVBUF_INVALID, DEVBUF_UNSUPPORTED, DEVBUF_UNAVAILABLE,
                     DEVBUF_OUT_OF_MEMORY, DEVBUF_DEVICE_LOST, DEVBUF_IO, DEVBUF_DAMAGED,
                     DEVBUF_FAILED);
  NUMBERED_FROM_ZERO(DEVBUF_NO_TYPE, DEVBUF_F64, DEVBUF_F32, DEVBUF_TF32, DEVBUF_BF16, DEVBUF_F16,
                     DEVBUF_E5M2, DEVBUF_E4M3, DEVBUF_E5M2FNUZ, DEVBUF_E4M3FNUZ, DEVBUF_UE4M3,
                     DEVBUF_UE8M0, DEVBUF_E3M2, DEVBUF_E2M3, DEVBUF_E2M1, DEVBUF_S2, DEVBUF_S4,
                     DEVBUF_S8, DEVBUF_S16, DEVBUF_S32, DEVBUF_S64, DEVBUF_U2, DEVBUF_U4, DEVBUF_U8,
                     DEVBUF_U16, DEVBUF_U32, DEVBUF_U64, DEVBUF_B1, DEVBUF_BOOL, DEVBUF_CF16,
                     DEVBUF_CBF16, DEVBUF_CTF32, DEVBUF_CF32, DEVBUF_CF64);
  NUMBERED_FROM_ZERO(DEVBUF_KIND_IEEE, DEVBUF_KIND_FN, DEVBUF_KIND_FNUZ, DEVBUF_KIND_SCALE,
                     DEVBUF_KIND_FINITE, DEVBUF_KIND_SIGNED, DEVBUF_KIND_UNSIGNED,
                     DEVBUF_KIND_BOOL);
  NUMBERED_FROM_ZERO(DEVBUF_FULL, DEVBUF_UPPER, DEVBUF_LOWER);
  NUMBERED_FROM_ZERO(DEVBUF_CPU, DEVBUF_AMD, DEVBUF_NVIDIA);
  NUMBERED_FROM_ZERO(DEVBUF_DEVICE_MEMORY, DEVBUF_PINNED_MEMORY, DEVBUF_MANAGED_MEMORY,
                     DEVBUF_HOST_MEMORY);
  NUMBERED_FROM_ZERO(DEVBUF_PAGE_DEFAULT, DEVBUF_PAGE_NONE, DEVBUF_PAGE_AFTER, DEVBUF_PAGE_BEFORE);
  NUMBERED_FROM_ZERO(DEVBUF_FRONT_GUARD, DEVBUF_REAR_GUARD, DEVBUF_PADDING, DEVBUF_ITEM_GAP,
                     DEVBUF_FROZEN);
  NUMBERED_FROM_ZERO(DEVBUF_BASE_POISON, DEVBUF_BASE_CONSTANT, DEVBUF_BASE_BITS,
                     DEVBUF_BASE_SEQUENCE, DEVBUF_BASE_DIAGONAL, DEVBUF_BASE_SINE,
                     DEVBUF_BASE_COSINE, DEVBUF_BASE_UNIFORM, DEVBUF_BASE_INTEGER,
                     DEVBUF_BASE_NORMAL, DEVBUF_BASE_RANDOM_BITS, DEVBUF_BASE_SPARSE_2_4,
                     DEVBUF_BASE_SPARSE_1_2);
  NUMBERED_FROM_ZERO(DEVBUF_GENERAL, DEVBUF_SYMMETRIC, DEVBUF_HERMITIAN);
  NUMBERED_FROM_ZERO(DEVBUF_RULE_CLOSE, DEVBUF_RULE_BITS, DEVBUF_RULE_ULP, DEVBUF_RULE_RELATIVE,
                     DEVBUF_RULE_BOUND, DEVBUF_RULE_FROBENIUS, DEVBUF_RULE_ONE_NORM,
                     DEVBUF_RULE_INFINITY_NORM);
  NUMBERED_FROM_ZERO(DEVBUF_TRUST_AUTO, DEVBUF_TRUST_NOTHING, DEVBUF_TRUST_WRITTEN,
                     DEVBUF_TRUST_MEANT);
  NUMBERED_FROM_ZERO(DEVBUF_FAIL, DEVBUF_INCONCLUSIVE, DEVBUF_PASS);
  NUMBERED_FROM_ZERO(DEVBUF_DOUBT_NONE, DEVBUF_DOUBT_COVERAGE, DEVBUF_DOUBT_UNWRITTEN,
                     DEVBUF_DOUBT_ZEROS, DEVBUF_DOUBT_SATURATED, DEVBUF_DOUBT_CONSTANT);
}

int main(int argc, char **argv) {
  return test_main(argc, argv);
}
