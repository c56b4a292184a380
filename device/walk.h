/* The element walker, for whatever has no plan, and the choice between the walkers. */
#ifndef DEVICE_WALK_H
#define DEVICE_WALK_H

#include "run.h"
#include "tile.h"

template <class Op>
static __global__ BOUNDS(LESSER(Op::RESIDENT,
                                3)) void site_kernel(const walker<Op, sites> arguments) {
  const Op &op = in_place(arguments).op;
  const sites &walk = in_place(arguments).walk;
  auto state = op.start();
  for (int64_t n = first_thread(); n < walk.count; n += all_threads()) op.visit(state, &walk, n);
  op.finish(state);
}

template <class Op>
static devbuf_status walk_sites(backend_context *context, const space &walk, const Op &op,
                                int *blocks) {
  return launch_walker(context, site_kernel<Op>, op, walk.sites,
                       ceil_div(walk.sites.count, BLOCK_THREADS), 4, blocks);
}

static inline int widest_view(const sites &s) {
  return GREATER(GREATER(s.bits[0], s.bits[1]), s.bits[2]);
}

/* What operations have in common. WIDTH is the widest code, and a constant type makes a hot loop.
 */
template <int WIDTH, int VIEW_COUNT> struct operation {
  using Lane = std::conditional_t<WIDTH == 64, uint64_t, uint32_t>;
  static constexpr int VIEWS = VIEW_COUNT, MAX_BITS = WIDTH, LANES = 128 / WIDTH, RESULT_BYTES = 0;
  static constexpr int CHUNKS = WIDTH == 8 ? 2 : 4, RESIDENT = 4;
  static constexpr int ROUNDS = WIDTH <= 16 ? 32 : 4;
  static constexpr bool WRITES = false, INDEXED = false;
  int view_bits[MAX_VIEWS];

  explicit operation(const sites &s) : view_bits{s.bits[0], s.bits[1], s.bits[2]} {}
  DEVICE int bits(int v) const { return view_bits[v]; }
  DEVICE int start() const { return 0; }
  template <class State> DEVICE bool gives_up(const State &) const { return false; }
  DEVICE void finish(int) const {}
};

/* Walks with the Op<WIDTH> that suits the views. The tile walker needs only two of them. */
template <template <int> class Op, class... Arguments>
static devbuf_status walk_plan(backend_context *context, const space &walk, bool wide, bool runs,
                               unsigned operands, int *blocks, const Arguments &...arguments) {
  const int widest = widest_view(walk.sites);
  if (!runs)
    return wide ? walk_tiles(context, walk, Op<64>(arguments...), operands, blocks)
                : walk_tiles(context, walk, Op<32>(arguments...), operands, blocks);
  return wide           ? walk_runs(context, walk, Op<64>(arguments...), blocks)
         : widest == 32 ? walk_runs(context, walk, Op<32>(arguments...), blocks)
         : widest == 16 ? walk_runs(context, walk, Op<16>(arguments...), blocks)
                        : walk_runs(context, walk, Op<8>(arguments...), blocks);
}

template <devbuf_type TYPE> using type_constant = std::integral_constant<devbuf_type, TYPE>;

/* Calls act(width, type) with constants, if the type is one of the hot ones. */
template <class Act> static bool with_hot_type(devbuf_type type, Act act) {
  if (type == DEVBUF_F32) return act(int_constant<32>(), type_constant<DEVBUF_F32>()), true;
  if (type == DEVBUF_F16) return act(int_constant<16>(), type_constant<DEVBUF_F16>()), true;
  if (type == DEVBUF_BF16) return act(int_constant<16>(), type_constant<DEVBUF_BF16>()), true;
  return false;
}

#endif
