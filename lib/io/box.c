/* Moving elements between a view and a box of a tensor in a file. */
#include "buffer/access.h"
#include "file.h"
#include "shape/coverage.h"

#include <devbuf/copy.h>

#include <string.h>

devbuf_status file_read_part(const devbuf_file *file, int part, int64_t offset, void *data,
                             int64_t bytes) {
  return file->format->read_part ? file->format->read_part(file, part, offset, data, bytes)
                                 : read_at(file->stream, offset, data, bytes);
}

/* How many elements of a box follow each other in the file. */
static int64_t run_length(const devbuf_layout *stored, const int64_t *extent) {
  int64_t length = 1;
  for (int n = 0; n < stored->rank; n++) {
    const int axis = nth_axis(stored, n);
    length *= extent[axis];
    if (extent[axis] != stored->extent[axis]) break;
  }
  return length;
}

/* Where element `index` of a box lies in the tensor. Both count in the file's order. */
static int64_t position(const devbuf_layout *stored, const int64_t *origin, const int64_t *extent,
                        int64_t index) {
  int64_t sum = 0;
  for (int n = 0; n < stored->rank; n++) {
    const int axis = nth_axis(stored, n);
    sum += (origin[axis] + index % extent[axis]) * stored->stride[axis];
    index /= extent[axis];
  }
  return sum;
}

static void swap_bytes(char *data, int64_t bytes, int width) {
#define SWAP(bits)                                                                                 \
  for (int64_t at = 0; width == (bits) && at < bytes; at += (bits) / 8) {                          \
    uint##bits##_t word;                                                                           \
    memcpy(&word, data + at, sizeof word);                                                         \
    word = __builtin_bswap##bits(word);                                                            \
    memcpy(data + at, &word, sizeof word);                                                         \
  }
  SWAP(16)
  SWAP(32)
  SWAP(64)
#undef SWAP
}

typedef struct movement {
  const devbuf_file *file;
  const file_entry *entry;
  const int64_t *origin; /* of the view, in the tensor */
  bool writing;
} movement;

/* Moves a box of whole-byte elements, which `data` holds packed in the file's order. */
static devbuf_status move_runs(const movement *job, const int64_t *origin, const devbuf_layout *box,
                               char *data) {
  const devbuf_layout *stored = &job->entry->tensor.layout;
  const int64_t width = devbuf_type_bits(stored->type) / 8, count = devbuf_count(*box);
  const int64_t run = run_length(stored, box->extent);
  for (int64_t i = 0; i < count; i += run) {
    const int64_t offset = job->file->header_bytes + job->entry->offset +
                           position(stored, origin, box->extent, i) * width;
    TRY(job->writing
            ? write_at(job->file->stream, offset, data + i * width, run * width)
            : file_read_part(job->file, job->entry->part, offset, data + i * width, run * width));
  }
  if (job->entry->big_endian) swap_bytes(data, count * width, devbuf_format_of(stored->type).bits);
  return DEVBUF_OK;
}

/* Moves one run of elements that share their bytes with their neighbours. */
static devbuf_status move_bits(const movement *job, const int64_t *origin, devbuf_view chunk,
                               devbuf_view staged) {
  const int64_t bits = devbuf_type_bits(staged.layout.type);
  const int64_t first = position(&job->entry->tensor.layout, origin, staged.layout.extent, 0);
  const int64_t offset = job->file->header_bytes + job->entry->offset + first / 8 * bits;
  const int64_t bytes = ceil_div((first % 8 + devbuf_count(staged.layout)) * bits, 8);
  staged.layout.offset = first % 8;
  TRY(file_read_part(job->file, job->entry->part, offset, staged.data, bytes));
  if (!job->writing) return devbuf_copy(chunk, staged);
  TRY(devbuf_copy(staged, chunk));
  return write_at(job->file->stream, offset, staged.data, bytes);
}

static devbuf_status move_chunk(const movement *job, const devbuf_shard *within_view,
                                devbuf_view chunk, devbuf_view staged) {
  TRY(devbuf_validate(chunk.layout));
  int64_t origin[DEVBUF_MAX_RANK] = {0};
  for (int axis = 0; axis < chunk.layout.rank; axis++)
    origin[axis] = job->origin[axis] + within_view->origin[axis];
  if (devbuf_type_bits(staged.layout.type) % 8) return move_bits(job, origin, chunk, staged);
  if (job->writing) TRY(devbuf_copy(staged, chunk));
  TRY(move_runs(job, origin, &staged.layout, staged.data));
  return job->writing ? DEVBUF_OK : devbuf_copy(chunk, staged);
}

static devbuf_status move_staged(const movement *job, devbuf_layout box, devbuf_view view) {
  const devbuf_layout *stored = &job->entry->tensor.layout;
  int64_t most = INT64_MAX;
  if (devbuf_type_bits(box.type) % 8) {
    most = run_length(stored, box.extent);
    box.type =
        DEVBUF_U64; /* leaves room for a run that starts up to seven elements into its stage */
  }
  staging s;
  const stage *host = begin_host_staging(&s, box, most);
  while (next_staged(&s)) {
    devbuf_view staged = stage_view(&s, host);
    staged.layout.type = stored->type;
    s.status = move_chunk(job, &s.chunks.shard, devbuf_chunk(view, &s.chunks), staged);
  }
  return end_staging(&s);
}

