/* A reduction along an axis, apart from what it computes.
 *
 * A line is `length` elements along the axis, and an item is `per_item` lines that give one result.
 * A plain sum or maximum has one line for each item; a matrix norm has many. To keep many threads
 * busy, an item's lines may be dealt into groups, and each line may be cut up. A share is one cut
 * of one group, and gives one value. Shares are numbered with the cut slowest. */
#ifndef ELEMENT_REDUCTION_H
#define ELEMENT_REDUCTION_H

#include "element.h"

typedef struct reduction {
  int64_t length, per_item;
  int64_t groups;       /* of each item */
  int cuts;             /* of each line */
  int64_t first, count; /* the groups to reduce, over all items */
  bool across;          /* neighbouring lines lie closer in memory than a line's own elements */
} reduction;

DEVBUF_INLINE int64_t count_shares(const reduction *r) {
  return r->count * r->cuts;
}

/* What one thread takes of a line: every 2^shift-th element from `first` to before `end`. It may be
 * empty. */
typedef struct segment {
  int64_t line, first, end;
  int shift;
} segment;

/* For one of the 2^shift threads that take turns along a cut. */
ELEMENT segment segment_of(const reduction *r, int64_t line, int cut, int turn, int shift) {
  segment part = {line, turn, r->length, shift};
  if (r->cuts == 1) return part;
  const int64_t most = ceil_div(r->length, r->cuts);
  part.first += cut * most;
  part.end = LESSER((cut + 1) * most, r->length);
  return part;
}

#endif
