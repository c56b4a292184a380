#include "walkers/skewed.h"
#include "walkers/walk.h"

#include <numeric>

/* Rows that are short and lie back to back in memory are walked as one, and a lane's index is found
 * from its place in that. So it goes for complex columns too, whose "rows" are the two parts. */
struct folding {
  uint32_t length, reciprocal; /* of a short row, or 0; the second is times 2^32 */
  uint32_t row_ends;           /* every `length`-th bit, from bit 0 */
  /* What a step within a row, and from row to row, adds to a ticket; for bytes, to the index. */
  uint64_t along, across;
  uint64_t to_next_row; /* from the last lane of a row */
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
  f.to_next_row = f.across - (length - 1) * f.along;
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
  static constexpr bool INDEXED = true, PERIODIC = true;
  static constexpr int PACKETS = WIDTH > 8 ? 4 : FULL ? 2 : 1;
  devbuf_digest *parts;
  folding folded;
  uint64_t hop; /* what a step along a row adds to a ticket; a kernel would multiply each time */

  Digest(const space &walk, devbuf_digest *to, folding f = {})
      : operation<WIDTH, 1>(walk.points), parts(to), folded(f),
        hop(f.length ? f.along * (WIDTH > 8 ? 1 : HASH_STEP)
                     : walk.plan.of[INDEX].stride[0] * HASH_STEP) {}
  DEVICE int bits(int) const { return FULL ? WIDTH : this->view_bits[0]; }
  DEVICE devbuf_digest start() const { return {{0, 0}}; }
  DEVICE void finish(const devbuf_digest &sum) const {
    merger<devbuf_digest, merge_hash>::store(sum, parts);
  }

  /* Lanes that are not valid hold zeros, which add nothing. */
  template <int N, class Lane>
  static DEVICE void hash_words(devbuf_digest &sum, const Lane *words, uint64_t ticket,
                                uint64_t step) {
    EACH_LANE(j, N) {
      if (WIDTH == 64) hash_wide(&sum, ticket, words[j]);
      if (WIDTH < 64) hash_word(&sum, ticket, (uint32_t)words[j]);
      ticket += step;
    }
  }

