/* A 128-bit hash of a view's type, shape and element bits, the same for every layout and device.
 * It finds accidents, not attacks. */
#ifndef DEVBUF_DIGEST_H
#define DEVBUF_DIGEST_H

#include <devbuf/view.h>

DEVBUF_BEGIN

/* Printed as word[0] then word[1], each in 16 hexadecimal digits. */
typedef struct devbuf_digest {
  uint64_t word[2];
} devbuf_digest;

DEVBUF_API devbuf_status devbuf_digest_of(devbuf_view view, devbuf_digest *digest);

/* The digests of shards that cover a tensor once add up to the tensor's. An empty tensor is one
 * shard. */
DEVBUF_API devbuf_status devbuf_digest_shard(devbuf_view view, const devbuf_shard *shard,
                                             devbuf_digest *digest);

/* Word by word and modulo 2^64, so MPI_SUM over two MPI_UINT64_T does the same. */
DEVBUF_INLINE devbuf_digest devbuf_digest_add(devbuf_digest a, devbuf_digest b) {
  const devbuf_digest sum = {{a.word[0] + b.word[0], a.word[1] + b.word[1]}};
  return sum;
}

DEVBUF_END
#endif
