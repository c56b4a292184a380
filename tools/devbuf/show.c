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

/* Several running results need not wait for each other. Gives false, and adds nothing, unless the
 * values and their sum are all finite. */
static bool add_ordinary(statistics *s, const double *values, int count) {
  enum { WAYS = 4 };
  double sum[WAYS] = {0}, zeros[WAYS] = {0}, least[WAYS], greatest[WAYS];
  if (count % WAYS) return false;
  for (int k = 0; k < WAYS; k++) least[k] = s->least, greatest[k] = s->greatest;
  for (int i = 0; i < count; i += WAYS)
    for (int k = 0; k < WAYS; k++) {
      const double value = values[i + k];
      sum[k] += value;
      zeros[k] += value == 0 ? 1.0 : 0.0;
      least[k] = value < least[k] ? value : least[k];
      greatest[k] = value > greatest[k] ? value : greatest[k];
    }
  for (int k = 0; k < WAYS; k++)
    if (!isfinite(sum[k])) return false;
  for (int k = 0; k < WAYS; k++) {
    s->sum += sum[k];
    s->zeros += (int64_t)zeros[k];
    s->least = least[k] < s->least ? least[k] : s->least;
    s->greatest = greatest[k] > s->greatest ? greatest[k] : s->greatest;
  }
  s->finite += count;
  return true;
}

/* `values` has room for the chunk's scalars. */
static void add_chunk(statistics *s, devbuf_view chunk, double *values) {
  enum { GROUP = 256 };
  const int parts = devbuf_format_of(chunk.layout.type).parts;
  const int64_t count = devbuf_count(chunk.layout) * parts;
  const devbuf_layout wide =
      devbuf_packed_like(chunk.layout, parts == 2 ? DEVBUF_CF64 : DEVBUF_F64);
  must(devbuf_copy(devbuf_wrap_host(values, wide), chunk));
  for (int64_t first = 0; first < count; first += GROUP) {
    const int n = count - first < GROUP ? (int)(count - first) : GROUP;
    if (!add_ordinary(s, values + first, n))
      for (int i = 0; i < n; i++) add_scalar(s, values[first + i]);
  }
}

static void print_statistics(devbuf_device *device, operand tensor) {
  scan s = scan_of(device, tensor);
  const devbuf_view *chunk = add_source(&s, tensor);
  statistics sum = {.least = INFINITY, .greatest = -INFINITY};
  size_t most = 2; /* parts */
  for (int axis = 0; axis < tensor_of(tensor)->layout.rank; axis++)
    most *= (size_t)s.chunks.step[axis];
  double *values = allocate(most, sizeof *values);
  while (next_chunk(&s)) add_chunk(&sum, *chunk, values);
  free(values);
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
