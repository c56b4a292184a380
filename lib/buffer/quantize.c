/* The public calls that quantise and dequantise. A view that the jobs cannot take as it is goes
 * through a packed copy. */
#include "access.h"

#include "base/float_mode.h"
#include "ops/scaling.h"

#include <devbuf/copy.h>

enum { VALUES, PLAIN, SCALES, GLOBAL, PARTS };

static const char *const part_names[PARTS] = {"values", "plain view", "scales", "global scale"};

typedef struct conversion_call {
  int count;
  devbuf_view given[PARTS];
  bool is_written[PARTS];
  devbuf_view copy[PARTS]; /* zeroed if the jobs take the given view */
  devbuf_scaling scaling;
  history written;
  temporaries temporaries;
} conversion_call;

static devbuf_status check_part(conversion_call *c, int k) {
  devbuf_view *view = &c->given[k];
  TRY(c->is_written[k] ? check_live_writable_view(view) : check_live_view(view));
  for (int axis = 0; c->is_written[k] && axis < view->layout.rank; axis++)
    REQUIRE(!repeats(view, axis), "axis %d has stride 0, so its items cannot differ", axis);
  for (int other = 0; other < k; other++) {
    bool overlap = false;
    if (c->is_written[k] || c->is_written[other])
      TRY(views_overlap(view, &c->given[other], &overlap));
    REQUIRE(!overlap, "this memory is also that of the %s", part_names[other]);
  }
  return DEVBUF_OK;
}

static devbuf_status check_call(conversion_call *c) {
  for (int k = 0; k < c->count; k++) {
    const devbuf_status status = check_part(c, k);
    if (status) return FAIL(status, "the %s: %s", part_names[k], devbuf_error());
  }
  const devbuf_layout *plain = &c->given[PLAIN].layout, *values = &c->given[VALUES].layout;
  REQUIRE(same_shape(plain, values), "the plain view has the shape %s, and the values %s",
          TUPLE(plain->rank, plain->extent), TUPLE(values->rank, values->extent));
  REQUIRE(devbuf_format_of(plain->type).parts == 1, "scaled tensors are real, and %s is not",
          devbuf_type_name(plain->type));
  return DEVBUF_OK;
}

/* The view as items, rows and columns, or a bad one if its leading axes do not join. */
static devbuf_view as_items(devbuf_view view) {
  const int rank = view.layout.rank;
  if (rank <= SCALING_AXES)
    return devbuf_broadcast(view, SCALING_AXES,
                            (int64_t[]){rank == SCALING_AXES ? view.layout.extent[0] : 1,
                                        side_of(&view.layout, 0), side_of(&view.layout, 1)});
  devbuf_view items = view;
  for (int axis = rank - 1; axis >= rank - 2; axis--)
    items = drop_axis(devbuf_slice(items, axis, 0, 1, 1), axis);
  items = devbuf_reshape(items, 1, (int64_t[]){layout_count(&items.layout)});
  if (items.layout.problem) return items;
  while (view.layout.rank > SCALING_AXES) view = drop_axis(devbuf_slice(view, 0, 0, 1, 1), 0);
  view.layout.extent[ITEMS] = items.layout.extent[0];
  view.layout.stride[ITEMS] = items.layout.stride[0];
  return view;
}

static devbuf_type type_for_jobs(const conversion_call *c, int k) {
  const devbuf_type type = c->given[k].layout.type;
  return k != PLAIN || type == DEVBUF_F16 || type == DEVBUF_BF16 ? type : DEVBUF_F32;
}

static bool has_swizzled_matrices(const devbuf_layout *layout) {
  for (int axis = 0; axis < layout->rank - 2; axis++)
    if (layout->swizzle[axis]) return false;
  return layout->swizzle[layout->rank - 1] != DEVBUF_NOT_SWIZZLED;
}

