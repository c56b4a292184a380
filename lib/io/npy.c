/* NumPy's format: a signature, a version, a length, a Python dictionary, and the elements. */
#include "base/text.h"
#include "file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define SIGNATURE "\x93NUMPY"
enum { HEADER_LIMIT = 65535, ALIGNMENT = 64, WORD = 32 };

static const char *const codes[DEVBUF_TYPE_END] = {
    [DEVBUF_F64] = "f8",  [DEVBUF_F32] = "f4",  [DEVBUF_F16] = "f2", [DEVBUF_S8] = "i1",
    [DEVBUF_S16] = "i2",  [DEVBUF_S32] = "i4",  [DEVBUF_S64] = "i8", [DEVBUF_U8] = "u1",
    [DEVBUF_U16] = "u2",  [DEVBUF_U32] = "u4",  [DEVBUF_U64] = "u8", [DEVBUF_BOOL] = "b1",
    [DEVBUF_CF32] = "c8", [DEVBUF_CF64] = "c16"};

typedef struct header {
  const char *start, *next; /* the text, and how far it has been parsed */
  devbuf_type type;         /* none for anonymous bytes */
  int anonymous_bits;
  bool big_endian, fortran;
  int rank;
  int64_t extent[DEVBUF_MAX_RANK];
} header;

static bool accept(header *h, const char *token) {
  h->next += strspn(h->next, " \t\r\n");
  if (strncmp(h->next, token, strlen(token)) != 0) return false;
  h->next += strlen(token);
  return true;
}

static devbuf_status expected(const header *h, const char *what) {
  return MALFORMED("the header is malformed: expected %s at its byte %td", what,
                   h->next - h->start);
}

static devbuf_status expect(header *h, const char *token) {
  return accept(h, token) ? DEVBUF_OK : expected(h, token);
}

static devbuf_status parse_word(header *h, char *word) {
  if (!accept(h, "'") && !accept(h, "\"")) return expected(h, "a string");
  const char *end = strchr(h->next, h->next[-1]);
  if (!end || end - h->next >= WORD) return expected(h, "a short string");
  snprintf(word, WORD, "%.*s", (int)(end - h->next), h->next);
  h->next = end + 1;
  return DEVBUF_OK;
}

static devbuf_status parse_type(header *h) {
  if (accept(h, "[")) return FAIL(DEVBUF_UNSUPPORTED, "structured arrays are not supported");
  char word[WORD] = "";
  TRY(parse_word(h, word));
  const char *code = word + (*word && strchr("<>|=", *word));
  h->big_endian = *word == '>';
  for (h->type = 1; h->type < DEVBUF_TYPE_END; h->type++)
    if (codes[h->type] && strcmp(code, codes[h->type]) == 0) return DEVBUF_OK;
  /* Of the types of ml_dtypes, numpy.save marks only this one as a float. */
  h->type = strcmp(code, "f1") == 0 ? DEVBUF_E5M2 : DEVBUF_NO_TYPE;
  h->anonymous_bits = strcmp(code, "V1") == 0 ? 8 : strcmp(code, "V2") == 0 ? 16 : 0;
  if (h->type || h->anonymous_bits) return DEVBUF_OK;
  return FAIL(DEVBUF_UNSUPPORTED, "the dtype '%s'%s is not supported", word,
              *code == 'O' ? " (pickled objects)" : "");
}

static devbuf_status parse_order(header *h) {
  h->fortran = accept(h, "True");
  return h->fortran || accept(h, "False") ? DEVBUF_OK : expected(h, "True or False");
}

static devbuf_status parse_shape(header *h) {
  TRY(expect(h, "("));
  while (!accept(h, ")")) {
    if (*h->next < '0' || *h->next > '9') return expected(h, "an extent of 0 or more");
    if (h->rank == DEVBUF_MAX_RANK)
      return FAIL(DEVBUF_UNSUPPORTED, "the array has more than %d axes", DEVBUF_MAX_RANK);
    char *end;
    errno = 0;
    h->extent[h->rank++] = strtoll(h->next, &end, 10);
    if (errno) return expected(h, "an extent below 2^63");
    h->next = end + (*end == 'L'); /* Python 2 marked long integers */
    if (!accept(h, ",")) return expect(h, ")");
  }
  return DEVBUF_OK;
}

static devbuf_status parse_dictionary(header *h) {
  enum { KEYS = 3 };
  static const struct {
    const char *name;
    devbuf_status (*parse)(header *);
  } keys[KEYS] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};
  bool seen[KEYS] = {false};
  TRY(expect(h, "{"));
  while (!accept(h, "}")) {
    char name[WORD];
    TRY(parse_word(h, name));
    int key = 0;
    while (key < KEYS && strcmp(name, keys[key].name) != 0) key++;
    REQUIRE(key < KEYS && !seen[key], "the header has an unknown or repeated key '%s'", name);
    seen[key] = true;
    TRY(expect(h, ":"));
    TRY(keys[key].parse(h));
    if (!accept(h, ",") && *h->next != '}') return expected(h, ", or }");
  }
  for (int key = 0; key < KEYS; key++) REQUIRE(seen[key], "the header lacks '%s'", keys[key].name);
  accept(h, "");
  return DEVBUF_OK;
}

