/* What is timed, and how each timed result is checked. */
#include "bench.h"

#include <string.h>

enum { PLANTED = 3, FEW = 20 };

devbuf_status fill(devbuf_view view, devbuf_pattern pattern, uint64_t seed) {
  devbuf_rng rng = {.seed = seed};
  return devbuf_fill(view, pattern, &rng);
}

/* The bytes that hold elements. */
static int64_t payload(devbuf_view view) {
  if (view.layout.stored.limited) return devbuf_capacity_bytes(view.layout);
  return devbuf_count(view.layout) * devbuf_type_bits(view.layout.type) / 8;
}

/* The distance between the type's values just above 1. */
static double step_of(devbuf_type type) {
  return ldexp(1, -devbuf_format_of(type).mantissa);
}

static double coarser_step(const row *r) {
  return fmax(step_of(r->a.type), step_of(r->b.type));
}

const char *make_operands(trial *t) {
  TRY(allocate(t, t->row->a, &t->a));
  t->a_view = devbuf_view_of(t->a);
  t->moved = payload(t->a_view);
  t->job.a = t->a_view.data;
  t->job.count = devbuf_count(t->a_view.layout);
  t->job.bytes = t->moved;
  if (!t->row->b.type) return NULL;

  TRY(allocate(t, t->row->b, &t->b));
  t->b_view = devbuf_view_of(t->b);
  t->job.b = t->b_view.data;
  if (t->row->a.memory == t->row->b.memory) t->moved += payload(t->b_view);
  TRY(fill(t->b_view, t->row->pattern, t->job.seed));
  return NULL;
}

static const char *make_filled(trial *t) {
  STEP(make_operands(t));
  TRY(fill(t->a_view, t->row->pattern, t->job.seed));
  return NULL;
}

/* Moves the first, the middle and the last element at least 1 away, across zero. */
static const char *plant(devbuf_view view, double magnitude) {
  for (int i = 0; i < PLANTED; i++) {
    int64_t at[DEVBUF_MAX_RANK];
    double value[2];
    for (int axis = 0; axis < view.layout.rank; axis++)
      at[axis] = (view.layout.extent[axis] - 1) * i / (PLANTED - 1);
    TRY(devbuf_get(view, at, value));
    value[0] = value[0] > 0 ? -magnitude : magnitude;
    TRY(devbuf_set(view, at, value));
  }
  return NULL;
}

static devbuf_shard shard_of(devbuf_view view) {
  devbuf_shard shard = {0};
  memcpy(shard.whole, view.layout.extent, sizeof shard.whole);
  return shard;
}

/* ---- Fill ---- */

static const char *run_fill(trial *t) {
  TRY(fill(t->a_view, t->row->pattern, t->job.seed) || devbuf_synchronize(t->device));
  return NULL;
}

/* Holds the last corner of the tensor against what the CPU makes of it. */
static const char *verify_corner(trial *t) {
  enum { SIDE = 8 };
  double room[2 * SIDE * SIDE * SIDE * SIDE];
  devbuf_view corner = t->a_view;
  devbuf_shard shard = shard_of(corner);
  for (int axis = 0; axis < corner.layout.rank; axis++) {
    const int64_t most = corner.layout.rank == 1 ? COUNT(room) / 2 : SIDE;
    const int64_t count = shard.whole[axis] < most ? shard.whole[axis] : most;
    shard.origin[axis] = shard.whole[axis] - count;
    corner = devbuf_slice(corner, axis, shard.origin[axis], count, 1);
  }
  const devbuf_layout *shape = &corner.layout;
  const devbuf_view host =
      devbuf_wrap_host(room, devbuf_strided(shape->type, shape->rank, shape->extent, NULL));
  devbuf_rng rng = {.seed = t->job.seed};
  TRY(devbuf_fill_shard(host, &shard, t->row->pattern, &rng));
  TRY(devbuf_compare(corner, host, devbuf_equal_bits(), &t->report));
  EXPECT(t->report.verdict == DEVBUF_PASS);
  return NULL;
}

static const char *verify_fill(trial *t) {
  /* Another layout must hold what a packed fill gives. */
  if (t->row->a.storage != ROWS) {
    TRY(allocate(t, (operand){t->row->a.type}, &t->spare));
    TRY(fill(devbuf_view_of(t->spare), t->row->pattern, t->job.seed));
    TRY(devbuf_compare(t->a_view, devbuf_view_of(t->spare), devbuf_equal_bits(), &t->report));
    EXPECT(t->report.verdict == DEVBUF_PASS);
    return verify_corner(t);
  }
  /* A packed one may be too large for a twin. Against zeros, poison that is NaN shows. */
  const devbuf_layout *shape = &t->a_view.layout;
  const devbuf_pattern zero = devbuf_constant(0);
  TRY(devbuf_alloc_filled(t->device, devbuf_flat(shape->type, 1), zero, NULL, &t->spare));
  const devbuf_view zeros = devbuf_broadcast(devbuf_view_of(t->spare), shape->rank, shape->extent);
  TRY(devbuf_compare(t->a_view, zeros, devbuf_within(1e30, 0), &t->report));
  EXPECT(t->report.mismatches == 0);
  if (!t->peer || t->row->pattern.base == DEVBUF_BASE_CONSTANT) return verify_corner(t);
  /* A peer has its own random stream, so only the range is known. */
  EXPECT(t->report.max_abs_error > 0.9 && t->report.max_abs_error < 9);
  return NULL;
}

