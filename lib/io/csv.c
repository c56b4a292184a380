#include "base/float_mode.h"
#include "buffer/access.h"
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

static devbuf_status write_chunk(FILE *stream, devbuf_view chunk, devbuf_view staged,
                                 int64_t columns, int64_t *written) {
  TRY(devbuf_copy(staged, chunk));
  const devbuf_format format = devbuf_format_of(staged.layout.type);
  const int64_t count = devbuf_count(staged.layout);
  for (int64_t i = 0; i < count; i++) {
    write_element(stream, format, staged.data, i);
    fputc(++*written % columns ? ',' : '\n', stream);
  }
  if (fflush(stream) != 0 || ferror(stream)) return FAIL(DEVBUF_IO, "cannot write: %m");
  return DEVBUF_OK;
}

devbuf_status csv_append(FILE *stream, devbuf_view view, const devbuf_layout *whole,
                         int64_t *written) {
  USE_DEFAULT_FLOAT_MODE();
  if (devbuf_count(view.layout) == 0) return DEVBUF_OK;
  const int64_t columns = whole->rank > 1 ? whole->extent[whole->rank - 1] : 1;
  staging s;
  const stage *host = begin_host_staging(&s, box_of(whole, view.layout.extent), ELEMENTS_PER_FLUSH);
  while (next_staged(&s))
    s.status =
        write_chunk(stream, devbuf_chunk(view, &s.chunks), stage_view(&s, host), columns, written);
  return end_staging(&s);
}

devbuf_status devbuf_write_csv(FILE *stream, devbuf_view view) {
  REQUIRE_POINTER(stream);
  TRY(check_live_view(&view));
  const devbuf_layout whole =
      file_layout(view.layout.type, view.layout.rank, view.layout.extent, false);
  return csv_append(stream, view, &whole, &(int64_t){0});
}
