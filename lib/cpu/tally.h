/* The exact pass of a comparison on the CPU. */
#ifndef CPU_TALLY_H
#define CPU_TALLY_H

#include "tiles.h"

/* `codes` has wide lanes for each view. Threads may share the map. */
void tally_tile(const compare_job *job, const tile *t, const lanes *codes, tally *sum,
                uint32_t *map);

#endif
