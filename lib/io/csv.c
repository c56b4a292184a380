#include "base/float_mode.h"
#include "element/access.h"
#include "file.h"

#include <devbuf/compare.h>
#include <devbuf/copy.h>
#include <devbuf/csv.h>

/* Few, so that a stream that fails is noticed soon. */
enum { ELEMENTS_PER_FLUSH = 1 << 16 };

const file_format csv_format = {".csv"};

static void write_element(FILE *stream, devbuf_format f, const char *data, int64_t index) {
  char text[DEVBUF_SCALAR_TEXT];
  const uint64_t code = load_code(data, index * f.parts, f.bits);
  /* A bool that was never written must not pass for true. */
  const bool unwritten = f.kind == DEVBUF_KIND_BOOL && devbuf_is_marked(f, code);
  fputs(unwritten ? "nan" : devbuf_scalar_text(f.scalar, code, text), stream);
  if (f.parts == 1) return;
  devbuf_scalar_text(f.scalar, load_code(data, index * 2 + 1, f.bits), text);
  fprintf(stream, "%s%sj", *text == '-' ? "" : "+", text);
}

typedef struct table {
  FILE *stream;
  int64_t columns, written;
} table;

static devbuf_status write_chunk(void *state, const int64_t *origin, devbuf_view chunk,
                                 devbuf_view stage) {
  (void)origin;
  table *t = state;
  TRY(devbuf_copy(stage, chunk));
  const devbuf_format format = devbuf_format_of(stage.layout.type);
  const int64_t count = devbuf_count(stage.layout);
  for (int64_t i = 0; i < count; i++) {
    write_element(t->stream, format, stage.data, i);
    fputc(++t->written % t->columns ? ',' : '\n', t->stream);
  }
  if (fflush(t->stream) != 0 || ferror(t->stream)) return FAIL(DEVBUF_IO, "cannot write: %m");
  return DEVBUF_OK;
}

devbuf_status csv_append(FILE *stream, devbuf_view view, const devbuf_layout *whole,
                         int64_t *written) {
  USE_DEFAULT_FLOAT_MODE();
  table t = {stream, whole->rank > 1 ? whole->extent[whole->rank - 1] : 1, *written};
  const devbuf_status status = for_each_staged(view, whole, ELEMENTS_PER_FLUSH, write_chunk, &t);
  *written = t.written;
  return status;
}

devbuf_status devbuf_write_csv(FILE *stream, devbuf_view view) {
  REQUIRE_POINTER(stream);
  TRY(check_view(&view));
  const devbuf_layout whole =
      file_layout(view.layout.type, view.layout.rank, view.layout.extent, false);
  return csv_append(stream, view, &whole, &(int64_t){0});
}
