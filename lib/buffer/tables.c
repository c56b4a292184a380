/* The tables of a buffer with the pointer_table option: the pointers, then any strides, each with
 * an entry for every item, and a zero. A second copy of all that follows, to show a kernel's store.
 */
#include "buffer.h"

#include <stdlib.h>
#include <string.h>

static int64_t count_entries(const buffer_state *b) {
  int64_t tables = 1;
  for (int axis = 1; axis < DEVBUF_MAX_RANK; axis++)
    tables += b->options.item_strides[axis] != NULL;
  return tables * b->at.view.layout.extent[0] + 1;
}

int64_t table_bytes_for(const buffer_state *b) {
  return 2 * count_entries(b) * (int64_t)sizeof *b->host_tables;
}

devbuf_status upload_tables(buffer_state *b) {
  const int64_t entries = count_entries(b);
  memcpy(b->host_tables + entries, b->host_tables, (size_t)entries * sizeof *b->host_tables);
  any64 *const words = (any64 *)b->tables.base;
  b->table_zone = (zone){words, words + entries, .length = 64 * entries, .count = {1, 1}};
  const devbuf_view to = byte_view(b, b->tables.base, table_bytes_for(b)),
                    from = devbuf_wrap_host(b->host_tables, to.layout);
  return transfer(&to, &from, false);
}

devbuf_status make_tables(buffer_state *b) {
  devbuf_view *view = &b->at.view;
  const int64_t items = view->layout.extent[0];
  int64_t *host = b->host_tables = calloc(1, (size_t)table_bytes_for(b));
  if (!host)
    return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory for the tables of %" PRId64 " items", items);
  for (int64_t i = 0; i < items; i++) {
    void *pointer;
    TRY(find_blas_pointer(devbuf_item(view, i), &pointer));
    host[i] = (int64_t)(uintptr_t)pointer;
  }
  b->tables_on_host = view->tables;
  for (int64_t axis = 0, used = items; axis < DEVBUF_MAX_RANK; axis++) {
    if (!view->tables.strides[axis]) continue;
    for (int64_t i = 0; i < items; i++) host[used + i] = b->options.item_strides[axis][i];
    b->tables_on_host.strides[axis] = host + used;
    view->tables.strides[axis] = (int64_t *)b->tables.base + used;
    used += items;
  }
  return upload_tables(b);
}

devbuf_status shift_tables(buffer_state *b, int64_t bytes) {
  for (int64_t i = 0; i < b->at.view.layout.extent[0]; i++) b->host_tables[i] += bytes;
  return upload_tables(b);
}
