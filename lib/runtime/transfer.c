/* Moves elements between any two memories. What no one runner can reach goes in chunks through
 * pinned memory, which the CPU packs or unpacks while the GPU moves the other half. */
#include "job/plan.h"
#include "pool.h"
#include "runner.h"

#include <devbuf/chunk.h>

/* Large enough to be worth waking the CPU's threads. Narrow types pass through device memory too.
 */
enum { STAGE_BYTES = 32 << 20, NARROW_STAGE_BYTES = 8 << 20 };

static devbuf_status launch(devbuf_device *runner, const devbuf_view *to, const devbuf_view *from,
                            bool saturate) {
  copy_job job;
  const devbuf_format target = devbuf_format_of(to->layout.type),
                      source = devbuf_format_of(from->layout.type);
  saturate &= devbuf_is_float(target);
  job.conversion =
      (conversion){target, source, target.scalar == source.scalar && !saturate, saturate};
  make_points(&job.space.points, (devbuf_view[]){*to, *from}, 2, NULL);
  make_plan(&job.space, NO_INDEX, stored_band(&to->layout, NULL));
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): what the host cannot see has a device
  return run_job(runner, (any_job){JOB_COPY, .copy = &job});
}

typedef struct stage {
  devbuf_device *gpu;
  devbuf_type type;
  int64_t elements; /* in each half */
  block pinned[2];
  block scratch; /* on the GPU, where it cannot write the pinned memory itself */
} stage;

static devbuf_view stage_view(const stage *s, const block *b, const devbuf_chunks *chunks) {
  return devbuf_wrap(s->gpu, b->memory, b->base,
                     devbuf_strided(s->type, chunks->rank, chunks->extent, NULL));
}

static devbuf_status upload(const stage *s, const devbuf_view *to, const devbuf_view *from,
                            bool saturate) {
  devbuf_chunks chunks = devbuf_chunks_of(to->layout, s->elements);
  for (int half = 0; devbuf_next_chunk(&chunks); half ^= 1) {
    const devbuf_view target = devbuf_chunk(*to, &chunks), source = devbuf_chunk(*from, &chunks);
    const devbuf_view pinned = stage_view(s, &s->pinned[half], &chunks);
    TRY(launch(host_device(), &pinned, &source, false));
    TRY(devbuf_synchronize(s->gpu));
    TRY(launch(s->gpu, &target, &pinned, saturate));
  }
  return DEVBUF_OK;
}

static devbuf_status pack(const stage *s, const devbuf_view *pinned, const devbuf_view *source,
                          bool saturate) {
  if (!s->scratch.base) return launch(s->gpu, pinned, source, saturate);
  devbuf_view packed = devbuf_wrap(s->gpu, DEVBUF_DEVICE_MEMORY, s->scratch.base, pinned->layout),
              bytes = *pinned;
  TRY(launch(s->gpu, &packed, source, saturate));
  packed.layout = bytes.layout = devbuf_flat(DEVBUF_U8, devbuf_capacity_bytes(pinned->layout));
  return launch(s->gpu, &bytes, &packed, false);
}

/* `to` may be on another GPU, in which case each chunk is an upload of its own. */
static devbuf_status download(const stage *s, const devbuf_view *to, const devbuf_view *from,
                              bool saturate) {
  devbuf_chunks chunks = devbuf_chunks_of(to->layout, s->elements);
  devbuf_view target = {0}, ready = {0};
  for (int half = 0;; half ^= 1) {
    const bool more = devbuf_next_chunk(&chunks);
    const devbuf_view source = devbuf_chunk(*from, &chunks),
                      pinned = stage_view(s, &s->pinned[half], &chunks);
    if (more) TRY(pack(s, &pinned, &source, saturate));
    if (ready.data)
      TRY(host_can_see(to) ? launch(host_device(), &target, &ready, false)
                           : transfer(&target, &ready, false));
    if (!more) return DEVBUF_OK;
    TRY(devbuf_synchronize(s->gpu));
    target = devbuf_chunk(*to, &chunks);
    ready = devbuf_wrap_host(pinned.data, pinned.layout);
  }
}

/* Chunks come in C order, so make that the order of the GPU's memory where both views allow it. */
static void align_orders(devbuf_view *on_gpu, devbuf_view *other) {
  int order[DEVBUF_MAX_RANK];
  axes_by_stride(&on_gpu->layout, order);
  const devbuf_view a = devbuf_permute(*on_gpu, order), b = devbuf_permute(*other, order);
  if (!a.layout.problem && !b.layout.problem) *on_gpu = a, *other = b;
}

static devbuf_status staged(devbuf_view to, devbuf_view from, bool saturate) {
  const bool up = host_can_see(&from);
  align_orders(up ? &to : &from, up ? &from : &to);
  stage s = {.gpu = up ? to.device : from.device, .type = up ? from.layout.type : to.layout.type};
  const int64_t bits = devbuf_type_bits(s.type), count = layout_count(&to.layout);
  /* Even a middling transfer is cut up, so that the two sides overlap. */
  s.elements =
      LESSER(count, LESSER(GREATER(count / 4, (8 << 20) / bits),
                           (bits < 8 ? NARROW_STAGE_BYTES : STAGE_BYTES) * INT64_C(8) / bits));
  const int64_t bytes =
      INT64_C(1) << (64 - __builtin_clzll(((uint64_t)ceil_div(s.elements * bits, 8) - 1) | 4095));
  s.pinned[0] = s.pinned[1] = (block){.bytes = bytes, .memory = DEVBUF_PINNED_MEMORY};
  s.scratch = (block){.bytes = bytes, .memory = DEVBUF_DEVICE_MEMORY};

  devbuf_status status = take_block(s.gpu, &s.pinned[0]);
  if (!status && count > s.elements) status = take_block(s.gpu, &s.pinned[1]);
  if (!status && !up && bits < 8) status = take_block(s.gpu, &s.scratch);
  if (!status) status = begin_operation(s.gpu, (devbuf_view[]){to, from}, 2);
  if (!status && up && from.device == s.gpu) status = devbuf_synchronize(s.gpu);
  if (!status) status = (up ? upload : download)(&s, &to, &from, saturate);
  const devbuf_status waited = up || status ? devbuf_synchronize(s.gpu) : DEVBUF_OK;
  give_block(s.gpu, &s.pinned[0]);
  give_block(s.gpu, &s.pinned[1]);
  give_block(s.gpu, &s.scratch);
  return status ? status : waited;
}

devbuf_status transfer(const devbuf_view *to, const devbuf_view *from, bool saturate) {
  if (!layout_count(&to->layout)) return DEVBUF_OK;
  const devbuf_view views[2] = {*to, *from};
  devbuf_device *runner = runner_for(views, 2);
  if (!can_write(runner, to) || !can_read(runner, from)) return staged(*to, *from, saturate);
  TRY(begin_operation(runner, views, 2));
  TRY(launch(runner, to, from, saturate));
  return end_operation(runner, views, 2);
}