static bool suits_jobs(const conversion_call *c, int k) {
  const devbuf_view *view = &c->given[k];
  return (c->is_written[k] ? can_write : can_read)(c->temporaries.runner, view) &&
         type_for_jobs(c, k) == view->layout.type && !has_tables(view) &&
         (is_even_layout(&view->layout) || (k == SCALES && has_swizzled_matrices(&view->layout))) &&
         !as_items(*view).layout.problem;
}

static bool suits_jobs_along(const conversion_call *c, int k, int axis) {
  const devbuf_view items = as_items(c->given[k]);
  return suits_jobs(c, k) && (k > PLAIN || runs_along(&items, axis));
}

static devbuf_status make_copies(conversion_call *c) {
  const bool by_columns = suits_jobs_along(c, VALUES, ROWS) && suits_jobs_along(c, PLAIN, ROWS);
  for (int k = 0; k < c->count; k++) {
    const devbuf_layout *layout = &c->given[k].layout;
    if (suits_jobs_along(c, k, by_columns ? ROWS : COLUMNS)) continue;
    TRY(take_temporary(&c->temporaries, type_for_jobs(c, k), layout->rank, layout->extent,
                       &c->copy[k]));
    if (!c->is_written[k]) TRY(devbuf_copy(c->copy[k], c->given[k]));
  }
  return DEVBUF_OK;
}

static devbuf_status run_jobs_of(conversion_call *c) {
  devbuf_view used[PARTS] = {0};
  for (int k = 0; k < c->count; k++) used[k] = as_items(c->copy[k].data ? c->copy[k] : c->given[k]);
  const devbuf_scaled x = {used[VALUES], used[SCALES], used[GLOBAL], c->scaling};
  temporaries *t = &c->temporaries;
  TRY(c->is_written[PLAIN] ? run_dequantize(t, &used[PLAIN], &x)
                           : run_quantize(t, &x, &used[PLAIN]));
  TRY(wait_for(t->runner));
  for (int k = 0; k < c->count; k++)
    if (c->is_written[k] && c->copy[k].data) TRY(transfer(&c->given[k], &c->copy[k], false));
  return DEVBUF_OK;
}

/* Tells the buffers of the parts from `k` on, so that none is written unless all may be. */
static devbuf_status write_parts(conversion_call *c, int k) { // NOLINT(misc-no-recursion)
  while (k < c->count && !c->is_written[k]) k++;
  if (k == c->count) return run_jobs_of(c);
  writing w;
  TRY(begin_write(&w, &c->given[k], &c->written));
  return end_write(&w, write_parts(c, k + 1));
}

static devbuf_status convert(devbuf_scaled x, devbuf_view plain, bool quantizes) {
  USE_DEFAULT_FLOAT_MODE();
  TRY(resolve_scaled(&x));
  conversion_call c = {
      .count = x.scaling.global ? PARTS : GLOBAL,
      .given = {x.values, plain, x.scales, x.global},
      .is_written = {quantizes, !quantizes, quantizes,
                     quantizes && x.scaling.global == DEVBUF_GLOBAL_FITTED},
      .scaling = x.scaling,
      .written.is_written = true,
  };
  TRY(check_call(&c));
  if (!layout_count(&plain.layout)) return DEVBUF_OK;
  for (int k = 0; k < c.count; k++)
    if (!c.is_written[k]) merge_seeds(&c.written.seeds, history_of(&c.given[k]).seeds);
  c.temporaries.runner = runner_for(c.given, c.count);
  TRY(begin_reading(c.temporaries.runner, c.given, c.count));
  TRY(begin_operation(c.temporaries.runner, c.given, c.count));
  const devbuf_status status = make_copies(&c);
  return end_temporaries(&c.temporaries, status ? status : write_parts(&c, 0));
}

devbuf_status devbuf_quantize(devbuf_scaled to, devbuf_view from) {
  return convert(to, from, true);
}

devbuf_status devbuf_dequantize(devbuf_view to, devbuf_scaled from) {
  return convert(from, to, false);
}