/* Whether the view is host memory that is laid out as the box is. */
static bool needs_no_stage(const devbuf_view *view, const devbuf_layout *box) {
  const devbuf_layout *layout = &view->layout;
  bool plain = devbuf_info(view->device)->vendor == DEVBUF_CPU && layout->type == box->type &&
               devbuf_type_bits(box->type) % 8 == 0 && !layout->offset && is_evenly_strided(view);
  for (int axis = 0; axis < layout->rank; axis++)
    plain = plain && (layout->extent[axis] == 1 || layout->stride[axis] == box->stride[axis]);
  return plain;
}

static devbuf_status move(movement job, devbuf_view view) {
  const devbuf_layout box = box_of(&job.entry->tensor.layout, view.layout.extent);
  if (devbuf_count(box) == 0) return DEVBUF_OK;
  const bool direct = needs_no_stage(&view, &box);
  if (!direct) TRY(move_staged(&job, box, view));
  if (job.writing) return direct ? move_runs(&job, job.origin, &box, view.data) : DEVBUF_OK;
  /* Whatever the chunks' copies recorded, a file has no seed and may hold poison. */
  const history unknown = {.is_written = false};
  writing w;
  TRY(begin_write(&w, &view, &unknown));
  return end_write(&w, direct ? move_runs(&job, job.origin, &box, view.data) : DEVBUF_OK);
}

static devbuf_status check_place(const devbuf_file *file, int index, const devbuf_shard *shard,
                                 const devbuf_layout *part) {
  const devbuf_tensor *tensor = devbuf_file_tensor(file, index);
  REQUIRE(tensor, "there is no tensor %d among %d", index, file->count);
  const devbuf_layout *whole = &tensor->layout;
  bool fits = part->rank == whole->rank;
  for (int axis = 0; fits && axis < whole->rank; axis++) {
    const int64_t spare = whole->extent[axis] - part->extent[axis];
    fits = shard ? shard->origin[axis] >= 0 && shard->origin[axis] <= spare : spare == 0;
  }
  REQUIRE(fits, "\"%s\" has the shape %s, and the view has %s%s%s", tensor->name,
          TUPLE(whole->rank, whole->extent), TUPLE(part->rank, part->extent), shard ? " from " : "",
          shard ? TUPLE(part->rank, shard->origin) : "");
  return DEVBUF_OK;
}

static const int64_t *origin_of(const devbuf_shard *shard) {
  static const int64_t zeros[DEVBUF_MAX_RANK];
  return shard ? shard->origin : zeros;
}

static devbuf_status read_box(const devbuf_file *file, int index, const devbuf_shard *shard,
                              devbuf_view to) {
  REQUIRE(!file->destination, "the file is not open for reading");
  TRY(check_live_writable_view(&to));
  TRY(check_place(file, index, shard, &to.layout));
  for (int axis = 0; axis < to.layout.rank; axis++)
    REQUIRE(!devbuf_count(to.layout) || !repeats(&to, axis), "axis %d of the view has stride 0",
            axis);
  return move((movement){file, &file->entries[index], origin_of(shard)}, to);
}

static devbuf_status write_text(const devbuf_file *file, const int64_t *origin, devbuf_view from) {
  const devbuf_layout *whole = &file->entries->tensor.layout;
  const int64_t count = devbuf_count(from.layout), first = file->entries->written;
  if (count == 0) return DEVBUF_OK;
  REQUIRE(position(whole, origin, from.layout.extent, 0) == first &&
              run_length(whole, from.layout.extent) == count,
          "CSV must be written in C order, and element %" PRId64 " is next", first);
  REQUIRE(from.layout.type == whole->type, "the tensor is %s, and the view is %s",
          devbuf_type_name(whole->type), devbuf_type_name(from.layout.type));
  return csv_append(file->stream, from, whole, &file->entries->written);
}

static devbuf_status write_box(devbuf_file *file, int index, const devbuf_shard *shard,
                               devbuf_view from) {
  REQUIRE(file->temporary, "the file is not being written");
  TRY(check_live_view(&from));
  TRY(check_place(file, index, shard, &from.layout));
  file_entry *entry = &file->entries[index];
  const int64_t *origin = origin_of(shard);
  if (file->format == &csv_format) {
    TRY(write_text(file, origin, from));
  } else {
    TRY(move((movement){file, entry, origin, true}, from));
    entry->written += devbuf_count(from.layout);
  }
  entry->coverage =
      add_coverage(entry->coverage, coverage_of(from.layout.rank, origin, from.layout.extent));
  return DEVBUF_OK;
}

devbuf_status devbuf_file_read(const devbuf_file *file, int index, const devbuf_shard *shard,
                               devbuf_view to) {
  REQUIRE_POINTER(file);
  return file_blame(file->path, read_box(file, index, shard, to));
}

devbuf_status devbuf_file_write(devbuf_file *file, int index, const devbuf_shard *shard,
                                devbuf_view from) {
  REQUIRE_POINTER(file);
  pthread_mutex_lock(&file->writing);
  const devbuf_status status = write_box(file, index, shard, from);
  pthread_mutex_unlock(&file->writing);
  return file_blame(file->path, status);
}
