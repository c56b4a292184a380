/* Raw copies to and from buffers. Bytes that land in padding are dropped, so a range with padding
 * in it must plainly be an image of the storage, and not dense data that is about to be lost. */
#include "buffer.h"

#include <devbuf/copy.h>

/* Some bytes of a buffer, counted from its lowest address. */
typedef struct range {
  buffer_state *of;
  int64_t offset, bytes;
} range;

static devbuf_status find_range(const devbuf_buffer *buffer, int64_t offset, int64_t bytes,
                                range *r) {
  *r = (range){NULL, offset, bytes};
  TRY(find_buffer(buffer, &r->of));
  REQUIRE(offset >= 0 && bytes >= 0 && bytes <= r->of->at.bytes - offset,
          "%" PRId64 " bytes at offset %" PRId64 " do not fit in a buffer of %" PRId64 " bytes",
          bytes, offset, r->of->at.bytes);
  return DEVBUF_OK;
}

static devbuf_view view_of_range(range r) {
  devbuf_view view = byte_view(r.of, r.of->at.low + r.offset, r.bytes);
  view.lease = r.of->at.view.lease;
  return view;
}

/* Leaves out the `spare` last bits of the range. */
static devbuf_status margins_in(range r, int spare, zone_list *margins) {
  const int64_t first = (r.of->at.low - r.of->memory.base + r.offset) * 8;
  return list_margins_between(r.of, first, first + r.bytes * 8 - spare, margins);
}

/* The spare bits of a last byte of narrow elements do not count. */
static devbuf_status holds_padding(range r, bool *holds) {
  zone_list margins = {0};
  TRY(margins_in(r, 7, &margins));
  *holds = margins.count > 0;
  clear_zones(&margins);
  return DEVBUF_OK;
}

/* Whether the range is the layout's storage, or one item, plane or row of it, with or without the
 * padding after that. A row that has the size of all the dense data around it is no such thing. */
static bool is_image_of_slice(const devbuf_layout *layout, int64_t offset, int64_t bytes) {
  const storage s = storage_of(layout);
  const int64_t bits = devbuf_type_bits(layout->type);
  int64_t span = s.span, dense = 1, position = offset * 8;
  if (!offset && bytes >= ceil_div(span * bits, 8)) return true;
  for (int k = 0; k < s.rank; k++) dense *= s.axis[k].extent;
  for (int k = s.rank - 1; k > 0; k--) {
    const storage_axis *axis = &s.axis[k];
    if (!position && bytes == ceil_div(dense * bits, 8)) return false;
    span -= (axis->extent - 1) * axis->stride;
    dense /= axis->extent;
    position %= axis->stride * bits;
    const bool whole = bytes == ceil_div(span * bits, 8) || bytes * 8 == axis->stride * bits ||
                       (k == s.rank - 1 && bytes == ceil_div((span + layout->tail) * bits, 8));
    if (!position && whole && span > 1) return true;
  }
  return false;
}

static bool is_image(range r) {
  const devbuf_view view = view_for_host(r.of);
  if (r.bytes == r.of->at.bytes) return true;
  if (!has_tables(&view)) return is_image_of_slice(&view.layout, r.offset, r.bytes);
  const int64_t pitch = view.layout.stride[0] * devbuf_type_bits(view.layout.type) / 8;
  const devbuf_view item = devbuf_item(&view, r.offset / pitch);
  return r.bytes <= devbuf_capacity_bytes(item.layout) &&
         is_image_of_slice(&item.layout, r.offset % pitch, r.bytes);
}

static devbuf_status refuse(range r, const char *instead) {
  const devbuf_layout *layout = &r.of->at.view.layout;
  return FAIL(
      DEVBUF_INVALID,
      "%" PRId64 " bytes at offset %" PRId64 " run through the padding of %s %s with strides "
      "%s, and are neither one row nor one item of it nor all its %" PRId64 " bytes; %s",
      r.bytes, r.offset, devbuf_type_name(layout->type), TUPLE(layout->rank, layout->extent),
      TUPLE(layout->rank, layout->stride), r.of->at.bytes, instead);
}

