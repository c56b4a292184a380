/* Opening files that may not say what they hold, and finding what is in them. */
#include "command.h"

#include <string.h>

static bool type_was_seen, shape_was_seen;

static bool try_open(const options *given, const char *path, const devbuf_file *like,
                     devbuf_file **file) {
  devbuf_hints hints = {given->input_type, given->rank >= 0, given->rank, .like = like,
                        .name = given->tensor};
  memcpy(hints.extent, given->extent, sizeof hints.extent);
  if (devbuf_file_open_with(path, &hints, file) != DEVBUF_OK) return false;
  for (int i = 0; i < devbuf_file_count(*file); i++) {
    const devbuf_layout *layout = &devbuf_file_tensor(*file, i)->layout;
    type_was_seen |= layout->type == hints.type;
    shape_was_seen |= layout->rank == hints.rank &&
                      !memcmp(layout->extent, hints.extent, (size_t)hints.rank * sizeof(int64_t));
  }
  return true;
}

static bool open_like(const options *given, const char *path, const devbuf_file *like,
                      devbuf_file **file) {
  if (try_open(given, path, like, file)) return true;
  char message[MESSAGE_BYTES], advice[32];
  snprintf(message, sizeof message, "%s", devbuf_error());
  snprintf(advice, sizeof advice, "give its type with %s", given->input_type_option);
  reword(message, "give its type to devbuf_file_open_with", advice);
  reword(message, "give its shape to devbuf_file_open_with", "give its shape with --shape");
  complain("%s%s", message, strstr(message, "tensors; name one") ? " with --tensor" : "");
  return false;
}

bool open_input(const options *given, const char *path, devbuf_file **file) {
  return open_like(given, path, NULL, file);
}

/* If neither opens alone, either may be the one at fault, so both complaints are given. */
bool open_inputs(const options *given, const char *const *paths, devbuf_file **files) {
  for (int i = 0; i < 2; i++)
    if (try_open(given, paths[i], NULL, &files[i]))
      return open_like(given, paths[1 - i], files[i], &files[1 - i]);
  const bool first = open_input(given, paths[0], &files[0]);
  return open_input(given, paths[1], &files[1]) && first;
}

void refuse_unused_hints(const options *given) {
  if (given->input_type && !type_was_seen)
    DIE("%s is for a file that does not give its own type, and no tensor here is %s",
        given->input_type_option, devbuf_type_name(given->input_type));
  if (given->rank >= 0 && !shape_was_seen)
    DIE("--shape is for a raw dump, and no tensor here has the shape %s",
        SHAPE(given->rank, given->extent));
}

const char *skipped_member(const char *key) {
  const size_t length = strlen(DEVBUF_SKIPPED);
  return strncmp(key, DEVBUF_SKIPPED, length) == 0 ? key + length : NULL;
}

void note_skipped_members(const options *given, const devbuf_file *file) {
  if (given->tensor || !has_extension(devbuf_file_path(file), ".npz")) return;
  for (const char *const *pair = devbuf_file_metadata(file); *pair; pair += 2)
    if (skipped_member(*pair))
      complain("note: %s: \"%s\" is skipped: %s", devbuf_file_path(file), skipped_member(*pair),
               pair[1]);
}

int chosen_tensors(const devbuf_file *file, const char *name, int *first) {
  *first = 0;
  if (!name) return devbuf_file_count(file);
  must(devbuf_file_find(file, name, first));
  return *first + 1;
}

const char *metadata_of(const devbuf_file *file, const char *key) {
  for (const char *const *pair = devbuf_file_metadata(file); *pair; pair += 2)
    if (strcmp(pair[0], key) == 0) return pair[1];
  return NULL;
}

bool has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(path, '.');
  return dot && strcasecmp(dot, extension) == 0;
}

result for_each_file(const options *given, devbuf_device *device,
                     void (*print)(const options *, devbuf_device *, const devbuf_file *)) {
  result status = SUCCESS;
  for (int i = 0; i < given->operand_count; i++) {
    devbuf_file *file;
    if (open_input(given, given->operands[i], &file)) {
      print(given, device, file);
      devbuf_file_close(file);
    } else {
      status = TROUBLE;
    }
  }
  if (status == SUCCESS) refuse_unused_hints(given);
  return status;
}
