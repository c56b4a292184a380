library_sources += files(
  'chunk.c',
  'coverage.c',
  'layout.c',
  'overlap.c',
  'storage.c',
  'view.c',
)
