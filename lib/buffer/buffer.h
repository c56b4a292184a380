/* What the core keeps for a buffer. The device's lock guards all that a check reads. */
#ifndef BUFFER_BUFFER_H
#define BUFFER_BUFFER_H

#include "runtime/device.h"

/* Where a buffer's parts lie in its block. */
typedef struct placement {
  devbuf_view view;
  char *low;           /* the lowest address of the capacity */
  int64_t bytes;       /* of the capacity */
  int64_t front, rear; /* bytes of guard */
} placement;

typedef struct zone_list {
  int64_t count, capacity;
  zone *zones;
  devbuf_region *regions;
} zone_list;

struct devbuf_buffer {
  TAILQ_ENTRY(devbuf_buffer) link;
  devbuf_device *device;
  char name[128];
  devbuf_options options; /* with the defaults filled in */
  int tag;                /* picks the poison of the guards */
  int64_t room;           /* the most bytes of capacity that a resize may take */
  bool freed;
  block block, tables, snapshot; /* the last two only with a pointer table, and while frozen */
  placement at;
  zone_list margins, elements; /* the elements' zones only while frozen */
};

/* ---- placement.c ---- */

/* Checks a layout against the buffer's options, and works out its view and its bytes. */
devbuf_status measure_buffer(const devbuf_buffer *buffer, devbuf_layout layout, placement *at);
int64_t block_bytes_for(const devbuf_buffer *buffer, const placement *at);

/* Places a measured buffer in its block, makes its tables and zones, and fills it. */
devbuf_status furnish_buffer(devbuf_buffer *buffer, fill_job *job);

/* ---- zones.c ---- */

/* The guards, padding and gaps of a placed buffer, or else its elements. `view` has host tables. */
devbuf_status list_zones(const devbuf_buffer *buffer, const devbuf_view *view, bool elements,
                         zone_list *list);
void clear_zones(zone_list *list);

/* The coordinates that would address a byte at this offset from the lowest address. */
void locate_damage(const devbuf_buffer *buffer, devbuf_damage *damage);

/* ---- check.c: all under the device's lock ---- */

/* Puts the buffer's damage on record, and mends it so that it is not found twice. */
devbuf_status inspect_buffer(devbuf_buffer *buffer);

/* Paints the margins again, and takes the frozen elements as they are now. */
devbuf_status mend_buffer(devbuf_buffer *buffer);
void unfreeze(devbuf_buffer *buffer);

/* Inspects the freed buffers, and gives their memory to the pool. */
devbuf_status recycle_freed(devbuf_device *device);

/* ---- buffer.c ---- */

void destroy_freed(devbuf_device *device);

/* Destroys every buffer. Adds the live ones to the message of `status`, as leaks. */
devbuf_status discard_buffers(devbuf_device *device, devbuf_status status);

/* ---- bytes.c ---- */

/* Bytes in the same kind of memory as the buffer, as a view. */
devbuf_view byte_view(const devbuf_buffer *buffer, char *base, int64_t bytes);

#endif
