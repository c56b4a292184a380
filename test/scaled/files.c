/* Scaled tensors in safetensors files. */
#include "scaled_test.h"

#include <stdio.h>
#include <unistd.h>

static const char *own_file(void) {
  static char path[64];
  snprintf(path, sizeof path, "scaled-%d.safetensors", (int)getpid());
  return path;
}

static void assert_same_parts(devbuf_scaled got, devbuf_scaled want) {
  assert_matches(got.values, want.values, devbuf_equal_bits());
  assert_matches(got.scales, want.scales, devbuf_equal_bits());
  if (want.scaling.global) assert_matches(got.global, want.global, devbuf_equal_bits());
}

TEST(saved_tensors_load_into_any_layout) {
  const char *const names[] = {"nvfp4", "mxfp6", "one \"scale\"", "tiles"};
  const devbuf_scaled saved[] = {
      random_scaled(packed_rows(DEVBUF_E2M1, 40, 72), devbuf_nvfp4(CUBLASLT)),
      random_scaled(packed_rows(DEVBUF_E3M2, 3, 33), devbuf_mx(HIPBLASLT)),
      random_scaled(packed_rows(DEVBUF_E5M2, 2, 5), devbuf_per_tensor()),
      random_scaled(packed_rows(DEVBUF_E4M3, 130, 257), devbuf_per_block(128, 128, CUBLASLT))};
  assert_ok(devbuf_save_scaled(own_file(), COUNT(saved), names, saved));
  devbuf_file *file;
  assert_ok(devbuf_file_open(own_file(), &file));
  for (int i = 0; i < COUNT(saved); i++) {
    const devbuf_layout *layout = &saved[i].values.layout;
    devbuf_scaling scaling;
    assert_ok(devbuf_file_scaling(file, names[i], &scaling));
    scaling.type = scaling.type == DEVBUF_E4M3 ? DEVBUF_UE4M3 : scaling.type;
    const devbuf_scaled loaded = blank_scaled(
        devbuf_column_major(layout->type, layout->extent[0], layout->extent[1], 200), scaling);
    assert_ok(devbuf_load_scaled(own_file(), names[i], loaded));
    assert_same_parts(loaded, saved[i]);
  }
  devbuf_file_close(file);

  /* To any other reader, the parts are plain tensors. */
  const devbuf_view scales = blank_view(packed_rows(DEVBUF_F32, 40, 5));
  assert_ok(devbuf_load(own_file(), "nvfp4_scale", scales));
  assert_matches(scales, saved[0].scales, devbuf_equal_values());
  unlink(own_file());
}

TEST(checkpoints_load_under_their_own_names_and_types) {
  const devbuf_layout layout = packed_rows(DEVBUF_E2M1, 8, 64);
  const devbuf_scaled fp4 = random_scaled(layout, devbuf_mx(ROW_MAJOR));
  const devbuf_scaled fp8 = random_scaled(packed_rows(DEVBUF_E4M3, 8, 64), devbuf_per_row());
  const char *const names[] = {"a.weight", "a.weight_scale", "b.weight", "b.weight_scale_inv"};
  const devbuf_view views[] = {devbuf_reinterpret(fp4.values, DEVBUF_U8),
                               devbuf_reinterpret(fp4.scales, DEVBUF_U8), fp8.values,
                               devbuf_select(fp8.scales, 1, 0)};
  assert_ok(devbuf_save_all(own_file(), COUNT(views), names, views, NULL));
  const devbuf_scaled a = blank_scaled(layout, devbuf_mx(HIPBLASLT));
  const devbuf_scaled b = blank_scaled(fp8.values.layout, fp8.scaling);
  assert_ok(devbuf_load_scaled(own_file(), "a.weight", a));
  assert_ok(devbuf_load_scaled(own_file(), "b.weight", b));
  assert_same_parts(a, fp4);
  assert_same_parts(b, fp8);
  unlink(own_file());
}

TEST(a_load_that_would_change_the_numbers_is_refused) {
  const char *path = own_file(), *name = "w";
  const devbuf_layout layout = packed_rows(DEVBUF_E4M3, 4, 40);
  const devbuf_scaled saved = random_scaled(layout, devbuf_mx(ROW_MAJOR));
  assert_ok(devbuf_save_scaled(path, 1, &name, &saved));

  devbuf_scaled to = blank_scaled(layout, (devbuf_scaling){{1, 20}, DEVBUF_UE8M0});
  assert_refused(devbuf_load_scaled(path, name, to), DEVBUF_INVALID, "has blocks of (1, 32)");
  to = blank_scaled(devbuf_packed_like(layout, DEVBUF_E4M3FNUZ), saved.scaling);
  assert_refused(devbuf_load_scaled(path, name, to), DEVBUF_INVALID,
                 "destination e4m3fnuz (4, 40)");
  to = blank_scaled(layout, (devbuf_scaling){{1, 32}, DEVBUF_UE8M0, .global = DEVBUF_GLOBAL_GIVEN});
  assert_refused(devbuf_load_scaled(path, name, to), DEVBUF_INVALID, "has a global scale");
  to = blank_scaled(layout, devbuf_per_block(1, 32, ROW_MAJOR));
  assert_refused(devbuf_load_scaled(path, name, to), DEVBUF_INVALID, "\"w_scale\" is ue8m0");
  assert_true(isnan(*values_of(to.values)));
  assert_refused(devbuf_load_scaled(path, "w_scale", to), DEVBUF_INVALID, "has no scales");

  assert_ok(devbuf_save_all(path, 2, (const char *[]){"w", "w_scale"},
                            (devbuf_view[]){saved.values, saved.scales},
                            (const char *[]){"devbuf.block.w", "[1]", NULL}));
  assert_refused(devbuf_load_scaled(path, name, saved), DEVBUF_INVALID, "is not two sizes");
  assert_refused(devbuf_save_scaled(path, 2, (const char *[]){"w", "w_scale"},
                                    (devbuf_scaled[]){saved, saved}),
                 DEVBUF_INVALID, "two tensors are called \"w_scale\"");
  unlink(path);
}
