#include "walkers/transpose.h"
#include "walkers/walk.h"

template <int WIDTH> struct Copy : operation<WIDTH, 2> {
  static constexpr bool WRITES = true;
  static constexpr int ROUNDS = 4, PACKETS = WIDTH == 8 ? 1 : WIDTH == 32 ? 4 : 2;
  conversion c;

  explicit Copy(const copy_job &job) : operation<WIDTH, 2>(job.space.points), c(job.conversion) {}

  DEVICE bool is_identity() const { return c.raw && c.to.bits == WIDTH; }

  template <class Lane, int N, class Indices>
  DEVICE void apply(int, Lane (&codes)[2][N], Indices, uint32_t) const {
    if constexpr (WIDTH == 64)
      convert_wide_lanes(&c, codes[0], codes[1], N);
    else
      convert_lanes(&c, codes[0], codes[1], N);
  }
  DEVICE void visit(int, const points *s, int64_t n) const { copy_point(&c, s, n); }
};

devbuf_status gpu_copy(queue *q, const copy_job *job) {
  const space &walk = job->space;
  const int bits = job->conversion.to.bits;
  if (!has_walker(walk)) return walk_points(q, walk, Copy<64>(*job));
  /* The copy engines are the quickest over the bus. */
  const bool over_bus = walk.points.view[0].memory != walk.points.view[1].memory;
  if (over_bus && copies_bytes(job))
    return status_of(
        hipMemcpyAsync(operand_bytes(&walk.plan.of[0], bits), operand_bytes(&walk.plan.of[1], bits),
                       (size_t)(walk.points.count * (bits / 8)), hipMemcpyDefault, stream_of(q)),
        "a transfer");
  const bool wide = is_wide_conversion(&job->conversion);
  const int across = axis_across(walk, 1);
  if (!across && !suits_written_runs(walk))
    return wide ? walk_tiles(q, walk, Copy<64>(*job), all_views(walk))
                : walk_tiles(q, walk, Copy<32>(*job), all_views(walk));
  return with_lane_width(walk, wide, [&](auto width) {
    const Copy<width> op(*job);
    return across ? walk_transposed(q, walk, op, across) : walk_runs(q, walk, op);
  });
}
