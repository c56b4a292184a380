#include "base/arithmetic.h"

#include <devbuf/chunk.h>

devbuf_chunks devbuf_chunks_of(devbuf_layout shape, int64_t max_elements) {
  const int64_t count = devbuf_count(shape);
  devbuf_chunks chunks = {.rank = count < 0 ? 0 : shape.rank};
  int64_t room = GREATER(max_elements, 1);
  for (int axis = chunks.rank; axis--;) {
    chunks.shard.whole[axis] = shape.extent[axis];
    chunks.step[axis] = count ? LESSER(shape.extent[axis], room) : shape.extent[axis];
    if (count) room /= chunks.step[axis];
  }
  return chunks;
}

bool devbuf_next_chunk(devbuf_chunks *chunks) {
  devbuf_shard *shard = &chunks->shard;
  if (chunks->started) {
    int axis = chunks->rank - 1;
    while (axis >= 0 && shard->origin[axis] + chunks->step[axis] >= shard->whole[axis]) axis--;
    if (axis < 0) return false;
    shard->origin[axis] += chunks->step[axis];
    while (++axis < chunks->rank) shard->origin[axis] = 0;
  }
  chunks->started = true;
  for (int axis = 0; axis < chunks->rank; axis++)
    chunks->extent[axis] = LESSER(chunks->step[axis], shard->whole[axis] - shard->origin[axis]);
  return true;
}

devbuf_view devbuf_chunk(devbuf_view view, const devbuf_chunks *chunks) {
  for (int axis = 0; axis < chunks->rank; axis++)
    if (chunks->extent[axis] != chunks->shard.whole[axis])
      view = devbuf_slice(view, axis, chunks->shard.origin[axis], chunks->extent[axis], 1);
  return view;
}
