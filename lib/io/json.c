/* JSON from files, within limits. */
#include "file.h"

#include <stdlib.h>

enum { VALUE_LIMIT = 500000 };

/* Parsed JSON can take a hundred times the memory of its text, so its values are counted first. */
devbuf_status check_json_size(const char *text, size_t length) {
  int values = 0;
  for (size_t i = 0; i < length; i++) values += text[i] == ',' || text[i] == '[' || text[i] == '{';
  REQUIRE(values <= VALUE_LIMIT, "the JSON has %d commas and brackets; the limit is %d", values,
          VALUE_LIMIT);
  return DEVBUF_OK;
}

devbuf_status parse_json(const char *text, size_t length, json_t **json) {
  TRY(check_json_size(text, length));
  json_error_t error;
  *json = json_loadb(text, length, JSON_REJECT_DUPLICATES, &error);
  REQUIRE(*json, "this is not valid JSON: %s, at its byte %d", error.text, error.position);
  return DEVBUF_OK;
}

devbuf_status file_read_json(const devbuf_file *file, int64_t offset, int64_t bytes,
                             json_t **json) {
  char *text = malloc((size_t)bytes + 1);
  REQUIRE_MEMORY(text);
  devbuf_status status = read_at(file->stream, offset, text, bytes);
  if (status == DEVBUF_OK) status = parse_json(text, (size_t)bytes, json);
  free(text);
  return status;
}
