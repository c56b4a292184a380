library_sources += files(
  'backend.c',
  'compare.c',
  'copy.c',
  'digest.c',
  'fill.c',
  'gemm.c',
  'norm.c',
  'parallel.c',
  'philox.c',
  'spread.c',
  'tiles.c',
  'zones.c',
)
