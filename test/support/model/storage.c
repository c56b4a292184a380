#include "storage.h"

#include <stdlib.h>

static int64_t round_up(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

static int64_t padded(int64_t span, bool tidy) {
  span = span ? span : 1;
  if (one_in(2)) return span;
  return tidy || one_in(3) ? round_up(span + 1, 16) : span + random_between(1, 3);
}

scheme random_scheme(const shape *s) {
  if (s->tidy || s->rank < 2 || !count_of(s) || !one_in(s->rank == 4 ? 2 : 3)) return STRIDED;
  if (s->rank == 4 && !one_in(4)) return (scheme)ONE_OF(NCXHWX, CXRSKX);
  if (s->extent[s->rank - 1] == s->extent[s->rank - 2] && !one_in(4))
    return (scheme)ONE_OF(PACKED_UPPER, PACKED_LOWER);
  return (scheme)ONE_OF(ROW_INTERLEAVED, COLUMN_INTERLEAVED, BAND);
}

/* Lays an axis out over all that the storage spans so far. */
static void add_axis(storage *s, int axis, int64_t stride) {
  if (!s->shape.tidy && one_in(5)) stride = -stride;
  s->stride[axis] = stride;
  if (s->shape.extent[axis])
    *(stride < 0 ? &s->low : &s->high) += stride * (s->shape.extent[axis] - 1);
}

static void make_strided(storage *s, devbuf_type type) {
  const int rank = s->shape.rank;
  const bool tidy = s->shape.tidy;
  int order[DEVBUF_MAX_RANK] = {0}; /* fastest first */
  for (int i = 0; i < rank; i++) order[i] = rank - 1 - i;
  if (!tidy && !s->shape.column_major && one_in(2)) {
    shuffle(order, rank);
  } else if (rank >= 2 && (s->shape.column_major || one_in(2))) {
    order[0] = rank - 2;
    order[1] = rank - 1;
  }
  int64_t stride = !tidy && one_in(6) ? random_between(2, 3) : 1;
  s->high = 1;
  for (int i = 0; i < rank; i++) {
    add_axis(s, order[i], stride);
    stride = padded(stride * s->shape.extent[order[i]], tidy);
  }
  s->layout = devbuf_strided(type, rank, s->shape.extent, s->stride);
}

static void make_matrix(storage *s, devbuf_type type, int64_t m, int64_t n) {
  s->k = ONE_OF(2, 4, 16, 32, 64);
  if (s->scheme == ROW_INTERLEAVED) {
    s->ld = padded(n * s->k, false);
    s->high = round_up(m, s->k) / s->k * s->ld;
    s->layout = devbuf_row_interleaved(type, m, n, s->k, s->ld);
  } else if (s->scheme == COLUMN_INTERLEAVED) {
    s->ld = padded(m * s->k, false);
    s->high = round_up(n, s->k) / s->k * s->ld;
    s->layout = devbuf_column_interleaved(type, m, n, s->k, s->ld);
  } else if (s->scheme == BAND) {
    s->below = random_between(0, m < 40 ? m - 1 : 40);
    s->above = random_between(0, n < 40 ? n - 1 : 40);
    s->ld = padded(s->below + s->above + 1, false);
    s->high = n * s->ld;
    s->layout = devbuf_band_storage(type, m, n, s->below, s->above, s->ld);
  } else {
    s->high = n * (n + 1) / 2;
    s->layout =
        devbuf_packed_storage(type, n, s->scheme == PACKED_UPPER ? DEVBUF_UPPER : DEVBUF_LOWER);
  }
}

storage random_storage(devbuf_type type, const shape *of, scheme how) {
  static const char *const names[] = {"strided", "row-interleaved", "column-interleaved",
                                      "band",    "packed upper",    "packed lower",
                                      "NCxHWx",  "CxRSKx"};
  storage s = {.shape = *of, .scheme = how};
  const int64_t *e = of->extent;
  if (how == STRIDED) {
    s.strided_axes = of->rank;
    make_strided(&s, type);
  } else if (how == NCXHWX || how == CXRSKX) {
    s.k = ONE_OF(4, 32, 64);
    s.high = e[0] * e[1] * e[2] * round_up(e[3], s.k);
    s.layout = (how == NCXHWX ? devbuf_ncxhwx : devbuf_cxrskx)(type, e[0], e[1], e[2], e[3], s.k);
  } else {
    s.strided_axes = of->rank - 2;
    make_matrix(&s, type, e[of->rank - 2], e[of->rank - 1]);
    for (int axis = s.strided_axes - 1; axis >= 0; axis--) {
      add_axis(&s, axis, padded(s.high - s.low, false));
      s.layout = devbuf_batch(s.layout, s.stride[axis], e[axis]);
    }
  }
  note_more(" %s", names[how]);
  note_list("extents", e, of->rank);
  note_list("strides", s.stride, s.strided_axes);
  if (how != STRIDED) note_list("k, ld, below, above", AT(s.k, s.ld, s.below, s.above), 4);
  return s;
}

static int64_t scheme_position(const storage *s, const int64_t *at, const int64_t *extent) {
  const int64_t k = s->k, i = at[0], j = at[1];
  switch (s->scheme) {
  case ROW_INTERLEAVED: return i / k * s->ld + j * k + i % k;
  case COLUMN_INTERLEAVED: return j / k * s->ld + i * k + j % k;
  case BAND:
    return i - j > s->below || j - i > s->above ? NOT_STORED : s->above + i - j + j * s->ld;
  case PACKED_UPPER: return i > j ? NOT_STORED : i + j * (j + 1) / 2;
  case PACKED_LOWER: return i < j ? NOT_STORED : i + j * (2 * extent[0] - j - 1) / 2;
  case NCXHWX: {
    const int64_t plane = i * (round_up(extent[3], k) / k) + at[3] / k;
    return ((plane * extent[1] + j) * extent[2] + at[2]) * k + at[3] % k;
  }
  default:
    return (((at[3] / k * extent[1] + j) * extent[2] + at[2]) * extent[0] + i) * k + at[3] % k;
  }
}

int64_t position_in(const storage *s, const int64_t *at) {
  const int first = s->strided_axes;
  int64_t position =
      s->scheme == STRIDED ? 0 : scheme_position(s, at + first, s->shape.extent + first);
  if (position == NOT_STORED) return position;
  for (int axis = 0; axis < first; axis++) position += at[axis] * s->stride[axis];
  return position;
}
