/* The safetensors format: a length, a JSON object, and the tensors end to end.
 *
 * A tensor that the format cannot express is stored as U8, and the metadata gives its type and
 * shape under DISGUISE and its name. */
#include "file.h"

#include <stdlib.h>
#include <string.h>

#define METADATA "__metadata__"
#define DISGUISE "devbuf.tensor."
enum { ALIGNMENT = 64 };

static const char *const dtypes[DEVBUF_TYPE_END] = {[DEVBUF_F64] = "F64",
                                                    [DEVBUF_F32] = "F32",
                                                    [DEVBUF_BF16] = "BF16",
                                                    [DEVBUF_F16] = "F16",
                                                    [DEVBUF_E5M2] = "F8_E5M2",
                                                    [DEVBUF_E4M3] = "F8_E4M3",
                                                    [DEVBUF_E5M2FNUZ] = "F8_E5M2FNUZ",
                                                    [DEVBUF_E4M3FNUZ] = "F8_E4M3FNUZ",
                                                    [DEVBUF_UE8M0] = "F8_E8M0",
                                                    [DEVBUF_E3M2] = "F6_E3M2",
                                                    [DEVBUF_E2M3] = "F6_E2M3",
                                                    [DEVBUF_E2M1] = "F4",
                                                    [DEVBUF_S8] = "I8",
                                                    [DEVBUF_S16] = "I16",
                                                    [DEVBUF_S32] = "I32",
                                                    [DEVBUF_S64] = "I64",
                                                    [DEVBUF_U8] = "U8",
                                                    [DEVBUF_U16] = "U16",
                                                    [DEVBUF_U32] = "U32",
                                                    [DEVBUF_U64] = "U64",
                                                    [DEVBUF_BOOL] = "BOOL",
                                                    [DEVBUF_CF32] = "C64"};

static bool is_expressible(devbuf_layout layout) {
  return dtypes[layout.type] && devbuf_count(layout) % 8 * devbuf_type_bits(layout.type) % 8 == 0;
}

/* ---- Reading ---- */

static devbuf_status parse_layout(devbuf_type type, const json_t *shape, devbuf_layout *layout) {
  REQUIRE(json_is_array(shape), "the shape is not a list");
  const int rank = (int)json_array_size(shape);
  if (rank > DEVBUF_MAX_RANK)
    return FAIL(DEVBUF_UNSUPPORTED, "%d axes are more than %d", rank, DEVBUF_MAX_RANK);
  int64_t extent[DEVBUF_MAX_RANK] = {0};
  for (int axis = 0; axis < rank; axis++) {
    const json_t *item = json_array_get(shape, (size_t)axis);
    extent[axis] = json_is_integer(item) ? json_integer_value(item) : -1;
    REQUIRE(extent[axis] >= 0, "extent %d is not an integer of 0 or more", axis);
  }
  *layout = file_layout(type, rank, extent, false);
  return devbuf_validate(*layout);
}

static devbuf_status parse_disguise(json_t *disguise, devbuf_layout *layout) {
  const char *name;
  json_t *shape;
  REQUIRE(json_unpack(disguise, "{s:s, s:o}", "type", &name, "shape", &shape) == 0,
          "its metadata needs a type and a shape");
  devbuf_type type;
  TRY(devbuf_type_named(name, &type));
  REQUIRE(layout->type == DEVBUF_U8, "its metadata says %s, but it is not stored as U8", name);
  return parse_layout(type, shape, layout);
}

/* Gives the layout its true type and shape, if the metadata has them, and takes them from there. */
static devbuf_status unmask(devbuf_file *file, const char *name, devbuf_layout *layout) {
  char *key;
  REQUIRE_MEMORY(asprintf(&key, DISGUISE "%s", name) >= 0);
  const char *text = json_string_value(json_object_get(file->metadata, key));
  json_t *disguise = NULL;
  devbuf_status status = text ? parse_json(text, strlen(text), &disguise) : DEVBUF_OK;
  if (disguise) {
    status = parse_disguise(disguise, layout);
    json_object_del(file->metadata, key);
  }
  json_decref(disguise);
  free(key);
  return status;
}