static devbuf_status parse_header(header *h, const char *source, int64_t length) {
  *h = (header){source, source};
  TRY(parse_dictionary(h));
  return h->next == source + length ? DEVBUF_OK : expected(h, "the end");
}

static devbuf_status load_header(const devbuf_file *file, int part, header *h, int64_t *bytes) {
  unsigned char start[8];
  TRY(file_read_part(file, part, 0, start, sizeof start));
  REQUIRE(memcmp(start, SIGNATURE, 6) == 0,
          "this is not a .npy file: NumPy's signature is missing");
  if (start[6] < 1 || start[6] > 3 || start[7] != 0)
    return FAIL(DEVBUF_UNSUPPORTED, "the format is version %d.%d; 1.0 to 3.0 are supported",
                start[6], start[7]);
  const int64_t offset = start[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  TRY(file_read_part(file, part, 8, &length, offset - 8));
  REQUIRE(length <= HEADER_LIMIT, "the header claims %" PRIu32 " bytes; the limit is %d", length,
          HEADER_LIMIT);
  char *source = calloc(length + 1, 1);
  REQUIRE_MEMORY(source);
  devbuf_status status = file_read_part(file, part, offset, source, length);
  if (status == DEVBUF_OK) status = parse_header(h, source, length);
  free(source);
  *bytes = offset + length;
  return status;
}

/* NumPy would have named a type of its own: the bytes beside an f16 reference are not f16. */
static bool could_be(devbuf_type type, int bits) {
  return type && !codes[type] && devbuf_type_bits(type) == bits;
}

static devbuf_status resolve_type(header *h, const devbuf_hints *hints, const char *name) {
  const devbuf_layout *like = hinted_layout(hints, name ? name : hints->name);
  const int bits = h->anonymous_bits;
  if (could_be(hints->type, bits))
    h->type = hints->type;
  else if (like && could_be(like->type, bits))
    h->type = like->type;
  else if (name && bits == 16 && could_be(hints->type, 8)) /* an archive with both needs one hint */
    h->type = DEVBUF_BF16;
  if (h->type) return DEVBUF_OK;
  if (bits == 8 && hints->type && devbuf_type_bits(hints->type) < 8)
    return FAIL(DEVBUF_UNSUPPORTED,
                "ml_dtypes pads %s to a byte, which is not read; save it with astype('float32')",
                devbuf_type_name(hints->type));
  return FAIL(DEVBUF_UNSUPPORTED,
              "the dtype V%d is how numpy.save writes the types of ml_dtypes, and does not say "
              "which; " ASK_TYPE ": %s",
              bits / 8, bits == 16 ? "bf16" : "e4m3, e4m3fnuz, e5m2fnuz or ue8m0");
}

devbuf_status npy_add(devbuf_file *file, int part, int64_t part_bytes, const char *name,
                      const devbuf_hints *hints, bool *lacks_type) {
  header h;
  int64_t header_bytes;
  TRY(load_header(file, part, &h, &header_bytes));
  *lacks_type = !h.type;
  if (!h.type) TRY(resolve_type(&h, hints, name));
  TRY(file_add(file, name ? name : ONLY_TENSOR, file_layout(h.type, h.rank, h.extent, h.fortran)));
  file_entry *entry = &file->entries[file->count - 1];
  entry->part = part;
  entry->offset = header_bytes;
  entry->big_endian = h.big_endian;
  return check_data_bytes(part_bytes - header_bytes, entry->bytes);
}

static devbuf_status read_header(devbuf_file *file, int64_t file_bytes, const devbuf_hints *hints) {
  return npy_add(file, 0, file_bytes, NULL, hints, &(bool){false});
}

static devbuf_status write_header(devbuf_file *file) {
  const devbuf_layout *layout = &file->entries->tensor.layout;
  if (!codes[layout->type])
    return FAIL(DEVBUF_UNSUPPORTED, "NumPy has no type %s; use .safetensors",
                devbuf_type_name(layout->type));
  char data[8 * ALIGNMENT] = SIGNATURE "\1";
  text out = {data, sizeof data, 10};
  append_text(&out, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
              devbuf_type_bits(layout->type) == 8 ? '|' : '<', codes[layout->type]);
  for (int axis = 0; axis < layout->rank; axis++)
    append_text(&out, "%s%" PRId64, axis ? ", " : "", layout->extent[axis]);
  append_text(&out, "%s), }", layout->rank == 1 ? "," : "");
  append_text(&out, "%*s\n", (int)(ALIGNMENT - 1 - out.length % ALIGNMENT), "");
  const uint16_t length = (uint16_t)(out.length - 10);
  memcpy(data + 8, &length, sizeof length);
  file->header_bytes = (int64_t)out.length;
  return write_at(file->stream, 0, data, file->header_bytes);
}

const file_format npy_format = {".npy", read_header, write_header};
