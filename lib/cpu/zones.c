/* Painting and scanning zones. Whole words take a loop that vectorises. */
#include "cpu.h"

VECTORISED static void paint_run(const zone *z, int64_t start) {
  const int64_t last = ((start & 63) + z->length - 1) >> 6;
  any64 *words = z->base + (start >> 6);
  const uint64_t pattern = z->pattern;
  paint_word(z, start, 0);
  if (z->twin)
    for (int64_t k = 1; k < last; k++) words[k] = z->twin[(start >> 6) + k];
  else
    for (int64_t k = 1; k < last; k++) words[k] = pattern;
  if (last) paint_word(z, start, last);
}

VECTORISED static void scan_run(const zone *z, int64_t start, changes *found) {
  const int64_t first = start >> 6, last = ((start & 63) + z->length - 1) >> 6;
  uint64_t changed = 0;
  if (z->twin)
    for (int64_t k = first + 1; k < first + last; k++) changed |= z->base[k] ^ z->twin[k];
  else
    for (int64_t k = first + 1; k < first + last; k++) changed |= z->base[k] ^ z->pattern;
  for (int64_t k = 0; k <= last; k += changed || !last ? 1 : last) scan_word(z, start, k, found);
}

void cpu_paint(const zone *zones, int64_t count) {
  for (const zone *z = zones; z < zones + count; z++)
    for (int64_t run = 0; run < zone_runs(z); run++) paint_run(z, run_start(z, run));
}

void cpu_scan(const zone *z, changes *found) {
  for (int64_t run = 0; run < zone_runs(z); run++) scan_run(z, run_start(z, run), found);
}

void cpu_checksum(const zone *z, devbuf_digest *sum) {
  for (int64_t run = 0; run < zone_runs(z); run++)
    for (int64_t k = 0; k < zone_words(z); k++) checksum_word(z, run_start(z, run), k, sum);
}
