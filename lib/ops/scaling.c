/* A job takes each block whole. Blocks that span an axis may be too few and too large for that, so
 * they are cut into cells: one job finds the cells' largest magnitudes, the scales are fitted to
 * those, and a last job encodes. */
#include "scaling.h"

#include "runtime/pool.h"

/* A cell stays in cache between its two passes. A narrow one shares its panel with others, so that
 * the panel's rows are at least PANEL_COLUMNS long. */
enum { CELL_ELEMENTS = 32768, PANEL_BYTES = 64 << 10, PANEL_ROWS = 64, PANEL_COLUMNS = 128 };

scale_rule rule_of_scales(const devbuf_scaled *x) {
  const devbuf_format f = devbuf_format_of(x->values.layout.type);
  const float largest = (float)highest_value(f), above = ldexpf(2, ilogbf(largest));
  const float half_step = devbuf_is_float(f) ? ldexpf(above, -f.mantissa - 2) : 0.5F;
  switch (x->scaling.rule) {
  case DEVBUF_SCALE_OCP: return (scale_rule){above, .is_power = true};
  case DEVBUF_SCALE_CEILING: return (scale_rule){largest, .is_power = true, .may_reach = true};
  case DEVBUF_SCALE_ROUNDED: return (scale_rule){above - half_step, .is_power = true};
  default: return (scale_rule){largest};
  }
}

devbuf_status rule_of_global(const devbuf_scaled *x, scale_rule *rule) {
  const devbuf_format scales = devbuf_format_of(x->scaling.type);
  REQUIRE(scales.exponent < 8,
          "%s scales have the range of f32, so no global scale is fitted to them; say "
          "DEVBUF_GLOBAL_GIVEN",
          devbuf_type_name(x->scaling.type));
  const double largest = highest_value(devbuf_format_of(x->values.layout.type));
  *rule = (scale_rule){(float)(largest * highest_value(scales))};
  return DEVBUF_OK;
}

devbuf_status take_temporary(temporaries *t, devbuf_type type, int rank, const int64_t *extent,
                             devbuf_view *view) {
  const devbuf_layout layout = devbuf_strided(type, rank, extent, NULL);
  TRY(check_layout(&layout));
  allocation *memory = &t->memory[t->count];
  *memory = (allocation){.bytes = devbuf_capacity_bytes(layout), .memory = DEVBUF_DEVICE_MEMORY};
  TRY(take_memory(t->runner, memory));
  t->count++;
  *view = devbuf_wrap(t->runner, DEVBUF_DEVICE_MEMORY, memory->base, layout);
  return DEVBUF_OK;
}

devbuf_status end_temporaries(temporaries *t, devbuf_status status) {
  const devbuf_status waited = wait_for(t->runner);
  while (t->count) give_memory(t->runner, &t->memory[--t->count]);
  return status ? status : waited;
}

/* ---- One job ---- */

/* A job before it is planned. Views that it does not use are zeroed. */
typedef struct pass {
  devbuf_view plain, values, scales, global;
  int64_t block[SCALING_AXES];
  scale_rule rule;
  bool fits, encodes, decodes;
} pass;

/* Backends go along rows, so those become what is contiguous in the plain view. */
static pass oriented(pass p) {
  const devbuf_layout *layout = &p.plain.layout;
  const int64_t rows = p.block[ROWS];
  if (layout->extent[ROWS] == 1 || (layout->extent[COLUMNS] > 1 &&
                                    llabs(layout->stride[ROWS]) >= llabs(layout->stride[COLUMNS])))
    return p;
  p.plain = devbuf_transpose(p.plain);
  if (p.values.data) p.values = devbuf_transpose(p.values);
  p.scales = devbuf_transpose(p.scales);
  p.block[ROWS] = p.block[COLUMNS];
  p.block[COLUMNS] = rows;
  return p;
}

static matrices_at matrices_of(const devbuf_view *view) {
  const devbuf_layout *layout = &view->layout;
  matrices_at m = {view->data, devbuf_format_of(layout->type), layout->offset};
  for (int axis = 0; axis < SCALING_AXES; axis++)
    m.stride[axis] = layout->extent[axis] > 1 ? layout->stride[axis] : 0;
  return m;
}

