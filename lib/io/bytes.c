/* Stretches of bytes in an open file. */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

devbuf_status read_at(FILE *stream, int64_t offset, void *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t got =
        pread(fileno(stream), (char *)data + done, (size_t)(bytes - done), offset + done);
    if (got < 0 && errno != EINTR) return FAIL(DEVBUF_IO, "cannot read: %m");
    REQUIRE(got != 0, "the file is truncated: it ends before byte %" PRId64, offset + bytes);
    done += got > 0 ? got : 0;
  }
  return DEVBUF_OK;
}

devbuf_status write_at(FILE *stream, int64_t offset, const void *data, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const ssize_t put =
        pwrite(fileno(stream), (const char *)data + done, (size_t)(bytes - done), offset + done);
    if (put < 0 && errno != EINTR) return FAIL(DEVBUF_IO, "cannot write: %m");
    done += put > 0 ? put : 0;
  }
  return DEVBUF_OK;
}

/* Finds out at once that a file does not fit. It asks first, because a reservation that fails has
 * filled the disk on its way. Some file systems report no size. */
devbuf_status reserve_bytes(FILE *stream, int64_t offset, int64_t bytes) {
  struct statvfs disk;
  const bool too_large = fstatvfs(fileno(stream), &disk) == 0 && disk.f_blocks &&
                         (uint64_t)bytes > disk.f_bfree * disk.f_frsize;
  errno = too_large ? ENOSPC : posix_fallocate(fileno(stream), offset, bytes);
  return errno ? FAIL(DEVBUF_IO, "cannot reserve %" PRId64 " bytes: %m", bytes) : DEVBUF_OK;
}