const operation filling = {make_operands, run_fill, verify_fill};

/* The margins are painted with the fill, and scanned before the memory is used again. */
static const char *prepare_allocation(trial *t) {
  STEP(make_operands(t));
  if (t->row->whole_span) t->moved = 2 * devbuf_bytes(t->a);
  return NULL;
}

static const char *run_allocation(trial *t) {
  devbuf_rng rng = {.seed = t->job.seed};
  devbuf_free(t->a);
  t->a = NULL;
  /* Else only every few runs would scan, and the median would miss that. */
  if (t->row->whole_span) TRY(devbuf_check(t->device, NULL));
  TRY(devbuf_alloc_filled(t->device, t->a_view.layout, t->row->pattern, &rng, &t->a));
  t->a_view = devbuf_view_of(t->a);
  TRY(devbuf_synchronize(t->device));
  return NULL;
}

const operation allocating = {prepare_allocation, run_allocation, verify_fill};

/* ---- Copy ---- */

static const char *run_copy(trial *t) {
  TRY(devbuf_copy_with(t->a_view, t->b_view, t->row->copy_flags) || devbuf_synchronize(t->device));
  return NULL;
}

static const char *verify_copy(trial *t) {
  const double rounding = t->row->a.type == t->row->b.type ? 0 : coarser_step(t->row) / 2;
  TRY(devbuf_compare(t->a_view, t->b_view, devbuf_within(rounding, 0), &t->report));
  EXPECT(t->report.verdict == DEVBUF_PASS);
  return NULL;
}

const operation copying = {make_operands, run_copy, verify_copy};

/* ---- Compare ---- */

/* Rounding the reference's own draws to a coarse grid gives errors like a real kernel's: about the
 * same size everywhere, and so many ULPs near zero. */
devbuf_pattern nearly(trial *t) {
  devbuf_pattern pattern = t->row->pattern;
  const double step = coarser_step(t->row);
  /* The coarsest types need a tight tolerance, or a constant might match too. */
  const bool tiny = step >= 0.25 || devbuf_type_bits(t->row->a.type) < 8;
  pattern.quantum = step < 0.01 || tiny ? 2 * step : step;
  t->job.atol = t->job.rtol = tiny ? step : pattern.quantum;
  t->tolerance = devbuf_within(t->job.atol, tiny ? step / 8 : t->job.rtol);
  return pattern;
}

static const char *choose_rule(trial *t) {
  const double error = t->job.atol;
  switch (t->row->rule) {
  case DEVBUF_RULE_CLOSE: break;
  case DEVBUF_RULE_BITS: t->tolerance = devbuf_equal_bits(); break;
  case DEVBUF_RULE_ULP: t->tolerance = devbuf_within_ulps(4); break;
  case DEVBUF_RULE_RELATIVE: t->tolerance = devbuf_within_relative(2 * error, 1); break;
  case DEVBUF_RULE_BOUND:
    TRY(allocate(t, t->row->b, &t->spare));
    TRY(fill(devbuf_view_of(t->spare), devbuf_uniform(2 * error, 4 * error), t->job.seed + 1));
    t->tolerance = devbuf_within_bound(devbuf_view_of(t->spare));
    t->moved += payload(t->tolerance.bound);
    break;
  default: t->tolerance = devbuf_within_norm(t->row->rule, 16 * error);
  }
  return NULL;
}

static int count_wrong(likeness kind) {
  return kind == ONE_WRONG ? 1 : kind == FEW_WRONG ? FEW : 0;
}

/* Spoils some elements that lie evenly along the diagonal. */
static const char *spoil(devbuf_view view, int count) {
  for (int i = 0; i < count; i++) {
    int64_t at[DEVBUF_MAX_RANK];
    for (int axis = 0; axis < view.layout.rank; axis++)
      at[axis] = view.layout.extent[axis] * (3 * i + 1) / (3 * count);
    TRY(devbuf_set(view, at, (double[]){9, 0}));
  }
  return NULL;
}

