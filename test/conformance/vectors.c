/* The stored formats of docs/random.md. A change here breaks every user's saved seeds and digests.
 */
#include "suite.h"

#include <stdio.h>

TEST(random_words_are_those_of_hiprand_and_curand) {
  const devbuf_view words = devbuf_view_of(make(devbuf_flat(DEVBUF_U32, 4)));
  assert_ok(devbuf_fill(words, devbuf_random_bits(), &(devbuf_rng){0}));
  assert_values(words, 0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8);

  const int64_t offset = 4 * ((INT64_C(1) << 33) + 5);
  assert_ok(devbuf_fill_shard(words, &(devbuf_shard){{offset + 4}, {offset}}, devbuf_random_bits(),
                              &(devbuf_rng){0x123456789ABCDEF}));
  assert_values(words, 0xCC12E4D4, 0x7E5A8C01, 0x8CB50014, 0x25764028);
}

TEST(the_first_values_are_those_in_the_manual) {
  assert_values(filled(devbuf_flat(DEVBUF_F32, 4), devbuf_uniform(-1, 1)), -0.21948165F,
                -0.21063057F, -0.8285481F, -0.57746387F);
  assert_values(filled(devbuf_flat(DEVBUF_F32, 4), devbuf_normal(0, 1)), -0.27864972F, -0.26713514F,
                -1.3675605F, -0.8020241F);
  assert_values(filled(devbuf_flat(DEVBUF_S32, 4), devbuf_integer(1, 10)), 9, 9, 6, 8);
}

