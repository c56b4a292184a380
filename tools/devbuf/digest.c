/* devbuf digest. */
#include "command.h"

static devbuf_digest digest_of(devbuf_device *device, operand tensor) {
  scan s = scan_of(device, tensor);
  const devbuf_view *chunk = add_source(&s, tensor);
  devbuf_digest sum = {{0}}, digest;
  while (next_chunk(&s)) {
    must(devbuf_digest_shard(*chunk, &s.chunks.shard, &digest));
    sum = devbuf_digest_add(sum, digest);
  }
  must(s.status);
  return sum;
}

static void print_digests(const options *given, devbuf_device *device, const devbuf_file *file) {
  note_skipped_members(given, file);
  int index;
  for (const int end = chosen_tensors(file, given->tensor, &index); index < end; index++) {
    print_digest(digest_of(device, (operand){file, index}));
    fputs("  ", stdout);
    print_text(stdout, devbuf_file_path(file));
    if (devbuf_file_count(file) > 1) {
      putchar(':');
      print_text(stdout, devbuf_file_tensor(file, index)->name);
    }
    putchar('\n');
  }
}

result run_digest(const options *given, devbuf_device *device) {
  return for_each_file(given, device, print_digests);
}