static void count_blocks(const pass *p, int64_t *count) {
  for (int axis = 0; axis < SCALING_AXES; axis++)
    count[axis] = ceil_div(p->plain.layout.extent[axis], p->block[axis]);
}

static scale_axis scale_axis_of(const devbuf_layout *layout, int axis) {
  scale_axis a = {layout->start[axis], layout->stride[axis]};
  if (layout->swizzle[axis]) a.tile = devbuf_tile_axis_of(layout->swizzle[axis]);
  return a;
}

/* Into parts of one size, of at most `most` blocks, and a multiple of `step` if there is room. */
static int even_part(int64_t count, int64_t most, int64_t step) {
  if (most >= count) return (int)count;
  if (most < step) return (int)GREATER(most, 1);
  return (int)round_up(ceil_div(count, ceil_div(count, most / step * step)), step);
}

/* Panels are some PANEL_ROWS high, unless their blocks or the matrix say otherwise. Their sides
 * keep to multiples of 4 rows and of 32 columns, at which a GPU's accesses are whole and aligned.
 */
static void cut_into_panels(scaling_job *job, const int64_t *count) {
  const int64_t rows = job->block[ROWS], columns = job->block[COLUMNS];
  const int64_t elements = PANEL_BYTES * 8 / job->plain.format.bits;
  const int64_t room = LESSER(elements / (rows * columns), PANEL_BLOCKS);
  const int64_t usual_down = LESSER(ceil_div(PANEL_ROWS, rows), count[ROWS]);
  const int across = even_part(count[COLUMNS], GREATER(room / usual_down, PANEL_COLUMNS / columns),
                               ceil_div(32, columns));
  const int down = even_part(count[ROWS], room / across, ceil_div(4, rows));
  job->panel[ROWS] = down;
  job->panel[COLUMNS] = across;
  job->panels_down = divisor_of(ceil_div(count[ROWS], down));
  job->panels_across = divisor_of(ceil_div(count[COLUMNS], across));
  job->panels = count[ITEMS] * job->panels_down.value * job->panels_across.value;
}

static bool items_follow_rows(const matrices_at *m, int64_t rows, int64_t row_stride) {
  return m->stride[ITEMS] == rows * row_stride;
}

/* A panel lies within one item, so small items are better taken as one tall matrix. */
static void join_items(scaling_job *job, int64_t *count) {
  const int64_t rows = job->extent[ROWS];
  if (rows % job->block[ROWS] || job->scales_down.tile.low_bits || job->global.stride[ITEMS] ||
      !items_follow_rows(&job->plain, rows, job->plain.stride[ROWS]) ||
      !items_follow_rows(&job->values, rows, job->values.stride[ROWS]) ||
      !items_follow_rows(&job->scales, count[ROWS], job->scales_down.stride))
    return;
  job->extent[ROWS] *= count[ITEMS];
  count[ROWS] *= count[ITEMS];
  job->extent[ITEMS] = count[ITEMS] = 1;
}

static devbuf_status start_pass(temporaries *t, const pass *p) {
  if (p->block[ROWS] * p->block[COLUMNS] > BLOCK_ELEMENTS)
    return FAIL(DEVBUF_UNSUPPORTED, "blocks of over 2^24 elements must span their axes");
  int64_t count[SCALING_AXES];
  count_blocks(p, count);
  const devbuf_view scales = devbuf_broadcast(p->scales, SCALING_AXES, count);
  scaling_job job = {
      .fits = p->fits,
      .encodes = p->encodes,
      .decodes = p->decodes,
      .rule = p->rule,
      .plain = matrices_of(&p->plain),
      .values = matrices_of(&p->values),
      .global = matrices_of(&p->global),
      .scales = matrices_of(&scales),
      .scales_down = scale_axis_of(&scales.layout, ROWS),
      .scales_across = scale_axis_of(&scales.layout, COLUMNS),
      .largest = (float)highest_value(devbuf_format_of(p->values.layout.type)),
  };
  for (int axis = 0; axis < SCALING_AXES; axis++)
    job.extent[axis] = p->plain.layout.extent[axis], job.block[axis] = p->block[axis];
  join_items(&job, count);
  cut_into_panels(&job, count);
  return submit(t->runner, &(any_job){JOB_SCALING, .scaling = &job}, 1);
}

