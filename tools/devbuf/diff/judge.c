/* Comparing two tensors in files, chunk by chunk. */
#include "diff.h"

enum { NORM_WINDOW_BYTES = 32 << 20 };

/* A norm needs whole items, except that the Frobenius norm of a single one adds up. Its chunks are
 * large, because the elements that it blames are those of each chunk's worst item. */
static devbuf_chunks chunks_of_job(const comparison *job, devbuf_layout got, devbuf_layout want) {
  const devbuf_rule rule = job->record.tolerance.rule;
  if (rule < DEVBUF_RULE_FROBENIUS) return chunks_for(got, want);
  int64_t item = 1;
  for (int axis = got.rank > 2 ? got.rank - 2 : got.batched; axis < got.rank; axis++)
    item *= got.extent[axis];
  const int64_t large = elements_in(NORM_WINDOW_BYTES, got.type, want.type);
  const bool adds_up = rule == DEVBUF_RULE_FROBENIUS && item == devbuf_count(got);
  return devbuf_chunks_of(got, item > large && !adds_up ? item : large);
}

/* Gives a chunk the tensor's band, whose diagonal is not the chunk's own. */
static void limit_to_band(devbuf_layout *chunk, devbuf_band band, const devbuf_shard *shard) {
  if (!band.limited || chunk->rank < 2) return;
  const int64_t shift = shard->origin[chunk->rank - 2] - shard->origin[chunk->rank - 1];
  chunk->stored = (devbuf_band){true, band.below - shift, band.above + shift};
  chunk->curve_axis = chunk->rank - 1;
}

devbuf_status judge(devbuf_device *device, const comparison *job, devbuf_report *report) {
  enum { GOT, WANT, BOUND };
  const operand operands[] = {job->got, job->want, job->bound};
  const int count = job->bound.file ? 3 : 2;
  devbuf_layout layouts[3];
  for (int i = 0; i < count; i++) {
    layouts[i] = tensor_of(operands[i])->layout;
    layouts[i].batched = job->record.batched;
  }
  devbuf_chunks chunks = chunks_of_job(job, layouts[GOT], layouts[WANT]);
  devbuf_buffer *windows[3];
  for (int i = 0; i < count; i++) windows[i] = open_window(device, layouts[i], &chunks);

  *report = (devbuf_report){0};
  devbuf_status status = DEVBUF_OK;
  for (int64_t done = 0; status == DEVBUF_OK && next_chunk(&chunks, layouts[GOT], &done);) {
    devbuf_view views[3] = {0};
    for (int i = 0; status == DEVBUF_OK && i < count; i++) {
      views[i] = chunk_in(windows[i], layouts[i], &chunks);
      status = devbuf_file_read(operands[i].file, operands[i].index, &chunks.shard, views[i]);
    }
    limit_to_band(&views[GOT].layout, job->record.stored, &chunks.shard);
    devbuf_tolerance tolerance = job->record.tolerance;
    tolerance.bound = views[BOUND];
    devbuf_report part;
    if (status == DEVBUF_OK)
      status = devbuf_compare_shard(views[GOT], views[WANT], &chunks.shard, tolerance, &part);
    if (status == DEVBUF_OK) status = devbuf_report_merge(report, &part);
  }
  for (int i = 0; i < count; i++) devbuf_free(windows[i]);
  report->seed = job->record.seed;
  report->salt = job->record.salt;
  return status;
}
