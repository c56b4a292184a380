/* Moving elements between a view and a box of a tensor in a file. */
#include "file.h"

#include <devbuf/copy.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STAGE_BYTES = 16 << 20 };

devbuf_status file_read_at(const devbuf_file *file, int64_t offset, void *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got =
        pread(fileno(file->stream), (char *)data + done, (size_t)(bytes - done), offset + done);
    if (got < 0 && errno != EINTR) return FAIL(DEVBUF_IO, "cannot read: %m");
    REQUIRE(got != 0, "the file is truncated: it ends before byte %" PRId64, offset + bytes);
    done += got > 0 ? got : 0;
  }
  return DEVBUF_OK;
}

devbuf_status file_write_at(const devbuf_file *file, int64_t offset, const void *data,
                            int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put = pwrite(fileno(file->stream), (const char *)data + done,
                               (size_t)(bytes - done), offset + done);
    if (put < 0 && errno != EINTR) return FAIL(DEVBUF_IO, "cannot write: %m");
    done += put > 0 ? put : 0;
  }
  return DEVBUF_OK;
}

static bool is_fortran(const devbuf_layout *packed) {
  return packed->rank > 1 && packed->stride[0] < packed->stride[packed->rank - 1];
}

/* The axes of a packed layout, from the fastest to the slowest. */
static int nth_axis(const devbuf_layout *packed, int n) {
  return is_fortran(packed) ? n : packed->rank - 1 - n;
}

/* Doubles the box along the fastest axis of `order` that it does not yet span, within the limit. */
static bool grow(int64_t *size, const int64_t *extent, const devbuf_layout *order, int64_t limit) {
  for (int axis = 0; axis < order->rank; axis++) limit /= size[axis];
  for (int n = 0; n < order->rank; n++) {
    const int axis = nth_axis(order, n);
    if (size[axis] >= extent[axis]) continue;
    if (limit < 2) return false;
    size[axis] = LESSER(size[axis] * 2, extent[axis]);
    return true;
  }
  return false;
}

static devbuf_chunks boxes_of(devbuf_layout layout, const devbuf_layout *a, const devbuf_layout *b,
                              int64_t limit) {
  devbuf_chunks chunks = devbuf_chunks_of(layout, limit);
  if (devbuf_count(layout) <= 0 || a->rank != layout.rank || b->rank != layout.rank) return chunks;
  for (int axis = 0; axis < layout.rank; axis++) chunks.step[axis] = 1;
  while (grow(chunks.step, layout.extent, a, limit)) grow(chunks.step, layout.extent, b, limit);
  return chunks;
}

