/* The CPU backend. */
#ifndef CPU_CPU_H
#define CPU_CPU_H

#include "../backend.h"

extern const backend cpu_backend;

/* Compiles a function for each vector width, and picks one when the library loads. ThreadSanitizer
 * cannot run code that early. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12 && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

enum { MAX_THREADS = 64 };

/* DEVBUF_THREADS, or else the cores that this process may use. */
int cpu_threads(void);

/* Calls `work` on consecutive ranges that cover [0, count), each of at least `grain` and on a
 * thread of its own, under the default floating-point modes. `share` numbers them from 0. Returns
 * how many there were. */
typedef void range_work(void *argument, int64_t begin, int64_t end, int share);
int in_parallel(int64_t count, int64_t grain, range_work *work, void *argument);

/* `blocks` needs room for `count` rounded up to a multiple of 8. */
void philox_blocks(random_stream stream, uint64_t first, int64_t count, random_block *blocks);

devbuf_status cpu_fill(backend_context *context, const fill_job *job);
devbuf_status cpu_copy(backend_context *context, const copy_job *job);
devbuf_status cpu_product(backend_context *context, const struct product_job *job);
devbuf_status cpu_paint(backend_context *context, const zone *zones, int64_t count);
devbuf_status cpu_scan(backend_context *context, const zone *zones, int64_t count, changes *found);
devbuf_status cpu_compare(backend_context *context, const compare_job *job, tally *result,
                          uint32_t *map);
devbuf_status cpu_sum_lines(backend_context *context, const norm_job *job, line_sum *sums,
                            norm_result *result);
devbuf_status cpu_digest(backend_context *context, const space *walk, devbuf_digest *digest);

#endif
