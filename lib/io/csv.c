#include "element/access.h"
#include "file.h"

#include <devbuf/compare.h>
#include <devbuf/copy.h>
#include <devbuf/csv.h>

#include <stdlib.h>

enum { CHUNK = 1 << 16, WIDEST_ELEMENT = 16 };

const file_format csv_format = {".csv"};

static void write_element(FILE *stream, devbuf_format f, const char *data, int64_t index) {
  char text[DEVBUF_SCALAR_TEXT];
  fputs(devbuf_scalar_text(f.scalar, load_code(data, index * f.parts, f.bits), text), stream);
  if (f.parts == 1) return;
  devbuf_scalar_text(f.scalar, load_code(data, index * 2 + 1, f.bits), text);
  fprintf(stream, "%s%sj", *text == '-' ? "" : "+", text);
}

devbuf_status csv_append(FILE *stream, devbuf_view view, const devbuf_layout *whole,
                         int64_t first) {
  const devbuf_format format = devbuf_format_of(whole->type);
  const int64_t columns = whole->rank > 1 ? whole->extent[whole->rank - 1] : 1;
  char *stage = calloc(CHUNK, WIDEST_ELEMENT);
  REQUIRE_MEMORY(stage);
  devbuf_status status = DEVBUF_OK;
  devbuf_chunks chunks = devbuf_chunks_of(view.layout, CHUNK);
  while (status == DEVBUF_OK && devbuf_next_chunk(&chunks)) {
    const devbuf_view part = devbuf_chunk(view, &chunks);
    const devbuf_layout packed = file_layout(whole->type, whole->rank, part.layout.extent, false);
    status = devbuf_copy(devbuf_wrap_host(stage, packed), part);
    const int64_t count = status == DEVBUF_OK ? devbuf_count(packed) : 0;
    for (int64_t i = 0; i < count; i++) {
      write_element(stream, format, stage, i);
      fputc(++first % columns ? ',' : '\n', stream);
    }
    if (fflush(stream) != 0 || ferror(stream)) status = FAIL(DEVBUF_IO, "cannot write: %m");
  }
  free(stage);
  return status;
}

devbuf_status devbuf_write_csv(FILE *stream, devbuf_view view) {
  REQUIRE_POINTER(stream);
  TRY(check_view(&view));
  return csv_append(stream, view, &view.layout, 0);
}
