/* The stored formats of docs/random.md. A change here breaks every user's saved seeds and digests.
 */
#include "runner.h"

#include <stdio.h>

TEST(random_words_are_those_of_hiprand_and_curand) {
  const devbuf_view words = devbuf_view_of(make_blank(devbuf_flat(DEVBUF_U32, 4)));
  assert_ok(devbuf_fill(words, devbuf_random_bits(), &(devbuf_rng){0}));
  assert_values(words, 0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8);

  const int64_t offset = 4 * ((INT64_C(1) << 33) + 5);
  assert_ok(devbuf_fill_shard(words, &(devbuf_shard){{offset + 4}, {offset}}, devbuf_random_bits(),
                              &(devbuf_rng){0x123456789ABCDEF}));
  assert_values(words, 0xCC12E4D4, 0x7E5A8C01, 0x8CB50014, 0x25764028);
}

TEST(the_first_values_are_those_in_the_manual) {
  assert_values(fixed_view(devbuf_flat(DEVBUF_F32, 4), devbuf_uniform(-1, 1)), -0.21948165F,
                -0.21063057F, -0.8285481F, -0.57746387F);
  assert_values(fixed_view(devbuf_flat(DEVBUF_F32, 4), devbuf_normal(0, 1)), -0.27864972F,
                -0.26713514F, -1.3675605F, -0.8020241F);
  assert_values(fixed_view(devbuf_flat(DEVBUF_S32, 4), devbuf_integer(1, 10)), 9, 9, 6, 8);
}

