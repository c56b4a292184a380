/* Sums the products of 16-bit floats on a matrix unit, several times as fast as in doubles. Each
 * thread loads its own terms, so nothing passes through shared memory.
 *
 * The unit truncates. It therefore adds only one stride of terms, from zero, and the strides' sums
 * are added with rounding. */
#ifndef DEVICE_OPERATIONS_PRODUCT_NARROW_H
#define DEVICE_OPERATIONS_PRODUCT_NARROW_H

#include "product_slab.h"

enum { STRIDE = QUADS * PACKET_TERMS };

/* The roundings that such a sum is off by: what the model allows a kernel for one stride. */
#define NARROW_ROUNDINGS 8.0

/* Moved into a bf16, the bits of an f16 stand for this much less. */
#define F16_IN_BF16 0x1p-112

#ifdef HAS_MATRIX_UNIT

/* A thread's share of COUNT lines, which lie CREW_LINES apart. Lines past the last repeat it. */
template <devbuf_type TYPE, int COUNT> struct narrow_lines {
  const uint4 *first[COUNT];
  uint32_t scale[COUNT]; /* a pair of bf16 */
  uint4 now[COUNT], next[COUNT];

  DEVICE narrow_lines(const product_job &job, int side, int64_t item, int64_t line, int64_t term,
                      double least_size) {
    const int64_t lines = side ? job.columns : job.rows;
    EACH_LANE(i, COUNT) {
      const int64_t own = LESSER(line + i * CREW_LINES, lines - 1);
      first[i] = (const uint4 *)((const uint16_t *)job.factor[side].data +
                                 start_of_factor(&job, side, item, own) + term);
      const double power = scale_of(job.profiles[side][item * lines + own], least_size);
      const uint32_t bits =
          devbuf_f32_bits((float)(TYPE == DEVBUF_F16 ? power / F16_IN_BF16 : power));
      scale[i] = bits | bits >> 16;
    }
  }

  /* Takes up the packets that were loaded, and loads those that are `done` terms on. */
  DEVICE void advance(int done, int terms) {
    EACH_LANE(i, COUNT) now[i] = next[i];
    if (terms - done >= PACKET_TERMS) {
      EACH_LANE(i, COUNT) next[i] = __ldg(first[i] + done / PACKET_TERMS);
      return;
    }
    const auto kept = [=](int word) {
      return (uint32_t)low_bits(16 * LESSER(GREATER(terms - done - 2 * word, 0), 2));
    };
    EACH_LANE(i, COUNT) {
      const uint4 p = done < terms ? first[i][done / PACKET_TERMS] : uint4{};
      next[i] = {p.x & kept(0), p.y & kept(1), p.z & kept(2), p.w & kept(3)};
    }
  }

  DEVICE uint2 values(int i, int half) const {
    return half ? make_uint2(now[i].z, now[i].w) : make_uint2(now[i].x, now[i].y);
  }

  static DEVICE uint32_t rounded_up(uint32_t pair) {
    pair &= 0x7FFF7FFF;
    return TYPE == DEVBUF_F16 ? (pair + 0x00070007) >> 3 & 0x1FFF1FFF : pair;
  }

  DEVICE uint2 magnitudes(int i, int half) const {
    const uint2 v = values(i, half);
    return products_of_quads(make_uint2(rounded_up(v.x), rounded_up(v.y)),
                             make_uint2(scale[i], scale[i]));
  }
};

template <devbuf_type TYPE, int DOWN, int ACROSS>
static DEVICE void sum_narrow(const product_job &job, const tile_place &at, double least_size,
                              crew_sums<false, DOWN, ACROSS> &sums) {
  const int g = threadIdx.x % CREW / QUADS, own = threadIdx.x % QUADS * PACKET_TERMS;
  narrow_lines<TYPE, DOWN> a(job, 0, at.item, at.row + at.crew_row + g, at.term + own, least_size);
  narrow_lines<TYPE, ACROSS> b(job, 1, at.item, at.column + at.crew_column + g, at.term + own,
                               least_size);
  const int terms = (int)at.terms;
  float value[DOWN][ACROSS][2] = {};
  a.advance(0, terms - own), b.advance(0, terms - own);
  _Pragma("unroll 2") for (int done = 0; done < terms; done += STRIDE) {
    a.advance(done + STRIDE, terms - own), b.advance(done + STRIDE, terms - own);
    EACH_LANE(j, ACROSS)
      EACH_LANE(pair, DOWN / 2) {
        const int i = 2 * pair;
        float upper[2] = {}, lower[2] = {};
        EACH_LANE(half, 2)
          multiply_quads<TYPE == DEVBUF_F16>(upper, lower, a.values(i, half), a.values(i + 1, half),
                                             b.values(j, half));
        EACH_LANE(k, 2) value[i][j][k] += upper[k], value[i + 1][j][k] += lower[k];
      }
    EACH_LANE(half, 2) {
      uint2 rows[DOWN];
      EACH_LANE(i, DOWN) rows[i] = a.magnitudes(i, half);
      EACH_LANE(j, ACROSS) {
        const uint2 column = b.magnitudes(j, half);
        EACH_LANE(pair, DOWN / 2)
          sums.add_sizes(2 * pair, j, rows[2 * pair], rows[2 * pair + 1], column);
      }
    }
  }
  EACH_LANE(i, DOWN)
    EACH_LANE(j, 2 * ACROSS) sums.value[i][j / 2][j % 2] = value[i][j / 2][j % 2];
}

#endif

#endif
