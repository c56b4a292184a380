#include "scaled.h"

#include <string.h>

devbuf_scaling devbuf_per_block(int64_t rows, int64_t columns, devbuf_scale_order order) {
  return (devbuf_scaling){{rows, columns}, DEVBUF_F32, order};
}

devbuf_scaling devbuf_per_tensor(void) {
  return devbuf_per_block(DEVBUF_WHOLE, DEVBUF_WHOLE, DEVBUF_ROW_MAJOR_SCALES);
}

devbuf_scaling devbuf_per_row(void) {
  return devbuf_per_block(1, DEVBUF_WHOLE, DEVBUF_ROW_MAJOR_SCALES);
}

devbuf_scaling devbuf_per_column(void) {
  return devbuf_per_block(DEVBUF_WHOLE, 1, DEVBUF_ROW_MAJOR_SCALES);
}

devbuf_scaling devbuf_mx(devbuf_scale_order order) {
  return (devbuf_scaling){{1, 32}, DEVBUF_UE8M0, order, DEVBUF_SCALE_OCP};
}

devbuf_scaling devbuf_nvfp4(devbuf_scale_order order) {
  return (devbuf_scaling){{1, 16}, DEVBUF_UE4M3, order, .global = DEVBUF_GLOBAL_FITTED};
}

/* ---- The layout of scales ---- */

static bool is_per_tensor(const devbuf_scaling *s) {
  return s->block[0] == DEVBUF_WHOLE && s->block[1] == DEVBUF_WHOLE;
}

static int64_t count_blocks(const devbuf_layout *values, const devbuf_scaling *s, int side) {
  const int64_t extent = side_of(values, side), block = s->block[side];
  return block == DEVBUF_WHOLE ? 1 : extent / block + (extent % block > 0);
}

static devbuf_layout transposed(devbuf_layout layout) {
  return devbuf_transpose(devbuf_wrap_host(NULL, layout)).layout;
}

/* For the m x n scales of a matrix whose columns run along K. */
static devbuf_layout vendors_layout(devbuf_type type, int64_t m, int64_t n, bool is_square,
                                    devbuf_scale_order order) {
  const bool is_cublaslt = order == DEVBUF_CUBLASLT_SCALES;
  if (devbuf_type_bits(type) == 8 && !is_square)
    return (is_cublaslt ? devbuf_cublaslt_swizzled : devbuf_hipblaslt_swizzled)(type, m, n);
  if (is_cublaslt && type == DEVBUF_F32)
    return is_square ? devbuf_row_major(type, m, n, round_up(n, 4))
                     : devbuf_column_major(type, m, n, DEVBUF_PACKED);
  return bad_layout(is_cublaslt ? "cuBLASLt's block scales are f32, or bytes for blocks of one row"
                                : "hipBLASLt's order is for 8-bit scales of blocks of one row",
                    0, 0, 0);
}

static devbuf_layout matrix_of_scales(const devbuf_layout *values, const devbuf_scaling *s,
                                      devbuf_type type) {
  const int64_t m = count_blocks(values, s, 0), n = count_blocks(values, s, 1);
  const bool is_vector = s->block[0] == DEVBUF_WHOLE || s->block[1] == DEVBUF_WHOLE;
  if (s->order == DEVBUF_COLUMN_MAJOR_SCALES) return devbuf_column_major(type, m, n, DEVBUF_PACKED);
  if (s->order == DEVBUF_ROW_MAJOR_SCALES || is_vector)
    return devbuf_row_major(type, m, n, DEVBUF_PACKED);
  /* K is the axis that blocks run along. Where they have two, the GEMMs need it contiguous. */
  const int64_t *stride = values->stride + values->rank - 1;
  const bool is_square = s->block[0] > 1 && s->block[1] > 1;
  const bool k_is_down =
      values->rank > 1 && (is_square ? llabs(stride[-1]) < llabs(stride[0]) : s->block[0] > 1);
  return k_is_down ? transposed(vendors_layout(type, n, m, is_square, s->order))
                   : vendors_layout(type, m, n, is_square, s->order);
}

devbuf_layout devbuf_scale_layout(devbuf_layout values, devbuf_scaling scaling) {
  if (check_layout(&values)) return values;
  if (scaling.block[0] < 0 || scaling.block[1] < 0)
    return bad_layout("a block cannot be %lld x %lld", scaling.block[0], scaling.block[1], 0);
  if ((unsigned)scaling.order > DEVBUF_HIPBLASLT_SCALES)
    return bad_layout("%lld is not a devbuf_scale_order", scaling.order, 0, 0);
  const devbuf_type type = scaling.type ? scaling.type : DEVBUF_F32;
  if (is_per_tensor(&scaling)) return devbuf_strided(type, 0, NULL, NULL);
  devbuf_layout layout = matrix_of_scales(&values, &scaling, type);
  for (int axis = values.rank - 3; axis >= 0; axis--)
    layout = devbuf_batch(layout, DEVBUF_PACKED, values.extent[axis]);
  return layout;
}

/* ---- Parts that go together ---- */

