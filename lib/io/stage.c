/* Cutting a view into chunks that suit a file, and passing them through host memory. */
#include "file.h"

#include <stdlib.h>

enum { STAGE_BYTES = 16 << 20 };

/* Doubles the box along the fastest axis of `order` that it does not yet span, within the limit. */
static bool grow(int64_t *size, const int64_t *extent, const devbuf_layout *order, int64_t limit) {
  for (int axis = 0; axis < order->rank; axis++) limit /= size[axis];
  for (int n = 0; n < order->rank; n++) {
    const int axis = nth_axis(order, n);
    if (size[axis] >= extent[axis]) continue;
    if (limit < 2) return false;
    size[axis] = LESSER(size[axis] * 2, extent[axis]);
    return true;
  }
  return false;
}

devbuf_chunks devbuf_file_chunks(devbuf_layout a, devbuf_layout b, int64_t max_elements) {
  devbuf_chunks chunks = devbuf_chunks_of(a, max_elements);
  if (devbuf_count(a) <= 0 || b.rank != a.rank) return chunks;
  for (int axis = 0; axis < a.rank; axis++) chunks.step[axis] = 1;
  while (grow(chunks.step, a.extent, &a, max_elements))
    grow(chunks.step, a.extent, &b, max_elements);
  return chunks;
}

devbuf_status for_each_staged(devbuf_view view, const devbuf_layout *stored, int64_t max_elements,
                              staged_visitor *visit, void *state) {
  const devbuf_layout box = box_of(stored, view.layout.extent);
  const int64_t bits = devbuf_type_bits(box.type);
  const int64_t limit =
      LESSER(LESSER(max_elements, devbuf_count(box)), STAGE_BYTES * INT64_C(8) / bits);
  if (limit == 0) return DEVBUF_OK;
  void *memory = malloc((size_t)ceil_div((limit + STAGE_SLACK) * bits, 8));
  REQUIRE_MEMORY(memory);
  devbuf_status status = DEVBUF_OK;
  devbuf_chunks chunks = devbuf_file_chunks(box, box, limit);
  while (status == DEVBUF_OK && devbuf_next_chunk(&chunks)) {
    const devbuf_view chunk = devbuf_chunk(view, &chunks);
    status = devbuf_validate(chunk.layout);
    if (status == DEVBUF_OK)
      status = visit(state, chunks.shard.origin, chunk,
                     devbuf_wrap_host(memory, box_of(stored, chunks.extent)));
  }
  free(memory);
  return status;
}