/* The bytes run over some margins, so those are checked before and painted again after. */
static devbuf_status write_over(const zone_list *margins, range to, const devbuf_view *from) {
  buffer_state *b = to.of;
  devbuf_view target = view_of_range(to), source = *from;
  bool needed;
  if (is_gpu(from->device)) TRY(wait_for_kernels(from->device));
  TRY(prepare_copy(&target, &source, 0, &needed));
  if (!needed) return DEVBUF_OK;
  history written = history_of(from);
  written.is_repeatable = false;
  const devbuf_layout *layout = &b->at.view.layout;
  const bool whole = (b->at.bytes - to.bytes) * 8 <= layout->tail * devbuf_type_bits(layout->type);
  written.is_written &= whole || history_of(&target).is_written;
  writing w;
  TRY(begin_write(&w, &target, &written));
  lock_ledger(b->ledger);
  devbuf_status status = inspect_if_changed(b, margins);
  if (!status) status = run_copy(&target, &source, 0);
  if (!status) status = paint_zones(runner_of(b), margins->zones, margins->count);
  return end_write(&w, unlock_ledger(b->ledger, status));
}

/* `mirrors`: the source has the same layout, at the same offset. */
static devbuf_status write_bytes(range to, devbuf_view *from, bool mirrors) {
  TRY(check_live_view(from));
  devbuf_view target = view_of_range(to);
  TRY(check_live_view(&target));
  bool padded;
  TRY(holds_padding(to, &padded));
  if (padded && !mirrors && !is_image(to))
    return refuse(to, "for dense data, use devbuf_copy from devbuf_wrap_host");
  zone_list margins = {0};
  TRY(margins_in(to, 0, &margins));
  const devbuf_status status =
      margins.count ? write_over(&margins, to, from) : devbuf_copy(target, *from);
  clear_zones(&margins);
  return status;
}

devbuf_status devbuf_upload(devbuf_buffer *to, int64_t offset, const void *from, int64_t bytes) {
  range target;
  TRY(find_range(to, offset, bytes, &target));
  devbuf_view source = devbuf_wrap_host(from, devbuf_flat(DEVBUF_U8, bytes));
  return write_bytes(target, &source, false);
}

/* Reading padding is harmless, unless the size shows that dense data is expected. */
static devbuf_status check_source(range r) {
  const devbuf_layout *layout = &r.of->at.view.layout;
  if (r.offset || r.bytes != ceil_div(layout_count(layout) * devbuf_type_bits(layout->type), 8))
    return DEVBUF_OK;
  bool padded;
  TRY(holds_padding(r, &padded));
  return padded && !is_image(r) ? refuse(r, "for dense data, use devbuf_copy") : DEVBUF_OK;
}

devbuf_status devbuf_download(void *to, const devbuf_buffer *from, int64_t offset, int64_t bytes) {
  range source;
  TRY(find_range(from, offset, bytes, &source));
  TRY(check_source(source));
  return devbuf_copy(devbuf_wrap_host(to, devbuf_flat(DEVBUF_U8, bytes)), view_of_range(source));
}

static bool same_storage(const buffer_state *a, const buffer_state *b) {
  devbuf_view moved = b->at.view;
  moved.data = a->at.low + ((char *)moved.data - b->at.low);
  return same_shape(&a->at.view.layout, &moved.layout) && same_places(&a->at.view, &moved);
}

devbuf_status devbuf_copy_bytes(devbuf_buffer *to, int64_t to_offset, const devbuf_buffer *from,
                                int64_t from_offset, int64_t bytes) {
  range target, source;
  TRY(find_range(from, from_offset, bytes, &source));
  TRY(find_range(to, to_offset, bytes, &target));
  const bool mirrors = to_offset == from_offset && same_storage(target.of, source.of);
  if (!mirrors) TRY(check_source(source));
  devbuf_view view = view_of_range(source);
  return write_bytes(target, &view, mirrors);
}