/* The digests were worked out from the manual's definitions, in exact rational arithmetic. */
TEST(fills_have_their_pinned_digests) {
  const struct {
    const char *digest;
    devbuf_type type;
    devbuf_pattern pattern;
  } cases[] = {
      {"4e252ee22e9612a8bbde399c3982f088", DEVBUF_F64, devbuf_uniform(-1, 1)},
      {"75ee941bea30a1c978c9a03e46337c61", DEVBUF_F32, devbuf_uniform(-1, 1)},
      {"2c285edb9240749c5694ebf1a21144f3", DEVBUF_TF32, devbuf_uniform(-1, 1)},
      {"d33a4ddc3b7fa70f19ae346d977fefe7", DEVBUF_BF16, devbuf_uniform(-1, 1)},
      {"324fe227c750d44545c40ac252dd3e33", DEVBUF_F16, devbuf_uniform(-1, 1)},
      {"da33e13d9ea685051d2d81bafc0e39df", DEVBUF_E4M3, devbuf_uniform(-1, 1)},
      {"da31baf3fea010251d2c5d1b7cee613e", DEVBUF_E2M1, devbuf_uniform(-1, 1)},
      {"017052af520776bc6c2d119faa558541", DEVBUF_CF32, devbuf_uniform(-1, 1)},
      {"64e9c56150ee72249e1953030b4924e8", DEVBUF_F64, devbuf_uniform(0.1, 0.7)},
      {"a357f996055dfe5135e3b6b4eb7bb45e", DEVBUF_F32, devbuf_uniform(0.1, 0.7)},
      {"329e8ab315feb3fa46200f918b3906f2", DEVBUF_F16, devbuf_uniform(0.1, 0.7)},
      {"324e09487ee4258146078266022b06f5", DEVBUF_S8, devbuf_uniform(-2.5, 9.5)},
      {"14d95318b6a4ec3b5eb8283fe39e119e", DEVBUF_F64, devbuf_normal(0.5, 3)},
      {"f086cf225915cb5a65779c7c8ec7aa71", DEVBUF_F32, devbuf_normal(0.5, 3)},
      {"d32c530578cb885b19a07677d4ce4fbf", DEVBUF_BF16, devbuf_normal(0.5, 3)},
      {"da32bebd73cb4f8e1d2cd8325ca72829", DEVBUF_E5M2, devbuf_normal(0.5, 3)},
      {"324e14f9a4e1a36246078f5e69f6237f", DEVBUF_S8, devbuf_normal(0.5, 3)},
      {"476e896bd95f0c42feae6ecb0dba3c2c", DEVBUF_S32, devbuf_normal(0.5, 3)},
      {"324e006a76d96fa1460778b8e0e76bfc", DEVBUF_S4, devbuf_integer(-3, 3)},
      {"3213d9848abf0bac457cf73596fc989b", DEVBUF_F16, devbuf_integer(-1000, 1000)},
      {"e3fc5ec5a376349ccb58e59c453504f3", DEVBUF_F32, devbuf_integer(1, 10)},
      {"324c72acedfc5b5845bbc81ac0451f90", DEVBUF_U16, devbuf_integer(0, 65535)},
      {"03fc5161492e3b950cc3a9f3ddf7c5b2", DEVBUF_S32, devbuf_integer(0, 1000000000)},
      {"1c1f807945b36852e2b928d871715497", DEVBUF_U32, devbuf_integer(0, UINT32_MAX)},
      {"591f543ea14ed62d730dde9b36a3331e", DEVBUF_S64, devbuf_integer(INT64_MIN, INT64_MAX)},
      {"da32c7ee269b24481d2ce608724926fc", DEVBUF_E5M2, devbuf_random_bits()},
      {"7b995fc8fac6d62de9ba8a06a1d9331e", DEVBUF_U64, devbuf_random_bits()},
      {"3218cdfae0b1d10f457e7af4a96397f9", DEVBUF_U16, devbuf_sparse_metadata(2)},
      {"c629f215afc4986aa531616938ba6dbf", DEVBUF_U32, devbuf_sparse_metadata(1)},
      {"fa7c068928e080b878c07a569df4fb8e", DEVBUF_CF16, devbuf_sequence(-3, 0.1)},
      {"3251ceceb9e00fac45c6393dbcdad887",
       DEVBUF_F16,
       {DEVBUF_BASE_UNIFORM, -1, 1, .quantum = 0.25, .no_zeros = true}},
      {"324e1974b486a8894607972aba5ae1c2",
       DEVBUF_S8,
       {DEVBUF_BASE_INTEGER, .low = -2, .high = 2, .no_zeros = true, .alternate = true}},
      {"a23bf63b6633e3c004f31d1653ca25d6",
       DEVBUF_CF32,
       {DEVBUF_BASE_NORMAL, 0, 1, .sparsity = 0.3}},
      {"d36d7779785b0c8719e9465ac1f86f31",
       DEVBUF_BF16,
       {DEVBUF_BASE_UNIFORM, 1, 2, .nans = 0.1, .infinities = 0.1, .subnormals = 0.1,
        .signed_zeros = 0.1}},
      {"ac7fafb731cce94a3afab354fc38eb53",
       DEVBUF_CF32,
       {DEVBUF_BASE_UNIFORM, -1, 1, .symmetry = DEVBUF_HERMITIAN, .dominant = true}},
      {"53c90b6c45bfb5d24b9c9dd0f8aad4a3",
       DEVBUF_F64,
       {DEVBUF_BASE_NORMAL, 0, 1, .symmetry = DEVBUF_SYMMETRIC, .triangle = DEVBUF_LOWER,
        .band = {true, 3, 3}, .dominant = true}},
      {"83f95ed0054a2c9dba9e24f2007c2c6b",
       DEVBUF_F32,
       {DEVBUF_BASE_UNIFORM, -1, 1, .triangle = DEVBUF_UPPER, .unit_diagonal = true,
        .dominant = true, .write_implied = true}},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    note("case %d", i);
    devbuf_rng rng = {.seed = 7, .salt = 5, .fills = 3};
    const devbuf_buffer *buffer =
        make_on(device, devbuf_strided(cases[i].type, 3, AT(2, 17, 17), NULL),
                (devbuf_options){.fill = cases[i].pattern, .rng = &rng});
    devbuf_digest digest;
    assert_ok(devbuf_digest_of(devbuf_view_of(buffer), &digest));
    char text[33];
    snprintf(text, sizeof text, "%016" PRIx64 "%016" PRIx64, digest.word[0], digest.word[1]);
    assert_string_equal(text, cases[i].digest);
  }
}
