library_sources += files(
  'lock.c',
  'status.c',
  'text.c',
  'type.c',
)
