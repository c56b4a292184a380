/* How fast the CPU writes and copies. */
#include "peer.h"
#include "threads.h"

#include <string.h>

static void set_share(const void *context, int64_t start, int64_t count) {
  const peer_job *job = context;
  memset((char *)job->a + start, PEER_BYTE, (size_t)count);
}

static void copy_share(const void *context, int64_t start, int64_t count) {
  const peer_job *job = context;
  memcpy((char *)job->a + start, (const char *)job->b + start, (size_t)count);
}

static const char *set(peer_job *job) {
  in_threads(set_share, job, job->bytes);
  return NULL;
}

static const char *copy(peer_job *job) {
  in_threads(copy_share, job, job->bytes);
  return NULL;
}

peer bench_peers[] = {{"fill constant f32", "memset", set}, {"copy f32", "memcpy", copy}, {0}};
