library_sources += files(
  'gemm/exact.c',
  'gemm/gemm.c',
  'gemm/model.c',
  'gemm/operands.c',
)
