/* Statuses and messages, and the qualifiers that every header shares. */
#ifndef DEVBUF_STATUS_H
#define DEVBUF_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define DEVBUF_BEGIN extern "C" {
#define DEVBUF_END }
#else
#define DEVBUF_BEGIN
#define DEVBUF_END
#endif

#define DEVBUF_API __attribute__((visibility("default")))

/* Header-only functions, callable from host code and from HIP and CUDA kernels. */
#if defined(__HIP__) || defined(__CUDACC__)
#define DEVBUF_INLINE static inline __attribute__((host, device, always_inline))
#else
#define DEVBUF_INLINE static inline __attribute__((always_inline, unused))
#endif

/* Enumerators keep their numbers for good, and the order of those means nothing. A struct that may
 * grow ends in `reserved` words, which later members replace: leave them zero. */

DEVBUF_BEGIN

/* A call that fails leaves its arguments as they were and leaks nothing. */
typedef enum devbuf_status {
  DEVBUF_OK = 0,
  DEVBUF_INVALID = 1,
  DEVBUF_UNSUPPORTED = 2,
  DEVBUF_UNAVAILABLE = 3,
  DEVBUF_OUT_OF_MEMORY = 4,
  DEVBUF_DEVICE_LOST = 5,
  DEVBUF_IO = 6,
  DEVBUF_DAMAGED = 7,
  DEVBUF_FAILED = 8 /* a case has a wrong or inconclusive output */
} devbuf_status;

/* The cause of this thread's latest failure. Valid until its next one. */
DEVBUF_API const char *devbuf_error(void);
DEVBUF_API const char *devbuf_status_name(devbuf_status status);
DEVBUF_API const char *devbuf_version(void);

DEVBUF_END
#endif
