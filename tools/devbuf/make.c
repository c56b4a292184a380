/* The subcommands that write a file: gen and convert. */
#include "command.h"

#include <signal.h>
#include <stdlib.h>

/* However the command ends, short of SIGKILL, it leaves no temporary file behind. */
static devbuf_file *output;
static volatile sig_atomic_t interruption;

static void close_output(void) {
  devbuf_file_close(output);
  output = NULL;
}

static void note_interruption(int number) {
  interruption = number;
}

static void obey_interruption(void) {
  if (!interruption) return;
  close_output();
  show_progress(0, 0);
  signal(interruption, SIG_DFL);
  raise(interruption);
}

static void create_output(const char *path, int count, const devbuf_tensor *tensors,
                          const char *const *metadata) {
  static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
  for (int i = 0; i < COUNT(signals); i++)
    if (signal(signals[i], note_interruption) == SIG_IGN) signal(signals[i], SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  atexit(close_output);
  must(devbuf_file_create(path, count, tensors, metadata, &output));
}

static result commit_output(void) {
  obey_interruption();
  must(devbuf_file_commit(output));
  return SUCCESS;
}

result run_gen(const options *given, devbuf_device *device) {
  if (given->rank < 0 || !given->output) DIE("gen needs --shape and -o; see devbuf gen --help");
  const devbuf_layout whole =
      devbuf_strided(given->type ? given->type : DEVBUF_F32, given->rank, given->extent, NULL);
  create_output(given->output, 1, &(devbuf_tensor){given->tensor ? given->tensor : "tensor", whole},
                NULL);
  devbuf_chunks chunks = chunks_for(whole, whole);
  devbuf_buffer *window = open_window(device, whole, &chunks);
  for (int64_t done = 0; next_chunk(&chunks, whole, &done); obey_interruption()) {
    const devbuf_view part = chunk_in(window, whole, &chunks);
    devbuf_rng unsalted = {.seed = given->seed};
    must(devbuf_fill_shard(part, &chunks.shard, given->fill, &unsalted));
    must(devbuf_file_write(output, 0, &chunks.shard, part));
  }
  devbuf_free(window);
  return commit_output();
}

/* The library knows neither the coordinates in the whole tensor nor the command's options. */
static void blame_nan(const char *name, devbuf_view part, const devbuf_shard *shard,
                      devbuf_type to) {
  devbuf_report report;
  if (devbuf_format_of(to).nan ||
      devbuf_compare_shard(part, part, shard, devbuf_equal_values(), &report) != DEVBUF_OK ||
      !report.mismatches)
    return;
  DIE("\"%s\" has a NaN at %s, and %s has none; --nan-to-zero stores 0 in its place", name,
      SHAPE(report.rank, report.first[0].at), devbuf_type_name(to));
}

static void convert_tensor(const options *given, devbuf_device *device, const devbuf_file *input,
                           int index, int output_index) {
  const devbuf_tensor *source = devbuf_file_tensor(input, index);
  const devbuf_layout from = source->layout, to = devbuf_file_tensor(output, output_index)->layout;
  if (devbuf_format_of(from.type).parts > devbuf_format_of(to.type).parts)
    DIE("\"%s\" is complex, and %s would lose its imaginary parts", source->name,
        devbuf_type_name(to.type));
  devbuf_chunks chunks = chunks_for(has_extension(given->output, ".csv") ? to : from, to);
  devbuf_buffer *before = open_window(device, from, &chunks);
  devbuf_buffer *after = open_window(device, to, &chunks);
  for (int64_t done = 0; next_chunk(&chunks, to, &done); obey_interruption()) {
    const devbuf_view old = chunk_in(before, from, &chunks), new = chunk_in(after, to, &chunks);
    must(devbuf_file_read(input, index, &chunks.shard, old));
    const devbuf_status status = devbuf_copy_with(new, old, given->copy_flags);
    if (status != DEVBUF_OK && !(given->copy_flags & DEVBUF_NAN_TO_ZERO))
      blame_nan(source->name, old, &chunks.shard, to.type);
    must(status);
    must(devbuf_file_write(output, output_index, &chunks.shard, new));
  }
  devbuf_free(before);
  devbuf_free(after);
}

result run_convert(const options *given, devbuf_device *device) {
  if (!given->output) DIE("convert needs -o; see devbuf convert --help");
  devbuf_file *input;
  must(devbuf_file_open(given->operands[0], &input));
  int first;
  const int count = chosen_tensors(input, given->tensor, &first) - first;
  const bool holds_many = has_extension(given->output, ".safetensors");
  if (count > 1 && !holds_many)
    DIE("%s holds %d tensors; choose one with --tensor, or write .safetensors", given->operands[0],
        count);
  devbuf_tensor *tensors = calloc((size_t)count + 1, sizeof *tensors);
  if (!tensors) DIE("out of memory");
  for (int i = 0; i < count; i++) {
    tensors[i] = *devbuf_file_tensor(input, first + i);
    if (given->type) tensors[i].layout.type = given->type;
  }
  const bool whole_file = holds_many && count == devbuf_file_count(input);
  create_output(given->output, count, tensors, whole_file ? devbuf_file_metadata(input) : NULL);
  free(tensors);
  for (int i = 0; i < count; i++) convert_tensor(given, device, input, first + i, i);
  devbuf_file_close(input);
  return commit_output();
}
