library_sources += files(
  'lock.c',
  'scalar_text.c',
  'status.c',
  'text.c',
  'type.c',
)
