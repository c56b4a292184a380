#include "blas.h"

#include <string.h>

/* With one row and ld = 1, a matrix and its transpose look alike; either reading is right. */
static blas_operand operand_of(devbuf_view view, bool conjugate) {
  const devbuf_layout *layout = &view.layout;
  const bool plain = !conjugate && layout->stride[1] == 1 && layout->stride[2] >= layout->extent[1];
  const int64_t ld = layout->stride[plain ? 2 : 1];
  return (blas_operand){
      .data = view.tables.pointers ? (void *)view.tables.pointers : view.data,
      .ld = ld ? (int)ld : 1,
      .stride = layout->stride[0],
      .operation = plain       ? 'N'
                   : conjugate ? 'C'
                               : 'T',
  };
}

static void encode_scalar(devbuf_type type, double real, double imaginary, char *bytes) {
  const devbuf_format f = devbuf_format_of(type);
  const uint64_t codes[] = {devbuf_encode(f, real, false), devbuf_encode(f, imaginary, false)};
  for (int part = 0; part < f.parts; part++)
    memcpy(bytes + part * f.bits / 8, &codes[part], f.bits / 8);
}

const char *blas_gemm(const devbuf_gemm *gemm) {
  const devbuf_layout *a = &gemm->a.layout, *d = &gemm->d.layout;
  blas_call call = {
      .precision = {a->type, d->type, gemm->accumulator, gemm->multiplier},
      .m = (int)d->extent[1],
      .n = (int)d->extent[2],
      .k = (int)a->extent[2],
      .batch = (int)d->extent[0],
      .tables = gemm->d.tables.pointers,
      .a = operand_of(gemm->a, gemm->conjugate_a),
      .b = operand_of(gemm->b, gemm->conjugate_b),
      .c = operand_of(gemm->d, false),
  };
  encode_scalar(gemm->accumulator, gemm->alpha, gemm->alpha_imaginary, call.alpha);
  encode_scalar(gemm->accumulator, gemm->beta, gemm->beta_imaginary, call.beta);
  return blas.gemm(&call);
}
