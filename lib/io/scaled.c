/* Scaled tensors in safetensors files. The parts are ordinary tensors, under the names that
 * checkpoints use, and one more key of the metadata gives the block. */
#include "file.h"

#include "shape/scaled.h"

#include <stdlib.h>
#include <string.h>

#define BLOCK_KEY "devbuf.block."

enum { VALUES, SCALES, GLOBAL, PARTS };

static const char *const suffixes[PARTS] = {"", "_scale", "_scale_2"};

/* A string that lasts as long as `texts`, a JSON array; NULL without memory or if it is no UTF-8.
 */
static const char *keep(json_t *texts, json_t *text) {
  return json_array_append_new(texts, text) ? NULL : json_string_value(text);
}

/* Other programs know ue4m3 as the positive half of e4m3. */
static devbuf_view as_stored(devbuf_view scales) {
  return scales.layout.type == DEVBUF_UE4M3 ? devbuf_reinterpret(scales, DEVBUF_E4M3) : scales;
}

/* ---- Saving ---- */

typedef struct saving {
  json_t *texts;
  int count;
  const char **names, **metadata;
  devbuf_view *views;
} saving;

static devbuf_status add_tensor(saving *s, const char *name, const devbuf_scaled *x,
                                const char **pair) {
  REQUIRE(name, "the name of a scaled tensor is NULL");
  devbuf_scaled resolved = *x;
  REQUIRE(!resolve_scaled(&resolved), "\"%s\": %s", name, devbuf_error());
  const devbuf_view parts[PARTS] = {x->values, as_stored(x->scales), x->global};
  pair[0] = keep(s->texts, json_sprintf(BLOCK_KEY "%s", name));
  pair[1] = keep(s->texts, json_sprintf("[%" PRId64 ",%" PRId64 "]", x->scaling.block[0],
                                        x->scaling.block[1]));
  bool has_texts = pair[0] && pair[1];
  for (int k = 0; k < (x->scaling.global ? PARTS : GLOBAL); k++, s->count++) {
    s->views[s->count] = parts[k];
    s->names[s->count] = keep(s->texts, json_sprintf("%s%s", name, suffixes[k]));
    has_texts = has_texts && s->names[s->count];
  }
  REQUIRE(has_texts, "a name is not UTF-8, or the host is out of memory");
  return DEVBUF_OK;
}

static devbuf_status save_parts(saving *s, const char *path, int count, const char *const *names,
                                const devbuf_scaled *tensors) {
  REQUIRE_MEMORY(s->texts && s->names && s->metadata && s->views);
  for (int i = 0; i < count; i++)
    TRY(add_tensor(s, names[i], &tensors[i], &s->metadata[2 * (size_t)i]));
  return devbuf_save_all(path, s->count, s->names, s->views, s->metadata);
}

devbuf_status devbuf_save_scaled(const char *path, int count, const char *const *names,
                                 const devbuf_scaled *tensors) {
  REQUIRE(count >= 0, "the count of tensors is %d", count);
  REQUIRE(count == 0 || (names && tensors), "the names or the tensors are NULL");
  const size_t room = PARTS * (size_t)count + 1;
  saving s = {json_array(), 0, calloc(room, sizeof *s.names), calloc(room, sizeof *s.metadata),
              calloc(room, sizeof *s.views)};
  const devbuf_status status = save_parts(&s, path, count, names, tensors);
  json_decref(s.texts);
  free(s.names);
  free(s.metadata);
  free(s.views);
  return status;
}

/* ---- Loading ---- */

/* The value of the key that these three strings make, or NULL. */
static devbuf_status find_key(const json_t *object, const char *prefix, const char *name,
                              const char *suffix, const json_t **value) {
  char *key;
  REQUIRE_MEMORY(asprintf(&key, "%s%s%s", prefix, name, suffix) >= 0);
  *value = json_object_get(object, key);
  free(key);
  return DEVBUF_OK;
}

typedef struct stored_scaled {
  int index[PARTS]; /* -1 for a global scale that is not there */
  bool has_block;
  int64_t block[2];
} stored_scaled;

static devbuf_status find_block(const devbuf_file *file, const char *name, stored_scaled *s) {
  const json_t *text;
  TRY(find_key(file->metadata, BLOCK_KEY, name, "", &text));
  if (!(s->has_block = text)) return DEVBUF_OK;
  json_int_t rows = -1, columns = -1;
  json_t *block =
      json_string_length(text) < 64 ? json_loads(json_string_value(text), 0, NULL) : NULL;
  const bool parsed = json_unpack(block, "[II!]", &rows, &columns) == 0;
  json_decref(block);
  REQUIRE(parsed && rows >= 0 && columns >= 0, "the block of \"%s\" is not two sizes", name);
  s->block[0] = rows, s->block[1] = columns;
  return DEVBUF_OK;
}

