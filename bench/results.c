/* A result as a line of the printed table, and as CSV with a line for each of its goals. */
#include "bench.h"

#include <inttypes.h>
#include <string.h>

#define EXTRA_MEMORY_LIMIT (16 * MIB)

void print_headings(const devbuf_device_info *device, FILE *csv) {
  printf("%s: %s\n%-38s %4s %9s %6s  reference, ratio/target\n", device->name, device->model, "row",
         "size", "us", "GB/s");
  if (csv)
    fputs("device,model,name,by,size,microseconds,gbps,reference,ratio,target,met,error\n", csv);
  fflush(NULL);
}

static void write_line(FILE *csv, const result *r, standing s, bool met) {
  if (!csv) return;
  fprintf(csv, "%s,\"%s\",%s,\"%s\",%" PRId64 ",", r->device->name, r->device->model, r->row->name,
          r->by, r->size);
  if (r->state != TIMED) {
    fputs(",,,,,,\"", csv);
    for (const char *c = r->cause; *c; c++) fprintf(csv, *c == '"' ? "\"%c" : "%c", *c);
    fputs("\"\n", csv);
    return;
  }
  fprintf(csv, "%.3f,%.6g,", r->seconds * 1e6, (double)r->moved / r->seconds / 1e9);
  fprintf(csv, s.label ? "%s,%.4f," : ",,", s.label, s.ratio);
  fprintf(csv, s.target > 0 ? "%g,%s,\n" : ",,\n", s.target, met ? "yes" : "no");
}

static int print_standing(const result *r, standing s, bool met, FILE *csv) {
  printf("  %s %.2f", s.label, s.ratio);
  if (s.target > 0) printf("/%.2g %s", s.target, met ? "ok" : "MISS");
  write_line(csv, r, s, met);
  return s.target > 0 && !met;
}

int print_result(const result *r, const standing *standings, int count, FILE *csv) {
  char name[sizeof r->row->name + sizeof r->by + 3];
  snprintf(name, sizeof name, strcmp(r->by, DEVBUF) ? "%s [%s]" : "%s", r->row->name, r->by);
  const int unit = (r->size >= MIB) + (r->size >= GIB);
  printf("%-38s %3" PRId64 "%c ", name, r->size >> 10 * (unit + 1), "KMG"[unit]);

  int misses = 0;
  if (r->state == TIMED)
    printf("%9.1f %6.*f", r->seconds * 1e6, (double)r->moved < r->seconds * 1e11,
           (double)r->moved / r->seconds / 1e9);
  else
    printf("%s: %s", r->state == SKIPPED ? "skipped" : "FAILED", r->cause);
  for (int i = 0; i < count; i++)
    misses += print_standing(r, standings[i], standings[i].ratio >= standings[i].target, csv);
  if (r->state == TIMED && r->extra >= 0) {
    const standing memory = {"extra MiB", (double)r->extra / MIB, (double)EXTRA_MEMORY_LIMIT / MIB};
    misses += print_standing(r, memory, r->extra < EXTRA_MEMORY_LIMIT, csv);
  } else if (!count && r->state != SKIPPED) {
    write_line(csv, r, (standing){0}, false);
  }
  putchar('\n');
  fflush(NULL);
  return misses;
}