devbuf_chunks devbuf_file_chunks(devbuf_layout a, devbuf_layout b, int64_t max_elements) {
  return boxes_of(a, &a, &b, max_elements);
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

typedef struct transfer {
  const devbuf_file *file;
  const file_entry *entry;
  bool writing;
  char *stage;
} transfer;

/* Moves a box of whole-byte elements, which `data` holds packed in the file's order. */
static devbuf_status move_runs(const transfer *job, const int64_t *origin, const devbuf_layout *box,
                               char *data) {
  const devbuf_layout *stored = &job->entry->tensor.layout;
  const int64_t width = devbuf_type_bits(stored->type) / 8, count = devbuf_count(*box);
  const int64_t run = run_length(stored, box->extent);
  for (int64_t i = 0; i < count; i += run) {
    const int64_t offset = job->file->header_bytes + job->entry->offset +
                           position(stored, origin, box->extent, i) * width;
    TRY(job->writing ? file_write_at(job->file, offset, data + i * width, run * width)
                     : file_read_at(job->file, offset, data + i * width, run * width));
  }
  if (job->entry->big_endian) swap_bytes(data, count * width, devbuf_format_of(stored->type).bits);
  return DEVBUF_OK;
}

/* Moves one run of elements that share their bytes with their neighbours. */
static devbuf_status move_bits(const transfer *job, const int64_t *origin, devbuf_layout box,
                               devbuf_view part) {
  const int64_t bits = devbuf_type_bits(box.type);
  const int64_t first = position(&job->entry->tensor.layout, origin, box.extent, 0);
  const int64_t offset = job->file->header_bytes + job->entry->offset + first / 8 * bits;
  const int64_t bytes = ((first % 8 + devbuf_count(box)) * bits + 7) / 8;
  box.offset = first % 8;
  const devbuf_view staged = devbuf_wrap_host(job->stage, box);
  TRY(file_read_at(job->file, offset, job->stage, bytes));
  if (!job->writing) return devbuf_copy(part, staged);
  TRY(devbuf_copy(staged, part));
  return file_write_at(job->file, offset, job->stage, bytes);
}

static devbuf_layout box_of(const devbuf_layout *stored, const devbuf_view *view) {
  return file_layout(stored->type, stored->rank, view->layout.extent, is_fortran(stored));
}

static devbuf_status move_staged(const transfer *job, const int64_t *origin, devbuf_view part) {
  TRY(devbuf_validate(part.layout));
  const devbuf_layout box = box_of(&job->entry->tensor.layout, &part);
  if (devbuf_type_bits(box.type) % 8) return move_bits(job, origin, box, part);
  const devbuf_view staged = devbuf_wrap_host(job->stage, box);
  if (job->writing) TRY(devbuf_copy(staged, part));
  TRY(move_runs(job, origin, &box, job->stage));
  return job->writing ? DEVBUF_OK : devbuf_copy(part, staged);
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

static devbuf_status move(transfer job, const int64_t *origin, devbuf_view view) {
  const devbuf_layout *stored = &job.entry->tensor.layout, box = box_of(stored, &view);
  if (devbuf_count(box) == 0) return DEVBUF_OK;
  if (needs_no_stage(&view, &box)) return move_runs(&job, origin, &box, view.data);

  const int64_t bits = devbuf_type_bits(stored->type);
  const int64_t most = bits % 8 ? run_length(stored, box.extent) : devbuf_count(box);
  const int64_t limit = LESSER(most, STAGE_BYTES * INT64_C(8) / bits);
  job.stage = malloc((size_t)((limit + 16) * bits / 8));
  REQUIRE_MEMORY(job.stage);
  devbuf_status status = DEVBUF_OK;
  devbuf_chunks chunks = boxes_of(view.layout, stored, stored, limit);
  while (status == DEVBUF_OK && devbuf_next_chunk(&chunks)) {
    int64_t at[DEVBUF_MAX_RANK] = {0};
    for (int axis = 0; axis < box.rank; axis++) at[axis] = origin[axis] + chunks.shard.origin[axis];
    status = move_staged(&job, at, devbuf_chunk(view, &chunks));
  }
  free(job.stage);
  return status;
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
  TRY(check_writable_view(&to));
  TRY(check_place(file, index, shard, &to.layout));
  for (int axis = 0; axis < to.layout.rank; axis++)
    REQUIRE(!devbuf_count(to.layout) || !repeats(&to, axis), "axis %d of the view has stride 0",
            axis);
  return move((transfer){file, &file->entries[index]}, origin_of(shard), to);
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
  return csv_append(file->stream, from, whole, first);
}

static devbuf_status write_box(devbuf_file *file, int index, const devbuf_shard *shard,
                               devbuf_view from) {
  REQUIRE(file->temporary, "the file is not being written");
  TRY(check_view(&from));
  TRY(check_place(file, index, shard, &from.layout));
  TRY(file->format == &csv_format
          ? write_text(file, origin_of(shard), from)
          : move((transfer){file, &file->entries[index], true}, origin_of(shard), from));
  file->entries[index].written += devbuf_count(from.layout);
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
  return file_blame(file->path, write_box(file, index, shard, from));
}
