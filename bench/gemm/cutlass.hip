/* CUTLASS's device reference GEMM, accumulating in f64, on packed column-major square matrices. */
#include <cutlass/arch/mma.h>
#include <cutlass/half.h>
#include <cutlass/layout/matrix.h>
#include <cutlass/matrix_shape.h>
#include <cutlass/util/reference/device/gemm.h>

#include <devbuf/gemm.h>

template <typename T> static void multiply(const devbuf_gemm *gemm) {
  using layout = cutlass::layout::ColumnMajor;
  const int n = (int)gemm->d.layout.extent[1];
  const cutlass::TensorRef<T, layout> a((T *)gemm->a.data, n), b((T *)gemm->b.data, n);
  const cutlass::TensorRef<double, layout> c((double *)gemm->c.data, n);
  const cutlass::TensorRef<double, layout> d((double *)gemm->d.data, n);
  cutlass::reference::device::compute_gemm({n, n, n}, gemm->alpha, a, b, gemm->beta, c, d, 0.0);
}

extern "C" void cutlass_reference(const devbuf_gemm *gemm) {
  switch (gemm->a.layout.type) {
  case DEVBUF_F16: multiply<cutlass::half_t>(gemm); break;
  case DEVBUF_F32: multiply<float>(gemm); break;
  default: multiply<double>(gemm);
  }
}
