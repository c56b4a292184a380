/* What the parts of the devbuf command share. */
#ifndef COMMAND_H
#define COMMAND_H

#include <devbuf/devbuf.h>

#include <inttypes.h>
#include <stdio.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Exit statuses, as diff(1) has them. */
typedef enum result { SUCCESS, DIFFERENT, TROUBLE } result;

/* ---- options.c ---- */

typedef struct options {
  char **operands;
  int operand_count;
  const char *device, *tensor, *output, *png;
  devbuf_type type;
  int rank; /* -1 without --shape */
  int64_t extent[DEVBUF_MAX_RANK];
  devbuf_pattern fill;
  uint64_t seed;
  unsigned copy_flags;
  bool has_rule;
  devbuf_tolerance tolerance;
  bool json, exhaustive, pins, help;
} options;

/* argv[0] is the subcommand, and `allowed` lists its options, each with a space on both sides. */
options parse_options(int argc, char **argv, const char *allowed);

/* ---- The subcommands ---- */

result run_devices(const options *given, devbuf_device *device);
result run_selftest(const options *given, devbuf_device *device);
result run_gen(const options *given, devbuf_device *device);
result run_convert(const options *given, devbuf_device *device);
result run_show(const options *given, devbuf_device *device);
result run_digest(const options *given, devbuf_device *device);
result run_diff(const options *given, devbuf_device *device);

/* ---- terminal.c ---- */

/* Text from files and users, with nothing left in it that a terminal would obey. */
void print_text(FILE *stream, const char *text);
void print_json_string(const char *text);
void print_digest(devbuf_digest digest);
void print_verdict(devbuf_verdict verdict);

typedef struct shape_text {
  char text[DEVBUF_MAX_RANK * 22 + 3];
} shape_text;
shape_text shape_as_text(int rank, const int64_t *extent);
/* Such as [3, 4]. It lasts until the end of the expression. */
#define SHAPE(rank, extent) (shape_as_text(rank, extent).text)

void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define DIE(...) (complain(__VA_ARGS__), leave(TROUBLE))
_Noreturn void leave(result status);
/* Leaves with the library's message unless the call succeeded. */
void must(devbuf_status status);

/* Draws a bar on a terminal once the work has taken a while. Finishing erases it. */
void show_progress(int64_t done, int64_t total);

/* ---- window.c: the device memory through which a tensor streams ---- */

/* Chunks of a few megabytes that suit the files of both tensors. */
devbuf_chunks chunks_for(devbuf_layout a, devbuf_layout b);
/* How many elements of the wider type fit. */
int64_t elements_in(int64_t bytes, devbuf_type a, devbuf_type b);
/* As devbuf_next_chunk, with a progress bar. */
bool next_chunk(devbuf_chunks *chunks, devbuf_layout whole, int64_t *done);

devbuf_buffer *open_window(devbuf_device *device, devbuf_layout whole, const devbuf_chunks *chunks);
/* The current chunk in the window, packed in the order that `whole` has. */
devbuf_view chunk_in(devbuf_buffer *window, devbuf_layout whole, const devbuf_chunks *chunks);

/* The tensors that --tensor leaves, or all of them: from *first up to the result. */
int chosen_tensors(const devbuf_file *file, const char *name, int *first);
bool has_extension(const char *path, const char *extension);

#endif
