library_sources += files(
  'chunk.c',
  'coverage.c',
  'layout.c',
  'overlap.c',
  'scaled.c',
  'storage.c',
  'view.c',
)
