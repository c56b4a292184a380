/* What a copy refuses, and why. */
#include "ops.h"

#include <devbuf/copy.h>

#include <string.h>

/* An axis of stride 0 holds one item, so all that go into it must be the same. */
static devbuf_status drop_repeats(devbuf_view *to, devbuf_view *from) {
  for (int axis = 0; axis < to->layout.rank; axis++) {
    if (!repeats(to, axis)) continue;
    const devbuf_view first = devbuf_slice(*from, axis, 0, 1, 1);
    if (!repeats(from, axis)) {
      devbuf_digest all, alike;
      const devbuf_view repeated = devbuf_broadcast(first, from->layout.rank, from->layout.extent);
      TRY(digest_view(from, NULL, &all));
      TRY(digest_view(&repeated, NULL, &alike));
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
  TRY(begin_operation(runner_for(from, 1), from, 1));
  TRY(compare_views(*from, *from, NULL, &(devbuf_tolerance){.trust = DEVBUF_TRUST_MEANT}, &report));
  REQUIRE(!report.mismatches,
          "%s has no NaN, and the source has %" PRId64 " (%" PRId64
          " never written), the first at %s; DEVBUF_NAN_TO_ZERO stores 0 for them",
          devbuf_type_name(target), report.mismatches, report.never_written,
          TUPLE(report.rank, report.first[0].at));
  return DEVBUF_OK;
}

devbuf_status run_copy(const devbuf_view *to, const devbuf_view *from, unsigned flags) {
  const bool saturate = flags & DEVBUF_SATURATE;
  if (devbuf_format_of(to->layout.type).parts == devbuf_format_of(from->layout.type).parts)
    return transfer(to, from, saturate);
  const devbuf_view real = devbuf_real(*to), imaginary = devbuf_imaginary(*to);
  fill_job zeros = {
      .recipe.sampler = {.base = DEVBUF_BASE_BITS, .format = devbuf_format_of(real.layout.type)}};
  zeros.recipe.sampler.wide = zeros.recipe.sampler.format.bits == 64;
  TRY(transfer(&real, from, saturate));
  return run_fill(&imaginary, &zeros, NULL, NULL, 0);
}

static devbuf_status broadcast_source(const devbuf_layout *to, devbuf_view *from) {
  if (same_shape(to, &from->layout)) return DEVBUF_OK;
  const devbuf_view repeated = devbuf_broadcast(*from, to->rank, to->extent);
  REQUIRE(!check_view(&repeated), "the shape %s cannot be copied into the shape %s: %s",
          TUPLE(from->layout.rank, from->layout.extent), TUPLE(to->rank, to->extent),
          devbuf_error());
  *from = repeated;
  return DEVBUF_OK;
}

devbuf_status prepare_copy(devbuf_view *to, devbuf_view *from, unsigned flags, bool *needed) {
  const devbuf_type target = to->layout.type, source = from->layout.type;
  *needed = false;
  REQUIRE(!(flags & ~(unsigned)(DEVBUF_SATURATE | DEVBUF_NAN_TO_ZERO)),
          "0x%X is not a set of devbuf_copy_flags", flags);
  REQUIRE(
      devbuf_format_of(source).parts <= devbuf_format_of(target).parts,
      "a copy from complex %s to real %s would lose the imaginary parts; copy devbuf_real() of it",
      devbuf_type_name(source), devbuf_type_name(target));
  TRY(broadcast_source(&to->layout, from));
  if (!layout_count(&to->layout)) return DEVBUF_OK;
  TRY(drop_repeats(to, from));

  bool overlap = false;
  if (!same_places(to, from))
    TRY(views_overlap(to, from, &overlap));
  else if (target == source && !(flags & DEVBUF_SATURATE))
    return DEVBUF_OK;
  REQUIRE(!overlap, "the source and the destination overlap without being identical; copy through "
                    "a devbuf_clone");
  if (!(flags & DEVBUF_NAN_TO_ZERO)) TRY(refuse_nans(from, target));
  *needed = true;
  return DEVBUF_OK;
}