static const char *prepare_comparison(trial *t) {
  const row *r = t->row;
  STEP(make_operands(t));
  const devbuf_pattern near = nearly(t);
  if (r->likeness == EXACT) t->tolerance = devbuf_equal_values();
  if (r->likeness == ALL_WRONG)
    TRY(fill(t->a_view, devbuf_uniform(2, 3), t->job.seed + 1));
  else if (r->a.type != r->b.type)
    TRY(devbuf_copy(t->a_view, t->b_view));
  else if (r->likeness != NEVER_WRITTEN)
    TRY(fill(t->a_view, r->likeness == EXACT ? r->pattern : near, t->job.seed));
  STEP(spoil(t->a_view, count_wrong(r->likeness)));
  STEP(choose_rule(t));
  if ((t->tolerance.triangle = r->triangle)) t->moved /= 2;
  return NULL;
}

static const char *run_comparison(trial *t) {
  TRY(devbuf_compare(t->a_view, t->b_view, t->tolerance, &t->report));
  t->job.equal = t->report.verdict == DEVBUF_PASS;
  return NULL;
}

const char *verify_difference(trial *t) {
  STEP(t->peer ? t->peer->run(&t->job) : t->row->operation->run(t));
  EXPECT(!t->job.equal);
  return NULL;
}

static const char *verify_comparison(trial *t) {
  const devbuf_report *report = &t->report;
  const likeness kind = t->row->likeness;
  if (kind != NEAR && kind != EXACT) {
    EXPECT(report->mismatches == (count_wrong(kind) ? count_wrong(kind) : t->job.count));
    EXPECT(report->never_written == (kind == NEVER_WRITTEN ? t->job.count : 0));
    return NULL;
  }
  const bool by_norm = t->row->rule == DEVBUF_RULE_FROBENIUS ||
                       t->row->rule == DEVBUF_RULE_ONE_NORM ||
                       t->row->rule == DEVBUF_RULE_INFINITY_NORM;
  EXPECT(t->job.equal);
  EXPECT(t->peer || (report->max_abs_error > 0) == (kind == NEAR));
  STEP(plant(t->a_view, by_norm ? 10000 : 1));
  STEP(verify_difference(t));
  EXPECT(t->peer || by_norm || report->mismatches == PLANTED);
  return NULL;
}

const operation comparing = {prepare_comparison, run_comparison, verify_comparison};

/* ---- Digest ---- */

static const char *run_digest(trial *t) {
  TRY(devbuf_digest_of(t->a_view, &t->digest));
  return NULL;
}

static const char *verify_digest(trial *t) {
  devbuf_shard shard = shard_of(t->a_view);
  const int64_t n = shard.whole[0], half = n / 2;
  devbuf_digest front, back;
  TRY(devbuf_digest_shard(devbuf_slice(t->a_view, 0, 0, half, 1), &shard, &front));
  shard.origin[0] = half;
  TRY(devbuf_digest_shard(devbuf_slice(t->a_view, 0, half, n - half, 1), &shard, &back));
  const devbuf_digest sum = devbuf_digest_add(front, back);
  EXPECT(!memcmp(&sum, &t->digest, sizeof sum));
  STEP(plant(t->a_view, 1));
  STEP(run_digest(t));
  EXPECT(memcmp(&sum, &t->digest, sizeof sum) != 0);
  return NULL;
}

const operation digesting = {make_filled, run_digest, verify_digest};

/* ---- Check ---- */

/* Frozen data that devbuf generated is read once. Other data is read beside its copy. */
static const char *prepare_check(trial *t) {
  STEP(make_filled(t));
  if (!t->row->frozen) t->moved = devbuf_bytes(t->a) - (t->row->whole_span ? 0 : t->moved);
  if (t->row->foreign_data) {
    STEP(plant(t->a_view, 1));
    t->moved *= 2;
  }
  TRY(t->row->frozen && devbuf_freeze(t->a));
  return NULL;
}

static const char *run_check(trial *t) {
  TRY(devbuf_check(t->device, NULL));
  return NULL;
}

/* Overwrites a frozen element, or the first place after element 0 that holds none, through a handle
 * that does not know the buffer. */
static const char *verify_check(trial *t) {
  const devbuf_layout *layout = &t->a_view.layout;
  int64_t victim = !t->row->frozen;
  for (int axis = 0; axis < layout->rank && victim; axis++)
    if (layout->stride[axis] == 1) victim = layout->extent[axis];
  devbuf_device *stranger;
  TRY(devbuf_open(devbuf_info(t->device)->name, &stranger));
  const devbuf_layout reach = devbuf_flat(layout->type, victim + 1);
  const devbuf_status wrote = devbuf_set(
      devbuf_wrap(stranger, DEVBUF_DEVICE_MEMORY, t->a_view.data, reach), &victim, &(double){5});
  TRY(devbuf_close(stranger) || wrote);
  devbuf_damage_report damage;
  EXPECT(devbuf_check(t->device, &damage) == DEVBUF_DAMAGED && damage.count == 1);
  return NULL;
}

const operation checking = {prepare_check, run_check, verify_check};