/* The digests were worked out from the manual's definitions, in exact rational arithmetic. */
TEST(fills_have_their_pinned_digests) {
  const struct {
    const char *digest;
    devbuf_type type;
    devbuf_pattern pattern;
  } cases[] = {
      {"66920a76347e28768f2f4b80bacb3e10", DEVBUF_F64, devbuf_uniform(-1, 1)},
      {"5b875596de0b632e3bac235de90005a9", DEVBUF_F32, devbuf_uniform(-1, 1)},
      {"cc169ee49f62e8db6fdde998c6319847", DEVBUF_TF32, devbuf_uniform(-1, 1)},
      {"6013b62d148a31252cf7134f15726cd5", DEVBUF_BF16, devbuf_uniform(-1, 1)},
      {"00f1dd6e882896b300d342f7d9cc9568", DEVBUF_F16, devbuf_uniform(-1, 1)},
      {"d8b94963750b642f3e4f6b26eefa4150", DEVBUF_E4M3, devbuf_uniform(-1, 1)},
      {"ffc20e3b429191c5f4903e49709bf178", DEVBUF_E2M1, devbuf_uniform(-1, 1)},
      {"57840b18a6bcc6995c9e87293121827b", DEVBUF_CF32, devbuf_uniform(-1, 1)},
      {"024b38d736ba893a57e401af82e6c110", DEVBUF_F64, devbuf_uniform(0.1, 0.7)},
      {"e64c9cb2d9a148665e734f0968d4638c", DEVBUF_F32, devbuf_uniform(0.1, 0.7)},
      {"00a179db4f166c730075332a1de38a00", DEVBUF_F16, devbuf_uniform(0.1, 0.7)},
      {"d02d9f4aba67a48e98ada546da0ad2d1", DEVBUF_S8, devbuf_uniform(-2.5, 9.5)},
      {"2a5a62c1b1d7ae5348937c38753f433a", DEVBUF_F64, devbuf_normal(0.5, 3)},
      {"439b0cc40c2d11eda748bd0b6e2b4739", DEVBUF_F32, devbuf_normal(0.5, 3)},
      {"5ffd8711f13e29f42cde5c6c26c27b90", DEVBUF_BF16, devbuf_normal(0.5, 3)},
      {"b787731d138ff4352114ded464de59eb", DEVBUF_E5M2, devbuf_normal(0.5, 3)},
      {"1fc29b6a1374e15434ae7985e64b2639", DEVBUF_S8, devbuf_normal(0.5, 3)},
      {"0a9e917560d963c56cf9d12c6af47f5e", DEVBUF_S32, devbuf_normal(0.5, 3)},
      {"2ac1735c9e5b8d015b7926f984f14f69", DEVBUF_S4, devbuf_integer(-3, 3)},
      {"0122c1be932568d701054dcee8b025eb", DEVBUF_F16, devbuf_integer(-1000, 1000)},
      {"072cd64dc52128dbc2331e22cf05d847", DEVBUF_F32, devbuf_integer(1, 10)},
      {"010016297f63224f00d588d6256960da", DEVBUF_U16, devbuf_integer(0, 65535)},
      {"a80e0410fc4ff602bf541172443208c8", DEVBUF_S32, devbuf_integer(0, 1000000000)},
      {"2343f4b02059b8c5b609fe6e6b055be3", DEVBUF_U32, devbuf_integer(0, UINT32_MAX)},
      {"63a171aca7cdc161fca90b56daf5854a", DEVBUF_S64, devbuf_integer(INT64_MIN, INT64_MAX)},
      {"03750cbfac9206c606e709abe1874bc4", DEVBUF_E5M2, devbuf_random_bits()},
      {"861b7d370145c1617355b6c2462b854a", DEVBUF_U64, devbuf_random_bits()},
      {"013430b6757838e801129d77e3675ec1", DEVBUF_U16, devbuf_sparse_metadata(2)},
      {"5e99d46eb4b7727df38f02c448f414db", DEVBUF_U32, devbuf_sparse_metadata(1)},
      {"60d30bb5a18f813d2d2a8836bdbbdece", DEVBUF_CF16, devbuf_sequence(-3, 0.1)},
      {"00f333a4adbb3dcb00d4994327bbd4b3",
       DEVBUF_F16,
       {DEVBUF_BASE_UNIFORM, -1, 1, .quantum = 0.25, .no_zeros = true}},
      {"a26181ecd568c2c6deedf1309104150d",
       DEVBUF_S8,
       {DEVBUF_BASE_INTEGER, .low = -2, .high = 2, .no_zeros = true, .alternate = true}},
      {"e29a24a965193045952988ca525f6d46",
       DEVBUF_CF32,
       {DEVBUF_BASE_NORMAL, 0, 1, .sparsity = 0.3}},
      {"5fd6c3c61dfa8d202cb24d14eadb65a9",
       DEVBUF_BF16,
       {DEVBUF_BASE_UNIFORM, 1, 2, .nans = 0.1, .infinities = 0.1, .subnormals = 0.1,
        .signed_zeros = 0.1}},
      {"35dd93d6d40b1f8b9715de958643bfc9",
       DEVBUF_CF32,
       {DEVBUF_BASE_UNIFORM, -1, 1, .symmetry = DEVBUF_HERMITIAN, .dominant = true}},
      {"72c144ef15b5bbfc0f39b86920eb4dd5",
       DEVBUF_F64,
       {DEVBUF_BASE_NORMAL, 0, 1, .symmetry = DEVBUF_SYMMETRIC, .triangle = DEVBUF_LOWER,
        .band = {true, 3, 3}, .dominant = true}},
      {"e0ec6cf414a04b9a4b1db044f94b15cf",
       DEVBUF_F32,
       {DEVBUF_BASE_UNIFORM, -1, 1, .triangle = DEVBUF_UPPER, .unit_diagonal = true,
        .dominant = true, .write_implied = true}},
      {"00f1d1d12a5c457100d33e0d95a35739",
       DEVBUF_F16,
       {DEVBUF_BASE_UNIFORM, -1, 1, .quantum = 0.0009765625}},
      {"6001008179a4f0632ce2bb886446abef",
       DEVBUF_BF16,
       {DEVBUF_BASE_NORMAL, 0, 3, .quantum = 0.25}},
      {"d93083c9db6128dba4a94de84025d847",
       DEVBUF_F32,
       {DEVBUF_BASE_UNIFORM, -2.3, 2.3, .quantum = 1}},
      {"00e889f6da0bddcb00ca7d3fccc22ab3", DEVBUF_F16, devbuf_integer(-3, 3)},
      {"034af0183e528d94a1537f7e9e9f76f8", DEVBUF_E4M3, devbuf_integer(-16, 16)},
      {"08be17eb896efc86fbc9fe275bfa0424", DEVBUF_E5M2, devbuf_uniform(0, 4)},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    devbuf_rng rng = {.seed = 7, .salt = 5, .fills = 3};
    const devbuf_buffer *buffer =
        make_with(devbuf_strided(cases[i].type, 3, AT(2, 17, 17), NULL),
                  (devbuf_options){.fill = cases[i].pattern, .rng = &rng});
    devbuf_digest digest;
    assert_ok(devbuf_digest_of(devbuf_view_of(buffer), &digest));
    char text[33];
    snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, digest.word[0], digest.word[1]);
    assert_string_equal(text, cases[i].digest);
  }
}
