device_sources += files(
  'fence.hip',
  'module.hip',
  'queue.hip',
)
