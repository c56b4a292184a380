/* From a damaged byte to the coordinates that would address it. */
#include "buffer.h"

/* Deals a position out to the axes, from the largest stride down. */
static void coordinates_of(const devbuf_layout *layout, int64_t position, int64_t *at) {
  const storage s = storage_of(layout);
  position -= s.lowest;
  for (int k = s.rank; k--;) {
    const storage_axis *a = &s.axis[k];
    const int64_t steps = floor_div(position, a->stride);
    position -= steps * a->stride;
    at[a->axis] += (a->weight > 0 ? steps : a->extent - 1 - steps) * llabs(a->weight);
  }
  if (!layout->stored.limited) return;
  const stored_matrix m = stored_matrix_of(layout);
  if (!layout->curve) at[m.inner] += at[m.outer] - m.above;
  for (int64_t n = layout->extent[m.outer];
       layout->curve && at[m.outer] < n - 1 && at[m.inner] >= (m.above ? at[m.outer] + 1 : n);) {
    at[m.inner] -= m.above ? at[m.outer] + 1 : n - 1 - at[m.outer];
    at[m.outer]++;
  }
}

void locate_damage(const buffer_state *b, int64_t first, devbuf_damage *damage) {
  if (damage->region == DEVBUF_POINTER_TABLE) {
    damage->offset = first;
    damage->rank = 1;
    damage->at[0] = first / (int64_t)sizeof *b->host_tables;
    return;
  }
  damage->offset = first - (b->at.low - b->memory.base);
  devbuf_view view = view_for_host(b);
  const int bits = devbuf_type_bits(view.layout.type);
  int64_t *at = damage->at;
  damage->rank = view.layout.rank;
  if (has_tables(&view) && b->at.bytes) {
    *at = LESSER(GREATER(damage->offset * 8 / bits / view.layout.stride[0], 0),
                 view.layout.extent[0] - 1);
    view = devbuf_item(&view, *at++);
  }
  /* A byte of narrow elements is named after its last, which is the likelier to be out of bounds.
   */
  const int64_t bit = (b->at.low + damage->offset - (char *)view.data) * 8 +
                      (damage->region == DEVBUF_FROZEN ? 0 : 7);
  coordinates_of(&view.layout, floor_div(bit, bits), at);
}
