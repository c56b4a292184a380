#include "walkers.h"

typedef struct hashing {
  const struct points *points;
  struct {
    PER_THREAD devbuf_digest sum;
  } of[MAX_THREADS];
} hashing;

VECTORISED static devbuf_digest hash_lanes(const lanes *indices, const lanes *codes, int n,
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

static bool hash_tile(void *argument, const tile *t, int thread) {
  hashing *work = argument;
  const int bits = work->points->bits[0];
  lanes indices, codes;
  gather(t, 0, bits, &codes, true);
  gather_indices(t, &indices);
  const devbuf_digest more = hash_lanes(&indices, &codes, t->count, bits);
  merge_hash(&work->of[thread].sum, &more);
  return true;
}

static bool hash_nth_point(void *argument, int64_t n, int thread) {
  hashing *work = argument;
  hash_point(&work->of[thread].sum, work->points, n);
  return true;
}

void cpu_digest(const space *walk, devbuf_digest *digest) {
  hashing work = {&walk->points};
  const int threads = walk_space(walk, &(space_operation){hash_tile, hash_nth_point}, &work);
  for (int thread = 0; thread < threads; thread++) merge_hash(digest, &work.of[thread].sum);
}