  template <int N>
  DEVICE void hash_bytes(devbuf_digest &sum, const uint32_t *codes, int64_t first,
                         int64_t step) const {
    if (step == 1) { /* four at a time */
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
        uint32_t words[N / 4];
        EACH_LANE(j, N / 4) words[j] = codes[4 * j + k] << 8 * (index & 3);
        hash_words<N / 4>(sum, words, hash_ticket(index >> 2), hop);
      }
    }
  }

  /* A team spans whole short rows, so all of a thread's packets lie alike in theirs. */
  int team_unit() const {
    return folded.length ? folded.length / std::gcd((int)folded.length, (int)Digest::LANES) : 1;
  }

  /* `origin` is the ticket or the index of the folded row's start. */
  template <class Lane, int LANES, int N>
  DEVICE void hash_folded(devbuf_digest &sum, const Lane (&codes)[LANES], uint64_t origin,
                          run_indices<N> indices) const {
    constexpr int PACKETS = LANES / N;
    const folding &f = folded;
    const uint32_t place = (uint32_t)indices.lane + ROWS_BEFORE * f.length,
                   row = __umulhi(place, f.reciprocal), within = place - row * f.length;
    const uint64_t gap = __umulhi(indices.gap, f.reciprocal) * f.across;
    uint64_t ticket = origin + row * f.across + within * f.along - ROWS_BEFORE * f.across;
    if constexpr (WIDTH == 8) {
      EACH_LANE(c, PACKETS)
        hash_bytes<N>(sum, codes + c * N, (int64_t)(ticket + c * gap), (int64_t)f.along);
    } else {
      const uint32_t ends = f.row_ends << LESSER(f.length - 1 - within, (uint32_t)N);
      EACH_LANE(j, N) {
        Lane column[PACKETS];
        EACH_LANE(c, PACKETS) column[c] = codes[c * N + j];
        hash_words<PACKETS>(sum, column, ticket, gap);
        ticket += ends >> j & 1 ? f.to_next_row : f.along;
      }
    }
  }

  template <class Lane, int LANES, int N>
  DEVICE void apply(devbuf_digest &sum, Lane (&codes)[1][LANES], run_indices<N> indices,
                    uint32_t valid) const {
    const uint64_t origin = WIDTH > 8 ? hash_ticket(indices.first) : indices.first;
    if (folded.length) return hash_folded(sum, codes[0], origin, indices);
    EACH_LANE(c, LANES / N) {
      if (c && !(valid >> c * N & 1)) break;
      if constexpr (WIDTH > 8)
        hash_words<N>(sum, codes[0] + c * N, origin + c * (indices.gap * hop), hop);
      else
        hash_bytes<N>(sum, codes[0] + c * N, indices[c * N], unhoisted(indices.step));
    }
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

/* Codes of a byte or less whose indices run across the order of memory. A thread takes packets of
 * four neighbouring columns, whose lanes make whole words. The plan's index counts words. */
struct ColumnDigest : Digest<8, false> {
  static constexpr bool MOVES = true, PERIODIC = false;
  int64_t column_step; /* in bits */

  ColumnDigest(const space &walk, devbuf_digest *to, int across)
      : Digest(walk, to), column_step(walk.plan.of[0].stride[across] / 4 * walk.points.bits[0]) {}
  DEVICE void move(devbuf_digest &sum, uint64_t address, int64_t step, run_indices<LANES> indices,
                   bool whole, uint32_t valid) const {
    if (!whole) {
      for (; valid; valid &= valid - 1) {
        const int j = __ffs((int)valid) - 1;
        uint32_t word = 0;
        EACH_LANE(c, 4)
          word |= (uint32_t)load_scalar(address + j * step + c * column_step, bits(0)) << 8 * c;
        hash_word(&sum, hash_ticket(indices[j]), word);
      }
      return;
    }
    uint32_t words[LANES] = {};
    with_width<8, true>(bits(0), [&](auto width) {
      constexpr int BITS = LANES * width, WORDS = (BITS + 31) / 32;
      using packet = packet_of<32, width>; /* whose units are words */
      const packet_places places = {address, column_step, 4, BITS, BITS, 0};
      packet_words<WORDS, 4> columns;
      columns.start_loads(places);
      columns.straighten(places);
      EACH_LANE(c, 4) {
        typename packet::fragment units = {};
        uint32_t codes[32];
        EACH_LANE(k, WORDS) units.at[k] = columns.at[c][k];
        packet::unpack(units, codes);
        EACH_LANE(j, LANES) words[j] |= codes[j] << 8 * c;
      }
    });
    hash_words<LANES>(sum, words, hash_ticket(indices.first), hop);
  }
};

/* The axis along which every four narrow codes make a word of the hash, or -1. */
static int axis_of_words(const space &walk) {
  const plan &p = walk.plan;
  if (!walk.planned || walk.points.bits[0] > 8 || p.of[0].stride[0] != 1) return -1;
  for (int axis = 0; axis < p.rank - p.tabled; axis++)
    if (p.of[INDEX].stride[axis] == 1 && p.extent[axis] % 4 == 0 &&
        starts_are_aligned<4>(walk, INDEX, 1U << axis))
      return axis;
  return -1;
}

/* Makes the plan take four scalars at a time along the axis, and its index count those fours. */
static void count_words(plan &p, int along) {
  p.extent[along] /= 4;
  for (operand &o : p.of) o.stride[along] *= 4;
  p.of[INDEX].offset /= 4;
  for (int axis = 0; axis < p.rank; axis++) p.of[INDEX].stride[axis] /= 4;
}

/* Four aligned bytes in a row are hashed just as a code of 32 bits is. */
static void read_as_words(space &walk) {
  operand &o = walk.plan.of[0];
  count_words(walk.plan, 0);
  o.data = (char *)o.data + o.offset;
  o.offset = 0;
  for (int axis = 0; axis < walk.plan.rank; axis++) o.stride[axis] /= 4;
  walk.points.bits[0] = 32;
}

static devbuf_status launch_digest(queue *q, space walk, devbuf_digest *to, int *blocks) {
  const points &s = walk.points;
  const bool wide = s.bits[0] == 64;
  const int along = axis_of_words(walk);
  if (along == 0 && s.bits[0] == 8 && starts_are_aligned<4>(walk, 0, 1)) read_as_words(walk);
  if (along > 0 && suits_runs(walk)) {
    count_words(walk.plan, along);
    return walk_runs(q, walk, ColumnDigest(walk, to, along), blocks);
  }
  const folding folded = suits_folding(walk) ? fold_rows(walk.plan, s.bits[0]) : folding{};
  if (!has_walker(walk)) return walk_points(q, walk, Digest<64, false>(walk, to), blocks);
  if (!suits_runs(walk))
    return wide ? walk_tiles(q, walk, Digest<64, true>(walk, to), 1, blocks)
                : walk_tiles(q, walk, Digest<32, false>(walk, to), 1, blocks);
  if (s.bits[0] < 8) return walk_runs(q, walk, Digest<8, false>(walk, to, folded), blocks);
  return with_lane_width(walk, wide, [&](auto width) {
    return walk_runs(q, walk, Digest<width, true>(walk, to, folded), blocks);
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