devbuf_view with_unit_axes(devbuf_view view, int rank, const int64_t *extent) {

  devbuf_layout *layout = &view.layout;
  if (layout->rank == rank && !memcmp(layout->extent, extent, (size_t)rank * sizeof *extent))
    return view;
  const devbuf_view refusal = bad_view("the shapes differ", 0, 0, 0);
  if (has_tables(&view)) return refusal;
  for (int axis = layout->rank; axis--;)
    if (layout->extent[axis] == 1) view = drop_axis(view, axis);
  /* Broadcasting puts the new axes first, and they then go to their places. */
  const int added = rank - layout->rank;
  int64_t first[DEVBUF_MAX_RANK];
  int order[DEVBUF_MAX_RANK], units = 0, others = 0;
  for (int axis = 0; axis < rank; axis++) {
    const bool is_unit = extent[axis] == 1;
    if (is_unit ? units >= added : others == layout->rank || layout->extent[others] != extent[axis])
      return refusal;
    order[axis] = is_unit ? units++ : added + others++;
    first[order[axis]] = extent[axis];
  }
  return added < 0 ? refusal : devbuf_permute(devbuf_broadcast(view, rank, first), order);
}

static devbuf_status check_part(const char *name, const devbuf_view *view) {
  REQUIRE(!check_view(view), "the %s: %s", name, devbuf_error());
  REQUIRE(!view->layout.stored.limited, "the %s cannot be in band or packed storage", name);
  return DEVBUF_OK;
}

static devbuf_status check_types(const devbuf_scaled *x) {
  const devbuf_type values = x->values.layout.type, scales = x->scales.layout.type;
  const devbuf_format v = devbuf_format_of(values), s = devbuf_format_of(scales);
  REQUIRE(v.sign && v.bits >= 4 && v.bits <= 8,
          "scaled values have a signed type of 4 to 8 bits, and not %s; devbuf_reinterpret gives "
          "bytes another type",
          devbuf_type_name(values));
  REQUIRE(devbuf_is_float(s) && s.parts == 1 && s.bits >= 8 && s.bits <= 32,
          "scales have a float type of 8 to 32 bits, and not %s; devbuf_reinterpret gives bytes "
          "another type",
          devbuf_type_name(scales));
  return DEVBUF_OK;
}

static devbuf_status check_scaling(const devbuf_scaled *x) {
  const devbuf_scaling *s = &x->scaling;
  REQUIRE(s->block[0] >= 0 && s->block[1] >= 0, "a block cannot be %" PRId64 " x %" PRId64,
          s->block[0], s->block[1]);
  REQUIRE((unsigned)s->rule <= DEVBUF_SCALE_ROUNDED, "%d is not a devbuf_scale_rule", (int)s->rule);
  REQUIRE((unsigned)s->global <= DEVBUF_GLOBAL_GIVEN, "%d is not a devbuf_global", (int)s->global);
  const bool has_view = x->global.layout.type || x->global.layout.problem;
  REQUIRE(has_view || !s->global,
          "the scaling has a global scale, and the tensor no view of one; give one, or say "
          "DEVBUF_NO_GLOBAL");
  REQUIRE(!has_view || s->global,
          "the tensor has a global scale, and its scaling DEVBUF_NO_GLOBAL");
  return DEVBUF_OK;
}

/* Gives a part the shape with these two last axes. If it may, one element serves all items. */
static devbuf_status fit_part(const char *name, devbuf_view *part, const devbuf_layout *values,
                              int64_t rows, int64_t columns, bool may_be_one) {
  const bool is_one = may_be_one && layout_count(&part->layout) == 1;
  int64_t extent[DEVBUF_MAX_RANK];
  for (int axis = 0, rank = values->rank; axis < rank; axis++)
    extent[axis] = is_one             ? 1
                   : axis == rank - 1 ? columns
                   : axis == rank - 2 ? rows
                                      : values->extent[axis];
  const devbuf_view fitted = with_unit_axes(*part, values->rank, extent);
  REQUIRE(!fitted.layout.problem, "values of shape %s need %s of shape %s, and not %s",
          TUPLE(values->rank, values->extent), name, TUPLE(values->rank, extent),
          TUPLE(part->layout.rank, part->layout.extent));
  *part = fitted;
  return DEVBUF_OK;
}

static devbuf_status fit_global(devbuf_scaled *x) {
  TRY(check_part("global scale", &x->global));
  REQUIRE(x->global.layout.type == DEVBUF_F32, "a global scale is f32, and not %s",
          devbuf_type_name(x->global.layout.type));
  TRY(fit_part("a global scale", &x->global, &x->values.layout, 1, 1, true));
  REQUIRE(layout_count(&x->global.layout) <= 1 || layout_count(&x->scales.layout) != 1,
          "one scale for all items cannot have a global scale for each");
  return DEVBUF_OK;
}

devbuf_status resolve_scaled(devbuf_scaled *x) {
  const devbuf_layout *values = &x->values.layout;
  devbuf_scaling *s = &x->scaling;
  TRY(check_part("values", &x->values));
  TRY(check_part("scales", &x->scales));
  REQUIRE(values->rank, "scaled values need an axis");
  TRY(check_types(x));
  TRY(check_scaling(x));
  TRY(fit_part("scales", &x->scales, values, count_blocks(values, s, 0), count_blocks(values, s, 1),
               is_per_tensor(s)));
  if (s->global) TRY(fit_global(x));
  for (int side = 0; side < 2; side++)
    s->block[side] = block_within(s->block[side], side_of(values, side));
  s->type = x->scales.layout.type;
  if (!s->rule && s->type == DEVBUF_UE8M0) s->rule = DEVBUF_SCALE_OCP;
  return DEVBUF_OK;
}