static devbuf_status parse_tensor(devbuf_file *file, const char *name, json_t *fields) {
  const char *dtype;
  json_t *shape;
  json_int_t begin, end;
  json_error_t error;
  REQUIRE(json_unpack_ex(fields, &error, 0, "{s:s, s:o, s:[II!]}", "dtype", &dtype, "shape", &shape,
                         "data_offsets", &begin, &end) == 0,
          "it needs a dtype, a shape and two data_offsets: %s", error.text);
  devbuf_type type = 1;
  while (type < DEVBUF_TYPE_END && !(dtypes[type] && strcmp(dtypes[type], dtype) == 0)) type++;
  if (type == DEVBUF_TYPE_END) return FAIL(DEVBUF_UNSUPPORTED, "the dtype %s is unknown", dtype);
  devbuf_layout layout;
  TRY(parse_layout(type, shape, &layout));
  REQUIRE(is_expressible(layout), "it ends inside a byte");
  const int64_t bytes = devbuf_capacity_bytes(layout);
  REQUIRE(begin >= 0 && end >= begin && end - begin == bytes,
          "its shape needs %" PRId64 " bytes, but its data_offsets are %lld and %lld", bytes, begin,
          end);
  TRY(unmask(file, name, &layout));
  REQUIRE(devbuf_capacity_bytes(layout) == bytes,
          "its metadata describes %" PRId64 " bytes, but it has %" PRId64,
          devbuf_capacity_bytes(layout), bytes);
  TRY(file_add(file, name, layout));
  file->entries[file->count - 1].offset = begin;
  return DEVBUF_OK;
}

static devbuf_status parse_header(devbuf_file *file, json_t *header) {
  REQUIRE(json_is_object(header), "the header is not a JSON object");
  json_t *metadata = json_object_get(header, METADATA), *fields;
  if (metadata && !json_is_null(metadata)) {
    REQUIRE(json_is_object(metadata), METADATA " is not a JSON object");
    json_decref(file->metadata);
    file->metadata = json_incref(metadata);
  }
  json_object_del(header, METADATA);
  const char *name;
  json_object_foreach(header, name, fields) {
    const devbuf_status status = parse_tensor(file, name, fields);
    if (status != DEVBUF_OK) return FAIL(status, "tensor \"%.200s\": %s", name, devbuf_error());
  }
  return DEVBUF_OK;
}