static devbuf_status find_scaled(const devbuf_file *file, const char *name, stored_scaled *s) {
  REQUIRE_POINTER(name);
  TRY(devbuf_file_find(file, name, &s->index[VALUES]));
  const json_t *scales, *global;
  TRY(find_key(file->indices, "", name, suffixes[SCALES], &scales));
  if (!scales) TRY(find_key(file->indices, "", name, "_scale_inv", &scales));
  REQUIRE(scales, "%s: \"%s\" has no scales, which would be \"%s_scale\"", file->path, name, name);
  TRY(find_key(file->indices, "", name, suffixes[GLOBAL], &global));
  s->index[SCALES] = (int)json_integer_value(scales);
  s->index[GLOBAL] = global ? (int)json_integer_value(global) : -1;
  return file_blame(file->path, find_block(file, name, s));
}

devbuf_status devbuf_file_scaling(const devbuf_file *file, const char *name,
                                  devbuf_scaling *scaling) {
  REQUIRE_POINTER(file);
  REQUIRE_POINTER(scaling);
  stored_scaled s;
  TRY(find_scaled(file, name, &s));
  REQUIRE(s.has_block, "%s does not give the block of \"%s\"", file->path, name);
  *scaling =
      (devbuf_scaling){{s.block[0], s.block[1]},
                       file->entries[s.index[SCALES]].tensor.layout.type,
                       .global = s.index[GLOBAL] < 0 ? DEVBUF_NO_GLOBAL : DEVBUF_GLOBAL_FITTED};
  return DEVBUF_OK;
}

/* A conversion would change the numbers. Checkpoints hold types that PyTorch lacked as bytes. */
static devbuf_status fit_to_stored(devbuf_view *part, const devbuf_tensor *stored) {
  const devbuf_layout *layout = &stored->layout, given = part->layout;
  const devbuf_format f = devbuf_format_of(given.type);
  const bool as_bytes =
      layout->type == DEVBUF_U8 && (f.bits < 8 || given.type == DEVBUF_UE8M0) && devbuf_is_float(f);
  *part = as_bytes ? devbuf_reinterpret(*part, DEVBUF_U8) : as_stored(*part);
  TRY(check_writable_view(part));
  const bool same_type = part->layout.type == layout->type;
  *part = with_unit_axes(*part, layout->rank, layout->extent);
  REQUIRE(same_type && !part->layout.problem, "\"%s\" is %s %s, and its destination %s %s",
          stored->name, devbuf_type_name(layout->type), TUPLE(layout->rank, layout->extent),
          devbuf_type_name(given.type), TUPLE(given.rank, given.extent));
  return DEVBUF_OK;
}

static devbuf_status check_stored(const stored_scaled *s, const char *name,
                                  const devbuf_scaled *to) {
  REQUIRE((s->index[GLOBAL] >= 0) == (to->scaling.global != DEVBUF_NO_GLOBAL),
          "only one of \"%s\" and its destination has a global scale", name);
  for (int side = 0; side < 2 && s->has_block; side++) {
    const int64_t extent = side_of(&to->values.layout, side);
    REQUIRE(block_within(s->block[side], extent) == block_within(to->scaling.block[side], extent),
            "\"%s\" has blocks of %s, and its destination of %s", name, TUPLE(2, s->block),
            TUPLE(2, to->scaling.block));
  }
  return DEVBUF_OK;
}

static devbuf_status read_scaled(const devbuf_file *file, const char *name,
                                 const devbuf_scaled *to) {
  stored_scaled s;
  TRY(find_scaled(file, name, &s));
  TRY(file_blame(file->path, check_stored(&s, name, to)));
  devbuf_view parts[PARTS] = {to->values, to->scales, to->global};
  const int count = to->scaling.global ? PARTS : GLOBAL;
  for (int k = 0; k < count; k++)
    TRY(file_blame(file->path, fit_to_stored(&parts[k], &file->entries[s.index[k]].tensor)));
  for (int k = 0; k < count; k++) TRY(devbuf_file_read(file, s.index[k], NULL, parts[k]));
  return DEVBUF_OK;
}

devbuf_status devbuf_load_scaled(const char *path, const char *name, devbuf_scaled to) {
  devbuf_scaled resolved = to;
  TRY(resolve_scaled(&resolved));
  devbuf_file *file;
  TRY(devbuf_file_open(path, &file));
  const devbuf_status status = read_scaled(file, name, &to);
  devbuf_file_close(file);
  return status;
}
