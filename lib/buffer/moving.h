/* Buffers that a case owns. Between trials they move within their memory, their margins get another
 * poison, and their contents are put back. These calls take the ledger's lock themselves. */
#ifndef BUFFER_MOVING_H
#define BUFFER_MOVING_H

#include "buffer.h"

/* Whether it should have had unmapped memory around it, and the device could not give that. */
bool lacks_fences(const buffer_state *b);

/* Whether a view is of such a buffer. */
bool is_owned(const devbuf_view *view);

/* Two ways to keep the data: frozen, or in a copy, for a buffer that the kernel will overwrite. */
devbuf_status freeze_owned(buffer_state *b);
devbuf_status remember_data(buffer_state *b);

/* Moves the buffer, and fills it with `poison`, or with the data that was kept if that is NULL.
 * finish_reset must follow. Small buffers share a launch if all the first calls come first. */
devbuf_status reset_buffer(buffer_state *b, spot where, poison_kind margins,
                           const devbuf_pattern *poison);
devbuf_status finish_reset(buffer_state *b);

/* ---- A row count for each item ---- */

devbuf_status limit_rows(buffer_state *b, const int64_t *rows);

/* The rows that are not used hold the margins' poison for the kernel, and zeros for references. */
devbuf_status paint_unused_rows(buffer_state *b);
devbuf_status clear_unused_rows(buffer_state *b);
/* The same rows of any view of the buffer's shape. */
devbuf_status clear_unused_rows_of(const buffer_state *b, devbuf_view view);

#endif
