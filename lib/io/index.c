/* A checkpoint in several safetensors files, by the JSON index whose "weight_map" gives the file of
 * each tensor. Each file is a part, and only its stream is kept. */
#include "file.h"

#include <stdlib.h>
#include <string.h>

typedef struct checkpoint {
  int count;
  FILE *streams[];
} checkpoint;

/* Links are followed, because download caches are made of them. */
static devbuf_status check_name(const char *tensor, const char *name) {
  REQUIRE(name, "the file of tensor \"%.200s\" is not a string", tensor);
  REQUIRE(*name != '/' && strncmp(name, "../", 3) != 0 && !strstr(name, "/../"),
          "\"%.200s\" is not inside the index's directory", name);
  REQUIRE(format_named(name) == &safetensors_format, "\"%.200s\" is not a .safetensors file", name);
  return DEVBUF_OK;
}

/* Takes the tensors that the map looks for in this file, and the first file's metadata. */
static devbuf_status adopt(devbuf_file *file, const json_t *map, const json_t *name,
                           devbuf_file *part) {
  checkpoint *c = file->parts;
  for (int i = 0; i < part->count; i++) {
    const file_entry *entry = &part->entries[i];
    if (!json_equal(json_object_get(map, entry->tensor.name), name) ||
        json_object_get(file->indices, entry->tensor.name))
      continue;
    TRY(file_add(file, entry->tensor.name, entry->tensor.layout));
    file->entries[file->count - 1].part = c->count;
    file->entries[file->count - 1].offset = part->header_bytes + entry->offset;
  }
  if (c->count == 0) REQUIRE_MEMORY(json_object_update(file->metadata, part->metadata) == 0);
  c->streams[c->count++] = part->stream;
  part->stream = NULL;
  return DEVBUF_OK;
}

static devbuf_status add_part(devbuf_file *file, const json_t *map, const json_t *name) {
  char *path;
  REQUIRE_MEMORY(asprintf(&path, "%.*s%s", directory_length(file->path), file->path,
                          json_string_value(name)) >= 0);
  devbuf_file *part = NULL;
  devbuf_status status = devbuf_file_open(path, &part);
  free(path);
  if (status == DEVBUF_OK) status = adopt(file, map, name, part);
  devbuf_file_close(part);
  return status;
}

static devbuf_status add_parts(devbuf_file *file, json_t *map) {
  REQUIRE(json_is_object(map), "this is not the index of a checkpoint: it has no \"weight_map\"");
  file->parts = calloc(1, sizeof(checkpoint) + json_object_size(map) * sizeof(FILE *));
  REQUIRE_MEMORY(file->parts);
  const char *tensor;
  json_t *name;
  json_object_foreach(map, tensor, name) {
    if (json_object_get(file->indices, tensor)) continue;
    TRY(check_name(tensor, json_string_value(name)));
    TRY(add_part(file, map, name));
    REQUIRE(json_object_get(file->indices, tensor), "%.200s has no tensor called \"%.200s\"",
            json_string_value(name), tensor);
  }
  return DEVBUF_OK;
}

static devbuf_status read_header(devbuf_file *file, int64_t file_bytes, const devbuf_hints *hints) {
  (void)hints;
  REQUIRE(file_bytes <= JSON_BYTE_LIMIT, "the index has %" PRId64 " bytes; the limit is %d",
          file_bytes, JSON_BYTE_LIMIT);
  json_t *index;
  TRY(file_read_json(file, 0, file_bytes, &index));
  const devbuf_status status = add_parts(file, json_object_get(index, "weight_map"));
  json_decref(index);
  return status;
}

static devbuf_status read_part(const devbuf_file *file, int part, int64_t offset, void *data,
                               int64_t bytes) {
  const checkpoint *c = file->parts;
  return read_at(c->streams[part], offset, data, bytes);
}

static void close_parts(void *parts) {
  checkpoint *c = parts;
  for (int i = 0; i < c->count; i++) fclose(c->streams[i]);
  free(c);
}

const file_format index_format = {".json", read_header, .read_part = read_part,
                                  .close_parts = close_parts};
