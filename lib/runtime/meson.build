library_sources += files(
  'device.c',
  'module.c',
  'pool.c',
  'runner.c',
  'transfer.c',
)
