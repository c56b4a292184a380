/* Chunks that lie in long runs in a file. */
#include "file.h"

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

const stage *begin_host_staging(staging *s, devbuf_layout box, int64_t max_elements) {
  const int64_t most = LESSER(max_elements, STAGE_BYTES * INT64_C(8) / devbuf_type_bits(box.type));
  *s = (staging){host_device(), devbuf_file_chunks(box, box, most)};
  return add_stage(s, DEVBUF_DEVICE_MEMORY, box);
}
