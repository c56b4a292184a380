/* A job takes each block whole. Blocks that span an axis may be too few and too large for that, so
 * they are cut into cells: one job finds the cells' largest magnitudes, the scales are fitted to
 * those, and a last job encodes. */
#include "scaling.h"

#include "runtime/pool.h"

/* A block of up to WHOLE_PANELS stays in cache between its two passes. A cell that is measured has
 * MEASURED_PANELS. */
enum { WHOLE_PANELS = 4, MEASURED_PANELS = 2 };

/* Narrow blocks share their panel, so that its rows are at least LEAST_COLUMNS long. */
enum { PANEL_ROWS = 32, LEAST_COLUMNS = 128 };

/* A GPU's packets are whole and aligned where the sides of panels keep to multiples of these. */
enum { ROW_STEP = PATCH_PACKETS, COLUMN_STEP = 64, PACKET_LANES = 8 };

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

/* An integer is coded as the subnormals of a float are. */
static value_coder coder_of(devbuf_format f) {
  const bool is_float = devbuf_is_float(f);
  const int mantissa = is_float ? f.mantissa : f.bits - 1, shift = 23 - mantissa;
  const float least = ldexpf(1, is_float ? 1 - f.bias : mantissa);
  /* The rounder's own last places make the least binade start at code 0. */
  const uint32_t sum = devbuf_f32_bits(ldexpf(least, shift)), start = -(sum >> shift) & 0xFF;
  return (value_coder){
      .largest = (float)highest_value(f),
      .least = least,
      .rounder = devbuf_bits_f32(devbuf_f32_bits(ldexpf(1, shift)) + start),
      .joiner = (1U << 24) + (1U << (24 - shift)),
      .signs_from = is_float && f.kind != DEVBUF_KIND_FNUZ ? 0x80808080 : 0x7F7F7F7F,
      .flip = (uint32_t)(is_float ? f.sign : f.sign | f.largest),
      .carry = !is_float,
  };
}

