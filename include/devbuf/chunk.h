/* Cuts a shape into pieces of bounded size, for streaming. They come in C order, each is contiguous
 * in that order, and each keeps the rank. An empty shape has one empty chunk.
 *
 *   devbuf_chunks chunks = devbuf_chunks_of(view.layout, 1 << 20);
 *   while (devbuf_next_chunk(&chunks)) use(devbuf_chunk(view, &chunks), &chunks.shard);
 */
#ifndef DEVBUF_CHUNK_H
#define DEVBUF_CHUNK_H

#include <devbuf/view.h>

DEVBUF_BEGIN

typedef struct devbuf_chunks {
  devbuf_shard shard;              /* where the current chunk lies */
  int64_t extent[DEVBUF_MAX_RANK]; /* its shape */
  int64_t step[DEVBUF_MAX_RANK];   /* the shape of the largest; may be set before the first */
  int rank;
  bool started;
} devbuf_chunks;

/* No chunk has more than `max_elements` elements, which is taken as at least 1. */
DEVBUF_API devbuf_chunks devbuf_chunks_of(devbuf_layout shape, int64_t max_elements);
DEVBUF_API bool devbuf_next_chunk(devbuf_chunks *chunks);

/* The current chunk of any view of that shape. */
DEVBUF_API devbuf_view devbuf_chunk(devbuf_view view, const devbuf_chunks *chunks);

DEVBUF_END
#endif
