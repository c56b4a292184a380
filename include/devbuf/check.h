/* Damage: writes to memory that a kernel had no right to change. */
#ifndef DEVBUF_CHECK_H
#define DEVBUF_CHECK_H

#include <devbuf/buffer.h>

DEVBUF_BEGIN

typedef enum devbuf_region {
  DEVBUF_FRONT_GUARD = 0,
  DEVBUF_REAR_GUARD = 1,
  DEVBUF_PADDING = 2,
  DEVBUF_ITEM_GAP = 3, /* between batch items, or the guard zones of a pointer table's items */
  DEVBUF_FROZEN = 4,
  DEVBUF_POINTER_TABLE = 5 /* the offset counts from its start, and the coordinate is its entry */
} devbuf_region;

/* The damage to one region of one buffer. */
typedef struct devbuf_damage {
  char name[128];
  bool freed;
  devbuf_region region;
  int64_t bytes;  /* how many changed; 0 if frozen data changed and nothing tells where */
  int64_t offset; /* of the first, from the buffer's lowest address; negative in the front guard */
  /* The coordinates that would address it, which lie outside the shape unless it is frozen. */
  int rank;
  int64_t at[DEVBUF_MAX_RANK];
  uint64_t reserved[4];
} devbuf_damage;

#define DEVBUF_LISTED_DAMAGE 16

typedef struct devbuf_damage_report {
  int64_t count; /* damaged regions; the first DEVBUF_LISTED_DAMAGE are listed */
  devbuf_damage listed[DEVBUF_LISTED_DAMAGE];
  uint64_t reserved[4];
} devbuf_damage_report;

/* Checks every buffer of the device, and those freed since the last check. Gives DEVBUF_DAMAGED,
 * with the report as text in devbuf_error(). Damage is reported once. `report` may be NULL. */
DEVBUF_API devbuf_status devbuf_check(devbuf_device *device, devbuf_damage_report *report);

/* From now on any change to the elements is damage, unless devbuf itself made it. A frozen buffer
 * keeps a second copy of its memory, unless one fill made all its data. */
DEVBUF_API devbuf_status devbuf_freeze(devbuf_buffer *buffer);
/* Earlier changes stay on record. */
DEVBUF_API devbuf_status devbuf_thaw(devbuf_buffer *buffer);

DEVBUF_END
#endif
