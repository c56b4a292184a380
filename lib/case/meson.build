library_sources += files(
  'expect.c',
)
