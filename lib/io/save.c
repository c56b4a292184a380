/* Whole views to and from files. */
#include "file.h"

#include <stdlib.h>
#include <string.h>

devbuf_status file_write_views(const char *path, int count, const char *const *names,
                               const devbuf_view *views, const char *const *metadata,
                               devbuf_file **file) {
  REQUIRE(count >= 0, "the count of tensors is %d", count);
  REQUIRE(count == 0 || (names && views), "the names or the views are NULL");
  devbuf_tensor *tensors = calloc((size_t)count + 1, sizeof *tensors);
  REQUIRE_MEMORY(tensors);
  for (int i = 0; i < count; i++) tensors[i] = (devbuf_tensor){names[i], views[i].layout};
  devbuf_status status = devbuf_file_create(path, count, tensors, metadata, file);
  free(tensors);
  for (int i = 0; status == DEVBUF_OK && i < count; i++)
    status = devbuf_file_write(*file, i, NULL, views[i]);
  return status;
}

devbuf_status devbuf_save_all(const char *path, int count, const char *const *names,
                              const devbuf_view *views, const char *const *metadata) {
  devbuf_file *file = NULL;
  devbuf_status status = file_write_views(path, count, names, views, metadata, &file);
  if (status == DEVBUF_OK) status = devbuf_file_commit(file);
  devbuf_file_close(file);
  return status;
}

devbuf_status devbuf_save(const char *path, devbuf_view view) {
  return devbuf_save_all(path, 1, (const char *[]){ONLY_TENSOR}, &view, NULL);
}

devbuf_status devbuf_load(const char *path, const char *name, devbuf_view to) {
  TRY(devbuf_validate(to.layout));
  devbuf_hints hints = {to.layout.type, true, to.layout.rank, .name = name};
  memcpy(hints.extent, to.layout.extent, sizeof hints.extent);
  devbuf_file *file;
  TRY(devbuf_file_open_with(path, &hints, &file));
  int index;
  devbuf_status status = devbuf_file_find(file, name, &index);
  if (status == DEVBUF_OK) status = devbuf_file_read(file, index, NULL, to);
  devbuf_file_close(file);
  return status;
}

devbuf_status devbuf_alloc_loaded(devbuf_device *device, const char *path, const char *name,
                                  devbuf_buffer **buffer) {
  REQUIRE_POINTER(buffer);
  devbuf_file *file;
  TRY(devbuf_file_open_with(path, &(devbuf_hints){.name = name}, &file));
  int index;
  devbuf_buffer *made = NULL;
  const devbuf_options options = {.name = name ? name : path};
  devbuf_status status = devbuf_file_find(file, name, &index);
  if (status == DEVBUF_OK)
    status = devbuf_alloc_with(device, file->entries[index].tensor.layout, &options, &made);
  if (status == DEVBUF_OK) status = devbuf_file_read(file, index, NULL, devbuf_view_of(made));
  devbuf_file_close(file);
  if (status == DEVBUF_OK)
    *buffer = made;
  else
    devbuf_free(made);
  return status;
}
