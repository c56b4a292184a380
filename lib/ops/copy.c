/* What a copy refuses, and why. */
#include "runtime/runner.h"

#include <devbuf/copy.h>

#include <string.h>

/* An axis of stride 0 holds one item, so all that go into it must be the same. */
static devbuf_status drop_repeats(devbuf_view *to, devbuf_view *from) {
  for (int axis = 0; axis < to->layout.rank; axis++) {
    if (!repeats(to, axis)) continue;
    const devbuf_view first = devbuf_slice(*from, axis, 0, 1, 1);
    if (!repeats(from, axis)) {
      devbuf_digest all, alike;
      TRY(devbuf_digest_of(*from, &all));
      TRY(devbuf_digest_of(devbuf_broadcast(first, from->layout.rank, from->layout.extent),
                           &alike));
      REQUIRE(!memcmp(&all, &alike, sizeof all),
              "axis %d of the destination has stride 0, and the source's %" PRId64
              " items along it differ",
              axis, from->layout.extent[axis]);
    }
    *to = devbuf_slice(*to, axis, 0, 1, 1);
    *from = first;
  }
  return DEVBUF_OK;
}

/* Looks before anything is written. Only a NaN or an unwritten scalar differs from itself. */
static devbuf_status refuse_nans(const devbuf_view *from, devbuf_type target) {
  const devbuf_format source = devbuf_format_of(from->layout.type);
  if (devbuf_format_of(target).nan || target == from->layout.type ||
      !(source.nan || devbuf_is_marked(source, source.poison)))
    return DEVBUF_OK;
  devbuf_report report;
  TRY(devbuf_compare(*from, *from, devbuf_equal_values(), &report));
  REQUIRE(!report.mismatches,
          "%s has no NaN, and the source has %" PRId64 " (%" PRId64
          " never written), the first at %s; DEVBUF_NAN_TO_ZERO stores 0 for them",
          devbuf_type_name(target), report.mismatches, report.never_written,
          TUPLE(report.rank, report.first[0].at));
  return DEVBUF_OK;
}

static devbuf_status write_copy(const devbuf_view *to, const devbuf_view *from, bool saturate) {
  if (devbuf_format_of(to->layout.type).parts == devbuf_format_of(from->layout.type).parts)
    return transfer(to, from, saturate);
  const devbuf_view real = devbuf_real(*to), imaginary = devbuf_imaginary(*to);
  fill_job zeros = {
      .recipe.sampler = {.base = DEVBUF_BASE_BITS, .format = devbuf_format_of(real.layout.type)}};
  zeros.recipe.sampler.wide = zeros.recipe.sampler.format.bits == 64;
  TRY(transfer(&real, from, saturate));
  return run_fill(&imaginary, &zeros, NULL, NULL, 0);
}

devbuf_status devbuf_copy_with(devbuf_view to, devbuf_view from, unsigned flags) {
  TRY(check_writable_view(&to));
  TRY(check_view(&from));
  REQUIRE(flags <= (DEVBUF_SATURATE | DEVBUF_NAN_TO_ZERO), "0x%X is not a set of devbuf_copy_flags",
          flags);
  REQUIRE(
      devbuf_format_of(from.layout.type).parts <= devbuf_format_of(to.layout.type).parts,
      "a copy from complex %s to real %s would lose the imaginary parts; copy devbuf_real() of it",
      devbuf_type_name(from.layout.type), devbuf_type_name(to.layout.type));
  if (!same_shape(&to.layout, &from.layout)) {
    const devbuf_view repeated = devbuf_broadcast(from, to.layout.rank, to.layout.extent);
    REQUIRE(!check_view(&repeated), "the shape %s cannot be copied into the shape %s: %s",
            TUPLE(from.layout.rank, from.layout.extent), TUPLE(to.layout.rank, to.layout.extent),
            devbuf_error());
    from = repeated;
  }
  if (!layout_count(&to.layout)) return DEVBUF_OK;
  TRY(drop_repeats(&to, &from));

  bool overlap = false;
  if (same_places(&to, &from)) {
    if (to.layout.type == from.layout.type && !(flags & DEVBUF_SATURATE)) return DEVBUF_OK;
  } else if (host_can_see(&to) == host_can_see(&from)) {
    TRY(views_overlap(&to, &from, &overlap));
  }
  REQUIRE(!overlap, "the source and the destination overlap without being identical; copy through "
                    "a devbuf_clone");
  if (!(flags & DEVBUF_NAN_TO_ZERO)) TRY(refuse_nans(&from, to.layout.type));
  bool watched;
  TRY(before_write(&to, &watched));
  return after_write(&to, watched, write_copy(&to, &from, flags & DEVBUF_SATURATE));
}

devbuf_status devbuf_copy(devbuf_view to, devbuf_view from) {
  return devbuf_copy_with(to, from, 0);
}

/* Narrows a view to one element, and gives a view of the same shape over the doubles at `value`. */
static devbuf_status pair_up(devbuf_view *view, const int64_t *at, const double *value,
                             devbuf_view *host) {
  const int rank = view->layout.rank;
  TRY(check_view(view));
  REQUIRE_POINTER(value);
  REQUIRE(at || !rank, "the argument `at` is NULL");
  for (int axis = 0; axis < rank; axis++)
    REQUIRE(at[axis] >= 0 && at[axis] < view->layout.extent[axis],
            "the coordinates %s lie outside the shape %s", TUPLE(rank, at),
            TUPLE(rank, view->layout.extent));
  for (int axis = 0; axis < rank; axis++) *view = devbuf_slice(*view, axis, at[axis], 1, 1);
  const devbuf_type type =
      devbuf_format_of(view->layout.type).parts == 2 ? DEVBUF_CF64 : DEVBUF_F64;
  *host = devbuf_wrap_host(value, devbuf_strided(type, rank, view->layout.extent, NULL));
  return DEVBUF_OK;
}

devbuf_status devbuf_get(devbuf_view view, const int64_t *at, double *value) {
  devbuf_view host;
  TRY(pair_up(&view, at, value, &host));
  return devbuf_copy(host, view);
}

devbuf_status devbuf_set(devbuf_view view, const int64_t *at, const double *value) {
  devbuf_view host;
  TRY(pair_up(&view, at, value, &host));
  const devbuf_layout *layout = &view.layout;
  REQUIRE(!layout->stored.limited || devbuf_in_band(layout->stored, layout->start[layout->rank - 2],
                                                    layout->start[layout->rank - 1]),
          "the element at %s is not stored", TUPLE(layout->rank, at));
  return devbuf_copy(view, host);
}
