/* Moves elements between any two memories. What no one runner can reach goes in chunks through
 * two stages of pinned memory: the CPU works on one while the GPU moves the other. */
#include "job/plan.h"
#include "runner.h"
#include "staging.h"

/* Large enough to be worth waking the CPU's threads. Narrow types pass through device memory too.
 */
enum { STAGE_BYTES = 32 << 20, NARROW_STAGE_BYTES = 8 << 20, LEAST_STAGE_BYTES = 1 << 20 };

devbuf_status submit_copy(devbuf_device *runner, const devbuf_view *to, const devbuf_view *from,
                          bool saturate) {
  copy_job job;
  const devbuf_format target = devbuf_format_of(to->layout.type),
                      source = devbuf_format_of(from->layout.type);
  saturate &= devbuf_is_float(target);
  job.conversion =
      (conversion){target, source, target.scalar == source.scalar && !saturate, saturate};
  make_points(&job.space.points, (devbuf_view[]){*to, *from}, 2, NULL);
  make_plan(&job.space, NO_INDEX, stored_band(&to->layout, NULL));
  return submit(runner, &(any_job){JOB_COPY, .copy = &job}, 1);
}

typedef struct relay {
  staging staging; /* on the GPU */
  devbuf_view to, from;
  bool saturate;
  const stage *pinned[2];
  const stage *scratch; /* in device memory, if the GPU cannot write the pinned memory itself */
} relay;

static devbuf_status upload_chunk(const relay *r, const stage *through) {
  const staging *s = &r->staging;
  const devbuf_view target = devbuf_chunk(r->to, &s->chunks),
                    source = devbuf_chunk(r->from, &s->chunks), pinned = stage_view(s, through);
  TRY(submit_copy(host_device(), &pinned, &source, false));
  TRY(wait_for(s->device));
  return submit_copy(s->device, &target, &pinned, r->saturate);
}

static void upload(relay *r) {
  staging *s = &r->staging;
  for (int turn = 0; next_staged(s); turn ^= 1) s->status = upload_chunk(r, r->pinned[turn]);
}

static devbuf_status start_download(const relay *r, const devbuf_view *pinned) {
  const staging *s = &r->staging;
  const devbuf_view source = devbuf_chunk(r->from, &s->chunks);
  if (!r->scratch) return submit_copy(s->device, pinned, &source, r->saturate);
  devbuf_view gathered = stage_view(s, r->scratch), bytes = *pinned;
  TRY(submit_copy(s->device, &gathered, &source, r->saturate));
  gathered.layout = bytes.layout = devbuf_flat(DEVBUF_U8, devbuf_capacity_bytes(pinned->layout));
  return submit_copy(s->device, &bytes, &gathered, false);
}

/* A target on another GPU makes each chunk an upload of its own. */
static devbuf_status finish_download(const devbuf_view *target, const devbuf_view *arrived) {
  if (!arrived->data) return DEVBUF_OK;
  return host_can_see(target) ? submit_copy(host_device(), target, arrived, false)
                              : transfer(target, arrived, false);
}

static void download(relay *r) {
  staging *s = &r->staging;
  devbuf_view target = {0}, arrived = {0};
  for (int turn = 0; next_staged(s); turn ^= 1) {
    const devbuf_view pinned = stage_view(s, r->pinned[turn]);
    s->status = start_download(r, &pinned);
    if (!s->status) s->status = finish_download(&target, &arrived);
    if (!s->status) s->status = wait_for(s->device);
    target = devbuf_chunk(r->to, &s->chunks);
    arrived = devbuf_wrap_host(pinned.data, pinned.layout);
  }
  if (!s->status) s->status = finish_download(&target, &arrived);
}

/* Chunks come in C order, so make that the order of the GPU's memory where both views allow it. */
static void align_orders(devbuf_view *on_gpu, devbuf_view *other) {
  int order[DEVBUF_MAX_RANK];
  axes_by_stride(&on_gpu->layout, order);
  const devbuf_view a = devbuf_permute(*on_gpu, order), b = devbuf_permute(*other, order);
  if (!a.layout.problem && !b.layout.problem) *on_gpu = a, *other = b;
}

/* Even a middling transfer is cut up, so that the two sides overlap. */
static int64_t chunk_elements(int64_t count, int64_t bits) {
  const int64_t least = LEAST_STAGE_BYTES * INT64_C(8) / bits,
                most = (bits < 8 ? NARROW_STAGE_BYTES : STAGE_BYTES) * INT64_C(8) / bits;
  return LESSER(GREATER(count / 4, least), most);
}

static devbuf_status staged(devbuf_view to, devbuf_view from, bool saturate) {
  const bool up = host_can_see(&from);
  align_orders(up ? &to : &from, up ? &from : &to);
  devbuf_device *gpu = up ? to.device : from.device;
  TRY(begin_operation(gpu, (devbuf_view[]){to, from}, 2));
  if (up && from.device == gpu) TRY(wait_for_stream(gpu));

  const devbuf_layout shape =
      devbuf_strided((up ? from : to).layout.type, to.layout.rank, to.layout.extent, NULL);
  const int64_t bits = devbuf_type_bits(shape.type), count = layout_count(&shape),
                elements = chunk_elements(count, bits);
  relay r = {{gpu, devbuf_chunks_of(shape, elements)}, to, from, saturate};
  r.pinned[0] = add_stage(&r.staging, DEVBUF_PINNED_MEMORY, shape);
  r.pinned[1] = count > elements ? add_stage(&r.staging, DEVBUF_PINNED_MEMORY, shape) : r.pinned[0];
  if (!up && bits < 8) r.scratch = add_stage(&r.staging, DEVBUF_DEVICE_MEMORY, shape);
  (up ? upload : download)(&r);
  return end_staging(&r.staging);
}

devbuf_status transfer(const devbuf_view *to, const devbuf_view *from, bool saturate) {
  if (!layout_count(&to->layout)) return DEVBUF_OK;
  const devbuf_view views[2] = {*to, *from};
  devbuf_device *runner = runner_for(views, 2);
  if (!can_write(runner, to) || !can_read(runner, from)) return staged(*to, *from, saturate);
  TRY(begin_operation(runner, views, 2));
  TRY(submit_copy(runner, to, from, saturate));
  return end_operation(runner, views, 2);
}
