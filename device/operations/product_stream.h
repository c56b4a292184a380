/* The quick ways to sum a tile, for a matrix unit and factors of one type that lie in packets.
 * Their bytes are streamed into shared memory as they are, and each thread decodes what it
 * multiplies. */
#ifndef DEVICE_OPERATIONS_PRODUCT_STREAM_H
#define DEVICE_OPERATIONS_PRODUCT_STREAM_H

#include "product_slab.h"

/* A stage has two packets of each line for each of the QUADS threads that share the line. */
enum { STAGES = 4, STAGE_PACKETS = 2 * QUADS };

template <int LINES> struct stage {
  uint4 packets[LINES][STAGE_PACKETS];

  /* Odd lines swap their halves, so that two neighbouring lines are read from different banks. */
  DEVICE uint4 &at(int line, int packet) { return packets[line][packet ^ line % 2 * QUADS]; }
};

template <class Shape> struct stages {
  stage<Shape::ROWS> a[STAGES];
  stage<Shape::COLUMNS> b[STAGES];
};

#ifdef HAS_MATRIX_UNIT

/* One thread's share in streaming LINES lines of a factor. Lines past the last repeat it, and terms
 * past the last are zero. */
template <int BYTES, int LINES, int THREADS> struct line_stream {
  static constexpr int APART = THREADS / STAGE_PACKETS, N = LINES / APART;
  const char *next[N];
  int bytes_left;

  DEVICE line_stream(const product_job &job, int side, const tile_place &at) {
    const int own = threadIdx.x % STAGE_PACKETS * sizeof(uint4);
    bytes_left = (int)at.terms * BYTES - own;
    EACH_LANE(n, N) {
      const int64_t line = line_of_tile(job, side, at, threadIdx.x / STAGE_PACKETS + n * APART);
      next[n] = (const char *)job.factor[side].data +
                (start_of_factor(&job, side, at.item, line) + at.term) * BYTES + own;
    }
  }

  DEVICE void start_filling(stage<LINES> &to) {
    const int bytes = LESSER(GREATER(bytes_left, 0), (int)sizeof(uint4));
    EACH_LANE(n, N) {
      start_copy(&to.at(threadIdx.x / STAGE_PACKETS + n * APART, threadIdx.x % STAGE_PACKETS),
                 next[n], bytes);
      next[n] += sizeof to.packets[0];
    }
    bytes_left -= sizeof to.packets[0];
  }
};

/* Gives one of a thread's two packets of the line that it has in square i. */
template <int LINES> struct own_packets {
  stage<LINES> &all;
  int first_line;

  DEVICE uint4 operator()(int i, int half) const {
    return all.at(first_line + i * CREW_LINES + threadIdx.x % CREW / QUADS,
                  half * QUADS + threadIdx.x % QUADS);
  }
};

/* Calls add(row, column) with the thread's own packets of each stage. */
template <class Shape, int BYTES, class Add>
static DEVICE void for_each_stage(const product_job &job, const tile_place &at, stages<Shape> &room,
                                  Add add) {
  line_stream<BYTES, Shape::ROWS, Shape::THREADS> a(job, 0, at);
  line_stream<BYTES, Shape::COLUMNS, Shape::THREADS> b(job, 1, at);
  const int count = (int)ceil_div(at.terms * BYTES, sizeof room.a[0].packets[0]);
  __syncthreads();
  NOT_UNROLLED for (int n = 1 - STAGES, filled = 0; n < count; n++) {
    await_copies<STAGES - 2>();
    __syncthreads();
    if (n + STAGES - 1 < count) a.start_filling(room.a[filled]), b.start_filling(room.b[filled]);
    close_copies();
    filled = filled + 1 < STAGES ? filled + 1 : 0; /* which is also the oldest */
    if (n < 0) continue;
    add({room.a[filled], at.crew_row}, {room.b[filled], at.crew_column});
  }
}

/* ---- In doubles ---- */

/* Quad q of a thread's two packets. */
template <class T, class Packets>
static DEVICE quad<double> decode_quad(Packets packet, int i, int q, T scale) {
  const uint4 both[] = {packet(i, q), packet(i, 1)};
  T values[QUAD];
  memcpy(values, both, sizeof values);
  quad<double> decoded = {{}, magnitudes_of(values, scale)};
  EACH_LANE(k, QUAD) decoded.value[k] = values[k];
  return decoded;
}

