/* Raw copies to and from buffers. */
#include "buffer.h"
#include "runtime/runner.h"

#include <devbuf/copy.h>

devbuf_view byte_view(const devbuf_buffer *b, char *base, int64_t bytes) {
  return devbuf_wrap(b->device, b->options.memory, base, devbuf_flat(DEVBUF_U8, bytes));
}

static devbuf_status range_of(const devbuf_buffer *buffer, int64_t offset, int64_t bytes,
                              devbuf_view *range) {
  REQUIRE_POINTER(buffer);
  REQUIRE(offset >= 0 && bytes >= 0 && bytes <= buffer->at.bytes - offset,
          "%" PRId64 " bytes at offset %" PRId64 " do not fit in a buffer of %" PRId64 " bytes",
          bytes, offset, buffer->at.bytes);
  *range = byte_view(buffer, buffer->at.low + offset, bytes);
  return DEVBUF_OK;
}

static bool has_padding(const devbuf_buffer *b) {
  const int64_t low = (b->at.low - b->block.base) * 8, high = low + b->at.bytes * 8;
  for (int64_t z = 0; z < b->margins.count; z++)
    if (b->margins.zones[z].start >= low && b->margins.zones[z].start < high) return true;
  return false;
}

/* Raw bytes run over the padding, so it is checked before and painted again after. */
static devbuf_status write_padded(devbuf_buffer *b, const devbuf_view *range,
                                  const devbuf_view *from) {
  TRY(inspect_buffer(b));
  TRY(devbuf_copy(*range, *from));
  return mend_buffer(b);
}

static devbuf_status write_bytes(devbuf_buffer *to, int64_t offset, const devbuf_view *from) {
  devbuf_view range;
  TRY(range_of(to, offset, from->layout.extent[0], &range));
  return has_padding(to) ? LOCKED(to->device, write_padded(to, &range, from))
                         : devbuf_copy(range, *from);
}

devbuf_status devbuf_upload(devbuf_buffer *to, int64_t offset, const void *from, int64_t bytes) {
  const devbuf_view source = devbuf_wrap_host(from, devbuf_flat(DEVBUF_U8, bytes));
  return write_bytes(to, offset, &source);
}

devbuf_status devbuf_download(void *to, const devbuf_buffer *from, int64_t offset, int64_t bytes) {
  devbuf_view range;
  TRY(range_of(from, offset, bytes, &range));
  return devbuf_copy(devbuf_wrap_host(to, range.layout), range);
}

devbuf_status devbuf_copy_bytes(devbuf_buffer *to, int64_t to_offset, const devbuf_buffer *from,
                                int64_t from_offset, int64_t bytes) {
  devbuf_view range;
  TRY(range_of(from, from_offset, bytes, &range));
  return write_bytes(to, to_offset, &range);
}
