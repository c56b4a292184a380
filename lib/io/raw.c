/* Files that do not say what they hold: raw dumps, and the anonymous bytes of numpy.save. */
#include "file.h"

const devbuf_layout *hinted_layout(const devbuf_hints *hints, const char *name) {
  if (!hints->like) return NULL;
  const json_t *found = name ? json_object_get(hints->like->indices, name) : NULL;
  if (!found && hints->like->count != 1) return NULL;
  return &hints->like->entries[json_integer_value(found)].tensor.layout;
}

/* Says what the size allows, since a shape is the likeliest thing to be left out. */
static devbuf_status refuse_shapeless(devbuf_type type, int64_t file_bytes) {
  const int64_t bits = devbuf_type_bits(type);
  return FAIL(DEVBUF_UNSUPPORTED,
              "a raw dump needs a shape, and its %" PRId64 " bytes hold %" PRId64
              " elements of %s; " ASK_SHAPE,
              file_bytes, file_bytes / bits * 8 + file_bytes % bits * 8 / bits,
              devbuf_type_name(type));
}

static devbuf_status read_header(devbuf_file *file, int64_t file_bytes, const devbuf_hints *hints) {
  const devbuf_layout *like = hinted_layout(hints, hints->name);
  if (hints->like && !like && !(hints->type && hints->has_shape)) {
    const devbuf_status status = devbuf_file_find(hints->like, hints->name, &(int){0});
    return FAIL(status, "a raw dump takes its type and shape from one tensor, but %s",
                devbuf_error());
  }
  const devbuf_type type = hints->type ? hints->type : like ? like->type : DEVBUF_NO_TYPE;
  if (!type)
    return FAIL(DEVBUF_UNSUPPORTED,
                "the name does not end in .npy, .npz, .safetensors or .json; to read a raw dump, "
                "%s%s",
                ASK_TYPE, hints->has_shape ? "" : ", and " ASK_SHAPE);
  if (!hints->has_shape && !like) return refuse_shapeless(type, file_bytes);
  const devbuf_layout layout = hints->has_shape
                                   ? file_layout(type, hints->rank, hints->extent, false)
                                   : file_layout(type, like->rank, like->extent, false);
  TRY(devbuf_validate(layout));
  REQUIRE(devbuf_capacity_bytes(layout) == file_bytes,
          "a raw dump of %s with the shape %s has %" PRId64 " bytes, and the file has %" PRId64,
          devbuf_type_name(type), TUPLE(layout.rank, layout.extent), devbuf_capacity_bytes(layout),
          file_bytes);
  return file_add(file, ONLY_TENSOR, layout);
}

const file_format raw_format = {"", read_header};
