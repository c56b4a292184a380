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
  scan s = {device, chunks_for(whole, whole)};
  const devbuf_view *chunk = add_window(&s, whole);
  for (; next_chunk(&s); obey_interruption()) {
    devbuf_rng unsalted = {.seed = given->seed};
    must(devbuf_fill_shard(*chunk, &s.chunks.shard, given->fill, &unsalted));
    must(devbuf_file_write(output, 0, &s.chunks.shard, *chunk));
  }
  must(s.status);
  return commit_output();
}

/* The library knows neither the coordinates in the whole tensor nor the command's options. */
static void blame_nan(const char *name, devbuf_view chunk, const devbuf_shard *shard,
                      devbuf_type to) {
  devbuf_buffer *clone;
  if (devbuf_format_of(to).nan || devbuf_clone(chunk.device, chunk, NULL, &clone) != DEVBUF_OK)
    return;
  devbuf_report report;
  must(devbuf_compare_shard(chunk, devbuf_view_of(clone), shard, devbuf_equal_values(), &report));
  devbuf_free(clone);
  if (report.mismatches)
    DIE("\"%s\" has a NaN at %s, and %s has none; --nan-to-zero stores 0 in its place", name,
        SHAPE(report.rank, report.first[0].at), devbuf_type_name(to));
}

/* Counts the values that a conversion moved further than rounding does. */
static int64_t count_out_of_range(devbuf_view old, devbuf_view new) {
  const devbuf_format from = devbuf_format_of(old.layout.type),
                      to = devbuf_format_of(new.layout.type);
  if (from.scalar == to.scalar || to.scalar == DEVBUF_F64 || to.kind == DEVBUF_KIND_BOOL) return 0;
  devbuf_tolerance rounding = devbuf_is_float(to) ? devbuf_within(ldexp(1, -to.bias - to.mantissa),
                                                                  ldexp(1, -1 - to.mantissa))
                                                  : devbuf_within(0.5, 0);
  rounding.trust = DEVBUF_TRUST_MEANT;
  devbuf_report report;
  must(devbuf_compare(old, from.parts == to.parts ? new : devbuf_real(new), rounding, &report));
  return report.mismatches - (from.nan ? report.nans : report.never_written);
}

static void convert_tensor(const options *given, devbuf_device *device, operand source,
                           int output_index) {
  const char *name = tensor_of(source)->name;
  const devbuf_layout from = tensor_of(source)->layout;
  const devbuf_layout to = devbuf_file_tensor(output, output_index)->layout;
  if (devbuf_format_of(from.type).parts > devbuf_format_of(to.type).parts)
    DIE("\"%s\" is complex, and %s would lose its imaginary parts", name,
        devbuf_type_name(to.type));
  scan s = {device, chunks_for(has_extension(given->output, ".csv") ? to : from, to)};
  const devbuf_view *old = add_source(&s, source), *new = add_window(&s, to);
  int64_t out_of_range = 0;
  for (; next_chunk(&s); obey_interruption()) {
    const devbuf_status status = devbuf_copy_with(*new, *old, given->copy_flags);
    if (status == DEVBUF_INVALID) blame_nan(name, *old, &s.chunks.shard, to.type);
    must(status);
    if (!(given->copy_flags & DEVBUF_SATURATE)) out_of_range += count_out_of_range(*old, *new);
    must(devbuf_file_write(output, output_index, &s.chunks.shard, *new));
  }
  must(s.status);
  const devbuf_format format = devbuf_format_of(to.type);
  if (out_of_range)
    complain("note: %s cannot hold %" PRId64 " of the values of \"%s\"; they are now %s",
             devbuf_type_name(to.type), out_of_range, name,
             format.kind == DEVBUF_KIND_IEEE ? "infinite"
             : format.nan                    ? "NaN"
                                             : "at its limits");
}

result run_convert(const options *given, devbuf_device *device) {
  if (!given->output) DIE("convert needs -o; see devbuf convert --help");
  devbuf_file *input;
  if (!open_input(given, given->operands[0], &input)) return TROUBLE;
  refuse_unused_hints(given);
  note_skipped_members(given, input);
  int first;
  const int count = chosen_tensors(input, given->tensor, &first) - first;
  const bool holds_many = has_extension(given->output, ".safetensors");
  if (count > 1 && !holds_many)
    DIE("%s holds %d tensors; choose one with --tensor, or write .safetensors", given->operands[0],
        count);
  devbuf_tensor *tensors = allocate((size_t)count, sizeof *tensors);
  for (int i = 0; i < count; i++) {
    tensors[i] = *devbuf_file_tensor(input, first + i);
    if (given->type) tensors[i].layout.type = given->type;
  }
  const bool whole_file = holds_many && count == devbuf_file_count(input);
  create_output(given->output, count, tensors, whole_file ? devbuf_file_metadata(input) : NULL);
  free(tensors);
  for (int i = 0; i < count; i++) convert_tensor(given, device, (operand){input, first + i}, i);
  devbuf_file_close(input);
  return commit_output();
}
