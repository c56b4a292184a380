/* Whether two views share memory. */
#include "view.h"

#include <stdlib.h>

/* Addresses in bits. The top byte of a pointer may be a tag. */
static int64_t bit_address(const void *pointer) {
  return (int64_t)((uintptr_t)pointer << 8 >> 5);
}

static int64_t origin_of(const devbuf_view *view) {
  return bit_address(view->data) + view->layout.offset * devbuf_type_bits(view->layout.type);
}

bool same_places(const devbuf_view *a, const devbuf_view *b) {
  const devbuf_layout *x = &a->layout, *y = &b->layout;
  bool same = origin_of(a) == origin_of(b) &&
              devbuf_type_bits(x->type) == devbuf_type_bits(y->type) &&
              devbuf_format_of(x->type).parts == devbuf_format_of(y->type).parts &&
              a->tables.pointers == b->tables.pointers &&
              (!has_tables(a) || a->tables.step == b->tables.step) && x->block == y->block &&
              (!x->block || (x->split_axis == y->split_axis && x->inner == y->inner)) &&
              x->curve == y->curve && x->stored.limited == y->stored.limited &&
              x->stored.below == y->stored.below && x->stored.above == y->stored.above;
  for (int axis = 0; axis < x->rank; axis++)
    same &= (x->stride[axis] == y->stride[axis] || (x->extent[axis] == 1 && !x->start[axis])) &&
            x->start[axis] == y->start[axis] && x->swizzle[axis] == y->swizzle[axis] &&
            a->tables.strides[axis] == b->tables.strides[axis];
  return same;
}

typedef struct interval {
  int64_t begin, end, item;
} interval;

static interval hull_of(const devbuf_view *view, const storage *s) {
  const int bits = devbuf_type_bits(view->layout.type);
  const int64_t begin = bit_address(view->data) + s->lowest * bits;
  return (interval){begin, begin + s->span * bits, 0};
}

/* The sums of stride * i, for 0 <= i <= steps, over a list sorted from the smallest stride up. */
typedef struct term {
  int64_t stride, steps, reach; /* reach: the largest sum up to this term */
} term;

/* Whether some sum lies in [low, high]. Says yes once the search has used up its budget. */
static bool can_sum(const term *terms, int count, int64_t low, int64_t high,
                    int *budget) { // NOLINT(misc-no-recursion): at most 24 deep
  if (!count) return low <= 0 && high >= 0;
  const term *t = &terms[count - 1];
  const int64_t below = count > 1 ? t[-1].reach : 0;
  for (int64_t i = low > below ? ceil_div(low - below, t->stride) : 0;
       i <= t->steps && i * t->stride <= high; i++)
    if (--*budget < 0 ||
        can_sum(terms, count - 1, low - i * t->stride, high - i * t->stride, budget))
      return true;
  return false;
}

/* An element of `a` at x and one of `b` at end - y meet when x + y is near the gap between them. */
static bool items_overlap(const devbuf_view *a, const devbuf_view *b) {
  const storage of[2] = {storage_of(&a->layout), storage_of(&b->layout)};
  const interval first = hull_of(a, &of[0]), second = hull_of(b, &of[1]);
  if (first.end <= second.begin || second.end <= first.begin) return false;
  const int64_t bits[2] = {devbuf_type_bits(a->layout.type), devbuf_type_bits(b->layout.type)};

  term terms[2 * STORAGE_RANK];
  int count = 0, next[2] = {0, 0}, budget = 1 << 22;
  for (int64_t reach = 0; next[0] < of[0].rank || next[1] < of[1].rank;) {
    const int v = next[0] == of[0].rank ||
                  (next[1] < of[1].rank &&
                   of[1].axis[next[1]].stride * bits[1] < of[0].axis[next[0]].stride * bits[0]);
    const storage_axis *axis = &of[v].axis[next[v]++];
    const int64_t stride = axis->stride * bits[v];
    if (!count || terms[count - 1].stride != stride) terms[count++] = (term){stride, 0, 0};
    terms[count - 1].steps += axis->extent - 1;
    terms[count - 1].reach = reach += (axis->extent - 1) * stride;
  }
  const int64_t gap = second.end - first.begin;
  return can_sum(terms, count, gap - bits[0] - bits[1] + 1, gap - 1, &budget);
}

/* Lists each item's hull, and gives the hull of them all. */
static interval list_hulls(const devbuf_view *view, interval *hulls) {
  devbuf_view unmoved = *view;
  unmoved.tables.pointers = NULL;
  const bool pointers_alone =
      view->tables.pointers && !has_tables(&unmoved) && !view->layout.stride[0];
  interval all = {INT64_MAX, INT64_MIN, 0};
  for (int64_t i = 0; i < count_pieces(view); i++) {
    if (i && pointers_alone) {
      const int64_t shift =
          bit_address(view->tables.pointers[i]) - bit_address(view->tables.pointers[0]);
      hulls[i] = (interval){hulls[0].begin + shift, hulls[0].end + shift, i};
    } else {
      const devbuf_view item = piece_of(view, i);
      const storage s = storage_of(&item.layout);
      hulls[i] = hull_of(&item, &s);
      hulls[i].item = i;
    }
    all.begin = LESSER(all.begin, hulls[i].begin);
    all.end = GREATER(all.end, hulls[i].end);
  }
  return all;
}

static int by_begin(const void *a, const void *b) {
  const int64_t x = ((const interval *)a)->begin, y = ((const interval *)b)->begin;
  return (x > y) - (x < y);
}

static bool batches_overlap(const devbuf_view *a, const devbuf_view *b, interval *hulls) {
  const int64_t in_a = count_pieces(a), total = in_a + count_pieces(b);
  const interval first = list_hulls(a, hulls), second = list_hulls(b, hulls + in_a);
  if (first.end <= second.begin || second.end <= first.begin) return false;
  for (int64_t i = in_a; i < total; i++) hulls[i].item += in_a;
  qsort(hulls, (size_t)total, sizeof *hulls, by_begin);
  for (int64_t i = 0; i < total; i++)
    for (int64_t k = i + 1; k < total && hulls[k].begin < hulls[i].end; k++) {
      const int64_t low = LESSER(hulls[i].item, hulls[k].item),
                    high = GREATER(hulls[i].item, hulls[k].item);
      if (low >= in_a || high < in_a) continue;
      const devbuf_view x = piece_of(a, low), y = piece_of(b, high - in_a);
      if (items_overlap(&x, &y)) return true;
    }
  return false;
}

devbuf_status host_views_overlap(const devbuf_view *a, const devbuf_view *b, bool *overlap) {
  if (!has_tables(a) && !has_tables(b)) {
    *overlap = items_overlap(a, b);
    return DEVBUF_OK;
  }
  interval *hulls = malloc((size_t)(count_pieces(a) + count_pieces(b)) * sizeof *hulls);
  if (!hulls) return FAIL(DEVBUF_OUT_OF_MEMORY, "no host memory to check two batches for overlap");
  *overlap = batches_overlap(a, b, hulls);
  free(hulls);
  return DEVBUF_OK;
}