bool runs_along(const devbuf_view *view, int axis) {
  return view->layout.extent[axis] > 1 ? view->layout.stride[axis] == 1 : axis == COLUMNS;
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

/* Backends go along rows, so those become what is contiguous. */
static pass oriented(pass p) {
  const int64_t rows = p.block[ROWS];
  if (!runs_along(&p.plain, ROWS) || (p.values.data && !runs_along(&p.values, ROWS))) return p;
  p.plain = devbuf_transpose(p.plain);
  if (p.values.data) p.values = devbuf_transpose(p.values);
  p.scales = devbuf_transpose(p.scales);
  p.block[ROWS] = p.block[COLUMNS];
  p.block[COLUMNS] = rows;
  return p;
}

static bool continues_rows(const devbuf_view *view, int axis) {
  const devbuf_layout *layout = &view->layout;
  return layout->extent[axis] <= 1 || layout->stride[axis] == layout->extent[COLUMNS];
}

static void lengthen_rows(devbuf_layout *layout, int axis) {
  layout->extent[COLUMNS] *= layout->extent[axis];
  layout->extent[axis] = layout->stride[COLUMNS] = 1;
}

/* Rows that share one scale and follow each other in memory are one long row, with no edges. */
static pass flattened(pass p) {
  for (int axis = ROWS; axis >= ITEMS && p.scales.layout.extent[COLUMNS] == 1; axis--) {
    if (p.scales.layout.extent[axis] > 1 || p.global.layout.extent[axis] > 1 ||
        !continues_rows(&p.plain, axis) || !continues_rows(&p.values, axis))
      break;
    lengthen_rows(&p.plain.layout, axis);
    if (p.values.data) lengthen_rows(&p.values.layout, axis);
    p.block[axis] = 1;
    p.block[COLUMNS] = p.plain.layout.extent[COLUMNS];
  }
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

static int64_t panel_elements(devbuf_type plain) {
  return PANEL_BYTES * 8 / devbuf_type_bits(plain);
}

/* Panels are some PANEL_ROWS high, unless their blocks or the matrix say otherwise. */
static void cut_into_panels(scaling_job *job, const int64_t *count) {
  const int64_t rows = job->block[ROWS], columns = job->block[COLUMNS];
  const int64_t elements = panel_elements(job->plain.format.scalar);
  const int64_t usual_height = LESSER(round_up(PANEL_ROWS, rows), job->extent[ROWS]);
  const int64_t usual_width = GREATER(elements / usual_height, LEAST_COLUMNS);
  const int64_t room = columns > WIDEST_NEIGHBOUR ? 1 : LESSER(usual_width / columns, PANEL_BLOCKS);
  const int across = even_part(count[COLUMNS], room, ceil_div(COLUMN_STEP, columns));
  const int64_t width = round_up(LESSER(across * columns, job->extent[COLUMNS]), PACKET_LANES);
  const int down = even_part(count[ROWS], LESSER(elements / (width * rows), PANEL_BLOCKS / across),
                             ceil_div(ROW_STEP, rows));
  job->panel[ROWS] = down;
  job->panel[COLUMNS] = across;
}

static void set_panel_strides(const scaling_job *job, matrices_at *m) {
  m->panel_down = job->sides[ROWS] * m->stride[ROWS];
  m->panel_across = job->sides[COLUMNS] * m->stride[COLUMNS];
}

static devbuf_status count_panels(scaling_job *job) {
  int64_t count[SCALING_AXES] = {job->extent[ITEMS]};
  for (int axis = ROWS; axis <= COLUMNS; axis++) {
    job->sides[axis] = (int)LESSER(job->panel[axis] * job->block[axis], job->extent[axis]);
    count[axis] = ceil_div(job->extent[axis], job->sides[axis]);
    job->last_sides[axis] = (int)(job->extent[axis] - (count[axis] - 1) * job->sides[axis]);
  }
  const int64_t panels = count[ITEMS] * count[ROWS] * count[COLUMNS];
  if (panels > INT32_MAX)
    return FAIL(DEVBUF_UNSUPPORTED, "the tensor has too many items or blocks; take it in slices");
  job->panels = (int)panels;
  job->panels_down = small_divisor_of(count[ROWS]);
  job->panels_across = small_divisor_of(count[COLUMNS]);
  set_panel_strides(job, &job->plain);
  set_panel_strides(job, &job->values);
  return DEVBUF_OK;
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
      .scale_coder = coder_of(devbuf_format_of(DEVBUF_UE4M3)),
      .over_limit = p->fits ? 1 / p->rule.limit : 0,
      .plain = matrices_of(&p->plain),
      .values = matrices_of(&p->values),
      .global = matrices_of(&p->global),
      .scales = matrices_of(&scales),
      .scales_down = scale_axis_of(&scales.layout, ROWS),
      .scales_across = scale_axis_of(&scales.layout, COLUMNS),
  };
  if (p->encodes) job.coder = coder_of(job.values.format);
  for (int axis = 0; axis < SCALING_AXES; axis++)
    job.extent[axis] = p->plain.layout.extent[axis], job.block[axis] = p->block[axis];
  join_items(&job, count);
  cut_into_panels(&job, count);
  TRY(count_panels(&job));
  return submit(t->runner, &(any_job){JOB_SCALING, .scaling = &job}, 1);
}

/* ---- Large blocks ---- */

/* Cells make panels of the usual shape. Those that are measured are larger, to be fewer. */
static pass in_cells(pass p) {
  const int64_t *scales = p.scales.layout.extent, *extent = p.plain.layout.extent;
  const int64_t elements = panel_elements(p.plain.layout.type);
  const int64_t least = LESSER(extent[COLUMNS], p.fits ? LEAST_COLUMNS : 2 * LEAST_COLUMNS);
  p.block[ITEMS] = 1;
  if (p.fits && p.block[ROWS] * GREATER(p.block[COLUMNS], least) <= WHOLE_PANELS * elements)
    return p;
  const int64_t cell = p.fits ? MEASURED_PANELS * elements : elements;
  if (scales[COLUMNS] == 1)
    p.block[COLUMNS] =
        even_part(extent[COLUMNS], cell / LESSER(extent[ROWS], PANEL_ROWS), COLUMN_STEP);
  const int64_t width = round_up(GREATER(p.block[COLUMNS], least), PACKET_LANES);
  if (scales[ROWS] == 1) p.block[ROWS] = even_part(extent[ROWS], cell / width, ROW_STEP);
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
  for (int axis = 0; axis < SCALING_AXES; axis++) {
    measuring.block[axis] = cells.block[axis];
    fitting.block[axis] = fitting.plain.layout.extent[axis] / whole.scales.layout.extent[axis];
  }
  TRY(start_pass(t, &measuring));
  return run_pass(t, fitting);
}

static devbuf_status run_pass(temporaries *t, pass whole) { // NOLINT(misc-no-recursion)
  whole = flattened(oriented(whole));
  pass cells = in_cells(whole);
  bool is_cut = false;
  for (int axis = 0; axis < SCALING_AXES; axis++) is_cut |= cells.block[axis] < whole.block[axis];
  if (!is_cut || !whole.fits) return start_pass(t, &cells);
  TRY(fit_by_cells(t, whole, cells));
  whole.fits = false;
  return whole.encodes ? run_pass(t, whole) : DEVBUF_OK;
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
