/* Questions about views whose tables may be on a GPU. */
#include "ops.h"

#include <stdlib.h>

devbuf_status fetch_tables(const devbuf_view *view, devbuf_view *fetched, void **owned) {
  const int64_t items = view->layout.extent[0];
  *fetched = *view;
  *owned = NULL;
  if (!has_tables(view)) return DEVBUF_OK;
  int tables = 1;
  for (int axis = 1; axis < view->layout.rank; axis++) tables += view->tables.strides[axis] != NULL;
  int64_t *next = *owned = calloc((size_t)(tables * items + 1), sizeof *next);
  if (!next)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for the tables of %" PRId64 " items", items);

  for (int axis = 0; axis < view->layout.rank; axis++) {
    const void *table = axis ? view->tables.strides[axis] : (const void *)view->tables.pointers;
    if (!table) continue;
    const devbuf_type type = axis && view->tables.stride_bytes == 4 ? DEVBUF_S32 : DEVBUF_S64;
    const devbuf_view to = devbuf_wrap_host(next, devbuf_flat(DEVBUF_S64, items)),
                      from = devbuf_wrap(view->device, view->memory, (void *)table,
                                         devbuf_vector(type, items, view->tables.step));
    devbuf_status status = check_view(&from);
    if (!status) status = transfer(&to, &from, false);
    if (status) {
      free(*owned);
      *owned = NULL;
      return status;
    }
    if (axis)
      fetched->tables.strides[axis] = next;
    else
      fetched->tables.pointers = (void *const *)next;
    next += items;
  }
  fetched->tables.stride_bytes = sizeof *next;
  fetched->tables.step = 1;
  return DEVBUF_OK;
}

static devbuf_status ask_fetched(const devbuf_view *a, const devbuf_view *b, bool *answer,
                                 devbuf_status (*question)(const devbuf_view *, const devbuf_view *,
                                                           bool *)) {
  *answer = false;
  if (!layout_count(&a->layout) || !layout_count(&b->layout)) return DEVBUF_OK;
  if (!has_tables(a) && !has_tables(b)) return question(a, b, answer);
  devbuf_view x, y;
  void *tables[2] = {NULL, NULL};
  devbuf_status status = fetch_tables(a, &x, &tables[0]);
  if (!status) status = fetch_tables(b, &y, &tables[1]);
  if (!status) status = question(&x, &y, answer);
  free(tables[0]);
  free(tables[1]);
  return status;
}

devbuf_status views_overlap(const devbuf_view *a, const devbuf_view *b, bool *overlap) {
  *overlap = false;
  if (host_can_see(a) != host_can_see(b)) return DEVBUF_OK;
  return ask_fetched(a, b, overlap, host_views_overlap);
}

static devbuf_status items_coincide(const devbuf_view *a, const devbuf_view *b, bool *same) {
  *same = true;
  for (int64_t i = 0; *same && i < a->layout.extent[0]; i++) {
    const devbuf_view x = devbuf_item(a, i), y = devbuf_item(b, i);
    *same = same_places(&x, &y);
  }
  return DEVBUF_OK;
}

devbuf_status views_coincide(const devbuf_view *a, const devbuf_view *b, bool *same) {
  *same = layout_count(&a->layout) && same_places(a, b);
  const bool may = has_tables(a) || has_tables(b);
  if (*same || !may || (a->lease && b->lease && a->lease != b->lease)) return DEVBUF_OK;
  return ask_fetched(a, b, same, items_coincide);
}