/* ---- Large blocks ---- */

static pass in_cells(pass p) {
  const int64_t *scales = p.scales.layout.extent, columns = p.plain.layout.extent[COLUMNS];
  p.block[ITEMS] = 1;
  if (scales[COLUMNS] == 1) p.block[COLUMNS] = LESSER(p.block[COLUMNS], CELL_ELEMENTS);
  const int64_t width = GREATER(p.block[COLUMNS], LESSER(columns, PANEL_COLUMNS));
  if (scales[ROWS] == 1) p.block[ROWS] = LESSER(p.block[ROWS], GREATER(CELL_ELEMENTS / width, 1));
  return p;
}

static devbuf_status run_pass(temporaries *t, pass whole);

static devbuf_status fit_by_cells(temporaries *t, pass whole, // NOLINT(misc-no-recursion)
                                  pass cells) {
  int64_t count[SCALING_AXES];
  count_blocks(&cells, count);
  pass measuring = {cells.plain, .rule = {1}, .fits = true};
  TRY(take_temporary(t, DEVBUF_F32, SCALING_AXES, count, &measuring.scales));
  pass fitting = {measuring.scales, .scales = whole.scales, whole.global, .rule = whole.rule, true};
  const bool is_one = layout_count(&whole.scales.layout) == 1;
  if (is_one)
    fitting.plain = devbuf_reshape(fitting.plain, SCALING_AXES,
                                   (int64_t[]){1, 1, layout_count(&fitting.plain.layout)});
  for (int axis = 0; axis < SCALING_AXES; axis++) {
    measuring.block[axis] = cells.block[axis];
    fitting.block[axis] = fitting.plain.layout.extent[axis] / whole.scales.layout.extent[axis];
  }
  TRY(start_pass(t, &measuring));
  return run_pass(t, fitting);
}

static devbuf_status run_pass(temporaries *t, pass whole) { // NOLINT(misc-no-recursion)
  whole = oriented(whole);
  pass cells = in_cells(whole);
  bool is_cut = false;
  for (int axis = 0; axis < SCALING_AXES; axis++) is_cut |= cells.block[axis] < whole.block[axis];
  if (!is_cut || !whole.fits) return start_pass(t, &cells);
  TRY(fit_by_cells(t, whole, cells));
  cells.fits = false;
  return cells.encodes ? start_pass(t, &cells) : DEVBUF_OK;
}

/* ---- The operations ---- */

static pass pass_over(const devbuf_view *plain, const devbuf_scaled *x) {
  const int64_t items = plain->layout.extent[ITEMS] / x->scales.layout.extent[ITEMS];
  return (pass){
      *plain, x->values, x->scales, x->global, {items, x->scaling.block[0], x->scaling.block[1]}};
}

static devbuf_status fit_global(temporaries *t, const devbuf_scaled *to, const devbuf_view *from) {
  pass p = {*from, .scales = to->global, .fits = true};
  TRY(rule_of_global(to, &p.rule));
  for (int axis = 0; axis < SCALING_AXES; axis++)
    p.block[axis] = from->layout.extent[axis] / to->global.layout.extent[axis];
  return run_pass(t, p);
}

devbuf_status run_quantize(temporaries *t, const devbuf_scaled *to, const devbuf_view *from) {
  if (to->scaling.global == DEVBUF_GLOBAL_FITTED) TRY(fit_global(t, to, from));
  pass p = pass_over(from, to);
  p.rule = rule_of_scales(to);
  p.fits = p.encodes = true;
  return run_pass(t, p);
}

devbuf_status run_dequantize(temporaries *t, const devbuf_view *to, const devbuf_scaled *from) {
  pass p = pass_over(to, from);
  p.decodes = true;
  return run_pass(t, p);
}
