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

enum { MAX_EXCLUSIONS = 64 };

typedef struct options {
  char **operands;
  int operand_count;
  const char *device, *tensor, *output, *png, *fill_text;
  devbuf_type type, input_type; /* to write, and of a file that does not say */
  int rank;                     /* -1 without --shape */
  int64_t extent[DEVBUF_MAX_RANK];
  devbuf_pattern fill; /* for `type`, or f32 */
  uint64_t seed;
  unsigned copy_flags;
  bool has_rule;
  devbuf_tolerance tolerance;
  const char *exclusions[MAX_EXCLUSIONS];
  int exclusion_count;
  const char *input_type_option; /* its name in this subcommand */
  bool may_overflow, meant, json, exhaustive, quick, pins, help;
} options;

/* argv[0] is the subcommand, and `allowed` lists its options, each with a space on both sides. */
options parse_options(int argc, char **argv, const char *allowed);

/* ---- input.c ---- */

/* Each of these two complains if it fails. */
bool open_input(const options *given, const char *path, devbuf_file **file);
/* Each file may tell what the other holds. The caller closes both even after a failure. */
bool open_inputs(const options *given, const char *const *paths, devbuf_file **files);

/* Leaves if the options gave a type or a shape that no tensor so far has had. */
void refuse_unused_hints(const options *given);

/* Prints each operand, and goes on after one that cannot be opened. */
result for_each_file(const options *given, devbuf_device *device,
                     void (*print)(const options *, devbuf_device *, const devbuf_file *));

/* The tensors that --tensor leaves, or all of them: from *first up to the result. */
int chosen_tensors(const devbuf_file *file, const char *name, int *first);
/* NULL if the file has no such key. */
const char *metadata_of(const devbuf_file *file, const char *key);
bool has_extension(const char *path, const char *extension);

/* The name of the member that a key of the metadata describes as skipped, or NULL. */
const char *skipped_member(const char *key);
void note_skipped_members(const options *given, const devbuf_file *file);

/* ---- The subcommands ---- */

result run_devices(const options *given, devbuf_device *device);
result run_selftest(const options *given, devbuf_device *device);
result run_gen(const options *given, devbuf_device *device);
result run_convert(const options *given, devbuf_device *device);
result run_show(const options *given, devbuf_device *device);
result run_digest(const options *given, devbuf_device *device);
result run_diff(const options *given, devbuf_device *device);

/* ---- terminal.c ---- */

enum { MESSAGE_BYTES = 8192 };

/* Text from files and users, with nothing left in it that a terminal would obey. */
void print_text(FILE *stream, const char *text);
void print_json_string(const char *text);
void print_digest(devbuf_digest digest);
void print_verdict(devbuf_verdict verdict);

/* Puts the library's advice in the command's terms, which must not be longer. */
void reword(char *text, const char *phrase, const char *replacement);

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
/* As calloc, but leaves if there is no memory. */
void *allocate(size_t count, size_t size);

/* Draws a bar on a terminal once the work has taken a while. Finishing erases it. */
void show_progress(int64_t done, int64_t total);

/* ---- scan.c: tensors of one shape pass through windows of device memory, a chunk at a time ----
 *
 *   scan s = {device, chunks};
 *   const devbuf_view *chunk = add_source(&s, tensor);
 *   while (next_chunk(&s)) s.status = use(*chunk, &s.chunks.shard);
 */

typedef struct operand {
  const devbuf_file *file;
  int index;
} operand;

static inline const devbuf_tensor *tensor_of(operand o) {
  return devbuf_file_tensor(o.file, o.index);
}

typedef struct window {
  devbuf_layout whole;
  operand source; /* its file may be NULL */
  devbuf_buffer *buffer;
  devbuf_view chunk; /* packed in the order that `whole` has */
} window;

typedef struct scan {
  devbuf_device *device;
  devbuf_chunks chunks;
  devbuf_status status; /* an error ends the scan */
  window windows[4];
  int count;
  int64_t done; /* elements */
} scan;

/* Each gives the view that will show the current chunk. That of a source is read from its file. */
devbuf_view *add_window(scan *s, devbuf_layout whole);
devbuf_view *add_source(scan *s, operand source);
/* Draws the progress bar, and frees the windows at the end. */
bool next_chunk(scan *s);

/* Chunks of a few megabytes that suit the files of both tensors. */
devbuf_chunks chunks_for(devbuf_layout a, devbuf_layout b);
/* In such chunks of one tensor. It has no window yet. */
scan scan_of(devbuf_device *device, operand tensor);
/* How many elements of the wider type fit. */
int64_t elements_in(int64_t bytes, devbuf_type a, devbuf_type b);

#endif