template <class Shape, class T, class Sums>
static DEVICE void stream_in_doubles(const product_job &job, const tile_place &at,
                                     double least_size, stages<Shape> &room, Sums &sums) {
  const int g = threadIdx.x % CREW / QUADS;
  T row_scale[Shape::DOWN], column_scale[Shape::ACROSS];
  EACH_LANE(i, Shape::DOWN)
    row_scale[i] = (T)scale_in_tile(job, 0, at, at.crew_row + i * CREW_LINES + g, least_size);
  EACH_LANE(j, Shape::ACROSS)
    column_scale[j] = (T)scale_in_tile(job, 1, at, at.crew_column + j * CREW_LINES + g, least_size);
  for_each_stage<Shape, sizeof(T)>(
      job, at, room, [&](own_packets<Shape::ROWS> row, own_packets<Shape::COLUMNS> column) {
        EACH_LANE(q, (int)(2 * sizeof(uint4) / sizeof(T) / QUAD))
          sums.add_quads(
              job, [&](int i) { return decode_quad(row, i, q, row_scale[i]); },
              [&](int j) { return decode_quad(column, j, q, column_scale[j]); });
      });
}

/* ---- In floats, for a screen ---- */

/* A packet of f16 or bf16, as two quads. */
template <devbuf_type TYPE> struct float_packet {
  static constexpr int QUADS_HELD = 2;
  uint2 quads[QUADS_HELD];

  DEVICE void take(uint4 p) { quads[0] = {p.x, p.y}, quads[1] = {p.z, p.w}; }

  /* Moved into a bf16, the bits of an f16 stand for 2^112 times less. */
  DEVICE uint2 magnitudes(int q) const {
    const uint2 v = quads[q];
    if (TYPE == DEVBUF_BF16) return {v.x & 0x7FFF7FFF, v.y & 0x7FFF7FFF};
    const uint32_t power = bf16_codes(0x1p112F, 0x1p112F);
    return products_of_quads({v.x >> 3 & 0x0FFF0FFF, v.y >> 3 & 0x0FFF0FFF}, {power, power});
  }

  DEVICE void multiply(float *upper_sums, float *lower_sums, const float_packet &upper,
                       const float_packet &lower) const {
    EACH_LANE(q, QUADS_HELD)
      multiply_quads<TYPE == DEVBUF_F16>(upper_sums, lower_sums, upper.quads[q], lower.quads[q],
                                         quads[q]);
  }
};

/* An f32 is the nearest tf32 and a small rest. The product of two rests is left out. */
template <> struct float_packet<DEVBUF_F32> {
  static constexpr int QUADS_HELD = 1;
  float nearest[QUAD], rest[QUAD];

  DEVICE void take(uint4 p) {
    const uint32_t codes[] = {p.x, p.y, p.z, p.w};
    EACH_LANE(k, QUAD) {
      const float x = devbuf_bits_f32(codes[k]);
      nearest[k] = fmaf(x, -0x1p13F, x * (0x1p13F + 1)); /* the product rounds off 13 bits */
      rest[k] = x - nearest[k];
    }
  }

  DEVICE uint2 magnitudes(int) const {
    return {bf16_codes(fabsf(nearest[0]), fabsf(nearest[1])),
            bf16_codes(fabsf(nearest[2]), fabsf(nearest[3]))};
  }

  DEVICE void multiply(float *upper_sums, float *lower_sums, const float_packet &upper,
                       const float_packet &lower) const {
    multiply_quads(upper_sums, lower_sums, upper.nearest, lower.nearest, rest);
    multiply_quads(upper_sums, lower_sums, upper.rest, lower.rest, nearest);
    multiply_quads(upper_sums, lower_sums, upper.nearest, lower.nearest, nearest);
  }
};

/* The unit truncates. So it adds only one packet from each thread, starting from zero, and those
 * sums are added with rounding. */
template <class Shape, devbuf_type TYPE, class Sums>
static DEVICE void stream_in_floats(const product_job &job, const tile_place &at,
                                    stages<Shape> &room, Sums &sums) {
  using packet = float_packet<TYPE>;
  float value[Shape::DOWN][Shape::ACROSS][2] = {};
  for_each_stage<Shape, 4 / packet::QUADS_HELD>(
      job, at, room, [&](own_packets<Shape::ROWS> row, own_packets<Shape::COLUMNS> column) {
        EACH_LANE(half, 2) {
          packet rows[Shape::DOWN];
          EACH_LANE(i, Shape::DOWN) rows[i].take(row(i, half));
          EACH_LANE(j, Shape::ACROSS) {
            packet y;
            y.take(column(j, half));
            EACH_LANE(pair, Shape::DOWN / 2) {
              const int i = 2 * pair;
              float upper[2] = {}, lower[2] = {};
              y.multiply(upper, lower, rows[i], rows[i + 1]);
              EACH_LANE(q, packet::QUADS_HELD)
                sums.add_sizes(i, j, rows[i].magnitudes(q), rows[i + 1].magnitudes(q),
                               y.magnitudes(q));
              EACH_LANE(k, 2) value[i][j][k] += upper[k], value[i + 1][j][k] += lower[k];
            }
          }
        }
      });
  EACH_LANE(i, Shape::DOWN)
    EACH_LANE(j, 2 * Shape::ACROSS) sums.value[i][j / 2][j % 2] = value[i][j / 2][j % 2];
}

#endif

#endif
