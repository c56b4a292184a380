/* Blocks of memory, kept for reuse. Work that used a block is ordered before its next use by the
 * stream; whoever gives back a block that the host can see waits for the device first. */
#ifndef RUNTIME_POOL_H
#define RUNTIME_POOL_H

#include "device.h"

/* Fills in the block's base, and may round its size up. */
devbuf_status take_block(devbuf_device *device, block *block);

/* Ignores a block that was never taken. */
void give_block(devbuf_device *device, const block *block);

/* Releases blocks, oldest first, until at most `keep` bytes are pooled. */
void empty_pool(devbuf_device *device, int64_t keep);

#endif
