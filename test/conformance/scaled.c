/* Scaled tensors have the same bits on every device. test/scaled holds them to their rules. */
#include "runner.h"

#include <stdio.h>

typedef struct pinned_kind {
  const char *name;
  devbuf_type type, plain;
  devbuf_scaling scaling;
  const char *digest; /* as the CPU gave it */
} pinned_kind;

static const pinned_kind kinds[] = {
    {"one_scale_has_its_pinned_bits",
     DEVBUF_E5M2,
     DEVBUF_F32,
     {{DEVBUF_WHOLE, DEVBUF_WHOLE}},
     "3e8f690769f0d47e"},
    {"scaled_rows_have_their_pinned_bits",
     DEVBUF_E4M3FNUZ,
     DEVBUF_F16,
     {{1, DEVBUF_WHOLE}},
     "72a0d6f72ef3ec8b"},
    {"scaled_columns_have_their_pinned_bits",
     DEVBUF_S8,
     DEVBUF_BF16,
     {{DEVBUF_WHOLE, 1}},
     "2bd8b3b58f1bdd2b"},
    {"scaled_tiles_have_their_pinned_bits",
     DEVBUF_E4M3,
     DEVBUF_BF16,
     {{128, 128}},
     "d7c9ac96eb0621b6"},
    {"mxfp6_has_its_pinned_bits",
     DEVBUF_E2M3,
     DEVBUF_F32,
     {{1, 32}, DEVBUF_UE8M0, DEVBUF_HIPBLASLT_SCALES},
     "472bb67a8ed784fb"},
    {"nvfp4_has_its_pinned_bits",
     DEVBUF_E2M1,
     DEVBUF_BF16,
     {{1, 16}, DEVBUF_UE4M3, DEVBUF_CUBLASLT_SCALES, .global = DEVBUF_GLOBAL_FITTED},
     "fd1fbdce136f3eb2"},
};

/* The order of the views counts too. */
static void take_in(uint64_t *sum, devbuf_view view) {
  devbuf_digest digest;
  assert_ok(devbuf_digest_of(view, &digest));
  *sum = *sum * 31 + (digest.word[0] ^ digest.word[1]);
}

static void take_in_parts(uint64_t *sum, const devbuf_scaled *x) {
  take_in(sum, x->values);
  take_in(sum, x->scales);
  if (x->scaling.global) take_in(sum, x->global);
}

TEST_EACH(row, kinds) {
  enum { M = 150, N = 264 };
  FOR_EACH(devbuf_layout, layout, devbuf_row_major(row->type, M, N, 288),
           devbuf_column_major(row->type, M, N, 151)) {
    devbuf_scaled x = {blank_view(layout), blank_view(devbuf_scale_layout(layout, row->scaling)),
                       .scaling = row->scaling};
    if (row->scaling.global) x.global = blank_view(devbuf_flat(DEVBUF_F32, 1));
    const devbuf_view plain =
        fixed_view(devbuf_packed_like(layout, row->plain), devbuf_normal(0, 3));
    uint64_t sum = 0;
    assert_ok(devbuf_quantize(x, plain));
    take_in_parts(&sum, &x);
    assert_ok(devbuf_fill_scaled_exact(x, N, &(devbuf_rng){.seed = 1}));
    take_in_parts(&sum, &x);
    assert_ok(devbuf_fill_scaled(x, &(devbuf_rng){.seed = 2}));
    take_in_parts(&sum, &x);
    assert_ok(devbuf_dequantize(plain, x));
    take_in(&sum, plain);
    char text[17];
    snprintf(text, sizeof text, "%016" PRIx64, sum);
    assert_string_equal(text, row->digest);
  }
}
