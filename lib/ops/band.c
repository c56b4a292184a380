/* The part of some matrices that an operation visits. */
#include "job/plan.h"
#include "ops.h"

devbuf_status effective_band(const devbuf_view *views, int count, const devbuf_shard *shard,
                             devbuf_triangle triangle, devbuf_band *band) {
  const int rank = views[0].layout.rank;
  REQUIRE(triangle == DEVBUF_FULL || triangle == DEVBUF_UPPER || triangle == DEVBUF_LOWER,
          "%d is not a devbuf_triangle", (int)triangle);
  REQUIRE(!triangle || rank >= 2, "a view of rank %d has no triangles", rank);
  *band = (devbuf_band){triangle != DEVBUF_FULL, triangle == DEVBUF_UPPER ? 0 : INT64_MAX,
                        triangle == DEVBUF_LOWER ? 0 : INT64_MAX};
  for (int v = 0; v < count; v++)
    *band = intersect_bands(*band, stored_band(&views[v].layout, shard));
  return DEVBUF_OK;
}
