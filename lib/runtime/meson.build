library_sources += files(
  'handle.c',
  'module.c',
  'pool.c',
  'queue.c',
  'runner.c',
  'runtime.c',
  'staging.c',
  'transfer.c',
)
