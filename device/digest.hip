#include "walk.h"

DEVBUF_INLINE void merge_digest(devbuf_digest *sum, const devbuf_digest *more) {
  *sum = devbuf_digest_add(*sum, *more);
}

template <int WIDTH> struct Digest : operation<WIDTH, 1> {
  static constexpr bool INDEXED = true;
  static constexpr int CHUNKS = WIDTH >= 32 ? WIDTH / 16 : WIDTH / 8,
                       RESULT_BYTES = sizeof(devbuf_digest);
  devbuf_digest *results;

  Digest(const sites &s, devbuf_digest *to) : operation<WIDTH, 1>(s), results(to) {}
  DEVICE devbuf_digest start() const { return {{0, 0}}; }
  DEVICE void finish(const devbuf_digest &sum) const {
    merger<devbuf_digest, merge_digest>::store(sum, results);
  }

  template <class Lane, int LANES, int N>
  DEVICE void apply(devbuf_digest &sum, Lane (&codes)[1][LANES], run_indices<N> indices,
                    uint32_t valid) const {
    const uint64_t step = (uint64_t)unhoisted(indices.step) * HASH_STEP,
                   first = hash_ticket(indices.first);
    EACH_LANE(c, LANES / N) {
      const uint32_t lanes = valid >> c * N & ALL_LANES<N>;
      uint64_t ticket = first + (c * indices.gap - 1) * step;
      if (lanes == ALL_LANES<N>)
        EACH_LANE(j, N) hash_code(&sum, ticket += step, codes[0][c * N + j], WIDTH);
      else if (c == 0) /* the end of a row */
        EACH_LANE(j, N) {
          ticket += step;
          if (lanes >> j & 1) hash_code(&sum, ticket, codes[0][j], WIDTH);
        }
    }
  }
  template <class Lane, int N>
  DEVICE void apply(devbuf_digest &sum, Lane (&codes)[1][N], tile_indices indices,
                    uint32_t valid) const {
    EACH_LANE(j, N)
    if (valid >> j & 1) hash_code(&sum, hash_ticket(indices[j]), codes[0][j], WIDTH);
  }
  DEVICE void visit(devbuf_digest &sum, const sites *s, int64_t n) const { hash_site(&sum, s, n); }
};

devbuf_status gpu_digest(backend_context *context, const space *walk, devbuf_digest *digest) {
  devbuf_digest *results = (devbuf_digest *)gpu_of(context)->results;
  int blocks;
  TRY(walk->planned ? walk_plan<Digest>(context, *walk, walk->sites.bits[0] == 64,
                                        suits_runs(*walk), 1, &blocks, walk->sites, results)
                    : walk_sites(context, *walk, Digest<64>(walk->sites, results), &blocks));
  TRY(gpu_synchronize(context));
  for (int b = 0; b < blocks; b++) merge_digest(digest, &results[b]);
  return DEVBUF_OK;
}
