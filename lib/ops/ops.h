/* The operations on views. They know nothing of buffers: buffer/ wraps them in the public calls. */
#ifndef OPS_OPS_H
#define OPS_OPS_H

#include "runtime/runner.h"

#include <devbuf/fill.h>

/* ---- generator.c ---- */

/* DEVBUF_SEED as a number, 0 if it is not set. */
devbuf_status read_salt(uint64_t *salt);

/* Takes the next `count` fills of a generator that threads may share, and gives it as it was. */
devbuf_rng claim_fills(devbuf_rng *rng, uint64_t count);
/* Undoes a claim after a failure, unless another thread has claimed since. */
void return_fills(devbuf_rng *rng, devbuf_rng claimed, uint64_t count);

/* ---- pattern.c ---- */

bool is_random(const devbuf_pattern *pattern);

/* ---- recipe.c ---- */

/* Checks a pattern, and works out the job's recipe. `rng` may be NULL unless it is random. */
devbuf_status prepare_fill(fill_job *job, const devbuf_layout *layout, const devbuf_shard *shard,
                           const devbuf_pattern *pattern, const devbuf_rng *rng);

/* ---- band.c ---- */

/* The diagonals that all the views store, within a triangle, in the whole tensor's coordinates. */
devbuf_status effective_band(const devbuf_view *views, int count, const devbuf_shard *shard,
                             devbuf_triangle triangle, devbuf_band *band);

/* ---- representable.c ---- */

double lowest_value(devbuf_format f);
double highest_value(devbuf_format f);

/* Refuses a value that the format would clamp, overflow or flush to zero. */
devbuf_status check_representable(devbuf_format f, double value);

/* Likewise for the values of a pattern over `count` elements. */
devbuf_status check_pattern_fits(devbuf_format f, const devbuf_pattern *pattern, double count);

/* ---- fill.c ---- */

/* Completes a prepared job for a valid view that is not empty. It paints up to FILL_ZONES zones of
 * the same memory on the way. */
void plan_fill(fill_job *job, const devbuf_view *view, const devbuf_shard *shard, const zone *zones,
               int count);

/* Plans and starts it, for any valid view and any number of zones. If there are any, they must be
 * all the margins of a buffer, and the view all its elements. */
devbuf_status run_fill(const devbuf_view *view, fill_job *job, const devbuf_shard *shard,
                       const zone *zones, int64_t count);

/* ---- zone_jobs.c: as submit and run_jobs, with one result for all the zones ---- */

devbuf_status run_on_zones(devbuf_device *runner, job_kind kind, const zone *zones, int64_t count,
                           void *result);

devbuf_status paint_zones(devbuf_device *runner, const zone *zones, int64_t count);
devbuf_status postpone_checksum(devbuf_device *runner, const zone *zones, int64_t count,
                                devbuf_digest *sum);

/* ---- copy.c ---- */

/* Refuses what devbuf_copy refuses, and brings two valid views to one shape. Sets *needed if there
 * is anything to write. */
devbuf_status prepare_copy(devbuf_view *to, devbuf_view *from, unsigned flags, bool *needed);
devbuf_status run_copy(const devbuf_view *to, const devbuf_view *from, unsigned flags);

/* ---- compare.c and digest.c, for valid views ---- */

/* The tolerance's trust must be resolved. The report has no seed. It does not wait for the user's
 * kernels: see begin_reading. */
devbuf_status compare_views(devbuf_view got, devbuf_view want, const devbuf_shard *shard,
                            const devbuf_tolerance *tolerance, devbuf_report *report);
devbuf_status digest_view(const devbuf_view *view, const devbuf_shard *shard,
                          devbuf_digest *digest);

/* ---- tables.c ---- */

/* Gives the view with its tables copied to host memory, which the caller frees through *owned. */
devbuf_status fetch_tables(const devbuf_view *view, devbuf_view *fetched, void **owned);

/* As host_views_overlap and same_places, for any valid views. Empty ones have nothing in common. */
devbuf_status views_overlap(const devbuf_view *a, const devbuf_view *b, bool *overlap);
devbuf_status views_coincide(const devbuf_view *a, const devbuf_view *b, bool *same);

#endif
