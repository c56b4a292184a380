/* devbuf show. */
#include "command.h"

#include <stdlib.h>
#include <string.h>

/* Of scalars: the two parts of a complex element count separately. */
typedef struct statistics {
  int64_t finite, zeros, nans, infinities, never_written;
  double least, greatest;
  long double sum;
} statistics;

static void add_scalar(statistics *s, double value) {
  if (isfinite(value)) {
    s->finite++;
    s->zeros += value == 0;
    s->sum += value;
    s->least = value < s->least ? value : s->least;
    s->greatest = value > s->greatest ? value : s->greatest;
  } else if (devbuf_is_marked(devbuf_format_of(DEVBUF_F64), devbuf_f64_bits(value))) {
    s->never_written++;
  } else {
    s->nans += isnan(value) != 0;
    s->infinities += !isnan(value);
  }
}

static statistics with_chunk(statistics sum, devbuf_view chunk) {
  const int parts = devbuf_format_of(chunk.layout.type).parts;
  const int64_t count = devbuf_count(chunk.layout) * parts;
  double *values = allocate((size_t)count, sizeof *values);
  const devbuf_layout wide =
      devbuf_packed_like(chunk.layout, parts == 2 ? DEVBUF_CF64 : DEVBUF_F64);
  must(devbuf_copy(devbuf_wrap_host(values, wide), chunk));
  for (int64_t i = 0; i < count; i++) add_scalar(&sum, values[i]);
  free(values);
  return sum;
}

static void print_statistics(devbuf_device *device, operand tensor) {
  scan s = scan_of(device, tensor);
  const devbuf_view *chunk = add_source(&s, tensor);
  statistics sum = {.least = INFINITY, .greatest = -INFINITY};
  while (next_chunk(&s)) sum = with_chunk(sum, *chunk);
  must(s.status);
  if (sum.finite)
    printf("  min %.9g, max %.9g, mean %.6Lg\n", sum.least, sum.greatest, sum.sum / sum.finite);
  printf("  %" PRId64 " zero, %" PRId64 " NaN, %" PRId64 " infinite", sum.zeros, sum.nans,
         sum.infinities);
  /* In other types, poison is also a value that a kernel may write. */
  const devbuf_format format = devbuf_format_of(tensor_of(tensor)->layout.type);
  if (devbuf_is_marked(format, format.poison))
    printf(", %" PRId64 " never written", sum.never_written);
  putchar('\n');
}

/* Prints lines of CSV in aligned columns. */
static void print_table(const char *csv, const char *line_end) {
  int width = 0;
  for (const char *cell = csv; *cell; cell += strcspn(cell, ",\n") + 1)
    if ((int)strcspn(cell, ",\n") > width) width = (int)strcspn(cell, ",\n");
  for (const char *cell = csv; *cell; cell++) {
    const int length = (int)strcspn(cell, ",\n");
    printf("  %*.*s", width, length, cell);
    cell += length;
    if (*cell == '\n') puts(line_end);
  }
}

/* The top left corner of the first item. */
static void print_corner(const devbuf_file *file, int index) {
  enum { SIDE = 6 };
  const devbuf_layout whole = devbuf_file_tensor(file, index)->layout;
  int64_t extent[DEVBUF_MAX_RANK] = {0};
  bool wider = false, longer = false;
  for (int axis = 0; axis < whole.rank; axis++) {
    const int64_t most = axis < whole.rank - 2 ? 1 : SIDE;
    extent[axis] = whole.extent[axis] < most ? whole.extent[axis] : most;
    if (whole.extent[axis] > most) *(axis > 0 && axis == whole.rank - 1 ? &wider : &longer) = true;
  }
  double elements[SIDE * SIDE * 2] = {0};
  const devbuf_view corner =
      devbuf_wrap_host(elements, devbuf_strided(whole.type, whole.rank, extent, NULL));
  must(devbuf_file_read(file, index, &(devbuf_shard){{0}}, corner));
  char csv[SIDE * SIDE * 2 * (DEVBUF_SCALAR_TEXT + 2)] = "";
  FILE *stream = fmemopen(csv, sizeof csv, "w");
  if (!stream) DIE("out of memory");
  must(devbuf_write_csv(stream, corner));
  fclose(stream);
  print_table(csv, wider ? "  ..." : "");
  if (longer) puts("  ...");
}

static void print_contents(const options *given, devbuf_device *device, const devbuf_file *file) {
  enum { FEW = 4 };
  print_text(stdout, devbuf_file_path(file));
  putchar('\n');
  for (const char *const *pair = devbuf_file_metadata(file); *pair; pair += 2) {
    fputs("  ", stdout);
    print_text(stdout, pair[0]);
    fputs(" = ", stdout);
    print_text(stdout, pair[1]);
    putchar('\n');
  }
  int first;
  const int end = chosen_tensors(file, given->tensor, &first);
  for (int index = first; index < end; index++) {
    const devbuf_tensor *tensor = devbuf_file_tensor(file, index);
    print_text(stdout, tensor->name);
    printf(": %s %s\n", devbuf_type_name(tensor->layout.type),
           SHAPE(tensor->layout.rank, tensor->layout.extent));
    if (devbuf_count(tensor->layout) == 0) continue;
    print_statistics(device, (operand){file, index});
    if (end - first <= FEW) print_corner(file, index);
  }
}

result run_show(const options *given, devbuf_device *device) {
  return for_each_file(given, device, print_contents);
}
