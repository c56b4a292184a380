#include "walkers/walk.h"

/* Unless FULL, the codes may be narrower than WIDTH. */
template <int WIDTH, bool FULL> struct Digest : operation<WIDTH, 1> {
  static constexpr bool INDEXED = true;
  static constexpr int PACKETS = WIDTH > 8 ? 4 : FULL ? 2 : 1;
  devbuf_digest *parts;

  Digest(const points &s, devbuf_digest *to) : operation<WIDTH, 1>(s), parts(to) {}
  DEVICE int bits(int) const { return FULL ? WIDTH : this->view_bits[0]; }
  DEVICE devbuf_digest start() const { return {{0, 0}}; }
  DEVICE void finish(const devbuf_digest &sum) const {
    merger<devbuf_digest, merge_hash>::store(sum, parts);
  }

  /* Lanes that are not valid hold zeros, which add nothing. */
  template <class Lane, int N>
  static DEVICE void hash_packet(devbuf_digest &sum, const Lane *codes, int64_t first,
                                 int64_t step) {
    if constexpr (WIDTH > 8) {
      uint64_t ticket = hash_ticket(first);
      EACH_LANE(j, N) {
        if (WIDTH == 64) hash_wide(&sum, ticket, codes[j]);
        if (WIDTH < 64) hash_word(&sum, ticket, (uint32_t)codes[j]);
        ticket += step * HASH_STEP;
      }
    } else if (step == 1) { /* four at a time */
      uint32_t words[N / 4 + 2] = {};
      EACH_LANE(j, N) words[1 + j / 4] |= codes[j] << 8 * (j % 4);
      const int shift = 8 * (first & 3);
      EACH_LANE(k, N / 4 + 1) {
        if (k < N / 4 || shift)
          hash_word(&sum, hash_ticket(first >> 2) + k * HASH_STEP,
                    __funnelshift_l(words[k], words[k + 1], shift));
      }
    } else { /* every fourth has the same place in its word */
      EACH_LANE(k, 4) {
        const int64_t index = first + k * step;
        uint64_t ticket = hash_ticket(index >> 2);
        EACH_LANE(j, N / 4) {
          hash_word(&sum, ticket, codes[4 * j + k] << 8 * (index & 3));
          ticket += step * HASH_STEP;
        }
      }
    }
  }

  template <class Lane, int LANES, int N>
  DEVICE void apply(devbuf_digest &sum, Lane (&codes)[1][LANES], run_indices<N> indices,
                    uint32_t valid) const {
    EACH_LANE(c, LANES / N)
      if (!c || valid >> c * N & 1)
        hash_packet<Lane, N>(sum, codes[0] + c * N, indices[c * N], unhoisted(indices.step));
  }
  template <class Lane, int N>
  DEVICE void apply(devbuf_digest &sum, Lane (&codes)[1][N], tile_indices indices, uint32_t) const {
    if (WIDTH < 64 && bits(0) <= 8)
      EACH_LANE(j, N) hash_code(&sum, indices[j], codes[0][j], 8);
    else
      EACH_LANE(j, N) hash_code(&sum, indices[j], codes[0][j], WIDTH);
  }
  DEVICE void visit(devbuf_digest &sum, const points *s, int64_t n) const {
    hash_point(&sum, s, n);
  }
};

static devbuf_status launch_digest(queue *q, const space &walk, devbuf_digest *to, int *blocks) {
  const points &s = walk.points;
  const bool wide = s.bits[0] == 64;
  if (!has_walker(walk)) return walk_points(q, walk, Digest<64, false>(s, to), blocks);
  if (!suits_runs(walk))
    return wide ? walk_tiles(q, walk, Digest<64, true>(s, to), 1, blocks)
                : walk_tiles(q, walk, Digest<32, false>(s, to), 1, blocks);
  if (s.bits[0] < 8) return walk_runs(q, walk, Digest<8, false>(s, to), blocks);
  return with_lane_width(walk, wide, [&](auto width) {
    return walk_runs(q, walk, Digest<width, true>(s, to), blocks);
  });
}

devbuf_status gpu_digest(queue *q, const space *walk, devbuf_digest *digest) {
  devbuf_digest *parts;
  int blocks = 0;
  TRY(find_room(q, MAX_PARTS, &parts));
  TRY(launch_digest(q, *walk, parts, &blocks));
  merge_at_wait(q, parts, blocks, [=](const devbuf_digest &part) { merge_hash(digest, &part); });
  return DEVBUF_OK;
}
