#include "job/plan.h"
#include "ops.h"

/* The type and the shape are hashed as words at negative indices, by the shard at the origin. */
static devbuf_digest digest_of_header(const devbuf_layout *layout, const devbuf_shard *shard) {
  devbuf_digest sum = {{0, 0}};
  uint64_t name = 0;
  for (const char *letter = devbuf_type_name(layout->type); *letter; letter++)
    name = name << 8 | (uint8_t)*letter;
  hash_code(&sum, -2, name, 64);
  hash_code(&sum, -3, (uint64_t)layout->rank, 64);
  bool first = true;
  for (int axis = 0; axis < layout->rank; axis++) {
    hash_code(&sum, -4 - axis, (uint64_t)shard->whole[axis], 64);
    first &= !shard->origin[axis] && (layout->extent[axis] || !shard->whole[axis]);
  }
  return first ? sum : (devbuf_digest){{0, 0}};
}

devbuf_status digest_view(const devbuf_view *view, const devbuf_shard *shard,
                          devbuf_digest *digest) {
  devbuf_shard place;
  TRY(resolve_shard(&view->layout, shard, &place));
  devbuf_digest sum = digest_of_header(&view->layout, &place);
  if (layout_count(&view->layout)) {
    devbuf_device *runner = runner_for(view, 1);
    space walk;
    make_points(&walk.points, view, 1, &place);
    make_plan(&walk, WHOLE_INDEX, stored_band(&view->layout, &place));
    TRY(begin_reading(runner, view, 1));
    TRY(run_jobs(runner, &(any_job){JOB_DIGEST, .digest = &walk, .result.hash = &sum}, 1));
  }
  *digest = sum;
  return DEVBUF_OK;
}
