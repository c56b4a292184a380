/* The public operations that write views. */
#include "buffer.h"

#include "base/float_mode.h"

#include <devbuf/copy.h>

#include <stdlib.h>

static devbuf_status fill_view(const devbuf_view *view, const devbuf_shard *shard,
                               const devbuf_pattern *pattern, const devbuf_rng *rng) {
  devbuf_shard place;
  fill_job job;
  TRY(resolve_shard(&view->layout, shard, &place));
  TRY(prepare_fill(&job, &view->layout, &place, pattern, rng));
  history written = history_of_fill(pattern, rng);
  written.is_repeatable &= !shard;
  writing w;
  TRY(begin_write(&w, view, &written));
  return end_write(&w, run_fill(view, &job, &place, NULL, 0));
}

devbuf_status devbuf_fill_shard(devbuf_view view, const devbuf_shard *shard, devbuf_pattern pattern,
                                devbuf_rng *rng) {
  USE_DEFAULT_FLOAT_MODE();
  TRY(check_live_writable_view(&view));
  if (!rng || !is_random(&pattern)) return fill_view(&view, shard, &pattern, NULL);
  const devbuf_rng claimed = claim_fills(rng, 1);
  const devbuf_status status = fill_view(&view, shard, &pattern, &claimed);
  if (status) return_fills(rng, claimed, 1);
  return status;
}

devbuf_status devbuf_fill(devbuf_view view, devbuf_pattern pattern, devbuf_rng *rng) {
  return devbuf_fill_shard(view, NULL, pattern, rng);
}

devbuf_status devbuf_copy_with(devbuf_view to, devbuf_view from, unsigned flags) {
  USE_DEFAULT_FLOAT_MODE();
  TRY(check_live_writable_view(&to));
  TRY(check_live_view(&from));
  const bool contended = is_contended(&from);
  if (contended || (is_gpu(from.device) && host_can_see(&to))) TRY(wait_for_kernels(from.device));
  bool needed;
  TRY(prepare_copy(&to, &from, flags, &needed));
  if (!needed) return DEVBUF_OK;
  history written = history_of(&from);
  written.is_repeatable = false;
  writing w;
  TRY(begin_write(&w, &to, &written));
  TRY(end_write(&w, run_copy(&to, &from, flags)));
  return contended ? wait_for(from.device) : DEVBUF_OK;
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
  USE_DEFAULT_FLOAT_MODE();
  devbuf_view host;
  TRY(pair_up(&view, at, value, &host));
  const devbuf_layout *layout = &view.layout;
  REQUIRE(!layout->stored.limited || devbuf_in_band(layout->stored, layout->start[layout->rank - 2],
                                                    layout->start[layout->rank - 1]),
          "the element at %s is not stored", TUPLE(layout->rank, at));
  const devbuf_format f = devbuf_format_of(layout->type);
  for (int part = 0; part < f.parts; part++) TRY(check_representable(f, value[part]));
  return devbuf_copy(view, host);
}

static devbuf_status clone_fetched(devbuf_device *device, devbuf_view view,
                                   const devbuf_view *fetched, devbuf_options o, void *owner,
                                   devbuf_buffer **buffer) {
  devbuf_layout layout = view.layout;
  bool sliced = false;
  o.fill = devbuf_poison();
  o.pointer_table |= has_tables(&view);
  for (int axis = 0; axis < layout.rank; axis++) {
    int64_t *strides = (int64_t *)fetched->tables.strides[axis];
    for (int64_t i = 0; strides && i < layout.extent[0]; i++) strides[i] *= layout.stride[axis];
    if (strides) o.item_strides[axis] = strides, layout.start[axis] = 0;
    sliced |= layout.start[axis] != 0;
  }
  /* Strides that cannot be allocated, those of a sliding window say, give way to packed ones. */
  if (sliced || check_writable_view(&view)) layout = devbuf_packed_like(layout, layout.type);
  devbuf_buffer *b;
  TRY(alloc_buffer(device, layout, &o, owner, &b));
  const devbuf_status status = devbuf_copy(devbuf_view_of(b), view);
  if (status)
    devbuf_free(b);
  else
    *buffer = b;
  return status;
}

devbuf_status clone_buffer(devbuf_device *device, devbuf_view view, const devbuf_options *options,
                           void *owner, devbuf_buffer **buffer) {
  REQUIRE_POINTER(buffer);
  TRY(check_live_view(&view));
  devbuf_view fetched;
  void *tables;
  TRY(fetch_tables(&view, &fetched, &tables));
  const devbuf_status status = clone_fetched(
      device, view, &fetched, options ? *options : (devbuf_options){0}, owner, buffer);
  free(tables);
  return status;
}

devbuf_status devbuf_clone(devbuf_device *device, devbuf_view view, const devbuf_options *options,
                           devbuf_buffer **buffer) {
  return clone_buffer(device, view, options, NULL, buffer);
}
