library_sources += files(
  'status.c',
  'text.c',
  'type.c',
)