static int by_place(const void *left, const void *right, void *entries) {
  const file_entry *a = (file_entry *)entries + *(const int *)left;
  const file_entry *b = (file_entry *)entries + *(const int *)right;
  if (a->offset != b->offset) return a->offset < b->offset ? -1 : 1;
  return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* The format allows no gap and no overlap. `order` has room for an index of each tensor. */
static devbuf_status check_places(const devbuf_file *file, int *order, int64_t file_bytes) {
  for (int i = 0; i < file->count; i++) order[i] = i;
  qsort_r(order, (size_t)file->count, sizeof *order, by_place, file->entries);
  int64_t end = 0;
  for (int i = 0; i < file->count; i++) {
    const file_entry *entry = &file->entries[order[i]];
    REQUIRE(entry->offset == end, "tensor \"%.200s\" %s: it starts at %" PRId64 ", not %" PRId64,
            entry->tensor.name, entry->offset < end ? "overlaps another" : "leaves a gap",
            entry->offset, end);
    end += entry->bytes;
  }
  return check_data_bytes(file_bytes - file->header_bytes, end);
}

static devbuf_status read_header(devbuf_file *file, int64_t file_bytes, const devbuf_hints *hints) {
  (void)hints;
  uint64_t length;
  TRY(read_at(file->stream, 0, &length, sizeof length));
  REQUIRE(length <= JSON_BYTE_LIMIT, "%sthe header claims %" PRIu64 " bytes; the limit is %d",
          length >> 32 ? "this is not a safetensors file: " : "", length, JSON_BYTE_LIMIT);
  file->header_bytes = 8 + (int64_t)length;
  json_t *header;
  TRY(file_read_json(file, 8, (int64_t)length, &header));
  devbuf_status status = parse_header(file, header);
  json_decref(header);
  TRY(status);

  int *order = calloc((size_t)file->count + 1, sizeof *order);
  REQUIRE_MEMORY(order);
  status = check_places(file, order, file_bytes);
  free(order);
  return status;
}

/* ---- Writing. Jansson passes a NULL on, so one test finds any allocation that failed. ---- */

static json_t *shape_of(const devbuf_layout *layout) {
  json_t *shape = json_array();
  for (int axis = 0; axis < layout->rank; axis++)
    if (json_array_append_new(shape, json_integer(layout->extent[axis])) != 0) {
      json_decref(shape);
      return NULL;
    }
  return shape;
}

static devbuf_status disguise(const devbuf_tensor *tensor, json_t *metadata) {
  json_t *truth = json_pack("{s:s, s:o}", "type", devbuf_type_name(tensor->layout.type), "shape",
                            shape_of(&tensor->layout));
  json_t *key = json_sprintf(DISGUISE "%s", tensor->name);
  char *text = json_dumps(truth, JSON_COMPACT);
  const int failed = json_object_set_new(metadata, json_string_value(key), json_string(text));
  free(text);
  json_decref(key);
  json_decref(truth);
  REQUIRE_MEMORY(!failed);
  return DEVBUF_OK;
}

static devbuf_status describe(const devbuf_file *file, json_t *header) {
  for (const char **pair = file->pairs; *pair; pair += 2)
    REQUIRE(strncmp(*pair, DISGUISE, strlen(DISGUISE)) != 0, "the metadata key \"%s\" is reserved",
            *pair);
  REQUIRE_MEMORY(json_object_set_new(header, METADATA, json_copy(file->metadata)) == 0);
  json_t *metadata = json_object_get(header, METADATA);
  for (int i = 0; i < file->count; i++) {
    const file_entry *entry = &file->entries[i];
    REQUIRE(strcmp(entry->tensor.name, METADATA) != 0, "no tensor may be called " METADATA);
    devbuf_layout layout = entry->tensor.layout;
    if (!is_expressible(layout)) {
      TRY(disguise(&entry->tensor, metadata));
      layout = devbuf_flat(DEVBUF_U8, entry->bytes);
    }
    json_t *fields = json_pack("{s:s, s:o, s:[II]}", "dtype", dtypes[layout.type], "shape",
                               shape_of(&layout), "data_offsets", (json_int_t)entry->offset,
                               (json_int_t)entry->offset + entry->bytes);
    REQUIRE_MEMORY(json_object_set_new(header, entry->tensor.name, fields) == 0);
  }
  if (json_object_size(metadata) == 0) json_object_del(header, METADATA);
  return DEVBUF_OK;
}

/* Wide elements go first, which aligns them all for readers that map the file. */
static void place_tensors(devbuf_file *file) {
  int64_t end = 0;
  for (int width = 16; width; width /= 2)
    for (int i = 0; i < file->count; i++) {
      file_entry *entry = &file->entries[i];
      if ((devbuf_type_bits(entry->tensor.layout.type) + 7) / 8 != width) continue;
      entry->offset = end;
      end += entry->bytes;
    }
}

static devbuf_status write_json(devbuf_file *file, const json_t *header) {
  const size_t used = json_dumpb(header, NULL, 0, JSON_COMPACT);
  const uint64_t length = (8 + used + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT - 8;
  REQUIRE(length <= JSON_BYTE_LIMIT, "the header needs %" PRIu64 " bytes; the limit is %d", length,
          JSON_BYTE_LIMIT);
  char *text = malloc(8 + length);
  REQUIRE_MEMORY(text);
  memcpy(text, &length, 8);
  memset(text + 8, ' ', length);
  file->header_bytes = 8 + (int64_t)length;
  devbuf_status status = used && json_dumpb(header, text + 8, used, JSON_COMPACT) == used
                             ? check_json_size(text + 8, used)
                             : FAIL(DEVBUF_OUT_OF_MEMORY, "the host is out of memory");
  if (status == DEVBUF_OK) status = write_at(file->stream, 0, text, file->header_bytes);
  free(text);
  return status;
}

static devbuf_status write_header(devbuf_file *file) {
  place_tensors(file);
  json_t *header = json_object();
  devbuf_status status = describe(file, header);
  if (status == DEVBUF_OK) status = write_json(file, header);
  json_decref(header);
  return status;
}

const file_format safetensors_format = {".safetensors", read_header, write_header, true};
