#include "tiles.h"

typedef struct hashing {
  const space *space;
  tiling tiling;
  devbuf_digest shares[MAX_THREADS];
} hashing;

VECTORISED static devbuf_digest hash_tile(const lanes *indices, const lanes *codes, int n,
                                          int bits) {
  devbuf_digest sum = {{0, 0}};
  const int64_t *index = (const int64_t *)indices->wide;
  if (bits == 64)
    EACH_LANE(j, n) hash_code(&sum, index[j], codes->wide[j], 64);
  else if (bits > 8)
    EACH_LANE(j, n) hash_code(&sum, index[j], codes->wide[j], 32);
  else
    EACH_LANE(j, n) hash_code(&sum, index[j], codes->wide[j], 8);
  return sum;
}

static void hash_range(void *argument, int64_t begin, int64_t end, int share) {
  hashing *work = argument;
  const points *s = &work->space->points;
  devbuf_digest sum = {{0, 0}};
  lanes indices, codes;
  for (int64_t n = begin; n < end; n++) {
    if (work->space->planned) {
      const tile t = tile_at(&work->tiling, n);
      if (!t.count) continue;
      gather(&t, 0, s->bits[0], &codes, true);
      gather_indices(&t, &indices);
      sum = devbuf_digest_add(sum, hash_tile(&indices, &codes, t.count, s->bits[0]));
    } else {
      hash_point(&sum, s, n);
    }
  }
  work->shares[share] = sum;
}

void cpu_digest(const space *walk, devbuf_digest *digest) {
  hashing work = {.space = walk};
  if (walk->planned) work.tiling = tiling_of(&walk->plan, 1, 0);
  const int shares = walk->planned
                         ? in_parallel(work.tiling.count, TILE_GRAIN, hash_range, &work)
                         : in_parallel(walk->points.count, POINT_GRAIN, hash_range, &work);
  for (int share = 0; share < shares; share++)
    *digest = devbuf_digest_add(*digest, work.shares[share]);
}
