#include "walkers/walk.h"

/* Rows that are short and lie back to back in memory are walked as one, and a lane's index is found
 * from its place in that. So it goes for complex columns too, whose "rows" are the two parts. */
struct folding {
  uint32_t length, reciprocal; /* of a short row, or 0; the second is times 2^32 */
  uint32_t row_ends;           /* every `length`-th bit, from bit 0 */
  /* What a step within a row, and from row to row, adds to a ticket; for bytes, to the index. */
  uint64_t along, across;
};

/* Lets a packet start before its row. */
enum { ROWS_BEFORE = 8 };

static bool suits_folding(const space &walk) {
  enum { LEAST_ROW = 32, SHORT_EVEN_ROW = 64, SHORT_RAGGED_ROW = 255 };
  const plan &p = walk.plan;
  if (!walk.planned || p.band.limited || p.rank - p.tabled < 2 || p.of[0].stride[0] != 1 ||
      has_gaps(p, 1))
    return false;
  const int bits = GREATER(walk.points.bits[0], 8);
  const int64_t length = p.extent[0], rows = p.extent[1];
  const bool even = length % (128 / bits) == 0;
  if (length > (even ? SHORT_EVEN_ROW : SHORT_RAGGED_ROW) || length * rows < LEAST_ROW)
    return false;
  /* Bytes share their tickets, so no packet of those may reach from one row into the next. */
  if (bits == 8 && !(even && starts_are_aligned<16>(walk, 0, 1))) return false;
  return (rows + 2 * ROWS_BEFORE) * length * length >> 32 == 0; /* the reciprocal is exact */
}

/* Makes one axis of the plan's first two. */
static folding fold_rows(plan &p, int bits) {
  const int64_t length = p.extent[0];
  const uint64_t unit = bits > 8 ? HASH_STEP : 1;
  folding f = {(uint32_t)length, (uint32_t)((INT64_C(1) << 32) / length + 1), 0,
               p.of[INDEX].stride[0] * unit, p.of[INDEX].stride[1] * unit};
  for (int64_t bit = 0; bit < 32; bit += length) f.row_ends |= 1U << bit;
  p.extent[0] *= p.extent[1];
  p.of[INDEX].stride[0] = 0;
  p.rank--;
  for (int axis = 1; axis < p.rank; axis++) {
    p.extent[axis] = p.extent[axis + 1];
    for (operand &o : p.of) o.stride[axis] = o.stride[axis + 1];
  }
  return f;
}

/* Unless FULL, the codes may be narrower than WIDTH. */
template <int WIDTH, bool FULL> struct Digest : operation<WIDTH, 1> {
  static constexpr bool INDEXED = true;
  static constexpr int PACKETS = WIDTH > 8 ? 4 : FULL ? 2 : 1;
  devbuf_digest *parts;
  folding folded;

  Digest(const points &s, devbuf_digest *to, folding f = {})
      : operation<WIDTH, 1>(s), parts(to), folded(f) {}
  DEVICE int bits(int) const { return FULL ? WIDTH : this->view_bits[0]; }
  DEVICE devbuf_digest start() const { return {{0, 0}}; }
  DEVICE void finish(const devbuf_digest &sum) const {
    merger<devbuf_digest, merge_hash>::store(sum, parts);
  }

  /* Lanes that are not valid hold zeros, which add nothing. */
  template <class Lane, int N>
  static DEVICE void hash_packet(devbuf_digest &sum, const Lane *codes, int64_t first,
                                 int64_t step) {
    const uint64_t hop = unhoisted(step * HASH_STEP); /* or each ticket takes a multiplication */
    if constexpr (WIDTH > 8) {
      uint64_t ticket = hash_ticket(first);
      EACH_LANE(j, N) {
        if (WIDTH == 64) hash_wide(&sum, ticket, codes[j]);
        if (WIDTH < 64) hash_word(&sum, ticket, (uint32_t)codes[j]);
        ticket += hop;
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
          ticket += hop;
        }
      }
    }
  }

  /* `origin` is the ticket or the index of the folded row's start. */
  template <class Lane, int N>
  DEVICE void hash_folded(devbuf_digest &sum, const Lane *codes, uint64_t origin,
                          uint32_t lane) const {
    const folding &f = folded;
    const uint32_t place = lane + ROWS_BEFORE * f.length,
                   row = (uint32_t)(wide_product(place, f.reciprocal) >> 32),
                   within = place - row * f.length;
    uint64_t ticket = origin + row * f.across + within * f.along - ROWS_BEFORE * f.across;
    if constexpr (WIDTH == 8) {
      hash_packet<Lane, N>(sum, codes, (int64_t)ticket, (int64_t)f.along);
    } else {
      const uint32_t ends = f.row_ends << LESSER(f.length - 1 - within, (uint32_t)N);
      const uint64_t to_next_row = f.across - (f.length - 1) * f.along;
      EACH_LANE(j, N) {
        if (WIDTH == 64) hash_wide(&sum, ticket, codes[j]);
        if (WIDTH < 64) hash_word(&sum, ticket, (uint32_t)codes[j]);
        ticket += ends >> j & 1 ? to_next_row : f.along;
      }
    }
  }

  template <class Lane, int LANES, int N>
  DEVICE void apply(devbuf_digest &sum, Lane (&codes)[1][LANES], run_indices<N> indices,
                    uint32_t valid) const {
    if (folded.length) {
      const uint64_t origin = WIDTH > 8 ? hash_ticket(indices.first) : indices.first;
      EACH_LANE(c, LANES / N)
        if (!c || valid >> c * N & 1)
          hash_folded<Lane, N>(sum, codes[0] + c * N, origin,
                               (uint32_t)indices.lane + c * indices.gap);
      return;
    }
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

static devbuf_status launch_digest(queue *q, space walk, devbuf_digest *to, int *blocks) {
  const points &s = walk.points;
  const bool wide = s.bits[0] == 64;
  const folding folded = suits_folding(walk) ? fold_rows(walk.plan, s.bits[0]) : folding{};
  if (!has_walker(walk)) return walk_points(q, walk, Digest<64, false>(s, to), blocks);
  if (!suits_runs(walk))
    return wide ? walk_tiles(q, walk, Digest<64, true>(s, to), 1, blocks)
                : walk_tiles(q, walk, Digest<32, false>(s, to), 1, blocks);
  if (s.bits[0] < 8) return walk_runs(q, walk, Digest<8, false>(s, to, folded), blocks);
  return with_lane_width(walk, wide, [&](auto width) {
    return walk_runs(q, walk, Digest<width, true>(s, to, folded), blocks);
  });
}

devbuf_status gpu_digest(queue *q, const space *walk, devbuf_digest *digest) {
  devbuf_digest *parts;
  int blocks = 0;
  TRY(find_mailbox(q, MAX_PARTS, &parts));
  TRY(launch_digest(q, *walk, parts, &blocks));
  merge_at_wait(q, parts, blocks, [=](const devbuf_digest &part) { merge_hash(digest, &part); });
  return DEVBUF_OK;
}
