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
      {"a742e6fee32bd82a6e9cd19141ea7298", DEVBUF_F64, devbuf_uniform(-1, 1)},
      {"38f8f2ac824c002d33ee8e5973b7504a", DEVBUF_F32, devbuf_uniform(-1, 1)},
      {"b0a528f9a15020dd272691199228ca82", DEVBUF_TF32, devbuf_uniform(-1, 1)},
      {"e6035f09b41cfee18f4708ea12ea13ec", DEVBUF_BF16, devbuf_uniform(-1, 1)},
      {"7d9fb36c861755688c37b1fcf935df16", DEVBUF_F16, devbuf_uniform(-1, 1)},
      {"4bb8491ddebcd7b3a589a6edc42eedca", DEVBUF_E4M3, devbuf_uniform(-1, 1)},
      {"7b51591c24fa427182048c422bc6fbee", DEVBUF_E2M1, devbuf_uniform(-1, 1)},
      {"fd9a1b7e66462bf1973a4c9af59d921c", DEVBUF_CF32, devbuf_uniform(-1, 1)},
      {"99957f7cc09b731e35585acee076d631", DEVBUF_F64, devbuf_uniform(0.1, 0.7)},
      {"19e2c62864f482ed28a90a20c1e4c95c", DEVBUF_F32, devbuf_uniform(0.1, 0.7)},
      {"744ea800576c6134d12837ccd7dcd379", DEVBUF_F16, devbuf_uniform(0.1, 0.7)},
      {"5a6e3947f830b591eabee832a3e7e47e", DEVBUF_S8, devbuf_uniform(-2.5, 9.5)},
      {"9872bcb3a9cec1302a78ced9d7b68c1c", DEVBUF_F64, devbuf_normal(0.5, 3)},
      {"b760640c610de2fe8240e4d8a7bfafee", DEVBUF_F32, devbuf_normal(0.5, 3)},
      {"bdfa3fe62b6e5bed279bada1e5df6bdc", DEVBUF_BF16, devbuf_normal(0.5, 3)},
      {"b6ec7c2aefcfdcf0c76fdd72985269e9", DEVBUF_E5M2, devbuf_normal(0.5, 3)},
      {"1dc225f68937e43438504a0fcf34f1ac", DEVBUF_S8, devbuf_normal(0.5, 3)},
      {"27b707ac9712e7f12a0bd3ecbfc98452", DEVBUF_S32, devbuf_normal(0.5, 3)},
      {"baa7f96126cd173459d2c8337e9b081d", DEVBUF_S4, devbuf_integer(-3, 3)},
      {"aa404856b8fe48ad4485b75c59b1dd0a", DEVBUF_F16, devbuf_integer(-1000, 1000)},
      {"5e2e1fb998a400ddfdbac148d7800a82", DEVBUF_F32, devbuf_integer(1, 10)},
      {"a12f2a44861bb7c15a403400bd09caba", DEVBUF_U16, devbuf_integer(0, 65535)},
      {"a338e94d6a195fcd7537e8d34fb24883", DEVBUF_S32, devbuf_integer(0, 1000000000)},
      {"f745a39777b39a640390c38187a6f1af", DEVBUF_U32, devbuf_integer(0, UINT32_MAX)},
      {"389dac85b7c5c6e9da42ec49eb0db23c", DEVBUF_S64, devbuf_integer(INT64_MIN, INT64_MAX)},
      {"e7b8ac72e2c5b769d192c2225c0d25ca", DEVBUF_E5M2, devbuf_random_bits()},
      {"bc8d40459359c6e9fddac35416d5b23c", DEVBUF_U64, devbuf_random_bits()},
      {"c83ed271c30f1e0241eae052991a5530", DEVBUF_U16, devbuf_sparse_metadata(2)},
      {"4b0df5d898a1c629de7da14345eada74", DEVBUF_U32, devbuf_sparse_metadata(1)},
      {"02e712986c9d80c4627c938afc5eded7", DEVBUF_CF16, devbuf_sequence(-3, 0.1)},
      {"b1609bab7b21c3b50b6704baabe51cf2",
       DEVBUF_F16,
       {DEVBUF_BASE_UNIFORM, -1, 1, .quantum = 0.25, .no_zeros = true}},
      {"b70d4cd2e1110dba372c5b90a929ae34",
       DEVBUF_S8,
       {DEVBUF_BASE_INTEGER, .low = -2, .high = 2, .no_zeros = true, .alternate = true}},
      {"e80b8e0b041ac7ac6e4b446396d633d8",
       DEVBUF_CF32,
       {DEVBUF_BASE_NORMAL, 0, 1, .sparsity = 0.3}},
      {"91aaf1c6dc1347fdaa46838f3d45c371",
       DEVBUF_BF16,
       {DEVBUF_BASE_UNIFORM, 1, 2, .nans = 0.1, .infinities = 0.1, .subnormals = 0.1,
        .signed_zeros = 0.1}},
      {"e7106be8e252a4bf11d31550f83b596f",
       DEVBUF_CF32,
       {DEVBUF_BASE_UNIFORM, -1, 1, .symmetry = DEVBUF_HERMITIAN, .dominant = true}},
      {"f65f18fc59c94a287020bd2edd18d188",
       DEVBUF_F64,
       {DEVBUF_BASE_NORMAL, 0, 1, .symmetry = DEVBUF_SYMMETRIC, .triangle = DEVBUF_LOWER,
        .band = {true, 3, 3}, .dominant = true}},
      {"b7581314b911636dc0ea8e0a69e0d30d",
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
