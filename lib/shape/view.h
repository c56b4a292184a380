/* Checks on views, and their tables. */
#ifndef SHAPE_VIEW_H
#define SHAPE_VIEW_H

#include "storage.h"

devbuf_status check_view(const devbuf_view *view);
devbuf_status check_writable_view(const devbuf_view *view);

/* Gives the shard of a view that is the whole tensor, or checks and gives the one that is passed.
 */
devbuf_status resolve_shard(const devbuf_layout *layout, const devbuf_shard *given,
                            devbuf_shard *shard);

bool same_shape(const devbuf_layout *a, const devbuf_layout *b);
bool has_tables(const devbuf_view *view);

/* Whether all coordinates of an axis name the same memory, and there are several. */
bool repeats(const devbuf_view *view, int axis);

/* Gives the view with its tables copied to host memory, which the caller frees through *owned. */
devbuf_status fetch_tables(const devbuf_view *view, devbuf_view *fetched, void **owned);

/* Whether each element of one view lies exactly where that of the other does. */
bool same_places(const devbuf_view *a, const devbuf_view *b);

/* Whether two views have a bit in common. It errs towards yes for band, packed and ragged storage.
 */
devbuf_status views_overlap(const devbuf_view *a, const devbuf_view *b, bool *overlap);

#endif
