library_sources += files(
  'buffer.c',
  'bytes.c',
  'check.c',
  'placement.c',
  'zones.c',
)
